"""The formats other than delimited text: Parquet, Excel, JSON, ARFF and libsvm."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.errors import InputError, listing, unknown
from whyfit.core.notes import Notes
from whyfit.data import delimited, frames, limits
from whyfit.data.cells import Cells, Reading, named
from whyfit.data.grid import Grid, find_table
from whyfit.data.numbers import EITHER

IS_JSON = re.compile(rb'(\s*+(#|//|```)[^\n]*+)*+\s*(\[\s*)?\{\s*["}]')
IS_ARFF = re.compile(rb"(?i)(\s*+%[^\n]*+)*+\s*@relation\s")
IS_LIBSVM = re.compile(
    rb"(\s*+#[^\n]*+)*+(\s*[-+]?[\d.]++ *\n)*+\s*[-+]?[\d.]++( qid:\d+)?"
    rb"(( +|\t(?=\S+ \d+:))\d+:[-+\d.eE]++)++ *(#|$|\n)"
)

_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^\s{]+)\s*(\{|\w+)""")


def read_parquet(data: bytes, name: str, notes: Notes) -> Cells:
    from pyarrow import ArrowException, parquet

    try:
        layout = parquet.read_metadata(io.BytesIO(data))
        limits.check_shape(name, layout.num_rows, layout.num_columns)
        groups = (layout.row_group(group) for group in range(layout.num_row_groups))
        limits.check_bytes(name, sum(group.total_byte_size for group in groups), len(data))
        frame = pl.read_parquet(data)
    except (ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{name} is a damaged Parquet file: {str(error).splitlines()[0]}") from error
    return frames.from_polars(frame.drop("__index_level_0__", strict=False), name, notes)


def read_sheet(data: bytes, name: str, reading: Reading, notes: Notes) -> Grid:
    import fastexcel

    _check_extent(data, name)
    try:
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, name, reading.get("sheet"), notes)
        text, exact, flags = (  # only a cell that is stored as a number can be read as a flag
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
            for dtype in ("string", "float", "boolean")
        )
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name} is damaged, locked by a password or not a workbook: {cause}") from error
    limits.check_shape(name, *text.shape)
    frame = pl.DataFrame({str(i): _in_full(*cells) for i, cells in enumerate(zip(text, exact, flags, strict=True))})
    return Grid(frame, 1 + np.arange(len(frame)), np.full(len(frame), frame.width))


def sheet_cells(grid: Grid, name: str, reading: Reading, notes: Notes) -> Cells:
    frame, lines = find_table(grid, name, reading.get("header"), notes)
    return Cells(frame, name, lines, has_numbers=True)


def _in_full(text: pl.Series, exact: pl.Series, flags: pl.Series) -> pl.Series:
    """A number cell read as text is rounded to nine decimals, and a time of day is given a date."""
    text = text.cast(pl.String).replace("", None)
    if not text.str.starts_with("1900-01-").any():  # or these are durations, some over a day
        text = text.str.replace(r"^1899-12-3[01] ", "")
    text = (text + "0").zip_with(text.str.contains(EITHER).fill_null(False) & flags.is_not_null(), text)
    is_rounded = (text.cast(pl.Float64, strict=False) - exact).abs().is_between(0, 1e-9, closed="right")
    return exact.cast(pl.String).zip_with(is_rounded.fill_null(False), text)


def _check_extent(data: bytes, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away would fill the memory."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for sheet in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(sheet) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                limits.check_shape(f"A sheet of {name}", int(corner[2]), width, limits.MAX_SPARSE_CELLS // 2)


def _choose_sheet(book: Any, name: str, wanted: str | int | None, notes: Notes) -> str:
    """By default the first visible sheet that is not much smaller than the largest, as a cover page is."""
    names: list[str] = book.sheet_names
    if wanted is not None:
        if wanted in names:
            return str(wanted)
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise unknown("sheet", wanted, names)
    if len(names) == 1:
        return names[0]
    sheets = [book.load_sheet(sheet, header_row=None, dtypes="string") for sheet in names]
    sizes = {sheet.name: sheet.height * sheet.width * (sheet.visible == "visible") for sheet in sheets}
    chosen = next(sheet for sheet in names if sizes[sheet] >= max(sizes.values()) / 5)
    if others := [sheet for sheet in names if sizes[sheet] and sheet != chosen]:
        notes.add(f"Read sheet {chosen!r} of {name}, not {listing(others)}. Choose another with --sheet.")
    return chosen


def read_json(text: bytes, name: str, notes: Notes) -> Cells:
    """JSON Lines, or an array of objects. Numbers stay as they are written."""
    document, lines = text.decode(), list[int]()
    decode = json.JSONDecoder(parse_float=_unmistakable, parse_int=str, parse_constant=str, strict=False).raw_decode
    between = re.compile(r"(?:[\s,\[\]\ufeff]|(?:#|//|```).*)*+")

    def records() -> Iterator[Any]:
        line, start, end = 1, 0, 0
        while (gap := between.match(document, end)) and gap.end() < len(document):
            line, start = line + document.count("\n", start, gap.end()), gap.end()
            record, end = decode(document, start)
            if not isinstance(record, dict):
                raise InputError(f"Line {line} of {name} is not a JSON object.")
            is_whole_file = not lines and not document[end:].strip()
            for row in _unwrapped(record, name, notes) if is_whole_file else [record]:
                lines.append(line)
                yield row

    try:
        cells = frames.from_records(records(), name, notes)
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} of {name} is not valid JSON: {error.msg}.") from error
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply to be a table.") from error
    return replace(cells, lines=np.array(lines, np.int64), separator=",", has_numbers=True)


