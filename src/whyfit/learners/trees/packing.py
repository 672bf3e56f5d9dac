"""A row's gradient, curvature and count as one int64, so that a histogram update is one integer addition.

    | gradient, signed: 28 bits | curvature: 26 bits | count: 10 bits |      (with 20 rows a leaf)

Integer sums are exact: a sibling's histogram can be had by subtraction, and no result depends on the order
or the thread in which rows are added. For each tree the two scales are set from the *sums* of the magnitudes,
so no node can overflow and no bits are wasted on a bound that one outlier sets. Rounding is stochastic, so
values below one unit are still right on average.

The count only has to tell whether a side has `min_rows`, so it may wrap, carrying one unit into the curvature.
A side whose count has wrapped to a small number is still recognised by its curvature: see `has_min_rows`.
"""

from typing import Any

import numpy as np

from whyfit.core.arrays import Floats, Ints, Record, Singles
from whyfit.core.elementary import random_bits
from whyfit.core.intrinsics import reinterpret, stack_array
from whyfit.core.kernel import helper, inlined

BLOCK = 1024  # rows that are summed together, whichever thread has them
_WIDTH = 64  # running sums kept side by side


def field_shifts(n_rows: int, min_rows: int) -> tuple[int, int]:
    """The bit positions at which the curvature and the gradient begin."""
    count_bits = max(4, min(n_rows.bit_length(), min_rows.bit_length() + 5))
    return count_bits, 31 + count_bits // 2


@inlined
def unpack(packed: Any, plan: Record) -> tuple[np.int32, np.int32, np.int32]:
    """The gradient and curvature, in units, and the wrapped count."""
    gradient = np.int32(packed >> plan.gradient_shift)
    curvature = np.int32((packed & ((1 << plan.gradient_shift) - 1)) >> plan.curvature_shift)
    return gradient, curvature, np.int32(packed & ((1 << plan.curvature_shift) - 1))


@inlined
def has_min_rows(curvature: Any, count: Any, plan: Record) -> Any:
    """True only for `min_rows` rows or more: by the count, or by more curvature than fewer rows can have."""
    return (count >= plan.min_rows) | (curvature >= plan.curvature_of_min_rows)


@helper
def measure(gradient: Singles, curvature: Singles, weight: Singles, sizes: Floats) -> None:
    """For one block, the sums of the weighted |gradient| and curvature, and the largest curvature."""
    lanes = stack_array(192, np.float32)
    slopes, bends, peaks = lanes[:_WIDTH], lanes[_WIDTH : 2 * _WIDTH], lanes[2 * _WIDTH :]
    for i in range(len(lanes)):
        lanes[i] = 0
    for first in range(0, len(weight), _WIDTH):
        for i in range(min(_WIDTH, len(weight) - first)):
            row = np.uint64(first + i)
            slopes[i] += abs(gradient[row] * weight[row])
            bends[i] += curvature[row] * weight[row]
            peaks[i] = max(peaks[i], curvature[row] * weight[row])
    slope = bend = peak = 0.0
    for i in range(_WIDTH):
        slope, bend, peak = slope + slopes[i], bend + bends[i], max(peak, peaks[i])
    sizes[0], sizes[1], sizes[2] = slope, bend, peak


@helper
def choose_scales(sizes: Floats, plan: Record) -> None:
    """Set the units for the next tree from what `measure` found in each block."""
    slope = bend = 1e-25  # keeps the scales within float32 when all is fitted
    peak = 0.0
    for block in range(len(sizes)):
        slope, bend, peak = slope + sizes[block, 0], bend + sizes[block, 1], max(peak, sizes[block, 2])
    plan.gradient_scale = _power_of_two_below(0.9 * (1 << (63 - plan.gradient_shift)) / slope)
    plan.curvature_scale = _power_of_two_below(0.9 * (1 << (plan.gradient_shift - plan.curvature_shift)) / bend)
    most_for_one_row = peak * plan.curvature_scale * (1 + 1e-6) + 1
    plan.curvature_of_min_rows = min((plan.min_rows - 1) * most_for_one_row + 1, 2.0**31 - 1)


@inlined
def _power_of_two_below(value: float) -> Any:
    return reinterpret(reinterpret(value, np.int64) >> 52 << 52, np.float64)


@helper
def pack(gradient: Singles, curvature: Singles, weight: Singles, first_row: int, plan: Record, out: Ints) -> int:
    """Round and pack one block, and return its sum. Rows without weight, or not sampled, become 0."""
    gradient_scale, curvature_scale = np.float32(plan.gradient_scale), np.float32(plan.curvature_scale)
    gradient_shift, curvature_shift, key, row_limit = (
        plan.gradient_shift,
        plan.curvature_shift,
        plan.key,
        plan.row_limit,
    )
    total = 0
    for i in range(len(out)):
        bits = random_bits(key, first_row + i)
        is_used = (weight[i] > 0) & (np.uint32(bits * np.uint32(0x9E3779B1)) <= row_limit)
        slope = _round(gradient[i] * weight[i] * gradient_scale, bits)
        bend = _round(curvature[i] * weight[i] * curvature_scale, bits >> np.uint32(16))
        packed: Any = (slope << gradient_shift) + (bend << curvature_shift) + 1 if is_used else 0
        out[i] = packed
        total += packed
    return total


@inlined
def _round(value: Any, bits: Any) -> np.int64:
    """Up or down, at random by the low 16 `bits`, so that the mean is `value`."""
    whole = np.floor(value)
    rounds_up = np.float32(np.int32(bits & np.uint32(0xFFFF))) < (value - whole) * np.float32(0x10000)
    return np.int64(np.int32(np.int32(whole) + rounds_up))
