"""The one way in for every table: a file is known by its content, not by its name."""

import os
from functools import partial
from pathlib import Path
from typing import Any, cast

import polars as pl

from whyfit.core.errors import InputError, unknown
from whyfit.core.notes import Notes
from whyfit.data import delimited, formats, frames, limits, ragged, sources
from whyfit.data.cells import Cells, Reading
from whyfit.data.grid import Grid, find_table

_CHOICES = {"decimal": [".", ","], "dates": ["day-first", "month-first", "year-first"]}


def read_cells(data: Any, reading: Reading, notes: Notes) -> Cells:
    """The cells of a file, of standard input ("-") or of a table in memory."""
    return cast(Cells, _read(data, reading, notes, as_lines=False))


def read_lines(data: Any, reading: Reading, notes: Notes) -> Cells | ragged.Lines:
    """As `read_cells`, but delimited text and sheets come as they are written: they need not hold a table."""
    return _read(data, reading, notes, as_lines=True)


def _read(data: Any, reading: Reading, notes: Notes, as_lines: bool) -> Cells | ragged.Lines:
    for option, value in reading.items():
        if option not in Reading.__annotations__:
            raise unknown("option", option, Reading.__annotations__)
        if value is not None and value not in _CHOICES.get(option, [value]):
            raise unknown(f"value for {option} such as", value, _CHOICES[option])
    if isinstance(data, Cells):
        return data
    is_file = isinstance(data, str | os.PathLike)
    cells = _read_file(os.fspath(data), reading, notes, as_lines) if is_file else frames.from_object(data, notes)
    if isinstance(cells, ragged.Lines):
        return cells
    for column in cells.frame:
        if column.dtype == pl.String and (too_long := column.str.len_bytes() > limits.MAX_CELL_BYTES).any():
            raise InputError(
                f"The cell in column {column.name!r}, {cells.place(too_long.arg_true()[0])}, is longer than the "
                f"limit of {limits.MAX_CELL_BYTES:,} bytes."
            )
    return cells


def _read_file(path: str, reading: Reading, notes: Notes, as_lines: bool) -> Cells | ragged.Lines:
    name = "standard input" if path == "-" else repr(path)
    data = sources.read_bytes(path, name)
    name = name if path == "-" else repr(Path(path).name)  # notes end up in model files, which are shared
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        sheet = formats.read_sheet(data, name, reading, notes)
        as_table = partial(formats.sheet_cells, sheet, name, reading, notes)
        return ragged.Lines(name, partial(ragged.rows, sheet), as_table) if as_lines else as_table()
    if reading.get("sheet") is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets.")
    if data.startswith(b"PAR1") and b"\0" in data[:1000]:
        return formats.read_parquet(data, name, notes)
    if data.startswith(b"SQLite format 3\0"):
        raise InputError(f"{name} is a database. If it is a request log, make a table of it: whyfit logged MODEL LOG")
    data = sources.as_utf8(data, name, reading.get("encoding"), notes)
    if not data or data.isspace():
        raise InputError(f"{name} is empty.")
    if formats.IS_JSON.match(data):
        return formats.read_json(data, name, notes)
    if formats.IS_ARFF.match(data):
        return formats.read_arff(data, name, notes)
    if formats.IS_LIBSVM.match(data) and reading.get("header") is not False:
        return formats.read_libsvm(data, name)
    if data[:500].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml", b"<table", b"%pdf")):
        raise InputError(f"{name} is a web page or a document, not a table. Save the table as CSV or .xlsx.")
    if as_lines:
        return ragged.Lines(name, ragged.splitter(data, name, notes), partial(_text_cells, data, name, reading, notes))
    grid, separator = delimited.read_grid(data, name)
    del data
    return _grid_cells(grid, separator, name, reading, notes)


def _text_cells(text: bytes, name: str, reading: Reading, notes: Notes) -> Cells:
    return _grid_cells(*delimited.read_grid(text, name), name, reading, notes)


def _grid_cells(grid: Grid, separator: str, name: str, reading: Reading, notes: Notes) -> Cells:
    frame, lines = find_table(grid, name, reading.get("header"), notes)
    return Cells(frame, name, lines, separator)
