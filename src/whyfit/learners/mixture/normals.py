"""Several normal distributions over the same columns: a mixture's components, or what hidden states emit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.core.errors import InputError, unknown
from whyfit.learners.mixture import densities
from whyfit.learners.mixture.densities import GAP, MATRIX, MEAN, PEAK, PRODUCTS, TILE, WEIGHT

Form: TypeAlias = Literal["full", "diag", "tied", "spherical"]

_ROUNDING = 1e-12  # of each variance, added to it: a repeated column needs that whatever the ridge
_NO_WEIGHT = 1e-12
_MOST_CELLS = 2**26
_PART_NS, _MOST_PARTS = 100_000, 16


@dataclass(frozen=True)
class Normals:
    """A tied covariance is stored as full and a spherical one as diagonal, which leaves a NaN's column out."""

    form: Form
    means: Floats  # (n_normals, n_columns)
    covariances: Floats  # (n_normals, n_columns, n_columns), or (n_normals, n_columns) variances

    def __post_init__(self) -> None:
        require(self.means, np.float64, None, None)
        require(self.covariances, np.float64, *self.means.shape, *[self.n_columns] * self.is_full)
        if not (self.means.size and np.isfinite(self.terms).all()):
            raise ValueError("a mean or a covariance is not a usable number")

    @staticmethod
    def around(means: Floats, form: Form) -> "Normals":
        """With unit covariance."""
        n_normals, n_columns = means.shape
        if form not in get_args(Form):
            raise unknown("covariance", form, get_args(Form))
        if form in ("diag", "spherical"):
            return Normals(form, means, np.ones(means.shape))
        if n_normals * n_columns**2 > _MOST_CELLS:
            raise InputError(
                f"{n_normals:,} full covariance matrices over {n_columns:,} columns are too large. "
                "Use diagonal covariance, or fewer columns."
            )
        return Normals(form, means, np.tile(np.eye(n_columns), (n_normals, 1, 1)))

    @property
    def is_full(self) -> bool:
        return self.form in ("full", "tied")

    @property
    def n_columns(self) -> int:
        return int(self.means.shape[1])

    @property
    def n_parameters(self) -> int:
        n_normals, n_columns = self.means.shape
        triangle = n_columns * (n_columns + 1) // 2
        spread = {"full": n_normals * triangle, "tied": triangle, "diag": self.means.size, "spherical": n_normals}
        return int(self.means.size + spread[self.form])

    @property
    def matrices(self) -> Floats:
        """`(n_normals, n_columns, n_columns)`, whatever the form."""
        return self.covariances if self.is_full else self.covariances[:, None] * np.eye(self.n_columns)

    @property
    def whiteners(self) -> Floats:
        """In the shape of `covariances`: the inverses of their Cholesky factors."""
        return self.terms[:, MATRIX : MATRIX + self.n_columns, : self.n_columns].reshape(self.covariances.shape)

    @cached_property
    def terms(self) -> Floats:
        """The normals as the kernels take them."""
        n_normals, n_columns = self.means.shape
        width = n_columns + -n_columns % TILE * self.is_full
        terms = np.zeros((n_normals, MATRIX + (width if self.is_full else 1), width))
        if self.is_full:
            is_positive = densities.fill_whiteners(np.require(self.covariances, None, ["C", "W", "A"]), terms)
        elif is_positive := bool((self.covariances > 0).all()):
            terms[:, PEAK], terms[:, MATRIX] = -np.log(2 * np.pi * self.covariances) / 2, self.covariances**-0.5
        if not is_positive:
            raise InputError("A covariance is singular or not positive. Raise the ridge, or use fewer components.")
        terms[:, MEAN, :n_columns] = self.means
        return terms

    @property
    def row_ns(self) -> float:
        """About how long one row takes."""
        return 2.0 * len(self.means) + 0.1 * self.means.size + 0.02 * self.terms.size

    def rows(self, X: Array) -> Floats:
        """`X` as the kernels take it."""
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise InputError(f"X has shape {X.shape}, but the model takes {self.n_columns} columns.")
        X = np.require(X, np.float64, ["C", "W", "A", "E"])
        if self.is_full and X.size and math.isnan(X.min()):
            raise InputError("X contains NaN, which a full covariance cannot take. Fill it, or use a diagonal one.")
        return X

    def log_densities(self, X: Floats) -> Floats:
        """`(n_rows, n_normals)`, for checked `rows`."""
        terms, out = self.terms, np.empty((len(X), len(self.means)))

        def fill(start: int, stop: int) -> None:
            densities.fill_densities(terms, X[start:stop], out[start:stop], *densities.scratch(terms))

        threads.for_blocks(fill, len(X), self.row_ns)
        return out

    def sums(self, X: Floats, weights: Floats) -> Floats:
        """The moments of checked `rows` about each mean, with `(n_rows, n_normals)` weights."""

        def add(rows: slice, sums: Floats) -> None:
            densities.add_weighted_rows(self.terms, X[rows], weights[rows], sums, *densities.scratch(self.terms))

        require(weights, np.float64, len(X), len(self.means))
        return self.summed(add, len(X))

    def summed(self, add: Callable[[slice, Floats], None], n_rows: int) -> Floats:
        """The total of `add(rows, sums)` over parts whose borders do not depend on the threads."""
        most = min(n_rows * self.row_ns / _PART_NS, n_rows / 512, _MOST_CELLS / self.terms.size, _MOST_PARTS)
        n_parts = 2 ** int(math.log2(max(most, 1)))
        sums = np.zeros((n_parts, *self.terms.shape))
        threads.each(lambda i: add(slice(n_rows * i // n_parts, n_rows * (i + 1) // n_parts), sums[i]), range(n_parts))
        with np.errstate(all="ignore"):
            return np.asarray(sums.sum(axis=0))

    def refitted(self, sums: Floats, ridge: float | Floats) -> "Normals":
        """The likeliest normals, with `ridge` added to each variance. One without weight stays as it is."""
        n_columns, sums = self.n_columns, sums[..., : self.n_columns]
        if not np.isfinite(sums).all():
            raise InputError("X has values that are infinite or too large to square. Use larger units.")
        weights = np.maximum(sums[:, WEIGHT], _NO_WEIGHT)
        is_seen, shifts = weights > _NO_WEIGHT, sums[:, GAP] / weights
        if self.is_full:
            lower = sums[:, PRODUCTS : PRODUCTS + n_columns] / weights[:, None]
            spreads = np.where(np.tri(n_columns, dtype=bool), lower, lower.transpose(0, 2, 1))
            variances = np.einsum("kii->ki", spreads)  # a view
            variances += _ROUNDING * variances + ridge
            spreads -= shifts[:, None] * shifts[:, :, None]
        else:
            spreads = (1 + _ROUNDING) * sums[:, PRODUCTS] / weights - shifts * shifts + ridge
        if self.form in ("tied", "spherical"):
            shares, axis = (weights[:, None], 0) if self.is_full else (weights, 1)
            spreads[:] = (spreads * shares).sum(axis, keepdims=True) / shares.sum(axis, keepdims=True)
        elif not is_seen.all():
            spreads[~is_seen] = self.covariances[~is_seen]
        return Normals(self.form, self.means + shifts * is_seen, spreads)

    def sample(self, which: Ints, rng: np.random.Generator) -> Floats:
        """A row from each of the normals listed."""
        noise = rng.standard_normal((len(which), self.n_columns))
        for normal, spread in enumerate(self.covariances):
            own = which == normal
            noise[own] = noise[own] @ np.linalg.cholesky(spread).T if self.is_full else noise[own] * np.sqrt(spread)
        return np.asarray(self.means[which] + noise)
