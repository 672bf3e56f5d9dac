"""`train_vectors` as a whole against gensim, on the same words and at the same settings.

Ours reads and splits a file, and also makes its diagnosis. gensim gets lists of words or that file, whichever is
quicker for one epoch. Its runs are long, so each is timed once.
"""

import re
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from gensim.models import FastText, Word2Vec

from benchmarks.race import DATA, THREADS, header, row
from whyfit.core import threads
from whyfit.core.lines import Lines
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.text import train_vectors
from whyfit.text.vectors.model import WordVectors

TEXT = DATA / "text"
TESTS = ["wordsim353.tsv", "simlex999.txt", "questions-words.txt"]
USUAL = {"method": "skipgram", "size": 100, "window": 5, "negatives": 5, "epochs": 5, "rate": 0.025, "subwords": False}
BOOKS = "english_books.txt.gz"
CASES = {
    "skip-gram 100": (BOOKS, {}),
    "skip-gram 300": (BOOKS, {"size": 300}),
    "CBOW 100": (BOOKS, {"method": "cbow"}),
    "CBOW 300": (BOOKS, {"method": "cbow", "size": 300}),
    "skip-gram, hierarchical": (BOOKS, {"negatives": 0}),
    "CBOW, hierarchical": (BOOKS, {"method": "cbow", "negatives": 0}),
    "fastText": (BOOKS, {"subwords": True}),
    "reviews: CBOW 50, window 10, 15 negatives": (
        "sentence_polarity.csv.gz",
        {"method": "cbow", "size": 50, "window": 10, "negatives": 15, "epochs": 20},
    ),
}


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def with_gensim(source, method, size, window, negatives, epochs, rate, subwords):
    settings = {"vector_size": size, "window": window, "negative": negatives, "epochs": epochs, "alpha": rate}
    kind = partial(FastText, bucket=200_000) if subwords else Word2Vec  # its own two million take long to fill
    return kind(**source, **settings, sg=method == "skipgram", hs=not negatives, workers=THREADS).wv


def scores(words, vectors, like):
    """Of the vocabulary's words alone, so that both sides answer the same questions."""
    model = WordVectors(Lines.of(words), np.ascontiguousarray(vectors), None, None, like.diagnosis)
    return ", ".join(f"{model.evaluate(TEXT / test).score.value:.3f}" for test in TESTS)


def race(name, corpus, settings, path):
    batches = Documents.open(TEXT / corpus).batches()
    lists = [words for batch in batches for words in Pipeline().tokens(batch).to_list() if words]
    path.write_text("\n".join(map(" ".join, lists)), encoding="utf-8")
    train_vectors([" ".join(words) for words in lists[:1000]], **settings)
    ours, model = timed(partial(train_vectors, path, **settings))
    ways = {"lists": {"sentences": lists}, "corpus_file": {"corpus_file": str(path)}}
    way = min(ways, key=lambda way: timed(partial(with_gensim, ways[way], **settings | {"epochs": 1}))[0])
    theirs, peer = timed(partial(with_gensim, ways[way], **settings))
    qualities = scores(model.words, model.vectors, model), scores(peer.index_to_key, peer.vectors, model)
    row(name, f"{ours:.2f}", f"{theirs:.2f} ({way})", f"{theirs / ours:.1f}x", *qualities)


def run(pattern: str) -> None:
    header("case", "whyfit, s", "gensim, s", "ratio", "whyfit: WordSim, SimLex, analogies", "gensim: the same")
    with tempfile.TemporaryDirectory() as folder, threads.limit(THREADS):
        for name, (corpus, settings) in CASES.items():
            if re.search(pattern, name) and (TEXT / corpus).exists():
                race(name, corpus, USUAL | settings, Path(folder, "corpus.txt"))
