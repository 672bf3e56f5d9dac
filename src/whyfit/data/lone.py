"""The cells of a request, each read by itself in its column's stored style.

In a table, a cell's neighbours settle what it leaves open. The rows of a request may be strangers to each other, so
here they have no say; and a cell that cannot be read is refused, where a table would count it as missing.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from whyfit.core.actions import MOST_FAULTS, BadRequest, Fault, Json
from whyfit.data import categories, dates, limits, numbers
from whyfit.data.cells import Cells
from whyfit.data.converting import Converter
from whyfit.data.schema import Column

LARGEST = 1e100  # products of such numbers are still finite

_ISO_DATE = re.compile(r"[12][0-9]{3}-[01][0-9]-[0-3][0-9]([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?)?")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_DIGITS = str.maketrans("123456789", "0" * 9)
_TYPES = {"number": pl.Float64(), "date": dates.DATETIME}


class _Unreadable(ValueError):
    """Its message follows the cell."""


class _Spelled(str):
    """A number or a date that only the table reader understands."""


def read(columns: Sequence[Column], rows: list[Json]) -> list[Json]:
    """The rows with a float, a datetime, a text or None in each of `columns`.

    >>> from whyfit.data.converting import Style
    >>> read([Column("price", "number", "", Style(","))], [{"price": "1.200 €"}, {"price": 1.2}, {"price": "n/a"}])
    [{'price': 1200.0}, {'price': 1.2}, {'price': None}]
    """
    typed: list[Json] = [{} for _ in rows]
    faults = []
    for column in columns:
        name, convert, spelled = column.name, _CONVERTERS[column.kind], defaultdict(list)
        for position, row in enumerate(rows):
            try:
                cell = row[name]
                typed[position][name] = value = None if cell is None or cell != cell else convert(cell, column)
                if type(value) is _Spelled:  # dates are read a shape at a time, since the first sets the pattern
                    spelled[value.translate(_DIGITS) if column.kind == "date" else ""].append(position)
            except _Unreadable as error:
                faults.append(_fault(error, position, name, row))
        for positions in spelled.values():
            if len(faults) >= MOST_FAULTS:
                break
            text = pl.Series(name, [str(typed[position][name]) for position in positions])
            values = _interpreted(text, column, any(other.style.decimal == "," for other in columns))
            for position, value in zip(positions, values, strict=True):
                typed[position][name] = value
                if isinstance(value, _Unreadable):
                    faults.append(_fault(value, position, name, rows[position]))
    if faults:
        raise BadRequest(*faults)
    return typed


def as_table(columns: Sequence[Column], typed: list[Json]) -> pl.DataFrame:
    """What `schema.apply` gives for a table."""
    return pl.DataFrame({c.name: pl.Series([row[c.name] for row in typed], dtype=_type(c)) for c in columns})


def is_blank(row: Json) -> bool:
    return all(cell is None or (type(cell) is str and not categories.tidy(cell)) for cell in row.values())


def _type(column: Column) -> pl.DataType:
    return _TYPES.get(column.kind, pl.String())


def _fault(error: _Unreadable, position: int, name: str, row: Json) -> Fault:
    shown = "A list or an object" if isinstance(row[name], list | dict) else repr(row[name])[:60]
    return Fault(f"{shown} {error}.", position, name)


def _text(cell: Any, column: Column) -> str:
    if type(cell) is str:
        if not cell.isascii() and _SURROGATE.search(cell):
            raise _Unreadable("has half of a character (a lone surrogate)")
        if len(cell) > limits.MAX_CELL_BYTES / 4 and len(cell.encode()) > limits.MAX_CELL_BYTES:
            raise _Unreadable(f"is longer than the limit of {limits.MAX_CELL_BYTES:,} bytes")
        return cell
    if isinstance(cell, list | dict):
        raise _Unreadable("is not a single value")
    _bounded(cell)
    return categories.as_text(pl.Series([cell]))[0] if type(cell) is float else str(cell).lower()


def _number(cell: Any, column: Column) -> float | str | None:
    style = column.style
    if type(cell) is str and not cell.strip(" "):
        return None
    if isinstance(cell, int | float) or (type(cell) is str and style.decimal != "," and numbers.PLAIN.fullmatch(cell)):
        number = float(cell) if isinstance(cell, str) else _bounded(cell)
        return number / 100 if style.largest_percent and abs(number) > style.largest_share else number
    return _Spelled(_text(cell, column))


def _date(cell: Any, column: Column) -> datetime | str:
    if _ISO_DATE.fullmatch(text := _text(cell, column)):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            raise _Unreadable("is not in the calendar") from None
    return _Spelled(text)


def _bounded(number: float) -> float:
    if abs(number) > LARGEST:
        raise _Unreadable(f"is beyond ±{LARGEST:g}")
    return float(number)


_CONVERTERS = defaultdict[str, Callable[[Any, Column], Any]](lambda: _text, number=_number, date=_date)


def _interpreted(text: pl.Series, column: Column, is_among_commas: bool) -> list[Any]:
    """Each cell's value, or an `_Unreadable`. Where training left the style open, both readings must agree."""
    style, is_date = column.style, column.kind == "date"
    style = replace(style, largest_percent=style.largest_percent or math.inf)  # or one "7%" would rescale the rest
    choices = [style.date_order] if is_date else [style.decimal]
    choices = choices if all(choices) else ["day-first", "month-first"] if is_date else [".", ","]
    each = []
    for choice in choices:
        reading: Any = {"dates" if is_date else "decimal": choice}
        converter = Converter(Cells(text.to_frame(), "The request"), reading)
        values = (converter.to_dates if is_date else converter.to_numbers)(text, style).values
        each.append(values.cast(_type(column)).to_list())
    # In a date, points put the day first. In a number they are decimal, unless another column's commas are.
    may_be_either = text.str.contains(r"\d[-/]\d+[-/]" if is_date else "[.,]" if is_among_commas else ",")
    is_missing = numbers.tidy(text).is_null()
    return [_settled(column, *cell) for cell in zip(each[0], each[-1], may_be_either, is_missing, strict=True)]


def _settled(column: Column, usual: Any, other: Any, may_be_either: bool, is_missing: bool) -> Any:
    value = other if usual is None else usual
    if value is None:
        return None if is_missing else _Unreadable(f"cannot be read as a {column.kind}")
    if may_be_either and other not in (None, value):
        return _Unreadable(f"is ambiguous: send {'it as YYYY-MM-DD' if column.kind == 'date' else 'a JSON number'}")
    return _Unreadable(f"is beyond ±{LARGEST:g}") if type(value) is float and abs(value) > LARGEST else value
