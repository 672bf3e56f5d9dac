"""Which rows of one leaf are within `eps` of a node's box, and of which rows of another leaf.

A set of a leaf's rows is a word with a bit for each. A float32 copy decides nearly all pairs; one that rounding could
tip is measured again as scikit-learn's trees measure it, in float64, column by column.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.intrinsics import count_ones, trailing_zeros
from whyfit.core.kernel import helper, inlined
from whyfit.core.lanes import WIDTH, Lanes, bits, filled, load, maximum
from whyfit.learners.neighbors.tree import Tree, arrange
from whyfit.learners.pairwise import LARGEST, SIZES, SQUARES, TILE, centred, include

_COLUMNS_AT_ONCE = 16
_MOST_DOUBT = 2.0**-7  # of eps; where float32 would blur more, the copy is float64


class Space(NamedTuple):
    tree: Tree
    screen: Array  # the tree's rows, by place
    rows: Floats  # as given
    measure: int
    n_cheap_pairs: int  # so many are compared without first asking whether their box is near
    scale: float  # a power of two
    limit: float  # on a pair's total, once scaled
    surely: float  # a screened total up to here is within the limit,
    perhaps: float  # and one above here is not

    @staticmethod
    def of(rows: Floats, eps: float, measure: int) -> "Space":
        order, spans = arrange(rows)
        arranged, n_columns = rows.take(order, axis=0), rows.shape[1]
        scale = 2.0 ** -min(max(math.frexp(eps)[1], -1000), 1000)
        screen = centred(arranged, arranged[len(rows) // 2], np.float32, scale)
        n_summed = {SQUARES: math.sqrt(n_columns), SIZES: n_columns, LARGEST: 1}[measure]
        doubt = 2.0**-22 * (float(max(screen.max(), -screen.min())) * n_summed + n_columns + 2)
        if doubt > _MOST_DOUBT:
            screen, scale, doubt = arranged, 1.0, 2.0**-50 * (n_columns + 2) * eps
        reaches = eps * scale, max(eps * scale - doubt, 0.0), eps * scale + doubt
        limits = (reach * reach if measure == SQUARES else reach for reach in reaches)
        n_cheap_pairs = max(n_columns - 12, 0) * WIDTH  # the more columns, the less a box rules out
        return Space(Tree.of(order, spans, screen), screen, rows, measure, n_cheap_pairs, scale, *limits)


@inlined
def lowest(members: int) -> int:
    """The first of a set that is not empty."""
    return int(trailing_zeros(np.uint64(members)))


@inlined
def occupied(spans: Ints, leaf: int) -> int:
    """The set of all a leaf's rows."""
    return int((1 << (spans[leaf, 1] - spans[leaf, 0])) - 1)


@inlined
def near_box(space: Space, panel: int, asking: int, node: int) -> int:
    """The `asking` rows of the panel that may have a neighbour under the node."""
    n_pairs = count_ones(np.uint64(asking)) * (space.tree.spans[node, 1] - space.tree.spans[node, 0])
    if n_pairs <= space.n_cheap_pairs:
        return asking
    own, box = space.tree.panels[panel], space.tree.boxes[node]
    if space.measure == SQUARES:
        totals = _to_box(SQUARES, own, box)
    elif space.measure == SIZES:
        totals = _to_box(SIZES, own, box)
    else:
        totals = _to_box(LARGEST, own, box)
    return int(asking & bits(totals <= space.perhaps))


@inlined
def _to_box(measure: int, panel: Array, box: Array) -> Lanes:
    totals = filled(panel, 0.0)
    for column in range(len(panel)):
        lanes = load(panel, column * WIDTH)
        totals = include(measure, totals, maximum(lanes - box[1, column], maximum(box[0, column] - lanes, 0.0)), 0.0)
    return totals


@helper
def meet(space: Space, panel: int, asking: int, leaf: int, among: int, neighbours: Ints) -> int:
    """The `asking` rows of the panel that have neighbours `among` the leaf's rows. Sets their `neighbours`."""
    first, other_first = panel * WIDTH, space.tree.spans[leaf, 0]
    other, screen, found = space.tree.panels[other_first // WIDTH], space.screen[first:], 0
    while asking:
        a, asking = _take(asking, 0)
        b, asking = _take(asking, a)
        c, asking = _take(asking, b)
        d, asking = _take(asking, c)
        lanes, rows = (a, b, c, d), (screen[a], screen[b], screen[c], screen[d])
        if space.measure == SQUARES:
            totals = _tile(SQUARES, other, rows, space.perhaps)
        elif space.measure == SIZES:
            totals = _tile(SIZES, other, rows, space.perhaps)
        else:
            totals = _tile(LARGEST, other, rows, space.perhaps)
        possible = _up_to(totals, space.perhaps)
        if not (possible[0] | possible[1] | possible[2] | possible[3]) & among:
            continue
        certain = _up_to(totals, space.surely)
        for each in range(TILE):
            near, doubtful = certain[each] & among, possible[each] & ~certain[each] & among
            while doubtful:
                lane, doubtful = _take(doubtful, 0)
                near |= int(_is_within(space, first + lanes[each], other_first + lane)) << lane
            neighbours[lanes[each]] = near
            found |= int(near != 0) << lanes[each]
    return found


@inlined
def _take(members: int, otherwise: int) -> tuple[int, int]:
    """The first of a set, and the rest."""
    return lowest(members) if members else otherwise, members & (members - 1)


@inlined
def _tile(measure: int, panel: Array, rows: Any, limit: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """As `pairwise.tile`, for any four rows; but it gives up once all totals are over the limit."""
    a = b = c = d = filled(panel, 0.0)
    for first in range(0, len(panel), _COLUMNS_AT_ONCE):
        if first and not bits(a <= limit) | bits(b <= limit) | bits(c <= limit) | bits(d <= limit):
            break
        for column in range(np.uint64(first), np.uint64(min(first + _COLUMNS_AT_ONCE, len(panel)))):
            lanes = load(panel, np.int64(column) * WIDTH)
            a, b = include(measure, a, lanes, rows[0][column]), include(measure, b, lanes, rows[1][column])
            c, d = include(measure, c, lanes, rows[2][column]), include(measure, d, lanes, rows[3][column])
    return a, b, c, d


@inlined
def _up_to(totals: Any, limit: float) -> tuple[int, int, int, int]:
    return bits(totals[0] <= limit), bits(totals[1] <= limit), bits(totals[2] <= limit), bits(totals[3] <= limit)


@inlined
def _is_within(space: Space, place: int, other_place: int) -> bool:
    row, other, total = space.rows[space.tree.order[place]], space.rows[space.tree.order[other_place]], 0.0
    for column in range(len(row)):
        gap = abs(row[column] - other[column]) * space.scale
        term = min(gap * gap if space.measure == SQUARES else gap, 1.7e308)  # `min` keeps the sum from being fused
        total = max(total, term) if space.measure == LARGEST else total + term
    return total <= space.limit
