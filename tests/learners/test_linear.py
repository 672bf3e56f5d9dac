import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import linear_model, multiclass, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from tests.learners.samples import sample
from whyfit import learners
from whyfit.core import losses
from whyfit.learners import (
    ElasticNet,
    HuberRegressor,
    Lasso,
    LinearRegression,
    LinearSVC,
    LogisticRegression,
    PenalizedRegression,
    Ridge,
)
from whyfit.learners.linear.fitting import Problem
from whyfit.learners.linear.penalties import Penalty

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

LAYOUTS = {"C": np.asarray, "F": np.asfortranarray, "sparse": sparse.csr_matrix}
SHAPES = [(200, 8), (30, 60)]
TIGHT = {"tol": 1e-10, "max_iter": 100_000}


def assert_same(model, oracle, atol):
    assert_allclose(model.coef_, oracle.coef_, atol=atol, strict=True)
    assert_allclose(model.intercept_, oracle.intercept_, atol=atol)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 3.0}),
        ("Lasso", {"alpha": 0.1, **TIGHT}),
        ("Lasso", {"alpha": 0.1, "positive": True, **TIGHT}),
        ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.3, **TIGHT}),
    ],
)
def test_regression_agrees_with_scikit_learn(name, options, fit_intercept, shape, layout):
    X, y, weight = sample(*shape)
    for target in (y, np.column_stack([y, y**2 / 9])):
        model = globals()[name](fit_intercept=fit_intercept, **options).fit(LAYOUTS[layout](X), target, weight)
        oracle = getattr(linear_model, name)(fit_intercept=fit_intercept, **options).fit(X, target, weight)
        assert_same(model, oracle, 1e-6)
        assert_allclose(model.predict(LAYOUTS[layout](X)), oracle.predict(X), atol=1e-5, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1.0}, {"l1_ratio": 0.5, "class_weight": "balanced"}], ids=str)
