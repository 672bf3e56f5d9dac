import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from benchmarks.shap_values import as_seen, as_shap_model
from whyfit import InputError, learners
from whyfit.core import losses, threads
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.forests.model import FACTS, NODE, Forest, Tree
from whyfit.learners.shapley.attribution import Attribution
from whyfit.learners.shapley.sampling import Walks
from whyfit.learners.shapley.trees import TreeShap
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules


def sample(n_classes=0, n_rows=600, n_columns=6, missing=0.1):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + X[:, 3] + random.normal(0, 0.5, n_rows)
    X[random.random(X.shape) < missing] = np.nan
    return X, y.argsort().argsort() * n_classes // n_rows if n_classes else y


def shapley(worth, n_players):
    """By the definition, from the worth of every set of players."""
    sets = [frozenset(each) for size in range(n_players + 1) for each in itertools.combinations(range(n_players), size)]
    worths = {each: worth(each) for each in sets}
    return np.array([
        sum((worths[s | {p}] - worths[s]) / n_players / math.comb(n_players - 1, len(s)) for s in sets if p not in s)
        for p in range(n_players)
    ])  # fmt: skip


def booster_worth(booster, training, row, players):
    """It counts the training rows down each tree itself, and does not read the stored counts."""
    trees, training, row = booster.trees, booster.bins.apply(training), booster.bins.apply(row[None])[:, 0]

    def mean(tree, s, leaf, rows, known):
        if s is None:
            return trees.values[trees.starts[tree] + tree + leaf]
        split = trees.splits[trees.starts[tree] + s]
        sides, column = np.unpackbits(split["goes_right"].view(np.uint8), bitorder="little"), split["column"]
        parts = [rows[sides[training[column, rows]] == side] for side in (0, 1)]
        shares = [len(part) / len(rows) if len(rows) else 0.5 for part in parts]
        shares = np.eye(2)[sides[row[column]]] if players[booster.bins.source[column]] in known else shares
        children = zip(shares, split["following"], (leaf, s + 1), parts, strict=True)
        return sum(share * mean(tree, after or None, *rest, known) for share, after, *rest in children if share)

    every_row = np.arange(training.shape[1])
    return lambda known: sum(mean(tree, 0, 0, every_row, known) for tree in range(len(trees)))


