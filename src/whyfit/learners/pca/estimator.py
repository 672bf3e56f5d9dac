"""Principal components as a scikit-learn transformer."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from whyfit.core.arrays import Floats
from whyfit.core.floats import NotFinite
from whyfit.learners.estimator import Estimator
from whyfit.learners.parameters import Count, ProperShare, Seed, parameters
from whyfit.learners.pca.fitting import Solver, fit_pca

_EPSILON = float(np.finfo(np.float64).eps)


@parameters
class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """The orthogonal directions of greatest variance: a count of them, or as many as hold a share of the variance.

    >>> model = PCA(1).fit([[0.0, 0.0], [6.0, 8.0]])
    >>> model.components_, model.transform([[6.0, 8.0]])
    (array([[0.6, 0.8]]), array([[5.]]))
    """

    n_components: Count | ProperShare | None = field(default=None, kw_only=False)
    whiten: bool = False
    svd_solver: Solver = "auto"
    random_state: Seed = None

    takes_sparse = True

    def fit(self, X: Any, y: Any = None) -> Self:
        self._validate_params()
        X = self._matrix(X, reset=True, check_finite=False)
        try:
            model = fit_pca(X, self.n_components, 0 if self.random_state is None else self._seed(), self.svd_solver)
        except NotFinite:
            self._refuse_non_finite(X)
            raise
        self.model_, self.mean_, self.components_ = model, model.mean, model.components
        self.explained_variance_, self.explained_variance_ratio_ = model.variances, model.shares
        self.n_samples_ = X.shape[0]
        self.n_components_ = self._n_features_out = len(model.components)
        self.singular_values_ = np.sqrt(model.variances * (self.n_samples_ - 1))
        n_left = min(X.shape) - self.n_components_
        self.noise_variance_ = max(model.total_variance - model.variances.sum(), 0.0) / n_left if n_left else 0.0
        return self

    def transform(self, X: Any) -> Floats:
        """The rows' coordinates along the components."""
        X = self._new_rows(X, check_finite=False)
        coordinates = self.model_.apply(X)
        if not np.isfinite(coordinates[:, 0]).all():
            self._refuse_non_finite(X)
        if self.whiten:
            coordinates /= self._deviations()
        return coordinates

    def inverse_transform(self, X: Any) -> Floats:
        """Rows rebuilt from their coordinates."""
        check_is_fitted(self)
        coordinates = check_array(X, dtype=np.float64)
        is_whitened = self.whiten and coordinates.shape[1] == self.n_components_  # `restore` refuses another width
        return self.model_.restore(coordinates * self._deviations() if is_whitened else coordinates)

    def _deviations(self) -> Floats:
        """A component whose variance is only rounding is left as it is, not blown up."""
        variances, weights = self.explained_variance_, np.square(self.components_)
        rounding = _EPSILON * self.n_features_in_ * (weights @ (variances @ weights)) + _EPSILON**2 * variances[0]
        return np.sqrt(np.where(variances > 10 * rounding, variances, 1.0))
