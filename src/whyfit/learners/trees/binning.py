"""From numbers to bytes: trees are grown and applied on at most 256 bins a column.

Bin 0 holds the missing values. A number's bin is 1 plus the count of edges below it; edges are float64, so
values that differ only in their last digits stay apart. In a category column, bin 1 holds the values that
were unseen or not among the 254 most frequent, and each other value has a bin to itself.

Further categories that are frequent enough to learn from *overflow* into extra binned columns, 254 to each,
which follow the table's own. Trees split those like any category column.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Bytes, Floats, Ints, Mask, Words, require
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import kernel

N_BINS = 256
MISSING, OTHER = 0, 1
MAX_CATEGORIES = N_BINS - 2
MIN_CATEGORY_ROWS = 10  # a rarer category is never set apart
MAX_OVERFLOW = 32  # extra columns for one column of the table
LANES = 8  # bins in a word

_SAMPLE = 100_000  # rows from which the edges are chosen
_BLOCK = 128
_ONE_NUMBER_COLUMN = np.zeros(1, bool), np.zeros(1, np.int64)


@dataclass(frozen=True)
class Bins:
    """The fitted mapping from each column's values to bins."""

    edges: Floats  # (n_binned, 256), ascending and padded with infinity; for categories, their values
    n_bins: Ints
    is_category: Mask
    source: Ints  # the table's column from which each binned column is made

    def __post_init__(self) -> None:
        require(self.edges, np.float64, None, N_BINS)
        for array, dtype in [(self.n_bins, np.int64), (self.is_category, np.bool_), (self.source, np.int64)]:
            require(array, dtype, len(self.edges))
        if np.any((self.n_bins < 2) | (self.n_bins > N_BINS) | (self.source < 0) | (self.source >= len(self.edges))):
            raise ValueError("the bins are not well formed")

    @cached_property
    def n_columns(self) -> int:
        """The width of the table."""
        return int(self.source.max()) + 1

    def apply(self, X: Array) -> Bytes:
        """The bins of `X`, by column: `(n_binned, n_rows)`."""
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"X has shape {X.shape}, but the model takes {self.n_columns} columns.")
        columns = np.empty((len(self.source), len(X)), np.uint8)
        work = partial(_assign, _settled(X), self.edges, self.n_bins, self.is_category, self.source, columns)
        threads.for_blocks(work, len(X), 4 * len(columns))
        return columns


@dataclass(frozen=True)
class Binned:
    """A training table, binned once for any number of fits.

    A row is kept twice: as a byte per binned column, for sending it left or right, and as words, for
    histograms. A word holds the bins of eight of the table's columns. Or it holds all overflow columns of one,
    of which a row is in one at most, as `256 * which + bin`; `which` is `MAX_OVERFLOW` for none.
    """

    bins: Bins
    columns: Bytes  # (n_binned, n_rows)
    words: Words  # (n_words, n_rows)
    word_starts: Ints  # (n_words + 1,): each word's first binned column

    @property
    def n_rows(self) -> int:
        return int(self.columns.shape[1])

    def take(self, rows: Ints) -> "Binned":
        """A copy with only these rows."""
        return replace(self, columns=self.columns.take(rows, axis=1), words=self.words.take(rows, axis=1))


def bin_table(X: Array, is_category: Mask | None = None, rows: Ints | None = None) -> Binned:
    """Bin `X`, with edges chosen from `rows` (all by default)."""
    bins = fit_bins(X, is_category, rows)
    columns, n_own = bins.apply(X), bins.n_columns
    overflow_starts = n_own + np.unique(bins.source[n_own:], return_index=True)[1]
    starts = np.concatenate([np.arange(0, n_own, LANES), overflow_starts, [len(columns)]])
    words = np.zeros((len(starts) - 1, len(X)), np.uint64)
    threads.for_blocks(partial(_fill_words, columns, starts, n_own, words), len(X), 0.5 * len(columns))
    return Binned(bins, columns, words, starts)


def fit_bins(X: Array, is_category: Mask | None = None, rows: Ints | None = None) -> Bins:
    """Choose each column's edges. A number column with up to 255 distinct values gets a bin for each."""
    n_columns, n_rows = X.shape[1], len(X) if rows is None else len(rows)
    is_category = np.zeros(n_columns, bool) if is_category is None else is_category
    every_row: Ints | slice = slice(None) if rows is None else rows
    sample = every_row
    if n_rows > _SAMPLE:  # one row at random from each of that many stretches
        picks = ((np.arange(_SAMPLE) + np.random.default_rng(0).random(_SAMPLE)) * n_rows / _SAMPLE).astype(int)
        sample = picks if rows is None else rows[picks]
    cuts: dict[int, list[Floats]] = {}

    def fit_columns(start: int, stop: int) -> None:
        for column in range(start, stop):
            values = X[every_row if is_category[column] else sample, column].astype(np.float64)
            values.sort()
            counts = np.empty_like(values)
            n_distinct = _count_distinct(values, counts)
            choose = _choose_categories if is_category[column] else _choose_edges
            cuts[column] = choose(values[:n_distinct], counts[:n_distinct])

    threads.for_blocks(fit_columns, n_columns, 10 * max(min(n_rows, _SAMPLE) - 2_000, 0))
    binned = [(column, cuts[column][0]) for column in range(n_columns)]
    binned += [(column, overflow) for column in range(n_columns) for overflow in cuts[column][1:]]
    edges = np.full((len(binned), N_BINS), np.inf)
    for target, (_, own) in zip(edges, binned, strict=True):
        target[: len(own)] = own
    source = np.array([column for column, _ in binned], np.int64)
    return Bins(edges, np.array([len(own) + 2 for _, own in binned], np.int64), is_category[source], source)


