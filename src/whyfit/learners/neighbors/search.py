"""Each query's nearest rows, by comparing it with all of them.

A float32 copy screens the pairs, a panel of queries at a time. Only a row that may beat a query's farthest neighbour
so far, rounding allowed for, is measured again in float64. So the result is exact; of ties, the first row wins.
"""

import math
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.core.intrinsics import add_in_any_order, trailing_zeros
from whyfit.core.kernel import helper, inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, bits, load
from whyfit.learners.neighbors.heap import FARTHEST, replace_farthest, sort
from whyfit.learners.pairwise import LARGEST, SIZES, SQUARES, TILE, as_panels, centred, tile

_ROUNDING = 2.0**-22  # four times that of float32
_CACHED_CELLS = 2**16  # of the rows, which all panels visit before the next are read
_PAIRS_AT_ONCE = 10**10  # times columns, between chances for Ctrl-C


class Index(NamedTuple):
    measure: int
    rows: Floats
    screen: Singles  # (rows - centre) * scale
    centre: Floats
    scale: float

    @staticmethod
    def of(rows: Floats, measure: int) -> "Index":
        sample = rows[:: len(rows) // 256 + 1]
        centre = sample[len(sample) // 2].copy()
        scale = 2.0 ** -min(max(math.frexp(float(np.abs(sample / 2 - centre / 2).max()))[1], -400), 400)
        return Index(measure, rows, centred(rows, centre, np.float32, scale), centre, scale)

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """`(n_queries, k)` totals of the measure, ascending, and rows. `queries` is contiguous, and as wide."""
        distances, places = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.int64)
        size = (min(_PAIRS_AT_ONCE // self.rows.size, 2**20 // self.rows.shape[1]) // WIDTH + 1) * WIDTH

        def work(start: int, stop: int) -> None:
            for first in range(start * WIDTH, min(stop * WIDTH, len(queries)), size):
                own = slice(first, min(first + size, stop * WIDTH))
                panels = as_panels(centred(queries[own], self.centre, np.float32, self.scale))
                bounds, slack = np.empty((2, len(panels) * WIDTH), np.float32)
                _search(self, queries[own], panels, bounds, slack, distances[own], places[own])

        threads.for_blocks(work, -(-len(queries) // WIDTH), 0.25 * self.rows.size + 3000 * k)
        return distances, places


@kernel
def _search(
    index: Index, queries: Floats, panels: Singles, bounds: Singles, slack: Singles, distances: Floats, places: Ints
) -> None:
    n_rows, n_columns = index.rows.shape
    for query in range(len(bounds)):  # the lanes that hold no query let nothing through
        size = 1e-15
        for column in range(n_columns):
            size += abs(panels[query // WIDTH, column, query % WIDTH])
        bounds[query], slack[query] = np.inf if query < len(queries) else -1.0, _ROUNDING * size
    n_cached = (_CACHED_CELLS // n_columns // TILE + 1) * TILE
    for start in range(0, n_rows, n_cached):
        for panel in range(len(panels)):
            for first in range(start, min(start + n_cached, n_rows), TILE):
                if index.measure == SQUARES:
                    a, b, c, d = tile(SQUARES, panels[panel], index.screen, first)
                elif index.measure == SIZES:
                    a, b, c, d = tile(SIZES, panels[panel], index.screen, first)
                else:
                    a, b, c, d = tile(LARGEST, panels[panel], index.screen, first)
                bound = load(bounds, panel * WIDTH)
                hits = _within(a, bound), _within(b, bound), _within(c, bound), _within(d, bound)
                if hits[0] | hits[1] | hits[2] | hits[3]:
                    for row in range(first, min(first + TILE, n_rows)):
                        _admit(index, row, hits[row - first], panel * WIDTH, queries, bounds, slack, distances, places)
    for query in range(len(queries)):
        sort(distances[query], places[query])


@inlined
def _within(totals: Lanes, bounds: Lanes) -> int:
    """A bit for each total that is not above its bound; an overflow that gave NaN counts."""
    return int(bits(totals > bounds) ^ ((1 << WIDTH) - 1))


@helper
def _admit(
    index: Index, row: int, hits: int, first_query: int, queries: Floats, bounds: Singles, slack: Singles,
    distances: Floats, places: Ints,
) -> None:  # fmt: skip
    while hits:
        query, hits = first_query + trailing_zeros(np.uint64(hits)), hits & (hits - 1)
        if query >= len(queries):
            return
        own, distance = distances[query], _exact(index.measure, queries[query], index.rows[row])
        if distance < own[0] or row < len(own):
            replace_farthest(own, places[query], min(distance, FARTHEST), row)
            reach = index.scale * (math.sqrt(own[0]) if index.measure == SQUARES else own[0])
            reach = (reach + slack[query]) * (1 + _ROUNDING * (queries.shape[1] + 2))
            bounds[query] = -1.0 if own[0] == 0 else reach * reach if index.measure == SQUARES else reach


@inlined
def _exact(measure: int, query: Array, row: Array) -> float:
    total = 0.0
    if measure == LARGEST:
        for column in range(len(row)):
            total = max(total, abs(query[column] - row[column]))
        return total
    for column in range(len(row)):
        gap = query[column] - row[column]
        total = add_in_any_order(total, gap * gap if measure == SQUARES else abs(gap))
    return total
