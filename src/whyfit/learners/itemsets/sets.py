"""The frequent item sets, each linked to its subsets."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Ints
from whyfit.core.kernel import inlined, kernel
from whyfit.learners.itemsets.baskets import Baskets
from whyfit.learners.itemsets.search import COUNT, DEEPEST, ITEM, PARENT, search

MOST = 1_000_000  # item sets or rules: what a spreadsheet can still open


class TooMany(ValueError):
    """There are more item sets or rules than the limit. The message is which of the two."""


class Lattice(NamedTuple):
    """Sets by number, from the empty one. Items are numbered from the rarest, and ascend within a set."""

    counts: Ints
    starts: Ints  # of each set, in the next two
    members: Array
    without: Array  # the set that is left without this member
    last: Array  # each set's last member
    children: Array  # (n_sets, 2): the range of the sets that have one more member at the end


@dataclass(frozen=True)
class ItemSets:
    lattice: Lattice
    items: Ints  # the frequent items, from the rarest
    members: Baskets  # each set's items, by their own numbers


def least_count(support: float, n_baskets: int) -> int:
    """The fewest baskets that make up a share of `support`, whatever the product's rounding.

    >>> least_count(0.07, 100), least_count(0.071, 100)
    (7, 8)
    """
    count = math.ceil(support * n_baskets)
    return max(count - ((count - 1) / max(n_baskets, 1) >= support), 1)


def fit_itemsets(baskets: Baskets, min_count: int, max_size: int | None = None, limit: int = MOST) -> ItemSets:
    """All sets that `min_count` baskets hold. Raises `TooMany` once over `limit` have two items or more."""
    items = np.flatnonzero(baskets.counts >= max(min_count, 1))
    items = items[np.argsort(baskets.counts[items], kind="stable")]
    found = search(baskets.only(items), max(min_count, 1), max_size or DEEPEST, limit)
    if found is None:
        raise TooMany("item sets")
    starts, children = np.zeros(len(found) + 1, np.int64), np.zeros((len(found), 2), np.int32)
    _lay_out(found, starts, children)
    members, without = np.empty((2, starts[-1]), np.int32)
    lattice = Lattice(found[:, COUNT].astype(np.int64), starts, members, without, found[:, ITEM].copy(), children)
    _link(found, lattice)
    return ItemSets(lattice, items, Baskets(starts, items.astype(np.int32)[members], baskets.n_items))


@inlined
def extended(lattice: Lattice, own: int, item: int) -> int:
    """The frequent set that is `own` and a later `item`."""
    low, n_left = np.int64(lattice.children[own, 0]), lattice.children[own, 1] - lattice.children[own, 0]
    while n_left > 1:
        half = n_left >> 1
        low, n_left = low + half * (lattice.last[low + half] <= item), n_left - half
    return int(low)


@kernel
def _lay_out(found: Array, starts: Ints, children: Array) -> None:
    for own in range(1, len(found)):
        parent = found[own, PARENT]
        starts[own + 1] = starts[own] + starts[parent + 1] - starts[parent] + 1
        children[parent, 0], children[parent, 1] = children[parent, 0] or own, own + 1


@kernel
def _link(found: Array, lattice: Lattice) -> None:
    for own in range(1, len(found)):
        parent, item, place = found[own, PARENT], found[own, ITEM], lattice.starts[own]
        for inherited in range(lattice.starts[parent], lattice.starts[parent + 1]):
            lattice.members[place] = lattice.members[inherited]
            lattice.without[place] = extended(lattice, lattice.without[inherited], item)
            place += 1
        lattice.members[place], lattice.without[place] = item, parent
