"""DBSCAN as a scikit-learn estimator."""

from dataclasses import field
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import _check_sample_weight

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.dbscan.fitting import fit_dbscan
from whyfit.learners.estimator import Estimator
from whyfit.learners.neighbors.model import METRICS
from whyfit.learners.parameters import Count, Jobs, Positive, parameters


@parameters
class DBSCAN(ClusterMixin, Estimator):  # type: ignore[misc]
    """Clusters of any shape, as chains of rows in dense places. `docs/density.md` describes each parameter.

    >>> DBSCAN(1, min_samples=2).fit_predict([[0], [1], [5], [8], [9]])
    array([ 0,  0, -1,  1,  1])
    """

    eps: Positive = field(default=0.5, kw_only=False)
    min_samples: Count = 5
    metric: Literal["euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "minkowski", "cosine"] = "euclidean"
    p: Annotated[float, Interval(Real, 0, None, closed="right")] | None = None
    n_jobs: Jobs = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Set `labels_` (-1 is noise), `core_sample_indices_` and `components_`, which are those rows."""
        self._validate_params()
        if self.metric == "minkowski" and (self.p or 2) not in METRICS:
            raise InputError(f"p is {self.p!r}, but must be 1, 2 or infinity.")
        metric = METRICS.get(self.p or 2 if self.metric == "minkowski" else self.metric, self.metric)
        X = self._matrix(X, True)
        weight = None if sample_weight is None else _check_sample_weight(sample_weight, X, dtype=np.float64)
        with threads.limit(self.n_jobs):
            clusters = fit_dbscan(X, self.eps, self.min_samples, metric=metric, weight=weight)
        self.labels_, self.core_sample_indices_ = clusters.labels, np.flatnonzero(clusters.is_core)
        self.components_ = X.take(self.core_sample_indices_, axis=0)
        return self
