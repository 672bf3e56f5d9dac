"""A k-d tree whose leaves are panels of `pairwise.py`.

Node 1 is the root, node `i` has the children `2i` and `2i + 1`, and the second half of the nodes are the leaves. All
leaves but the last are full. A node is split along the column that varies most in a sample of its rows.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import inlined, kernel, spliced
from whyfit.core.lanes import WIDTH, largest, load
from whyfit.learners.pairwise import as_panels

_N_SAMPLED = 24
_ROWS_FOR_THREADS = 4000


class Tree(NamedTuple):
    order: Ints  # the row at each place
    spans: Ints  # (n_nodes, 2): each node's first place, and the one after its last
    panels: Array  # (n_leaves, n_columns, WIDTH)
    boxes: Array  # (n_nodes, 2, n_columns): the least and the greatest values

    @staticmethod
    def of(order: Ints, spans: Ints, arranged: Array) -> "Tree":
        """From what `arrange` gave and the rows in that order, which may have been moved, scaled and rounded."""
        tree = Tree(order, spans, as_panels(arranged), np.empty((len(spans), 2, arranged.shape[1]), arranged.dtype))
        _enclose(tree)
        return tree


def arrange(rows: Floats) -> tuple[Ints, Ints]:
    """The `order` and `spans` of a tree over contiguous rows."""
    n_leaves = -(-len(rows) // WIDTH)
    order, spans, values = np.arange(len(rows)), np.zeros((2 * n_leaves, 2), np.int64), np.empty(len(rows))
    _set_spans(spans, len(rows))

    def split(node: int, n_levels: int) -> None:
        _split_levels(rows, order, spans, node, n_levels, values, np.empty((2, rows.shape[1])))

    level = 0
    while len(rows) >> level > (_ROWS_FOR_THREADS if 2**level < threads.count() else 2**18):
        threads.each(lambda node: split(node, 1), range(2**level, 2 ** (level + 1)))
        level += 1
    threads.each(lambda node: split(node, n_leaves.bit_length()), range(2**level, 2 ** (level + 1)))
    return order, spans


def least_under(spans: Ints, values: Ints) -> Ints:
    """For each node, from a value for each place."""
    least = np.empty(len(spans), np.int64)
    _find_least(spans, values, least)
    return least


@inlined
def is_leaf(spans: Ints, node: int) -> bool:
    return 2 * node >= len(spans)


@inlined
def leaf_node(spans: Ints, panel: int) -> int:
    """The leaves of the deepest level hold the first panels, and those of the level above it the rest."""
    node = spans[0, 0] + panel
    return int(node if node < len(spans) else node - len(spans) // 2)


@kernel
def _set_spans(spans: Ints, n_rows: int) -> None:
    """There is no node 0: its entry names the leftmost leaf."""
    spans[0, 0] = 1
    while not is_leaf(spans, spans[0, 0]):
        spans[0, 0] *= 2
    for panel in range(len(spans) // 2):
        node = leaf_node(spans, panel)
        spans[node, 0], spans[node, 1] = panel * WIDTH, min((panel + 1) * WIDTH, n_rows)
    for node in range(len(spans) // 2 - 1, 0, -1):
        spans[node, 0], spans[node, 1] = spans[2 * node, 0], spans[2 * node + 1, 1]


@kernel
def _split_levels(
    rows: Floats, order: Ints, spans: Ints, top: int, n_levels: int, values: Floats, sums: Floats
) -> None:
    for level in range(n_levels):
        for node in range(top << level, min((top + 1) << level, len(spans) // 2)):
            start, stop = spans[node, 0], spans[node, 1]
            own, own_values = order[start:stop], values[start:stop]
            column = np.uint64(_widest(rows, own, sums))
            for place in range(len(own)):
                own_values[place] = rows[np.uint64(own[place]), column]
            _select(own_values, own, spans[2 * node, 1] - start)


@spliced
def _widest(rows: Floats, own: Ints, sums: Floats) -> int:
    origin, n_columns = rows[own[0]], rows.shape[1]
    for column in range(n_columns):
        sums[0, column] = sums[1, column] = 0.0
    for sampled in range(1, _N_SAMPLED):
        row = rows[own[sampled * len(own) // _N_SAMPLED]]
        for column in range(n_columns):
            gap = row[column] - origin[column]
            sums[0, column] += gap
            sums[1, column] += gap * gap
    widest, most = 0, 0.0
    for column in range(n_columns):
        spread = sums[1, column] - sums[0, column] ** 2 / _N_SAMPLED
        if spread > most:
            widest, most = column, spread
    return widest


@spliced
def _select(values: Floats, order: Ints, n_left: int) -> None:
    """Move the `n_left` least values to the front, and their rows with them."""
    start, stop = 0, len(values)
    while start < n_left < stop:
        size = stop - start
        drawn = np.int64(random_bits(start, stop)) * size >> 32
        a, b, c = values[start + drawn], values[start + size // 2], values[stop - 1 - drawn // 2]
        pivot = max(min(a, b), min(max(a, b), c))
        middle = start + _partition(values[start:stop], order[start:stop], pivot, False)
        if middle > n_left:
            stop = middle
        elif middle > start:
            start = middle
        else:  # the pivot is the least: pass over all its copies
            start += max(_partition(values[start:stop], order[start:stop], pivot, True), 1)


@inlined
def _partition(values: Floats, order: Ints, pivot: float, takes_equals: bool) -> int:
    n_left = np.uint64(0)
    for place in range(len(values)):
        value, row = values[place], order[place]
        values[place], order[place] = values[n_left], order[n_left]
        values[n_left], order[n_left] = value, row
        n_left += np.uint64(value <= pivot if takes_equals else value < pivot)
    return int(np.int64(n_left))


@kernel
def _enclose(tree: Tree) -> None:
    boxes = tree.boxes
    for node in range(len(boxes) - 1, 0, -1):
        for column in range(boxes.shape[2]):
            if is_leaf(tree.spans, node):
                lanes = load(tree.panels[tree.spans[node, 0] // WIDTH], column * WIDTH)
                boxes[node, 0, column], boxes[node, 1, column] = -largest(0 - lanes), largest(lanes)
            else:
                boxes[node, 0, column] = min(boxes[2 * node, 0, column], boxes[2 * node + 1, 0, column])
                boxes[node, 1, column] = max(boxes[2 * node, 1, column], boxes[2 * node + 1, 1, column])


@kernel
def _find_least(spans: Ints, values: Ints, least: Ints) -> None:
    for node in range(len(spans) - 1, 0, -1):
        below = values[spans[node, 0] : spans[node, 1]] if is_leaf(spans, node) else least[2 * node : 2 * node + 2]
        found = below[0]
        for value in below:
            found = min(found, value)
        least[node] = found
