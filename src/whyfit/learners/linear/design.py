"""The rows of a linear problem, dense or sparse, and sums over them.

Sums are made block by block, so that X is read from memory once, is never copied whole, and is float64 while in
the cache. A dense column far from 0, such as a timestamp, is shifted as it is read: its squares would otherwise
lose its digits. Solvers see only the shifted columns, and `unshifted` mends the intercept.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from whyfit.core import threads
from whyfit.core.arrays import Floats, Matrix
from whyfit.core.errors import InputError
from whyfit.core.kernel import kernel
from whyfit.core.products import gemm_for, multiply
from whyfit.learners.linear.lines import Lines

_BLOCK_CELLS = 2**19
_TWO_BLOCKS = 100_000  # cells times outputs from which a second thread pays
_FEWEST_ROWS = 512  # in a block, or adding up its square matrix costs more than making it
_FAR = 30  # standard deviations from 0
_SAMPLE = 128
_NARROW = 100  # columns, up to which small general products beat one symmetric product
_CHUNK = 64


class NotFinite(InputError):
    def __str__(self) -> str:
        return "X or y holds NaN, infinity, or values so large that their squares overflow. Correct or scale them."


class Moments(NamedTuple):
    """Of the columns under each of several weightings. Without an intercept, the means count as 0."""

    total: Floats  # (n_weightings,)
    means: Floats  # (n_weightings, n_columns)
    spread: Floats  # weighted sums of squares about the means; or, with a third axis, of all products


class Design:
    def __init__(self, X: Matrix, weight: Floats | None, has_intercept: bool, n_outputs: int = 1) -> None:
        self.X, self.weight, self.has_intercept = X, weight, has_intercept
        self.n_rows: int = X.shape[0]
        self.n_columns: int = X.shape[1]
        self.is_sparse: bool = sparse.issparse(X)
        self.n_cells: int = X.nnz if self.is_sparse else X.size
        self.shift = self._far_means() if has_intercept and not self.is_sparse else None
        n_blocks = max(
            -(-self.n_cells * min(n_outputs, 8) // _BLOCK_CELLS), 1 + (self.n_cells * n_outputs > _TWO_BLOCKS)
        )
        fewest_rows = _FEWEST_ROWS if self.n_rows > self.n_columns else 1  # wide data makes no square matrix
        n_blocks = max(1, min(n_blocks, 4 if self.is_sparse else n_blocks, self.n_rows // fewest_rows))
        cuts = [self.n_rows * i // n_blocks for i in range(n_blocks + 1)]
        self._blocks = [(X[a:b] if n_blocks > 1 else X, slice(a, b)) for a, b in pairwise(cuts)]

    @cached_property
    def share(self) -> Floats:
        """Each row's part of the mean."""
        return np.full(self.n_rows, 1 / self.n_rows) if self.weight is None else self.weight / self.weight.sum()

    @cached_property
    def columns(self) -> Lines:
        return Lines.of(self.X.T, self.shift)

    def unshifted(self, theta: Floats, sign: int = 1) -> Floats:
        """Coefficients and, last, the intercept, for the columns as they were given; or back, with a `sign` of -1."""
        if self.shift is None:
            return theta
        return np.column_stack([theta[:, :-1], theta[:, -1] - sign * theta[:, :-1] @ self.shift])

    def blocks(self, first: int = 0, step: int = 1) -> Any:
        """Each block of shifted rows as float64, with its place among the rows."""
        for block, rows in self._blocks[first::step]:
            yield block.astype(np.float64, copy=False) if self.shift is None else block - self.shift, rows

    def sums(self, work: Callable[[Matrix, slice], Sequence[Any]]) -> list[Any]:
        """The totals, over the blocks, of the values that `work(block, rows)` returns."""
        if len(self._blocks) == 1:
            with np.errstate(all="ignore"):
                return list(work(*next(self.blocks())))
        n_stripes = min(threads.count(), len(self._blocks))

        def add_up(parts: Any) -> list[Any]:
            totals = list(next(parts))
            for part in parts:
                totals = [np.add(total, value) for total, value in zip(totals, part, strict=True)]
            return totals

        def stripe(first: int) -> list[Any]:
            with np.errstate(all="ignore"):
                return add_up(work(block, rows) for block, rows in self.blocks(first, n_stripes))

        with np.errstate(all="ignore"):
            return add_up(iter(threads.each(stripe, range(n_stripes))))

    def moments(self, weights: Floats, is_full: bool) -> Moments:
        """For `(n_weightings, n_rows)` weights."""

        def of_block(block: Matrix, rows: slice) -> tuple[Any, Any]:
            own = weights[:, rows]
            if not is_full:
                return own @ block, own @ (block.power(2) if self.is_sparse else block * block)
            if self.is_sparse or self.n_columns > _NARROW:
                return own @ block, np.array([products(block, each) for each in own])
            squares, scaled = np.zeros((len(own), self.n_columns, self.n_columns)), np.empty(_CHUNK * self.n_columns)
            cells = np.require(block, requirements=["C", "W"]).ravel()
            _add_products(gemm_for(cells.dtype), cells, weights, rows.start, scaled, squares)
            return own @ block, squares

        return self.centred(weights.sum(axis=1), *self.sums(of_block))

    def centred(self, total: Floats, firsts: Floats, seconds: Floats) -> Moments:
        """From plain sums. A column whose spread is lost in rounding is made exactly constant."""
        if not np.isfinite(seconds).all():
            raise NotFinite
        total = np.maximum(total, 1e-150)
        means = firsts / total[:, None] if self.has_intercept else np.zeros_like(firsts)
        squares = seconds if seconds.ndim == 2 else np.einsum("kii->ki", seconds)
        varies = squares - means * firsts > 1e-13 * squares
        if seconds.ndim == 2:
            return Moments(total, means, (seconds - means * firsts) * varies)
        seconds -= means[:, :, None] * firsts[:, None, :]
        if not varies.all():
            seconds *= varies[:, :, None] & varies[:, None, :]
        return Moments(total, means, seconds)

    def _far_means(self) -> Floats | None:
        sample = self.X[:: self.n_rows // _SAMPLE + 1].astype(np.float64)
        with np.errstate(all="ignore"):
            means = sample.sum(axis=0) / len(sample)
            sample -= means
            squares = np.einsum("ij,ij->j", sample, sample)
            is_far = means**2 * len(sample) > _FAR**2 * squares
            is_far &= (means**2 < 1e20 * squares) | (np.abs(means) > _FAR)  # a rare flag may look constant
        return np.where(is_far, means, 0.0) if is_far.any() else None


@kernel
def _add_products(gemm: int, cells: Floats, weights: Floats, first_row: int, scaled: Floats, squares: Floats) -> None:
    """`products` under each weighting, a few rows at a time, so that their weighted copy stays in the cache."""
    width = squares.shape[1]
    for first in range(0, len(cells) // width, _CHUNK):
        chunk = cells[first * width : (first + _CHUNK) * width]
        for k in range(len(weights)):
            for row in range(len(chunk) // width):
                weight, start = weights[k, first_row + first + row], np.uint64(row * width)
                for cell in range(start, start + np.uint64(width)):
                    scaled[cell] = weight * chunk[cell]
            multiply(gemm, scaled, True, chunk, False, 1.0, squares[k], (width, len(chunk) // width, width))


def products(block: Matrix, weight: Floats | None) -> Floats:
    """`block.T @ diag(weight) @ block`, dense."""
    if weight is not None:
        block = block * np.sqrt(weight)[:, None]
    return np.asarray((block.T @ block).toarray() if sparse.issparse(block) else block.T @ block)
