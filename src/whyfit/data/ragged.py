"""Lines of any length, which would fill the memory as a grid. They are split one at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data import delimited
from whyfit.data.cells import Cells
from whyfit.data.grid import Grid


class Lines(NamedTuple):
    name: str
    records: Callable[[], Iterator[Sequence[str]]]  # from the start, at each call
    as_table: Callable[[], Cells]


def rows(sheet: Grid) -> Iterator[Sequence[str]]:
    return sheet.frame.fill_null("").iter_rows()


def separator_of(text: bytes, name: str, notes: Notes) -> str:
    """The mark that is in the most lines. A comma, which may be part of a value, needs twice as many as another."""
    head = delimited.head_of(text, name)
    lines = re.sub(rb'(?m)^#[ #].*|"[^"\n]*"', b"", head).splitlines()
    shares = {mark: sum(mark.encode() in line for line in lines) / (1 + (mark == ",")) for mark in delimited.SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    n_spaced = sum(b" " in line.strip() for line in lines)
    are_numbers = bool(re.fullmatch(rb"[\d\s]+", b"".join(lines)))
    are_words = len(set(lines)) > len(set(b" ".join(lines).split())) or n_spaced > 0.7 * len(lines)
    if not shares[best] and n_spaced and (are_numbers or are_words):
        if not are_numbers:
            notes.add(f"Split the lines of {name} at spaces, since they have no commas, semicolons, tabs or bars.")
        return " "
    return best if shares[best] else ","


def records(text: bytes, separator: str, name: str) -> Iterator[Sequence[str]]:
    """The cells of each record in UTF-8 text with plain line feeds."""
    if b'"' in text:
        dialect = delimited.Dialect(separator)
        delimited.check_quotes(delimited.without_padding(text, dialect), name, dialect, 1)
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", "replace", "\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} of {name} has an item that is too long: {error}.") from error
