from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import brier_score_loss, mean_squared_error
from sklearn.naive_bayes import GaussianNB

from whyfit import learners
from whyfit.learners import (
    AdaBoostClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    export_text,
)
from whyfit.learners.forests.model import Forest
from whyfit.report import plot_tree


def sample(n_classes, n_rows=600, seed=0):
    """Values that float32 holds exactly, with ties in two columns; and weights that leave no ties among gains."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 6)).astype(np.float32).astype(np.float64)
    X[:, 4], X[:, 5] = X[:, 4] > 0.5, X[:, 5].round()
    y = np.exp(X[:, 0] * X[:, 1] / 3 + X[:, 4] + np.sin(X[:, 5]) + random.normal(0, 0.3, n_rows))
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, y, random.uniform(0.5, 2, n_rows)


def both_trees(n_classes, **options):
    name = "DecisionTreeClassifier" if n_classes else "DecisionTreeRegressor"
    return getattr(learners, name)(**options), getattr(tree, name)(random_state=0, **options)


@pytest.mark.parametrize(
    ("n_classes", "criterion"),
    [(2, "gini"), (5, "gini"), (2, "entropy"), (5, "entropy"), (0, "squared_error"), (0, "poisson")],
)
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 7},
        {"min_samples_split": 0.1},
        {"max_leaf_nodes": 12},
        {"min_impurity_decrease": 0.004},
        {"min_weight_fraction_leaf": 0.03},
        {"ccp_alpha": 0.006, "min_samples_leaf": 5},
    ],
)
@pytest.mark.parametrize("has_missing", [False, True])
def test_a_tree_is_scikit_learns(n_classes, criterion, limit, has_missing):
    X, y, weight = sample(n_classes)
    X[: 60 * has_missing, 0] = np.nan
    ours, theirs = (model.fit(X, y, weight) for model in both_trees(n_classes, criterion=criterion, **limit))
    predict = "predict_proba" if n_classes else "predict"
    assert_allclose(getattr(ours, predict)(X), getattr(theirs, predict)(X), atol=1e-9)
    assert ours.tree_.threshold[0] == pytest.approx(theirs.tree_.threshold[0])
    assert ours.tree_.impurity[0] == pytest.approx(theirs.tree_.impurity[0])


def test_the_structure_is_scikit_learns():
    X, y, weight = sample(3)
    ours, theirs = (model.fit(X, y, weight) for model in both_trees(3, max_depth=3))
    for name in ("threshold", "feature", "impurity", "n_node_samples", "weighted_n_node_samples", "value"):
        assert_allclose(*(np.sort(getattr(model.tree_, name), axis=0) for model in (ours, theirs)), atol=1e-7)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_array_equal(ours.decision_path(X).sum(axis=0).A1, ours.tree_.n_node_samples)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_several_targets(n_classes):
    X, y, weight = sample(n_classes)
    Y = np.column_stack([y, sample(n_classes and 2, seed=1)[1]])
    ours, theirs = (model.fit(X, Y, weight) for model in both_trees(n_classes, max_depth=4))
    assert_allclose(ours.predict(X), theirs.predict(X))


def test_the_pruning_path_is_scikit_learns():
    X, y, weight = sample(0)
    ours, theirs = (model.cost_complexity_pruning_path(X, y, weight) for model in both_trees(0, min_samples_leaf=3))
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    assert_allclose(ours.impurities, theirs.impurities)
    assert DecisionTreeRegressor(min_samples_leaf=3, ccp_alpha=ours.ccp_alphas[-1]).fit(X, y, weight).get_depth() == 0


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_rows", [50, 40_000])
def test_each_leaf_gets_the_rows_that_it_was_grown_on(splitter, n_rows):
    X, y, _ = sample(0, n_rows)
    X[::7, 0], X[::11, 1], X[::13, 1], X[:, 2] = np.nan, np.inf, -np.inf, 1.7e9 + np.arange(n_rows) % 60
    model = DecisionTreeRegressor(splitter=splitter).fit(X, y)
    assert_allclose(model.predict(X), y)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "RandomForestRegressor", "ExtraTreesRegressor"])
def test_layout_and_threads_change_nothing(name):
    X, y, _ = sample(0)
    X[np.abs(X) < 1] = 0
    X, expected = np.column_stack([X, np.zeros(len(X))]), None
    for form, n_jobs in [(np.asarray, 1), (np.asfortranarray, 3), (sparse.csc_matrix, 2), (np.float32, 2)]:
        predicted = getattr(learners, name)(n_jobs=n_jobs).fit(form(X[:400]), y[:400]).predict(form(X[400:]))
        expected = predicted if expected is None else expected
        assert_array_equal(predicted, expected)


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_a_forest_is_as_good_as_scikit_learns(kind, task):
    is_classifier = task == "Classifier"
    X, y = (
        make_classification(3000, n_informative=8, random_state=0)
        if is_classifier
        else make_friedman1(3000, random_state=0)
    )
    losses = []
    for library in (learners, ensemble):
        model = getattr(library, kind + task)(random_state=0).fit(X[:1500], y[:1500])
        predicted = model.predict_proba(X[1500:])[:, 1] if is_classifier else model.predict(X[1500:])
        losses.append((brier_score_loss if is_classifier else mean_squared_error)(y[1500:], predicted))
    assert losses[0] == pytest.approx(losses[1], rel=0.06)


def test_the_out_of_bag_score_foretells_the_test_score():
    X, y, _ = sample(0, 3000)
    model = RandomForestRegressor(oob_score=True).fit(X[:1500], np.log(y[:1500]))
    assert model.oob_score_ == pytest.approx(model.score(X[1500:], np.log(y[1500:])), abs=0.02)
    noise = np.random.default_rng(0).integers(2, size=len(X))
    assert RandomForestClassifier(oob_score=True).fit(X, noise).oob_score_ == pytest.approx(0.5, abs=0.04)


def test_a_forest_is_the_mean_of_its_estimators_and_can_grow():
    X, y, _ = sample(3)
    model = RandomForestClassifier(4, warm_start=True).fit(X, y).set_params(n_estimators=9).fit(X, y)
    assert_array_equal(model.predict_proba(X), RandomForestClassifier(9).fit(X, y).predict_proba(X))
    assert_allclose(np.mean([member.predict_proba(X) for member in model.estimators_], axis=0), model.predict_proba(X))
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X[:, :3], y)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_balanced_classes_weigh_the_same_at_the_roots(class_weight):
    X, y, _ = sample(0)
    model = RandomForestClassifier(class_weight=class_weight).fit(X, y > np.quantile(y, 0.9))
    assert_allclose(np.mean([member.tree_.value[0, 0] for member in model.estimators_], axis=0), 0.5, atol=0.01)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("members", [(None, None), both_trees(2, max_depth=2), (GaussianNB(), GaussianNB())])
def test_adaboost_is_scikit_learns(n_classes, members):
    X, y, weight = sample(n_classes)
    ours = AdaBoostClassifier(members[0], n_estimators=12, learning_rate=0.7).fit(X, y, weight)
    theirs = ensemble.AdaBoostClassifier(members[1], n_estimators=12, learning_rate=0.7).fit(X, y, weight)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert_allclose([*ours.staged_predict_proba(X)], [*theirs.staged_predict_proba(X)])


@pytest.mark.parametrize(("field", "value"), [("left", 1), ("left", 10**6), ("column", 2 * 6)])
def test_a_damaged_tree_is_refused(field, value):
    whole = DecisionTreeClassifier().fit(*sample(2)).forest_.trees[0]
    nodes = whole.nodes.copy()
    nodes[field][1] = value
    with pytest.raises(ValueError, match="tree"):
        Forest((replace(whole, nodes=nodes),), 6, 2)


def test_text_and_drawing_say_the_same():
    model = DecisionTreeRegressor().fit([[np.nan], [1.0], [2.0]], [50.0, 1.0, 2.0])
    assert export_text(model, feature_names=["$a^"], max_depth=1).splitlines() == [
        "all: 17.67, n=3",
        "|-- $a^ is known: 1.50, n=2 ...",
        "|-- $a^ is missing: 50.00, n=1",
    ]
    axes = plot_tree(model, feature_names=["$a^"], ax=Figure().subplots())
    axes.figure.draw_without_rendering()
    assert "$a^ <= 1.50\n1.50\nn=2" in [text.get_text() for text in axes.texts]


def test_outliers_and_heavy_tails_keep_their_own_ranks():
    x = np.append(np.full(3, -999.0), np.random.default_rng(0).lognormal(sigma=2, size=60_000))[:, None]
    for rows in (x, sparse.csr_matrix(x)):
        assert DecisionTreeRegressor(max_depth=10).fit(rows, x[:, 0]).score(rows, x[:, 0]) > 0.9999
        assert DecisionTreeClassifier().fit(rows, x[:, 0] < 0).score(rows, x[:, 0] < 0) == 1


@pytest.mark.parametrize(("n_classes", "criterion"), [(2, "gini"), (4, "entropy"), (0, "poisson")])
def test_a_tree_on_sparse_rows_is_that_on_dense_ones(n_classes, criterion):
    X, y, weight = sample(n_classes)
    X[np.abs(X) < [2, 1, 1, 0, 0, 0]], X[:20, 1] = 0, np.nan
    model = both_trees(n_classes, criterion=criterion, min_samples_leaf=4)[0]
    dense, from_sparse = (model.fit(rows, y, weight).tree_ for rows in (X, sparse.csr_matrix(X)))
    assert_array_equal(from_sparse.threshold, dense.threshold)
