"""Gaussian mixtures and the Gaussian outlier detector as scikit-learn estimators."""

from dataclasses import field, replace
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import DensityMixin, OutlierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError
from whyfit.learners.estimator import Estimator
from whyfit.learners.mixture.fitting import bic, centres_of, fit_mixture, fit_normal, from_centres
from whyfit.learners.mixture.model import Mixture
from whyfit.learners.mixture.normals import Form, Normals
from whyfit.learners.parameters import Count, Jobs, NonNegative, Seed, Values, parameters

_ROWS_PER_COLUMN = 10  # with fewer, a full covariance finds new rows much stranger than its own


@parameters
class _Density(Estimator):
    reg_covar: NonNegative = 1e-6
    n_jobs: Jobs = None

    def score_samples(self, X: Any) -> Floats:
        """Each row's log density."""
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return np.asarray(self.model_.log_density(X))


@parameters
class GaussianMixture(DensityMixin, _Density):  # type: ignore[misc]
    """Maximises the mean of log(sum(weights_[k] * normal(row; means_[k], covariances_[k]))), by EM.

    >>> mixture = GaussianMixture(2, means_init=[[0], [15]]).fit([[1.0], [3.0], [19.0], [21.0]])
    >>> mixture.means_.round(6).tolist(), mixture.weights_.round(6).tolist()
    ([[2.0], [20.0]], [0.5, 0.5])
    """

    n_components: Count = field(default=1, kw_only=False)
    covariance_type: Form = "full"
    tol: NonNegative = 1e-3
    max_iter: Count = 100
    n_init: Count = 1
    init_params: Literal["kmeans", "k-means++", "random_from_data"] = "kmeans"
    weights_init: Values | None = None
    means_init: Values | None = None
    precisions_init: Values | None = None
    warm_start: bool = False
    random_state: Seed = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """EM from `n_init` starts; the likeliest result is kept."""
        self._validate_params()
        is_warm = self.warm_start and "model_" in vars(self)
        X = np.require(self._matrix(X, not is_warm), np.float64, ["C", "W"])
        if is_warm and (len(self.model_.weights), self.model_.components.form) != (
            self.n_components,
            self.covariance_type,
        ):
            raise InputError("warm_start needs the same n_components and covariance_type as the last fit.")
        with threads.limit(self.n_jobs):
            fit = fit_mixture(
                X,
                self.n_components,
                ridge=self.reg_covar,
                n_init=self.n_init if self.means_init is None and not is_warm else 1,
                max_iter=self.max_iter,
                tol=self.tol,
                seed=self._seed(),
                start=lambda seed: self.model_ if is_warm else self._start(X, seed),
            )
        self.model_: Mixture = fit.model
        self.weights_, self.means_ = fit.model.weights, fit.model.means
        self.lower_bounds_, self.lower_bound_ = fit.history.tolist(), float(fit.history[-1])
        self.n_iter_, self.converged_ = len(fit.history), fit.is_converged
        if not fit.is_converged:
            self._warn_unconverged(self.n_iter_)
        return self

    @property
    def covariances_(self) -> Floats:
        return self._compact(self.model_.components.covariances)

    @property
    def precisions_cholesky_(self) -> Floats:
        whiteners = self.model_.components.whiteners
        return self._compact(whiteners.transpose(0, 2, 1) if whiteners.ndim == 3 else whiteners)

    @property
    def precisions_(self) -> Floats:
        whiteners = self.model_.components.whiteners
        return self._compact(whiteners.transpose(0, 2, 1) @ whiteners if whiteners.ndim == 3 else whiteners**2)

    def predict_proba(self, X: Any) -> Floats:
        """The probability that each row came from each component."""
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return self.model_.chances(X)

    def predict(self, X: Any) -> Ints:
        """The most probable component."""
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        return self.fit(X).predict(X)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion: lower is better."""
        densities = self.score_samples(X)
        return bic(float(densities.sum()), self.model_.n_parameters, len(densities))

    def aic(self, X: Any) -> float:
        """Akaike's information criterion: lower is better."""
        return -2 * float(self.score_samples(X).sum()) + 2 * self.model_.n_parameters

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """Rows in random order, and the component of each."""
        check_is_fitted(self)
        return self.model_.sample(n_samples, np.random.default_rng(self._seed()))

    def _start(self, X: Floats, seed: int) -> Mixture:
        k, n_columns, form = self.n_components, X.shape[1], self.covariance_type
        if self.means_init is not None:
            means = self._given("means_init", (k, n_columns))
        elif self.init_params == "kmeans":
            means = centres_of(X, k, seed)
        else:
            means = centres_of(X, k, seed, "k-means++" if self.init_params == "k-means++" else "random", max_iter=1)
        guess = from_centres(X, means, form, self.reg_covar)
        normals = guess.components if self.means_init is None else replace(guess.components, means=means)
        if self.precisions_init is not None:
            given = self._given("precisions_init", self._compact(normals.covariances).shape)
            if not (np.linalg.eigvalsh(given) if normals.is_full else given).min() > 0:
                raise InputError("precisions_init must be positive definite.")
            spreads = np.linalg.inv(given) if normals.is_full else 1 / given.reshape(k, -1)
            normals = Normals(form, normals.means, np.broadcast_to(spreads, normals.covariances.shape).copy())
        return Mixture(guess.weights if self.weights_init is None else self._given("weights_init", (k,)), normals)

    def _given(self, name: str, shape: tuple[int, ...]) -> Floats:
        values = np.array(getattr(self, name), np.float64)
        if values.shape != shape or not np.isfinite(values).all():
            raise InputError(f"{name} must be finite and have the shape {shape}; its shape is {values.shape}.")
        return values

    def _compact(self, spreads: Floats) -> Floats:
        """Without the repeats of a tied or spherical covariance."""
        return np.asarray({"tied": spreads[0], "spherical": spreads[:, 0]}.get(self.covariance_type, spreads))


@parameters
class GaussianAnomaly(OutlierMixin, _Density):  # type: ignore[misc]
    """Flags rows whose log density under one normal is below `epsilon`, or else among the lowest `contamination`.

    "diag" takes the columns as independent, "full" as correlated, and "auto" is "full" from ten rows for each column.
    `reg_covar` is a share of each column's variance, so units do not matter.

    >>> GaussianAnomaly(epsilon=-5).fit([[-1.0], [1.0]]).predict([[2.0], [3.0]])
    array([ 1, -1])
    """

    covariance_type: Literal["auto", "full", "diag"] = "auto"
    contamination: Annotated[float, Interval(Real, 0, 0.5, closed="right")] = 0.1
    epsilon: Annotated[float | None, Interval(Real, None, None, closed="neither"), None] = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the normal from all rows, and set `offset_`, the threshold."""
        self._validate_params()
        X = self._matrix(X, True)
        is_enough = len(X) >= _ROWS_PER_COLUMN * X.shape[1]
        is_full = self.covariance_type == "full" or (self.covariance_type == "auto" and is_enough)
        with threads.limit(self.n_jobs):
            self.model_ = model = fit_normal(X, "full" if is_full else "diag", self.reg_covar)
            offset = np.quantile(model.log_density(X), self.contamination) if self.epsilon is None else self.epsilon
        self.location_, self.covariance_ = model.means[0], model.components.covariances[0]
        self.offset_ = float(offset)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log density less `offset_`: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for an outlier, and 1 for the rest."""
        return np.where(self.decision_function(X) < 0, -1, 1)
