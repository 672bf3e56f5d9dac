"""Each query's nearest rows, by descending a k-d tree. The result is exact; of ties, the first row wins.

The boxes are laid out in panels too, so one step measures `WIDTH` descendants of a node and goes down several levels.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.intrinsics import leading_zeros, stack_array, trailing_zeros
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, bits, filled, load, maximum, store, where
from whyfit.learners.neighbors.heap import FARTHEST, is_beyond, replace_farthest, sort
from whyfit.learners.neighbors.tree import Tree, arrange, least_under
from whyfit.learners.pairwise import as_panels, include

_LEVELS_AT_ONCE = WIDTH.bit_length() - 1
_MOST_PENDING = 8 * WIDTH
_QUERIES_AT_ONCE = 2048  # between chances for Ctrl-C
_QUERIES_TO_ARRANGE = 1000  # so that each finds the leaves of the one before in the cache


class TreeIndex(NamedTuple):
    measure: int
    tree: Tree
    lows: Floats  # the boxes, in panels
    highs: Floats
    earliest: Ints  # the first row under each node, so that a query need not visit all copies of its neighbour

    @staticmethod
    def of(rows: Floats, measure: int) -> "TreeIndex":
        order, spans = arrange(rows)
        tree = Tree.of(order, spans, rows.take(order, axis=0))
        lows, highs = as_panels(tree.boxes[:, 0]), as_panels(tree.boxes[:, 1])
        return TreeIndex(measure, tree, lows, highs, least_under(spans, order))

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """As `search.Index.nearest`."""
        distances, places = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.int64)
        order = arrange(queries)[0] if len(queries) >= _QUERIES_TO_ARRANGE else np.arange(len(queries))
        size = min(max(len(queries) // (4 * threads.count()), 128), _QUERIES_AT_ONCE)
        runs = [order[first : first + size] for first in range(0, len(queries), size)]
        threads.each(lambda run: _search(self, queries, run, distances, places), runs)
        return distances, places


@kernel
def _search(index: TreeIndex, queries: Floats, run: Ints, distances: Floats, places: Ints) -> None:
    pending, gaps = stack_array(_MOST_PENDING, np.int64), stack_array(_MOST_PENDING, np.float64)
    totals, spans = stack_array(WIDTH, np.float64), index.tree.spans
    for position in run:
        query, own, own_places = queries[position], distances[position], places[position]
        pending[0], gaps[0], n_pending = 1, 0.0, 1
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            if not is_beyond(own[0], own_places[0], gaps[n_pending], index.earliest[node]):
                continue
            height = leading_zeros(np.uint64(node)) - leading_zeros(np.uint64(len(spans) // 2))
            if not height:  # the deepest level that is full: a node has one leaf or two
                for first in range(spans[node, 0], spans[node, 1], WIDTH):
                    _visit(index, first, query, totals, own, own_places)
                continue
            n_levels = (height - 1) % _LEVELS_AT_ONCE + 1
            panel, first_lane = divmod(node << n_levels, WIDTH)
            hits = _up_to(_to_boxes(index, panel, query), own[0], 1 << n_levels, first_lane, totals)
            n_pending = _stack(index.earliest, panel, hits, totals, pending, gaps, n_pending)
        sort(own, own_places)


@inlined
def _to_boxes(index: TreeIndex, panel: int, query: Floats) -> Lanes:
    lows, highs, lanes = index.lows[panel], index.highs[panel], filled(query, 0.0)
    for column in range(len(query)):
        below, above = load(lows, column * WIDTH) - query[column], query[column] - load(highs, column * WIDTH)
        lanes = include(index.measure, lanes, maximum(below, maximum(above, 0.0)), 0.0)
    return lanes


@inlined
def _up_to(lanes: Lanes, bound: float, n_lanes: int, first_lane: int, totals: Floats) -> int:
    """A bit for each of some lanes that is not above the bound. All are stored in `totals`."""
    lanes = where(lanes <= FARTHEST, lanes, filled(lanes, FARTHEST))
    store(totals, 0, lanes)
    return int(bits(lanes <= bound) & ((1 << n_lanes) - 1) << first_lane)


@inlined
def _stack(earliest: Ints, panel: int, hits: int, totals: Floats, pending: Ints, gaps: Floats, n_pending: int) -> int:
    """Add the nodes that were hit, with the nearest on top, and return how many are now pending."""
    if not hits:
        return n_pending
    nearest, hits = trailing_zeros(np.uint64(hits)), hits & (hits - 1)
    own = earliest[panel * WIDTH :]
    while hits:
        lane, hits = trailing_zeros(np.uint64(hits)), hits & (hits - 1)
        if is_beyond(totals[nearest], own[nearest], totals[lane], own[lane]):
            lane, nearest = nearest, lane
        pending[n_pending], gaps[n_pending] = panel * WIDTH + lane, totals[lane]
        n_pending += 1
    pending[n_pending], gaps[n_pending] = panel * WIDTH + nearest, totals[nearest]
    return n_pending + 1


@inlined
def _visit(index: TreeIndex, first: int, query: Floats, totals: Floats, distances: Floats, places: Ints) -> None:
    panel, lanes = index.tree.panels[first // WIDTH], filled(query, 0.0)
    for column in range(len(query)):
        lanes = include(index.measure, lanes, load(panel, column * WIDTH), query[column])
    hits = _up_to(lanes, distances[0], min(WIDTH, len(index.tree.order) - first), 0, totals)
    while hits:
        lane, hits = trailing_zeros(np.uint64(hits)), hits & (hits - 1)
        if is_beyond(distances[0], places[0], totals[lane], index.tree.order[first + lane]):
            replace_farthest(distances, places, totals[lane], index.tree.order[first + lane])
