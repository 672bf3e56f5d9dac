"""The best split of a leaf, from its histogram.

Each kind of split is turned into a list of candidate sums for the left child, and one loop scores any such
list. A gain is compared as the bits of a float32, with the candidate's position in the lowest byte: integer
maxima vectorise, and the winner needs no second pass. All sums and values here are in the packed units.
"""

from typing import Any

import numpy as np

from whyfit.core.arrays import Ints, Record, Words
from whyfit.core.elementary import random_bits
from whyfit.core.intrinsics import half_word, reinterpret, stack_array
from whyfit.core.kernel import helper, inlined
from whyfit.learners.trees.binning import MISSING, N_BINS, OTHER
from whyfit.learners.trees.packing import has_min_rows, unpack, unpack_halves

_FEW_CATEGORIES = 4  # up to here each is tried against the rest; beyond, they are sorted and cut
_MOST_CHOSEN = 32  # categories on the chosen side of a cut
_LAST = np.int32(2**31 - 1)
_KEYS = N_BINS + 8
_ALL = np.uint64(2**64 - 1)


@inlined
def side_value(gradient: Any, curvature: Any, l2: Any, leaf: Record, plan: Record) -> tuple[Any, Any]:
    """The value that minimises the penalised quadratic model within the leaf's bounds, and twice its gain."""
    slope, bend = np.float32(gradient), np.float32(curvature) + l2
    slope -= min(max(slope, -plan.l1), plan.l1)
    value = min(max(-slope / bend, leaf.lowest), leaf.highest)
    return value, -value * (slope + slope + bend * value)


@inlined
def _plain_gain(gradient: Any, curvature: Any, l2: Any) -> Any:
    return np.float32(gradient) * np.float32(gradient) / (np.float32(curvature) + l2)


@helper
def _best_candidate(lefts: Ints, leaf: Record, plan: Record, direction: int, is_group: bool) -> int:
    """The highest gain among `lefts` as float32 bits, with 255 minus its position as the lowest byte; or 0."""
    gradient, curvature, count = unpack(leaf.total, plan)
    l2 = plan.l2 + plan.group_l2 if is_group else plan.l2
    unsplit = side_value(gradient, curvature, plan.l2, leaf, plan)[1] * np.float32(1 + 1e-6)  # rounding is no gain
    best = np.int32(0)
    for i in range(len(lefts)):
        left_gradient, left_curvature, left_count = unpack_halves(
            half_word(lefts, 2 * i), half_word(lefts, 2 * i + 1), plan
        )
        right_gradient, right_curvature = (
            np.int32(gradient - left_gradient),
            np.int32(curvature - left_curvature),
        )
        is_allowed = (
            has_min_rows(left_curvature, left_count, plan)
            & has_min_rows(right_curvature, np.int32((count - left_count) & plan.count_mask), plan)
            & (min(left_curvature, right_curvature) >= plan.min_curvature)
        )
        if plan.is_constrained:
            left_value, left_gain = side_value(left_gradient, left_curvature, l2, leaf, plan)
            right_value, right_gain = side_value(right_gradient, right_curvature, l2, leaf, plan)
            is_allowed &= np.float32(direction) * (right_value - left_value) >= 0
        else:
            left_gain = _plain_gain(left_gradient, left_curvature, l2)
            right_gain = _plain_gain(right_gradient, right_curvature, l2)
        bits = reinterpret(left_gain + right_gain - unsplit, np.int32)
        best = max(best, np.int32((np.int32((bits | 255) - i)) if is_allowed else np.int32(0)))
    return int(best)


@inlined
def _improves(found: int, best: Record) -> Any:
    return found >> 8 > best.gain_bits >> 8


@helper
def search_number(running: Ints, index: int, column: Record, leaf: Record, plan: Record, best: Record) -> None:
    """Try every threshold of a number column, with its missing values on either side."""
    without_missing = stack_array(N_BINS, np.int64)
    missing, start, stop = running[MISSING], 0, len(running)
    if plan.is_random:  # between the first and the last bin that hold any of the leaf's values
        n_before, n_after = 0, 0
        for i in range(len(running)):
            n_before, n_after = n_before + (running[i] == missing), n_after + (running[i] == leaf.total)
        bits = random_bits(plan.key ^ (leaf.total >> 20), index)
        start = min(
            n_before + (max(len(running) - n_before - n_after, 0) * int(np.int64(bits)) >> 32), len(running) - 1
        )
        stop = start + 1
    for missing_goes_right in range(2 if missing else 1):
        lefts = running
        if missing_goes_right:
            lefts = without_missing[: len(running)]
            for i in range(len(lefts)):
                lefts[i] = running[i] - missing
        found = _best_candidate(lefts[start:stop], leaf, plan, column.direction, False)
        if _improves(found, best):
            first = last = start + 255 - (found & 255)
            while first > MISSING and lefts[last + 1] == lefts[first]:
                last += 1  # the leaf has no rows in these bins: the cut belongs in the middle of the gap
            best.gain_bits, best.column, best.left = found, index, lefts[first]
            for word in range(4):
                n_left = (first + last) // 2 + 1 - 64 * word
                best.goes_right[word] = _ALL << np.uint64(max(n_left, 0)) if n_left < 64 else np.uint64(0)
            _send(
                best.goes_right,
                MISSING,
                missing_goes_right == 1 if missing else _right_is_heavier(leaf, plan, best),
            )


