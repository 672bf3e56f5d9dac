"""The ways to make a given number of clusters."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.explore.clusters.model import Exemplars, Rule
from whyfit.explore.clusters.sample import Sample
from whyfit.learners.kmeans.fitting import fit_kmeans
from whyfit.learners.kmeans.model import Centres
from whyfit.learners.mixture.fitting import fit_mixture
from whyfit.learners.mixture.model import Mixture
from whyfit.learners.neighbors.model import Points

Method = Literal["kmeans", "mixture", "dbscan", "hierarchical"]
Maker: TypeAlias = Callable[[int], Rule]  # from the number of clusters

TITLES = {"kmeans": "k-means", "mixture": "a Gaussian mixture", "dbscan": "DBSCAN", "hierarchical": "Ward's linkage"}

_N_STARTS, _MIXTURE_STARTS = 6, 2
_SEEDS = 40  # in all starts, so that one falls in a small cluster
_ROWS_FOR_FULL = 4  # for each axis and cluster


def maker(method: Method, sample: Sample, points: Floats) -> Maker:
    """It makes fewer clusters than it is asked for only where there are fewer points."""
    make = _ward(points) if method == "hierarchical" else None

    def fit(k: int) -> Rule:
        k = min(k, len(points))
        if make:
            return make(k)
        if method == "kmeans":
            return fit_kmeans(points, k, n_init=max(_N_STARTS, _SEEDS // k), seed=sample.seed).model
        form: Literal["full", "diag"] = "full" if len(sample.rows) >= _ROWS_FOR_FULL * k * points.shape[1] else "diag"
        fitted = fit_mixture(points, k, covariance=form, ridge=sample.ridge, n_init=_MIXTURE_STARTS, seed=sample.seed)
        return fitted.model

    return fit


def refined(starts: Sequence[Rule], sample: Sample, points: Floats) -> Rule:
    """The best of some centres or mixtures, after more rounds on `points`."""

    def climbed(start: Rule) -> tuple[float, Rule]:
        if isinstance(start, Centres):
            found = fit_kmeans(points, len(start.centres), start=start.centres)
            return found.inertia, found.model
        if isinstance(start, Mixture):
            fit = fit_mixture(points, len(start.weights), ridge=sample.ridge, start=lambda _: start)
            return -fit.log_likelihood, fit.model
        return 0.0, start

    return min(map(climbed, starts), key=lambda each: each[0])[1]


def _ward(points: Floats) -> Maker:
    from scipy.cluster.hierarchy import fcluster, linkage

    tree, exemplars = linkage(points, "ward") if len(points) > 1 else None, Points(points, "euclidean")
    return lambda k: Exemplars(
        exemplars, np.zeros(len(points), np.int64) if k == 1 else fcluster(tree, k, "maxclust").astype(np.int64) - 1
    )