def _unmistakable(number: str) -> str:
    return number + "0" * bool(re.match(EITHER, number))


def _unwrapped(whole: dict[str, Any], name: str, notes: Notes) -> list[dict[str, Any]]:
    """The rows of a file that is one object: as an API or pandas writes a table, or else the object itself."""
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        whole = {"data": [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"] if type(row) is list]}
    tables = [key for key, rows in whole.items() if type(rows) is list and {*map(type, rows)} == {dict}]
    if len(tables) == 1 and (tables[0] == "data" or len(whole) <= 4):
        notes.add(f"Read the rows under {tables[0]!r} in {name}.")
        return list(whole[tables[0]])
    columns = [dict(enumerate(column)) if type(column) is list else column for column in whole.values()]
    if columns and all(type(column) is dict and all(str(key).isdecimal() for key in column) for column in columns):
        rows = dict.fromkeys(key for column in columns for key in column)
        return [{title: column.get(row) for title, column in zip(whole, columns, strict=True)} for row in rows]
    return [whole]


def read_arff(text: bytes, name: str, notes: Notes) -> Cells:
    start = re.search(rb"(?im)^[ \t]*@data[ \t]*$\n?", text)
    attributes = _ATTRIBUTE.findall(text[: start.start()].decode()) if start else []
    if not start or not attributes:
        raise InputError(f"{name} begins as an ARFF file but lacks @attribute or @data lines.")
    body = re.sub(rb"""(?m)^[ \t]*(%.*)?$| %[^'"\n]*$""", b"", text[start.end() :])
    if not body.strip():
        raise InputError(f"{name} has a header but no rows.")
    if body.lstrip().startswith(b"{"):
        raise InputError(f"{name} is a sparse ARFF file. Save it as a plain one, or in the libsvm format.")
    quotes = re.search(rb"""(?m)(?:^|,) *(['"])""", body)
    dialect = delimited.Dialect("," if b"," in body else "\t", quotes[1].decode() if quotes else "'", "\\")
    first_line = 1 + text.count(b"\n", 0, start.end())
    grid = delimited.split_grid(delimited.without_padding(body, dialect), name, dialect, first_line)
    rows = np.flatnonzero(grid.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy())
    if len(wrong := rows[grid.lengths[rows] != len(attributes)]):
        raise InputError(f"Line {grid.lines[wrong[0]]} of {name} does not have the {len(attributes)} values declared.")
    columns = [column.str.strip_chars().replace("?", None) for column in grid.frame[rows, : len(attributes)]]
    frame = named(columns, [attribute.strip("'\"") for attribute, _ in attributes], name, notes)
    nominal = frozenset(attribute.strip("'\"") for attribute, kind in attributes if kind == "{")
    return Cells(frame, name, grid.lines[rows], ",", nominal)


def read_libsvm(text: bytes, name: str) -> Cells:
    """The label is `column 1`, and the feature with index `i` is `column i+1`; index 0 is `column 0`."""
    from sklearn.datasets import load_svmlight_file

    try:
        features, labels = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} begins as a libsvm file but does not go on as one: {error}.") from error
    limits.check_shape(name, features.shape[0], features.shape[1], limits.MAX_SPARSE_CELLS)
    dense = features.toarray(order="F")
    columns = {"column 1": labels.astype(np.int64) if np.all(labels % 1 == 0) else labels}
    columns |= {f"column {i + 1 if i else 0}": dense[:, i] for i in range(dense.shape[1]) if i or dense[:, 0].any()}
    return Cells(pl.DataFrame(columns), name, is_sparse=True)
