"""The best cut of one column in one node.

The node's rows are put in ordered *buckets*, whose sums are scanned from left to right; nothing is sorted. A bucket
is one rank where the search is exact. Otherwise a few buckets divide the ranks that the node spans, and so grow finer
as the tree grows deeper. Empty ones are squeezed out, which keeps the cost of a node in step with its rows.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Words
from whyfit.core.intrinsics import add_in_any_order, count_ones, leading_zeros
from whyfit.core.kernel import helper, inlined, spliced
from whyfit.core.lanes import absolute, bits, counting, filled, largest, load, where
from whyfit.learners.forests.criteria import Sample, gain_after, gain_of_one_number, has_one_number

EVERY_RANK = 2**16 - 1  # as a cut: all rows go left but those that are missing
BETTER = 1 + 1e-11  # a gain must beat another by more than rounding

_LIGHTEST = 1e-13  # of a node's weight: a lighter child is lost in rounding


class Buckets(NamedTuple):
    of_row: Array  # uint32
    sums: Floats  # for each bucket in turn, a weight and the slots
    sizes: Ints  # rows in each
    left: Floats  # one more bucket, for a running sum
    taken: Words  # a bit for each bucket that holds a row
    taken_before: Ints


class Limits(NamedTuple):
    """What a child must hold."""

    rows: int
    weight: float


@inlined
def span(codes: Array) -> tuple[int, int, bool]:
    """The least and the greatest rank, and whether a row has none."""
    least, least_known, greatest = np.uint16(EVERY_RANK), np.uint16(EVERY_RANK), np.uint16(0)
    for i in range(len(codes)):
        least, greatest = min(least, codes[i]), max(greatest, codes[i])
        least_known = min(least_known, np.uint16(codes[i] - np.uint16(1)))
    return np.int64(least_known) + 1, np.int64(greatest), least == 0  # type: ignore[return-value]


@inlined
def best_of_few(codes: Floats, n_rows: int, sample: Sample, limits: Limits, to_beat: float) -> tuple[float, int]:
    """For one number and up to `WIDTH` rows, none missing: every row's rank is tried as the cut, all at once.

    Returns the best gain, which is NaN for a constant column, and its cut; the cut is -1 for no gain.
    """
    weights, amounts, weight = sample.weights, sample.amounts[0], sample.totals[0]
    cuts = where(counting(codes) <= n_rows - 1, load(codes, 0), filled(codes, np.inf))
    n_left = left_weight = left_sum = filled(codes, 0.0)
    for i in range(n_rows):
        is_left = codes[i] <= cuts
        n_left = where(is_left, n_left + 1, n_left)
        left_weight = where(is_left, left_weight + weights[i], left_weight)
        left_sum = where(is_left, left_sum + amounts[i], left_sum)
    if not bits(n_left <= n_rows - 1):
        return np.nan, -1
    gains, none = gain_of_one_number(weight, left_weight, left_sum), filled(codes, -np.inf)
    gains = where(absolute(n_left - n_rows / 2) <= n_rows / 2 - limits.rows, gains, none)
    lightest = max(limits.weight, _LIGHTEST * weight)
    gains = where(lightest <= left_weight, where(lightest <= weight - left_weight, gains, none), none)
    if not bits(gains > to_beat * BETTER):
        return to_beat, -1
    best = largest(gains)
    return best, int(-largest(where(best / BETTER <= gains, 0 - cuts, none)))


@inlined
def gain_of_cut(codes: Array, cut: int, sample: Sample, limits: Limits) -> float:
    """For one number, with no row missing."""
    weights, amounts, weight = sample.weights, sample.amounts[0], sample.totals[0]
    n_left, left_weight, left_sum = 0, 0.0, 0.0
    for i in range(len(codes)):
        is_left = np.float64(codes[i] <= np.uint16(cut))
        left_weight = add_in_any_order(left_weight, is_left * weights[i])
        left_sum = add_in_any_order(left_sum, is_left * amounts[i])
    for i in range(len(codes) if limits.rows > 1 else 0):
        n_left += codes[i] <= np.uint16(cut)
    is_heavy = min(left_weight, weight - left_weight) >= max(limits.weight, _LIGHTEST * weight)
    is_large = limits.rows == 1 or min(n_left, len(codes) - n_left) >= limits.rows
    return float(gain_of_one_number(weight, left_weight, left_sum)) if is_heavy and is_large else -np.inf


@inlined
def fill_two(codes: Array, cut: int, buckets: Buckets, has_missing: bool) -> int:
    """A bucket for the missing rows if there are any, and one for each side of `cut`; returns their number."""
    of_row = buckets.of_row
    for i in range(len(codes)):
        of_row[i] = (codes[i] > np.uint16(cut)) + (has_missing & (codes[i] > 0))
    return 2 + has_missing


@helper
def fill(codes: Array, least: int, greatest: int, has_missing: bool, most: int, buckets: Buckets) -> int:
    """Give each row one of up to `most` buckets, a power of two; returns how many. The first and last hold rows."""
    of_row = buckets.of_row
    shift = max(leading_zeros(np.uint64(most - 1)) - leading_zeros(np.uint64(greatest - least)), 0)
    shift += ((greatest - least) >> shift) + has_missing >= most
    for i in range(len(codes)):
        bucket = np.uint32(np.uint32(codes[i] - least) >> np.uint32(shift)) + np.uint32(has_missing)
        of_row[i] = np.uint32(bucket) if codes[i] else np.uint32(0)
    n_buckets = ((greatest - least) >> shift) + has_missing + 1
    return _squeeze(of_row[: len(codes)], n_buckets, buckets) if n_buckets > len(codes) else n_buckets


@spliced
def _squeeze(of_row: Array, n_buckets: int, buckets: Buckets) -> int:
    taken, before, one = buckets.taken[: (n_buckets + 63) >> 6], buckets.taken_before, np.uint64(1)
    if len(taken) == 1:  # the same in a register
        word = np.uint64(0)
        for i in range(len(of_row)):
            word |= one << of_row[i]
        for i in range(len(of_row)):
            of_row[i] = count_ones(word & ((one << of_row[i]) - one))
        return int(count_ones(word))
    for w in range(len(taken)):
        taken[w] = 0
    for i in range(len(of_row)):
        taken[of_row[i] >> np.uint32(6)] |= one << (of_row[i] & np.uint32(63))
    n_taken = 0
    for w in range(len(taken)):
        before[w] = n_taken
        n_taken += count_ones(taken[w])
    for i in range(len(of_row)):
        w = of_row[i] >> np.uint32(6)
        of_row[i] = before[w] + count_ones(taken[w] & ((one << (of_row[i] & np.uint32(63))) - one))
    return n_taken


@helper
def best_border(
    criterion: int, sample: Sample, n_listed: int, n_rows: int, n_slots: int, buckets: Buckets, n_buckets: int,
    has_missing: bool, limits: Limits, to_beat: float,
) -> tuple[float, int, bool]:  # fmt: skip
    """The best gain, the last bucket on the left, and whether the missing go right. The bucket is -1 for no gain.

    The node's rows that `sample` does not list all lie in the bucket that follows those of the listed ones in `of_row`.
    """
    is_one_number = has_one_number(criterion, n_slots)
    _add_up(sample, n_listed, n_slots, is_one_number, buckets, n_buckets, limits.rows > 1)
    if n_listed < n_rows:
        rest = np.int64(buckets.of_row[n_listed])
        buckets.sizes[rest] += n_rows - n_listed
        for slot in range(n_slots + 1):
            unlisted = 0.0 if is_one_number and slot else sample.totals[slot]
            for bucket in range(n_buckets):
                unlisted -= buckets.sums[bucket * (n_slots + 1) + slot]
            buckets.sums[rest * (n_slots + 1) + slot] += unlisted
    sums, totals, left, width = buckets.sums, sample.totals, buckets.left[: n_slots + 1], n_slots + 1
    weight, best, border, missing_right = totals[0], to_beat, -1, False
    lightest = max(limits.weight, _LIGHTEST * weight)
    for first in range(1 + has_missing):  # the missing are bucket 0, and go right by being skipped
        left_weight, left_sum, n_left, earlier = 0.0, 0.0, 0, best
        for slot in range(0 if is_one_number else width):
            left[slot] = 0.0
        for bucket in range(first, n_buckets - 1 + first):
            cell = np.uint64(bucket * width)
            left_weight += sums[cell]
            if is_one_number:
                left_sum += sums[cell + np.uint64(1)]
                found = gain_of_one_number(weight, left_weight, left_sum)
            elif sums[cell] > 0:
                found = gain_after(criterion, totals, left, sums[bucket * width :])
            else:
                continue
            is_allowed = (left_weight >= lightest) & (weight - left_weight >= lightest)
            if limits.rows > 1:
                n_left += buckets.sizes[np.uint64(bucket)]
                is_allowed &= (n_left >= limits.rows) & (n_rows - n_left >= limits.rows)
            found = found if is_allowed else -np.inf
            border = bucket if found > best * BETTER else border
            best = max(found, best)
        missing_right = first == 1 and best > earlier * BETTER
    return best, border, missing_right


@spliced
def _add_up(
    sample: Sample, n_rows: int, n_slots: int, is_one_number: bool, buckets: Buckets, n_buckets: int, counts: bool
) -> None:
    of_row, sums, weights, width = buckets.of_row, buckets.sums, sample.weights, np.uint64(n_slots + 1)
    if counts:
        for bucket in range(n_buckets):
            buckets.sizes[bucket] = 0
        for i in range(n_rows):
            buckets.sizes[of_row[i]] += 1
    for cell in range(n_buckets * (n_slots + 1)):
        sums[cell] = 0.0
    if is_one_number:
        amounts = sample.amounts[0]
        for i in range(n_rows):
            cell = of_row[i] * np.uint64(2)
            sums[cell], sums[cell + np.uint64(1)] = sums[cell] + weights[i], sums[cell + np.uint64(1)] + amounts[i]
        return
    for target in range(len(sample.amounts)):
        amounts, slots = sample.amounts[target], sample.slots[target]
        for i in range(n_rows):
            sums[of_row[i] * width] += 0.0 if target else weights[i]
            sums[of_row[i] * width + slots[i]] += amounts[i]
