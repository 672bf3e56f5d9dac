"""Nearest neighbours as scikit-learn estimators."""

from dataclasses import field
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Matrix
from whyfit.core.errors import InputError
from whyfit.learners.estimator import Estimator, ManyTargetsClassifier, Regressor
from whyfit.learners.neighbors.model import METRICS, Points, Weights, closeness, weighted_means
from whyfit.learners.parameters import Count, Jobs, parameters


@parameters
class _Neighbors(Estimator):
    """Sparse rows and the rarer metrics are searched by scikit-learn. `docs/estimators.md` describes each parameter."""

    takes_sparse: ClassVar[bool] = True
    takes_many_targets: ClassVar[bool] = True

    n_neighbors: Count = field(default=5, kw_only=False)
    weights: Weights | Annotated[Any, callable] | None = "uniform"
    algorithm: Literal["auto", "brute", "kd_tree", "ball_tree"] = "auto"
    p: Annotated[float, Interval(Real, 0, None, closed="right")] = 2
    metric: str | Annotated[Any, callable] = "minkowski"
    metric_params: dict[str, Any] | None = None
    n_jobs: Jobs = None

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances, ascending, and places of each row's neighbours; without `X`, of each training row's."""
        check_is_fitted(self)
        k, most = self.n_neighbors if n_neighbors is None else n_neighbors, self.n_samples_fit_ - (X is None)
        if not isinstance(k, Integral) or not 0 < int(k) <= most:
            raise InputError(
                f"n_neighbors is {k!r}, but must be from 1 to n_samples = {most}, the rows to choose from."
            )
        distances, places = self._nearest(X if X is None else self._new_rows(X), int(k))
        return (distances, places) if return_distance else places

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """A sparse matrix with a 1, or for `mode="distance"` the distance, from each row to each of its neighbours."""
        if mode not in ("connectivity", "distance"):
            raise InputError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
        distances, places = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(places.size)
        starts = np.arange(len(places) + 1) * places.shape[1]
        return sparse.csr_matrix((values, places.ravel(), starts), (len(places), self.n_samples_fit_))

    def _keep(self, X: Matrix) -> None:
        metric = METRICS.get(self.p if self.metric == "minkowski" else self.metric)
        self.n_samples_fit_: int = X.shape[0]
        self.effective_metric_ = metric or self.metric
        if self.metric == "precomputed":
            raise InputError("metric='precomputed' is not supported: pass the rows themselves.")
        if metric and isinstance(X, np.ndarray) and not self.metric_params:
            self._searcher: Any = Points(np.array(X, np.float64, order="C"), metric)
        else:
            from sklearn.neighbors import NearestNeighbors

            shared = {name: getattr(self, name) for name in ("algorithm", "p", "metric", "metric_params", "n_jobs")}
            self._searcher = NearestNeighbors(**shared).fit(X)

    def _nearest(self, X: Matrix | None, k: int) -> tuple[Floats, Ints]:
        if not isinstance(self._searcher, Points):
            return self._searcher.kneighbors(X, k)  # type: ignore[no-any-return]
        by_tree = None if self.algorithm == "auto" else self.algorithm != "brute"
        with threads.limit(self.n_jobs):
            if X is not None:
                return self._searcher.nearest(X if isinstance(X, np.ndarray) else X.toarray(), k, by_tree)
            distances, places = self._searcher.nearest(self._searcher.rows, k + 1, by_tree)
        is_other = places != np.arange(len(places))[:, None]
        is_other[is_other.all(axis=1), -1] = False  # the row has more than k earlier copies
        return distances[is_other].reshape(-1, k), places[is_other].reshape(-1, k)

    def _means(self, X: Any, n_classes: int = 0) -> list[Floats]:
        """For each target."""
        distances, places = self.kneighbors(X)
        weigh = self.weights
        weights = np.asarray(weigh(distances)) if callable(weigh) else closeness(distances, weigh or "uniform")
        if weights.shape != places.shape or not weights.any(axis=1).all():
            raise InputError("weights must give a weight for each distance, and not all zero for any row.")
        return [weighted_means(y[places], weights, n_classes) for y in self._targets]


@parameters
class KNeighborsClassifier(_Neighbors, ManyTargetsClassifier):
    """The vote of the nearest training rows.

    >>> KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "b", "b", "a"]).predict_proba([[0]]).round(2)
    array([[0.33, 0.67]])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows."""
        X, y, _ = self._training_data(X, y)
        self._targets: Floats = self._numbers_by_target(y)
        self._keep(X)
        return self

    def _shares(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(np.sum(self._means(X, int(np.sum(self.n_classes_))), axis=0))


@parameters
class KNeighborsRegressor(_Neighbors, Regressor):
    """The mean of the nearest training rows.

    >>> KNeighborsRegressor(2, weights="distance").fit([[0], [4], [9]], [0, 8, 50]).predict([[1]])
    array([2.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows."""
        X, y, _ = self._training_data(X, y)
        self._targets: Floats = y.reshape(len(y), -1).T.copy()
        self._is_flat = y.ndim == 1
        self._keep(X)
        return self

    def predict(self, X: Any) -> Array:
        means = self._means(X)
        return means[0] if self._is_flat else np.column_stack(means)
