"""A row's gradient, curvature and count as one int64, so that a histogram update is one integer addition.

    | gradient, signed: 28 bits | curvature: 26 bits | count: 10 bits |      (with 20 rows a leaf)

Integer sums are exact: a sibling's histogram can be had by subtraction, and no result depends on the order
or the thread in which rows are added. For each tree the two scales are set from the *sums* of the magnitudes,
so no node can overflow and no bits are wasted on a bound that one outlier sets. Rounding is stochastic, so
values below one unit are still right on average.

The count only has to tell whether a side has `min_rows`, so it may wrap, carrying into the curvature.
A side whose count has wrapped to a small number is still recognised by its curvature: see `has_min_rows`.
"""

from typing import Any

import numpy as np

from whyfit.core.arrays import Floats, Ints, Record, Singles
from whyfit.core.elementary import random_bits
from whyfit.core.intrinsics import add_in_any_order, reinterpret, stack_array
from whyfit.core.kernel import helper, inlined

BLOCK = 1024  # rows that are summed together, whichever thread has them
_MIN_CURVATURE = 1e-3  # of a leaf: below this, or 16 roundings, a Newton step means nothing
_INT32_MAX = 2.0**31 - 1


def count_bits(n_rows: int, min_rows: int) -> int:
    """The width of the count. It comes out of the curvature's, which larger leaves need less of."""
    return max(5, min(n_rows.bit_length(), min_rows.bit_length() + 5))


@inlined
def unpack(packed: Any, plan: Record) -> tuple[np.int32, np.int32, np.int32]:
    """The gradient and curvature, in units, and the wrapped count."""
    return unpack_halves(np.int32(packed), np.int32(packed >> 32), plan)


@inlined
def unpack_halves(low: Any, high: Any, plan: Record) -> tuple[np.int32, np.int32, np.int32]:
    """`unpack` in 32-bit arithmetic. The curvature is read as bits 5 to 35, whatever the count's width."""
    return (
        np.int32(high >> 4),
        np.int32(((high & 15) << 27) | (np.uint32(low) >> 5)),
        np.int32(low & plan.count_mask),
    )


@inlined
def has_min_rows(curvature: Any, count: Any, plan: Record) -> Any:
    """True only for `min_rows` rows or more: by the count, or by more curvature than fewer rows can have."""
    return (count >= plan.min_rows) | (curvature >= plan.curvature_of_min_rows)


@helper
def measure(gradient: Singles, curvature: Singles, weight: Singles, sizes: Floats) -> None:
    """For one block, the sums of the weighted |gradient| and curvature, and the largest curvature."""
    slope, bend, peak_bits = np.float32(0), np.float32(0), np.int32(0)
    for i in range(len(weight)):
        slope = add_in_any_order(slope, abs(gradient[i] * weight[i]))
        bend = add_in_any_order(bend, curvature[i] * weight[i])
        peak_bits = max(peak_bits, reinterpret(curvature[i] * weight[i], np.int32))
    sizes[0], sizes[1], sizes[2] = slope, bend, reinterpret(peak_bits, np.float32)


@helper
def choose_scales(sizes: Floats, plan: Record) -> None:
    """Set the units for the next tree from what `measure` found in each block."""
    slope = bend = 1e-25  # keeps the scales within float32 when all is fitted
    peak = 0.0
    for block in range(len(sizes)):
        slope, bend, peak = slope + sizes[block, 0], bend + sizes[block, 1], max(peak, sizes[block, 2])
    plan.gradient_scale = _power_of_two_below(0.9 * 2**27 / slope)
    plan.curvature_scale = _power_of_two_below(0.9 * 2**31 / bend)
    rounding = 1 << (plan.count_bits - 5)  # a row's curvature is rounded to this many units
    most_for_one_row = peak * plan.curvature_scale * (1 + 1e-6) + rounding + 1
    plan.curvature_of_min_rows = min((plan.min_rows - 1) * most_for_one_row + 2, _INT32_MAX)
    plan.min_curvature = min(max(_MIN_CURVATURE * plan.curvature_scale, 16 * rounding), _INT32_MAX)


@inlined
def _power_of_two_below(value: float) -> Any:
    return reinterpret(reinterpret(value, np.int64) >> 52 << 52, np.float64)


@helper
def pack(gradient: Singles, curvature: Singles, weight: Singles, first_row: int, plan: Record, out: Ints) -> int:
    """Round and pack one block, and return its sum. Rows without weight, or not sampled, become 0."""
    key, row_limit, shift = plan.key, plan.row_limit, plan.count_bits
    gradient_scale = np.float32(plan.gradient_scale)
    curvature_scale = np.float32(plan.curvature_scale / (1 << (shift - 5)))
    slopes, bends = stack_array(BLOCK, np.int32), stack_array(BLOCK, np.int32)
    for i in range(len(out)):  # two loops, so that this one has only 32-bit lanes
        bits = random_bits(key, first_row + i)
        is_used = (weight[i] > 0) & (np.uint32(bits * np.uint32(0x9E3779B1)) <= row_limit)
        slopes[i] = _round(gradient[i] * weight[i] * gradient_scale, bits)
        bend = _round(curvature[i] * weight[i] * curvature_scale, np.uint32(bits >> np.uint32(16)))
        bends[i] = bend if is_used else np.int32(-1)
    total = 0
    for i in range(len(out)):
        out[i] = (slopes[i] << 36) + (np.int64(bends[i]) << shift) + 1 if bends[i] >= 0 else 0
        total += out[i]
    return total


@inlined
def _round(value: Any, bits: Any) -> np.int32:
    """Up or down, at random by the low 16 `bits`, so that the mean is `value`."""
    whole = np.floor(value)
    rounds_up = np.float32(np.int32(bits & np.uint32(0xFFFF))) < (value - whole) * np.float32(0x10000)
    return np.int32(np.int32(whole) + rounds_up)
