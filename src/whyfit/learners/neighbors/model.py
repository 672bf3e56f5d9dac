"""A nearest-neighbours model, which is its training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.learners.neighbors.descent import TreeIndex
from whyfit.learners.neighbors.search import Index
from whyfit.learners.pairwise import LARGEST, SIZES, SQUARES

Metric = Literal["euclidean", "manhattan", "chebyshev"]
Weights = Literal["uniform", "distance"]

METRICS: dict[Any, Metric] = {
    **dict.fromkeys([2, "l2", "euclidean"], "euclidean"),
    **dict.fromkeys([1, "l1", "cityblock", "manhattan"], "manhattan"),
    **dict.fromkeys([np.inf, "chebyshev"], "chebyshev"),
}
MEASURES = {"euclidean": SQUARES, "manhattan": SIZES, "chebyshev": LARGEST}


@dataclass(frozen=True)
class Points:
    """Rows among which to search."""

    rows: Floats
    metric: Metric

    def __post_init__(self) -> None:
        require(self.rows, np.float64, None, None)
        if not self.rows.size:
            raise ValueError("there are no rows to search")

    def nearest(self, X: Array, k: int, by_tree: bool | None = None) -> tuple[Floats, Ints]:
        """`(n_rows, k)` distances, ascending, and places. By default, many rows of few columns get a k-d tree."""
        if X.ndim != 2 or X.shape[1] != self.rows.shape[1] or not 0 < k <= len(self.rows):
            raise ValueError(f"Cannot find {k} of the rows {self.rows.shape} for X of shape {X.shape}.")
        if by_tree is None:
            by_tree = len(self.rows) > 300 + 4 ** min(X.shape[1], 40) / 10  # where the two draw level on normal rows
        index = self._tree if by_tree else self._index
        totals, places = index.nearest(np.require(X, np.float64, ["C", "W", "A"]), int(k))
        return np.sqrt(totals, out=totals) if self.metric == "euclidean" else totals, places

    def __getstate__(self) -> dict[str, Any]:
        return {"rows": self.rows, "metric": self.metric}

    @cached_property
    def _index(self) -> Index:
        return Index.of(np.require(self.rows, requirements=["C", "W", "A"]), MEASURES[self.metric])

    @cached_property
    def _tree(self) -> TreeIndex:
        return TreeIndex.of(np.require(self.rows, requirements=["C", "W", "A"]), MEASURES[self.metric])


@dataclass(frozen=True)
class Neighbors:
    """Predicts the mean target of the `k` nearest rows, weighted by their own weights and their closeness."""

    points: Points
    y: Floats
    weight: Floats
    n_classes: int
    k: int

    def __post_init__(self) -> None:
        require(self.y, np.float64, len(self.points.rows))
        require(self.weight, np.float64, len(self.y))
        is_whole = all(np.isfinite(array).all() for array in (self.points.rows, self.y, self.weight))
        has_labels = not self.n_classes or 0 <= self.y.min() <= self.y.max() < self.n_classes
        if not (is_whole and has_labels and self.weight.min() > 0 and 0 < self.k <= len(self.y)):
            raise ValueError("the neighbours are not well formed")

    @property
    def n_columns(self) -> int:
        return int(self.points.rows.shape[1])

    def predict(self, X: Array) -> Floats:
        distances, places = self.points.nearest(X, self.k)
        weights = closeness(distances + distances[:, -1:] / 10, "distance")  # a copy of the row does not outvote all
        return weighted_means(self.y[places], weights * self.weight[places], self.n_classes)


def closeness(distances: Floats, weights: Weights) -> Floats:
    """By distance, a neighbour weighs its inverse; or where some are at no distance, those count alone."""
    if weights == "uniform":
        return np.ones(distances.shape)
    with np.errstate(invalid="ignore"):
        return np.where(distances == distances[:, :1], 1.0, distances[:, :1] / distances)


def weighted_means(y: Array, weights: Floats, n_classes: int) -> Floats:
    """Of each row of targets: their mean, or each class's share."""
    totals = weights.sum(axis=1)
    if not n_classes:
        return np.asarray((y * weights).sum(axis=1) / totals)
    cells = y.astype(np.intp) + n_classes * np.arange(len(y))[:, None]
    return np.asarray(
        np.bincount(cells.ravel(), weights.ravel(), len(y) * n_classes).reshape(-1, n_classes) / totals[:, None]
    )
