"""Latent Dirichlet allocation by collapsed Gibbs sampling: the course of a fit."""

import numpy as np

from whyfit.core.errors import InputError, check_whole
from whyfit.learners.topics import sweeping
from whyfit.learners.topics.allocation import Allocation
from whyfit.learners.topics.chain import Chain
from whyfit.learners.topics.texts import PASSAGE, Texts

MOST_TOKENS, N_SWEEPS, WORD_PRIOR = 2**24, 300, 0.01

_SWEEPS_AT_ONCE, _MOST_SPARE = 10, 28
_FORMING, _REFORMING = 0.6, 0.3  # of the sweeps, from random topics and from a start
_FORMING_STEPS, _MERGING_STEPS = 18, (6, 9, 12)
_LOOSENESS = 0.08  # the words' first prior, as a share of a topic's tokens
_FIRST_PRIOR = 0.25  # the documents', over the root of the number of topics


def fit_lda(
    texts: Texts, n_topics: int, *, n_sweeps: int = N_SWEEPS, start: Allocation | None = None, seed: int = 0
) -> Allocation:
    """Once the topics have formed, the documents' prior is learned and the counts are averaged.

    With `start`, an earlier fit on the same vocabulary, they are its topics in its order.
    """
    check_whole("The number of topics", n_topics, 1)
    check_whole("The number of sweeps", n_sweeps, 1)
    if not 0 < len(texts.words) <= MOST_TOKENS:
        raise InputError(f"LDA takes from 1 to {MOST_TOKENS:,} tokens, not {len(texts.words):,}.")
    if start and start.counts.shape != (texts.n_words, n_topics):
        raise ValueError("The start has other words or topics.")
    texts, random = texts.cut(PASSAGE)[0], np.random.default_rng(seed)
    n_first = int(n_sweeps * (_REFORMING if start else _FORMING))
    chain = _resume(texts, start, n_first, random) if start else _form(texts, int(n_topics), n_first, random)
    counts = np.zeros_like(chain.state.of_word)
    for done in (rounds := range(n_first, n_sweeps, _SWEEPS_AT_ONCE)):
        chain.sweep(min(_SWEEPS_AT_ONCE, n_sweeps - done))
        chain.learn_prior()
        counts += chain.state.of_word
    prior = chain.state.document_prior[:n_topics].astype(np.float64)
    return Allocation(counts[:, :n_topics] / np.float32(len(rounds)), prior, WORD_PRIOR)


def _form(texts: Texts, n_topics: int, n_sweeps: int, random: np.random.Generator) -> Chain:
    """Two things keep the chain from poor optima: spare topics, merged later, and a loose prior for words at first."""
    n_first = n_topics + min(n_topics // 2 + 2, _MOST_SPARE) * (n_topics > 1)
    topics, prior = random.integers(n_first, size=len(texts.words), dtype=np.uint32), _FIRST_PRIOR / n_topics**0.5
    chain = Chain(texts, topics, np.full(n_first, prior), WORD_PRIOR, int(random.integers(2**32)))
    loose = max(_LOOSENESS * len(texts.words) / n_topics / texts.n_words, WORD_PRIOR)
    for step, n_now in enumerate(np.diff(np.arange(_FORMING_STEPS + 1) * n_sweeps // _FORMING_STEPS).tolist()):
        if step in _MERGING_STEPS:
            chain.merge(-((n_topics - chain.state.n_topics) // sum(each >= step for each in _MERGING_STEPS)))
        chain.state.word_prior[0] = loose * (WORD_PRIOR / loose) ** (step / (_FORMING_STEPS - 1))
        chain.sweep(n_now)
    return chain


def _resume(texts: Texts, start: Allocation, n_sweeps: int, random: np.random.Generator) -> Chain:
    topics, keys = np.empty(len(texts.words), np.uint32), random.integers(2**32, size=2).tolist()
    sweeping.follow(texts.words, np.cumsum(start.counts + np.float32(WORD_PRIOR), axis=1), keys[0], topics)
    chain = Chain(texts, topics, start.document_prior, WORD_PRIOR, keys[1])
    for done in range(0, n_sweeps, _SWEEPS_AT_ONCE):
        chain.sweep(min(_SWEEPS_AT_ONCE, n_sweeps - done))
    return chain
