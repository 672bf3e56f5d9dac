"""Delimited text as a grid of cells. `pyarrow.csv` splits every record; this module decides what to ask of it."""

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from whyfit.core.errors import InputError
from whyfit.data import limits
from whyfit.data.grid import Grid

SEPARATORS = "\t;|,"  # on a tie the first wins: a comma is the likeliest to be part of the values
_HEAD_LINES = 200
_BLOCK = 2**20


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'
    escape: str | bool = False


def read_grid(text: bytes, name: str) -> tuple[Grid, str]:
    """The cells of UTF-8 text with plain line feeds, and its separator: " " stands for runs of spaces."""
    head = head_of(text, name)
    unquoted = re.sub(rb'(?<![^ \n])"[^"\n]*"(?![^ \n])', b'""', head)  # as R writes cells, between spaces
    scores = {separator: _regularity(head, separator) * (separator.encode() in unquoted) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=scores.__getitem__)
    if _is_spaced(head, separator, scores[separator]):
        return split_grid(_tabs_for_spaces(text), name, Dialect("\t")), " "
    if re.fullmatch(rb"[^\d,\n][^,\n]*\n(-?[\d.]*(,\d+)?\n)+", head) and separator == ",":  # a name over decimal commas
        return split_grid(text, name, Dialect(";")), ""
    if not scores[separator]:  # one column
        return split_grid(text, name, Dialect(",")), ","
    has_escapes = re.search(rb'\\"[^\n%b]' % re.escape(separator.encode()), head) and b'\\"""' not in head
    if re.match(rb"[^\n]*?%b +\S" % re.escape(separator.encode()), head):
        text = without_padding(text, Dialect(separator))
    return split_grid(text, name, Dialect(separator, escape="\\" if has_escapes else False)), separator


def _is_spaced(head: bytes, separator: str, score: float) -> bool:
    """Whether white space separates the cells, rather than the best of the other separators."""
    n_lines = len(re.findall(rb"(?m)^ *[^\s#]", head))
    has_aligned_numbers = separator == "\t" and len(re.findall(rb"(?m)^ *[-\d.]+  +[-\d.]+  +", head)) > n_lines / 2
    has_doubled_tabs = separator == "\t" and b"\t\t" in head and score < n_lines
    has_only_decimal_commas = separator == "," and not re.search(rb"\D,|,\D|,\d*,", head)
    if score > n_lines / 2 and not (has_aligned_numbers or has_doubled_tabs or has_only_decimal_commas):
        return False
    tabbed = _tabs_for_spaces(head)
    spaced_score = _regularity(tabbed, "\t")
    if score > n_lines / 2 and separator == "\t":
        return spaced_score >= n_lines
    is_prose = not re.search(rb'  |"|(?<!\S)[-+]?[\d.,]+(?!\S)', head)  # a few words a line, as in names or times
    is_one_column = is_prose and (tabbed.count(b"\t") <= 2 * n_lines or b"\t" not in tabbed.partition(b"\n")[0])
    return spaced_score > max(0.9 * n_lines - 2, 1, score) and not is_one_column


def without_padding(text: bytes, dialect: Dialect) -> bytes:
    """Remove spaces around quoted cells, after which a quote would count as part of the value."""
    separator, quote = re.escape(dialect.separator.encode()), dialect.quote.encode()
    if b" " + quote not in text:
        return text
    return re.sub(rb"(?m)(?:^|(?<=%b)) *+((?:%b[^%b]*+%b)++) *" % (separator, quote, quote, quote), rb"\1", text)


def split_grid(text: bytes, name: str, dialect: Dialect, first_line: int = 1) -> Grid:
    """Every record of `text`, whatever its length. Blank lines are rows of nulls."""
    text = text if text.endswith(b"\n") else text + b"\n"
    lengths = _lengths(head_of(text, name), dialect)
    usual, widest = (lengths.most_common(1)[0][0], max(lengths)) if lengths else (1, 1)
    n_lines = text.count(b"\n")
    limits.check_shape(name, n_lines, widest)
    try:
        frame, odd = _split(text, dialect, usual, in_order=False)
        if odd:  # records are numbered only when one thread reads them all
            frame, odd = _split(text, dialect, usual, in_order=True)
    except pa.ArrowInvalid as error:
        check_quotes(text, name, dialect, first_line)
        raise _too_long(name) from error
    n_records = len(frame) + len(odd)
    if n_records < n_lines or text.count(dialect.quote.encode(), text.rfind(b"\n", 0, -1) + 1) % 2:
        check_quotes(text, name, dialect, first_line)

    length_of, lines = np.full(n_records, usual), first_line + np.arange(n_records)
    if odd:
        frame = _with_odd_records(frame, odd, dialect, widest, length_of)
    if n_records < n_lines:
        inside = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines[1:] += inside.to_numpy().cumsum(dtype=np.int64)[:-1]
    return Grid(frame, lines, length_of)


