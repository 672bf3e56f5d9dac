"""Least squares and ridge regression in closed form, for any number of targets.

The normal equation is solved by a pivoted Cholesky factorisation, on columns of equal spread. That sets aside the
columns which others explain to nine digits. If the rows confirm that they are exact combinations, as one-hot
columns are, the answer is the shortest of the equally good ones. If not, the Gram matrix has lost digits that
matter, and a QR factorisation of the rows takes its place. Wide data is solved through its rows' products.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, lsqr

from whyfit.core.arrays import Floats, Matrix
from whyfit.learners.linear.design import Design, NotFinite, products
from whyfit.learners.linear.objective import Solution

_SAMPLE = 4096
_UNSCALED = 100  # times the usual spread
_DEPENDENT = 1e-9  # the share of a column's variance that the others leave
_ROUNDING = {4: 1e-6, 8: 1e-13}  # by the bytes of a cell: a share of the spread that is mere rounding


class Gram(NamedTuple):
    """Weighted means of products about the means, which count as 0 without an intercept."""

    matrix: Floats  # (n_columns, n_columns)
    cross: Floats  # (n_targets, n_columns)
    means: Floats
    y_means: Floats
    variances: Floats  # of the targets


class LeastSquares:
    """Minimises `mean((y - X @ coef - intercept)**2) / 2 + l2 * sum(coef**2) / 2`, for each row `y` of `targets`."""

    def __init__(self, design: Design, targets: Floats) -> None:
        self.design, self.is_wide = design, design.n_columns >= design.n_rows
        self.y_means = targets @ design.share * design.has_intercept
        self._y = targets - self.y_means[:, None]
        self._rounding = _ROUNDING[design.X.dtype.itemsize]

    @cached_property
    def gram(self) -> Gram:
        design, share = self.design, self.design.share

        def of_block(block: Matrix, rows: slice) -> tuple[Any, ...]:
            sides = np.vstack([share[rows], self._y[:, rows] * share[rows]])
            squares = products(block, None) * share[0] if design.weight is None else products(block, share[rows])
            return sides @ block, squares, np.einsum("ti,ti->t", sides[1:], self._y[:, rows])

        firsts, seconds, variances = design.sums(of_block)
        if not np.isfinite(variances).all():
            raise NotFinite
        _, means, matrix = design.centred(np.ones(1), firsts[:1], seconds[None])
        return Gram(matrix[0], firsts[1:] * (matrix[0].diagonal() > 0), means[0], self.y_means, variances)

    def solve(self, l2: float) -> Floats:
        """`theta`: the coefficients and, last, the intercept."""
        coef = self._by_rows(l2) if self.is_wide else self._by_columns(l2)
        return self.by_spectrum(l2) if coef is None else self._with_intercept(coef)

    def by_spectrum(self, l2: float) -> Floats:
        """`solve` by one singular value decomposition, which all later strengths reuse."""
        projected, singular, directions = self._spectrum
        return self._with_intercept((projected * singular / (singular**2 + l2)) @ directions)

    def by_lsqr(self, l2: float, most_iterations: int, tol: float) -> Solution:
        """`solve` by products with X alone, for sparse data with many columns."""
        X, root, means = self.design.X, np.sqrt(self.design.share), self._means
        offset = means if self.design.shift is None else means + self.design.shift
        spreads = np.sqrt(self.design.moments(self.design.share[None], is_full=False).spread[0])
        usual = _UNSCALED * np.median(spreads[spreads > 0]) if spreads.any() and not l2 else np.inf
        shrink = 1 / np.maximum(spreads / usual, 1)  # a huge column would hide the errors of all others
        centred = LinearOperator(
            X.shape,
            lambda coef: root * (X @ (shrink * coef) - offset @ (shrink * coef)),
            lambda error: shrink * (X.T @ (root * error) - offset * (root @ error)),
            dtype=np.float64,
        )
        ends = [lsqr(centred, root * y, np.sqrt(l2), tol, tol, conlim=0, iter_lim=most_iterations) for y in self._y]
        theta, cost = (
            self._with_intercept(shrink * np.array([end[0] for end in ends])),
            sum(end[4] ** 2 / 2 for end in ends),
        )
        return Solution(theta, [cost], all(end[2] < most_iterations for end in ends))

    def _with_intercept(self, coef: Floats) -> Floats:
        return np.column_stack([coef, self.y_means - coef @ self._means])

    @cached_property
    def _means(self) -> Floats:
        if "gram" in vars(self):
            return self.gram.means
        return np.asarray(self.design.moments(self.design.share[None], is_full=False).means[0])

    def _by_columns(self, l2: float) -> Floats | None:
        if (factored := self._factor(l2)) is None:
            return None
        root, kept, null_space = factored
        coef = np.zeros_like(self.gram.cross)
        if len(kept):
            coef[:, kept] = lapack.dpotrs(root[:, kept], self.gram.cross[:, kept].T)[0].T
        if null_space.size:
            basis = np.linalg.qr(null_space)[0]
            coef -= coef @ basis @ basis.T
        return coef

    def _factor(self, l2: float) -> tuple[Floats, Any, Floats] | None:
        """`root` with `root.T @ root` the penalised Gram matrix, its triangular columns, and the null space."""
        squares = self.gram.matrix.diagonal() + l2
        spreads = np.sqrt(np.where(squares > 0, squares, 1.0))
        scaled = self.gram.matrix / spreads / spreads[:, None]
        np.fill_diagonal(scaled, squares > 0)
        factor, order, rank, _ = lapack.dpstrf(scaled.T, tol=_DEPENDENT, overwrite_a=True)
        factor, order = np.triu(factor[:rank]), order - 1
        root, null_space = np.empty_like(factor), np.empty((len(order), len(order) - rank))
        root[:, order] = factor * spreads[order]
        if null_space.size:
            explained = linalg.solve_triangular(factor[:, :rank], factor[:, rank:], check_finite=False)
            null_space[order] = np.vstack([-explained, np.eye(len(order) - rank)]) / spreads[order, None]
            if not self._is_null(null_space[:, squares[order[rank:]] > 0]):
                return None
        return root, order[:rank], null_space

    def _is_null(self, directions: Floats) -> bool:
        """The Gram matrix has bounded the error over all rows; a sample shows whether it is more than rounding."""
        design, rows = self.design, slice(None, None, self.design.n_rows // _SAMPLE + 1)
        sample = design.X[rows].astype(np.float64, copy=False)
        errors = (sample if design.shift is None else sample - design.shift) @ directions - self.gram.means @ directions
        left = rows.step * design.share[rows] @ errors**2
        return bool(np.all(left <= max(self._rounding, _DEPENDENT) ** 2))

    def _by_rows(self, l2: float) -> Floats | None:
        rows, y = self._rows
        matrix = rows @ rows.T
        if self.design.has_intercept:  # centring left this direction empty, and the targets have no part in it
            root = np.sqrt(self.design.share)
            matrix += np.outer(root, root * matrix.diagonal().mean())
        matrix.flat[:: len(matrix) + 1] += l2
        factor, has_failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if has_failed or factor.diagonal().min() ** 2 <= _DEPENDENT * factor.diagonal().max() ** 2:
            return None
        return np.asarray(lapack.dpotrs(factor, y.T)[0].T @ rows)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats]:
        """The centred rows and targets, each times the root of its share."""
        rows, root = np.empty(self.design.X.shape), np.sqrt(self.design.share)
        for block, place in self.design.blocks():
            np.subtract(block.toarray() if self.design.is_sparse else block, self._means, out=rows[place])
        rows *= root[:, None]
        return rows, self._y * root

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats, Floats]:
        """The targets along the left singular vectors, the singular values that are not 0, and the right vectors."""
        if self.is_wide:
            root, y = self._rows
        elif (factored := self._factor(0.0)) is not None:
            root, kept, _ = factored
            y = linalg.solve_triangular(root[:, kept], self.gram.cross[:, kept].T, trans="T").T
        else:
            root, y = self._by_qr()
        right, singular, left = np.linalg.svd(root.T, full_matrices=False)
        n_kept = np.count_nonzero(singular > _ROUNDING[8] * self.is_wide * singular.max(initial=0.0))
        return y @ left[:n_kept].T, singular[:n_kept], right[:, :n_kept].T

    def _by_qr(self) -> tuple[Floats, Floats]:
        """A square root of the Gram matrix with twice its digits, and the targets in its terms."""
        design, width = self.design, self.design.n_columns
        spreads = np.sqrt(self.gram.matrix.diagonal())
        factor = np.empty((0, width + len(self._y)))
        for block, rows in design.blocks():
            scaled = ((block.toarray() if design.is_sparse else block) - self._means) / np.where(
                spreads, spreads, np.inf
            )
            joined = np.hstack([scaled, self._y[:, rows].T]) * np.sqrt(design.share[rows, None])
            factor = np.asarray(np.linalg.qr(np.vstack([factor, joined]), mode="r"))
        left, singular, right = np.linalg.svd(factor[:, :width], full_matrices=False)
        is_real = singular > self._rounding * singular[0]
        return singular[is_real, None] * right[is_real] * spreads, factor[:, width:].T @ left[:, is_real]
