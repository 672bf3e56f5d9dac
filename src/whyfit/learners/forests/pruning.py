"""Cost-complexity pruning (Breiman et al. 1984): the subtree with the least `impurity + alpha * leaves`."""

import heapq

import numpy as np

from whyfit.core.arrays import Floats, Mask, Records
from whyfit.core.kernel import kernel
from whyfit.learners.forests.model import Tree


def pruned(tree: Tree, alpha: float) -> Tree:
    nodes, profits, is_kept = tree.nodes.copy(), np.zeros(len(tree.nodes)), np.zeros(len(tree.nodes), bool)
    profits[tree.splits] = tree.gains() - alpha * (1 + 1e-9)  # an alpha from `pruning_path` cuts its own branch
    _cut(nodes, profits, is_kept)
    nodes = nodes[is_kept]
    nodes["left"] = (is_kept.cumsum() - 1)[nodes["left"]]
    return Tree(nodes, tree.values[is_kept], tree.facts[is_kept])


@kernel
def _cut(nodes: Records, profits: Floats, is_kept: Mask) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        left = np.int64(nodes[node].left)
        if left:
            profits[node] = max(profits[node] + profits[left] + profits[left + 1], 0.0)
            nodes[node].left = left if profits[node] else 0
    is_kept[0] = True
    for node in range(len(nodes)):
        if is_kept[node] and nodes[node].left:
            is_kept[nodes[node].left] = is_kept[nodes[node].left + 1] = True


def pruning_path(tree: Tree) -> tuple[Floats, Floats]:
    """Each alpha at which a branch falls, from 0, and the leaves' total impurity after it.

    A split falls together with those groups of splits below it that gain more on average than it does.
    """
    groups: dict[int, list[tuple[float, int]]] = {}  # below each node, a heap of (-mean gain, splits)
    left_of, splits = tree.nodes["left"].tolist(), tree.splits.tolist()
    for node, gain in zip(reversed(splits), tree.gains()[::-1].tolist(), strict=True):
        smaller, below = sorted((groups.pop(left_of[node] + side, []) for side in (0, 1)), key=len)
        for group in smaller:
            heapq.heappush(below, group)
        size = 1
        while below and -below[0][0] > gain / size:
            negated, more = heapq.heappop(below)
            gain, size = gain - negated * more, size + more
        heapq.heappush(below, (-gain / size, size))
        groups[node] = below
    negated_alphas, sizes = np.array([(0.0, 0), *sorted(groups.get(0, []), reverse=True)]).T
    alphas = np.abs(negated_alphas)
    of_leaves = tree.facts[tree.nodes["left"] == 0]
    return alphas, np.average(of_leaves["impurity"], weights=of_leaves["weight"]) + np.cumsum(alphas * sizes)
