"""Rows for kernels that read float32 and float64 alike, and find bad cells by their results."""

import numpy as np

from whyfit.core.arrays import Array
from whyfit.core.errors import InputError

LARGEST_SQUARES = 1e290  # leaves room to sum them


class NotFinite(InputError):
    def __str__(self) -> str:
        return "X has NaN, infinity or values too large to square. Fill such cells, or use larger units."


def float_rows(X: Array) -> Array:
    """A plain array in row order, float32 if it was and otherwise float64; copied only if it must be."""
    return np.require(X, np.float32 if X.dtype == np.float32 else np.float64, ["C", "W", "A", "E"])
