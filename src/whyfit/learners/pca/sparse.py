"""Solvers for a CSR table, which is never made dense: the mean is taken out of the products.

That would cost digits in a column far from the origin. Such a column has no zeros, so it is centred beforehand.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core import blas, threads
from whyfit.core.arrays import Floats, Matrix
from whyfit.core.kernel import kernel
from whyfit.core.products import Rows
from whyfit.learners.pca.spectrum import Spectrum, finite, of_scatter

_PART_ENTRIES, _MOST_PARTS = 100_000, 4
_TOLERANCE = 1e-10  # of an eigenvector's residual; its eigenvalue is right to the square of that


class SparseTable(NamedTuple):
    """The rows less a pivot, which is 0 in every column that has a zero."""

    rows: Rows
    pivot: Floats
    offset: Floats  # from the pivot to the mean
    total: float  # scatter

    @staticmethod
    def of(X: Matrix) -> "SparseTable":
        X = X.tocsr()
        rows, (n_rows, n_columns) = Rows.of(X, np.float64), X.shape
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
            rows = Rows.of(X, np.float64)
        pivot, first = np.zeros(n_columns), slice(rows.starts[1])
        pivot[rows.columns[first]] = rows.values[first]
        pivot[np.bincount(rows.columns, minlength=n_columns) < n_rows] = 0
        with np.errstate(all="ignore"):
            if pivot.any():
                rows = rows._replace(values=rows.values - pivot[rows.columns])
            offset = np.bincount(rows.columns, rows.values, n_columns) / n_rows
            total = np.einsum("i,i", rows.values, rows.values) - n_rows * np.einsum("i,i", offset, offset)
        return SparseTable(rows, pivot, offset, finite(total))

    def by_columns(self, count: int) -> Spectrum:
        """Exact, from the products of the columns."""
        n_rows, n_columns = len(self.rows.starts) - 1, len(self.pivot)

        def of_part(span: tuple[int, int]) -> Floats:
            products = np.zeros((n_columns, n_columns))
            _add_products(self.rows, *span, products)
            return products

        lower = np.add.reduce(threads.each(of_part, self._spans(n_columns**2)))
        scatter = lower + np.tril(lower, -1).T - n_rows * np.outer(self.offset, self.offset)
        return of_scatter(self.pivot + self.offset, scatter, count)

    def by_lanczos(self, count: int, rng: np.random.Generator) -> Spectrum:
        """Fewer directions than columns, by ARPACK, to convergence."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        n_columns, mean = len(self.pivot), self.pivot + self.offset
        if not self.total:
            return Spectrum(mean, np.zeros(count), np.eye(count, n_columns), 0.0)
        spans = self._spans(n_columns)

        def scattered(vector: Floats) -> Floats:
            vector, images = np.array(vector, np.float64).ravel(), np.zeros((len(spans), n_columns))
            level = float(self.offset @ vector)
            threads.each(lambda i: _add_image(self.rows, *spans[i], vector, level, images[i]), range(len(spans)))
            return np.asarray(images.sum(axis=0) / self.total)

        operator = LinearOperator((n_columns, n_columns), scattered, dtype=np.float64)
        with blas.one_thread():
            values, vectors = eigsh(operator, count, which="LA", v0=rng.standard_normal(n_columns), tol=_TOLERANCE)
        return Spectrum(mean, np.maximum(values[::-1], 0) * self.total, vectors.T[::-1], self.total)

    def _spans(self, result_cells: int) -> list[tuple[int, int]]:
        n_rows, n_entries = len(self.rows.starts) - 1, len(self.rows.values)
        n_parts = min(max(n_entries // max(_PART_ENTRIES, result_cells), 1), _MOST_PARTS)
        return [(n_rows * part // n_parts, n_rows * (part + 1) // n_parts) for part in range(n_parts)]


@kernel
def _add_products(rows: Rows, start: int, stop: int, lower: Floats) -> None:
    for row in range(start, stop):
        first = np.uint64(rows.starts[row])
        for entry in range(first, np.uint64(rows.starts[row + 1])):
            value, products = rows.values[entry], lower[rows.columns[entry]]
            for other in range(first, entry + np.uint64(1)):
                products[np.uint32(rows.columns[other])] += value * rows.values[other]


@kernel
def _add_image(rows: Rows, start: int, stop: int, vector: Floats, level: float, image: Floats) -> None:
    """`image += X.T @ (X @ vector - level)`, reading each row once."""
    for row in range(start, stop):
        first, last, coordinate = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1]), -level
        for entry in range(first, last):
            coordinate += rows.values[entry] * vector[np.uint32(rows.columns[entry])]
        for entry in range(first, last):
            image[np.uint32(rows.columns[entry])] += coordinate * rows.values[entry]