def test_logistic_regression_agrees_with_scikit_learn(options, n_classes, shape, layout):
    X, y, weight = sample(*shape, n_classes)
    model = LogisticRegression(C=0.7, tol=1e-8, **options).fit(LAYOUTS[layout](X), y, weight)
    oracle = linear_model.LogisticRegression(C=0.7, solver="saga" if options else "newton-cholesky", **options, **TIGHT)
    assert_allclose(model.predict_proba(X), oracle.fit(X, y, weight).predict_proba(X), atol=1e-5)
    if options.get("l1_ratio") != 1.0 or n_classes == 2:  # with more classes, a pure L1 penalty has many minima
        assert_same(model, oracle, 1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_default_tolerance_is_close_also_on_tall_data(n_classes):
    X, y, _ = sample(40_000, 6, n_classes)
    oracle = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_same(LogisticRegression().fit(X, y), oracle, 1e-3)


def test_one_vs_rest_agrees_with_scikit_learn():
    X, y, _ = sample(n_classes=3)
    oracle = multiclass.OneVsRestClassifier(linear_model.LogisticRegression(**TIGHT)).fit(X, y)
    assert_allclose(
        LogisticRegression(multi_class="ovr", **TIGHT).fit(X, y).predict_proba(X), oracle.predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_the_default_tolerance_comes_closer_than_scikit_learns(n_classes, seed):
    X, y, _ = sample(1000, 20, n_classes, seed)
    kinds = LogisticRegression(), linear_model.LogisticRegression(), linear_model.LogisticRegression(**TIGHT)
    ours, theirs, exact = (model.fit(X, y).predict_proba(X) for model in kinds)
    assert np.abs(ours - exact).max() < np.abs(theirs - exact).max()


@pytest.mark.parametrize("layout", ["C", "sparse"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"penalty": "l1"}, {"loss": "hinge"}, {"intercept_scaling": 5}], ids=str)
def test_linear_svc_agrees_with_scikit_learn(options, n_classes, shape, layout):
    X, y, weight = sample(*shape, n_classes)
    oracle = svm.LinearSVC(C=0.3, tol=1e-7, max_iter=10**6, **options).fit(X, y, weight)
    assert_same(LinearSVC(C=0.3, tol=1e-6, **options).fit(LAYOUTS[layout](X), y, weight), oracle, 1e-3)


def test_huber_agrees_with_scikit_learn():
    X, y, weight = sample()
    y[::10] += 40
    model, oracle = HuberRegressor().fit(X, y, weight), linear_model.HuberRegressor(tol=1e-9).fit(X, y, weight)
    assert_same(model, oracle, 1e-3)
    assert model.scale_ == pytest.approx(oracle.scale_, rel=1e-3)
    assert_array_equal(model.outliers_, oracle.outliers_)


def test_poisson_agrees_with_scikit_learn():
    X, y, weight = sample()
    oracle = linear_model.PoissonRegressor(alpha=0.1, tol=1e-10).fit(X, np.exp(y / 3) // 1, weight)
    model = PenalizedRegression(0.1, loss="poisson").fit(X, np.exp(y / 3) // 1, weight)
    assert_allclose(model.predict(X), oracle.predict(X), rtol=1e-5)


@pytest.mark.parametrize("layout", ["C", "sparse"])
@pytest.mark.parametrize(
    "solver", ["lsqr", "cd", "newton", "proximal", "cg", "bfgs", "lbfgs", "gd", "minibatch", "sgd"]
)
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (Ridge(5.0), 0),
        (Lasso(0.05), 0),
        (PenalizedRegression(0.02, loss="log_cosh"), 0),
        (LogisticRegression(C=0.1), 3),
    ],
    ids=str,
)
def test_every_solver_finds_the_same_minimum_or_says_that_it_cannot(model, n_classes, solver, layout):
    X, y, weight = sample(n_classes=n_classes)
    other = clone(model).set_params(solver=solver, max_iter=5000)
    is_smooth_only = solver in ("newton", "cg", "bfgs", "lbfgs")
    if (solver == "lsqr" and not isinstance(model, Ridge)) or (is_smooth_only and isinstance(model, Lasso)):
        with pytest.raises(ValueError, match="Choose from"):
            other.fit(X, y)
        return
    assert_same(
        other.fit(LAYOUTS[layout](X), y, weight),
        model.fit(X, y, weight),
        0.15 if solver in ("minibatch", "sgd") else 3e-3,
    )
    if solver not in ("minibatch", "sgd"):
        assert np.all(np.diff(other.cost_history_) <= 1e-12)


@pytest.mark.parametrize("optimizer", ["momentum", "nesterov", "adagrad", "rmsprop", "adam", "adamw"])
def test_every_optimiser_descends_to_the_minimum(optimizer):
    X, y, _ = sample()
    model = LinearRegression(solver="minibatch", optimizer=optimizer, schedule="cosine", tol=1e-4).fit(X, y)
    assert_same(model, LinearRegression().fit(X, y), 0.15)


def test_batch_descent_takes_the_textbook_steps():
    X, y, _ = sample()
    coef, intercept, costs = np.zeros(8), 0.0, []
    for _ in range(5):
        error = X @ coef + intercept - y
        costs.append(np.mean(error**2) / 2)
        coef, intercept = coef - 0.1 * X.T @ error / len(y), intercept - 0.1 * error.mean()
    with pytest.warns(ConvergenceWarning):
        model = LinearRegression(solver="gd", learning_rate=0.1, max_iter=5).fit(X, y)
    assert_allclose(model.coef_, coef)
    assert_allclose(model.cost_history_[:5], costs)


@pytest.mark.parametrize("solver", ["gd", "minibatch", "sgd"])
def test_divergence_names_the_rate_or_the_column(solver):
    X, y, _ = sample()
    with pytest.raises(ValueError, match=r"learning rate of 50\. Lower it"):
        LinearRegression(solver=solver, learning_rate=50).fit(X, y)
    frame = pd.DataFrame({"rooms": X[:, 0], "area": 2000 + 500 * X[:, 1]})
    with pytest.raises(ValueError, match="column 'area'"):
        LinearRegression(solver=solver, learning_rate=0.01).fit(frame, y)
    with pytest.warns(ConvergenceWarning):
        LinearRegression(solver=solver, max_iter=50).fit(frame, y)


@pytest.mark.parametrize("scale", [1, 100])
def test_the_suggested_rate_descends(scale):
    X, y, _ = sample()
    rate = LinearRegression(solver="gd").find_learning_rate(scale * X, y).suggested
    largest = (
        2
        / np.linalg.eigvalsh(
            np.cov(np.c_[scale * X, np.ones(200)].T, bias=True) + np.outer(*[np.r_[scale * X.mean(0), 1]] * 2)
        )[-1]
    )
    assert largest / 100 < rate < largest


@pytest.mark.parametrize(
    "loss",
    [losses.SquaredError(), losses.LogCosh(), losses.Huber(), losses.Softmax(3), losses.Hinge.squared()],
    ids=repr,
)
def test_the_gradient_agrees_with_finite_differences(loss):
    X, y, weight = sample(n_classes=getattr(loss, "n_classes", 2))
    (objective,) = Problem(X + 1000 * np.eye(8)[0], y, loss, weight).objectives(Penalty(0.3))
    theta = np.random.default_rng(0).normal(size=objective.origin.shape)
    slopes = optimize.approx_fprime(theta.ravel(), lambda flat: objective.at(flat.reshape(theta.shape)).cost)
    assert_allclose(objective.at(theta).gradient.ravel(), slopes, atol=1e-5)


def test_collinear_columns_share_their_coefficient():
    X, y, _ = sample()
    X = np.column_stack([X, 3 * X[:, 0], np.eye(3)[np.arange(200) % 3], np.full(200, 0.1)])
    coef = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ (y - y.mean())
    assert_allclose(LinearRegression().fit(X, y).coef_, coef, atol=1e-9)


def test_nearly_collinear_columns_keep_their_digits():
    X = np.linspace(1, 2, 300)[:, None] ** np.arange(1, 9)
    assert_allclose(LinearRegression().fit(X, X.sum(axis=1)).coef_, 1, atol=1e-4)


@pytest.mark.parametrize(
    "model", [LinearRegression(), Lasso(1e-9, tol=1e-7), LogisticRegression(C=np.inf), HuberRegressor(alpha=0)], ids=str
)
def test_units_and_offsets_change_no_prediction(model):
    X, y, _ = sample(n_classes=2)
    odd = X * 10.0 ** np.arange(-2, 6) + [0, 0, 1.7e9, 0, 0, 1e12, 0, 0]
    assert_allclose(clone(model).fit(odd, y)._raw(odd), clone(model).fit(X, y)._raw(X), atol=1e-3)


def test_separable_classes_end_in_a_finite_model():
    X, _, _ = sample()
    model = LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0.1)
    assert model.score(X, X[:, 0] > 0.1) == 1
    assert model.cost_history_[-1] < 1e-6


