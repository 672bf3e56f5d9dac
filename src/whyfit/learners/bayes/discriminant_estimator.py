"""Linear discriminant analysis as a scikit-learn estimator."""

from contextlib import nullcontext
from dataclasses import field
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from whyfit.core import blas
from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError
from whyfit.core.losses import from_raw, log_softmax
from whyfit.core.moments import moments_by_group
from whyfit.learners.bayes.discriminant import covariance_within, discriminant, whitening, whitening_of_wide
from whyfit.learners.bayes.priors import checked_priors
from whyfit.learners.linear.scoring import ScoringClassifier
from whyfit.learners.parameters import Count, NonNegative, Values, ZeroToOne, parameters


@parameters
class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ScoringClassifier):  # type: ignore[misc]
    """Normal classes with one covariance. `transform` projects on the directions that separate them best.

    >>> model = LinearDiscriminantAnalysis().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
    >>> model.coef_, model.intercept_  # the means are 4 apart, the variance is 1, and the border is at 3
    (array([[4.]]), array([-12.]))
    """

    solver: Literal["svd", "lsqr", "eigen"] = field(default="svd", kw_only=False)
    shrinkage: ZeroToOne | Literal["auto"] | None = field(default=None, kw_only=False)
    priors: Values | None = None
    n_components: Count | None = None
    store_covariance: bool = False
    tol: NonNegative = 1e-4

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on `X` and the labels `y`."""
        X, y, _ = self._training_data(X, y)
        numbers = self._class_numbers(y)
        n_classes, most = len(self.classes_), min(len(self.classes_) - 1, X.shape[1])
        if len(y) == n_classes:
            raise InputError("With one row in each class, there is no covariance to learn. Add rows.")
        if (self.n_components or 0) > most:
            raise InputError(f"n_components can be at most {most}: the columns, or the classes less one.")
        moments = moments_by_group(X, numbers, n_classes)
        self.means_, self.priors_ = moments.means, checked_priors(self.priors, moments.totals, "priors")
        shares = moments.totals / len(y) if self.solver == "svd" else self.priors_
        is_wide = len(y) < X.shape[1] and self.solver == "svd" and not self.shrinkage
        with blas.one_thread() if min(X.shape) < 256 else nullcontext():
            within = partial(covariance_within, X, numbers, moments, shrinkage=self.shrinkage or 0.0)
            whiten = (
                whitening_of_wide(X, numbers, moments, self.tol) if is_wide else whitening(within(shares), self.tol)
            )
            if self.store_covariance or self.solver != "svd":
                self.covariance_ = within(self.priors_)
            self.model_, self.xbar_, self.scalings_, separations = discriminant(
                self.means_, self.priors_, whiten, self.tol
            )
        self.coef_, self.intercept_ = self.model_.coef, self.model_.intercept
        self.explained_variance_ratio_ = separations[: self.n_components or most]
        self._n_features_out = len(self.explained_variance_ratio_)
        return self

    def transform(self, X: Any) -> Floats:
        """The rows, centred, along up to `n_components` directions in which a class has unit variance."""
        X = self._new_rows(X)
        return np.asarray((X - self.xbar_) @ self.scalings_[:, : self._n_features_out])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        raw = self._raw(X)
        return from_raw(self.model_.link, raw)

    def predict_log_proba(self, X: Any) -> Floats:
        return log_softmax(self._raw(X))
