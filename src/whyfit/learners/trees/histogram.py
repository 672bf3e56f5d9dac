"""Sums of packed rows per bin.

Eight columns are summed at a time, from one word per row, into a tally that fits the first-level cache. The
tally is then moved to the leaf's histogram, where each column takes only as much room as it has bins. A number
column is stored as running totals, since that is what the split search reads. Running totals can still be
added and subtracted, so the larger child of a split gets its histogram from its parent's and its sibling's.
"""

import numpy as np

from whyfit.core.arrays import Array, Ints, Records, Words
from whyfit.core.intrinsics import prefetch
from whyfit.core.kernel import helper, inlined
from whyfit.learners.trees.binning import LANES, MAX_OVERFLOW, N_BINS

AHEAD = 40  # rows between a prefetch and its use; a list of rows must be followed by this much readable room
_STRIDE = N_BINS + 8  # the spare cache line keeps the eight lanes' first bins out of one cache set
TALLY_SIZE = (MAX_OVERFLOW + 1) * _STRIDE


@helper
def accumulate(
    words: Words, lanes: int, is_overflow: bool, rows: Array, n_rows: int, packed: Ints, tally: Ints
) -> None:
    """Add the first `n_rows` of `rows` to `tally`, for the columns of one word that the bits of `lanes` name."""
    for i in range(n_rows):
        coming = rows[np.uint64(i + AHEAD)]
        prefetch(words, coming)
        prefetch(packed, coming)
        word, amount = words[rows[i]], packed[rows[i]]
        if is_overflow:
            tally[(word >> np.uint64(8)) * np.uint64(_STRIDE) + (word & np.uint64(0xFF))] += amount
        elif lanes == 0xFF:
            for lane in range(LANES):
                _add(tally, word, lane, amount)
        else:
            for lane in range(LANES):
                if lanes & (1 << lane):
                    _add(tally, word, lane, amount)


@inlined
def _add(tally: Ints, word: np.uint64, lane: int, amount: int) -> None:
    tally[np.uint64(lane * _STRIDE) + ((word >> np.uint64(8 * lane)) & np.uint64(0xFF))] += amount


@helper
def move_tally(tally: Ints, lanes: int, columns: Records, histogram: Ints) -> None:
    """Empty `tally` into `histogram`; `columns` are the word's."""
    for lane in range(len(columns)):
        column, is_wanted = columns[lane], lanes & (1 << lane)
        source, target = tally[lane * _STRIDE :], histogram[column.start : column.stop]
        if is_wanted and column.is_category:
            copy(source, target)
        elif is_wanted:
            running = 0
            for i in range(0, len(target), 8):
                for j in range(8):
                    running += source[np.uint64(i + j)]
                    target[np.uint64(i + j)] = running
        if is_wanted or column.is_overflow:
            for i in range(len(target)):
                source[i] = 0


@inlined
def copy(source: Ints, target: Ints) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def add(source: Ints, target: Ints) -> None:
    for i in range(len(target)):
        target[i] += source[i]


@inlined
def subtract(source: Ints, target: Ints) -> None:
    for i in range(len(target)):
        target[i] -= source[i]
