"""Counting a corpus in growing parts, and scoring held-out sentences on the way. Each sentence is counted once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np

from whyfit.core import modelfile, threads
from whyfit.core.arrays import Mask
from whyfit.core.errors import InputError
from whyfit.learners.ngrams.counting import MOST_ORDER, Counter, Counts
from whyfit.learners.ngrams.sentences import UNKNOWN, Sentences
from whyfit.learners.ngrams.smoothing import SMOOTHINGS, Smoothing, smooth
from whyfit.text.corpus import Corpus
from whyfit.text.ngrams.measures import LONGEST, Losses, cut

_PARTS = (0, 1 / 8, 1 / 4, 1 / 2, 1)  # of the training sentences
_SMALL, _ENOUGH = 20_000, 200_000  # words: in a corpus that holds a fifth out, and among the held-out sentences
_NODE_BYTES, _CONTEXT_BYTES = 12, 12


@dataclass(frozen=True)
class Step:
    """A point of the learning curve."""

    n_words: int
    training: Losses
    held_out: Losses


@dataclass
class Exam:
    """Without `trials`, there was too little text to hold any out."""

    order: int
    smoothing: Smoothing
    n_sentences: int = 0  # counted so far
    n_words: int = 0
    n_cut: int = 0  # sentences that were too long
    steps: list[Step] = field(default_factory=list)
    trials: dict[tuple[Smoothing, int], Losses] = field(default_factory=dict)


class Examiner:
    """A sentence's draw decides its part, so copies stay together. The lowest draws are held out."""

    def __init__(self, corpus: Corpus, order: int, smoothing: Smoothing, seed: int) -> None:
        self.exam = Exam(order, smoothing)
        self.exam.n_cut = sum(int(np.sum(np.diff(block.starts) > LONGEST)) for block in corpus.blocks())
        self._corpus, self._seed, self._top = corpus, seed, min(order + 1, MOST_ORDER)
        self._counter = Counter(len(corpus.vocabulary), self._top)
        self._share = 0.2 if corpus.n_tokens < _SMALL else min(0.1, _ENOUGH / corpus.n_tokens)
        self.held_out = Sentences.joined([*self._between(0, self._share)])

    def count_all(self) -> Counts:
        """Of the whole corpus. The exam is taken before the held-out sentences join in."""
        exam, share = self.exam, self._share
        fitted = Sentences.joined([*self._between(share, share + (1 - share) * min(share / 2, _PARTS[1]))])
        for low, high in pairwise(_PARTS):
            n_before = exam.n_words
            for sentences in self._between(share + (1 - share) * low, share + (1 - share) * high):
                self._add(sentences)
            if len(self.held_out) and exam.n_words:
                counts = self._counter.counts(self._top if high == 1 else exam.order)
                if high == 1:
                    self._try_all(counts)
                if len(fitted) and exam.n_words > n_before:
                    model = smooth(counts.up_to(exam.order), exam.smoothing)[0]
                    losses = Losses.of(model, fitted), Losses.of(model, self.held_out, self._is_unknown())
                    exam.steps.append(Step(exam.n_words, *losses))
        self._counter.keep(exam.order)
        self._add(self.held_out)
        return self._counter.counts(exam.order)

    def some_sentences(self) -> Sentences:
        return next(sentences for sentences in self._between(0, 1) if len(sentences))

    def _try_all(self, counts: Counts) -> None:
        is_unknown = self._is_unknown()

        def trial(setting: tuple[Smoothing, int]) -> Losses:
            return Losses.of(smooth(counts.up_to(setting[1]), setting[0])[0], self.held_out, is_unknown)

        settings = [(smoothing, order) for order, smoothing in product(range(self._top, 0, -1), SMOOTHINGS)]
        self.exam.trials = dict(zip(settings, threads.each(trial, settings), strict=True))

    def _is_unknown(self) -> Mask:
        symbols = self.held_out.symbols
        return np.asarray((symbols == UNKNOWN) | (self._counter.unigrams[symbols] == 0))

    def _between(self, low: float, high: float) -> Iterator[Sentences]:
        for block in self._corpus.blocks():
            sentences = Sentences.of(block.ids, cut(block.starts))
            draws = sentences.draws(self._seed)
            yield sentences.only((low <= draws) & (draws < high))

    def _add(self, sentences: Sentences) -> None:
        self._counter.add(sentences)
        self.exam.n_sentences += len(sentences)
        self.exam.n_words += int(sentences.n_words.sum())
        sizes, vocabulary = self._counter.sizes[: self.exam.order], self._corpus.vocabulary
        n_bytes = _NODE_BYTES * sum(sizes) + _CONTEXT_BYTES * sum(sizes[:-1])
        if n_bytes + vocabulary.counts.nbytes + vocabulary.lines.utf8.nbytes > 0.99 * modelfile.MAX_ARRAY_BYTES:
            raise InputError(
                f"{sum(sizes):,} n-grams are more than a model file's {modelfile.MAX_ARRAY_BYTES >> 20} MB can hold. "
                "Lower --order, raise --min-count, or give a part of the text."
            )
