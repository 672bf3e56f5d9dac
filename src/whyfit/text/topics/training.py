"""From a corpus to its topics and their diagnosis."""

from typing import Any, Unpack

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Mask
from whyfit.core.errors import InputError, check_choice, check_whole, counted
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.cells import Reading
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.features.vocabulary import Vocabulary
from whyfit.learners.topics.gibbs import N_SWEEPS, fit_lda
from whyfit.learners.topics.semantics import fit_lsa
from whyfit.learners.topics.texts import Texts
from whyfit.text.corpus import Corpus
from whyfit.text.topics.choosing import best_of, survey
from whyfit.text.topics.model import TopicModel
from whyfit.text.topics.reporting import Study, diagnose
from whyfit.text.topics.sample import Sample
from whyfit.text.topics.scoring import Score, Topics
from whyfit.text.topics.typical import find_typical

MOST_TOPICS, MOST_WORDS = 500, 50_000

_VISITS, _MOST_SWEEPS = 10**8, 1_000  # to a token: a small corpus can afford to settle for longer
_FEWEST_DOCUMENTS, _SMALL_CORPUS = 5, 10_000  # tokens, below which a word need occur only twice


def train_topics(
    source: Any,
    column: str | None = None,
    *,
    method: str = "lda",
    k: int | None = None,
    sweeps: int | None = None,
    min_count: int | None = None,
    stop_words: bool = True,
    reduce: str | None = None,
    language: str = "english",
    seed: int = 0,
    **reading: Unpack[Reading],
) -> TopicModel:
    """Find the topics of a list of strings, a table's column, a text file or a folder.

    `method` is "lda" or "lsa". Without `k`, the number of topics is the one with the best coherence on held-out
    documents. `sweeps` is how often LDA's sampler visits each token. Words that occur under `min_count` times are left
    out: by default 5, or 2 in a small corpus.
    """
    _check(method, k, sweeps, min_count, seed)
    notes, pipeline = Notes(), Pipeline(stop_words=stop_words, reduce=reduce, language=language)
    with stage("Reading"):
        documents = Documents.open(source, column, reading=reading, notes=notes)
        corpus = Corpus.read(
            documents, pipeline, min_count=2 if min_count is None else min_count, most_words=MOST_WORDS
        )
        vocabulary = _frequent(corpus) if min_count is None else corpus.vocabulary
        sample = Sample.of(corpus, vocabulary, seed, notes)
    _check_enough(documents, sample, k or 2)
    texts, folds = sample.texts, sample.folds(seed)
    trials = [] if k else survey(texts.only(folds > 1), texts.only(folds == 1), method, seed)
    with stage("Fitting the topics"):
        n_topics, n_sweeps = (
            int(k or best_of(trials).k),
            int(sweeps or np.clip(_VISITS // len(texts.words), N_SWEEPS, _MOST_SWEEPS)),
        )
        topics, score = _fit(texts, folds == 0, method, n_topics, n_sweeps, seed)
    examples = find_typical(topics, sample, documents, seed)
    study = Study(documents, corpus.n_documents, vocabulary, pipeline, sample, folds, trials, topics, score, examples)
    return TopicModel(pipeline, vocabulary, documents.column, topics, diagnose(study, notes))


def _fit(texts: Texts, is_test: Mask, method: str, k: int, n_sweeps: int, seed: int) -> tuple[Topics, Score]:
    """Topics from all documents, the largest first, and their score from before the test documents joined."""
    training, test = texts.only(~is_test), texts.only(is_test)
    topics: Topics
    early: Topics
    if method == "lsa":
        topics, early = threads.each(lambda own: fit_lsa(own, k, seed=seed), [texts, training])
    else:
        n_last = max(n_sweeps // 3, 1)
        early = fit_lda(training, k, n_sweeps=max(n_sweeps - n_last, 1), seed=seed)
        topics = fit_lda(texts, k, n_sweeps=n_last, start=early, seed=seed)
    return topics.reordered(np.argsort(-topics.sizes, kind="stable")), Score.of(early, test, seed)


def _frequent(corpus: Corpus) -> Vocabulary:
    whole = corpus.vocabulary
    if whole.counts[whole.counts >= 5].sum() < _SMALL_CORPUS:
        return whole
    n_words = np.count_nonzero(whole.counts >= 5)
    return Vocabulary.of(whole.words[:n_words], whole.counts[:n_words])


def _check(method: str, k: int | None, sweeps: int | None, min_count: int | None, seed: int) -> None:
    check_choice("method", str(method), ("lda", "lsa"))
    for name, value, least in [("k", k, 2), ("sweeps", sweeps, 1), ("min_count", min_count, 1)]:
        check_whole(name, least if value is None else value, least)
    check_whole("seed", seed, 0)
    if k and k > MOST_TOPICS:
        raise InputError(f"k may be at most {MOST_TOPICS}, not {k:,}.")
    if sweeps and method == "lsa":
        raise InputError("Sweeps are for LDA. Leave out --sweeps or --method.")


def _check_enough(documents: Documents, sample: Sample, k: int) -> None:
    n_distinct, n_words = len(np.unique(sample.marks)), sample.texts.n_words
    if n_distinct < _FEWEST_DOCUMENTS or n_words < 2:
        raise InputError(
            f"Topics need {_FEWEST_DOCUMENTS} different documents with words that recur, and {documents.name} has "
            f"{n_distinct}. Each {documents.kind} is a document. Give more text, or lower --min-count."
        )
    if k > min(n_distinct, n_words):
        raise InputError(
            f"{documents.name} has {counted(n_distinct, 'different document')} and {counted(n_words, 'word')} in its "
            f"vocabulary: too few for {k} topics. Lower --k, or leave it out."
        )
