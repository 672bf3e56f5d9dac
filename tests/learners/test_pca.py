from dataclasses import replace

import numpy as np
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.pca.estimator import PCA
from whyfit.learners.pca.fitting import fit_pca

SOLVERS = ["auto", "full", "randomized"]
ATTRIBUTES = ["mean_", "components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"]


def factors(n_rows, n_columns, noise=0.1):
    rng = np.random.default_rng(0)
    signal = (rng.standard_normal((n_rows, 8)) / np.arange(1, 9)) @ rng.standard_normal((8, n_columns))
    return signal + noise * rng.standard_normal((n_rows, n_columns)) + 3


def assert_same_fit(ours, oracle, atol=1e-7):
    for name in [*ATTRIBUTES, "noise_variance_", "n_components_"]:
        assert_allclose(getattr(ours, name), getattr(oracle, name), atol=atol, rtol=atol, err_msg=name)


@parametrize_with_checks([PCA(), PCA(1, whiten=True)])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(9000, 12), (30, 200), (400, 250)])
@pytest.mark.parametrize("n_components", [3, 0.9])
@pytest.mark.parametrize("solver", SOLVERS)
def test_agrees_with_scikit_learn(shape, n_components, solver):
    X = factors(*shape)
    ours = PCA(n_components, whiten=True, svd_solver=solver).fit(X)
    oracle = sklearn.decomposition.PCA(n_components, whiten=True, svd_solver="full").fit(X)
    assert_same_fit(ours, oracle)
    assert_allclose(ours.transform(X), oracle.transform(X), atol=1e-6)
    assert_allclose(ours.inverse_transform(ours.transform(X)), oracle.inverse_transform(oracle.transform(X)), atol=1e-6)


@pytest.mark.parametrize("shape", [(50, 20), (12, 40), (1, 3), (5, 1)])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_all_components_are_orthonormal_and_restore_the_rows(shape, noise):
    X = factors(*shape, noise)
    model = fit_pca(X, None)
    assert_allclose(model.components @ model.components.T, np.eye(min(shape)), atol=1e-9)
    assert_allclose(model.restore(model.apply(X)), X, atol=1e-9)


def test_randomised_solver_copes_with_low_rank():
    X = factors(300, 200, noise=0)
    model = fit_pca(X, 12, solver="randomized")
    assert_allclose(model.components @ model.components.T, np.eye(12), atol=1e-9)
    assert_allclose(model.variances, fit_pca(X, 12, solver="full").variances, atol=1e-9)


@pytest.mark.parametrize("shape", [(3000, 6), (20, 90), (200, 600)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_distance_from_the_origin_costs_no_digits(shape, form):
    X = np.round(factors(*shape) * 1024) / 1024
    near, far = fit_pca(X, 3), fit_pca(form(X + 2.0**30), 3)
    assert_allclose(far.components, near.components, atol=1e-8)
    assert_allclose(far.variances, near.variances, rtol=1e-9)
    assert_allclose(far.apply(X + 2.0**30), near.apply(X), atol=1e-5)


@pytest.mark.parametrize("shape", [(2000, 20), (300, 200), (40, 300)])
def test_float32_far_from_the_origin(shape):
    X = (factors(*shape) + 1e4).astype(np.float32)
    oracle = sklearn.decomposition.PCA(4, svd_solver="full").fit(X.astype(np.float64))
    assert_same_fit(PCA(4).fit(X), oracle, atol=1e-4)
    assert_same_fit(PCA(4, svd_solver="randomized").fit(X), oracle, atol=1e-4)
    assert_allclose(PCA(4).fit_transform(X), oracle.transform(X.astype(np.float64)), atol=1e-3)


def test_small_columns_survive_beside_large_ones():
    X = factors(500, 40) * np.random.default_rng(1).permutation(np.logspace(-4, 6, 40))
    assert_allclose(np.cov(PCA(whiten=True).fit_transform(X).T), np.eye(40), atol=1e-4)


def test_whitening_leaves_empty_directions_alone():
    X = factors(200, 3)
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.full(200, 0.1)])
    assert_allclose(PCA(whiten=True).fit_transform(X).std(axis=0, ddof=1), [1, 1, 1, 0, 0], atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(9, 3), (3, 600)])
def test_a_constant_table_has_no_variance(form, shape):
    model = fit_pca(form(np.full(shape, 0.1)), 0.9)
    assert (model.total_variance, model.shares.tolist()) == (0, [0])


@pytest.mark.parametrize(("shape", "n_components"), [((400, 30), 0.8), ((300, 900), 5), ((60, 900), 0.7)])
def test_sparse_rows_give_what_dense_ones_do(shape, n_components):
    X = sparse.random_array(shape, density=0.05, format="csr", rng=0)
    ours, oracle = PCA(n_components).fit(X), sklearn.decomposition.PCA(n_components, svd_solver="full").fit(X.toarray())
    assert_same_fit(ours, oracle)
    assert_allclose(ours.transform(X), oracle.transform(X.toarray()), atol=1e-7)


def test_threads_change_nothing():
    X = factors(60_000, 20)
    with threads.limit(1):
        alone = fit_pca(X, 4)
    with threads.limit(3):
        assert_array_equal(fit_pca(X, 4).components, alone.components)


@pytest.mark.parametrize("form", [np.asarray, np.transpose, sparse.csr_array])
@pytest.mark.parametrize(("cell", "message"), [(np.nan, "contains NaN"), (np.inf, "infinity"), (1e200, "too large")])
def test_bad_cells_are_named(form, cell, message):
    X = factors(9, 3)
    X[4, 1] = cell
    with pytest.raises(InputError, match=message):
        PCA().fit(form(X))


def test_impossible_requests_are_refused():
    for n_components in 4, 0, 1.0:
        with pytest.raises(InputError, match="from 1 to 3"):
            fit_pca(factors(9, 3), n_components)
    with pytest.raises(InputError, match="too many to hold"):
        fit_pca(sparse.eye_array(20_000, format="csr"), None)


def test_a_projection_checks_itself_and_its_input():
    model = fit_pca(factors(9, 3), 2)
    for damage in {"mean": np.zeros(2)}, {"variances": -np.ones(2)}, {"total_variance": np.nan}:
        with pytest.raises(ValueError, match=r"belongs|well formed"):
            replace(model, **damage)
    with pytest.raises(ValueError, match="2 components"):
        model.restore(np.eye(3))
