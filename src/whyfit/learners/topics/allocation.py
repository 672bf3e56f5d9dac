"""A fitted LDA model, and the topics of new documents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Singles, aligned, require
from whyfit.core.kernel import kernel
from whyfit.core.lanes import WIDTH, filled, load, maximum, store, total
from whyfit.learners.topics.drawing import padded
from whyfit.learners.topics.texts import PASSAGE, Texts

_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Allocation:
    """Each topic is a distribution over words, and each document a mixture of topics."""

    counts: Singles  # (n_words, n_topics)
    document_prior: Floats  # (n_topics,), the Dirichlet's alpha
    word_prior: float  # its beta

    def __post_init__(self) -> None:
        require(self.document_prior, np.float64, None)
        require(self.counts, np.float32, None, len(self.document_prior))
        priors = np.append(self.document_prior, self.word_prior)
        if not (self.counts.size and 0 <= self.counts.min() <= self.counts.max() < 1e12):
            raise ValueError("the topics' counts are out of range")
        if not 1e-9 < priors.min() <= priors.max() < 1e9:
            raise ValueError("the topics' priors are out of range")

    @cached_property
    def weights(self) -> Singles:
        """(n_words, n_topics): each word's chance in each topic."""
        totals = self.counts.sum(axis=0, dtype=np.float64) + self.word_prior * len(self.counts)
        return np.asarray((self.counts + np.float32(self.word_prior)) / totals.astype(np.float32))

    @property
    def sizes(self) -> Floats:
        """Each topic's share of the tokens."""
        totals = self.counts.sum(axis=0, dtype=np.float64)
        return np.asarray(totals / totals.sum())

    def reordered(self, order: Ints) -> "Allocation":
        return Allocation(np.ascontiguousarray(self.counts[:, order]), self.document_prior[order], self.word_prior)

    def shares(self, texts: Texts) -> Floats:
        """(n_documents, n_topics): the posterior mean, which for an empty document is the prior's."""
        if texts.n_words != len(self.counts):
            raise ValueError("The documents are numbered by another vocabulary.")
        chances, prior = self._padded
        shares = np.tile(self.document_prior, (len(texts), 1))

        def fold_in(start: int, stop: int) -> None:
            scratch = aligned(np.float32, min(PASSAGE, len(texts.words)) + 1, len(prior))
            _fold_in(texts.words, texts.starts[start : stop + 1], chances, prior, scratch, shares[start:stop])

        threads.for_blocks(fold_in, len(texts), _ROUNDS * 10 * len(texts.words) / max(len(texts), 1))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def surprises(self, texts: Texts) -> tuple[Floats, Floats, Ints]:
        """For each document's second half: its log loss given the first, that by word frequencies, and its size."""
        first, second = texts.halves()
        chances = np.empty(len(second.words))
        _mix(second.words, second.starts, self.weights, self.shares(first), chances)
        plain = (self.weights @ self.sizes.astype(np.float32))[second.words]
        own, by_frequency = (np.bincount(second.documents, -np.log(each), len(texts)) for each in (chances, plain))
        return own.astype(np.float64), by_frequency.astype(np.float64), second.sizes

    @cached_property
    def _padded(self) -> tuple[Singles, Singles]:
        return padded(self.weights), padded(self.document_prior)


@kernel
def _fold_in(words: Array, starts: Ints, chances: Singles, prior: Singles, scratch: Singles, counts: Floats) -> None:
    """Add each document's expected tokens in each topic: the Gibbs step, with means in place of draws (CVB0)."""
    width, expected, of_token = len(prior), scratch[0], scratch[1:]
    for document in range(len(counts)):
        size = starts[document + 1] - starts[document]
        n_passages = -(-size // PASSAGE)
        for passage in range(n_passages):
            first = starts[document] + size * passage // n_passages
            n_tokens = starts[document] + size * (passage + 1) // n_passages - first
            for chunk in range(0, (n_tokens + 1) * width, WIDTH):
                store(scratch, chunk, filled(prior, 0))
            for _ in range(_ROUNDS):
                for token in range(n_tokens):
                    own, word, weights = token * width, words[first + token] * width, filled(prior, 0)
                    for chunk in range(0, width, WIDTH):
                        others = maximum(load(expected, chunk) - load(of_token, own + chunk), 0)
                        weight = (others + load(prior, chunk)) * load(chances, word + chunk)
                        store(expected, chunk, others)
                        store(of_token, own + chunk, weight)
                        weights = weights + weight
                    scale = np.float32(1) / total(weights)
                    for chunk in range(0, width, WIDTH):
                        share = load(of_token, own + chunk) * scale
                        store(of_token, own + chunk, share)
                        store(expected, chunk, load(expected, chunk) + share)
            for topic in range(counts.shape[1]):
                counts[document, topic] += expected[topic]


@kernel
def _mix(words: Array, starts: Ints, chances: Singles, shares: Floats, mixed: Floats) -> None:
    for document in range(len(shares)):
        for token in range(starts[document], starts[document + 1]):
            chance = 0.0
            for topic in range(shares.shape[1]):
                chance += shares[document, topic] * chances[words[token], topic]
            mixed[token] = chance
