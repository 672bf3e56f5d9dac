"""Sending a leaf's rows to its two children."""

import numpy as np

from whyfit.core.arrays import Array, Bytes, Words
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import helper
from whyfit.learners.trees.binning import N_BINS


@helper
def partition(bins: Bytes, goes_right: Words, rows: Array, out: Array) -> int:
    """Copy the left child's rows to the front of `out` and the right's to the back; count the left's.

    Every row is written at both ends and one cursor moves, so there is no branch to mispredict.
    """
    is_right = stack_array(N_BINS, np.uint8)
    for i in range(N_BINS):
        is_right[i] = (goes_right[i >> 6] >> np.uint64(i & 63)) & np.uint64(1)
    n_right, last = np.uint64(0), np.uint64(len(rows) - 1)
    for i in range(len(rows)):
        row = rows[i]
        out[np.uint64(i) - n_right] = row
        out[last - n_right] = row
        n_right += is_right[bins[row]]
    return len(rows) - int(np.int64(n_right))
