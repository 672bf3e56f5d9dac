"""LDA against tomotopy, scikit-learn and gensim: the same documents, vocabulary and threads, and gensim's scorer.

Each peer has its default priors. tomotopy does 500 sweeps, scikit-learn its 10 iterations, and gensim 5 passes.
"""

import gzip
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
import tomotopy
from gensim.corpora import Dictionary
from gensim.matutils import Sparse2Corpus
from gensim.models import CoherenceModel, LdaMulticore
from scipy.sparse import csr_matrix
from sklearn.decomposition import LatentDirichletAllocation

from benchmarks.race import DATA, THREADS, header, row
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.learners.topics.coherence import top_words
from whyfit.learners.topics.gibbs import fit_lda
from whyfit.learners.topics.texts import Texts
from whyfit.text import train_topics
from whyfit.text.corpus import Corpus

Fit = Callable[[int, int], Any]  # from k and a seed to (n_words, k) weights


def corpora() -> Iterator[tuple[str, list[str]]]:
    for name in ("banking77", "sentence_polarity", "sms_spam"):
        yield name, pl.read_csv(DATA / "text" / f"{name}.csv.gz")["text"].to_list()
    words = gzip.decompress((DATA / "text" / "english_books.txt.gz").read_bytes()).decode().split()
    yield "books", [" ".join(words[start : start + 200]) for start in range(0, len(words), 600)]  # a third of them


def contestants(documents: list[str]) -> tuple[dict[str, Fit], list[list[str]]]:
    """Also the documents as lists of words, each named by its number."""
    corpus = Corpus.read(Documents.open(documents), Pipeline(stop_words=True), min_count=5)
    blocks = [Texts.known(*block, len(corpus.vocabulary)) for block in corpus.blocks()]
    words, sizes = np.concatenate([each.words for each in blocks]), np.concatenate([each.sizes for each in blocks])
    texts = Texts.of_sizes(words, sizes[sizes > 0], len(corpus.vocabulary))
    lists = [own.astype(str).tolist() for own in np.split(texts.words, texts.starts[1:-1])]
    X = csr_matrix((np.ones(len(texts.words)), (texts.documents, texts.words)))
    bags = list(Sparse2Corpus(X, documents_columns=False))

    def by_tomotopy(k: int, seed: int) -> Any:
        model, weights = tomotopy.LDAModel(k=k, seed=seed + 1), np.zeros((texts.n_words, k))
        for words in lists:
            model.add_doc(words)
        model.train(500, workers=THREADS)
        weights[[*map(int, model.used_vocabs)]] = np.transpose([*map(model.get_topic_word_dist, range(k))])
        return weights

    return {
        "whyfit": lambda k, seed: fit_lda(texts, k, seed=seed).weights,
        "whyfit, the whole job": lambda k, seed: train_topics(documents, k=k, seed=seed).topics.weights,
        "tomotopy": by_tomotopy,
        "scikit-learn": lambda k, seed: (
            LatentDirichletAllocation(k, n_jobs=THREADS, random_state=seed).fit(X).components_.T
        ),
        "gensim": lambda k, seed: LdaMulticore(bags, k, workers=THREADS, passes=5, random_state=seed).get_topics().T,
    }, lists


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    started, result = time.perf_counter(), work(*arguments, **options)
    return time.perf_counter() - started, result


def npmi(fits: list[Any], lists: list[list[str]]) -> list[float]:
    """Of each fit, by gensim's c_npmi on the whole corpus."""
    topics = [own for weights in fits for own in top_words(weights).astype(str).tolist()]
    scorer = CoherenceModel(topics=topics, texts=lists, dictionary=Dictionary(lists), coherence="c_npmi", processes=1)
    return np.reshape(scorer.get_coherence_per_topic(), (len(fits), -1)).mean(axis=1).tolist()


def run(pattern: str) -> None:
    """A case is named like `books 20 tomotopy`. Times are the best, and coherence the mean, over the seeds."""
    header("corpus", "k", "library", "seconds", "times whyfit's", "NPMI", "distinct top words")
    for name, documents in corpora():
        fits, lists = contestants(documents)
        for k in (10, 20, 100):
            if chosen := [each for each in fits if re.search(pattern, f"{name} {k} {each}")]:
                race(name, k, {each: fit for each, fit in fits.items() if each in chosen or "whyfit" in each}, lists)


def race(name: str, k: int, fits: dict[str, Fit], lists: list[list[str]]) -> None:
    n_seeds = {library: 1 if library in ("scikit-learn", "gensim") else 3 for library in fits}
    runs = {library: [timed(fit, k, seed) for seed in range(n_seeds[library])] for library, fit in fits.items()}
    scores = iter(npmi([weights for own in runs.values() for _, weights in own], lists))
    best = {library: min(seconds for seconds, _ in own) for library, own in runs.items()}
    for library, own in runs.items():
        score = np.mean([next(scores) for _ in own])
        distinct = np.mean([len(np.unique(top_words(weights))) / (10 * k) for _, weights in own])
        ratio = best[library] / best["whyfit"]
        row(name, k, library, f"{best[library]:.2f}", f"{ratio:.1f}", f"{score:.3f}", f"{distinct:.0%}")
