"""Every frequent set of two or more items, by a depth-first search on bit sets (Eclat; Zaki 2000).

Items are numbered from the rarest, and each set is found under its first item, the root. A rare root's bit sets cover
only the baskets that hold it, so neither time nor memory grows with baskets times items.
"""

from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Ints, Words
from whyfit.core.intrinsics import prefetch, stack_array
from whyfit.core.kernel import kernel, spliced
from whyfit.learners.itemsets.baskets import Baskets, intersect

PARENT, ITEM, COUNT = range(3)  # a set is its parent set and one more item
DEEPEST = 32  # a set of this size has more subsets than any limit allows

_COMMON = 8  # an item in one basket of so many has a bit for every basket
_N_PARTS = 16
_FIRST_WORDS = 2**16
_TOO_MANY, _NO_ROOM = -1, -2


class _Problem(NamedTuple):
    starts: Ints
    items: Array
    holder_starts: Ints
    holders: Array
    first_common: int
    common_bits: Words
    min_count: int
    max_size: int
    limit: int


def search(baskets: Baskets, min_count: int, max_size: int, limit: int) -> Array | None:
    """A row of `PARENT`, `ITEM` and `COUNT` for each set, or None if over `limit` have two items or more.

    The empty set comes first, then the single items. A set's children lie together after it, in order of item.
    """
    n_items = baskets.n_items
    first_common = int(np.searchsorted(baskets.counts, len(baskets) / _COMMON))
    holders = baskets.holders() if first_common else baskets  # only rare roots read them
    problem = _Problem(
        baskets.starts, baskets.items, holders.starts, holders.items, first_common, baskets.bits(first_common),
        min_count, min(max_size, DEEPEST - 1), limit,
    )  # fmt: skip
    n_found: list[int] = []
    spare = SimpleQueue[tuple[Array, Words]]()
    for _ in range(threads.count()):
        spare.put((np.empty((limit, 3), np.int32), np.empty(_FIRST_WORDS + 2 * problem.common_bits.size, np.uint64)))

    def work(part: int) -> Array:
        found, words = spare.get()
        try:
            n_rows = _NO_ROOM
            while n_rows == _NO_ROOM and (room := limit - sum(n_found)) >= 0:
                n_rows = _search(problem, part, np.zeros((3, n_items), np.int32), words, found[:room])
                words = np.empty(4 * len(words), np.uint64) if n_rows == _NO_ROOM else words
            n_found.append(n_rows if n_rows >= 0 else limit + 1)
            return found[: max(n_rows, 0)].copy()
        finally:
            spare.put((found, words))

    parts = threads.each(work, range(min(_N_PARTS, n_items) if max_size > 1 else 0))
    if sum(n_found) > limit:
        return None
    first = np.zeros((1 + n_items, 3), np.int32)
    first[:, ITEM], first[:, COUNT] = np.arange(-1, n_items), np.append(len(baskets), baskets.counts)
    offset = len(first)
    for part in parts:
        part[:, PARENT] = np.where(part[:, PARENT] < 0, -part[:, PARENT], part[:, PARENT] + offset)
        offset += len(part)
    return np.concatenate([first, *parts])


@kernel
def _search(problem: _Problem, part: int, scratch: Array, words: Words, found: Array) -> int:
    """Fill `found` with the sets under this part's roots. A pair's parent is written as `-1 - root`."""
    n_rows = 0
    for root in range(part, scratch.shape[1], _N_PARTS):
        if root >= problem.first_common:
            width, end = problem.common_bits.shape[1], _common_pairs(problem, root, words, found, n_rows)
        else:
            holders = problem.holders[problem.holder_starts[root] : problem.holder_starts[root + 1]]
            width, end = (len(holders) + 63) >> 6, _rare_pairs(problem, root, holders, scratch, words, found, n_rows)
        n_rows = end if end < 0 else _descend(problem, width, words, found, n_rows, end)
        if n_rows < 0:
            break
    return n_rows


