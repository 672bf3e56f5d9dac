"""Solvers for a dense table. Each subtracts the mean, or a point near it, before it multiplies anything."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Floats, aligned
from whyfit.core.blocks import by_parts
from whyfit.core.floats import float_rows
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import kernel
from whyfit.learners.pca.spectrum import Spectrum, finite, leading, of_scatter

OVERSAMPLING, KRYLOV_BLOCKS = 10, 6
_SAMPLE = 256  # rows whose mean is the pivot
_DEEPEST_BLOCK = 1024  # rows; a product with fewer would mostly write its result
_NARROW, _NARROW_ROWS = 24, 192  # BLAS is slow on so few columns; these rows of them fit the first cache
_WEAK = 1e-9  # of the largest eigenvalue: the rows' products leave such a direction few digits


def by_columns(X: Array, count: int) -> Spectrum:
    """Exact, from the products of the columns, in one pass and without a copy of the table."""
    (n_rows, n_columns), pivot = X.shape, _pivot(X)

    def of_part(blocks: list[slice]) -> Floats:
        moments = np.zeros((n_columns + 1, n_columns))  # the products, and then the sums
        if n_columns <= _NARROW:
            for rows in blocks:
                _add_narrow(float_rows(X[rows]), pivot, aligned(np.float64, n_columns, _NARROW_ROWS), moments)
            return moments
        with np.errstate(all="ignore"):
            for _, block in shifted_blocks(X, pivot, blocks, moments[-1]):
                moments[:-1] += block.T @ block
        return moments

    cells = min(n_columns, 2**16 // _DEEPEST_BLOCK)
    moments = np.add.reduce(by_parts(of_part, n_rows, cells, cells * n_columns))
    finite(moments.trace())
    offset = moments[-1] / n_rows
    return of_scatter(pivot + offset, moments[:-1] - np.outer(offset, moments[-1]), count)


def by_rows(X: Array, count: int, rng: np.random.Generator) -> Spectrum:
    """Exact, from the products of the rows, for a table with more columns than rows."""
    mean, centred, total = _centred(X)
    values, mixtures = leading(centred @ centred.T, count)
    n_strong = int(np.count_nonzero(values > _WEAK * values[0]))
    if n_strong < min(count, len(X) - 1):
        return by_svd(X, count)
    directions = np.empty((count, X.shape[1]))
    strong = np.matmul(mixtures[:n_strong] / np.sqrt(values[:n_strong, None]), centred, out=directions[:n_strong])
    if n_strong < count:  # centred rows span one direction fewer than their number
        directions[-1], values[-1] = _orthonormal(rng.standard_normal((1, X.shape[1])), strong), 0
    return Spectrum(mean, values, directions, total)


def by_svd(X: Array, count: int) -> Spectrum:
    """Exact, slow, and the most accurate for directions of very little variance."""
    mean, centred, total = _centred(X)
    factor: Any = np.linalg.qr(centred, "r") if len(X) > X.shape[1] else centred
    directions, singular, _ = np.linalg.svd(factor.T, full_matrices=False)
    return Spectrum(mean, singular[:count] ** 2, directions.T[:count], total)


def by_krylov(X: Array, count: int, rng: np.random.Generator) -> Spectrum:
    """Approximate: the best directions among a random block and its images (Musco and Musco 2015)."""
    width = count + OVERSAMPLING
    if width * KRYLOV_BLOCKS >= min(X.shape):
        return by_columns(X, count) if len(X) >= X.shape[1] else by_rows(X, count, rng)
    mean, centred, total = _centred(X)
    basis, images = np.empty((2, width * KRYLOV_BLOCKS, X.shape[1]))
    block = rng.standard_normal((width, len(X))) @ centred
    for first in range(0, len(basis), width):
        basis[first : first + width] = block = _orthonormal(block, basis[:first])
        images[first : first + width] = block = (block @ centred.T) @ centred
    values, mixtures = leading(images @ basis.T, count)
    directions = mixtures @ basis
    if not np.allclose(directions @ directions.T, np.eye(count), atol=1e-9):  # the rows span too few directions
        return by_svd(X, count)
    return Spectrum(mean, values, directions, total)


def shifted_blocks(X: Array, pivot: Floats, blocks: list[slice], sums: Floats) -> Iterator[tuple[slice, Floats]]:
    """`X[rows] - pivot` for each block, in one buffer that stays in the cache. The columns are added to `sums`."""
    buffer = np.empty((max((rows.stop - rows.start for rows in blocks), default=0), len(pivot)))
    for rows in blocks:
        _subtract(float_rows(X[rows]), pivot, buffer, sums)
        yield rows, buffer[: rows.stop - rows.start]


def _orthonormal(block: Floats, basis: Floats) -> Floats:
    """Orthonormal rows for what `block` adds to `basis`. The second round removes the first one's rounding."""
    for _ in range(2):
        block = np.linalg.qr((block - (block @ basis.T) @ basis).T)[0].T
    return block


def _pivot(X: Array) -> Floats:
    """A point near the mean, which is exact in a constant column."""
    first = X[0].astype(np.float64)
    with np.errstate(all="ignore"):
        return np.asarray(first + (X[:: len(X) // _SAMPLE + 1] - first).mean(axis=0))


def _centred(X: Array) -> tuple[Floats, Floats, float]:
    """The mean, a centred copy, and the total scatter."""
    first = X[0].astype(np.float64)
    with np.errstate(all="ignore"):
        centred = X - first
        offset = centred.mean(axis=0)
        centred -= offset
        cells = centred.ravel("K")
        return first + offset, centred, finite(cells @ cells)


@kernel
def _subtract(X: Array, pivot: Floats, out: Floats, sums: Floats) -> None:
    for row in range(len(X)):
        for column in range(len(pivot)):
            out[row, column] = X[row, column] - pivot[column]
            sums[column] += out[row, column]


@kernel
def _add_narrow(X: Array, pivot: Floats, turned: Floats, moments: Floats) -> None:
    """The products and sums of the shifted columns, a few rows of which are laid side by side in `turned`."""
    for first in range(0, len(X), _NARROW_ROWS):
        rows = X[first : first + _NARROW_ROWS]
        for column in range(len(pivot)):
            level, total = pivot[column], 0.0
            for row in range(len(rows)):
                turned[column, row] = rows[row, column] - level
            for row in range(len(rows)):
                total = add_in_any_order(total, turned[column, row])
            moments[-1, column] += total
            for other in range(column + 1):
                total = 0.0
                for row in range(len(rows)):
                    total = add_in_any_order(total, turned[column, row] * turned[other, row])
                moments[column, other] += total
                moments[other, column] = moments[column, other]
