"""An ONNX graph that is written like NumPy: arithmetic on a `Value` adds nodes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSETS = {"": 21, "ai.onnx.ml": 5}  # the first whose trees give float64
_IR_VERSION = 10
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "TreeEnsemble": "ai.onnx.ml"}


def _operator(name: str, is_reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    return lambda own, other: own.graph.node(name, *((other, own) if is_reflected else (own, other)))


@dataclass(frozen=True)
class Value:
    """A tensor, as a rule `(n_rows, width)`. An operand may be a constant of the same type: write 1.0 beside floats."""

    graph: "Graph"
    name: str

    __add__, __sub__, __mul__, __truediv__ = _operator("Add"), _operator("Sub"), _operator("Mul"), _operator("Div")
    __lt__, __le__, __gt__ = _operator("Less"), _operator("LessOrEqual"), _operator("Greater")
    __and__, __xor__, __rsub__ = _operator("And"), _operator("BitwiseXor"), _operator("Sub", is_reflected=True)
    at_least, at_most = _operator("Max"), _operator("Min")

    def then(self, operator: str, *operands: Any, **attributes: Any) -> "Value":
        return self.graph.node(operator, self, *operands, **attributes)

    def cast(self, dtype: Any) -> "Value":
        return self.then("Cast", to=_element_type(dtype))

    def clip(self, least: Any, most: Any) -> "Value":
        return self.at_least(least).at_most(most)

    def where(self, if_true: Any, if_false: Any) -> "Value":
        return self.then("Where", if_true, if_false)

    def filled(self, stand_in: Any) -> "Value":
        """With `stand_in` for NaN."""
        return self.then("IsNaN").where(stand_in, self)

    def columns(self, positions: Any) -> "Value":
        """`self[:, positions]`."""
        return self.then("Gather", np.asarray(positions, np.int64), axis=1)

    def pick(self, table: Any) -> "Value":
        """`table[self]`."""
        return self.graph.node("Gather", table, self)

    def beside(self, *others: "Value") -> "Value":
        return self.then("Concat", *others, axis=1) if others else self

    def with_columns(self, width: int, positions: Any, new: "Value") -> "Value":
        """A copy, `width` wide, in which `new` takes the place of some columns."""
        order = np.arange(width)
        order[np.asarray(positions)] = width + np.arange(len(positions))
        return self.beside(new).columns(order)


class Graph:
    """Equal constants and equal nodes are kept once, so members that prepare a column alike share the work."""

    def __init__(self, taken: Iterable[str]) -> None:
        """`taken` are the names of the inputs and outputs, which no inner value may have."""
        self._prefix = "~" * (1 + max((len(name) - len(name.lstrip("~")) for name in taken), default=0))
        self._proto = onnx.GraphProto(name="whyfit")
        self._known: dict[bytes, Value] = {}

    def input(self, name: str, dtype: Any, meaning: str) -> Value:
        """It takes `(n_rows,)` cells, and is returned as one column."""
        self._proto.input.append(helper.make_tensor_value_info(name, _element_type(dtype), ["rows"], meaning))
        return Value(self, name).then("Unsqueeze", [1])

    def output(self, name: str, dtype: Any, column: Value) -> None:
        self._proto.node.append(helper.make_node("Identity", [column.columns(0).name], [name]))
        self._proto.output.append(helper.make_tensor_value_info(name, _element_type(dtype), ["rows"]))

    def constant(self, given: Any) -> Value:
        tensor = numpy_helper.from_array(np.asarray(given))
        value, is_new = self._value_of(tensor)
        if is_new:
            tensor.name = value.name
            self._proto.initializer.append(tensor)
        return value

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        names = [(each if isinstance(each, Value) else self.constant(each)).name for each in operands]
        node = helper.make_node(operator, names, [], domain=_DOMAINS.get(operator))
        node.attribute.extend(_attribute(*pair) for pair in attributes.items())
        value, is_new = self._value_of(node)
        if is_new:
            node.output.append(value.name)
            self._proto.node.append(node)
        return value

    def sum_of_picks(self, table: Any, places: Value) -> Value:
        """`table[places].sum(axis=1)`, one column of `places` at a time: all at once could take gigabytes."""
        before, place, picked, after = (self._prefix + name for name in ("before", "place", "picked", "after"))
        steps = [
            helper.make_node("Gather", [self.constant(table).name, place], [picked]),
            helper.make_node("Add", [before, picked], [after]),
        ]
        takes, gives = _untyped([before, place]), _untyped([after])
        zeros = (places.columns(0) * 0).pick(np.zeros_like(table[:1]))
        body = helper.make_graph(steps, "add", takes, gives)
        return zeros.then("Scan", places.then("Transpose"), body=body, num_scan_inputs=1)

    def serialised(self, description: str) -> bytes:
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        model = helper.make_model(self._proto, opset_imports=opsets, ir_version=_IR_VERSION, doc_string=description)
        model.producer_name = "whyfit"
        return bytes(model.SerializeToString())

    def _value_of(self, proto: Any) -> tuple[Value, bool]:
        n_known = len(self._known)
        value = self._known.setdefault(proto.SerializeToString(), Value(self, f"{self._prefix}{n_known}"))
        return value, len(self._known) > n_known


def _untyped(names: Sequence[str]) -> list[Any]:
    return [helper.make_empty_tensor_value_info(name) for name in names]


def _element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _attribute(name: str, given: Any) -> Any:
    """An array is a tensor, and a list holds integers: `make_attribute` would look at each of millions."""
    if isinstance(given, list):
        return onnx.AttributeProto(name=name, ints=given, type=onnx.AttributeProto.INTS)
    return helper.make_attribute(name, numpy_helper.from_array(given) if isinstance(given, np.ndarray) else given)
