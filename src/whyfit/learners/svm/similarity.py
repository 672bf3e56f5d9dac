"""The kernel function, here called a similarity to keep it apart from compiled kernels, and sums of its values."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, exp2, filled, load, maximum, store
from whyfit.core.moments import moments_by_group
from whyfit.learners.pairwise import PRODUCTS, SQUARES, TILE, as_panels, tile

Kind = Literal["linear", "poly", "rbf"]
MAX_DEGREE = 1000

_SPARSE_CELLS = 2**20
_GAUSSIAN = -1  # in place of a degree
_LEAST_EXPONENT = -80.0  # of two: as good as zero, yet far above the subnormal numbers, which are slow


@dataclass(frozen=True)
class Similarity:
    """`a @ b` (linear), `(gamma * a @ b + offset) ** degree` (poly) or `exp(-gamma * |a - b|**2)` (rbf).

    The methods take rows in float32 or in float64, and work in that precision; or CSR rows, which SciPy multiplies.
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
            matrix[:] = 0
            matrix[: rows.shape[0], : rows.shape[0]] = self._of_sparse(rows, laid_out(rows))
            return
        work = partial(_fill, *self._form(), as_panels(rows), rows, matrix)
        threads.for_blocks(work, len(matrix) // WIDTH, _panel_ns(rows))

    def weighted_sums(self, panels: Matrix, vectors: Matrix, coefficients: Floats) -> Floats:
        """`coefficients @ similarity(vectors, rows)` for `laid_out` rows. Spare columns may follow theirs."""
        if not isinstance(panels, np.ndarray):
            sums, size = np.zeros((len(coefficients), panels.shape[1])), _SPARSE_CELLS // panels.shape[1] + 1
            for own in (slice(first, first + size) for first in range(0, vectors.shape[0], size)):
                sums += np.einsum("sv,vr->sr", coefficients[:, own], self._of_sparse(vectors[own], panels))
            return sums
        if self.kind == "linear":
            vectors, coefficients = np.einsum("sv,vc->sc", coefficients, vectors), np.eye(len(coefficients))
        by_vector = np.zeros((len(vectors) + TILE, len(coefficients)), panels.dtype)
        by_vector[: len(vectors)] = coefficients.T
        sums = np.zeros((len(panels), len(coefficients), WIDTH))
        work = partial(_add_up, *self._form(), panels, np.ascontiguousarray(vectors, panels.dtype), by_vector, sums)
        threads.for_blocks(work, len(panels), _panel_ns(vectors))
        return sums.transpose(1, 0, 2).reshape(len(coefficients), -1)

    def _of_sparse(self, rows: Matrix, columns: Matrix) -> Floats:
        (scale, offset, degree), products = self._form(), (rows @ columns).toarray()
        with np.errstate(over="ignore", invalid="ignore"):
            if degree != _GAUSSIAN:
                return np.asarray((scale * products + offset) ** degree)
            products *= -2
            products += rows.power(2).sum(axis=1)[:, None]
            products += np.bincount(columns.indices, columns.data**2, columns.shape[1])
            return np.asarray(np.exp2(np.clip(scale * products, _LEAST_EXPONENT, 0)))

    def _form(self) -> tuple[float, float, int]:
        if self.kind == "rbf":
            return -self.gamma / math.log(2), 0.0, _GAUSSIAN
        return (1.0, 0.0, 1) if self.kind == "linear" else (float(self.gamma), float(self.offset), int(self.degree))


def laid_out(rows: Matrix) -> Matrix:
    return as_panels(rows) if isinstance(rows, np.ndarray) else rows.T.tocsr()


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
def _similarities(
    scale: float, offset: float, degree: int, panel: Array, rows: Array, first: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    if degree == _GAUSSIAN:
        a, b, c, d = tile(SQUARES, panel, rows, first)
        return _bell(a * scale), _bell(b * scale), _bell(c * scale), _bell(d * scale)
    a, b, c, d = tile(PRODUCTS, panel, rows, first)
    bases = a * scale + offset, b * scale + offset, c * scale + offset, d * scale + offset
    a = b = c = d = filled(panel, 1.0)
    for _ in range(degree):
        a, b, c, d = a * bases[0], b * bases[1], c * bases[2], d * bases[3]
    return a, b, c, d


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
