"""Estimators that predict from `coef_` and `intercept_`."""

from typing import Any, ClassVar

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.learners.estimator import Classifier, Estimator
from whyfit.learners.linear.model import scores


class Scoring(Estimator):
    _adds_entries: ClassVar[bool] = True

    def _raw(self, X: Any) -> Floats:
        """`(n_outputs, n_rows)`. NaN in `X` shows in the scores, which saves a pass over it."""
        X = self._new_rows(X, check_finite=False)
        raw = scores(X, np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_))
        if not np.isfinite(raw).all():
            self._refuse_non_finite(X)
        return raw


class ScoringClassifier(Scoring, Classifier):
    def decision_function(self, X: Any) -> Floats:
        """The score of the second class, or `(n_rows, n_classes)` scores for more than two."""
        raw = self._raw(X)
        return raw[0] if len(raw) == 1 else raw.T

    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        raw = self._raw(X)
        return np.asarray(self.classes_.take(raw[0] > 0 if len(raw) == 1 else raw.argmax(axis=0)))
