"""From numbers to bytes: trees are grown and applied on at most 256 bins a column.

Bin 0 holds the missing values. A number's bin is 1 plus the count of edges below it; edges are float64, so
values that differ only in their last digits stay apart. In a category column, bin 1 holds the values that
were unseen or not among the 254 most frequent, and each other value has a bin to itself.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Bytes, Floats, Ints, Mask, Words
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import kernel

N_BINS = 256
MISSING, OTHER = 0, 1
MAX_CATEGORIES = N_BINS - 2
LANES = 8  # bins in a word

_SAMPLE = 100_000  # rows from which the edges are chosen
_BLOCK = 128


@dataclass(frozen=True)
class Bins:
    """The fitted mapping from each column's values to bins."""

    edges: Floats  # (n_columns, 256), ascending and padded with infinity; for categories, their values
    n_bins: Ints
    is_category: Mask

    def __post_init__(self) -> None:
        n_columns = len(self.n_bins)
        if (self.edges.shape, self.n_bins.shape, self.is_category.shape) != (
            (n_columns, N_BINS),
            (n_columns,),
            (n_columns,),
        ) or np.any((self.n_bins < 2) | (self.n_bins > N_BINS)):
            raise ValueError("the bins' arrays do not fit together")

    def apply(self, X: Array) -> Bytes:
        """The bins of `X`, by column: `(n_columns, n_rows)`."""
        if X.ndim != 2 or X.shape[1] != len(self.edges):
            raise ValueError(f"X has shape {X.shape}, but the model takes {len(self.edges)} columns.")
        columns = np.empty(X.shape[::-1], np.uint8)
        work = partial(_assign, _settled(X), self.edges, self.n_bins, self.is_category, columns)
        threads.for_blocks(work, len(X), 4 * X.shape[1])
        return columns


@dataclass(frozen=True)
class Binned:
    """A training table, binned once for any number of fits."""

    bins: Bins
    columns: Bytes  # (n_columns, n_rows): for sending rows left or right
    words: Words  # (n_columns / 8, n_rows), eight columns to a word: for histograms

    @property
    def n_rows(self) -> int:
        return int(self.columns.shape[1])

    def take(self, rows: Ints) -> "Binned":
        """A copy with only these rows."""
        return Binned(self.bins, self.columns.take(rows, axis=1), self.words.take(rows, axis=1))


