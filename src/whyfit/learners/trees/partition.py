"""Sending a leaf's rows to its two children."""

from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Bytes, Words
from whyfit.core.intrinsics import prefetch, stack_array
from whyfit.core.kernel import helper, inlined
from whyfit.learners.trees.binning import N_BINS
from whyfit.learners.trees.histogram import AHEAD


@helper
def partition(bins: Bytes, goes_right: Words, rows: Array, out: Array) -> int:
    """Copy the left child's rows to the front of `out` and the right's to the back; count the left's.

    Every row is written at both ends and one cursor moves, so there is no branch to mispredict.
    """
    is_left = stack_array(N_BINS, np.uint8)
    for word in range(4):
        bits = ~goes_right[word]
        for i in range(64):
            is_left[64 * word + i] = (bits >> np.uint64(i)) & np.uint64(1)
    n_left, n_after = np.uint64(0), len(rows) - 1
    for quad in range(len(rows) // 4):  # loads before stores, which the processor cannot arrange by itself
        prefetch(bins, rows[4 * quad + AHEAD])
        a, b, c, d = rows[4 * quad], rows[4 * quad + 1], rows[4 * quad + 2], rows[4 * quad + 3]
        left_a, left_b, left_c, left_d = (
            is_left[bins[a]],
            is_left[bins[b]],
            is_left[bins[c]],
            is_left[bins[d]],
        )
        n_left = _place(a, left_a, out, n_left, n_after)
        n_left = _place(b, left_b, out, n_left, n_after - 1)
        n_left = _place(c, left_c, out, n_left, n_after - 2)
        n_left = _place(d, left_d, out, n_left, n_after - 3)
        n_after -= 4
    for row in rows[len(rows) & -4 :]:
        n_left = _place(row, is_left[bins[row]], out, n_left, n_after)
        n_after -= 1
    return int(np.int64(n_left))


@inlined
def _place(row: Any, is_left: Any, out: Array, n_left: Any, n_after: int) -> Any:
    """The free places are the `n_after + 1` from `n_left` on."""
    out[n_left] = out[n_left + np.uint64(n_after)] = row
    return n_left + np.uint64(is_left)
