"""Names for the array types that cross module borders, and arrays as kernels need them."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whyfit.core.errors import InputError

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Words: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a 2-D array, or a SciPy CSR array
Records: TypeAlias = NDArray[Any]  # a structured array
Record: TypeAlias = Any  # one element of it: a kernel gets it by reference and reads fields as attributes

_CACHE_LINE = 64


def aligned(dtype: Any, *shape: int) -> Array:
    """An unfilled array that starts on a cache line, so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    start: int = -memory.ctypes.data % _CACHE_LINE
    return np.ndarray(shape, dtype, memory, start)


def require(array: Array, dtype: Any, *shape: int | None) -> None:
    """Check an array that may have come from a file, before a kernel trusts it. None stands for any length."""
    if (
        array.dtype != dtype
        or array.ndim != len(shape)
        or any(wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(f"an array is {array.dtype} {array.shape} where {np.dtype(dtype)} {shape} belongs")


def check_sparse(starts: Array, columns: Array, values: Array, shape: tuple[int, int]) -> None:
    """Check the arrays of CSR rows, which may be a stretch of a matrix."""
    is_whole = len(starts) == shape[0] + 1 and starts[0] == 0 and starts[-1] <= len(values) == len(columns)
    is_within = columns.view(f"u{columns.itemsize}").max(initial=0) < min(shape[1], 2**31)
    if not (is_whole and is_within and (starts[:-1] <= starts[1:]).all()):
        raise InputError("The sparse matrix X has indices beyond its shape. Build it again.")
