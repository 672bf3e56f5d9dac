"""Distances and dot products between many rows and many others, a tile at a time.

One side is laid out in *panels* of `WIDTH` rows, column after column, so that a column of a panel is one load. A
*tile* sets a panel against `TILE` ordinary rows and stays in registers throughout. Distances are summed from
differences, so that close rows far from the origin lose nothing to cancellation.
"""

from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Floats, aligned
from whyfit.core.kernel import inlined
from whyfit.core.lanes import WIDTH, Lanes, absolute, filled, load, maximum

TILE = 4
PRODUCTS, SQUARES, SIZES, LARGEST = range(4)  # measures: a dot product, and three ways to total the differences


def centred(X: Array, centre: Floats, dtype: Any, scale: float = 1.0) -> Array:
    """`(X - centre) * scale`, rounded only afterwards. What the type cannot hold becomes infinite."""
    out, size = np.empty(X.shape, dtype), 2**15 // X.shape[1] + 1
    with np.errstate(over="ignore"):
        for first in range(0, len(X), size):
            out[first : first + size] = (X[first : first + size] - centre) * scale
    return out


def as_panels(rows: Array) -> Array:
    """`(n_panels, n_columns, WIDTH)`. Copies of the last row fill the last panel."""
    (n_full, n_left), n_columns = divmod(len(rows), WIDTH), rows.shape[1]
    panels = aligned(rows.dtype, n_full + (n_left > 0), n_columns, WIDTH)
    by_row = panels.transpose(0, 2, 1)
    by_row[:n_full] = rows[: n_full * WIDTH].reshape(n_full, WIDTH, n_columns)
    if n_left:
        by_row[-1, :n_left], by_row[-1, n_left:] = rows[-n_left:], rows[-1]
    return panels


@inlined
def include(measure: int, total: Lanes, lanes: Lanes, value: Any) -> Lanes:
    """A running total with one more column in it."""
    if measure == PRODUCTS:
        return total + lanes * value
    difference = lanes - value
    if measure == SQUARES:
        return total + difference * difference
    return total + absolute(difference) if measure == SIZES else maximum(absolute(difference), total)


@inlined
def tile(measure: int, panel: Array, rows: Array, first: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The panel against `rows[first : first + TILE]`; the last row stands for any beyond the end.

    Give `measure` as a constant, so that the loop holds no branch.
    """
    last = len(rows) - 1
    row_a, row_b = rows[first], rows[min(first + 1, last)]
    row_c, row_d = rows[min(first + 2, last)], rows[min(first + 3, last)]
    a = b = c = d = filled(panel, 0.0)
    for column in range(len(panel)):
        lanes = load(panel, column * WIDTH)
        a, b = include(measure, a, lanes, row_a[column]), include(measure, b, lanes, row_b[column])
        c, d = include(measure, c, lanes, row_c[column]), include(measure, d, lanes, row_d[column])
    return a, b, c, d