def _split(text: bytes, dialect: Dialect, length: int, in_order: bool) -> tuple[pl.DataFrame, list[Any]]:
    """The records that have `length` cells, and the others."""
    odd: list[Any] = []

    def set_aside(record: Any) -> str:
        odd.append(record)
        return "skip"

    names = [str(position) for position in range(length)]
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, use_threads=not in_order, block_size=_block_size(text)),
        csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            escape_char=dialect.escape,
            newlines_in_values=dialect.quote.encode() in text,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return pl.DataFrame(pl.from_arrow(table, rechunk=False)), odd


def _block_size(text: bytes) -> int:
    """Small blocks stay in the cache, but a line must fit in one. Lines are short if every stretch has an end."""
    has_ends = all(text.find(b"\n", start, start + _BLOCK // 8) >= 0 for start in range(0, len(text), _BLOCK // 8))
    return _BLOCK if has_ends and b'"' not in text else limits.MAX_LINE_BYTES


def _with_odd_records(frame: pl.DataFrame, odd: list[Any], dialect: Dialect, widest: int, lengths: Any) -> pl.DataFrame:
    """Put the records of other lengths back in their places, and note their lengths."""
    by_length = defaultdict(list)
    for record in odd:
        by_length[record.actual_columns].append(record)
    pieces, places = [frame], [np.delete(np.arange(len(lengths)), [record.number - 1 for record in odd])]
    for length, records in by_length.items():
        places.append(np.array([record.number - 1 for record in records]))
        lengths[places[-1]] = length
        limits.check_shape("A line", 1, length)
        piece = _split("".join(f"{record.text}\n" for record in records).encode(), dialect, length, True)[0]
        if length > widest:  # one more column tells whether anything stands beyond the table
            beyond = pl.coalesce(piece.columns[widest:]).alias(str(widest))
            piece = piece.select(*piece.columns[:widest], beyond)
        pieces.append(piece)
    joined = pl.concat(pieces, how="diagonal")
    return joined[np.argsort(np.concatenate(places), kind="stable")]


def head_of(text: bytes, name: str) -> bytes:
    end = 0
    for _ in range(_HEAD_LINES):
        line_end = text.find(b"\n", end, limits.MAX_LINE_BYTES)
        if line_end < 0:
            break
        end = line_end + 1
    else:
        return text[:end]
    if len(text) < limits.MAX_LINE_BYTES:
        return text + b"\n"
    if not end:
        raise _too_long(name)
    return text[:end]


def _too_long(name: str) -> InputError:
    return InputError(f"{name} has a line longer than the limit of {limits.MAX_LINE_BYTES >> 20} MB.")


def _lengths(head: bytes, dialect: Dialect) -> Counter[int]:
    """How many records have each length above 1."""
    if dialect.separator.encode() not in head:
        return Counter()
    records = _split(head, dialect, 1, in_order=True)[1]
    return Counter(record.actual_columns for record in reversed(records))


def _regularity(head: bytes, separator: str) -> float:
    """How many records agree on a length; those of other lengths count for a little."""
    lengths = _lengths(head, Dialect(separator))
    if lengths and head.count(b'"') % 2:  # a stray quote may have swallowed most of them
        lengths |= _lengths(head.replace(b'"', b""), Dialect(separator))
    return max(lengths.values(), default=0) * 0.75 + lengths.total() * 0.25


def _tabs_for_spaces(text: bytes) -> bytes:
    cell = re.compile(rb'^# +\S+|"[^"]*"(?!\S)|\S+')
    return b"\n".join(b"\t".join(cell.findall(line)) for line in text.split(b"\n"))


def check_quotes(text: bytes, name: str, dialect: Dialect, first_line: int) -> None:
    """A quote that is opened by mistake swallows the lines up to the next one, and the parser lets it."""
    separator, quote = re.escape(dialect.separator.encode()), dialect.quote.encode()
    content = rb"(?:[^%b\\]++|%b%b|\\%b)*+" % (quote, quote, quote, b"." if dialect.escape else b"")
    well_closed = rb"%b *(?=%b|$)" % (quote, separator)
    for cell in re.finditer(rb"(?ms)(?<![^\n%b])%b(%b)(%b)?" % (separator, quote, content, well_closed), text):
        if cell[2] is None and b"\n" in cell[1]:
            line = first_line + text.count(b"\n", 0, cell.start())
            raise InputError(f"Line {line} of {name} opens a quote that is not closed. Close it or remove it.")
