"""From encoded rows to the points that are clustered."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, require
from whyfit.explore.space import Space
from whyfit.learners.kmeans.fitting import fit_kmeans
from whyfit.learners.pca.model import Projection

FEWEST_ROWS = 5  # behind a centre, for it to give no row away

_MOST_ANCHORS, _ROWS_EACH, _N_ROUNDS = 40, 15, 3
_FULLEST = 0.15  # the least share of the rows that the anchors are made from
_CELLS_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Placing:
    """A blank number is that of the anchor which is nearest in the other columns.

    The median would gather such rows between the clusters, where they would look like one more.
    """

    space: Space
    anchors: Floats  # (n_anchors, space.width)
    projection: Projection | None  # of a wide table

    def __post_init__(self) -> None:
        require(self.anchors, np.float64, None, self.space.width)
        is_projected = self.projection is None or self.projection.n_columns == self.space.width
        if not (is_projected and len(self.anchors) and np.isfinite(self.anchors).all()):
            raise ValueError("the preparation is not well formed")

    @property
    def width(self) -> int:
        return len(self.projection.components) if self.projection else self.space.width

    def apply(self, X: Floats) -> Floats:
        size = _CELLS_AT_ONCE // self.space.width + 1
        return np.concatenate([self._of_block(X[row : row + size]) for row in range(0, len(X) or 1, size)])

    def _of_block(self, X: Floats) -> Floats:
        points, is_blank = self.space.apply(X), blanks_in(self.space, X)
        if len(rows := np.flatnonzero(is_blank.any(axis=1))):
            nearest = _nearest(self.anchors, points[rows], is_blank[rows])
            points[rows] = np.where(is_blank[rows], self.anchors[nearest], points[rows])
        return self.projection.apply(points) if self.projection else points


def blanks_in(space: Space, X: Floats) -> Mask:
    """`(n_rows, space.width)`. A blank category has a flag of its own."""
    return np.asarray(~np.isfinite(X[:, space.dense.sources]) & ~space.is_flag)


def anchored(points: Floats, is_blank: Mask, seed: int) -> tuple[Floats, Floats]:
    """Anchors for these points; and the points, with each blank drawn from around its anchor."""
    random, n_blank = np.random.default_rng(seed), is_blank.sum(axis=1)
    is_fullest = n_blank <= np.quantile(n_blank, _FULLEST)
    filled, k = (
        np.where(is_blank, random.permuted(points, axis=0), points),
        min(is_fullest.sum() // _ROWS_EACH + 1, _MOST_ANCHORS),
    )
    for _ in range(_N_ROUNDS if is_blank[is_fullest].any() else 1):
        found = fit_kmeans(filled[is_fullest], k, seed=seed, max_iter=10)
        sizes = np.bincount(found.labels, minlength=k)
        anchors = found.model.centres[sizes >= min(FEWEST_ROWS, sizes.max())]
        spreads = (filled[is_fullest] - found.model.centres[found.labels]).std(axis=0)
        drawn = anchors[_nearest(anchors, points, is_blank)] + spreads * random.normal(size=points.shape)
        filled = np.where(is_blank, drawn, points)
    return anchors, filled


def _nearest(anchors: Floats, points: Floats, is_blank: Mask) -> Ints:
    return np.asarray((~is_blank @ np.square(anchors).T - 2 * np.where(is_blank, 0, points) @ anchors.T).argmin(axis=1))
