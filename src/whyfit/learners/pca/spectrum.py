"""What every solver gives, and the eigenvectors of a scatter matrix."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.floats import LARGEST_SQUARES, NotFinite

_GRADED = 1e8  # the ratio of two columns' variances
_WORTH_A_SUBSET = 200  # columns


class Spectrum(NamedTuple):
    """Scatter is a sum of squared deviations from the mean."""

    mean: Floats
    scatters: Floats  # along each direction, falling
    directions: Floats  # (n_directions, n_columns)
    total: float


def finite(scatter: float) -> float:
    """A total scatter, which is where a bad cell shows."""
    if not abs(float(scatter)) < LARGEST_SQUARES:
        raise NotFinite
    return max(float(scatter), 0.0)


def leading(matrix: Array, count: int) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues of a symmetric matrix, falling, and their eigenvectors as rows."""
    size, values = len(matrix), np.empty(0)
    if size >= _WORTH_A_SUBSET and count <= size // 8:
        from scipy.linalg import eigh

        values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
    if len(values) < count:  # LAPACK may return too few of a subset whose eigenvalues are equal
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), vectors.T[::-1][:count]


def of_scatter(mean: Floats, scatter: Floats, count: int) -> Spectrum:
    """From the `(n_columns, n_columns)` scatter matrix.

    Rounding beside a large column would drown the directions of much smaller ones. There, the correlations give a
    square root of the matrix, whose singular values span half as many digits.
    """
    total, diagonal = finite(scatter.trace()), scatter.diagonal()
    values, directions = leading(scatter, count)
    if _GRADED * values[-1] < values[0] and _GRADED * diagonal.min(where=diagonal > 0, initial=total) < values[0]:
        sizes = np.sqrt(np.maximum(diagonal, 0))
        divisors, order = np.where(sizes > 0, sizes, 1), np.argsort(-sizes)
        strengths, axes = leading(scatter / divisors / divisors[:, None], len(scatter))
        _, singular, directions = np.linalg.svd((np.sqrt(strengths)[:, None] * axes * sizes)[:, order])
        values, directions = singular[:count] ** 2, directions[:count, order.argsort()]
    return Spectrum(mean, values, directions, total)
