"""The oracles are planted topics, the posterior by enumeration, NumPy's SVD, and NPMI over sets."""

from collections import Counter
from itertools import combinations, product
from math import log

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import gammaln
from sklearn.feature_extraction.text import TfidfTransformer

from tests.topics import EACH, lists, planted
from whyfit.core import threads
from whyfit.learners.topics.allocation import Allocation
from whyfit.learners.topics.chain import Chain
from whyfit.learners.topics.coherence import coherence, top_words
from whyfit.learners.topics.gibbs import fit_lda
from whyfit.learners.topics.semantics import fit_lsa
from whyfit.learners.topics.texts import Texts


def table(rows, columns, *shape):
    counts = np.zeros(shape)
    np.add.at(counts, (rows, columns), 1)
    return counts


@pytest.mark.parametrize("alive", [(0, 1), (3, 17, 35), (5, 37, 69)])
def test_the_chain_visits_states_as_often_as_the_exact_posterior_has_them(alive):
    """The topics that have a prior lie in different lanes, or in one."""
    texts, k, beta = Texts(np.array([0, 1, 1, 2], np.int32), np.array([0, 2, 4]), 3), alive[-1] + 1, 0.3
    alpha, exact = np.full(k, 1e-12), {}
    alpha[[*alive]] = [0.4, 1.1, 0.7][: len(alive)]
    for topics in product(alive, repeat=4):
        of_word, in_document = table(texts.words, topics, 3, k), table(texts.documents, topics, 2, k)
        of_words = gammaln(of_word + beta).sum() - gammaln(of_word.sum(axis=0) + 3 * beta).sum()
        exact[topics] = of_words + gammaln(in_document + alpha).sum()
    chances = np.exp(np.array([*exact.values()]) - max(exact.values()))
    chain, seen, n_sweeps = Chain(texts, np.full(4, alive[0]), alpha, beta, 7), Counter(), 40_000
    for _ in range(n_sweeps):
        chain.sweep(1)
        seen[tuple(chain.state.topics.tolist())] += 1
    assert_allclose([seen[topics] / n_sweeps for topics in exact], chances / chances.sum(), atol=0.006)


@pytest.mark.parametrize("k", [3, 33, 70])
def test_the_counts_stay_those_of_the_tokens(k):
    texts = planted(n_documents=900)[0]
    chain = Chain(texts, np.zeros(len(texts.words)), np.full(k, 0.1), 0.01, 0)
    chain.sweep(3)
    chain.merge(1)
    chain.sweep(3)
    state, n_tokens, k = chain.state, len(texts.words), k - 1
    assert_array_equal(state.of_word[:, :k], table(state.words[:n_tokens], state.topics, texts.n_words, k))
    assert_array_equal(state.in_document.sum(axis=1), texts.sizes)
    assert_array_equal(state.totals, state.of_word.sum(axis=0))


@pytest.mark.parametrize("fit", [fit_lda, fit_lsa])
@pytest.mark.parametrize("k", [2, 12, 20])
def test_planted_topics_and_shares_are_found(fit, k):
    texts, shares = planted(k, 1500)
    topics = fit(texts, k)
    found = top_words(topics.weights) // EACH
    assert sorted(found.tolist()) == [[topic] * 10 for topic in range(k)]
    assert np.corrcoef(topics.shares(texts).ravel(), shares[:, found[:, 0]].ravel())[0, 1] > 0.9


def test_the_prior_is_learned():
    assert_allclose(fit_lda(planted(n_documents=2000)[0], 5).document_prior, 0.1, rtol=0.2)


def test_a_fit_is_the_same_on_any_number_of_threads():
    texts, fits = planted(n_documents=1500)[0], []
    for n_threads, seed in (1, 0), (2, 0), (3, 0), (2, 1):
        with threads.limit(n_threads):
            fits.append(fit_lda(texts, 6, n_sweeps=20, seed=seed).counts)
    assert [np.array_equal(fits[0], other) for other in fits[1:]] == [True, True, False]


