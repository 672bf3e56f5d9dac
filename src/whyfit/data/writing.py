"""Writing a table in the format that its file name asks for."""

import gzip
import io
from pathlib import Path
from typing import BinaryIO

import polars as pl

from whyfit.core.errors import InputError
from whyfit.core.files import replacing

_FORMULA = r"^[\s]*[=+\-@]|^[\t\r]"
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"


def check_format(path: Path) -> None:
    if _suffix(path) in (".xlsx", ".xls", ".ods", ".zip"):
        raise InputError(f"Cannot write {path.suffix} files. Use .csv, .tsv, .jsonl or .parquet.")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Parquet, JSON Lines, JSON, TSV or else CSV, by the name's ending; gzipped if that is `.gz`."""
    check_format(path)
    with replacing(path) as file:
        if path.suffix.lower() == ".gz":
            packed = io.BytesIO()
            _write(frame, _suffix(path), packed)
            file.write(gzip.compress(packed.getbuffer(), compresslevel=4))
        else:
            _write(frame, _suffix(path), file)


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
