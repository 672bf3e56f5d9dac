"""Baskets of numbered items, and how many of them hold given sets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Array, Ints, Words
from whyfit.core.intrinsics import count_ones
from whyfit.core.kernel import inlined, kernel

_BLOCK_WORDS = 64  # of each item's bit set, while sets are counted


@dataclass(frozen=True)
class Baskets:
    """Basket `i` holds `items[starts[i]:starts[i + 1]]`, each item once."""

    starts: Ints
    items: Array  # int32
    n_items: int

    @staticmethod
    def of(sizes: Array, items: Array, n_items: int) -> "Baskets":
        """From the baskets' items, end to end. Repeats within a basket and negative numbers are dropped.

        >>> Baskets.of(np.array([3, 2]), np.array([1, 0, 1, -1, 1]), 2).counts.tolist()
        [1, 2]
        """
        if sizes.min(initial=0) < 0 or sizes.sum() != len(items) or items.max(initial=-1) >= n_items:
            raise ValueError(f"The sizes must add up to the number of items, and each item be below {n_items}.")
        starts, items = _starts(sizes), items.astype(np.int32)
        _drop_repeats(starts, items, np.full(n_items, -1))
        return Baskets(starts, items[: starts[-1]], n_items)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def counts(self) -> Ints:
        """How many baskets hold each item."""
        return np.bincount(self.items, minlength=self.n_items)

    def take(self, rows: Array) -> "Baskets":
        starts = _starts(self.sizes[rows])
        places = np.repeat(self.starts[rows] - starts[:-1], self.sizes[rows]) + np.arange(starts[-1])
        return Baskets(starts, self.items[places], self.n_items)

    def only(self, items: Array) -> "Baskets":
        """With these items alone, each numbered by its position among them."""
        numbers = np.full(self.n_items, -1, np.int32)
        numbers[items] = np.arange(len(items))
        return Baskets.of(self.sizes, numbers[self.items], len(items))

    def holders(self) -> "Baskets":
        """The transpose: for each item, the baskets that hold it."""
        starts, rows = _starts(self.counts), np.empty(len(self.items), np.int32)
        _transpose(self.starts, self.items, starts[:-1].copy(), rows)
        return Baskets(starts, rows, len(self))

    def bits(self, first_item: int) -> Words:
        """For each item from `first_item` on, a bit for each basket."""
        bits = np.zeros((self.n_items - first_item, -(-len(self) // 64)), np.uint64)
        _set_bits(self.starts, self.items, first_item, bits)
        return bits

    def count(self, sets: "Baskets") -> Ints:
        """How many baskets hold each of `sets`, none of which is empty."""
        used = np.flatnonzero(sets.counts)
        own, sets, counts = self.only(used), sets.only(used), np.zeros(len(sets), np.int64)
        bits, shared = np.empty((len(used), _BLOCK_WORDS), np.uint64), np.empty(_BLOCK_WORDS, np.uint64)
        for first in range(0, len(self), 64 * _BLOCK_WORDS):
            bits.fill(0)
            _set_bits(own.starts[first : first + 64 * _BLOCK_WORDS + 1], own.items, 0, bits)
            _add_counts(bits, sets.starts, sets.items, shared, counts)
        return counts


def _starts(sizes: Array) -> Ints:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


@inlined
def intersect(first: Words, second: Words, shared: Words) -> int:
    """Write the bits that two sets share, and count them."""
    count = 0
    for word in range(len(first)):
        shared[word] = first[word] & second[word]
        count += count_ones(shared[word])
    return count


@kernel
def _drop_repeats(starts: Ints, items: Array, last_basket: Ints) -> None:
    start = n_kept = 0
    for basket in range(len(starts) - 1):
        for item in items[start : starts[basket + 1]]:
            if item >= 0 and last_basket[item] != basket:
                last_basket[item], items[n_kept] = basket, item
                n_kept += 1
        start, starts[basket + 1] = starts[basket + 1], n_kept


@kernel
def _transpose(starts: Ints, items: Array, ends: Ints, rows: Array) -> None:
    for basket in range(len(starts) - 1):
        for item in items[starts[basket] : starts[basket + 1]]:
            rows[ends[item]] = basket
            ends[item] += 1


@kernel
def _set_bits(starts: Ints, items: Array, first_item: int, bits: Words) -> None:
    for basket in range(len(starts) - 1):
        for item in items[starts[basket] : starts[basket + 1]]:
            if item >= first_item:
                bits[item - first_item, basket >> 6] |= np.uint64(1 << (basket & 63))


@kernel
def _add_counts(bits: Words, starts: Ints, items: Array, shared: Words, counts: Ints) -> None:
    for own in range(len(counts)):
        count = intersect(bits[items[starts[own]]], bits[items[starts[own]]], shared)
        for item in items[starts[own] + 1 : starts[own + 1]]:
            count = intersect(bits[item], shared, shared)
        counts[own] += count