def test_a_fit_from_a_start_keeps_its_topics_in_order():
    first = fit_lda(planted()[0], 5)
    second = fit_lda(planted(seed=1)[0], 5, n_sweeps=10, start=first, seed=3)
    assert_array_equal(top_words(first.weights) // EACH, top_words(second.weights) // EACH)


@pytest.mark.parametrize("fit", [fit_lda, fit_lsa])
def test_shares_are_the_same_alone_and_in_a_batch(fit):
    texts = planted()[0]
    topics, some = fit(texts, 40), Texts(texts.words[:1400], np.array([0, 0, 1, 30, 1400, 1400]), texts.n_words)
    alone = [topics.shares(some.only(np.arange(5) == row))[0] for row in range(5)]
    assert_array_equal(topics.shares(some), alone)
    assert_allclose(np.sum(alone, axis=1), 1)


def test_one_word_gets_its_exact_posterior_and_the_next_its_chance():
    lda = Allocation(np.array([[8, 1], [0, 9]], np.float32), np.array([0.5, 1.5]), 1.0)
    posterior = np.array([0.5 * 9 / 10, 1.5 * 2 / 12])
    expected = (lda.document_prior + posterior / posterior.sum()) / 3
    assert_allclose(lda.shares(Texts(np.array([0], np.int32), np.array([0, 1]), 2)), [expected], rtol=1e-6)
    loss = lda.surprises(Texts(np.array([0, 1], np.int32), np.array([0, 2]), 2))[0]
    assert_allclose(np.exp(-loss), [expected @ [1 / 10, 10 / 12]], rtol=1e-6)


@pytest.mark.parametrize("n_topics", [4, 16])  # few words are decomposed exactly, and many by Lanczos
def test_lsa_spans_numpys_singular_vectors(n_topics):
    texts = planted(n_topics)[0]
    X = TfidfTransformer().fit_transform(table(texts.documents, texts.words, len(texts), texts.n_words)).toarray()
    lsa, (_, values, directions) = fit_lsa(texts, 6), np.linalg.svd(X, full_matrices=False)
    assert_allclose(lsa.singular_values, values[:6])
    assert_allclose(lsa.weights @ lsa.weights.T, directions[:6].T @ directions[:6], atol=1e-6)
    assert_allclose(lsa.coordinates(texts), X @ lsa.weights, atol=1e-12)


def test_coherence_is_npmi_over_sets():
    texts, top = planted(n_documents=1500, length=10)[0], np.array([[0, 1, 2], [3, 30, 60]])
    covers, n = {word: {i for i, own in enumerate(lists(texts)) if word in own} for word in top.flat}, len(texts)

    def npmi(first, second):
        both = len(first & second) + 0.5
        return log(both / (len(first) * len(second) / n + 0.5)) / log((n + 1) / both)

    expected = [np.mean([npmi(covers[a], covers[b]) for a, b in combinations(own, 2)]) for own in top]
    assert_allclose(coherence(top, texts).by_topic, expected)


def test_the_interval_of_coherence_is_as_wide_as_its_spread_over_corpora():
    top = np.arange(5)[:, None] * EACH + np.arange(10)
    estimates = [coherence(top, planted(n_documents=200, seed=seed)[0]).estimate for seed in range(40)]
    reach = np.mean([each.high - each.value for each in estimates])
    assert 1.4 < reach / np.std([each.value for each in estimates]) < 3


def test_arrays_that_a_kernel_could_not_trust_are_refused():
    with pytest.raises(ValueError, match="out of range"):
        Texts(np.array([3], np.int32), np.array([0, 1]), 3)
    with pytest.raises(ValueError, match="out of range"):
        Allocation(np.full((2, 2), np.nan, np.float32), np.ones(2), 0.1)
    with pytest.raises(ValueError, match="another vocabulary"):
        Allocation(np.ones((2, 2), np.float32), np.ones(2), 0.1).shares(planted()[0])
