"""From an encoder's array, with its missing values and category codes, to the columns that a learner needs.

scaled     numbers scaled, with the median and a flag where missing; a flag for each frequent category
squashed   the same, with numbers drawn smoothly to within three units
pieces     those, and for each stretch between a number's quantiles, a ramp from 0 to 1
flags      flags alone: for each frequent category, and for each tenth of a number's values
ordered    for trees: numbers as they are, and categories ranked by their mean target
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Mask, Records, require
from whyfit.core.kernel import kernel

Style = Literal["scaled", "squashed", "pieces", "flags", "ordered"]
Scaling = Literal["z-score", "min-max", "mean", "robust"]

# A number is `(value - low) / (high - low)`; a ramp is that, kept within 0 and 1; a flag is `low < value <= high`.
OUTPUT = np.dtype([("source", np.int64), *((name, np.float64) for name in ("low", "high", "least", "most", "missing"))])

HUGE = 1e100
MISSING = -2 * HUGE
SQUASHED = 3.0
_MOST_LEVELS, _MOST_PIECES, _CELLS = 100, 12, 30_000_000  # a long table gets fewer flags and ramps
_SAMPLE = 10_000
_PRIOR_ROWS = 20  # a category's mean is drawn to the table's as if by so many rows
_BLOCK = 256


@dataclass(frozen=True)
class Dense:
    """Numbers, then ramps, then flags. A value is first kept within `least` and `most`, or replaced by `missing`."""

    n_columns: int
    outputs: Records
    n_numbers: int
    n_ramps: int
    is_squashed: bool

    def __post_init__(self) -> None:
        require(self.outputs, OUTPUT, None)
        is_within = np.all((self.sources >= 0) & (self.sources < self.n_columns))
        is_finite = all(np.isfinite(self.outputs[name]).all() for name in ("low", "high", "least", "most", "missing"))
        has_room = 0 <= self.n_numbers <= self.n_numbers + self.n_ramps <= self.width
        if not (is_within and is_finite and has_room and np.all(self.outputs["low"] < self.outputs["high"])):
            raise ValueError("the preparation is not well formed")

    @staticmethod
    def fit(X: Floats, is_category: Mask, style: Style, scaling: Scaling = "z-score") -> "Dense":
        room = _CELLS // (len(X) * X.shape[1] or 1)
        most_levels, n_pieces = min(max(2 * room, 10), _MOST_LEVELS), min(room + 2, _MOST_PIECES, len(X) // 50 + 2)
        numbers, ramps, flags = [], [], []
        for column, values in enumerate(X.T):
            known = np.sort(values[:: 1 if is_category[column] else len(X) // _SAMPLE + 1])
            known = known[known.searchsorted(-HUGE) : known.searchsorted(HUGE)]
            ranges = [(2 * MISSING, MISSING)] * bool(not len(known) or np.isnan(values).any())
            if is_category[column]:
                levels, counts = np.unique(known, return_counts=True)
                ranges += [(level - 0.5, level) for level in levels[np.argsort(-counts, kind="stable")[:most_levels]]]
            elif np.all((known == 0) | (known == 1)):
                ranges += [(0.5, HUGE)]
            elif style == "flags":
                ranges += pairwise([-1.5 * HUGE, *_quantiles(known, 10)[:-1], HUGE])
            else:
                median, (centre, spread) = known[len(known) // 2], _centre_and_spread(known, scaling)
                reach = known[-1] - known[0]  # a linear model follows a trend so far, but not a slip of the hand
                numbers.append((column, centre, centre + spread, known[0] - reach, known[-1] + reach, median))
                edges = _quantiles(known, n_pieces) if style == "pieces" else []
                ramps += [(column, low, high, low, high, median) for low, high in pairwise(edges) if len(edges) > 2]
            flags += [(column, low, high, -HUGE, HUGE, MISSING) for low, high in ranges]
        return Dense(X.shape[1], np.array(numbers + ramps + flags, OUTPUT), len(numbers), len(ramps), style != "scaled")

    @property
    def width(self) -> int:
        return len(self.outputs)

    @property
    def sources(self) -> Ints:
        return self.outputs["source"]

    def apply(self, X: Floats) -> Floats:
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"X has shape {X.shape}, but the preparation takes {self.n_columns} columns.")
        out = np.empty((len(X), self.width))
        prepare = partial(_prepare, self.outputs, self.n_numbers, self.n_numbers + self.n_ramps, self.is_squashed)

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, _BLOCK):
                rows = slice(first, min(first + _BLOCK, stop))
                prepare(np.array(X[rows], np.float64, order="C"), out[rows])

        threads.for_blocks(work, len(X), self.width)
        return out


def _quantiles(ascending: Floats, n_stretches: int) -> list[float]:
    return sorted(set(ascending[np.arange(n_stretches + 1) * (len(ascending) - 1) // n_stretches].tolist()))


def _centre_and_spread(ascending: Floats, scaling: Scaling) -> tuple[float, float]:
    least, lower, median, upper, most = ascending[np.arange(5) * (len(ascending) - 1) // 4]
    centre, spread = {
        "z-score": (ascending.mean(), ascending.std()),
        "min-max": (least, most - least),
        "mean": (ascending.mean(), most - least),
        "robust": (median, upper - lower or ascending.std()),
    }[scaling]
    return centre, spread if centre + spread / 1e3 > centre else abs(centre) or 1.0


@kernel
def _prepare(outputs: Records, n_numbers: int, first_flag: int, is_squashed: bool, X: Floats, out: Floats) -> None:
    for j in range(len(outputs)):
        own = outputs[j]
        source, low, high, steepness = np.uint64(own.source), own.low, own.high, 1 / (own.high - own.low)
        least, most, missing, squashes = own.least, own.most, own.missing, is_squashed and j < n_numbers
        for row in range(len(X)):
            value = X[row, source]
            value = min(max(value, least), most) if value == value else missing
            scaled = (value - low) * steepness
            if squashes:
                scaled /= np.sqrt(1 + scaled * scaled / SQUASHED**2)
            out[row, j] = scaled if j < first_flag else (low < value) & (value <= high)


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
            is_ranked = sizes >= (3 if len(sizes) > _PRIOR_ROWS else 1)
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