@pytest.mark.parametrize("n_classes", [0, 2])
def test_l0_keeps_the_columns_that_matter_and_fits_them_fully(n_classes):
    X, y, _ = sample(2000, 30, n_classes)
    X *= 10.0 ** (np.arange(30) % 4)
    sparse_model, full = (
        (LogisticRegression("l0", C=np.inf, n_nonzero_coefs=3), LogisticRegression(C=np.inf))
        if n_classes
        else (PenalizedRegression(0.01, penalty="l0"), LinearRegression())
    )
    coef = sparse_model.fit(X, y).coef_.ravel()
    assert np.flatnonzero(coef).tolist() == [0, 1, 2]
    assert_allclose(coef[:3], full.fit(X[:, :3], y).coef_.ravel(), rtol=1e-3)


def test_l_infinity_agrees_with_a_constrained_solver():
    X, y, _ = sample()
    bounds = optimize.LinearConstraint(np.c_[np.vstack([np.eye(8), -np.eye(8)]), np.zeros(16), -np.ones(16)], ub=0)
    best = optimize.minimize(
        lambda p: np.mean((X @ p[:8] + p[8] - y) ** 2) / 2 + 1.2 * p[9], np.zeros(10), constraints=bounds, tol=1e-12
    )
    assert_allclose(PenalizedRegression(1.2, penalty="linf").fit(X, y).coef_, best.x[:8], atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "model", [Ridge(), Lasso(**TIGHT), ElasticNet(**TIGHT), LogisticRegression(tol=1e-8, l1_ratio=0.5)], ids=str
)
def test_a_path_is_the_single_fits(model, shape):
    X, y, _ = sample(*shape, n_classes=2)
    path = model.penalty_path(X, y)
    assert np.abs(path.coef[0]).max() < 0.05 * np.abs(path.coef[-1]).max()
    for i in (3, 20, 35):
        single = clone(model).set_params(**{model._strength_name: path.values[i]}).fit(X, y)
        assert_allclose(path.coef[i], single.coef_, atol=1e-5)
        assert_allclose(path.intercept[i], single.intercept_, atol=1e-5)
    assert_allclose(model.penalty_path(X, y, path.values[[20, 35, 3]]).coef, path.coef[[20, 35, 3]], atol=1e-5)


