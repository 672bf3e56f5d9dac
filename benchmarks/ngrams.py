"""Kneser-Ney against NLTK's, and the three smoothings against each other, on real text.

Both sides get the same tokens, as lists of strings. NLTK runs once, and scores only a few held-out sentences, since a
word can take it a tenth of a second. Its form has one discount and gives an unknown word no probability, so both
perplexities are of the known words.
"""

import logging
import math
import re
import time
from itertools import chain

import numpy as np
import polars as pl
from nltk.lm import KneserNeyInterpolated
from nltk.lm.preprocessing import pad_both_ends, padded_everygram_pipeline
from nltk.util import ngrams

from benchmarks.race import DATA, THREADS, best_times, header, row
from whyfit.core import threads
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.learners.ngrams.sentences import START, UNKNOWN, Sentences
from whyfit.learners.ngrams.smoothing import SMOOTHINGS, fit_ngrams
from whyfit.text import train_ngrams

CASES = [  # file, order, held-out sentences
    ("sms_spam.csv.gz", 3, 20),
    ("banking77.csv.gz", 2, 20),
    ("sentence_polarity.csv.gz", 3, 5),
    ("tiny_shakespeare.txt.gz", 3, 5),
    ("tiny_shakespeare.txt.gz", 5, 5),
    ("english_books.txt.gz", 3, 1),
]


class Numbers(dict[str, int]):
    def __missing__(self, word: str) -> int:
        self[word] = len(self)
        return self[word]


def fit(sentences: list[list[str]], order: int):
    numbers = Numbers()
    ids = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), np.int32)
    text = Sentences.of(ids, np.cumsum([0, *map(len, sentences)]))
    return fit_ngrams([text], len(numbers), order), numbers, text


def score(model, numbers: Numbers, sentences: list[list[str]]) -> float:
    ids = np.array([numbers.get(word, -1) for word in chain.from_iterable(sentences)], np.int32)
    text = Sentences.of(ids, np.cumsum([0, *map(len, sentences)]))
    return math.exp(-model.log_probabilities(text)[~np.isin(text.symbols, [START, UNKNOWN])].mean())


def by_nltk(training: list[list[str]], test: list[list[str]], order: int) -> tuple[float, float, float]:
    """Seconds to fit, seconds to score, and the perplexity."""
    started, model = time.perf_counter(), KneserNeyInterpolated(order, discount=0.75)
    model.fit(*padded_everygram_pipeline(order, training))
    fitted = time.perf_counter()
    asked = (ngram for own in test for ngram in [*ngrams(pad_both_ends(own, order), order)][: len(own) + 1])
    perplexity = model.perplexity([ngram for ngram in asked if ngram[-1] in model.vocab])
    return fitted - started, time.perf_counter() - fitted, perplexity


def race(name: str, order: int, n_test: int) -> None:
    path = DATA / "text" / name
    texts = pl.concat(Documents.open(path, unit="sentence").batches())
    sentences = [own for own in Pipeline(punctuation=True).tokens(texts).to_list() if own]
    step = len(sentences) // (n_test + 1)
    test = [sentences.pop(step * place) for place in range(n_test, 0, -1)]
    model, numbers, text = fit(sentences, order)
    ours = best_times(
        {
            "fit": lambda: fit(sentences, order),
            "numbered": lambda: fit_ngrams([text], len(numbers), order),
            "score": lambda: score(model, numbers, test),
            "whole": lambda: train_ngrams(path, order),
        },
        repeats=2,
    )
    fitting, scoring, perplexity = by_nltk(sentences, test, order)
    row(
        f"{name.partition('.')[0]}, order {order}",
        f"{text.n_words.sum():,} + {sum(map(len, test))}",
        f"{fitting:.2f} + {scoring:.2f}",
        f"{ours['fit']:.3f} + {ours['score']:.5f}",
        f"{(fitting + scoring) / (ours['fit'] + ours['score']):.0f}x",
        f"{fitting / ours['fit']:.0f}x ({fitting / ours['numbered']:.0f}x)",
        f"{ours['whole']:.2f} s, {(fitting + scoring) / ours['whole']:.0f}x",
        f"{score(model, numbers, test):.1f}, {perplexity:.1f}",
    )


def run(pattern: str) -> None:
    logging.getLogger("whyfit").setLevel(logging.ERROR)
    cases = [
        case for case in CASES if re.search(pattern, f"{case[0]} {case[1]}") and (DATA / "text" / case[0]).exists()
    ]
    times = "NLTK: fit + score, s", "ours, s", "both", "fit alone (from word numbers)", "`train_ngrams`"
    header("corpus", "words fitted + scored", *times, "perplexity: ours, NLTK's")
    with threads.limit(THREADS):
        for case in cases:
            race(*case)
    print()
    header("held-out perplexity", *SMOOTHINGS)
    for name, order, _ in cases:
        found = train_ngrams(DATA / "text" / name, order).diagnosis.details["perplexities"]
        row(f"{name.partition('.')[0]}, order {order}", *(f"{found[each][str(order)]['value']:,.1f}" for each in found))
