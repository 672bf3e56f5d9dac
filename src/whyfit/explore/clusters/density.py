"""Clusters by DBSCAN, with a radius chosen from the data."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.explore.clusters.model import Exemplars
from whyfit.learners.dbscan.fitting import fit_dbscan
from whyfit.learners.dbscan.repeats import distinct
from whyfit.learners.neighbors.model import Points

_CORE_SHARES = 0.4, 0.5, 0.6, 0.7, 0.78, 0.85, 0.9, 0.93, 0.96, 0.98, 0.99  # of the rows, by the radii that are tried
_BEYOND = 1.12, 1.25, 1.4  # times the last of those
_LEAST_SHARE = 0.015  # of the rows, in a cluster that counts
_N_QUERIES = 1_000


@dataclass(frozen=True)
class Density:
    eps: float
    min_rows: int
    least_share: float  # a smaller cluster is noise
    n_radii: int = 1  # of those tried, that gave as many clusters

    @staticmethod
    def choose(points: Floats, eps: float | None, min_rows: int | None, wanted: int | None) -> "Density":
        """A radius that gives the `wanted` number of clusters, or else the number above 1 that most radii give."""
        min_rows = min_rows or min(max(len(points) // 200, 2 * points.shape[1], 5), 30, len(points) // 2 + 1)
        if eps is not None:
            return Density(eps, min_rows, 0.0)
        different = points[distinct(points)[0]]
        queries = different[:: len(different) // _N_QUERIES + 1]
        reaches = Points(different, "euclidean").nearest(queries, min(min_rows, len(different)))[0][:, -1]
        radii = np.quantile(reaches, _CORE_SHARES)
        radii = np.unique(np.maximum(np.append(radii, radii[-1] * np.array(_BEYOND)) * (1 + 1e-6), 1e-3))
        tried = [Density(float(radius), min_rows, _LEAST_SHARE) for radius in radii]
        runs = [(k, [*own]) for k, own in groupby(tried, lambda each: int(each.labels(points)[0].max()) + 1)]
        _, own = max(runs, key=lambda run: (run[0] == wanted, run[0] > 1, len(run[1]), run[1][-1].eps))
        return replace(own[3 * len(own) // 4], n_radii=len(own))

    def labels(self, points: Floats, share: float = 1.0) -> tuple[Ints, Ints]:
        """Also the core rows. `points` are that `share` of the rows for which `min_rows` is meant."""
        found = fit_dbscan(points, self.eps, 1 + round((self.min_rows - 1) * share))
        is_large = np.bincount(found.labels + 1)[1:] >= self.least_share * len(points)
        labels = np.append(np.where(is_large, np.cumsum(is_large) - 1, -1), -1)[found.labels]
        return labels, np.flatnonzero(found.is_core & (labels >= 0))

    def fit(self, points: Floats, share: float = 1.0) -> Exemplars | None:
        labels, cores = self.labels(points, share)
        return Exemplars(Points(points[cores], "euclidean"), labels[cores], self.eps) if len(cores) else None
