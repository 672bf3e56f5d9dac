"""The vectorisers against scikit-learn's on real text, and the pace of the pipeline and of `dedupe`."""

import re
import time

import numpy as np
from sklearn.feature_extraction import text as theirs

from benchmarks.race import DATA, best_times, header, row
from whyfit import features
from whyfit.data.documents import Documents
from whyfit.text import dedupe
from whyfit.text.corpus import Corpus

SETTINGS = {
    "counts": ("CountVectorizer", {}),
    "tfidf": ("TfidfVectorizer", {}),
    "tfidf 1-2": ("TfidfVectorizer", {"ngram_range": (1, 2)}),
    "tfidf 1-2, pruned": ("TfidfVectorizer", {"ngram_range": (1, 2), "min_df": 2, "stop_words": "english"}),
    "char_wb 2-4": ("TfidfVectorizer", {"analyzer": "char_wb", "ngram_range": (2, 4)}),
    "char 3": ("CountVectorizer", {"analyzer": "char", "ngram_range": (3, 3)}),
    "any pattern": ("CountVectorizer", {"token_pattern": r"\w+(?:'\w+)?"}),
}


def texts(name: str) -> list[str]:
    return [text for batch in Documents.open(DATA / "text" / name).batches() for text in batch]


def corpora() -> dict[str, list[str]]:
    books = texts("english_books.txt.gz")[:8000]
    cyrillic = str.maketrans("abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x430, 0x44A))))
    return {
        "sms": texts("sms_spam.csv.gz"),
        "banking": texts("banking77.csv.gz"),
        "reviews": texts("sentence_polarity.csv.gz"),
        "chapters": [" ".join(books[start : start + 200]) for start in range(0, len(books), 200)],
        "cyrillic": [text.translate(cyrillic) for text in texts("tiny_shakespeare.txt.gz")],
        "one document": [" ".join(books[3:6])],
    }


def race(corpus: str, documents: list[str], setting: str) -> None:
    name, parameters = SETTINGS[setting]
    pair = {"ours": getattr(features, name)(**parameters), "theirs": getattr(theirs, name)(**parameters)}
    cells = []
    for method in ("fit_transform", "transform"):
        calls = {side: getattr(vectoriser, method) for side, vectoriser in pair.items()}
        best = best_times({side: lambda call=call: call(documents) for side, call in calls.items()}, repeats=2)
        cells += [f"{1000 * best['ours']:.3g}", f"{best['theirs'] / best['ours']:.1f}x"]
    n_different = (pair["ours"].transform(documents) != pair["theirs"].transform(documents)).nnz
    row(corpus, setting, *cells, n_different)


def pace() -> None:
    books = [text for text in texts("english_books.txt.gz") if re.search(r"\w", text)]
    megabytes, path = sum(map(len, books)) / 1e6, DATA / "text" / "english_books.txt.gz"
    in_memory, rng = Documents.open(books), np.random.default_rng(0)
    copies = [f"{books[3]} {books[4]} {n}" for n in rng.integers(10**9, size=100_000)]
    best = best_times(
        {
            "numbering in memory": lambda: Corpus.read(in_memory, features.Pipeline()),
            "numbering a gzipped file": lambda: Corpus.read(Documents.open(path), features.Pipeline()),
            "dedupe": lambda: dedupe(in_memory),
        }
    )
    print()
    header("books", "MB/s")
    for name, seconds in best.items():
        row(name, f"{megabytes / seconds:.0f}")
    started = time.perf_counter()
    dedupe(copies)
    row("dedupe of 100,000 near copies", f"{sum(map(len, copies)) / 1e6 / (time.perf_counter() - started):.0f}")


def run(pattern: str) -> None:
    header("corpus", "setting", "fit_transform, ms", "ratio", "transform, ms", "ratio", "cells that differ")
    for corpus, documents in corpora().items():
        for setting in SETTINGS:
            if re.search(pattern, f"{corpus} {setting}") and (len(documents) > 1 or "pruned" not in setting):
                race(corpus, documents, setting)
    if re.search(pattern, "pace"):
        pace()
