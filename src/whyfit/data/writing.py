"""Writing a table in the format that its file name asks for."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from whyfit.core.errors import InputError
from whyfit.core.files import PathLike, replacing

_FORMULA = r"^[\s]*[=+\-@]|^[\t\r]"
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"


def check_format(path: Path) -> None:
    if _suffix(path) in (".xlsx", ".xls", ".ods", ".zip"):
        raise InputError(f"Cannot write {path.suffix} files. Use .csv, .tsv, .jsonl or .parquet.")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Parquet, JSON Lines, JSON, TSV or else CSV, by the name's ending; gzipped if that is `.gz`."""
    check_format(path)
    with packing(path) as file:
        if isinstance(file, gzip.GzipFile):  # Polars would write past it, to the file beneath
            _write(frame, _suffix(path), content := io.BytesIO())
            file.write(content.getbuffer())
        else:
            _write(frame, _suffix(path), file)


@contextmanager
def packing(path: PathLike) -> Iterator[Any]:
    """As `replacing`, and gzipped if the name ends in `.gz`."""
    is_packed = str(path).lower().endswith(".gz")
    with replacing(path) as raw, gzip.GzipFile("", "wb", 4, raw, 0) if is_packed else nullcontext(raw) as file:
        yield file


def as_csv(frame: pl.DataFrame) -> str:
    return _without_formulas(frame).write_csv()


def _without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula is written behind an apostrophe."""
    columns = [_as_text(column) if column.dtype == pl.String else column for column in frame]
    return pl.DataFrame(dict(zip(_as_text(pl.Series(frame.columns)), columns, strict=True)))


def _as_text(text: pl.Series) -> pl.Series:
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(is_formula.fill_null(False), text)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _write(frame: pl.DataFrame, suffix: str, file: BinaryIO) -> None:
    if suffix == ".parquet":
        frame.write_parquet(file)
    elif suffix in (".jsonl", ".ndjson"):
        frame.write_ndjson(file)
    elif suffix == ".json":
        file.write(frame.write_json().encode())
    else:
        _without_formulas(frame).write_csv(file, separator="\t" if suffix == ".tsv" else ",")
