"""One tree at a time, against exhaustive search and scikit-learn."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor

from whyfit.learners import BoostingRegressor


def one_tree(X, y, weight=None, **settings):
    return BoostingRegressor(1, learning_rate=1.0, **settings).fit(X, y, weight)


def leaf_sizes(model, X):
    """For every tree, by walking it in plain Python."""
    trees, columns = model.booster_.trees, model.booster_.bins.apply(X)
    for start, stop in itertools.pairwise(trees.starts):
        leaves = np.zeros(len(X), int)
        for number, split in enumerate(trees.splits[start:stop], 1):
            is_right = np.unpackbits(split["goes_right"].view(np.uint8), bitorder="little").astype(bool)
            leaves[(leaves == split["leaf"]) & is_right[columns[split["column"]]]] = number
        yield np.bincount(leaves, minlength=stop - start + 1)


@pytest.mark.parametrize("seed", range(12))
def test_a_tree_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 40, (1500, 10)).astype(float)
    y = np.sin(X[:, 0] / 5) * X[:, 9] + 5 * random.normal(size=len(X))
    if seed % 2:
        X[random.random(X.shape) < 0.2] = np.nan
    weight = random.uniform(0.2, 5, len(X)) if seed % 3 else None
    settings = {"max_leaf_nodes": 12, "min_samples_leaf": [1, 20, 90][seed // 4]}
    oracle = DecisionTreeRegressor(**settings).fit(X, y, weight)
    assert_allclose(one_tree(X, y, weight, **settings).predict(X), oracle.predict(X), atol=5e-3)


def test_depth_is_limited_as_in_scikit_learn():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 99, (2000, 3)), random.normal(size=2000)
    oracle = DecisionTreeRegressor(max_depth=3, min_samples_leaf=20).fit(X, y)
    assert_allclose(one_tree(X, y, max_depth=3, max_leaf_nodes=None).predict(X), oracle.predict(X), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_category_split_is_the_best_subset(seed):
    random = np.random.default_rng(seed)
    codes = np.arange(9).repeat(500)
    y = random.normal(size=9)[codes] + 0.1 * random.normal(size=len(codes))
    sides = (np.isin(codes, left) for size in range(1, 5) for left in itertools.combinations(range(9), size))
    centred, group_penalty = y - y.mean(), 10
    best = max(sides, key=lambda side: sum(centred[s].sum() ** 2 / (s.sum() + group_penalty) for s in (side, ~side)))
    model = one_tree(codes[:, None], y, max_leaf_nodes=2, categorical_features=[0])
    assert_allclose(model.predict(codes[:, None]), np.where(best, y[best].mean(), y[~best].mean()), atol=1e-5)


def test_penalties_shrink_a_leaf_by_the_formula():
    X, y = np.array([[0.0], [1.0]]).repeat(10, axis=0), np.array([-3.0, 3.0]).repeat(10)
    model = one_tree(X, y, min_samples_leaf=1, l1_regularization=6.0, l2_regularization=2.0)
    assert_allclose(model.predict([[0], [1]]), [-(30 - 6) / 12, (30 - 6) / 12], rtol=1e-5)


@pytest.mark.parametrize("min_rows", [1, 7, 20, 700])
def test_no_leaf_has_too_few_rows_whatever_the_weights(min_rows):
    random = np.random.default_rng(min_rows)
    X = np.column_stack([random.normal(size=9000), random.integers(0, 30, 9000)])
    y, weight = random.standard_cauchy(9000), random.lognormal(sigma=2, size=9000)
    model = BoostingRegressor(8, min_samples_leaf=min_rows, categorical_features=[1]).fit(X, y, weight)
    assert min(sizes.min() for sizes in leaf_sizes(model, X)) >= min_rows


def test_a_count_that_wraps_to_zero_is_still_enough():
    X = np.array([[0.0], [1.0]]).repeat(4096, axis=0)
    assert_allclose(one_tree(X, X[:, 0]).predict([[0], [1]]), [0, 1], atol=1e-5)


@pytest.mark.parametrize("n_leaves", [31, 256, 400])
def test_walking_and_replaying_agree(n_leaves):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(6000, 2)), random.integers(0, 300, 6000)])
    X[random.random(X.shape) < 0.1] = np.nan
    model = BoostingRegressor(5, max_leaf_nodes=n_leaves, min_samples_leaf=3, categorical_features=[2])
    model.fit(X, random.normal(size=6000))
    assert {len(sizes) for sizes in leaf_sizes(model, X)} == {n_leaves}
    assert_array_equal(np.concatenate([model.predict(rows) for rows in np.split(X, 200)]), model.predict(X))


@pytest.mark.parametrize("is_category", [False, True])
def test_what_training_never_saw_goes_with_most_rows(is_category):
    for counts in [(300, 100), (100, 300)]:
        X = np.array([[0.0], [1.0]]).repeat(counts, axis=0)
        model = one_tree(X, X[:, 0], categorical_features=[is_category])
        assert_allclose(model.predict([[np.nan], [7 if is_category else np.nan]]), np.argmax(counts), atol=1e-5)
