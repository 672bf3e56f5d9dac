"""The schema: each column's kind and style. It is inferred once, stored in the model, and applied by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import polars as pl

from whyfit.core import threads
from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError, counted, listing, unknown
from whyfit.core.notes import Notes
from whyfit.data import categories, kinds, numbers
from whyfit.data.cells import Cells, Reading
from whyfit.data.converting import Converted, Converter, Style
from whyfit.data.kinds import KINDS, Finding, Kind

_MANY_ROWS = 20_000  # from here, columns are worth a thread each
_WHY_USELESS = {"identifier": "an identifier", "constant": "constant"}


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


def usable(
    cells: Cells, set_aside: Mapping[str, str], types: Mapping[str, str], purpose: str, reading: Reading, notes: Notes
) -> tuple[list[Column], dict[str, str], pl.DataFrame]:
    """The columns to learn from, why each other one is left out, and the values of the first."""
    left_out, inferred = dict(set_aside), tuple[Column, ...]()
    if wanted := [name for name in cells.frame.columns if name not in left_out]:
        inferred, typed = infer(cells.only(wanted), reading, notes, {n: k for n, k in types.items() if n in wanted})
    for column in inferred:
        if column.kind in _WHY_USELESS:
            left_out[column.name] = "empty" if column.reason == "empty" else _WHY_USELESS[column.kind]
    if not (columns := [column for column in inferred if column.name not in left_out]):
        causes = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:8])
        raise InputError(f"{cells.name} has no column to {purpose} ({causes}). --type overrides a column's kind.")
    return columns, left_out, pl.DataFrame([typed[column.name] for column in columns])


def times_of(cells: Cells, name: str, kind: str | None, rows: Ints, reading: Reading) -> pl.Series:
    name = cells.find(name)
    typed = infer(cells.only([name]), reading, Notes(is_silent=True), {name: kind} if kind else None)[1]
    values = typed.to_series().gather(rows)
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        raise InputError(f"--time needs dates or numbers, but {name!r} holds neither.")
    if values.has_nulls():
        place = cells.place(rows[values.is_null().arg_true()[0]])
        raise InputError(
            f"--time needs a time in every row, but {name!r} lacks {values.null_count():,}, first in {place}."
        )
    return values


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
