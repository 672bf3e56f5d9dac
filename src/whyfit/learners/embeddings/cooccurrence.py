"""How often words occur near each other, counted in a hash table that grows with the distinct pairs."""

import numpy as np

from whyfit.core.arrays import Ints, Records
from whyfit.core.errors import InputError
from whyfit.core.intrinsics import prefetch
from whyfit.core.kernel import inlined, kernel
from whyfit.learners.embeddings.model import Text, checked_blocks
from whyfit.learners.lists import Members

PAIR = np.dtype([("low", np.int32), ("high", np.int32), ("count", np.float64)])  # a free slot's count is 0
MOST_SLOTS = 2**28
_FULLEST = 0.7
_ADDED_AT_ONCE = 2**18  # pairs
_AHEAD = 4  # words, by which slots are fetched


def count_pairs(text: Text, n_words: int, window: int) -> Records:
    """Each pair of words once, in no order. Two that are d known words apart in a document count 1 / d."""
    table, n_pairs, stretch = np.zeros(1, PAIR), 0, _ADDED_AT_ONCE // window
    for ids, starts in checked_blocks(text, n_words):
        documents = np.repeat(np.arange(len(starts) - 1), np.diff(starts))[ids >= 0]
        ids = ids[ids >= 0]
        for first in range(0, len(ids), stretch):
            stop = min(first + stretch, len(ids))
            table = _with_room(table, n_pairs + (stop - first) * window)
            n_pairs += _count(ids, documents, first, stop, int(window), table)
    return table[table["count"] > 0]


def _with_room(table: Records, n_pairs: int) -> Records:
    if n_pairs < _FULLEST * len(table):
        return table
    if (length := 1 << int(n_pairs / _FULLEST).bit_length()) > MOST_SLOTS:
        raise InputError(
            f"The text has over {int(_FULLEST * MOST_SLOTS):,} pairs of words, the limit for GloVe. "
            "Give a smaller window or vocabulary, or use skipgram, which needs no such table."
        )
    _move(table, larger := np.zeros(length, PAIR))
    return larger


@inlined
def _slot(table: Records, word: int, other: int) -> int:
    key = np.uint64(np.int64(min(word, other)) << 32 | max(word, other)) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ key >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return int(np.int64((key >> np.uint64(32)) * np.uint64(len(table)) >> np.uint64(32)))


@inlined
def _add(table: Records, word: int, other: int, count: float) -> bool:
    """Also says whether the pair is new."""
    slot, low, high = _slot(table, word, other), min(word, other), max(word, other)
    while table[slot].count and (table[slot].low != low or table[slot].high != high):
        slot = (slot + 1) & (len(table) - 1)
    pair = table[slot]
    pair.low, pair.high, pair.count = low, high, pair.count + count
    return bool(pair.count == count)


@kernel
def _count(ids: Members, documents: Ints, first: int, stop: int, window: int, table: Records) -> int:
    n_new = 0
    for place in range(first, stop):
        later = min(place + _AHEAD, stop - 1)
        for distance in range(1, min(window, place) + 1):
            prefetch(table, _slot(table, ids[later], ids[later - distance]))
            if documents[place - distance] == documents[place]:
                n_new += _add(table, ids[place], ids[place - distance], 1 / distance)
    return n_new


@kernel
def _move(table: Records, larger: Records) -> None:
    for pair in table:
        if pair.count:
            _add(larger, pair.low, pair.high, pair.count)