@pytest.mark.parametrize("players", [[0, 1, 2, 3], [0, 1, 1, 2]])
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_a_booster_s_values_are_shapley_s_with_categories_overflow_and_missing_values(players, is_symmetric):
    X, y = sample(n_rows=9000, n_columns=4)
    X[:, 3] = codes = np.arange(len(X)) % 400
    X[::17, 3], y = np.nan, y + np.random.default_rng(1).normal(0, 3, 400)[codes]
    rules = TreeRules(0.5, max_leaves=14, max_depth=5, is_symmetric=is_symmetric)
    booster = fit_booster(bin_table(X, np.arange(4) == 3), y, losses.SquaredError(), Settings(4, rules))
    assert is_symmetric or booster.trees.splits["column"].max() > 3
    rows = np.vstack([X[[0, 1, 333]], [np.nan, np.inf, -9, 777]])
    base, values = TreeShap(booster, np.array(players)).explain(rows)
    expected = [shapley(booster_worth(booster, X, row, players), max(players) + 1) for row in rows]
    assert_allclose(values[:, 0].T, expected, atol=1e-12)
    assert_allclose(base, booster.raw(X).mean(axis=1))


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_boosting_agrees_with_the_shap_package(n_classes):
    X, y = sample(n_classes)
    model = (learners.BoostingClassifier if n_classes else learners.BoostingRegressor)(15, subsample=0.8).fit(X, y)
    oracle = shap.TreeExplainer(as_shap_model(model))
    values, raw = model.shap_values(X), model.decision_function(X) if n_classes else model.predict(X)
    assert_allclose(values, oracle.shap_values(as_seen(model, X)), atol=1e-12)
    assert_allclose(model.expected_value_ + values.sum(axis=1), raw, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (learners.RandomForestRegressor(5), 0),
        (learners.RandomForestClassifier(5), 3),
        (learners.ExtraTreesClassifier(5), 2),
        (learners.DecisionTreeRegressor(ccp_alpha=0.003), 0),
    ],
)
def test_forests_agree_with_the_shap_package(model, n_classes):
    X, y = sample(n_classes, n_columns=70)
    model.fit(X, y, np.random.default_rng(0).uniform(0.1, 3, len(y)))
    oracle, values = shap.TreeExplainer(as_shap_model(model)), model.shap_values(X[:50])
    assert_allclose(values, oracle.shap_values(X[:50]), atol=1e-10)
    assert_allclose(model.expected_value_, oracle.expected_value)
    bare = TreeShap(model.forest_.bare(), np.arange(70)).explain(X[:50])
    assert_allclose(bare.values.transpose(2, 0, 1).reshape(values.shape), values, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost_s_values_add_up_to_its_decision(n_classes):
    X, y = sample(n_classes, missing=0)
    model = learners.AdaBoostClassifier(learners.DecisionTreeClassifier(max_depth=3), n_estimators=9).fit(X, y)
    assert_allclose(model.expected_value_ + model.shap_values(X).sum(axis=1), model.decision_function(X), atol=1e-9)
    with pytest.raises(InputError, match="need whyfit's DecisionTreeClassifier"):
        learners.AdaBoostClassifier(LogisticRegression(), n_estimators=2).fit(X, y).shap_values(X)


def chain(depth, share):
    """A tree that gives 1 only if every column is positive."""
    nodes, values, facts = np.zeros(2 * depth + 1, NODE), np.zeros((2 * depth + 1, 1)), np.zeros(2 * depth + 1, FACTS)
    nodes["column"][:-1:2], nodes["left"][:-1:2] = 2 * np.arange(depth), 2 * np.arange(depth) + 1
    facts["weight"][::2] = share ** np.arange(depth + 1)
    facts["weight"][1::2], values[-1] = (1 - share) * facts["weight"][:-1:2], 1
    return Tree(nodes, values, facts)


@pytest.mark.parametrize("share", [0.2, 0.99])
def test_depth_costs_no_precision(share):
    values = TreeShap(Forest((chain(200, share),), 200, 0), np.arange(200)).explain(np.ones((1, 200))).values
    assert_allclose(values, (1 - share**200) / 200, rtol=1e-10)


def test_a_damaged_tree_is_refused():
    tree = chain(60, 0.5)
    tree.nodes["left"][1:-2:2] = tree.nodes["left"][2:-1:2]
    with pytest.raises(InputError, match="grow together"):
        TreeShap(Forest((replace(tree),), 60, 0), np.arange(60))
    tree.facts["weight"][3] = np.nan
    with pytest.raises(InputError, match="weight"):
        TreeShap(Forest((tree,), 60, 0), np.arange(60))


def test_values_do_not_depend_on_threads_neighbours_or_the_form_of_the_rows():
    X, y = sample(3, missing=0)
    model = learners.RandomForestClassifier(8).fit(X, y)
    values = model.shap_values(X)
    with threads.limit(1):
        assert_array_equal(model.shap_values(sparse.csr_array(X)), values)
    assert_array_equal(pickle.loads(pickle.dumps(model)).shap_values(X[7:8]), values[7:8])
    assert not np.array_equal(model.fit(X[::2], y[::2]).shap_values(X), values)


def test_trees_without_splits_give_zeros_and_unfitted_ones_nothing():
    X, _ = sample()
    for model in learners.BoostingRegressor(3), learners.DecisionTreeRegressor():
        with pytest.raises(NotFittedError):
            model.shap_values(X)
        assert not model.fit(X, np.full(len(X), 2.0)).shap_values(X).any()
        assert model.expected_value_ == 2


def test_walks_are_exact_for_pairs_and_close_for_more():
    random = np.random.default_rng(0)
    background, row, players = random.normal(size=(400, 5)), random.normal(size=5), np.array([0, 1, 2, 2, 3])
    for predict, tolerance in [
        (lambda X: X[:, :1] * X[:, 1:2] + np.sin(X[:, 2:3] * X[:, 3:4]), 1e-12),
        (lambda X: np.tanh(X[:, :4].sum(axis=1, keepdims=True)), 0.02),
    ]:
        expected = shapley(lambda s, f=predict: f(np.where(np.isin(players, list(s)), row, background)).mean(), 4)
        values = Walks(predict, background, players, 0).explain(row[None]).values.ravel()
        assert_allclose(values, expected, atol=tolerance)
        assert values[3] == 0


def test_rescaled_values_add_up_and_stay_small_where_they_cancel():
    random = np.random.default_rng(0)
    raw = Attribution(random.normal(size=4), random.normal(size=(3, 4, 50)) * np.geomspace(1e-9, 1e3, 50))
    base, values = raw.softmax()
    assert_allclose(
        base[:, None] + values.sum(0), special.softmax(raw.base[:, None] + raw.values.sum(0), 0), atol=1e-12
    )
    for gap in 0, 1e-13, 1e-7:
        cancelling = Attribution(np.zeros(1), np.array([1, gap - 1, 0]).reshape(3, 1, 1))
        assert_allclose(cancelling.linked("logit").values[:, 1, 0], [0.25, -0.25, 0], rtol=1e-5)
        assert_allclose(cancelling.linked("log").values.ravel(), [1, -1, 0], rtol=1e-5)


def test_a_booster_without_rounds_has_only_its_constant():
    X, y = sample()
    booster = fit_booster(bin_table(X), y, losses.SquaredError(), Settings(0))
    base, values = TreeShap(booster, np.arange(6)).explain(X)
    assert_allclose(base, y.mean())
    assert not values.any()
