"""The schema: each column's kind and style. It is inferred once, stored in the model, and applied by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import polars as pl

from whyfit.core import threads
from whyfit.core.errors import InputError, counted, listing, unknown
from whyfit.core.notes import Notes
from whyfit.data import categories, kinds, numbers
from whyfit.data.cells import Cells, Reading
from whyfit.data.converting import Converted, Converter, Style
from whyfit.data.kinds import KINDS, Finding, Kind

_MANY_ROWS = 20_000  # from here, columns are worth a thread each


class ColumnError(InputError):
    """Some columns are absent, or do not hold their kind."""

    def __init__(self, message: str, *names: str) -> None:
        super().__init__(message)
        self.names = set(names)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    reason: str
    style: Style


def infer(
    cells: Cells, reading: Reading, notes: Notes, types: Mapping[str, str] | None = None
) -> tuple[tuple[Column, ...], pl.DataFrame]:
    """Each column's kind, unless `types` gives it, and the table with its values converted."""
    if cells.frame.is_empty():
        raise InputError(f"{cells.name} has no rows.")
    given = {cells.find(name): _kind(kind) for name, kind in (types or {}).items()}
    converter = Converter(cells, reading)

    def decide(column: pl.Series) -> Finding:
        if column.name not in given:
            return kinds.decide(column, converter)
        unit = numbers.shared_unit(column) if column.dtype == pl.String else ""
        converted = _convert(column, given[column.name], Style(unit=unit), converter)
        if given[column.name] == "category" and column.dtype == pl.String:
            converted = Converted(categories.merge_spellings(column)[0])
        _refuse_if_mostly_unreadable(cells, column, given[column.name], converted)
        return Finding(given[column.name], "as given", converted)

    with threads.limit(None if len(cells.frame) >= _MANY_ROWS else 1):
        findings = dict(zip(cells.frame.columns, threads.each(decide, cells.frame.get_columns()), strict=True))
    for name, (kind, _, converted) in findings.items():
        _note_doubts(cells, cells.frame[name], kind, converted, notes)
    _note_stand_ins({name: found.converted.values for name, found in findings.items() if found.kind == "number"}, notes)
    columns = tuple(Column(name, kind, reason, values.style) for name, (kind, reason, values) in findings.items())
    return columns, pl.DataFrame({name: found.converted.values for name, found in findings.items()})


def apply(columns: Sequence[Column], cells: Cells, reading: Reading, notes: Notes) -> pl.DataFrame:
    """The named columns of new rows, converted to their stored kinds, whatever type they arrive in."""
    found = cells.match([column.name for column in columns])
    absent = [column.name for column, name in zip(columns, found, strict=True) if name is None]
    if absent and not cells.is_sparse and cells.frame.width:
        near = get_close_matches(absent[0], [name for name in cells.frame.columns if name not in found], n=1)
        raise ColumnError(
            f"{cells.name} lacks {counted(len(absent), 'column')} that the model needs: {listing(absent)}."
            + (f" Is {near[0]!r} meant to be {absent[0]!r}?" if near else ""),
            *absent,
        )
    if cells.frame.is_empty() and not cells.frame.width:
        cells = replace(cells, frame=pl.DataFrame(schema={column.name: pl.String for column in columns}))
        found = list(cells.frame.columns)
    witnesses = [
        name for column, name in zip(columns, found, strict=True) if name and column.kind in ("number", "date")
    ]
    converter, typed = Converter(replace(cells.only(witnesses), whole=None), reading), {}
    for column, name in zip(columns, found, strict=True):
        values = pl.zeros(len(cells.frame), pl.Int64, eager=True) if name is None else cells.frame[name]
        converted = _convert(values, column.kind, column.style, converter)
        _refuse_if_mostly_unreadable(cells, values, column.kind, converted)
        _note_doubts(cells, values, column.kind, converted, notes)
        typed[column.name] = converted.values
    table = pl.DataFrame(typed)
    if len(columns) > 1 and all(values.has_nulls() for values in table):
        is_empty = table.select(pl.all_horizontal(pl.all().is_null())).to_series()
        if len(rows := is_empty.arg_true()):
            notes.add(f"Found {counted(len(rows), 'row')} without any value, first in {cells.place(rows[0])}.")
    return table


def _kind(name: str) -> Kind:
    for kind in KINDS:
        if kind == name:
            return kind
    raise unknown("column kind", name, KINDS)


def _convert(values: pl.Series, kind: Kind, style: Style, converter: Converter) -> Converted:
    if kind == "number":
        return converter.to_numbers(values, style)
    return converter.to_dates(values, style) if kind == "date" else Converted(values)


def _refuse_if_mostly_unreadable(cells: Cells, written: pl.Series, kind: Kind, converted: Converted) -> None:
    rows = converted.unreadable
    if len(rows) > max(converted.values.count(), len(written) / 10):
        raise ColumnError(
            f"Column {written.name!r} should hold {kind}s, but {len(rows):,} of its {len(written):,} cells do not, "
            f"such as {str(written[rows[0]])[:60]!r} in {cells.place(rows[0])}.",
            written.name,
        )


def _note_doubts(cells: Cells, written: pl.Series, kind: Kind, converted: Converted, notes: Notes) -> None:
    if converted.remark:
        notes.add(f"Column {written.name!r} {converted.remark}.")
    if len(rows := converted.unreadable):
        notes.add(
            f"Column {written.name!r} has {counted(len(rows), 'cell')} that cannot be read as a "
            f"{'date' if kind == 'date' else 'number'}, first in {cells.place(rows[0])}; counted as missing.",
            written[rows[0]],
        )


def _note_stand_ins(columns: dict[str, pl.Series], notes: Notes) -> None:
    by_value: dict[float, list[str]] = {}
    for name, values in columns.items():
        if (value := numbers.stand_in(values)) is not None:
            by_value.setdefault(value, []).append(name)
    for value, names in by_value.items():
        notes.add(f"{value:g} looks like a stand-in for a missing value in {listing(names)}. It was read as a number.")
