"""The detectors. Each gives a strangeness on a scale of its own, and none of them holds a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Mask, require
from whyfit.learners.isolation.fitting import fit_isolation
from whyfit.learners.isolation.model import Isolation
from whyfit.learners.kmeans.fitting import fit_kmeans
from whyfit.learners.mixture.fitting import fit_mixture
from whyfit.learners.mixture.model import Mixture
from whyfit.learners.mixture.normals import Normals
from whyfit.learners.neighbors.model import Points, closeness
from whyfit.learners.pca.fitting import fit_pca
from whyfit.learners.pca.model import Projection

FEWEST_ROWS = 5  # behind any centre that a model keeps

_MOST_AXES, _N_COMPONENTS = 64, 48
_MOST_NEAR, _NEAR_SHARE, _N_SPREAD = 32, 0.1, 3
_MOST_NORMALS, _ROWS_PER_AXIS = 6, 10
_RIDGE, _FLAG_RIDGE = 0.01, 0.1  # a flag is no Gaussian, and `rarity` judges it
_N_TREES = 400
_BEYOND = 0.05  # what isolation's score, which stops at 1, gains from a step outside the fitted range


@dataclass(frozen=True)
class Narrowing:
    """Many axes become their principal components and the distance from those. A few stay as they are."""

    projection: Projection | None

    @staticmethod
    def fit(points: Floats, seed: int) -> "Narrowing":
        count = int(np.clip(len(points) // FEWEST_ROWS, 1, _N_COMPONENTS))
        if points.shape[1] <= _MOST_AXES:
            return Narrowing(None)
        with blas.one_thread():
            return Narrowing(fit_pca(points, count, seed))

    def apply(self, points: Floats) -> Floats:
        if self.projection is None:
            return points
        gaps = points - self.projection.mean
        along = np.einsum("ij,kj->ik", gaps, self.projection.components)  # BLAS would round by a row's place
        return np.column_stack([along, np.sqrt(np.maximum(_squares(gaps) - _squares(along), 0))])


@dataclass(frozen=True)
class Prototypes:
    """The neighbour detector: the distance to the nearest tenth of the rows, for which k-means centres stand."""

    centres: Points
    sizes: Floats

    def __post_init__(self) -> None:
        require(self.sizes, np.float64, len(self.centres.rows))
        if not (np.isfinite(self.centres.rows).all() and 0 < self.sizes.min() <= self.sizes.max() < np.inf):
            raise ValueError("the prototypes are not well formed")

    @staticmethod
    def fit(points: Floats, most: int, seed: int) -> "Prototypes":
        k = int(np.clip(len(points) // 8, 1, most))
        labels = fit_kmeans(points, k, seed=seed, max_iter=8).labels
        sizes = np.bincount(labels).astype(np.float64)
        kept = np.flatnonzero(sizes >= min(FEWEST_ROWS, sizes.max()))
        return Prototypes(Points(np.array([points[labels == k].mean(axis=0) for k in kept]), "euclidean"), sizes[kept])

    def strangeness(self, points: Floats) -> Floats:
        distances, places = self.centres.nearest(points, min(len(self.sizes), _MOST_NEAR))
        sizes, wanted = self.sizes[places], max(_NEAR_SHARE * self.sizes.sum(), 2 * FEWEST_ROWS)
        taken = np.clip(wanted - sizes.cumsum(axis=1) + sizes, 0, sizes)
        return np.asarray(np.log((taken * distances**2).sum(axis=1) / taken.sum(axis=1) + _RIDGE) / 2)

    def means(self, values: Floats, points: Floats) -> Floats:
        """`(n_centres, n_values)`: the mean of each value over the points that are nearest to each centre."""
        nearest, k = self.centres.nearest(points, 1)[1][:, 0], len(self.sizes)
        totals = np.column_stack([np.bincount(nearest, own, k) for own in values.T]) + values.mean(axis=0)
        return np.asarray(totals / (np.bincount(nearest, minlength=k)[:, None] + 1))

    def spread(self, means: Floats, points: Floats) -> Floats:
        """`(n_points, n_values)`: those of the nearest few centres, by their closeness."""
        distances, places = self.centres.nearest(points, min(len(self.sizes), _N_SPREAD))
        weights = closeness(distances, "distance")[:, :, None] ** 4
        return np.asarray((means[places] * weights).sum(axis=1) / weights.sum(axis=1))


@dataclass(frozen=True)
class Density:
    """The Gaussian and mixture detectors. A fall in log density is half of a squared distance."""

    mixture: Mixture

    @staticmethod
    def independent(points: Floats) -> "Density":
        return Density(fit_mixture(points, 1, covariance="diag", ridge=_FLAG_RIDGE, max_iter=1).model)

    @staticmethod
    def fit(points: Floats, is_flag: Mask | bool, is_mixed: bool, seed: int) -> "Density":
        n_rows, n_axes = points.shape
        k = int(np.clip(n_rows // (_ROWS_PER_AXIS * n_axes), 2, _MOST_NORMALS)) if is_mixed else 1
        k = min(k, max(n_rows // (2 * FEWEST_ROWS), 1))
        ridge = np.where(is_flag, _FLAG_RIDGE, _RIDGE) + k * n_axes / n_rows / 2  # fewer rows, less trust
        mixture = fit_mixture(points, k, ridge=ridge, max_iter=10, seed=seed).model
        is_kept = mixture.weights >= min(FEWEST_ROWS / n_rows, mixture.weights.max())
        weights, normals = (
            mixture.weights[is_kept],
            Normals("full", mixture.means[is_kept], mixture.covariances[is_kept]),
        )
        return Density(Mixture(weights / weights.sum(), normals))

    def strangeness(self, points: Floats) -> Floats:
        return np.asarray(np.log1p(np.maximum(self._peak - self.mixture.log_density(points), -0.5)) / 2)

    @cached_property
    def _peak(self) -> float:
        return float(self.mixture.log_density(self.mixture.means).max())


@dataclass(frozen=True)
class Cuts:
    """The isolation detector. Its trees cannot tell a row at the edge from one far beyond, so the edges are kept."""

    forest: Isolation
    edges: Floats  # (2, n_axes)

    def __post_init__(self) -> None:
        require(self.edges, np.float64, 2, self.forest.n_columns)
        if not np.isfinite(self.edges).all():
            raise ValueError("the forest's edges are not numbers")

    @staticmethod
    def fit(points: Floats, seed: int) -> "Cuts":
        edges = np.array([points.min(axis=0), points.max(axis=0)])
        return Cuts(fit_isolation(points, n_trees=_N_TREES, seed=seed), edges)

    def strangeness(self, points: Floats) -> Floats:
        beyond = _squares(points - points.clip(*self.edges)) / points.shape[1]
        return np.asarray(self.forest.strangeness(points) + _BEYOND * np.log1p(beyond))


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