@pytest.mark.parametrize(
    "model", [LinearRegression(), Lasso(), HuberRegressor(), LogisticRegression(), LinearSVC()], ids=str
)
@pytest.mark.parametrize("shape", SHAPES)
def test_bad_cells_are_named(model, shape):
    X, y, _ = sample(*shape, 2)
    spoiled = X.copy()
    spoiled[5, 3] = np.nan
    for call in (lambda: model.fit(spoiled, y), lambda: model.fit(X, y).predict(spoiled)):
        with pytest.raises(ValueError, match="NaN, first in column 3"):
            call()
    with pytest.raises(ValueError, match="overflow"):
        model.fit(X * 1e200, y)


def test_a_sparse_matrix_with_indices_out_of_range_is_refused():
    X = sparse.csr_array((np.ones(2), [0, 99], [0, 1, 2]), shape=(2, 3))
    with pytest.raises(ValueError, match="beyond its shape"):
        Lasso().fit(X, [0.0, 1.0])


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso"])
def test_a_target_of_one_column_gives_scikit_learns_shapes(name):
    X, y, _ = sample()
    ours, theirs = (getattr(library, name)().fit(X, y[:, None]) for library in (learners, linear_model))
    assert (ours.predict(X).shape, ours.coef_.shape) == (theirs.predict(X).shape, theirs.coef_.shape)


def test_an_explicit_l2_penalty_is_that_whatever_the_ratio():
    X, y, _ = sample(n_classes=2)
    assert_same(LogisticRegression("l2", l1_ratio=0.9).fit(X, y), LogisticRegression().fit(X, y), 0)


def test_one_huge_column_hides_no_others():
    random = np.random.default_rng(0)
    X = sparse.random_array((3000, 1100), density=0.01, rng=random)
    y, X = X @ random.normal(size=1100), sparse.hstack([X, 1e9 * random.uniform(1, 2, (3000, 1))], "csr")
    assert LinearRegression().fit(X, y).score(X, y) > 0.999
    X, y = X[:60, 900:].toarray().astype(np.float32), y[:60]
    assert_allclose(Ridge().fit(X, y).coef_, Ridge().fit(X.astype(np.float64), y).coef_)


def test_the_dual_of_the_squared_hinge_has_the_same_minimum():
    X, y, weight = sample(n_classes=3)
    assert_same(*(LinearSVC(C=0.01, solver=solver, tol=1e-6).fit(X, y, weight) for solver in ("dual", "newton")), 1e-5)
