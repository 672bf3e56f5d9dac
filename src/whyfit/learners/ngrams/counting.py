"""Counting n-grams in a stream.

An n-gram is a pair: the number of the n-gram without its last symbol, and that symbol. So it takes one integer at any
order. Each order has a hash table, which numbers its n-grams as they come, and `Counter.counts` sorts them into a trie.
"""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Ints
from whyfit.core.errors import InputError, check_whole
from whyfit.core.intrinsics import prefetch
from whyfit.core.kernel import inlined, kernel
from whyfit.learners.ngrams.sentences import FIRST_WORD, GOLDEN, START, Sentences

MOST_ORDER = 10

_AHEAD, _FIRST_ROOM = 16, 4096


@dataclass(frozen=True)
class Counts:
    """A trie whose nodes are n-grams, by order and then by symbols. So a lower order's trie is a prefix of this one."""

    firsts: tuple[int, ...]  # each order's first node, from the root's order 0, and then the number of nodes
    starts: Array  # (nodes below the top order + 1,): a node's children run up to the next one's start
    symbols: Array  # each node's last
    suffixes: Array  # the node without its first symbol
    counts: Ints

    @property
    def order(self) -> int:
        return len(self.firsts) - 2

    def up_to(self, order: int) -> "Counts":
        n_contexts, n_nodes = self.firsts[order : order + 2]
        by_node = self.symbols[:n_nodes], self.suffixes[:n_nodes], self.counts[:n_nodes]
        return Counts(self.firsts[: order + 2], self.starts[: n_contexts + 1], *by_node)


def check_order(order: int) -> None:
    check_whole("order", order, 1)
    if order > MOST_ORDER:
        raise InputError(f"order must be at most {MOST_ORDER}, not {order}. Beyond 5, it seldom helps.")


class Counter:
    """Its memory follows the number of different n-grams."""

    def __init__(self, n_words: int, order: int) -> None:
        check_order(order)
        self.unigrams = np.zeros(FIRST_WORD + n_words, np.int64)
        self._tables = [_Table() for _ in range(order - 1)]

    @property
    def sizes(self) -> list[int]:
        """How many nodes each order has, from 1."""
        return [len(self.unigrams), *(table.size for table in self._tables)]

    def keep(self, order: int) -> None:
        """Forget the orders above this one."""
        del self._tables[order - 1 :]

    def add(self, sentences: Sentences) -> None:
        self.unigrams += np.bincount(sentences.symbols, minlength=len(self.unigrams))
        numbers = sentences.symbols
        for table in self._tables:
            numbers = table.add(sentences.symbols, numbers)

    def counts(self, order: int) -> Counts:
        """Of all that has been added so far, up to this order."""
        firsts = (0, 1, *np.cumsum(self.sizes[:order]).tolist())
        starts, symbols = np.zeros(firsts[-2] + 1, np.int32), np.empty(firsts[-1], np.int32)
        suffixes, counts = np.zeros(firsts[-1], np.int32), np.empty(firsts[-1], np.int64)
        nodes = np.arange(firsts[2], dtype=np.int32)  # of the last order's n-grams, by their numbers
        symbols[: firsts[2]], counts[: firsts[2]] = nodes, self.unigrams
        starts[:2] = START + 1, firsts[2] - START - 1  # the start is never predicted, so it is nobody's child
        for table, first in zip(self._tables, firsts[2:-1], strict=False):
            keys = table.keys[: table.size]
            ranking = np.argsort(nodes[keys >> 32].astype(np.int64) << 32 | keys & 0xFFFFFFFF)
            shorter, nodes = nodes, np.empty(table.size, np.int32)
            own = table.keys, table.suffixes, table.counts
            _place(ranking, *own, shorter, first, nodes, starts, symbols, suffixes, counts)
        return Counts(firsts, np.cumsum(starts, dtype=np.int32), symbols, suffixes, counts)


class _Table:
    """One order's n-grams. Its slots are at most half full, and hold 1 more than an n-gram's number."""

    def __init__(self) -> None:
        self.size = 0
        self.keys, self.counts, self.suffixes = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32)
        self._grow(_FIRST_ROOM)

    def add(self, symbols: Array, shorter: Array) -> Array:
        """From the number of the shorter n-gram that ends at each position to that of this order's; -1 for none."""
        numbers, position = np.empty_like(symbols), 0
        while True:
            own = self.slots, self.keys, self.suffixes, self.counts
            position, self.size = _count(symbols, shorter, position, *own, self.size, numbers)
            if position == len(symbols):
                return numbers
            self._grow(self.size * (4 if self.size < 2**21 else 2))

    def _grow(self, room: int) -> None:
        self.keys, self.counts, self.suffixes = (_padded(own, room) for own in (self.keys, self.counts, self.suffixes))
        self.slots = np.zeros(2 * room, np.int32)
        _refill(self.slots, self.keys, self.size)


def _padded(array: Array, length: int) -> Array:
    """Unlike `np.pad`'s, its zeros take no memory until they are written."""
    longer = np.zeros(length, array.dtype)
    longer[: len(array)] = array
    return longer


@inlined
def _home(slots: Array, key: int) -> int:
    return np.int64(((np.uint64(key) * GOLDEN) >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def _refill(slots: Array, keys: Ints, size: int) -> None:
    for number in range(size):
        prefetch(slots, _home(slots, keys[min(number + _AHEAD, size - 1)]))
        slot = _home(slots, keys[number])
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = number + 1


@kernel
def _count(
    symbols: Array,
    shorter: Array,
    first: int,
    slots: Array,
    keys: Ints,
    suffixes: Array,
    counts: Ints,
    size: int,
    numbers: Array,
) -> tuple[int, int]:
    """Count from position `first` until the table is full. Returns the next position and the table's size."""
    for position in range(first, len(symbols)):
        if size == len(keys):
            return position, size
        ahead = min(position + _AHEAD, len(symbols) - 1)  # the slot is a cache miss, so ask for it early
        prefetch(slots, _home(slots, np.int64(shorter[ahead - 1]) << 32 | symbols[ahead]))
        if symbols[position] == START or shorter[position - 1] < 0:
            numbers[position] = -1
            continue
        key = np.int64(shorter[position - 1]) << 32 | symbols[position]
        slot = _home(slots, key)
        while slots[slot] and keys[slots[slot] - 1] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            keys[size], suffixes[size] = key, shorter[position]
            size += 1
            slots[slot] = size
        numbers[position] = slots[slot] - 1
        counts[slots[slot] - 1] += 1
    return len(symbols), size


@kernel
def _place(
    ranking: Ints,
    own_keys: Ints,
    own_suffixes: Array,
    own_counts: Ints,
    shorter: Array,
    first: int,
    nodes: Array,
    n_children: Array,
    symbols: Array,
    suffixes: Array,
    counts: Ints,
) -> None:
    """Copy a table's n-grams to the trie, from node `first`. `n_children` is shifted by one, to be summed up."""
    for rank in range(len(ranking)):
        number, node = ranking[rank], first + rank
        far, near = ranking[min(rank + 2 * _AHEAD, len(ranking) - 1)], ranking[min(rank + _AHEAD, len(ranking) - 1)]
        prefetch(own_keys, far)
        prefetch(own_counts, far)
        prefetch(own_suffixes, far)
        prefetch(nodes, far)
        prefetch(shorter, np.int64(own_suffixes[near]))
        nodes[number] = node
        n_children[shorter[own_keys[number] >> 32] + 1] += 1
        symbols[node], counts[node] = own_keys[number] & 0xFFFFFFFF, own_counts[number]
        suffixes[node] = shorter[own_suffixes[number]]
