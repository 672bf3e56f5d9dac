from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pycrfsuite
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.crf import weights
from whyfit.learners.crf.fitting import fit_crf
from whyfit.learners.crf.model import Crf, in_lanes
from whyfit.learners.markov.chains import forward_backward, viterbi


def sentences(n_tags, n_sentences, length, seed=0):
    """Tags mostly repeat. The first feature is the tag, with noise, and the second is only noise."""
    random = np.random.default_rng(seed)
    tags = np.cumsum(random.random(n_sentences * length) < 0.3) % n_tags
    hints = np.where(random.random(len(tags)) < 0.8, tags, random.integers(n_tags, size=len(tags)))
    features = np.column_stack([hints, n_tags + random.integers(4, size=len(tags))]).astype(np.int32)
    return features, tags, np.arange(n_sentences + 1) * length


def fitted(features, tags, bounds, n_tags, **settings):
    return fit_crf(features, tags, bounds, np.ones((n_tags + 1, n_tags), bool), n_features=n_tags + 4, **settings)


def path_score(moves, table, features, path):
    return moves[-1, path[0]] + sum(moves[pair] for pair in pairwise(path)) + table[features.T, list(path)].sum()


def loss(moves, table, features, tags):
    paths = product(range(table.shape[1]), repeat=len(tags))
    return logsumexp([path_score(moves, table, features, path) for path in paths]) - path_score(
        moves, table, features, tags
    )


def test_the_best_path_is_that_of_enumeration():
    features, tags, bounds = sentences(3, 100, 5)
    crf = fitted(features, tags, bounds, 3)
    found = viterbi(crf.moves[-1], crf.moves[:-1], crf.scores(features), bounds)[1]
    for start in range(0, 50, 5):
        rows = crf.rows[features[start : start + 5]]
        best = max(product(range(3), repeat=5), key=lambda path: path_score(crf.moves, crf.table, rows, path))
        assert_array_equal(found[start : start + 5], best)


def test_a_step_follows_finite_differences():
    random, (features, tags, bounds) = np.random.default_rng(1), sentences(3, 1, 4)
    moves, table = random.normal(size=(4, 3)), random.normal(size=(7, 3)) / 4
    scores = table[features].sum(axis=1)
    _, chances, edges = forward_backward(moves[-1], moves[:-1], scores, bounds)
    table_step, move_step, huge = in_lanes(7, 3), np.zeros((4, 3)), 1e12  # so that the steps are the gradient's
    weights.descend(features, chances, tags, huge**0.5, in_lanes(1, 3)[0], table_step, np.full(7, huge, np.float32))
    weights.descend_moves(edges, chances, tags, bounds, huge**0.5, move_step, np.full((4, 3), huge))
    before = loss(moves, table, features, tags)
    for values, step in [(moves, move_step), (table, table_step)]:
        for cell in np.ndindex(values.shape):
            values[cell] += 1e-6
            assert step[cell] == pytest.approx((before - loss(moves, table, features, tags)) / 1e-6, abs=1e-4)
            values[cell] -= 1e-6


@pytest.mark.parametrize("n_tags", [3, 9, 37])
def test_marginals_and_accuracy_against_crfsuite(n_tags, tmp_path):
    features, tags, bounds = sentences(n_tags, 300, 8)
    trainer, peer = pycrfsuite.Trainer("lbfgs", {"c2": 0.1, "max_iterations": 50}, verbose=False), pycrfsuite.Tagger()
    for start, stop in pairwise(bounds):
        trainer.append(features[start:stop].astype(str).tolist(), tags[start:stop].astype(str).tolist())
    trainer.train(str(tmp_path / "peer"))
    peer.open(str(tmp_path / "peer"))
    moves, table, info = np.zeros((n_tags + 1, n_tags)), np.zeros((n_tags + 5, n_tags), np.float32), peer.info()
    for (before, after), weight in info.transitions.items():
        moves[int(before), int(after)] = weight
    for (feature, tag), weight in info.state_features.items():
        table[1 + int(feature), int(tag)] = weight
    copy = Crf(moves, np.arange(1, n_tags + 5, dtype=np.int32), table)
    peer.set(features[:8].astype(str).tolist())
    expected = [[peer.marginal(str(tag), at) for tag in range(n_tags)] for at in range(8)]
    assert_allclose(
        forward_backward(moves[-1], moves[:-1], copy.scores(features[:8]), bounds[:2]).nodes, expected, atol=1e-4
    )
    new, truth, _ = sentences(n_tags, 300, 8, seed=1)
    ours, theirs = (
        np.mean(viterbi(crf.moves[-1], crf.moves[:-1], crf.scores(new), bounds)[1] == truth)
        for crf in (fitted(features, tags, bounds, n_tags), copy)
    )
    assert ours > theirs - 0.03


def test_dropout_hides_its_share():
    rows, found = np.arange(1, 30_001, dtype=np.int32).reshape(-1, 3), np.empty((10_000, 3), np.int32)
    weights.gather(rows, np.arange(10_000)[::-1].copy(), 7, 0.2, found)
    assert np.mean(found == 0) == pytest.approx(0.2, abs=0.01)
    assert ((found == 0) | (found == rows[::-1])).all()


def test_a_cost_makes_its_mistake_rarer():
    features, tags, bounds = sentences(2, 200, 6)
    fits = (fitted(features, tags, bounds, 2, costs=costs) for costs in (None, np.array([[0, 0], [4.0, 0]])))
    plain, wary = (
        np.sum(viterbi(crf.moves[-1], crf.moves[:-1], crf.scores(features), bounds)[1] < tags) for crf in fits
    )
    assert wary < plain * 0.75


def test_threads_change_nothing_and_rare_features_get_no_weights():
    features, tags, bounds = sentences(9, 2, 20_000)
    features[features == 12], features[0, 1] = 11, 12
    with threads.limit(1):
        alone = fitted(features, tags, bounds, 9, min_count=2, epochs=2)
    assert_array_equal(alone.table, fitted(features, tags, bounds, 9, min_count=2, epochs=2).table)
    assert alone.rows[12] == 0
    assert not alone.table[0].any()


def test_what_a_kernel_would_trust_is_checked():
    features, tags, bounds = sentences(3, 10, 4)
    for given in [(features + 9, tags, bounds), (features, tags - 1, bounds), (features, tags, bounds + 1)]:
        with pytest.raises(InputError):
            fitted(*given, 3)
    crf = fitted(features, tags, bounds, 3)
    for damage in [
        {"rows": crf.rows + 9},
        {"rows": -crf.rows},
        {"table": crf.table * np.nan},
        {"moves": crf.moves[1:]},
    ]:
        with pytest.raises(ValueError, match=r"weights|belongs"):
            replace(crf, **damage)
