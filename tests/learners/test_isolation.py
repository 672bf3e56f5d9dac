from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.utils.estimator_checks import parametrize_with_checks

from whyfit.core import modelfile, threads
from whyfit.learners.isolation.estimator import IsolationForest
from whyfit.learners.isolation.fitting import fit_isolation
from whyfit.learners.isolation.model import Isolation


@dataclass(frozen=True)
class Saved:
    __pydantic_config__: ClassVar = {"arbitrary_types_allowed": True}
    forest: Isolation


def rows(n_rows=400):
    """Skewed, tied, rare and constant columns."""
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    return np.column_stack([X[:, :2], np.exp(X[:, 2]), X[:, 3].round(), X[:, 4] > 2, np.ones(n_rows)])


@parametrize_with_checks([IsolationForest(n_estimators=10)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options", [{}, {"max_samples": 1.0, "bootstrap": True}, {"max_samples": 20, "max_features": 2}]
)
def test_many_trees_give_scikit_learns_scores(options):
    X = rows()
    ours = IsolationForest(n_estimators=3000, **options).fit(X)
    theirs = ensemble.IsolationForest(n_estimators=400, random_state=0, **options).fit(X)
    gaps = ours.decision_function(X) - theirs.decision_function(X)
    assert np.abs(gaps).mean() < 0.008
    assert np.abs(gaps).max() < 0.04
    assert ours.max_samples_ == theirs.max_samples_


@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [2.0]], np.ones((50, 3)), [[0.0]] * 9 + [[1.0]]])
def test_where_chance_plays_no_part_the_scores_are_scikit_learns(X):
    assert_allclose(*(kind().fit(X).score_samples(X) for kind in (IsolationForest, ensemble.IsolationForest)))


def test_contamination_is_the_share_flagged():
    assert np.mean(IsolationForest(contamination=0.1).fit_predict(rows()) == -1) == 0.1


@pytest.mark.parametrize(
    "change", [lambda X: X + 1.7e9, lambda X: X * 2.0**-900, lambda X: X * [1e9, 1e-9, 1, 1, 1, 0]]
)
def test_origin_and_units_change_nothing(change):
    X = rows()
    assert_allclose(fit_isolation(change(X)).strangeness(change(X)), fit_isolation(X).strangeness(X), atol=2e-3)


@pytest.mark.parametrize(("usual", "odd"), [(1e15, np.nextafter(1e15, 2e15)), (-1.7e308, 1.7e308), (5e-324, 0)])
def test_the_closest_and_the_farthest_values_are_cut_apart(usual, odd):
    X, plain = np.array([[usual]] * 30 + [[odd]]), np.array([[0.0]] * 30 + [[1.0]])
    assert_array_equal(fit_isolation(X).strangeness(X), fit_isolation(plain).strangeness(plain))


def test_scores_depend_on_the_seed_but_not_on_threads_layout_or_other_rows():
    X = rows(3001).astype(np.float32)
    scores = fit_isolation(X).strangeness(X)
    for n_threads, same in (1, np.asfortranarray(X)), (3, X.astype(float)), (2, X.repeat(2, axis=1)[:, ::2]):
        with threads.limit(n_threads):
            assert_array_equal(fit_isolation(same).strangeness(same), scores)
    assert fit_isolation(X).strangeness(X[77:78]) == scores[77]
    assert fit_isolation(X).strangeness(X[:0]).shape == (0,)
    assert (fit_isolation(X, seed=1).strangeness(X) != scores).all()


def test_a_tree_cuts_only_its_own_columns():
    forest = fit_isolation(rows()[:, :3], n_features=1)
    used = [set(own["column"][own["threshold"] < np.inf]) for own in np.split(forest.nodes, forest.roots[1:])]
    assert {tuple(columns) for columns in used} == {(0,), (1,), (2,)}


def test_a_saved_forest_gives_the_same_scores(tmp_path):
    modelfile.save(tmp_path / "forest", "forest", Saved(forest := fit_isolation(rows())))
    loaded = modelfile.load(tmp_path / "forest", {"forest": f"{__name__}:Saved"}).forest
    assert_array_equal(loaded.strangeness(rows()), forest.strangeness(rows()))


@pytest.mark.parametrize("field", ["left", "column", "threshold", "roots", "lengths", "depth"])
def test_a_damaged_forest_is_refused(field):
    forest = fit_isolation(rows(), n_trees=2)
    nodes = forest.nodes.copy()
    changes = {"roots": forest.roots - 1, "lengths": forest.lengths * np.nan, "depth": 10**9}
    if field not in changes:
        nodes[field][-1] = len(nodes)
    with pytest.raises(ValueError, match="not well formed"):
        replace(forest, **({field: changes[field]} if field in changes else {"nodes": nodes}))


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="fitted on 6 columns"):
        fit_isolation(rows()).strangeness(np.ones((1, 5)))
    with pytest.raises(ValueError, match="at least one tree"):
        fit_isolation(rows()[:0])
    with pytest.raises(ValueError, match="too many"):
        fit_isolation(rows(), n_trees=10**8)
    with pytest.raises(ValueError, match="NaN or infinity"):
        fit_isolation(np.where(rows() > 3, np.inf, rows()))
    with pytest.warns(UserWarning, match="max_samples is 500"):
        assert IsolationForest(max_samples=500).fit(rows()).max_samples_ == 400