@spliced
def _common_pairs(problem: _Problem, root: int, words: Words, found: Array, n_rows: int) -> int:
    """Add the root's frequent pairs to `found`, and lay their bit sets at the start of `words`."""
    bits, free = problem.common_bits[root - problem.first_common :], 0
    if bits.size > len(words):
        return _NO_ROOM
    for other in range(1, len(bits)):
        count = intersect(bits[0], bits[other], words[free:])
        if count >= problem.min_count:
            if n_rows == len(found):
                return _TOO_MANY
            found[n_rows, PARENT], found[n_rows, ITEM], found[n_rows, COUNT] = -1 - root, root + other, count
            n_rows, free = n_rows + 1, free + bits.shape[1]
    return n_rows


@spliced
def _rare_pairs(
    problem: _Problem, root: int, holders: Array, scratch: Array, words: Words, found: Array, n_rows: int
) -> int:
    """As `_common_pairs`, from two passes over the root's baskets: one counts, and one sets the partners' bits."""
    tally, partners, places = scratch[0], scratch[1], scratch[2]  # places count back from a spare bit set, at 0
    starts, items, n_partners, width = problem.starts, problem.items, 0, (len(holders) + 63) >> 6
    for i, basket in enumerate(holders):
        prefetch(starts, np.uint64(holders[min(i + 16, len(holders) - 1)]))
        prefetch(items, np.uint64(starts[holders[min(i + 8, len(holders) - 1)]]))
        for item in items[starts[basket] : starts[basket + 1]]:
            tally[np.uint32(item)] += 1
            if tally[np.uint32(item)] == problem.min_count and item > root:
                place, n_partners = n_partners, n_partners + 1
                while place and partners[place - 1] > item:
                    partners[place], place = partners[place - 1], place - 1
                partners[place] = item
    if n_rows + n_partners > len(found):
        return _TOO_MANY
    if (n_partners + 1) * width > len(words):
        return _NO_ROOM
    for place, item in enumerate(partners[:n_partners]):
        found[n_rows, PARENT], found[n_rows, ITEM], found[n_rows, COUNT] = -1 - root, item, tally[item]
        places[item], n_rows = n_partners - place, n_rows + 1
    words[: (n_partners + 1) * width] = 0
    for i, basket in enumerate(holders):
        for item in items[starts[basket] : starts[basket + 1]]:
            tally[np.uint32(item)] = 0
            words[np.uint64((n_partners - places[np.uint32(item)]) * width + (i >> 6))] |= np.uint64(1 << (i & 63))
    for item in partners[:n_partners]:
        places[item] = 0
    return n_rows


@spliced
def _descend(problem: _Problem, width: int, words: Words, found: Array, first: int, n_rows: int) -> int:
    """Extend the pairs in `found[first:n_rows]`: each set by the items of its later siblings."""
    rows, ends, offsets = stack_array(DEEPEST, np.int64), stack_array(DEEPEST, np.int64), stack_array(DEEPEST, np.int64)
    size = 2  # the stacks hold, by size, the next set to extend, the end of its siblings and where its bits lie
    rows[size], ends[size], offsets[size] = first, n_rows, 0
    while size >= 2:
        row, offset = rows[size], offsets[size]
        n_siblings = ends[size] - row - 1
        if n_siblings <= 0 or size >= problem.max_size:
            size -= 1
            continue
        rows[size], offsets[size] = row + 1, offset + width
        first_free = offset + (n_siblings + 1) * width
        if first_free + n_siblings * width > len(words):
            return _NO_ROOM
        first_child, free, own = n_rows, first_free, words[offset : offset + width]
        for sibling in range(1, n_siblings + 1):
            count = intersect(own, words[offset + sibling * width :], words[free:])
            if count >= problem.min_count:
                if n_rows == len(found) or (2 << size) - size - 2 > problem.limit:  # its subsets alone are too many
                    return _TOO_MANY
                found[n_rows, PARENT], found[n_rows, COUNT] = row, count
                found[n_rows, ITEM] = found[row + sibling, ITEM]
                n_rows, free = n_rows + 1, free + width
        size += 1
        rows[size], ends[size], offsets[size] = first_child, n_rows, first_free
    return n_rows
