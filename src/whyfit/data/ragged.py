"""Lines of any length, which would fill the memory as a grid. They are split one at a time."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data import delimited
from whyfit.data.cells import Cells
from whyfit.data.grid import Grid

_IS_LISTS = re.compile(rb"""\s*\[\s*([\["']|\d+\s*(,|\]\s*\n))""")


class Lines(NamedTuple):
    name: str
    records: Callable[[], Iterator[Sequence[str]]]  # from the start, at each call
    as_table: Callable[[], Cells]


def rows(sheet: Grid) -> Iterator[Sequence[str]]:
    return sheet.frame.fill_null("").iter_rows()


def splitter(text: bytes, name: str, notes: Notes) -> Callable[[], Iterator[Sequence[str]]]:
    if _IS_LISTS.match(text):
        return partial(_json_lists, text, name)
    return partial(_records, text, _separator(text, name, notes), name)


def _json_lists(text: bytes, name: str) -> Iterator[Sequence[str]]:
    """A JSON array of arrays, or an array on each line."""
    is_nested = re.match(rb"\s*\[\s*\[", text)
    try:
        lists = json.loads(text if is_nested else b"[%b]" % re.sub(rb"\s*\n\s*", b",", text.strip()))
        return iter([[str(cell) for cell in own if cell is not None] for own in lists])
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{name} begins as JSON lists but does not go on so. Save it with a list a line.") from error


def _separator(text: bytes, name: str, notes: Notes) -> str:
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


def _records(text: bytes, separator: str, name: str) -> Iterator[Sequence[str]]:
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
