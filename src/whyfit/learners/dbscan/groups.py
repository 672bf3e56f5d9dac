"""Core rows in groups: a union-find that threads share without locks, and what it says of whole nodes.

All that is stored here stays true once it is, so a thread that reads an old value only does needless work.
"""

from typing import NamedTuple

from whyfit.core.arrays import Ints
from whyfit.core.intrinsics import atomic_load, atomic_store, compare_and_swap
from whyfit.core.kernel import inlined
from whyfit.core.lanes import WIDTH
from whyfit.learners.dbscan.reach import lowest
from whyfit.learners.neighbors.tree import is_leaf

NO_CORES, MIXED = -1, -2


class Groups(NamedTuple):
    cores: Ints  # the set of them in each panel
    parents: Ints  # of each place; never a later one
    delegates: Ints  # for each node, a place in the group of all its core rows; or NO_CORES; or MIXED


@inlined
def root_of(parents: Ints, place: int) -> int:
    parent = atomic_load(parents, place)
    while True:
        above = atomic_load(parents, parent)
        if above == parent:
            return int(parent)
        atomic_store(parents, place, above)
        place, parent = parent, above


@inlined
def unite(parents: Ints, place: int, other: int) -> None:
    while True:
        place, other = root_of(parents, place), root_of(parents, other)
        if place == other or compare_and_swap(parents, max(place, other), max(place, other), min(place, other)):
            return


@inlined
def outside(parents: Ints, panel: int, members: int, delegate: int) -> int:
    """Those of the panel's `members` that are not yet in the delegate's group."""
    root, others = root_of(parents, delegate), 0
    while members:
        lane, members = lowest(members), members & (members - 1)
        others |= int(root_of(parents, panel * WIDTH + lane) != root) << lane
    return others


@inlined
def review(groups: Groups, spans: Ints, node: int) -> int:
    """The node's delegate, after a new look at its rows or its children if it had none."""
    delegate = int(groups.delegates[node])
    if delegate != MIXED:
        return delegate
    if is_leaf(spans, node):
        panel = spans[node, 0] // WIDTH
        cores = groups.cores[panel]
        delegate = root_of(groups.parents, panel * WIDTH + lowest(cores)) if cores else NO_CORES
        while cores:
            if root_of(groups.parents, panel * WIDTH + lowest(cores)) != delegate:
                return MIXED
            cores &= cores - 1
    else:
        left, right = groups.delegates[2 * node], groups.delegates[2 * node + 1]
        if min(left, right) == MIXED:
            return MIXED
        if min(left, right) >= 0 and root_of(groups.parents, left) != root_of(groups.parents, right):
            return MIXED
        delegate = max(left, right)
    groups.delegates[node] = delegate
    return delegate
