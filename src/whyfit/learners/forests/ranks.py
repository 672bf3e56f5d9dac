"""Each value as its rank within its column: the boosting engine's bins, but as many as deep trees need.

Rank 0 is a missing value. With up to `MOST_LEVELS` distinct values in a column, each has a rank of its own, so a
threshold can be the exact midpoint of two rows. A column with more is *rounded* to that many quantiles.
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
    (n_rows, n_columns), is_dense = X.shape, isinstance(X, np.ndarray)
    X = X if is_dense else X.tocsc().sorted_indices()
    codes = np.empty(2 * X.size if is_dense else X.nnz, np.uint16)
    zero_codes = np.empty(0 if is_dense else n_columns, np.uint16)
    is_rounded, has_missing = np.empty((2, n_columns), bool)
    levels: list[Floats] = [np.empty(1)] * (n_columns + 1)

    def rank_columns(start: int, stop: int) -> None:
        for column in range(start, stop):
            own = slice(column * n_rows, (column + 1) * n_rows) if is_dense else slice(*X.indptr[column : column + 2])
            values = X[:, column] if is_dense else np.append(X.data[own], 0.0)
            ranks, levels[column + 1], is_rounded[column] = rank_values(values, N_RANKS)
            codes[own], has_missing[column] = ranks[: own.stop - own.start], np.count_nonzero(ranks) < len(ranks)
            if not is_dense:
                zero_codes[column] = ranks[-1]

    threads.for_blocks(rank_columns, n_columns, 15 * max(X.size / n_columns - 1000, 0))
    starts = np.cumsum([len(own) for own in levels[:-1]]) - 1
    if is_dense:
        codes[X.size :].reshape(X.shape)[:] = codes[: X.size].reshape(n_columns, n_rows).T
    entries = (np.empty(0), np.empty(0)) if is_dense else (X.indices, X.indptr)
    entry_rows, entry_starts = entries[0].astype(np.uint32), entries[1].astype(np.int64)
    sparse_parts = entry_rows, entry_starts, zero_codes
    return Ranks(n_rows, codes, np.concatenate(levels), starts, is_rounded, has_missing, *sparse_parts)


@inlined
def gather(ranks: Ranks, column: int, rows: Array, out: Array) -> None:
    """Copy one column's ranks for `rows`, which ascend, to the front of `out`."""
    if len(ranks.entry_starts):
        _gather_sparse(ranks, column, rows, out)
    elif len(rows) * _SCATTERED > ranks.n_rows:
        codes = ranks.codes[column * ranks.n_rows :]
        for i in range(len(rows)):
            out[i] = codes[rows[i]]
    else:
        n_columns = len(ranks.is_rounded)
        codes = ranks.codes[ranks.n_rows * n_columns + column :]
        for i in range(len(rows)):
            out[i] = codes[rows[i] * np.uint64(n_columns)]


@inlined
def _gather_sparse(ranks: Ranks, column: int, rows: Array, out: Array) -> None:
    """Look up each member of the shorter list of rows in the longer."""
    own = slice(ranks.entry_starts[column], ranks.entry_starts[column + 1])
    entry_rows, codes, zero_code = ranks.entry_rows[own], ranks.codes[own], ranks.zero_codes[column]
    for i in range(len(rows)):
        out[i] = zero_code
    if len(entry_rows) < len(rows):
        for entry in range(len(entry_rows)):
            place = last_within(rows, entry_rows[entry])
            if rows[place] == entry_rows[entry]:
                out[place] = codes[entry]
    else:
        for i in range(len(rows)):
            place = last_within(entry_rows, rows[i])
            if entry_rows[place] == rows[i]:
                out[i] = codes[place]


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
