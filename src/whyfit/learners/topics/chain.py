"""The state of LDA's sampler, and the steps that change it."""

from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.core.team import Team
from whyfit.learners.topics import sweeping
from whyfit.learners.topics.drawing import padded
from whyfit.learners.topics.merging import merged
from whyfit.learners.topics.texts import Texts

_TOKENS_FOR_PARTS = (20_000, 1_000_000, 4_000_000)  # at each, the parts double
_FEWEST_BATCHES, _LEAST_PRIOR = 500, 1e-4


class Chain:
    """Every token's topic. It takes the same course on any number of threads."""

    def __init__(self, texts: Texts, topics: Array, document_prior: Floats, word_prior: float, key: int) -> None:
        n_tokens = len(texts.words)
        n_parts = 2 ** sum(n_tokens >= least for least in _TOKENS_FOR_PARTS)
        word_parts, document_parts = _parts(np.bincount(texts.words), n_parts), _parts(texts.sizes, n_parts)
        blocks_of = (word_parts * n_parts)[texts.words] + np.repeat(document_parts, texts.sizes)
        blocks = np.append(0, np.cumsum(np.bincount(blocks_of, minlength=n_parts**2)))
        batch, order = min(max(n_tokens // _FEWEST_BATCHES, 1), sweeping.MOST_BATCH), np.empty(n_tokens, np.int64)
        sweeping.deal(blocks_of, blocks, batch, order)
        documents, words = (
            np.pad(each[order].view(np.uint32), (0, sweeping.MOST_BATCH)) for each in (texts.documents, texts.words)
        )
        self._fixed = partial(
            sweeping.State,
            documents=documents,
            words=words,
            blocks=blocks,
            word_prior=np.array([word_prior], np.float32),
            batch=batch,
            key=key,
        )
        self._texts, self._n_parts, self._n_sweeps = texts, n_parts, 0
        self._longer = _above(np.bincount(texts.sizes))
        self._count(topics[order], document_prior)

    def merge(self, n_merges: int) -> None:
        """Join so many pairs of topics. The priors must still be alike."""
        homes = merged(self.state.of_word, self.state.in_document, self.state.n_topics, n_merges)
        topics, prior = homes.astype(np.uint32)[self.state.topics], self.state.document_prior[: homes.max() + 1]
        del self.state  # so that its counts and the next are not in memory together
        self._count(topics, prior)

    def sweep(self, n_sweeps: int) -> None:
        crew = Team(min(threads.count(), len(self.state.scratch)))
        try:
            crew.summon(partial(sweeping.assist, self.state, crew.mailboxes, crew.n_parts))
            sweeping.lead(self.state, crew.mailboxes, crew.n_parts, self._n_sweeps, self._n_sweeps + n_sweeps)
        finally:
            crew.dismiss()
        self._n_sweeps += n_sweeps

    def learn_prior(self) -> None:
        """Steps of Minka's fixed point towards the likeliest prior, from histograms of the counts (Wallach 2008)."""
        state, steps = self.state, np.arange(len(self._longer))
        tallies = np.zeros((state.n_topics, len(steps) + 1), np.int64)
        sweeping.tally(state.documents, state.topics, state.in_document, tallies)
        above = _above(tallies / np.maximum(np.arange(len(steps) + 1), 1))  # n tokens tell of one count of n
        prior = state.document_prior[: state.n_topics].astype(np.float64)
        for _ in range(3):
            pull = (above / (prior[:, None] + steps)).sum(axis=1) / (self._longer / (prior.sum() + steps)).sum()
            prior = np.maximum(prior * pull, _LEAST_PRIOR)
        state.document_prior[: state.n_topics] = prior

    def _count(self, topics: Array, document_prior: Array) -> None:
        def zeros(*shape: int) -> Singles:
            return padded(np.broadcast_to(np.float32(0), (*shape, len(document_prior))))

        self.state: sweeping.State = self._fixed(
            topics=topics.astype(np.uint32, copy=False),
            in_document=zeros(len(self._texts)),
            of_word=zeros(self._texts.n_words),
            totals=zeros(),
            document_prior=padded(document_prior),
            scratch=zeros(self._n_parts, 2 + sweeping.MOST_BATCH),
            n_topics=len(document_prior),
        )
        sweeping.count_all(self.state)


def _parts(sizes: Ints, n_parts: int) -> Array:
    """Runs of about equal size."""
    return np.asarray((np.cumsum(sizes) - sizes) * n_parts // (sizes.sum() + 1), np.uint8)


def _above(histogram: Array) -> Array:
    """How many counts exceed 0, 1 and so on.

    >>> _above(np.array([5, 2, 1]))
    array([3, 1])
    """
    return np.cumsum(histogram[..., :0:-1], axis=-1)[..., ::-1]
