"""The one way in for a corpus: a table's column, a text file, a folder, standard input or a list of strings."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError, check_choice, counted, listing, unknown
from whyfit.core.notes import Notes
from whyfit.data import categories, limits, prose
from whyfit.data.cells import Cells, Reading
from whyfit.data.reading import read_cells
from whyfit.data.streams import Stream

_BATCH = 2**22  # bytes
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xls", ".ods", ".arff")
_TABLE_MARKS = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Parts = Callable[[], Iterator[pl.DataFrame]]


@dataclass(frozen=True)
class Documents:
    name: str  # for messages
    kind: str  # what one document is: a "row", "line", "paragraph", "file", "text" or "sentence"
    parts: Parts  # frames of each document's `text`, and the row, line or file that it is `at`
    describe: Callable[[int], str]  # an `at` in words
    cells: Cells | None = None  # the table whose rows these are
    column: str | None = None

    @staticmethod
    def open(
        source: Any,
        column: str | None = None,
        *,
        unit: str = "document",
        reading: Reading | None = None,
        notes: Notes | None = None,
    ) -> "Documents":
        """Every row, string and readable file is a document, even if it is empty; a blank line is not."""
        check_choice("unit", unit, ("document", "sentence"))
        for option in set(reading or ()) - set(Reading.__annotations__):
            raise unknown("option", option, Reading.__annotations__)
        whole = source if isinstance(source, Documents) else _open(source, column, reading or {}, notes or Notes())
        if unit == "document":
            return whole
        return replace(whole, kind="sentence", parts=lambda: map(prose.sentences, whole.parts()), cells=None)

    def batches(self) -> Iterator[pl.Series]:
        """The documents in order, a few megabytes at a time, without nulls."""
        return (part["text"] for part in self.parts() if len(part))

    def place(self, n: int) -> str:
        """Where a user finds the document at this position. The first call reads the source again."""
        return self.describe(int(self._origins[n]))

    @cached_property
    def _origins(self) -> Ints:
        return np.concatenate([part["at"].to_numpy() for part in self.parts()])


def _open(source: Any, column: str | None, reading: Reading, notes: Notes) -> Documents:
    if isinstance(source, str | os.PathLike):
        return _of_path(os.fspath(source), column, reading, notes)
    is_list = isinstance(source, list | tuple | Iterator) or len(getattr(source, "shape", ())) == 1
    if is_list and not isinstance(source, pl.Series):
        source = list(source)
    if not is_list or (len(source) and isinstance(source[0], Mapping)):
        return _of_table(read_cells(source, reading, notes), column, notes)
    if not isinstance(source, pl.Series):
        source = pl.Series([_as_string(text) for text in source], dtype=pl.String)
    return Documents("The list", "text", _in_batches(source), lambda at: f"text {at + 1:,}")


def _as_string(text: object) -> str:
    if isinstance(text, str):
        return str(text) if text.isascii() else text.encode(errors="replace").decode()  # lone surrogates
    if text is None or type(text).__name__ == "NAType" or (isinstance(text, float) and text != text):
        return ""
    raise InputError(f"A document is a string, not {type(text).__name__}. Join a list of words with spaces.")


def _of_path(path: str, column: str | None, reading: Reading, notes: Notes) -> Documents:
    name = "standard input" if path == "-" else repr(Path(path).name or path)
    if path != "-" and os.path.isdir(os.path.expanduser(path)):  # noqa: PTH111, PTH112 (a name may be too long)
        if column is not None:
            raise InputError(f"{name} is a folder, so it has no column {column!r}. Name one table.")
        return _of_folder(Path(path).expanduser(), name, reading, notes)
    stream = Stream(path, name if path == "-" else repr(path))
    is_table = column is not None or reading.get("header") is not None or reading.get("sheet") is not None
    is_table |= path.lower().removesuffix(".gz").endswith(_TABLE_SUFFIXES)
    is_table |= stream.first_bytes().startswith(_TABLE_MARKS)
    stream.name, about_encoding = name, Notes(is_silent=True)
    if not is_table:
        stream.settle_encoding(reading.get("encoding"), about_encoding)
    if is_table or prose.is_table(head := stream.head()):
        return _of_table(replace(read_cells(stream.path, reading, notes), name=name), column, notes)
    for message in about_encoding.messages:
        notes.add(message)
    kind, split = ("paragraph", prose.paragraphs) if prose.is_wrapped(head) else ("line", prose.lines)
    return Documents(name, kind, lambda: split(stream.chunks()), lambda at: f"line {at}")


def _of_table(cells: Cells, column: str | None, notes: Notes) -> Documents:
    column = _evident_column(cells, notes) if column is None else cells.find(column)
    return Documents(cells.name, "row", _in_batches(cells.frame[column]), cells.place, cells, column)


def _evident_column(cells: Cells, notes: Notes) -> str:
    """The one with far more words than any other."""
    sample = cells.frame.gather_every(len(cells.frame) // 2000 + 1)
    sizes = {
        each.name: float(each.str.count_matches(r"[\p{Han}\p{Hiragana}]|\p{L}[^\s\p{Han}\p{Hiragana}]*").sum())
        for each in sample.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
    }
    names = [name for name, size in sizes.items() if size > max(sizes.values()) / 2.5]
    if not names:
        raise InputError(f"{cells.name} has no column of text. If it is not a table, give it the suffix .txt.")
    if len(names) > 1:
        raise InputError(f"The text of {cells.name} could be in any of {listing(names)}. Name one with --column.")
    if sum(size > 3 * len(sample) for size in sizes.values()) > 1:
        notes.add(f"Took the text from column {names[0]!r}. Choose another with --column.")
    return names[0]


def _in_batches(texts: pl.Series) -> Parts:
    frame = pl.DataFrame({"text": categories.as_text(texts).fill_null(""), "at": np.arange(len(texts))})
    ends = np.cumsum(frame["text"].str.len_bytes().to_numpy() + 1, dtype=np.int64)
    cuts = [*np.flatnonzero(np.diff(ends // _BATCH, prepend=-1)).tolist(), len(texts)]
    return lambda: (frame[cuts[i] : cuts[i + 1]] for i in range(len(cuts) - 1))


def _of_folder(folder: Path, name: str, reading: Reading, notes: Notes) -> Documents:
    """Each file at any depth, in the order of their names. Hidden files are passed over."""
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*"))
    paths = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    streams, skipped, about_encoding = [], [], Notes(is_silent=True)
    for path in (path for path in paths if os.path.isfile(folder / path)):  # noqa: PTH113
        try:
            streams.append(_checked(Stream(str(folder / path), path.as_posix()), reading, about_encoding))
        except InputError:
            skipped.append(path.as_posix())
    if skipped:
        notes.add(f"Skipped {counted(len(skipped), 'file')} that could not be read as text: {listing(skipped)}.")
    if n_western := len(about_encoding.messages):
        notes.add(f"Read {counted(n_western, 'file')} as Windows-1252. If letters look wrong, give --encoding.")
    if not streams:
        raise InputError(f"The folder {name} holds no text files.")

    def parts() -> Iterator[pl.DataFrame]:
        texts, size = [], 0
        for end, stream in enumerate(streams, 1):
            texts.append("".join(stream.chunks()))
            size += len(texts[-1])
            if size >= _BATCH or end == len(streams):
                yield pl.DataFrame({"text": texts, "at": np.arange(end - len(texts), end)})
                texts, size = [], 0

    return Documents(name, "file", parts, lambda at: streams[at].name.encode(errors="replace").decode())


def _checked(stream: Stream, reading: Reading, notes: Notes) -> Stream:
    """A file that is text from start to end."""
    said = Notes(is_silent=True)
    stream.settle_encoding(reading.get("encoding"), said)
    if stream.head().startswith("%PDF") or sum(map(len, stream.chunks())) > limits.MAX_DOCUMENT:
        raise InputError(f"{stream.name} is not a text of a size that can be held.")
    notes.messages += said.messages
    return stream