@helper
def search_category(sums: Ints, index: int, column: Record, leaf: Record, plan: Record, best: Record) -> None:
    """Try groups of categories on the left, against all others.

    The best group is a run at either end of the categories sorted by value (Fisher 1958). So many groups
    overfit, so rare categories stay with the others, and the order and the gain are both shrunk.
    """
    order, lefts = stack_array(N_BINS, np.uint8), stack_array(N_BINS, np.int64)
    is_group = column.n_bins - 2 > _FEW_CATEGORIES
    if is_group:
        n_sorted = _sort_categories(sums, plan, order)
        n_tried = min(_MOST_CHOSEN, (n_sorted + 1) // 2)
        for i in range(n_tried):
            lefts[i] = sums[order[i]] + (lefts[i - 1] if i else 0)
            lefts[n_tried + i] = sums[order[n_sorted - 1 - i]] + (lefts[n_tried + i - 1] if i else 0)
        padded = (2 * n_tried + 7) & -8
        for i in range(2 * n_tried, padded):
            lefts[i] = 0
        lefts = lefts[:padded]
    else:
        lefts = sums
    found = _best_candidate(lefts, leaf, plan, 0, is_group)
    if not _improves(found, best):
        return
    position = 255 - (found & 255)
    best.gain_bits, best.column, best.left = found, index, lefts[position]
    for word in range(4):
        best.goes_right[word] = _ALL
    if is_group:
        for i in range(position % n_tried + 1):
            _send(best.goes_right, order[i if position < n_tried else n_sorted - 1 - i], False)
    else:
        _send(best.goes_right, position, False)
    for unseen in (MISSING, OTHER):
        if not (sums[unseen] or column.is_overflow):
            _send(best.goes_right, unseen, _right_is_heavier(leaf, plan, best))


@inlined
def _sort_categories(sums: Ints, plan: Record, order: Any) -> int:
    """Count the bins that have enough rows, and write those at either end by shrunk value into `order`."""
    keys = stack_array(_KEYS, np.int32)
    for bin_ in range(len(sums)):
        low, high = half_word(sums, 2 * bin_), half_word(sums, 2 * bin_ + 1)
        gradient, curvature, count = unpack_halves(low, high, plan)
        bits = reinterpret(np.float32(gradient) / (np.float32(curvature) + plan.group_l2), np.int32)
        key = np.int32(((bits ^ ((bits >> 31) & _LAST)) & -256) | bin_)  # orders as the float does
        has_rows = (count >= plan.min_category_rows) | (curvature >= plan.curvature_of_min_rows)
        keys[bin_] = key if has_rows else _LAST
    n_sorted = np.uint64(0)
    for bin_ in range(len(sums)):
        keys[n_sorted] = key = keys[bin_]
        n_sorted += np.uint64(key != _LAST)
    _rank_ends(keys, np.int64(n_sorted), order)
    return int(np.int64(n_sorted))


@inlined
def _rank_ends(keys: Any, n_keys: Any, order: Any) -> None:
    """Sort by counting smaller keys, which vectorises. A key between two that missed both ends is skipped."""
    for i in range(8):
        keys[n_keys + i] = _LAST
    lowest_middle, highest_middle = _LAST, np.int32(-_LAST)
    for key in keys[:n_keys]:
        if (key > lowest_middle) & (key < highest_middle):
            continue
        rank = np.int32(0)
        for j in range((n_keys + 7) & -8):
            rank = np.int32(rank + (keys[j] < key))
        order[rank] = key & 255
        if _MOST_CHOSEN <= rank < n_keys - _MOST_CHOSEN:
            lowest_middle, highest_middle = min(lowest_middle, key), max(highest_middle, key)


@inlined
def _right_is_heavier(leaf: Record, plan: Record, best: Record) -> Any:
    """A value that the leaf has not seen goes with most of its rows."""
    return 2 * unpack(best.left, plan)[1] < unpack(leaf.total, plan)[1]


@inlined
def _send(goes_right: Words, bin_: Any, right: Any) -> None:
    bit = np.uint64(1) << np.uint64(bin_ & 63)
    goes_right[bin_ >> 6] = goes_right[bin_ >> 6] | bit if right else goes_right[bin_ >> 6] & ~bit