def bin_table(X: Array, is_category: Mask | None = None, rows: Ints | None = None) -> Binned:
    """Bin `X`, with edges chosen from `rows` (all by default)."""
    bins = fit_bins(X, is_category, rows)
    columns = bins.apply(X)
    words = np.zeros((-(-len(columns) // LANES), len(X)), np.uint64)
    threads.for_blocks(partial(_interleave, columns, words), len(X), 0.5 * len(columns))
    return Binned(bins, columns, words)


def fit_bins(X: Array, is_category: Mask | None = None, rows: Ints | None = None) -> Bins:
    """Choose each column's edges. A column with up to 255 distinct values gets a bin for each."""
    n_columns = X.shape[1]
    is_category = np.zeros(n_columns, bool) if is_category is None else is_category
    edges, n_bins = np.full((n_columns, N_BINS), np.inf), np.empty(n_columns, np.int64)
    n_rows = len(X) if rows is None else len(rows)
    sample: Ints | slice = slice(None) if rows is None else rows
    if n_rows > _SAMPLE:
        sample = np.sort(np.random.default_rng(0).choice(n_rows if rows is None else rows, _SAMPLE, False))

    def fit_columns(start: int, stop: int) -> None:
        for column in range(start, stop):
            values = X[sample, column].astype(np.float64)
            values.sort()
            counts = np.empty_like(values)
            n_distinct = _count_distinct(values, counts)
            values, counts = values[:n_distinct], counts[:n_distinct]
            if is_category[column]:
                kept = values[np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])]
                edges[column, : len(kept)], n_edges = kept, len(kept)
            else:
                n_edges = _place_edges(values, counts, edges[column])
            n_bins[column] = n_edges + 2

    threads.for_blocks(fit_columns, n_columns, 10 * max(min(n_rows, _SAMPLE) - 2_000, 0))
    return Bins(edges, n_bins, is_category)


def _settled(X: Array) -> Array:
    """`X` as one of the few types for which the kernel is compiled; float32 and float64 are not copied."""
    if X.dtype not in (np.float32, np.float64) or not X.flags.aligned:
        X = X.astype(np.float64)
    view = X.view()
    view.flags.writeable = False
    return view


@kernel
def _count_distinct(values: Floats, counts: Floats) -> int:
    """Move the distinct values of a sorted array to its front, without NaN, and count each."""
    n_distinct = 0
    for i in range(len(values)):
        if values[i] != values[i]:
            break
        if n_distinct and values[i] == values[n_distinct - 1]:
            counts[n_distinct - 1] += 1
        else:
            values[n_distinct], counts[n_distinct] = values[i], 1
            n_distinct += 1
    return n_distinct


@kernel
def _place_edges(values: Floats, counts: Floats, edges: Floats) -> int:
    """Cut between distinct values, into bins of equal mass.

    A value's mass is the square root of its count. For continuous columns that gives quantiles; where some
    values are very frequent, it saves bins for the rare ones, which is where the extremes are.
    """
    remaining = 0.0
    for i in range(len(counts)):
        counts[i] = np.sqrt(counts[i])
        remaining += counts[i]
    n_edges, mass = 0, 0.0
    for i in range(len(values) - 1):
        mass += counts[i]
        bins_left = N_BINS - 1 - n_edges
        if bins_left > 1 and (len(values) - i <= bins_left or (mass + counts[i + 1] / 2) * bins_left > remaining):
            middle = values[i] / 2 + values[i + 1] / 2
            edges[n_edges] = middle if middle < values[i + 1] else values[i]  # neighbours, or infinity
            n_edges, remaining, mass = n_edges + 1, remaining - mass, 0.0
    return n_edges


@kernel
def _assign(X: Array, edges: Floats, n_bins: Ints, is_category: Mask, out: Bytes, start: int, stop: int) -> None:
    """A binary search without branches, one level at a time for a block of rows."""
    values, below = stack_array(_BLOCK, np.float64), stack_array(_BLOCK, np.uint64)
    for first in range(start, stop, _BLOCK):
        for column in range(len(edges)):
            cuts, n_cuts = edges[column], n_bins[column] - 2
            bins = out[column, first : min(first + _BLOCK, stop)]
            for i in range(len(bins)):
                values[i], below[i] = X[np.uint64(first + i), column], 0
            step = np.uint64(N_BINS // 2)
            while step:
                if step <= np.uint64(n_cuts):
                    for i in range(len(bins)):
                        below[i] += step * np.uint64(cuts[below[i] + step - np.uint64(1)] < values[i])
                step >>= np.uint64(1)
            if is_category[column]:
                for i in range(len(bins)):
                    is_known = (cuts[below[i]] == values[i]) & (below[i] < np.uint64(n_cuts))
                    below[i] = (below[i] + np.uint64(1)) * np.uint64(is_known)
            for i in range(len(bins)):
                bins[i] = below[i] + np.uint64(1) if values[i] == values[i] else np.uint64(MISSING)


@kernel
def _interleave(columns: Bytes, words: Words, start: int, stop: int) -> None:
    for first in range(start, stop, 16 * _BLOCK):
        last = min(first + 16 * _BLOCK, stop)
        for column in range(len(columns)):
            bins, target = columns[column, first:last], words[column // LANES, first:last]
            for i in range(len(bins)):
                target[i] |= np.uint64(bins[i]) << np.uint64(8 * (column % LANES))
