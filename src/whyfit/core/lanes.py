"""`WIDTH` floats as one value that lives in vector registers, for loops that the compiler will not vectorise.

Compiled code combines lanes with each other and with numbers by `+ - * / > <=`. A number takes the lanes'
precision, and float32 lanes beside float64 ones are widened. LLVM lowers each operation for the machine at hand.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 32 if "+avx512f" in _FEATURES else 16  # two registers of float32 on x86, so that two chains of work overlap

_INT32 = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(definition))


def _common(*operands: Any) -> _Lanes | None:
    """The widest lanes among the operands, if there are any."""
    return max((each for each in operands if isinstance(each, _Lanes)), key=lambda a: a.dtype.bitwidth, default=None)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    vector = context.get_value_type(wanted)
    if isinstance(given, _Lanes):
        return value if given == wanted else builder.fpext(value, vector)
    first = builder.insert_element(vector(None), context.cast(builder, value, given, wanted.dtype), _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))


def _call(builder: Any, name: str, returns: Any, *args: Any, **options: Any) -> Any:
    name = f"llvm.{name}.v{WIDTH}{args[-1].type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(returns, [a.type for a in args]), name)
    return builder.call(function, args, **options)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(_Lanes(array.dtype)).as_pointer())


def _define(symbol: Any, build: Callable[[Any, Any, Any], Any], compares: bool = False) -> None:
    def result(left: Any, right: Any) -> _Lanes | None:
        common = _common(left, right)
        return _Lanes(types.boolean) if common and compares else common

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        common, pairs = _common(*signature.args), zip(args, signature.args, strict=True)
        return build(builder, *(_as_lanes(context, builder, value, given, common) for value, given in pairs))

    type_callable(symbol)(lambda _: result)
    for operands in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(symbol, *operands)(generate)


_define(operator.add, lambda builder, left, right: builder.fadd(left, right))
_define(operator.sub, lambda builder, left, right: builder.fsub(left, right))
_define(operator.mul, lambda builder, left, right: builder.fmul(left, right))
_define(operator.truediv, lambda builder, left, right: builder.fdiv(left, right))
_define(operator.gt, lambda builder, left, right: builder.fcmp_ordered(">", left, right), compares=True)
_define(operator.le, lambda builder, left, right: builder.fcmp_ordered("<=", left, right), compares=True)


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    """`array.ravel()[index : index + WIDTH]`, of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return _Lanes(array.dtype)(array, types.int64), generate


@_operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    return types.void(array, types.int64, _Lanes(array.dtype)), generate


@_operation
def filled(_: Any, like: Any, value: Any) -> Any:
    """A number in every lane, in the precision of the array or lanes `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_lanes(context, builder, args[1], signature.args[1], signature.return_type)

    return _Lanes(like.dtype)(like, value), generate


@_operation
def counting(_: Any, like: Any) -> Any:
    """0, 1, 2 and so on, in the precision of `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)([float(lane) for lane in range(WIDTH)])

    return _Lanes(like.dtype)(like), generate


@_operation
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """As `np.where`, between lanes of one precision."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*args)

    return chosen(condition, chosen, chosen), generate


@_operation
def maximum(_: Any, left: Any, right: Any) -> Any:
    """The greater in each lane; `right`, which may be a number, where either is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = _as_lanes(context, builder, args[1], signature.args[1], left)
        return builder.select(builder.fcmp_ordered(">", args[0], other), args[0], other)

    return left(left, right), generate


@_operation
def absolute(_: Any, lanes: Any) -> Any:
    """Each lane without its sign."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fabs", args[0].type, args[0])

    return lanes(lanes), generate


@_operation
def largest(_: Any, lanes: Any) -> Any:
    """The greatest of lanes that hold no NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", args[0].type.element, args[0], fastmath=("nnan",))

    return lanes.dtype(lanes), generate


@_operation
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, in any order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element
        return _call(builder, "vector.reduce.fadd", element, element(0), args[0], fastmath=("reassoc",))

    return lanes.dtype(lanes), generate


@_operation
def bits(_: Any, condition: Any) -> Any:
    """A comparison's results as a word, with the first lane in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(condition), generate


@_operation
def exp2(_: Any, lanes: Any) -> Any:
    """2**x to the lanes' precision, for x from -126 to 127."""
    n_bits = lanes.dtype.bitwidth
    n_fraction_bits, exponent_bias, degree = (23, 127, 6) if n_bits == 32 else (52, 1023, 12)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(n_bits), WIDTH)
        rounder = floats([1.5 * 2.0**n_fraction_bits + exponent_bias] * WIDTH)  # leaves the exponent in the low bits
        shifted = builder.fadd(args[0], rounder)
        remainder = builder.fsub(args[0], builder.fsub(shifted, rounder))
        series, *terms = (floats([math.log(2) ** n / math.factorial(n)] * WIDTH) for n in range(degree, -1, -1))
        for term in terms:
            series = builder.fadd(builder.fmul(series, remainder), term)
        power = builder.shl(builder.bitcast(shifted, integers), integers([n_fraction_bits] * WIDTH))
        return builder.fmul(series, builder.bitcast(power, floats))

    return lanes(lanes), generate
