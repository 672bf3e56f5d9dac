"""Sending a leaf's rows to its two children."""

from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Bytes, Words
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import helper, inlined
from whyfit.learners.trees.binning import N_BINS


@helper
def partition(bins: Bytes, goes_right: Words, rows: Array, out: Array) -> int:
    """Copy the left child's rows to the front of `out` and the right's to the back; count the left's.

    Every row is written at both ends and one cursor moves, so there is no branch to mispredict.
    """
    side = stack_array(N_BINS, np.uint8)
    for word in range(4):
        bits = goes_right[word]
        for i in range(64):
            side[64 * word + i] = (bits >> np.uint64(i)) & np.uint64(1)
    ends = np.uint64(0), np.uint64(len(rows) - 1)
    n_quads = len(rows) // 4
    for quad in range(n_quads):  # all loads before all stores, which the processor cannot arrange by itself
        a, b, c, d = rows[4 * quad], rows[4 * quad + 1], rows[4 * quad + 2], rows[4 * quad + 3]
        side_a, side_b, side_c, side_d = side[bins[a]], side[bins[b]], side[bins[c]], side[bins[d]]
        ends = _place(a, side_a, out, ends)
        ends = _place(b, side_b, out, ends)
        ends = _place(c, side_c, out, ends)
        ends = _place(d, side_d, out, ends)
    for row in rows[4 * n_quads :]:
        ends = _place(row, side[bins[row]], out, ends)
    return int(np.int64(ends[0]))


@inlined
def _place(row: Any, side: Any, out: Array, ends: tuple[Any, Any]) -> tuple[Any, Any]:
    front, back = ends
    out[front] = out[back] = row
    return front + np.uint64(1) - np.uint64(side), back - np.uint64(side)
