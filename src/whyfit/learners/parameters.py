"""An estimator's parameters, each declared once: its annotation is also the check that `fit` applies."""

from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, Union, dataclass_transform, get_args, get_origin

from sklearn.utils._param_validation import Interval, StrOptions

E = TypeVar("E")

Count: TypeAlias = Annotated[int, Interval(Integral, 1, None, closed="left")]
Several: TypeAlias = Annotated[int, Interval(Integral, 2, None, closed="left")]
Positive: TypeAlias = Annotated[float, Interval(Real, 0, None, closed="neither")]
NonNegative: TypeAlias = Annotated[float, Interval(Real, 0, None, closed="left")]
Share: TypeAlias = Annotated[float, Interval(Real, 0, 1, closed="right")]  # some or all
ProperShare: TypeAlias = Annotated[float, Interval(Real, 0, 1, closed="neither")]  # some but not all
BelowOne: TypeAlias = Annotated[float, Interval(Real, 0, 1, closed="left")]
ZeroToOne: TypeAlias = Annotated[float, Interval(Real, 0, 1, closed="both")]
Jobs: TypeAlias = Annotated[int | None, Integral, None]
Seed: TypeAlias = Annotated[Any, "random_state"]
Values: TypeAlias = Annotated[Any, "array-like"]
ClassWeight: TypeAlias = Annotated[Any, dict, StrOptions({"balanced"}), None]


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field, Field))
def parameters(estimator: type[E]) -> type[E]:
    """Make the class's annotated attributes, with those that it inherits, the keywords of its `__init__`."""
    declared: Any = dataclass(kw_only=True, eq=False, repr=False)(estimator)
    declared._parameter_constraints = {each.name: _constraints(each.type) for each in fields(declared)}
    return estimator


def _constraints(annotation: Any) -> list[Any]:
    """An annotation as scikit-learn's list of alternatives."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return list(arguments[1:])
    if origin in (Union, UnionType):
        return [constraint for alternative in arguments for constraint in _constraints(alternative)]
    if origin is Literal:
        return [StrOptions(set(arguments))]
    return [{NoneType: None, bool: "boolean"}.get(annotation, origin or annotation)]
