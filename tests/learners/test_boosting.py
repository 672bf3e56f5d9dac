import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone

from whyfit.learners import BoostingClassifier, BoostingRegressor

LOSSES = ["squared_error", "absolute_error", "huber", "log_cosh", "quantile", "poisson"]


def sample(n_rows, seed=0, n_levels=12):
    """Numbers with missing values and, last, a category; and a signal from them."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(n_rows, 9)), random.integers(n_levels, size=n_rows)])
    signal = X[:, 0] + np.sin(2 * X[:, 1]) * (1 + X[:, 2]) + np.cos(7 * X[:, 9])
    X[:, :3][random.random((n_rows, 3)) < 0.05] = np.nan
    return X, signal + random.normal(size=n_rows)


@pytest.mark.parametrize(
    ("ours", "theirs", "target", "score"),
    [
        ({}, {}, lambda y: y, metrics.mean_squared_error),
        ({"loss": "absolute_error"}, {"objective": "l1"}, lambda y: y, metrics.mean_absolute_error),
        ({"loss": "huber", "delta": 1}, {"objective": "huber", "alpha": 1}, lambda y: y, metrics.mean_absolute_error),
        ({"loss": "poisson"}, {"objective": "poisson"}, lambda y: np.exp(y / 2) // 1, metrics.mean_poisson_deviance),
        (
            {"loss": "quantile", "quantile": 0.9},
            {"objective": "quantile", "alpha": 0.9},
            lambda y: y,
            lambda y, predicted: metrics.mean_pinball_loss(y, predicted, alpha=0.9),
        ),
        ({"subsample": 0.5}, {"subsample": 0.5, "subsample_freq": 1}, lambda y: y, metrics.mean_squared_error),
    ],
)
def test_regression_is_as_good_as_lightgbms(ours, theirs, target, score):
    (X, y), (X_test, y_test) = sample(20_000), sample(20_000, 1)
    model = BoostingRegressor(categorical_features=[9], **ours).fit(X, target(y))
    oracle = LGBMRegressor(verbose=-1, **theirs).fit(X, target(y), categorical_feature=[9])
    assert score(target(y_test), model.predict(X_test)) < 1.02 * score(target(y_test), oracle.predict(X_test))


@pytest.mark.parametrize(("edges", "n_levels"), [([0], 12), ([-1, 0, 2], 12), ([0], 700)])
def test_classification_is_as_good_as_lightgbms(edges, n_levels):
    (X, y), (X_test, y_test) = sample(20_000, 0, n_levels), sample(20_000, 1, n_levels)
    y, y_test = np.digitize(y, edges), np.digitize(y_test, edges)
    model = BoostingClassifier(50, categorical_features=[9]).fit(X, y)
    oracle = LGBMClassifier(n_estimators=50, verbose=-1).fit(X, y, categorical_feature=[9])
    ours, theirs = (metrics.log_loss(y_test, fitted.predict_proba(X_test)) for fitted in (model, oracle))
    assert ours < 1.02 * theirs


@pytest.mark.parametrize(
    ("model", "n_rows"),
    [
        (BoostingClassifier(20), 3000),
        (BoostingClassifier(6, subsample=0.7, colsample_bytree=0.6, early_stopping=True), 40_000),
        (BoostingRegressor(6, l1_regularization=1.0, monotonic_cst={0: 1}), 160_000),
        (BoostingRegressor(6, loss="quantile"), 30_000),
    ],
)
def test_the_model_is_bit_identical_on_any_number_of_threads(model, n_rows):
    X, y = sample(n_rows, n_levels=700)
    weight = np.random.default_rng(0).exponential(size=n_rows)
    for target in [y] if isinstance(model, BoostingRegressor) else [y > 0, np.digitize(y, [-1, 1])]:
        fits = [clone(model).set_params(n_jobs=n, categorical_features=[9]).fit(X, target, weight) for n in (1, 2, 5)]
        assert len({pickle.dumps(fit.booster_) for fit in fits}) == 1


def test_each_tree_draws_its_own_columns():
    trees = BoostingRegressor(30, colsample_bytree=0.3).fit(*sample(5000)).booster_.trees
    used = [set(columns) for columns in np.split(trees.splits["column"], trees.starts[1:-1])]
    assert max(map(len, used)) == 3
    assert set.union(*used) == set(range(10))


def test_fits_from_several_threads_at_once_agree():
    X, y = sample(8000)
    with ThreadPoolExecutor(4) as pool:
        predictions = list(pool.map(lambda _: BoostingRegressor(20).fit(X, y).predict(X), range(4)))
    assert_array_equal(predictions, [BoostingRegressor(20, n_jobs=1).fit(X, y).predict(X)] * 4)


def test_a_row_has_the_same_probabilities_alone_and_in_a_batch():
    X, y = sample(3000)
    model = BoostingClassifier(5).fit(X, np.digitize(y, np.linspace(-2, 2, 11)))
    assert_array_equal([model.predict_proba(row[None])[0] for row in X[:50]], model.predict_proba(X)[:50])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotonic_constraint_holds_everywhere(loss, direction):
    X, y = sample(3000)
    target = np.exp(direction * (y + np.nan_to_num(np.sin(4 * X[:, 0]))) / 3)
    model = BoostingRegressor(40, loss=loss, monotonic_cst=[direction] + [0] * 9).fit(X, target)
    grid = np.repeat(X[:100, None], 60, axis=1)
    grid[:, :, 0] = np.linspace(-4, 4, 60)
    steps = direction * np.diff(model.predict(grid.reshape(-1, 10)).reshape(100, 60))
    assert steps.min() >= 0 < steps.mean()


def test_sixty_epoch_seconds_are_told_apart():
    seconds = 1_700_000_000 + np.arange(60).repeat(20)[:, None]
    assert BoostingClassifier().fit(seconds, seconds[:, 0] % 2).score(seconds, seconds[:, 0] % 2) == 1


@pytest.mark.parametrize("loss", LOSSES[:5])
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-40, 0), (2.0**60, 0), (1, 1e9)])
def test_the_units_of_the_target_do_not_matter(loss, scale, offset):
    X, y = sample(2000)
    plain = BoostingRegressor(30, loss=loss).fit(X, y).predict(X)
    scaled = BoostingRegressor(30, loss=loss).fit(X, scale * y + offset).predict(X)
    assert_allclose(np.std((scaled - offset) / scale - y), np.std(plain - y), rtol=0.02)


def test_an_outlier_does_not_round_the_other_rows_away():
    X, y = sample(20_000)
    X, y = np.vstack([X, np.full((20, 10), 99.0)]), np.append(y, np.full(20, 1e6))
    ours, theirs = (
        m.fit(X, y).predict(X) for m in (BoostingRegressor(200), LGBMRegressor(n_estimators=200, verbose=-1))
    )
    assert np.std((ours - y)[:-20]) < 1.05 * np.std((theirs - y)[:-20])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_stay_finite_and_right(n_classes):
    X = np.random.default_rng(0).integers(n_classes, size=(2000, 2)).astype(float)
    model = BoostingClassifier(600, learning_rate=1.0).fit(X, X[:, 0])
    assert metrics.log_loss(X[:, 0], model.predict_proba(X)) < 1e-5


def test_millions_of_rows_keep_their_precision():
    X = np.random.default_rng(0).integers(4, size=(4_000_000, 1), dtype=np.uint8).astype(np.float32)
    y = np.random.default_rng(1).random(len(X)) < np.array([1e-4, 0.01, 0.5, 0.9])[X[:, 0].astype(int)]
    predicted = BoostingClassifier(25, learning_rate=0.5).fit(X, y).predict_proba(np.arange(4.0)[:, None])[:, 1]
    assert_allclose(predicted, [y[X[:, 0] == value].mean() for value in range(4)], rtol=0.02)


def test_rows_without_weight_have_no_say_and_only_ratios_matter():
    X, y = sample(3000)
    weight = (np.arange(3000) % 3).astype(float)
    expected = BoostingRegressor(20).fit(X, y, weight).predict(X)
    assert_array_equal(BoostingRegressor(20).fit(X, np.where(weight, y, 1e6), weight / 2**30).predict(X), expected)


def test_balanced_classes_have_even_odds():
    model = BoostingClassifier(class_weight="balanced").fit(np.zeros((100, 1)), np.arange(100) < 10)
    assert_allclose(model.predict_proba([[0]]), 0.5, atol=1e-4)


def test_early_stopping_keeps_the_best_round():
    (X, y), (X_val, y_val) = sample(1000), sample(500, 1)
    model = BoostingRegressor(500, early_stopping=True).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_estimators_ == model.validation_loss_.argmin() == len(model.validation_loss_) - 11
    staged = [metrics.mean_squared_error(y_val, predicted) / 2 for predicted in model.staged_predict(X_val)]
    assert_allclose(staged, model.validation_loss_[1:-10])
    assert 5 < BoostingRegressor(500, early_stopping=True).fit(X, y).n_estimators_ < 200


def test_importance_goes_to_the_columns_that_matter():
    importances = (
        BoostingRegressor(20, categorical_features=[9]).fit(*sample(20_000, n_levels=600)).feature_importances_
    )
    assert importances[[0, 1, 2, 9]].sum() > 0.95
    assert_allclose(importances.sum(), 1)


def test_frames_bring_their_categories_by_value():
    X, y = sample(2000)
    frame = pd.DataFrame({"number": X[:, 0], "city": [None if code == 3 else f"c{code}" for code in X[:, 9]]})
    expected = BoostingRegressor(10).fit(frame, y).predict(frame)
    backwards = pd.CategoricalDtype(sorted(frame["city"].dropna().unique(), reverse=True))
    polars = pl.from_pandas(frame)
    forms = [frame.astype({"city": backwards}), polars, polars.cast({"city": pl.Categorical})]
    for fitted_on in forms:
        model = BoostingRegressor(10).fit(fitted_on, y)
        for form in forms:
            assert_array_equal(model.predict(form), expected)
    assert np.isfinite(model.predict(frame.assign(city="unseen"))).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "poisson"}, "values in y are negative"),
        ({"loss": "cubic"}, "'loss' parameter"),
        ({"monotonic_cst": [1]}, "for each of 10 columns"),
        ({"monotonic_cst": {9: 1}, "categorical_features": [9]}, "no order"),
        ({"categorical_features": [10]}, "not a column"),
        ({"learning_rate": 50.0}, "diverged"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        BoostingRegressor(**settings).fit(*sample(500))
