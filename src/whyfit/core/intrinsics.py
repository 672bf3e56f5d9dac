"""Single machine operations that Numba has no name for. They can be called from compiled code only."""

import sys
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(definition))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `args[0][args[1]]`, in a contiguous array."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    function_type = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


@_operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index out of range is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        for_reading, keep_close, is_data = _INT32(0), _INT32(3), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, is_data)

    return types.void(array, types.uint64), generate


@_operation
def stack_array(_: Any, length: Any, dtype: Any) -> Any:
    """An unfilled array of constant length, which lives until the calling function returns."""
    array_type = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        from numba.np.arrayobj import populate_array  # slow to import, and needed only to compile

        element = context.get_data_type(array_type.dtype)
        data = cgutils.alloca_once(builder, element, size=length.literal_value)
        data.align = 16
        size = context.get_constant(types.intp, context.get_abi_sizeof(element))
        shape = [context.get_constant(types.intp, length.literal_value)]
        array = context.make_array(array_type)(context, builder)
        return populate_array(array, data, shape, [size], size, meminfo=None)._getvalue()

    return array_type(length, dtype), generate


@_operation
def as_rows(_: Any, flat: Any, n_rows: Any, width: Any) -> Any:
    """The start of a contiguous array as `(n_rows, width)`. Numba's `reshape` would check the size, and allocate."""
    array_type = flat.copy(ndim=2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        from numba.np.arrayobj import populate_array

        source = context.make_array(flat)(context, builder, args[0])
        array, strides = (
            context.make_array(array_type)(context, builder),
            [builder.mul(source.itemsize, args[2]), source.itemsize],
        )
        return populate_array(array, source.data, args[1:], strides, source.itemsize, meminfo=None)._getvalue()

    return array_type(flat, types.int64, types.int64), generate


@_operation
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits as another type of the same width."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return dtype.instance_type(value, dtype), generate


@_operation
def half_word(_: Any, array: Any, index: Any) -> Any:
    """`array.view(np.int32)[index]`. A loop that loads nothing wider gets twice the vector lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        halves = builder.bitcast(data, _INT32.as_pointer())
        return builder.load(builder.gep(halves, [args[1]], inbounds=True))

    return types.int32(array, types.int64), generate


@_operation
def add_in_any_order(_: Any, total: Any, value: Any) -> Any:
    """A float addition that may be regrouped, so that a sum vectorises. Equal inputs still give equal sums."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(args[0], args[1], flags=["reassoc"])

    return total(total, total), generate


@_operation
def trailing_zeros(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


@_operation
def leading_zeros(_: Any, word: Any) -> Any:
    """How many bits lie above the highest that is set; 64 for none."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@_operation
def count_ones(_: Any, word: Any) -> Any:
    """How many bits are set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), generate


@_operation
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    """Read an int64, and with it all that the thread which stored it had written before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args), "acquire", 8, typ=_INT64)

    return types.int64(array, types.int64), generate


@_operation
def atomic_store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write an int64, publishing all that this thread has written so far."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _address(context, builder, signature, args), "release", 8)

    return types.void(array, types.int64, types.int64), generate


@_operation
def compare_and_swap(_: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Write an int64 if it still equals `expected`, in one step; say whether it did."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.extract_value(builder.cmpxchg(address, args[2], args[3], "acq_rel", "acquire"), 1)

    return types.boolean(array, types.int64, types.int64, types.int64), generate


@_operation
def yield_core(_: Any) -> Any:
    """Let the operating system run another thread on this core."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", _INT32)

    return types.void(), generate
