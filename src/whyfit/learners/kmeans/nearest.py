"""The nearest centre of each row: found in float32, and again in float64 wherever rounding could have mattered."""

import math
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.core.intrinsics import add_in_any_order, prefetch, stack_array, trailing_zeros
from whyfit.core.kernel import helper, inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, bits, filled, load, maximum, store, where
from whyfit.learners.pairwise import SQUARES, TILE, include

FAR = 1e30  # float32 squared distances stop here
_ROUNDING = 2.0**-24
_UNDERFLOW = 1e-30
_MEDIAN_OF = 32  # rows at most


class Frame(NamedTuple):
    """Where float32 has most digits to spare: a row is seen as `(row - origin) * scale`."""

    origin: Floats
    scale: float  # a power of two

    @staticmethod
    def around(rows: Array) -> "Frame":
        """The origin is a median, which an outlier cannot drag away from all the other rows."""
        few = np.sort(rows[:: len(rows) // _MEDIAN_OF + 1], axis=0)
        origin = few[len(few) // 2].astype(np.float64)
        with np.errstate(all="ignore"):
            exponent = math.frexp(np.abs(rows - origin).max())[1]
        return Frame(origin, 2.0 ** -min(max(exponent, -500), 500))


@inlined
def distance(row: Array, centre: Floats) -> float:
    """Squared, in float64."""
    total = 0.0
    for column in range(len(centre)):
        gap = row[column] - centre[column]
        total = add_in_any_order(total, gap * gap)
    return total


@helper
def lay_out(X: Array, origin: Floats, scale: float, panel: Singles, norms: Floats) -> None:
    """Write up to `WIDTH` rows into a panel, and their squared lengths in the frame into `norms`."""
    for lane in range(WIDTH):
        norms[lane] = distance(X[min(lane, len(X) - 1)], origin) * scale * scale
    for column in range(len(origin)):
        level = origin[column]
        if len(X) == WIDTH:  # a constant count lets the compiler fill whole vectors
            for lane in range(WIDTH):
                panel[column, lane] = (X[lane, column] - level) * scale
        else:
            for lane in range(WIDTH):
                panel[column, lane] = (X[min(lane, len(X) - 1), column] - level) * scale


@inlined
def _rank(best: Lanes, second: Lanes, label: Lanes, offer: Lanes, centre: int) -> tuple[Lanes, Lanes, Lanes]:
    loser = maximum(offer, best)
    return (
        where(best > offer, offer, best),
        where(second > loser, loser, second),
        where(best > offer, filled(label, centre), label),
    )


@inlined
def squares(panel: Singles, rows: Singles, first: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """`pairwise.tile`, which also fetches its share of the next panel, so that memory and arithmetic overlap."""
    last, stride = len(rows) - 1, WIDTH * TILE // max(len(rows), 2 * TILE)
    row_a, row_b = rows[first], rows[min(first + 1, last)]
    row_c, row_d = rows[min(first + 2, last)], rows[min(first + 3, last)]
    a = b = c = d = filled(panel, 0.0)
    ahead = len(panel) * (WIDTH + first // TILE * stride)
    for column in range(len(panel)):
        prefetch(panel, ahead + column * stride)
        lanes = load(panel, column * WIDTH)
        a, b = include(SQUARES, a, lanes, row_a[column]), include(SQUARES, b, lanes, row_b[column])
        c, d = include(SQUARES, c, lanes, row_c[column]), include(SQUARES, d, lanes, row_d[column])
    return a, b, c, d


@helper
def label_panel(X: Array, panel: Singles, norms: Floats, centres: Floats, framed: Singles, labels: Singles) -> None:
    """The nearest centre of the panel's rows, which are `X`; the first of them where several tie."""
    k, n_columns = centres.shape
    best = second = filled(panel, FAR)
    label = filled(panel, 0.0)
    for first in range(0, k, TILE):
        a, b, c, d = squares(panel, framed, first)
        best, second, label = _rank(best, second, label, a, first)
        if first + 1 < k:
            best, second, label = _rank(best, second, label, b, first + 1)
        if first + 2 < k:
            best, second, label = _rank(best, second, label, c, first + 2)
        if first + 3 < k:
            best, second, label = _rank(best, second, label, d, first + 3)
    store(labels, 0, label)

    # A distance is off by its sum's rounding, and by 4 * rounding * sqrt(norm * distance) for that of the inputs.
    lead = second - best - second * (2 * (n_columns + 8) * _ROUNDING) - _UNDERFLOW
    is_sure = bits(lead > 0.0) & bits(lead * lead > load(norms, 0) * second * (10 * _ROUNDING) ** 2)
    doubts = ~is_sure & ((1 << len(X)) - 1)
    while doubts:
        lane, least = trailing_zeros(doubts), np.inf
        doubts &= doubts - 1
        for centre in range(k):
            offer = distance(X[lane], centres[centre])
            if offer < least:
                least, labels[lane] = offer, centre


@kernel
def assign_rows(
    X: Array, centres: Floats, framed: Singles, origin: Floats, scale: float, panel: Singles, labels: Ints, out: Floats
) -> None:
    """Each row's nearest centre and squared distance, with `panel` as room to work in."""
    norms, found = stack_array(WIDTH, np.float64), stack_array(WIDTH, np.float32)
    for first in range(0, len(X), WIDTH):
        rows = X[first : first + WIDTH]
        lay_out(rows, origin, scale, panel, norms)
        label_panel(rows, panel, norms, centres, framed, found)
        for lane in range(len(rows)):
            label = np.uint64(found[lane])
            labels[first + lane], out[first + lane] = label, distance(rows[lane], centres[label])


def search_ns(k: int, n_columns: int) -> float:
    """About how long one row's search takes."""
    return (k + 8) * (n_columns + 4) / 100
