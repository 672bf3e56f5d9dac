"""The kernel function, here called a similarity to keep it apart from compiled kernels, and sums of its values."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Matrix, aligned
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, exp2, filled, load, maximum, store
from whyfit.core.moments import moments_by_group
from whyfit.core.products import Rows
from whyfit.learners.pairwise import PRODUCTS, SQUARES, TILE, as_panels, tile

Kind = Literal["linear", "poly", "rbf"]
MAX_DEGREE = 1000

_SPARSE_CELLS = 2**20
_GAUSSIAN = -1  # in place of a degree
_LEAST_EXPONENT = -80.0  # of two: as good as zero, yet far above the subnormal numbers, which are slow


@dataclass(frozen=True)
class Similarity:
    """`a @ b` (linear), `(gamma * a @ b + offset) ** degree` (poly) or `exp(-gamma * |a - b|**2)` (rbf).

    The methods take rows in float32 or in float64, and work in that precision; or CSR rows in float64.
    """

    kind: Kind
    gamma: float
    offset: float
    degree: int

    def __post_init__(self) -> None:
        if not (0 <= self.gamma < math.inf and math.isfinite(self.offset) and 0 <= self.degree <= MAX_DEGREE):
            raise ValueError("the kernel's gamma, coef0 or degree is out of range")

    def fill(self, matrix: Array, rows: Matrix) -> None:
        """Write the similarity of each row to each; `matrix` is square, and `len(rows)` rounded up to whole panels."""
        if not isinstance(rows, np.ndarray):
            matrix[rows.shape[0] :] = 0
            return self._fill_sparse(matrix, rows, rows)
        work = partial(_fill, *self._form(), as_panels(rows), rows, matrix)
        return threads.for_blocks(work, len(matrix) // WIDTH, _panel_ns(rows))

    def weighted_sums(self, panels: Matrix, vectors: Matrix, coefficients: Floats) -> Floats:
        """`coefficients @ similarity(vectors, rows)` for `laid_out` rows. Spare columns may follow theirs."""
        if not isinstance(panels, np.ndarray):
            n_rows = panels.shape[0]
            sums, size = np.zeros((len(coefficients), n_rows)), (_SPARSE_CELLS // (n_rows * WIDTH) + 2) * WIDTH
            block = np.empty((n_rows, size))
            for own in (slice(first, first + size) for first in range(0, vectors.shape[0], size)):
                self._fill_sparse(block, panels, some := vectors[own])
                sums += np.einsum("sv,rv->sr", coefficients[:, own], block[:, : some.shape[0]])
            return sums
        if self.kind == "linear":
            vectors, coefficients = np.einsum("sv,vc->sc", coefficients, vectors), np.eye(len(coefficients))
        by_vector = np.zeros((len(vectors) + TILE, len(coefficients)), panels.dtype)
        by_vector[: len(vectors)] = coefficients.T
        sums = np.zeros((len(panels), len(coefficients), WIDTH))
        work = partial(_add_up, *self._form(), panels, np.ascontiguousarray(vectors, panels.dtype), by_vector, sums)
        threads.for_blocks(work, len(panels), _panel_ns(vectors))
        return sums.transpose(1, 0, 2).reshape(len(coefficients), -1)

    def _fill_sparse(self, matrix: Floats, rows: Matrix, vectors: Matrix) -> None:
        """`matrix` has room for `(rows, vectors)`, the latter in whole panels."""
        arguments = *self._form(), Rows.of(rows, np.float64), Rows.of(vectors, np.float64), matrix
        most_entries = min(int(np.diff(vectors.indptr).max()) * WIDTH, vectors.nnz, rows.shape[1])

        def work(start: int, stop: int) -> None:
            panel, slots = aligned(np.float64, most_entries + 1, WIDTH), np.zeros(rows.shape[1], np.uint32)
            _fill_from_sparse(*arguments, panel, slots, start, stop)

        threads.for_blocks(work, -(-vectors.shape[0] // WIDTH), rows.nnz + 30 * rows.shape[0])

    def _form(self) -> tuple[float, float, int]:
        if self.kind == "rbf":
            return -self.gamma / math.log(2), 0.0, _GAUSSIAN
        return (1.0, 0.0, 1) if self.kind == "linear" else (float(self.gamma), float(self.offset), int(self.degree))


def laid_out(rows: Matrix) -> Matrix:
    return as_panels(rows) if isinstance(rows, np.ndarray) else rows


def scaled_gamma(X: Matrix) -> float:
    """One over the columns times the variance of all cells."""
    if isinstance(X, np.ndarray):
        moments = moments_by_group(X, np.zeros(len(X), np.int8), 1)
        variance = moments.variances.mean() + moments.means.var()
    else:
        values, n_cells = X.data.astype(np.float64), X.shape[0] * X.shape[1]
        variance = (values**2).sum() / n_cells - (values.sum() / n_cells) ** 2
    return float(1 / (X.shape[1] * variance)) if variance > 1e-300 else 1.0


def _panel_ns(rows: Array) -> float:
    return float(0.07 * rows.itemsize * len(rows) * (rows.shape[1] + 12))


@inlined
def _bell(exponent: Lanes) -> Lanes:
    return exp2(maximum(exponent, _LEAST_EXPONENT))


@inlined
def _power(base: Lanes, degree: int) -> Lanes:
    product = filled(base, 1.0)
    for _ in range(degree):
        product = product * base
    return product


@inlined
def _similarities(
    scale: float, offset: float, degree: int, panel: Array, rows: Array, first: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    if degree == _GAUSSIAN:
        a, b, c, d = tile(SQUARES, panel, rows, first)
        return _bell(a * scale), _bell(b * scale), _bell(c * scale), _bell(d * scale)
    a, b, c, d = tile(PRODUCTS, panel, rows, first)
    a, b, c, d = a * scale + offset, b * scale + offset, c * scale + offset, d * scale + offset
    return _power(a, degree), _power(b, degree), _power(c, degree), _power(d, degree)


@kernel
def _fill(
    scale: float, offset: float, degree: int, panels: Array, rows: Array, matrix: Array, start: int, stop: int
) -> None:
    for band in range(start * WIDTH, stop * WIDTH, WIDTH):
        for panel in range(len(panels)):
            for first in range(band, min(band + WIDTH, len(rows)), TILE):
                values = _similarities(scale, offset, degree, panels[panel], rows, first)
                for row in range(TILE):
                    store(matrix[first + row], panel * WIDTH, values[row])


@kernel
def _add_up(
    scale: float,
    offset: float,
    degree: int,
    panels: Array,
    vectors: Array,
    coefficients: Array,
    sums: Floats,
    start: int,
    stop: int,
) -> None:
    for panel in range(start, stop):
        for first in range(0, len(vectors), TILE):
            a, b, c, d = _similarities(scale, offset, degree, panels[panel], vectors, first)
            for output in range(coefficients.shape[1]):
                factors = coefficients[first:, output]
                part = a * factors[0] + b * factors[1] + c * factors[2] + d * factors[3]
                store(sums[panel], output * WIDTH, load(sums[panel], output * WIDTH) + part)


@kernel
def _fill_from_sparse(
    scale: float, offset: float, degree: int, rows: Rows, vectors: Rows, matrix: Floats, panel: Floats, slots: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """A panel holds only the columns that its vectors use, at their `slots`; slot 0 is all zeros."""
    for first in range(start * WIDTH, stop * WIDTH, WIDTH):
        last, n_slots = min(first + WIDTH, len(vectors.starts) - 1), 1
        squares = filled(panel, 0.0)
        store(panel, 0, squares)
        for vector in range(first, last):
            for entry in range(vectors.starts[vector], vectors.starts[vector + 1]):
                if not slots[vectors.columns[entry]]:
                    store(panel, n_slots * WIDTH, squares)
                    slots[vectors.columns[entry]], n_slots = n_slots, n_slots + 1
                panel[slots[vectors.columns[entry]], vector - first] = vectors.values[entry]
        for slot in range(n_slots):
            squares = squares + load(panel, slot * WIDTH) * load(panel, slot * WIDTH)
        for row in range(len(rows.starts) - 1):
            products, square = filled(panel, 0.0), 0.0
            for place in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                value = rows.values[place]
                products = products + value * load(panel, slots[np.uint32(rows.columns[place])] * WIDTH)
                square += value * value
            if degree == _GAUSSIAN:
                store(matrix[row], first, _bell(maximum(squares + square - 2 * products, 0.0) * scale))
            else:
                store(matrix[row], first, _power(products * scale + offset, degree))
        for entry in range(vectors.starts[first], vectors.starts[last]):
            slots[vectors.columns[entry]] = 0
