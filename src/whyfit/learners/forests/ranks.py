"""Each value as its rank within its column: the boosting engine's bins, but as many as deep trees need.

Rank 0 is a missing value. With up to `MOST_LEVELS` distinct values in a column, each has a rank of its own, so a
threshold can be the exact midpoint of two rows. A column with more is *rounded* to about that many bins.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Mask, Matrix
from whyfit.core.kernel import inlined
from whyfit.learners.trees.binning import rank_values

N_RANKS = 2**14
MOST_LEVELS = N_RANKS - 1

_SCATTERED = 48  # rows of the table to one of the node, from which reading by rows misses the cache less


class Ranks(NamedTuple):
    """A training table, ranked once for any number of trees."""

    n_rows: int
    codes: Array  # uint16. Dense: all ranks by column, and then again by row. Sparse: those of the stored entries
    levels: Floats  # the value of each rank, column after column; in a rounded column, the rank's upper edge
    level_starts: Ints  # rank `r` of a column is at `level_starts[column] + r`
    is_rounded: Mask
    has_missing: Mask
    entry_rows: Array  # uint32. These three are empty for a dense table
    entry_starts: Ints
    zero_codes: Array


def rank_table(X: Matrix) -> Ranks:
    """`X` is dense in any layout, or sparse."""
    if not isinstance(X, np.ndarray):
        return _rank_sparse(X.tocsc().sorted_indices())
    n_rows, n_columns = X.shape
    codes, (is_rounded, has_missing) = np.empty((2, n_columns, n_rows), np.uint16), np.empty((2, n_columns), bool)
    levels: list[Floats] = [np.empty(1)] * (n_columns + 1)

    def rank_columns(start: int, stop: int) -> None:
        for column in range(start, stop):
            codes[0, column], levels[column + 1], is_rounded[column] = rank_values(X[:, column], N_RANKS)
            has_missing[column] = np.count_nonzero(codes[0, column]) < n_rows

    threads.for_blocks(rank_columns, n_columns, 15 * max(n_rows - 1000, 0))
    codes[1].reshape(X.shape)[:] = codes[0].T
    starts = np.cumsum([len(own) for own in levels[:-1]]) - 1
    no_entries = np.empty(0, np.uint32), np.empty(0, np.int64), np.empty(0, np.uint16)
    return Ranks(n_rows, codes.ravel(), np.concatenate(levels), starts, is_rounded, has_missing, *no_entries)


def _rank_sparse(X: Matrix) -> Ranks:
    """All columns in one sort, each with a zero added after the stored entries."""
    n_columns, sizes = X.shape[1], np.diff(X.indptr)
    values = np.concatenate([X.data, np.zeros(n_columns)])
    owners, is_rounded = np.append(np.arange(n_columns).repeat(sizes), np.arange(n_columns)), np.zeros(n_columns, bool)
    for column in np.flatnonzero(sizes >= MOST_LEVELS):
        own = np.append(np.arange(*X.indptr[column : column + 2]), X.nnz + column)
        ranks, tops, is_rounded[column] = rank_values(values[own], N_RANKS)
        values[own] = np.append(np.nan, tops)[ranks]
    is_known = ~np.isnan(values)
    order = np.lexsort((values, owners))
    order = order[is_known[order]]
    is_new = np.append(True, (values[order[1:]] != values[order[:-1]]) | (np.diff(owners[order]) != 0))
    starts, codes = np.searchsorted(owners[order[is_new]], np.arange(n_columns)), np.zeros(len(values), np.uint16)
    codes[order] = is_new.cumsum() - starts[owners[order]]
    levels, has_missing = np.append(0.0, values[order[is_new]]), np.bincount(owners[~is_known], None, n_columns) > 0
    entries = X.indices.astype(np.uint32), X.indptr.astype(np.int64), codes[X.nnz :]
    return Ranks(X.shape[0], codes, levels, starts, is_rounded, has_missing, *entries)


@inlined
def gather(ranks: Ranks, column: int, rows: Array, out: Array) -> None:
    """Copy one column's ranks for `rows` of a dense table to the front of `out`."""
    if len(rows) * _SCATTERED > ranks.n_rows:
        codes = ranks.codes[column * ranks.n_rows :]
        for i in range(len(rows)):
            out[i] = codes[rows[i]]
    else:
        n_columns = len(ranks.is_rounded)
        codes = ranks.codes[ranks.n_rows * n_columns + column :]
        for i in range(len(rows)):
            out[i] = codes[rows[i] * np.uint64(n_columns)]


@inlined
def list_entries(ranks: Ranks, column: int, rows: Array, place_of: Array, places: Array, out: Array) -> int:
    """Of a sparse column, the entries in `rows`, which ascend: their places among those, and their ranks.

    `place_of` has each of those rows' place, and anything for the others. Returns the number of entries.
    """
    own = slice(ranks.entry_starts[column], ranks.entry_starts[column + 1])
    entry_rows, codes, n_found = ranks.entry_rows[own], ranks.codes[own], 0
    if len(entry_rows) <= _SCATTERED * len(rows):
        for entry in range(len(entry_rows)):
            place = min(place_of[entry_rows[entry]], np.uint32(len(rows) - 1))
            places[n_found], out[n_found] = place, codes[entry]
            n_found += rows[place] == entry_rows[entry]
    else:
        for i in range(len(rows)):
            nearest = last_within(entry_rows, rows[i])
            places[n_found], out[n_found] = i, codes[nearest]
            n_found += entry_rows[nearest] == rows[i]
    return n_found


@inlined
def last_within(ascending: Array, bound: float) -> np.uint64:
    """The last position whose value is at most `bound`, or else 0; by a binary search without branches."""
    position, n_left = np.uint64(0), np.uint64(len(ascending))
    while n_left > np.uint64(1):
        half = n_left >> np.uint64(1)
        position += half * np.uint64(ascending[position + half] <= bound)
        n_left -= half
    return position


@inlined
def threshold_between(ranks: Ranks, column: int, below: int, above: int, drawn: float) -> float:
    """A value that parts two ranks: `drawn` if it does, and otherwise their midpoint."""
    levels = ranks.levels[ranks.level_starts[column] :]
    if ranks.is_rounded[column]:
        return float(levels[(below + above - 1) // 2])
    if levels[below] <= drawn < levels[above]:
        return drawn
    middle = levels[below] / 2 + levels[above] / 2
    return float(middle if middle < levels[above] else levels[below])  # neighbours, or infinity
