"""Matrix products for kernels: SciPy's BLAS for dense matrices, and loops for the rows of a sparse one.

A matrix is a flat array in row order, which may be longer than its shape needs.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from whyfit.core.arrays import Array, Ints, Matrix, check_sparse
from whyfit.core.kernel import helper, kernel

_AS_IS, _TRANSPOSED = ord("N"), ord("T")
_NO_COLUMNS, _NO_STARTS = np.empty(0, np.int32), np.empty(0, np.int64)


class Rows(NamedTuple):
    """A dense or a CSR matrix as one type, so that a kernel is compiled once for both."""

    values: Array
    columns: Array  # int32, one for each value of a sparse matrix
    starts: Ints  # empty for a dense matrix

    @staticmethod
    def of(X: Matrix, dtype: Any, span: slice = slice(None)) -> "Rows":
        """Consecutive rows of `X`, copied only if they must be. SciPy does not check its indices, so this does."""
        if isinstance(X, np.ndarray):
            return Rows(np.require(X[span], dtype, ["C", "W", "A", "E"]).reshape(-1), _NO_COLUMNS, _NO_STARTS)
        first, last, _ = span.indices(X.shape[0])
        starts = X.indptr[first : last + 1].astype(np.int64)
        values, columns = X.data[starts[0] : starts[-1]], X.indices[starts[0] : starts[-1]]
        check_sparse(starts - starts[0], columns, values, (last - first, X.shape[1]))
        return Rows(
            np.require(values, dtype, ["C", "W", "A"]),
            np.require(columns, np.int32, ["C", "W", "A"]),
            starts - starts[0],
        )


@functools.cache
def gemm_for(dtype: np.dtype[Any]) -> int:
    """The address of BLAS's product for float32 or float64. It holds in this process only."""
    return int(get_cython_function_address("scipy.linalg.cython_blas", {"f": "sgemm", "d": "dgemm"}[dtype.char]))


@intrinsic  # type: ignore[untyped-decorator]
def _call_fortran(_: Any, address: Any, arguments: Any) -> Any:
    """Pass each member of a tuple by reference. An int64 also reads as a byte or an int32, low end first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else cgutils.alloca_once_value(builder, value)
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, args[1]), strict=True)
        ]
        routine = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(args[0], routine.as_pointer()), pointers)

    return types.void(types.int64, arguments), generate


@helper
def multiply(
    gemm: int, a: Array, turn_a: bool, b: Array, turn_b: bool, keep: float, out: Array, shape: tuple[int, int, int]
) -> None:
    """`out = a @ b + keep * out`, with `shape` as (rows, inner, columns). A turned factor is stored transposed."""
    n_rows, n_inner, n_columns = shape
    real = out.dtype.type
    a_form, a_stride = (_TRANSPOSED, n_rows) if turn_a else (_AS_IS, n_inner)
    b_form, b_stride = (_TRANSPOSED, n_inner) if turn_b else (_AS_IS, n_columns)
    _call_fortran(  # BLAS goes by columns, so it is asked for the transpose: b.T @ a.T
        gemm,
        (b_form, a_form, n_columns, n_rows, n_inner, real(1), b, b_stride, a, a_stride, real(keep), out, n_columns),
    )


@kernel
def add_sparse_product(rows: Rows, first: int, n_rows: int, turn: bool, b: Array, width: int, out: Array) -> None:
    """`out += a @ b`, or `a.T @ b` with `turn`, where `a` is `n_rows` sparse rows from `first` and `b` has `width`."""
    stride = np.uint64(width)
    for row in range(n_rows):
        for entry in range(np.uint64(rows.starts[first + row]), np.uint64(rows.starts[first + row + 1])):
            value, by_row, by_column = rows.values[entry], np.uint64(row) * stride, np.uint64(rows.columns[entry])
            source, target = (by_row, by_column * stride) if turn else (by_column * stride, by_row)
            for i in range(stride):
                out[target + i] += value * b[source + i]
