"""Each query's nearest rows, by descending a k-d tree. The result is exact; of ties, the first row wins."""

from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.intrinsics import stack_array, trailing_zeros
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, bits, filled, load, store
from whyfit.learners.neighbors.heap import FARTHEST, is_beyond, replace_farthest, sort
from whyfit.learners.neighbors.tree import MOST_PENDING, Tree, arrange, is_leaf, least_under
from whyfit.learners.pairwise import SIZES, SQUARES, include

_QUERIES_AT_ONCE = 2048  # between chances for Ctrl-C


class TreeIndex(NamedTuple):
    measure: int
    tree: Tree
    earliest: Ints  # the first row under each node, so that a query need not visit all copies of its neighbour

    @staticmethod
    def of(rows: Floats, measure: int) -> "TreeIndex":
        order, spans = arrange(rows)
        return TreeIndex(measure, Tree.of(order, spans, rows.take(order, axis=0)), least_under(spans, order))

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`(n_queries, k)` distances, ascending, and rows. `queries` is contiguous, and as wide as the rows."""
        distances, places = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.int64)
        size = min(max(len(queries) // (4 * threads.count()), 128), _QUERIES_AT_ONCE)
        runs = [slice(first, first + size) for first in range(0, len(queries), size)]
        threads.each(lambda own: _search(self, queries[own], distances[own], places[own]), runs)
        return np.sqrt(distances, out=distances) if self.measure == SQUARES else distances, places


@kernel
def _search(index: TreeIndex, queries: Floats, distances: Floats, places: Ints) -> None:
    pending, gaps = stack_array(MOST_PENDING, np.int64), stack_array(MOST_PENDING, np.float64)
    totals = stack_array(WIDTH, np.float64)
    for position in range(len(queries)):
        query, own, own_places = queries[position], distances[position], places[position]
        pending[0], gaps[0], n_pending = 1, 0.0, 1
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            if not is_beyond(own[0], own_places[0], gaps[n_pending], index.earliest[node]):
                continue
            if is_leaf(index.tree.spans, node):
                _visit(index, node, query, totals, own, own_places)
                continue
            left, right = _to_box(index, 2 * node, query), _to_box(index, 2 * node + 1, query)
            is_right_first = is_beyond(left, index.earliest[2 * node], right, index.earliest[2 * node + 1])
            pending[n_pending], gaps[n_pending] = 2 * node + 1 - is_right_first, max(left, right)
            pending[n_pending + 1], gaps[n_pending + 1] = 2 * node + is_right_first, min(left, right)
            n_pending += 2
        sort(own, own_places)


@inlined
def _to_box(index: TreeIndex, node: int, query: Floats) -> float:
    box, total = index.tree.boxes[node], 0.0
    for column in range(len(query)):
        gap = query[column] - min(max(query[column], box[0, column]), box[1, column])
        if index.measure == SQUARES:
            total += gap * gap
        else:
            total = total + abs(gap) if index.measure == SIZES else max(total, abs(gap))
    return total if total < FARTHEST else FARTHEST


@inlined
def _visit(index: TreeIndex, leaf: int, query: Floats, totals: Floats, distances: Floats, places: Ints) -> None:
    first, stop = index.tree.spans[leaf, 0], index.tree.spans[leaf, 1]
    panel, lanes = index.tree.panels[first // WIDTH], filled(totals, 0.0)
    for column in range(len(query)):
        lanes = include(index.measure, lanes, load(panel, column * WIDTH), query[column])
    hits = ~bits(lanes > distances[0]) & ((1 << (stop - first)) - 1)
    store(totals, 0, lanes)
    while hits:
        lane, hits = trailing_zeros(np.uint64(hits)), hits & (hits - 1)
        distance, row = totals[lane] if totals[lane] < FARTHEST else FARTHEST, index.tree.order[first + lane]
        if is_beyond(distances[0], places[0], distance, row):
            replace_farthest(distances, places, distance, row)
