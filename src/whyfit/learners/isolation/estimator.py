"""The isolation forest as a scikit-learn estimator."""

import warnings
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils._param_validation import Interval, RealNotInt

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.learners.estimator import Estimator
from whyfit.learners.isolation.fitting import fit_isolation
from whyfit.learners.parameters import Count, Jobs, Seed, parameters

_Part = Count | Annotated[float, Interval(RealNotInt, 0, 1, closed="right")]


@parameters
class IsolationForest(OutlierMixin, Estimator):  # type: ignore[misc]
    """Anomalies are the rows that few random cuts set apart. `docs/density.md` describes each parameter.

    >>> IsolationForest(contamination=0.2).fit_predict([[0], [1], [2], [3], [90]])
    array([ 1,  1,  1,  1, -1])
    """

    n_estimators: Count = 100
    max_samples: Literal["auto"] | _Part = "auto"
    contamination: Literal["auto"] | Annotated[float, Interval(Real, 0, 0.5, closed="right")] = "auto"
    max_features: _Part = 1.0
    bootstrap: bool = False
    n_jobs: Jobs = None
    random_state: Seed = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow the trees, and set `offset_` so that the share `contamination` of these rows is flagged."""
        self._validate_params()
        X = self._matrix(X, True)
        self.max_samples_ = min(256, len(X)) if self.max_samples == "auto" else self._count("max_samples", len(X))
        with threads.limit(self.n_jobs):
            self.forest_ = fit_isolation(
                X,
                n_trees=self.n_estimators,
                n_samples=self.max_samples_,
                seed=self._seed(),
                n_features=self._count("max_features", X.shape[1]),
                bootstrap=self.bootstrap,
            )
            self.offset_ = -0.5
            if self.contamination != "auto":
                self.offset_ = float(np.percentile(-self.forest_.strangeness(X), 100 * self.contamination))
        return self

    def score_samples(self, X: Any) -> Floats:
        """From -1 to 0; lower is stranger."""
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return -self.forest_.strangeness(X)

    def decision_function(self, X: Any) -> Floats:
        """Negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """-1 for an anomaly, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _count(self, name: str, n_all: int) -> int:
        """A parameter that is a count or a share, as a count."""
        wanted = getattr(self, name)
        if not isinstance(wanted, Integral):
            return max(1, int(wanted * n_all))
        if int(wanted) > n_all:
            warnings.warn(f"{name} is {wanted}, but X has only {n_all}. Each tree takes them all.", stacklevel=3)
        return min(int(wanted), n_all)
