"""A matrix's rows, dense or sparse, for kernels that take one at a time."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from whyfit.core.arrays import Array, Floats, Ints, Matrix
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import inlined


class Lines(NamedTuple):
    values: Floats
    places: Array  # uint32: where in its line each value stands; empty if the lines are dense
    starts: Ints

    @staticmethod
    def of(matrix: Matrix, shift: Floats | None = None) -> "Lines":
        """`shift` is taken from each line of a dense matrix."""
        if sparse.issparse(matrix):
            rows = matrix.tocsr()
            return Lines(
                np.require(rows.data, np.float64, ["C", "W"]),
                rows.indices.astype(np.uint32),
                rows.indptr.astype(np.int64),
            )
        values = (
            np.require(matrix, np.float64, ["C", "W"])
            if shift is None
            else np.subtract(matrix, shift[:, None], order="C")
        )
        return Lines(values.ravel(), np.empty(0, np.uint32), np.arange(len(values) + 1) * values.shape[1])


@inlined
def dot(lines: Lines, line: int, vector: Floats) -> float:
    start, stop = lines.starts[line], lines.starts[line + 1]
    values, places, total = lines.values[start:stop], lines.places[start:stop], 0.0
    if len(lines.places):
        for i in range(len(values)):
            total += values[i] * vector[places[i]]
    else:
        for i in range(len(values)):
            total = add_in_any_order(total, values[i] * vector[i])
    return total


@inlined
def add(lines: Lines, line: int, factor: float, scales: Floats, vector: Floats) -> None:
    """`vector += factor * scales * line`"""
    start, stop = lines.starts[line], lines.starts[line + 1]
    values, places = lines.values[start:stop], lines.places[start:stop]
    if len(lines.places):
        for i in range(len(values)):
            vector[places[i]] += factor * scales[places[i]] * values[i]
    else:
        for i in range(len(values)):
            vector[i] += factor * scales[i] * values[i]


@inlined
def shrink(value: float, amount: float, is_positive: bool) -> float:
    """Move `value` towards 0 by `amount`, and not past it."""
    return max(value - amount, 0.0) + (0.0 if is_positive else min(value + amount, 0.0))
