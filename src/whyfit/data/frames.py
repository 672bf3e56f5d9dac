"""Tables that are already in memory: Polars, pandas and Arrow frames, arrays and lists of dicts."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data import limits
from whyfit.data.cells import Cells, named

_NAME = "The table"


def from_object(data: Any, notes: Notes) -> Cells:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return from_polars(data.lazy().collect(), _NAME, notes)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return _from_pandas(data, notes)
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = {f"column {position}": column.tolist() for position, column in enumerate(data.T, 1)}
    if isinstance(data, Mapping) or hasattr(data, "iloc"):
        lengths = {len(value) if np.ndim(value) else -1 for _, value in data.items()}
        if len(lengths) > 1:
            raise InputError("The table's columns differ in length.")
        if lengths == {-1}:
            return from_records([dict(data)], _NAME, notes)
        return from_polars(named((_series(list(values)) for values in data.values()), data, _NAME, notes), _NAME, notes)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return from_records(data, _NAME, notes)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return from_polars(pl.DataFrame(data), _NAME, notes)
    raise InputError(f"A table is a path, a Polars or pandas frame or a list of dicts, not {type(data).__name__}.")


def from_polars(frame: pl.DataFrame, name: str, notes: Notes) -> Cells:
    limits.check_shape(name, *frame.shape)
    columns = [plain for column in frame for plain in _plain(column)]
    frame = named(columns, [column.name for column in columns], name, notes)
    categories = frozenset(column.name for column in frame if column.dtype in (pl.Categorical, pl.Enum))
    return Cells(frame.with_columns(frame[words].cast(pl.String) for words in categories), name, categories=categories)


def from_records(records: Iterable[Mapping[Any, Any]], name: str, notes: Notes) -> Cells:
    """A column for each key of any record; the keys of an inner dict become `outer.inner`."""
    columns: dict[str, list[Any]] = defaultdict(list)
    n_rows = 0
    for record in records:
        for key, value in flat_items(record):
            column = columns[key]
            if len(column) != n_rows:
                limits.check_shape(
                    name, n_rows, len(columns), limits.MAX_SPARSE_CELLS if not column else limits.MAX_CELLS
                )
                column[n_rows:] = []
                column += [None] * (n_rows - len(column))
            column.append(value)
        n_rows += 1
    limits.check_shape(name, n_rows, len(columns))
    series = (_series(column + [None] * (n_rows - len(column))) for column in columns.values())
    return Cells(named(series, columns, name, notes), name)


def flat_items(record: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in flat_items(value))
        else:
            yield key, value


def _from_pandas(frame: Any, notes: Notes) -> Cells:
    import pyarrow as pa

    limits.check_shape(_NAME, *frame.shape)
    columns = []
    for _, column in frame.items():
        try:
            series = pl.Series(pl.from_arrow(pa.array(column, from_pandas=True)))
        except (
            pa.ArrowException,
            pl.exceptions.PolarsError,
            OverflowError,
            TypeError,
        ):  # values of several types
            series = pl.Series(dtype=pl.Object)
        if (
            len(series) != len(column)
            or column.dtype.name.startswith(("period", "interval"))
            or series.dtype == pl.Struct
        ):
            series = _series(column.astype(object).where(column.notna(), None).tolist())
        columns.append(series)
    cells = from_polars(named(columns, frame.columns, _NAME, notes), _NAME, notes)
    declared = cells.match([str(name) for name, dtype in frame.dtypes.items() if dtype.name == "category"])
    return replace(cells, categories=cells.categories | frozenset(filter(None, declared)))


def _plain(column: pl.Series) -> list[pl.Series]:
    """The column in types that have a kind: a struct is its fields, a list is text, a duration is seconds."""
    if column.dtype == pl.Struct:
        fields = column.struct.unnest()
        return [plain for field in fields for plain in _plain(field.alias(f"{column.name}.{field.name}"))]
    if column.dtype == pl.Duration:
        return [column.dt.total_microseconds() / 1e6]
    if column.dtype == pl.Decimal:
        return [column.cast(pl.String)]
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Null):
        return [_series(column.to_list()).alias(column.name)]
    return [column]


def _series(values: list[Any]) -> pl.Series:
    """Python values as booleans, integers or floats if they all are, and otherwise as text."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types <= {str}:
            return pl.Series(values, dtype=pl.String)
        if types <= {bool, np.bool_}:
            return pl.Series([None if value is None else bool(value) for value in values], dtype=pl.Boolean)
        if bool not in types and all(issubclass(kind, Real) for kind in types):
            convert = int if all(issubclass(kind, Integral) for kind in types) else float
            numbers = [None if value is None else convert(value) for value in values]
            return pl.Series(numbers, dtype=pl.Int64 if convert is int else pl.Float64)
    except (OverflowError, TypeError, UnicodeError):  # integers beyond 64 bits, or half an emoji
        pass
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    if value is None or is_nan or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, default=str)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.encode(errors="replace").decode()
