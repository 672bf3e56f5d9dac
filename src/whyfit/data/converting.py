"""Turning one column into numbers or dates, with the rest of its table as a witness where a cell is ambiguous."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from whyfit.core.errors import InputError, counted, listing
from whyfit.data import dates, numbers
from whyfit.data.cells import Cells, Reading

_SAMPLE = 500
_NO_ROWS = pl.Series(dtype=pl.UInt32)


@dataclass(frozen=True)
class Style:
    """How a column is written. Each part is empty where it makes no difference."""

    decimal: str = ""
    unit: str = ""
    date_order: str = ""
    largest_percent: float = 0.0  # as a share, in a column written with percent signs

    @property
    def largest_share(self) -> float:
        """In such a column, a bare number beyond this is a percentage that lacks its sign."""
        return max(2 * self.largest_percent, 1)


class Converted(NamedTuple):
    values: pl.Series
    unreadable: pl.Series = _NO_ROWS  # the rows whose cells hold something else, and are now null
    style: Style = Style()
    remark: str = ""  # what was assumed, to follow the column's name in a note


def spread(column: pl.Series) -> pl.Series:
    """A few hundred of the cells that are not empty, from all over the column."""
    present = column.drop_nulls() if column.null_count() > len(column) / 2 or len(column) < 2 * _SAMPLE else column
    if len(present) <= _SAMPLE:
        return present
    rows = np.random.default_rng(0).integers(len(present), size=_SAMPLE)  # a fixed stride could follow a cycle
    return present[np.unique(rows)].drop_nulls()


class Converter:
    """Converts the columns of one table.

    What a cell leaves open is settled by the user's option, or else by the other cells of its column, or else by
    the other columns and the style that a model stored. If none of them does, the user is asked.
    """

    def __init__(self, cells: Cells, reading: Reading) -> None:
        self.cells, self._reading = cells, reading
        self._witnessed: dict[object, str] = {}

    def to_numbers(self, column: pl.Series, stored: Style) -> Converted:
        """Int64 if every number is written as a whole one, and otherwise Float64."""
        if column.dtype.is_float():
            return _with_percent_points(Converted(column.cast(pl.Float64).fill_nan(None), style=stored), column)
        is_integer = column.dtype.is_integer() or column.dtype == pl.Boolean
        text = column if is_integer else column.cast(pl.String)
        if text.head(_SAMPLE).cast(pl.Int64, strict=False).count() >= text.head(_SAMPLE).count() / 2:
            whole = text.cast(pl.Int64, strict=False)
            if not len(_unreadable(text, whole)):
                return _with_percent_points(Converted(whole, style=replace(stored, decimal="")), text)
        text = text.cast(pl.String)
        plain = text.cast(pl.Float64, strict=False)
        plain = plain.fill_nan(None) if plain.is_nan().any() else plain
        mark = self._decimal_mark(text, plain, stored)

        # Only the cells that the plain reading does not settle take the slow way, once for each spelling.
        style, remark = replace(stored, decimal=mark), ""
        if mark == "," or plain.null_count() > text.null_count():
            rows = (text.is_not_null() if mark == "," else text.is_not_null() & plain.is_null()).arg_true()
            parsed = _by_spelling(text.gather(rows), lambda cells: numbers.parse(cells, mark or ".", stored.unit))
            plain = plain.scatter(rows, parsed)
            is_whole = (plain % 1 == 0).all() and (plain.abs() < 2**53).all()
            if is_whole and not text.str.contains(mark or ".", literal=True).any():
                plain = plain.cast(pl.Int64)
            percents = parsed.filter(text.gather(rows).str.contains("%", literal=True)).abs().drop_nulls()
            if len(percents) and not stored.largest_percent:
                style = replace(style, largest_percent=cast(float, percents.max()))
            if len(signs := numbers.currencies(spread(text.gather(rows)))) > 1:
                remark = f"mixes the currencies {listing(signs)}, which were not converted"
        return _with_percent_points(Converted(plain, _unreadable(text, plain), style, remark), text)

    def to_dates(self, column: pl.Series, stored: Style) -> Converted:
        if column.dtype.is_temporal():
            return Converted(dates.from_temporal(column))
        text, order = column.cast(pl.String), ""
        values = pl.repeat(None, len(text), dtype=dates.DATETIME, eager=True)
        if column.dtype == pl.String:
            order = self._reading.get("dates") or self._date_order(text, stored.date_order)
            values = dates.in_likely_century(text, dates.parse(text, order))
        if values.null_count() > text.null_count():
            counts = column if column.dtype.is_numeric() else text.cast(pl.Float64, strict=False)
            values = values.fill_null(dates.from_numbers(counts))
        return Converted(values, _unreadable(text, values), Style(date_order=order))

    def _date_order(self, text: pl.Series, stored: str) -> str:
        order = dates.day_month_order(text)
        if order == "?":
            order = stored or ("" if dates.may_be_year_first(text) else self._witness(dates.day_month_order))
            if not order:
                example = text.filter(text.str.contains(r"^\D*\d\d?[-/]"))[0]
                third = " or --dates year-first" * dates.may_be_year_first(text)
                raise self._ambiguity(text, example, f"--dates day-first or --dates month-first{third}")
        elif stored == "year-first":
            return stored
        elif order and stored and order != stored:  # one mistyped date must not turn all the others round
            raise InputError(
                f"The dates in column {text.name!r} look {order}, but were {stored} in training. "
                f"Say which they are with --dates {order} or --dates {stored}"
            )
        return order

    def _decimal_mark(self, text: pl.Series, plain: pl.Series, stored: Style) -> str:
        if given := self._reading.get("decimal"):
            return given
        figures = numbers.tidy(text).str.strip_suffix(stored.unit) if stored.unit else text
        if plain.null_count() == text.null_count() and spread(text).str.contains(r"\.\d{0,2}$|\.\d{4}|^-?0\.").any():
            return "."
        mark: str = numbers.decimal_mark(spread(figures))
        if mark not in (".", ","):
            mark = numbers.decimal_mark(figures)
        if not mark.startswith("?"):
            return mark
        # A file's separator suggests a mark: semicolons go with decimal commas, and commas with decimal points.
        habit = {",": ".", ";": ","}.get(self.cells.separator, "")
        shown = (self.cells.has_numbers and stored.decimal) or self._witness(_mark_of_numbers)
        if mark == "?." and habit == ".":
            settled = "" if shown == "," else "."
        elif mark == "?.":
            settled = shown or (stored.decimal if habit else "" if stored.decimal == "," else ".")
        else:
            settled = shown or ("" if (habit, stored.decimal) == (",", ".") else stored.decimal or habit.strip(","))
        if not settled:
            example = text.filter(text.str.contains("[.,]"))[0]
            raise self._ambiguity(text, example, "--decimal . or --decimal ,")
        return settled

    def _witness(self, verdict: Callable[[pl.Series], str]) -> str:
        """What the table's text columns show, if they agree."""
        if verdict not in self._witnessed:
            table = self.cells.frame if self.cells.whole is None else self.cells.whole
            seen = {verdict(spread(column)) for column in table if column.dtype == pl.String}
            if self.cells.has_numbers and "," in seen:  # the points are those of real numbers, and show nothing
                seen.discard(".")
            clear = [finding for finding in seen if finding and not finding.startswith("?")]
            self._witnessed[verdict] = clear[0] if len(clear) == 1 else ""
        return self._witnessed[verdict]

    def _ambiguity(self, column: pl.Series, example: str, options: str) -> InputError:
        place = self.cells.place((column == example).arg_true()[0])
        return InputError(f"{example!r} in column {column.name!r}, {place}, is ambiguous. Give {options}")


