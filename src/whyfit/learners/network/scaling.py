"""Columns and targets that no network can learn from as they are, such as timestamps and prices.

Training sees them standardised. The fitted weights take the scaling in, so prediction knows nothing of it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.blocks import by_parts
from whyfit.core.errors import InputError
from whyfit.core.moments import moments_by_group
from whyfit.learners.network.architecture import Architecture

_HUGE = 256.0  # a root mean square; pixels stay as they are
_OFFSET = 100.0  # a mean, in standard deviations


@dataclass(frozen=True)
class Scaling:
    """`(values - shift) / scale` for each column."""

    shift: Floats
    scale: Floats

    @staticmethod
    def none(n_columns: int) -> "Scaling":
        return Scaling(np.zeros(n_columns), np.ones(n_columns))

    @staticmethod
    def of_columns(X: Matrix, weight: Floats) -> "Scaling":
        """Centre those that are huge or offset, and shrink them to a spread of at most 1. Sparse ones are not moved."""
        if not isinstance(X, np.ndarray):
            with np.errstate(over="ignore"):
                size = np.sqrt(X.astype(np.float64).power(2).T @ (weight / weight.sum()))
            if not np.isfinite(size).all():
                raise InputError(f"Column {size.argmax()} of X has values too large to square. Use larger units.")
            return Scaling(np.zeros_like(size), np.where(size > _HUGE, size, 1.0))
        mean, spread = _mean_and_spread(X, weight)
        is_extreme = _is_extreme(mean, spread)
        return Scaling(mean * is_extreme, np.where(is_extreme, np.maximum(spread, 1.0), 1.0))

    @staticmethod
    def of_targets(y: Floats, weight: Floats) -> "Scaling":
        """Standardise those that are huge, offset or tiny. One scale for all keeps their parts of the loss."""
        if np.abs(y).max() > 1e140:
            raise InputError("The target has values too large to square. Correct them, or use larger units.")
        mean, spread = _mean_and_spread(y, weight)
        if _is_extreme(mean, spread).any() or 0 < spread.max() < 1 / _HUGE:
            return Scaling(mean, np.full_like(mean, spread.max() or 1.0))
        return Scaling.none(len(mean))

    @property
    def is_idle(self) -> bool:
        return not (self.shift.any() or (self.scale != 1).any())

    def apply(self, X: Matrix, dtype: Any) -> Matrix:
        """The scaled rows, in row order or CSR."""
        with np.errstate(over="ignore"):
            if not isinstance(X, np.ndarray):
                if self.shift.any():
                    return self.apply(X.toarray(), dtype)
                return type(X)(((X.data / self.scale[X.indices]).astype(dtype), X.indices, X.indptr), X.shape)
            if self.is_idle:
                return np.ascontiguousarray(X, dtype)
        scaled = np.empty(X.shape, dtype)

        def fill(blocks: list[slice]) -> None:
            with np.errstate(over="ignore"):
                for rows in blocks:
                    scaled[rows] = (X[rows] - self.shift) / self.scale

        by_parts(fill, len(X), X.shape[1])
        return scaled

    def inverse(self) -> "Scaling":
        return Scaling(-self.shift / self.scale, 1 / self.scale)


def taking_in(architecture: Architecture, parameters: Array, columns: Scaling, targets: Scaling) -> Floats:
    """From the parameters for scaled columns and targets, those that predict the same without the scaling."""
    flat = parameters.astype(np.float64)
    weights, _, biases = architecture.split(flat)
    weights[0] /= columns.scale[:, None]
    biases[0] -= np.einsum("i,ij->j", columns.shift, weights[0])
    weights[-1] *= targets.scale
    biases[-1][:] = biases[-1] * targets.scale + targets.shift
    return flat


def _mean_and_spread(X: Array, weight: Floats) -> tuple[Floats, Floats]:
    moments = moments_by_group(X, np.zeros(len(X), np.int8), 1, weight)
    return moments.means[0], np.sqrt(moments.variances[0])


def _is_extreme(mean: Floats, spread: Floats) -> Array:
    return np.asarray((np.hypot(mean, spread) > _HUGE) | (np.abs(mean) > np.maximum(_OFFSET * spread, 1.0)))
