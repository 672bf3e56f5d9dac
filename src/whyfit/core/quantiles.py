"""Weighted quantiles by selection, in linear time."""

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import kernel


def weighted_quantile(values: Floats, weight: Array, level: float) -> float:
    """The least value with at least `level` of the weight at or below it.

    >>> weighted_quantile(np.array([3.0, 1.0, 2.0]), np.array([3.0, 1.0, 1.0]), 0.5)
    3.0
    """
    return select_quantile(np.array(values, np.float64), np.array(weight, np.float64), float(level))


@kernel
def select_quantile(values: Floats, weight: Floats, level: float) -> float:
    """`weighted_quantile` of one value or more, which reorders both arrays."""
    wanted = 0.0
    for i in range(len(weight)):
        wanted += weight[i]
    wanted *= level
    start, stop = 0, len(values)
    while True:
        pivot: float = values[start + np.int64(random_bits(start, stop)) % (stop - start)]
        middle, below, level_with = start, 0.0, 0.0
        for i in range(start, stop):  # without branches: the values below the pivot move to the front
            value, mass = values[i], weight[i]
            values[i], weight[i] = values[middle], weight[middle]
            values[middle], weight[middle] = value, mass
            middle += value < pivot
            below += mass * (value < pivot)
            level_with += mass * (value == pivot)
        if below >= wanted and middle > start:
            stop = middle
            continue
        wanted -= below + level_with
        start = end = middle
        for i in range(middle, stop):  # keep only the values above the pivot
            value = values[i]
            values[end], weight[end] = value, weight[i]
            end += value > pivot
        stop = end
        if wanted <= 0 or start == stop:
            return pivot