def _with_percent_points(converted: Converted, written: pl.Series) -> Converted:
    """Among percentages such as 73%, a bare 0.8 is a share, as a spreadsheet stores it; but a bare 91 is 91%."""
    if not converted.style.largest_percent:
        return converted
    values = converted.values.cast(pl.Float64)
    is_bare = ~written.cast(pl.String).str.contains("[%％]")
    is_points = (is_bare & (values.abs() > converted.style.largest_share)).fill_null(False)
    if not is_points.any():
        return converted
    remark = f"holds percentages, so {counted(int(is_points.sum()), 'cell')} without the sign counted as such"
    return converted._replace(values=(values / 100).zip_with(is_points, values), remark=remark)


def _mark_of_numbers(sample: pl.Series) -> str:
    """The decimal mark of a column of numbers; other columns have no say."""
    mark = numbers.decimal_mark(sample)
    return mark if mark and numbers.parse(sample, ".").count() >= 0.9 * numbers.tidy(sample).count() else ""


def _by_spelling(text: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    written = text.unique()
    return text.replace_strict(written, parse(written), return_dtype=pl.Float64)


def _unreadable(text: pl.Series, values: pl.Series) -> pl.Series:
    if values.null_count() == text.null_count():
        return _NO_ROWS
    rows = (values.is_null() & text.is_not_null()).arg_true()
    cells = text.gather(rows).cast(pl.String)
    written = cells.unique()
    return rows.filter(cells.is_in(written.filter(numbers.tidy(written).is_not_null()).implode()))
