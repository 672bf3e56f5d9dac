"""What a split gains, for classes and for numbers alike.

Each row adds an *amount* to a *slot* for each target: its weight to its class's slot, or its weight times its number
to that target's slot. With `W` a node's weight and `S` its slots' sums, every criterion prefers a split by one of

    sum(S**2) / W           Gini and variance
    sum(S * log(S / W))     entropy and the Poisson deviance

added over the two children. A node numbers only the classes that it holds, and under Gini treats two as one number.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import helper, inlined, spliced
from whyfit.core.lanes import Lanes

Criterion = Literal["gini", "entropy", "squared_error", "poisson"]
GINI, ENTROPY, VARIANCE, POISSON = range(4)

_LOG_2 = math.log(2)


class Targets(NamedTuple):
    criterion: int
    y: Floats  # (n_targets, n_rows): numbers, or classes numbered on from one target to the next
    weight: Floats


class Sample(NamedTuple):
    """One node's rows, side by side."""

    weights: Floats
    amounts: Floats  # (n_targets, n_rows)
    slots: Array  # the same shape, uint32; a bucket's cell 0 is its weight, so slots count from 1
    totals: Floats  # the node's weight, then each slot's sum
    slot_of_class: Ints


@helper
def describe(targets: Targets, rows: Array, sample: Sample, value: Floats) -> tuple[int, float, float]:
    """Fill `sample`, and `value` with the node's prediction.

    Returns the number of slots, which is 0 for a pure node; the node's impurity; and its size for a unit of gain.
    """
    weights, weight, n_targets = sample.weights[: len(rows)], 0.0, len(targets.y)
    for i in range(len(rows)):
        weights[i] = targets.weight[rows[i]]
        weight += weights[i]
    sample.totals[0] = weight
    if targets.criterion >= VARIANCE:
        n_slots, impurity = _describe_numbers(targets, rows, sample, value)
        return n_slots, impurity / (weight * n_targets), 1 / n_targets
    n_slots, impurity = _describe_classes(targets, rows, sample, value)
    unit = 1 / _LOG_2 if targets.criterion == ENTROPY else 2.0 if n_slots == 1 else 1.0
    return n_slots, impurity / n_targets, unit / n_targets


@spliced
def _describe_numbers(targets: Targets, rows: Array, sample: Sample, value: Floats) -> tuple[int, float]:
    weights, impurity, varies = sample.weights, 0.0, False
    for target in range(len(targets.y)):
        y, amounts, slots = targets.y[target], sample.amounts[target], sample.slots[target]
        first, above_first = y[rows[0]], 0.0
        for i in range(len(rows)):
            amounts[i], slots[i] = y[rows[i]], target + 1
            above_first += weights[i] * (amounts[i] - first)
            varies |= amounts[i] != first
        mean = value[target] = first + above_first / sample.totals[0]
        if targets.criterion == POISSON:
            for i in range(len(rows)):
                amounts[i] *= weights[i]
                impurity += _log_term(amounts[i], weights[i] * mean)
            sample.totals[target + 1] = mean * sample.totals[0]
        else:
            for i in range(len(rows)):  # centred, so that a large mean costs no digits
                error = amounts[i] - mean
                amounts[i] = weights[i] * error
                impurity += amounts[i] * error
            sample.totals[target + 1] = 0.0
    return len(targets.y) * varies, impurity


@spliced
def _describe_classes(targets: Targets, rows: Array, sample: Sample, value: Floats) -> tuple[int, float]:
    weights, totals, n_targets = sample.weights, sample.totals, len(targets.y)
    for label in range(len(value)):
        value[label] = 0.0
    for target in range(n_targets):
        y, slots = targets.y[target], sample.slots[target]
        for i in range(len(rows)):
            slots[i] = np.uint32(y[rows[i]])
            value[slots[i]] += weights[i]

    n_slots, impurity = 0, 0.0
    for label in range(len(value)):
        sample.slot_of_class[label], totals[n_slots + 1] = n_slots + 1, value[label]
        n_slots += value[label] > 0
        share = value[label] = value[label] / totals[0]
        impurity += share * (1 - share) if targets.criterion == GINI else -_log_term(share, 1.0) / _LOG_2
    if n_slots == n_targets:
        return 0, 0.0

    is_one_number = targets.criterion == GINI and n_slots == 2
    share = totals[1] / totals[0]
    for target in range(n_targets):
        amounts, slots = sample.amounts[target], sample.slots[target]
        for i in range(len(rows)):
            slots[i] = sample.slot_of_class[slots[i]]
            amounts[i] = weights[i] * ((slots[i] == 1) - share if is_one_number else 1.0)
    return 1 if is_one_number else n_slots, impurity


@inlined
def has_one_number(criterion: int, n_slots: int) -> bool:
    return n_slots == 1 and criterion != POISSON


@inlined
def gain_of_one_number(weight: float, left_weight: Lanes, left_sum: Lanes) -> Lanes:
    """The gain under Gini or variance for a single slot, which is centred. It takes floats or lanes."""
    return left_sum * left_sum * weight / (left_weight * (weight - left_weight))


@inlined
def gain_after(criterion: int, totals: Floats, left: Floats, bucket: Floats) -> float:
    """Add a bucket to the left child. All three arrays hold a weight and then each slot's sum."""
    share, total = (left[0] + bucket[0]) / totals[0], 0.0
    if criterion in (GINI, VARIANCE):
        for slot in range(len(left)):  # the weight's own excess is 0
            left[slot] = moved = left[slot] + bucket[slot]
            excess = moved - share * totals[slot]
            total = add_in_any_order(total, excess * excess)
        return float(total / (left[0] * (1 - share)))
    for slot in range(len(left)):
        left[slot] += bucket[slot]
    for slot in range(1, len(left)):
        right = totals[slot] - left[slot]
        if criterion == POISSON and min(left[slot], right) <= 1e-14 * totals[slot]:
            return -np.inf  # a leaf of zeros would rule out any count
        total += _log_term(left[slot], share * totals[slot]) + _log_term(right, (1 - share) * totals[slot])
    return total


@inlined
def _log_term(amount: float, expected: float) -> float:
    return amount * math.log(amount / expected) if amount > 0 and expected > 0 else 0.0
