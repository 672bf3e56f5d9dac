"""How often items share a list, one item at a time, and the strongest few of such sums."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.core.errors import check_whole
from whyfit.core.kernel import helper, inlined
from whyfit.learners.lists import Lists, Members
from whyfit.learners.neighbors import heap

_MOST_VISITS = 1_000_000_000  # to a pair of items in one list
_SHORTEST_PIECE = 16
_ITEMS_AT_ONCE = 256


class Company(NamedTuple):
    """Lists by user and by item, as kernels see them."""

    starts: Ints
    items: Members
    item_starts: Ints
    users: Members
    weights: Singles  # of each user

    @staticmethod
    def of(lists: Lists, damping: float) -> "Company":
        """A list weighs `size ** -damping`. The longest are dealt at random into pieces, to bound the work."""
        sizes, longest = lists.sizes, int(lists.sizes.max(initial=0))
        while longest > _SHORTEST_PIECE and sizes @ np.minimum(sizes, longest) > _MOST_VISITS:
            longest = int(0.9 * longest)
        n_pieces = np.maximum(-(-sizes // max(longest, 1)), 1)
        pieces = lists.owners
        if n_pieces.max(initial=1) > 1:
            draws = np.random.default_rng(0).integers(2**31, size=len(pieces), dtype=np.int32)
            pieces = (n_pieces.cumsum() - n_pieces).astype(np.int32)[pieces] + draws % n_pieces.astype(np.int32)[pieces]
            lists = Lists.of(pieces, lists.members, lists.values, int(n_pieces.sum()), lists.n_members)
        by_item = Lists.of(lists.members, lists.owners, lists.values, lists.n_members, lists.n_owners)
        weights = np.maximum(np.repeat(sizes / n_pieces, n_pieces), 1) ** -damping
        return Company(lists.starts, lists.members, by_item.starts, by_item.members, weights.astype(np.float32))


class Tally(NamedTuple):
    """One thread's room to add up an item's links, and to rank them."""

    sums: Singles  # (n_items,), zero between items
    met: Members  # the items whose sum is not zero
    weakness: Floats  # (n_links,): a heap
    kept: Ints


def strongest(n_items: int, n_links: int, fill: Callable[[Tally, int, Members, Singles], object]) -> Lists:
    """Links, strongest first. `fill(tally, first, members, values)` writes a row for each item from `first`."""
    check_whole("n_links", n_links, 1)

    def block(first: int) -> tuple[Ints, Members, Singles]:
        shape = min(_ITEMS_AT_ONCE, n_items - first), min(n_links, max(n_items, 1))
        members, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        sums, met = np.zeros(n_items, np.float32), np.empty(n_items + 1, np.int32)
        fill(Tally(sums, met, np.empty(shape[1]), np.empty(shape[1], np.int64)), first, members, values)
        is_link = values != 0
        return is_link.sum(axis=1), members[is_link], values[is_link]

    parts: list[Array] = [
        np.concatenate(part) for part in zip(*threads.each(block, range(0, n_items or 1, _ITEMS_AT_ONCE)), strict=True)
    ]
    return Lists(np.append(0, parts[0].cumsum()), parts[1], parts[2], n_items)


@inlined
def meet(tally: Tally, n_met: int, other: int, weight: float) -> int:
    """Add a positive weight to `other`, and return the new count of items met."""
    before = tally.sums[np.uint32(other)]
    tally.met[np.uint64(n_met)], tally.sums[np.uint32(other)] = other, before + weight
    return n_met + int(before == 0)


@helper
def tally_company(company: Company, item: int, tally: Tally) -> int:
    """Add up the weights of the lists that each other item shares with `item`. Returns how many were met."""
    n_met = 0
    for user in company.users[company.item_starts[item] : company.item_starts[item + 1]]:
        weight = company.weights[user]
        for other in company.items[company.starts[user] : company.starts[user + 1]]:
            n_met = meet(tally, n_met, other, weight)
    return n_met


@helper
def keep_strongest(tally: Tally, n_met: int, item: int, members: Members, values: Singles) -> None:
    """Write the sums of largest size, but not the item's own, and clear the tally."""
    weakness, kept = tally.weakness, tally.kept
    for place in range(len(kept)):
        weakness[place], kept[place] = 0.0, -1
    for other in tally.met[:n_met]:
        if other != item and heap.is_beyond(weakness[0], kept[0], -abs(tally.sums[other]), other):
            heap.replace_farthest(weakness, kept, -abs(tally.sums[other]), other)
    heap.sort(weakness, kept)
    for place, other in enumerate(kept):
        if other >= 0:
            members[place], values[place] = other, tally.sums[other]
    for other in tally.met[:n_met]:
        tally.sums[other] = 0
