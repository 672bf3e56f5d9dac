"""k-means as scikit-learn estimators."""

import warnings
from dataclasses import field
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import _check_sample_weight

from whyfit.core.arrays import Array, Floats, Ints, Matrix
from whyfit.core.errors import InputError
from whyfit.core.floats import NotFinite
from whyfit.learners.estimator import Estimator
from whyfit.learners.kmeans.batches import Stream
from whyfit.learners.kmeans.fitting import checked, fit_kmeans
from whyfit.learners.kmeans.model import Centres
from whyfit.learners.kmeans.seeding import Start
from whyfit.learners.kmeans.table import weighted_sum
from whyfit.learners.parameters import Count, NonNegative, Seed, Values, ZeroToOne, parameters

_MOST_DENSE_CELLS = 2**27


@parameters
class _Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):  # type: ignore[misc]
    n_clusters: Count = field(default=8, kw_only=False)
    init: Start | Values = "k-means++"
    n_init: Literal["auto"] | Count = "auto"
    random_state: Seed = None

    takes_sparse = True

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre."""
        return self._assign(_dense(self._new_rows(X, check_finite=False)))[0]

    def transform(self, X: Any) -> Floats:
        """Each row's distance from each centre."""
        X = _dense(self._new_rows(X))
        return self.model_.distances(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X`."""
        X = _dense(self._new_rows(X, check_finite=False))
        return -weighted_sum(self._assign(X)[1], _check_sample_weight(sample_weight, X, dtype=np.float64))

    def _assign(self, X: Array) -> tuple[Ints, Floats]:
        try:
            return self.model_.assign(X)
        except NotFinite:
            self._refuse_non_finite(X)
            raise

    def _rows(self, X: Any, sample_weight: Any, reset: bool, check_finite: bool = True) -> tuple[Array, Floats | None]:
        self._validate_params()
        X = _dense(self._matrix(X, reset, check_finite))
        if sample_weight is None:
            return X, None
        return X, _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)

    def _starts(self, n_random: int) -> tuple[Start | Array, int]:
        start: Any = self.init if isinstance(self.init, str) else np.asarray(self.init, np.float64)
        n_by_default = n_random if isinstance(start, str) and start == "random" else 1
        return start, n_by_default if self.n_init == "auto" else self.n_init

    def _keep(self, model: Centres) -> None:
        self.model_: Centres = model
        self.cluster_centers_: Floats = model.centres
        self._n_features_out: int = len(model.centres)


@parameters
class KMeans(_Clusterer):
    """Centres that minimise sum(weight * squared distance from the nearest centre), by Lloyd's iterations.

    >>> model = KMeans(2, init=[[0.0], [9.0]]).fit([[0.0], [2.0], [10.0]])
    >>> model.cluster_centers_.ravel(), model.inertia_
    (array([ 1., 10.]), 2.0)
    """

    max_iter: Count = 300
    tol: NonNegative = 1e-4

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X, weight = self._rows(X, sample_weight, reset=True, check_finite=False)
        start, n_init = self._starts(n_random=10)
        limits: dict[str, Any] = {"n_init": n_init, "max_iter": self.max_iter, "tol": self.tol}
        try:
            found = fit_kmeans(X, self.n_clusters, seed=self._seed(), start=start, weight=weight, **limits)
        except NotFinite:
            self._refuse_non_finite(X)
            raise
        self._keep(found.model)
        self.labels_, self.inertia_ = found.labels, found.inertia
        self.distortion_history_, self.n_iter_ = found.history, len(found.history)
        if (n_used := found.n_used) < self.n_clusters:
            message = f"X has too few distinct rows: only {n_used} of {self.n_clusters} clusters have any."
            warnings.warn(f"{message} Lower n_clusters.", ConvergenceWarning, stacklevel=2)
        return self


@parameters
class MiniBatchKMeans(_Clusterer):
    """k-means from random batches of rows, or from the batches that `partial_fit` is given.

    >>> model = MiniBatchKMeans(2, init=[[0.0], [9.0]]).partial_fit([[0.0], [10.0]])
    >>> model.partial_fit([[2.0]]).cluster_centers_.ravel()
    array([ 1., 10.])
    """

    max_iter: Count = 100
    batch_size: Count = 1024
    compute_labels: bool = True
    tol: NonNegative = 0.0
    max_no_improvement: Count | None = 10
    init_size: Count | None = None
    reassignment_ratio: ZeroToOne = 0.01

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X, weight = self._begin(*self._rows(X, sample_weight, reset=True))
        self.n_iter_ = self._stream.run(X, weight, self.batch_size, self.max_iter, self.max_no_improvement, self.tol)
        return self._finish(X, weight)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One step, with `X` as the batch. The first needs at least `n_clusters` rows."""
        is_first = "_stream" not in vars(self)
        X, weight = self._rows(X, sample_weight, reset=is_first)
        X, weight = self._begin(X, weight) if is_first else checked(X, 1, "random", weight)
        self._stream.step(X, weight)
        return self._finish(X, weight)

    def _begin(self, X: Array, weight: Floats | None) -> tuple[Array, Floats]:
        (start, n_init), k = self._starts(n_random=3), self.n_clusters
        X, weight = checked(X, k, start, weight)
        n_rows = max(self.init_size or 3 * max(self.batch_size, k), k)
        self._stream: Stream = Stream.begin(X, weight, k, start, n_init, n_rows, self.reassignment_ratio, self._seed())
        return X, weight

    def _finish(self, X: Array, weight: Floats) -> Self:
        self._keep(self._stream.model)
        self.distortion_history_, self.n_steps_ = np.array(self._stream.history), len(self._stream.history)
        if self.compute_labels:
            self.labels_, distances = self._assign(X)
            self.inertia_ = weighted_sum(distances, weight)
        return self


def _dense(X: Matrix) -> Array:
    if isinstance(X, np.ndarray):
        return X
    if X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
        raise InputError(
            f"k-means makes sparse rows dense, and {X.shape[0]:,} x {X.shape[1]:,} is too large for that. "
            "Reduce the columns first with PCA, which keeps its input sparse, or give the rows in batches."
        )
    return np.asarray(X.toarray())