def rank_values(values: Array, n_bins: int) -> tuple[Array, Floats, bool]:
    """One column in up to `n_bins` uint16 bins, a power of two; each bin's top from 1; and whether any were merged.

    >>> rank_values(np.array([7.0, np.nan, 2.0, 7.0]), 256)
    (array([2, 0, 1, 2], dtype=uint16), array([2., 7.]), False)
    """
    values = values.astype(np.float64)
    tops, counts = np.sort(values), np.empty(len(values))
    tops = tops[: _count_distinct(tops, counts)]
    edges = np.full((1, min(n_bins, 1 << len(tops).bit_length())), np.inf)
    if is_merged := len(tops) >= n_bins:  # quantiles, but no outlier shares a bin, and no wide gap lies within one
        n_few, quantiles = n_bins // 8, np.empty(n_bins * 5 // 8)
        quantiles = quantiles[: _place_edges(tops, counts[: len(tops)], quantiles)]
        widest = np.argpartition(np.diff(tops[1:-1] / 2), -n_few)[-n_few:] + 1
        after = np.concatenate([np.arange(n_few), widest, len(tops) - 2 - np.arange(n_few)])
        middles = tops[after] / 2 + tops[after + 1] / 2
        tops = np.unique(
            np.concatenate([quantiles, np.where(middles < tops[after + 1], middles, tops[after]), tops[-1:]])
        )
    edges[0, : len(tops)], bins = tops, np.empty((1, len(values)), np.uint16)
    _assign(values[:, None], edges, np.array([max(len(tops), 1) + 1]), *_ONE_NUMBER_COLUMN, bins, 0, len(values))
    return bins[0], tops.copy(), is_merged


def _choose_edges(values: Floats, counts: Floats) -> list[Floats]:
    edges = np.empty(N_BINS)
    return [edges[: _place_edges(values, counts, edges)]]


def _choose_categories(values: Floats, counts: Floats) -> list[Floats]:
    """The categories of the column itself, then of each overflow column."""
    n_frequent = int(np.count_nonzero(counts >= MIN_CATEGORY_ROWS))
    n_kept = min(max(n_frequent, MAX_CATEGORIES), (1 + MAX_OVERFLOW) * MAX_CATEGORIES)
    kept = values[np.argsort(-counts, kind="stable")[:n_kept]]
    return [np.sort(kept[first : first + MAX_CATEGORIES]) for first in range(0, len(kept) or 1, MAX_CATEGORIES)]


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
        bins_left = len(edges) - 1 - n_edges
        if bins_left > 1 and (len(values) - i <= bins_left or (mass + counts[i + 1] / 2) * bins_left > remaining):
            middle = values[i] / 2 + values[i + 1] / 2
            edges[n_edges] = middle if middle < values[i + 1] else values[i]  # neighbours, or infinity
            n_edges, remaining, mass = n_edges + 1, remaining - mass, 0.0
    return n_edges


@kernel
def _assign(
    X: Array, edges: Floats, n_bins: Ints, is_category: Mask, source: Ints, out: Array, start: int, stop: int
) -> None:
    """A binary search without branches, one level at a time for a block of rows."""
    values, below = stack_array(_BLOCK, np.float64), stack_array(_BLOCK, np.uint64)
    for first in range(start, stop, _BLOCK):
        for column in range(len(edges)):
            cuts, n_cuts = edges[column], n_bins[column] - 2
            bins = out[column, first : min(first + _BLOCK, stop)]
            for i in range(len(bins)):
                values[i], below[i] = X[np.uint64(first + i), np.uint64(source[column])], 0
            step = np.uint64(len(cuts) // 2)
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
def _fill_words(columns: Bytes, starts: Ints, n_own: int, words: Words, start: int, stop: int) -> None:
    for first in range(start, stop, 16 * _BLOCK):
        last = min(first + 16 * _BLOCK, stop)
        for word in range(len(words)):
            target = words[word, first:last]
            for lane in range(starts[word + 1] - starts[word]):
                bins = columns[starts[word] + lane, first:last]
                for i in range(len(bins)):
                    if starts[word] < n_own:
                        target[i] |= np.uint64(bins[i]) << np.uint64(8 * lane)
                    elif bins[i] > OTHER:
                        target[i] = N_BINS * lane + bins[i]
                    elif lane == 0:
                        target[i] = N_BINS * MAX_OVERFLOW
