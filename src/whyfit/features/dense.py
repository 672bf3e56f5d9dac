"""From an encoder's array, with its missing values and category codes, to the columns that a learner needs.

scaled     numbers standardised, with the median and a flag where missing; a flag for each frequent category
squashed   the same, with numbers drawn smoothly to within three standard deviations
flags      flags alone: for each frequent category, and for each tenth of a number's values
ordered    for trees: numbers as they are, and categories ranked by their mean target
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Mask, require
from whyfit.core.blocks import fill_rows

Style = Literal["scaled", "squashed", "flags", "ordered"]

_HUGE = 1e100  # larger values, infinity among them, count as this
_MISSING = -2 * _HUGE
_FARTHEST = 1e6  # standard deviations
_SQUASHED = 3.0
_MOST_LEVELS, _FLAG_CELLS = 100, 40_000_000  # a long table gets fewer flags
_PRIOR_ROWS = 20  # a category's mean is drawn to the table's as if by so many rows; a rarer one is not ranked


@dataclass(frozen=True)
class Dense:
    """Standardised numbers, and then flags. A flag is on where its column lies in a range."""

    n_columns: int
    numbers: Ints
    statistics: Floats  # (5, len(numbers)): the least and the greatest finite value, the median, the mean, the spread
    is_squashed: bool
    flagged: Ints
    ranges: Floats  # (2, len(flagged)): above the first, and up to the second

    def __post_init__(self) -> None:
        for columns, values, n_values in (self.numbers, self.statistics, 5), (self.flagged, self.ranges, 2):
            require(columns, np.int64, None)
            require(values, np.float64, n_values, len(columns))
            if np.any((columns < 0) | (columns >= self.n_columns)) or not np.isfinite(values).all():
                raise ValueError("the preparation is not well formed")
        if np.any(self.statistics[4] <= 0):
            raise ValueError("a column's spread is not above zero")

    @staticmethod
    def fit(X: Floats, is_category: Mask, style: Style) -> "Dense":
        most_levels = min(max(_FLAG_CELLS // (len(X) * (is_category.sum() or 1)), 10), _MOST_LEVELS)
        numbers, statistics, flagged, ranges = [], [], [], []
        for column in range(X.shape[1]):
            known = X[np.abs(X[:, column]) < _HUGE, column]
            tops = [_MISSING] * bool(np.isnan(X[:, column]).any() or not len(known))
            own = [(top * 2, top) for top in tops]
            if is_category[column]:
                levels, counts = np.unique(known, return_counts=True)
                own += [(level - 0.5, level) for level in levels[np.argsort(-counts, kind="stable")[:most_levels]]]
            elif np.all((known == 0) | (known == 1)):
                own += [(0.5, _HUGE)]
            elif style == "flags":
                edges = np.unique(np.quantile(known, np.arange(1, 10) / 10, method="lower")).tolist()
                own += zip([-1.5 * _HUGE, *edges], [*edges, _HUGE], strict=True)
            else:
                numbers.append(column)
                spread = known.std() if np.ptp(known) > 0 else 0.0
                statistics.append([known.min(), known.max(), np.median(known), known.mean(), spread or 1.0])
            flagged += [column] * len(own)
            ranges += own
        return Dense(
            X.shape[1],
            np.array(numbers, np.int64),
            np.reshape(statistics, (-1, 5)).T,
            style == "squashed",
            np.array(flagged, np.int64),
            np.reshape(ranges, (-1, 2)).T,
        )

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.flagged)

    def apply(self, X: Floats) -> Floats:
        least, greatest, median, mean, spread = self.statistics

        def fill(rows: slice, out: Floats) -> None:
            block = np.clip(X[rows], -_HUGE, _HUGE)
            values = block[:, self.numbers]
            values = np.where(
                np.abs(values) < _HUGE, values, np.where(values > 0, greatest, np.where(values < 0, least, median))
            )
            with np.errstate(over="ignore"):
                values = np.clip((values - mean) / spread, -_FARTHEST, _FARTHEST)
            out[:, : len(mean)] = values / np.sqrt(1 + (values / _SQUASHED) ** 2) if self.is_squashed else values
            values = np.where(np.isnan(block), _MISSING, block)[:, self.flagged]
            out[:, len(mean) :] = (self.ranges[0] < values) & (values <= self.ranges[1])

        return fill_rows(fill, len(X), X.shape[1], self.width)


@dataclass(frozen=True)
class Ordered:
    """Each category as its place in an order, so that one threshold parts the low ones from the high."""

    n_columns: int
    categories: tuple[int, ...]
    places: tuple[Floats, ...]  # for each of those columns, by code; the last is for unknown codes

    def __post_init__(self) -> None:
        for column, places in zip(self.categories, self.places, strict=True):
            require(places, np.float64, None)
            if not (0 <= column < self.n_columns and len(places)):
                raise ValueError("the preparation is not well formed")

    @staticmethod
    def fit(X: Floats, is_category: Mask, y: Floats, n_classes: int) -> "Ordered":
        """With more than two classes, the order is along the direction in which the categories' shares differ most."""
        columns, all_places = np.flatnonzero(is_category).tolist(), []
        for column in columns:
            rows = np.flatnonzero(X[:, column] >= 0)
            codes = X[rows, column].astype(np.intp)
            sizes = np.bincount(codes, minlength=1)
            is_ranked = sizes >= _PRIOR_ROWS if len(sizes) > _PRIOR_ROWS else sizes > 0
            scores = _scores(codes, y[rows], n_classes, sizes, is_ranked) if is_ranked.any() else sizes * 0.0
            all_places.append(np.unique(np.append(scores * is_ranked, 0.0), return_inverse=True)[1].astype(np.float64))
        return Ordered(X.shape[1], tuple(columns), tuple(all_places))

    @property
    def width(self) -> int:
        return self.n_columns

    def apply(self, X: Floats) -> Floats:
        X = X.copy(order="K")
        for column, places in zip(self.categories, self.places, strict=True):
            codes = X[:, column]
            is_known = (codes >= 0) & (codes < len(places))
            X[:, column] = np.where(np.isnan(codes), np.nan, places[np.where(is_known, codes, -1).astype(np.intp)])
        return X


def _scores(codes: Ints, y: Floats, n_classes: int, sizes: Ints, is_ranked: Mask) -> Array:
    """How far each category's mean target lies from that of all."""
    if n_classes <= 2:
        return np.asarray(np.bincount(codes, y - y.mean()) / (sizes + _PRIOR_ROWS))
    counts = np.bincount(codes * n_classes + y.astype(np.intp), minlength=len(sizes) * n_classes).reshape(-1, n_classes)
    gaps = (counts - np.outer(sizes, counts.sum(axis=0) / len(y))) / (sizes + _PRIOR_ROWS)[:, None]
    direction = np.linalg.svd((gaps * np.sqrt(sizes)[:, None])[is_ranked], full_matrices=False)[2][0]
    return np.asarray((gaps * direction).sum(axis=1))
