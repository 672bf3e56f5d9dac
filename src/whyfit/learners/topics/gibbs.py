"""Latent Dirichlet allocation by collapsed Gibbs sampling, with the documents' prior learned on the way."""

from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError, check_whole
from whyfit.core.team import Team
from whyfit.learners.topics import sweeping
from whyfit.learners.topics.allocation import Allocation
from whyfit.learners.topics.drawing import padded
from whyfit.learners.topics.texts import PASSAGE, Texts

MOST_TOKENS, N_SWEEPS, WORD_PRIOR = 2**24, 300, 0.01

_TOKENS_FOR_PARTS = (20_000, 1_000_000, 4_000_000)  # at each, the parts double
_FEWEST_BATCHES, _SWEEPS_AT_ONCE = 500, 10
_FORMING, _REFORMING = 0.6, 0.3  # of the sweeps, from random topics and from a start
_LOOSENESS = 0.08  # the words' first prior, as a share of a topic's tokens
_FIRST_PRIOR, _LEAST_PRIOR = 0.25, 1e-4


class Chain:
    """Every token's topic. It takes the same course on any number of threads."""

    def __init__(self, texts: Texts, topics: Array, document_prior: Floats, word_prior: float, key: int) -> None:
        n_tokens, n_topics, documents = len(texts.words), len(document_prior), texts.documents
        n_parts = 2 ** sum(n_tokens >= least for least in _TOKENS_FOR_PARTS)
        word_parts, document_parts = _parts(np.bincount(texts.words), n_parts), _parts(texts.sizes, n_parts)
        blocks_of = (word_parts * n_parts)[texts.words] + np.repeat(document_parts, texts.sizes)
        zeros = partial(np.broadcast_to, np.float32(0))
        self.state = sweeping.State(
            documents=np.zeros(n_tokens + sweeping.MOST_BATCH, np.uint32),
            words=np.zeros(n_tokens + sweeping.MOST_BATCH, np.uint32),
            topics=np.empty(n_tokens, np.uint32),
            blocks=np.append(0, np.cumsum(np.bincount(blocks_of, minlength=n_parts**2))),
            in_document=padded(zeros((len(texts), n_topics))),
            of_word=padded(zeros((texts.n_words, n_topics))),
            totals=padded(zeros(n_topics)),
            document_prior=padded(document_prior),
            word_prior=np.array([word_prior], np.float32),
            scratch=padded(zeros((n_parts, 2 + sweeping.MOST_BATCH, n_topics))),
            n_topics=n_topics,
            batch=min(max(n_tokens // _FEWEST_BATCHES, 1), sweeping.MOST_BATCH),
            key=key,
        )
        sweeping.deal(documents, texts.words, topics.astype(np.uint32), blocks_of, self.state)
        self._n_sweeps, self._longer = 0, _above(np.bincount(texts.sizes))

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


def fit_lda(
    texts: Texts, n_topics: int, *, n_sweeps: int = N_SWEEPS, start: Allocation | None = None, seed: int = 0
) -> Allocation:
    """Topics form under a small fixed prior for documents, and a prior for words that falls to `WORD_PRIOR`, so that
    words move freely at first. Then the documents' prior is learned, and the counts are averaged.

    With `start`, an earlier fit on the same vocabulary, the topics have formed already and keep their order.
    """
    check_whole("The number of topics", n_topics, 1)
    check_whole("The number of sweeps", n_sweeps, 1)
    if not 0 < len(texts.words) <= MOST_TOKENS:
        raise InputError(f"LDA takes from 1 to {MOST_TOKENS:,} tokens, not {len(texts.words):,}.")
    chain = _begin(texts.cut(PASSAGE)[0], n_topics, start, np.random.default_rng(seed))
    state, n_forming = chain.state, int(n_sweeps * (_REFORMING if start else _FORMING))
    loose = WORD_PRIOR if start else max(_LOOSENESS * len(texts.words) / n_topics / texts.n_words, WORD_PRIOR)
    for done in range(0, n_forming, _SWEEPS_AT_ONCE):
        state.word_prior[0] = loose * (WORD_PRIOR / loose) ** (done / n_forming)
        chain.sweep(min(_SWEEPS_AT_ONCE, n_forming - done))
    state.word_prior[0], counts = WORD_PRIOR, np.zeros_like(state.of_word)
    for done in (rounds := range(n_forming, n_sweeps, _SWEEPS_AT_ONCE)):
        chain.sweep(min(_SWEEPS_AT_ONCE, n_sweeps - done))
        chain.learn_prior()
        counts += state.of_word
    prior = state.document_prior[:n_topics].astype(np.float64)
    return Allocation(counts[:, :n_topics] / np.float32(len(rounds)), prior, WORD_PRIOR)


def _begin(texts: Texts, n_topics: int, start: Allocation | None, random: np.random.Generator) -> Chain:
    topics, keys = random.integers(n_topics, size=len(texts.words), dtype=np.uint32), random.integers(2**32, size=2)
    if start is None:
        return Chain(texts, topics, np.full(n_topics, _FIRST_PRIOR / n_topics**0.5), WORD_PRIOR, int(keys[0]))
    if start.counts.shape != (texts.n_words, n_topics):
        raise ValueError("The start has other words or topics.")
    sweeping.follow(texts.words, np.cumsum(start.counts + np.float32(WORD_PRIOR), axis=1), int(keys[1]), topics)
    return Chain(texts, topics, start.document_prior, WORD_PRIOR, int(keys[0]))


def _parts(sizes: Ints, n_parts: int) -> Array:
    """Runs of about equal size."""
    return ((np.cumsum(sizes) - sizes) * n_parts // (sizes.sum() + 1)).astype(np.uint8)


def _above(histogram: Array) -> Array:
    """How many counts exceed 0, 1 and so on.

    >>> _above(np.array([5, 2, 1]))
    array([3, 1])
    """
    return np.cumsum(histogram[..., :0:-1], axis=-1)[..., ::-1]
