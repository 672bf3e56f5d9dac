"""DBSCAN's three walks through the tree: to find the core rows, to join them, and to place the border rows.

The rows of a leaf walk together, nearest nodes first, and each drops out when it has nothing more to learn. No
neighbour is remembered beyond the leaf in which it was met.
"""

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intrinsics import count_ones, leading_zeros, stack_array
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH
from whyfit.learners.dbscan.groups import MIXED, NO_CORES, Groups, outside, review, root_of, unite
from whyfit.learners.dbscan.reach import Space, lowest, meet, near_box, occupied
from whyfit.learners.neighbors.tree import is_leaf, leaf_node

NOISE = 2**62  # after every cluster
_MOST_PENDING = 64  # twice the deepest tree
_ALL = (1 << WIDTH) - 1


@kernel
def weigh(
    space: Space, weight: Floats, plain: Ints, enough: float, totals: Floats, accompanied: Ints, start: int, stop: int
) -> None:
    """Add up the weight near each row until it is `enough`, and note those that have a neighbour.

    `plain` has each panel's set of rows that weigh 1.
    """
    spans = space.tree.spans
    pending, neighbours = stack_array(_MOST_PENDING, np.int64), stack_array(WIDTH, np.int64)
    for panel in range(start, stop):
        own = leaf_node(spans, panel)
        asking, n_pending = occupied(spans, own), _set_out(pending, own, False)
        while n_pending and asking:
            n_pending -= 1
            node, near = _unpacked(pending[n_pending])
            near = near_box(space, panel, near & asking, node)
            if near and not is_leaf(spans, node):
                n_pending = _descend(pending, n_pending, node, near, own)
            elif near:
                found, first = meet(space, panel, near, node, occupied(spans, node), neighbours), spans[node, 0]
                while found:
                    lane, found = lowest(found), found & (found - 1)
                    met, place = neighbours[lane], panel * WIDTH + lane
                    accompanied[panel] |= int(node != own or met != 1 << lane) << lane
                    totals[place] += count_ones(np.uint64(met & plain[first // WIDTH]))
                    met &= ~plain[first // WIDTH]
                    while met:
                        totals[place] += weight[first + lowest(met)]
                        met &= met - 1
                    asking &= ~(int(totals[place] >= enough) << lane)


@kernel
def join(space: Space, groups: Groups, start: int, stop: int) -> None:
    """Unite each core row with the core rows near it, in its own leaf and the earlier ones."""
    spans, parents = space.tree.spans, groups.parents
    pending, neighbours = stack_array(_MOST_PENDING, np.int64), stack_array(WIDTH, np.int64)
    for panel in range(start, stop):
        own, cores = leaf_node(spans, panel), groups.cores[panel]
        own_delegate, n_pending = review(groups, spans, own), _set_out(pending, own, True)
        while n_pending and cores:
            n_pending -= 1
            node, near = _unpacked(pending[n_pending])
            delegate = review(groups, spans, node)
            is_settled = min(delegate, own_delegate) >= 0 and root_of(parents, delegate) == root_of(
                parents, own_delegate
            )
            near = 0 if is_settled or delegate == NO_CORES else near_box(space, panel, near & cores, node)
            if delegate != MIXED and own_delegate == MIXED and near:
                near = outside(parents, panel, near, delegate)
            if near and not is_leaf(spans, node):
                n_pending = _descend(pending, n_pending, node, near, own)
            elif near:
                first = spans[node, 0]
                found = meet(space, panel, near, node, groups.cores[first // WIDTH], neighbours)
                if found:
                    _unite_all(parents, panel, found, first, neighbours, delegate != MIXED)
                    own_delegate = review(groups, spans, own)


@inlined
def _unite_all(parents: Ints, panel: int, found: int, first: int, neighbours: Ints, is_one_group: bool) -> None:
    """A row skips the neighbours that an earlier row shares with it, but for one."""
    joined = -1 if is_one_group else 0  # a set of the other leaf's rows that are in one group
    while found:
        lane, found = lowest(found), found & (found - 1)
        met = neighbours[lane]
        shared = met & joined
        needed = (met & ~joined) | (shared & -shared)
        joined = joined | met if shared else met
        while needed:
            unite(parents, panel * WIDTH + lane, first + lowest(needed))
            needed &= needed - 1


@kernel
def number(parents: Ints, core_places: Ints, labels: Ints) -> None:
    """Label the groups as they first appear in `core_places`."""
    n_clusters = 0
    for place in core_places:
        root = root_of(parents, place)
        if labels[root] == NOISE:
            labels[root], n_clusters = n_clusters, n_clusters + 1
        labels[place] = labels[root]


@kernel
def attach(space: Space, cores: Ints, loose: Ints, labels: Ints, least: Ints, start: int, stop: int) -> None:
    """Give each `loose` row the least label among the core rows near it. `least` is that under each node."""
    spans = space.tree.spans
    pending, neighbours = stack_array(_MOST_PENDING, np.int64), stack_array(WIDTH, np.int64)
    for panel in range(start, stop):
        own, own_labels = leaf_node(spans, panel), labels[panel * WIDTH :]
        n_pending = _set_out(pending, own, False) if loose[panel] else 0
        while n_pending:
            n_pending -= 1
            (node, near), improvable = _unpacked(pending[n_pending]), 0
            for lane in range(WIDTH):
                improvable |= int(own_labels[lane] > least[node]) << lane
            near = near_box(space, panel, near & improvable & loose[panel], node)
            if near and not is_leaf(spans, node):
                n_pending = _descend(pending, n_pending, node, near, own)
            elif near:
                first = spans[node, 0]
                found = meet(space, panel, near, node, cores[first // WIDTH], neighbours)
                while found:
                    lane, found = lowest(found), found & (found - 1)
                    while neighbours[lane]:
                        own_labels[lane] = min(own_labels[lane], labels[first + lowest(neighbours[lane])])
                        neighbours[lane] &= neighbours[lane] - 1


@inlined
def _set_out(pending: Ints, leaf: int, only_earlier: bool) -> int:
    """Stack the siblings along the path from the root, and then the leaf. Returns how many nodes that is."""
    n_pending = 0
    for height in range(62 - leading_zeros(np.uint64(leaf)), -1, -1):
        pending[n_pending] = _packed((leaf >> height) ^ 1, _ALL)
        n_pending += (leaf >> height) & 1 if only_earlier else 1
    pending[n_pending] = _packed(leaf, _ALL)
    return n_pending + 1


@inlined
def _descend(pending: Ints, n_pending: int, node: int, members: int, leaf: int) -> int:
    """Stack the node's children, with the one on the leaf's side on top."""
    is_after = int(node << leading_zeros(np.uint64(node)) > leaf << leading_zeros(np.uint64(leaf)))
    pending[n_pending] = _packed(2 * node + is_after, members)
    pending[n_pending + 1] = _packed(2 * node + 1 - is_after, members)
    return n_pending + 2


@inlined
def _packed(node: int, members: int) -> int:
    """A node and the set of rows that are to visit it, in one word."""
    return node << WIDTH | members


@inlined
def _unpacked(entry: int) -> tuple[int, int]:
    return entry >> WIDTH, entry & _ALL
