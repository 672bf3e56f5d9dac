"""Equal rows, found by hashing, so that each is searched for once."""

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Words
from whyfit.core.kernel import inlined, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)


def distinct(rows: Floats) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, ascending, and for each row the number of its set."""
    firsts, numbers = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    slots = np.full(2 << len(rows).bit_length(), -1, np.int32)
    return firsts[: _number(rows.view(np.uint64), slots, firsts, numbers)], numbers


@kernel
def _number(rows: Words, slots: Array, firsts: Ints, numbers: Ints) -> int:
    n_distinct, last_slot = 0, len(slots) - 1
    for row in range(len(rows)):  # apart from the probing, so that its cache misses overlap
        state = np.uint64(0)
        for word in rows[row]:
            state = (state ^ word ^ (word >> np.uint64(32))) * _ODD
            state ^= state >> np.uint64(29)
        numbers[row] = (state * _ODD) >> np.uint64(32)
    for row in range(len(rows)):
        slot = numbers[row] & last_slot
        while slots[slot] >= 0 and not _are_equal(rows[firsts[slots[slot]]], rows[row]):
            slot = (slot + 1) & last_slot
        if slots[slot] < 0:
            slots[slot], firsts[n_distinct] = n_distinct, row
            n_distinct += 1
        numbers[row] = slots[slot]
    return n_distinct


@inlined
def _are_equal(row: Words, other: Words) -> bool:
    column = 0
    while column < len(row) and row[column] == other[column]:
        column += 1
    return column == len(row)
