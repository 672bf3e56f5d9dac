from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal, norm
from sklearn import mixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.mixture.estimators import GaussianAnomaly, GaussianMixture
from whyfit.learners.mixture.fitting import fit_mixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FORMS = ["full", "diag", "tied", "spherical"]


def blobs(n_rows=600, n_columns=3, k=3, apart=4.0):
    rng = np.random.default_rng(0)
    centres, mixing = apart * rng.normal(size=(k, n_columns)), rng.normal(size=(n_columns, n_columns)) / n_columns
    return centres[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, n_columns)) @ (np.eye(n_columns) + mixing)


@parametrize_with_checks([GaussianMixture(), GaussianMixture(2, covariance_type="diag"), GaussianAnomaly()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("n_rows", "n_columns"), [(33, 1), (500, 4), (9_001, 13)])
def test_each_round_agrees_with_scikit_learn(form, n_rows, n_columns):
    X = blobs(n_rows, n_columns, apart=1)
    rough = mixture.GaussianMixture(3, covariance_type=form, max_iter=1, random_state=0).fit(X)
    start = {f"{name}_init": getattr(rough, f"{name}_") for name in ("weights", "means", "precisions")}
    ours, theirs = (
        kind(3, covariance_type=form, max_iter=5, tol=0, reg_covar=0.01, **start).fit(X)
        for kind in (GaussianMixture, mixture.GaussianMixture)
    )
    for name in [name for name in vars(theirs) if name.endswith("_")]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)
    for method in ("score_samples", "predict_proba", "predict", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-8)


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random_from_data"])
def test_restarts_reach_scikit_learns_likelihood_and_never_descend(start):
    X = blobs()
    model = GaussianMixture(3, n_init=5, init_params=start, random_state=0).fit(X)
    assert model.score(X) > mixture.GaussianMixture(3, n_init=5, random_state=0).fit(X).score(X) - 1e-3
    assert np.diff(model.lower_bounds_).min() > -1e-9


def test_bic_finds_the_planted_number():
    assert np.argmin([fit_mixture(blobs(), k, n_init=3).bic for k in range(1, 7)]) == 2


def test_a_warm_start_goes_on():
    X, options = blobs(apart=1), {"tol": 0, "random_state": 0}
    twice = GaussianMixture(3, max_iter=2, warm_start=True, **options).fit(X).fit(X)
    assert_array_equal(twice.means_, GaussianMixture(3, max_iter=4, **options).fit(X).means_)


@pytest.mark.parametrize("form", FORMS)
def test_samples_have_the_components_moments(form):
    model = GaussianMixture(3, covariance_type=form, random_state=0).fit(blobs())
    X, which = model.sample(60_000)
    assert_allclose(np.bincount(which) / len(X), model.weights_, atol=0.01)
    assert_allclose(X[which == 1].mean(axis=0), model.means_[1], atol=0.05)
    assert_allclose(np.cov(X[which == 1].T), model.model_.covariances[1], atol=0.08)


def test_results_depend_neither_on_threads_nor_on_other_rows():
    X = blobs(30_000, 7, apart=1)
    with threads.limit(1):
        alone = fit_mixture(X, 4, max_iter=5).model
    with threads.limit(3):
        others = [fit_mixture(X, 4, max_iter=5), *threads.each(lambda k: fit_mixture(X, k, max_iter=5), [4, 4])]
    for other in others:
        assert_array_equal(other.model.covariances, alone.covariances)
    assert_array_equal(alone.chances(X)[777], alone.chances(X[777:778])[0])


@pytest.mark.parametrize("form", FORMS)
def test_a_far_origin_costs_nothing_and_a_far_row_has_chances(form):
    near, far = (fit_mixture(blobs() + shift, 3, covariance=form) for shift in (0, 1e9))
    assert_allclose(far.log_likelihood, near.log_likelihood, rtol=1e-6)
    absurd = np.array([[1e6, 0, 0], [1e300, -1e300, 1e308], [np.inf, -np.inf, 0]])
    assert_allclose(near.model.chances(absurd).sum(axis=1), 1)
    assert np.isfinite(near.model.log_density(absurd)).all()


AWKWARD = {
    "constant": np.column_stack([blobs(), np.full(600, 0.1), np.zeros(600)]),
    "repeated and huge": 1e9 * blobs()[:, [0, 0, 1, 1]],
    "huge flags": 1e8 * np.eye(5)[np.arange(200) % 5],
    "wide": blobs(6, 40),
    "one distinct row": np.full((20, 2), 7.0),
    "wild scales": blobs() * [1e-12, 1, 1e12],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("X", AWKWARD.values(), ids=AWKWARD)
def test_singular_tables_are_fitted(form, X):
    fit = fit_mixture(X, 3, covariance=form)
    assert abs(fit.log_likelihood) < 1e3 * len(X)
    assert_allclose(fit.model.chances(X).sum(axis=1), 1)


def test_the_detector_is_one_normal():
    X = blobs()
    full, independent = (GaussianAnomaly(covariance_type=form, reg_covar=0).fit(X) for form in ("full", "diag"))
    assert_allclose(full.score_samples(X), multivariate_normal(X.mean(0), np.cov(X.T, bias=True)).logpdf(X))
    assert_allclose(independent.score_samples(X), norm(X.mean(0), X.std(0)).logpdf(X).sum(axis=1))
    assert (full.predict(X) == -1).sum() == 60
    assert_array_equal(full.set_params(epsilon=-7.0).fit(X).predict(X) == -1, full.score_samples(X) < -7)


@pytest.mark.parametrize("form", ["auto", "full", "diag"])
@pytest.mark.parametrize("X", [*AWKWARD.values(), np.ones((1, 3))], ids=[*AWKWARD, "one row"])
def test_the_detector_ignores_units_even_on_singular_tables(form, X):
    units = 10.0 ** np.resize([-9, 7, 0], X.shape[1])
    plain, scaled = (GaussianAnomaly(covariance_type=form).fit(rows) for rows in (X, X * units))
    assert_allclose(scaled.decision_function(X * units), plain.decision_function(X), atol=1e-4)
    assert plain.predict(X[:1] + 10 * X.std(axis=0) + 0.01) == -1


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"n_components": 3}, np.eye(2), "1 to 2 components"),
        ({}, [[0.0], [np.nan]], "NaN"),
        ({}, [[0.0], [1e200]], "too large to square"),
        ({"reg_covar": 0}, np.ones((5, 2)), "singular"),
        ({"means_init": [[0, 0]]}, np.eye(3), r"means_init .* \(1, 3\)"),
        ({"precisions_init": -np.eye(3)[None]}, np.eye(3), "positive definite"),
        ({}, np.ones((2, 20_000)), "diagonal covariance"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(InputError, match=message):
        GaussianMixture(**options).fit(X)


def test_a_damaged_model_is_refused():
    model = fit_mixture(blobs(), 2).model
    for damage in ({"covariances": np.ones((2, 3))}, {"means": np.ones((2, 4))}, {"means": np.full((2, 3), np.nan)}):
        with pytest.raises(ValueError, match=r"array|usable"):
            replace(model.components, **damage)
    with pytest.raises(ValueError, match="belongs"):
        replace(model, weights=np.ones(1))
