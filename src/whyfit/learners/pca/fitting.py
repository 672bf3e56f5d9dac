"""Fitting principal components: which solver a table gets, and how many components are kept."""

from numbers import Integral
from typing import Literal

import numpy as np

from whyfit.core.arrays import Array, Matrix
from whyfit.core.errors import InputError
from whyfit.learners.pca import dense
from whyfit.learners.pca.model import Projection
from whyfit.learners.pca.sparse import SparseTable
from whyfit.learners.pca.spectrum import Spectrum

Solver = Literal["auto", "full", "covariance_eigh", "arpack", "randomized"]

_ALWAYS_EXACT = 500  # rows or columns
_WIDEST_SCATTER = 8192
_MOST_SPARSE_CELLS = 2**27  # in the components of a sparse table
_FIRST_COUNT = 16  # doubled until the components hold the share


def fit_pca(X: Matrix, n_components: int | float | None, seed: int = 0, solver: Solver = "auto") -> Projection:
    """Keep a count of components, or the fewest that hold more than a share of the variance, or with None all.

    >>> fit_pca(np.array([[0.0, 0.0], [3.0, 4.0]]), 0.99).components
    array([[0.6, 0.8]])
    """
    if X.ndim != 2 or not min(X.shape):
        raise InputError(f"PCA needs rows and columns, but X has the shape {X.shape}.")
    count, share = _wanted(n_components, *X.shape)
    if isinstance(X, np.ndarray):
        X = X if X.dtype == np.float32 else X.astype(np.float64, copy=False)
        mean, scatters, directions, total = _of_dense(X, count, solver, seed)
    else:
        mean, scatters, directions, total = _of_sparse(X, count, share, solver, seed)
    if share:
        count = int(np.searchsorted(scatters.cumsum(), share * total, "right")) + 1 if total else 1
    components, divisor = np.array(directions[:count], order="C"), max(X.shape[0] - 1, 1)
    components *= np.sign(components[np.arange(len(components)), np.abs(components).argmax(axis=1)])[:, None]
    return Projection(mean, components, scatters[:count] / divisor, total / divisor)


def _wanted(n_components: int | float | None, n_rows: int, n_columns: int) -> tuple[int, float]:
    """The most components to find, and the share at which to stop, or 0."""
    most = min(n_rows, n_columns)
    if n_components is None or 0 < n_components < 1:
        return most, n_components or 0.0
    if not (isinstance(n_components, Integral) and 1 <= n_components <= most):
        raise InputError(
            f"n_components={n_components} cannot be met with n_samples={n_rows} and n_features={n_columns}. "
            f"Give a whole number from 1 to {most}, or a share of the variance below 1."
        )
    return int(n_components), 0.0


def _of_dense(X: Array, count: int, solver: Solver, seed: int) -> Spectrum:
    short, long = sorted(X.shape)
    if solver == "full":
        return dense.by_svd(X, count)
    exact_cost = long * short / 2 + 6 * short**2  # both per cell of the short side
    krylov_cost = long * (5 * dense.KRYLOV_BLOCKS * (count + dense.OVERSAMPLING) + 100)
    if solver == "randomized" or (solver == "auto" and short > _ALWAYS_EXACT and krylov_cost < exact_cost):
        return dense.by_krylov(X, count, np.random.default_rng(seed))
    return dense.by_columns(X, count) if len(X) == long else dense.by_rows(X, count, np.random.default_rng(seed))


def _of_sparse(X: Matrix, count: int, share: float, solver: Solver, seed: int) -> Spectrum:
    table, n_columns = SparseTable.of(X), X.shape[1]
    prefers_exact = solver in ("full", "covariance_eigh") or n_columns <= max(_ALWAYS_EXACT, 10 * count)
    if prefers_exact and n_columns <= _WIDEST_SCATTER:
        return table.by_columns(count)
    tried = min(_FIRST_COUNT, count) if share else count
    while tried < n_columns and tried * n_columns <= _MOST_SPARSE_CELLS:
        spectrum = table.by_lanczos(tried, np.random.default_rng(seed))
        if tried == count or spectrum.scatters.sum() >= share * table.total:
            return spectrum
        tried = min(2 * tried, count)
    raise InputError(
        f"{tried:,} components of {n_columns:,} sparse columns are too many to hold. "
        f"Ask for at most {min(_MOST_SPARSE_CELLS // n_columns, n_columns - 1):,}, or drop the rarest columns."
    )
