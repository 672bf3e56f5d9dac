"""Text that training never sees, and a quiz on it: which of ten words belongs in this gap?

The nine rivals are other gaps' words, so a word's frequency is no clue, and only what it occurs with can help.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.intervals import Estimate, mean_of
from whyfit.features.vocabulary import Block
from whyfit.learners.embeddings.model import Embedding, Settings
from whyfit.text.corpus import Corpus

N_CHOICES = 10
_PASSAGE = 50  # words
_FEWEST_STRIDE, _MOST_PASSAGES, _FEWEST_PASSAGES = 50, 300, 4  # so at most 2% of the text is held out
_FEWEST_GAPS = 30
_GAPS_AT_ONCE = 1024


@dataclass(frozen=True)
class Quiz:
    n_gaps: int
    accuracy: Estimate
    by_frequency: Estimate  # of choosing the commonest word
    lead: Estimate
    by_count: tuple[tuple[str, Estimate], ...]  # the accuracy on rare words, and so on up


class HeldOut:
    """Passages at even steps through the corpus, so that one long document is as good as many short ones."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self._corpus, counts = corpus, corpus.vocabulary.counts
        n_passages = min(corpus.n_tokens // (_PASSAGE * _FEWEST_STRIDE), _MOST_PASSAGES)
        n_passages *= n_passages >= _FEWEST_PASSAGES
        stride = corpus.n_tokens // max(n_passages, 1)
        firsts = np.arange(n_passages) * stride + np.random.default_rng(seed).integers(max(stride - _PASSAGE, 1))
        self._places = (firsts[:, None] + np.arange(_PASSAGE)).ravel()
        words, documents, n_documents = [], [], 0
        for block, own in self._located():
            words.append(block.ids[own])
            documents.append(n_documents + block.starts.searchsorted(own, "right"))
            n_documents += len(block.starts)
        self.words, self.documents = np.concatenate(words), np.concatenate(documents)
        self.passages = np.arange(len(self.words)) // _PASSAGE
        n_held = np.bincount(self.words[self.words >= 0], minlength=len(counts))
        is_held = (self.words >= 0) & (n_held < counts)[self.words]  # a word that occurs nowhere else is left in
        self._places, self.words, self.documents, self.passages = (
            each[is_held] for each in (self._places, self.words, self.documents, self.passages)
        )

    def training_blocks(self) -> Iterator[Block]:
        for block, own in self._located():
            block.ids[own] = -1
            yield block

    def quiz(self, embedding: Embedding, settings: Settings) -> Quiz | None:
        """Frequent words are thinned as in word2vec's training, or half of the gaps would be for "the" and "of"."""
        rng, counts = np.random.default_rng(settings.seed), self._corpus.vocabulary.counts
        kept = np.flatnonzero(rng.random(len(self.words)) < Settings().kept_shares(counts)[self.words])
        words, runs = self.words[kept], (self.documents + self.passages)[kept]
        around = np.arange(len(words))[:, None] + np.setdiff1d(np.arange(-settings.window, settings.window + 1), 0)
        inside = np.clip(around, 0, len(words) - 1)
        weights = ((around == inside) & (runs[inside] == runs[:, None])) / np.abs(around - np.c_[: len(words)])
        if len(gaps := np.flatnonzero(weights.any(axis=1))) < _FEWEST_GAPS:
            return None
        choices = np.column_stack([words[gaps], rng.choice(words[gaps], (len(gaps), N_CHOICES - 1))])
        shares = np.divide(weights[gaps], weights[gaps].sum(axis=1, keepdims=True), dtype=np.float32)
        scores = np.empty(choices.shape)
        for first in range(0, len(gaps), _GAPS_AT_ONCE):
            own = slice(first, first + _GAPS_AT_ONCE)
            pairs = zip(shares[own].T, words[inside[gaps[own]]].T, strict=True)
            contexts = reduce(np.add, (share[:, None] * embedding.inputs[near] for share, near in pairs))
            scores[own] = np.transpose([embedding.affinities(contexts, column) for column in choices[own].T])
        scores -= np.log(counts)[choices]  # a frequent word is as much likelier to be a rival
        return _marked(_credit(scores), _credit(counts[choices]), counts[words[gaps]], self.passages[kept][gaps])

    def _located(self) -> Iterator[tuple[Block, Ints]]:
        """Each block, with the held-out places in it."""
        offset = 0
        for block in self._corpus.blocks():
            first, stop = self._places.searchsorted([offset, offset + len(block.ids)])
            yield block, self._places[first:stop] - offset
            offset += len(block.ids)


def _credit(scores: Array) -> Floats:
    """The chance of picking the first choice, if ties are broken at random."""
    is_best = scores == scores.max(axis=1, keepdims=True)
    return np.asarray(is_best[:, 0] / is_best.sum(axis=1))


def _marked(credit: Floats, by_frequency: Floats, counts: Ints, passages: Ints) -> Quiz:
    def share(values: Floats, rows: Array | slice = slice(None)) -> Estimate:
        mean = mean_of(values[rows], np.ones(len(values))[rows], passages[rows])
        return Estimate(mean.value, max(mean.low, 0.0), min(mean.high, 1.0))

    bands = np.digitize(counts, [20, 100, 1000])
    by_count = tuple(
        (label, share(credit, bands == band))
        for band, label in enumerate(["under 20", "20 to 99", "100 to 999", "1,000 or more"])
        if np.count_nonzero(bands == band) >= _FEWEST_GAPS
    )
    lead = mean_of(credit - by_frequency, np.ones(len(credit)), passages)
    return Quiz(len(credit), share(credit), share(by_frequency), lead, by_count)
