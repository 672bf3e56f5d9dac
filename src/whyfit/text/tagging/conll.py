"""Reading tagged sentences from CoNLL and CoNLL-U files."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.data.sources import as_utf8, read_bytes
from whyfit.report.text import short
from whyfit.text.tagging.scheme import ENTITY_TAG, Scheme

MOST_TAGS = 500
_FORMAT = "A tagged file has a token and its tag on each line, and a blank line after each sentence."
_CONLLU_ROW, _COMMENT = r"^\d+(?:[-.]\d+)?\t(?:[^\t]*\t){8}[^\t]*$", r"^# *[\w. -]+ = |^# *new(?:doc|par)\b"


@dataclass(frozen=True, eq=False)
class Tagged:
    name: str  # for messages
    tokens: list[str]
    written: list[str]  # the distinct tags, as the file has them
    codes: Ints  # each token's place in `written`
    bounds: Ints  # where each sentence begins among the tokens, and their number
    lines: Ints  # each token's, from 1

    def scheme(self, known: Scheme | None = None) -> Scheme:
        """The one that these tags follow, or else `known` with their labels added."""
        is_odd = np.array([not ENTITY_TAG.fullmatch(tag) for tag in self.written])[self.codes]
        has_prefixes = any(tag[0] in "BI" and ENTITY_TAG.fullmatch(tag) for tag in self.written)
        known = known or Scheme((), bool(has_prefixes and is_odd.mean() < 0.02))
        if known.has_entities and is_odd.any():
            first = is_odd.argmax()
            raise InputError(
                f"{self.name}, line {self.lines[first]}: {short(self.written[self.codes[first]])!r} is not an "
                "entity's tag, such as O, B-person or I-person."
            )
        if known.labels and not known.has_entities and {*known.labels}.isdisjoint(self.written):
            raise InputError(f"{self.name} has none of the tagger's tags, but {listing(self.written, 4)}.")
        return known.extended(self.written)

    def tags(self, scheme: Scheme) -> Ints:
        return scheme.encode(self.written, self.codes, self.bounds)


def by_sentence(values: list[str], bounds: Ints) -> list[list[str]]:
    return [*map(values.__getitem__, map(slice, bounds[:-1].tolist(), bounds[1:].tolist()))]


def read_tagged(path: PathLike, encoding: str | None, notes: Notes) -> Tagged:
    """The tag is the last column, or in CoNLL-U the universal part of speech."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Tagged sentences come from a CoNLL or CoNLL-U file, not from a {type(path).__name__}.")
    name = "standard input" if path == "-" else repr(Path(path).name)
    text = as_utf8(read_bytes(str(path), name if path == "-" else repr(str(path))), name, encoding, notes).decode()
    lines = pl.Series("text", [text]).str.split("\n").explode().str.strip_chars_end(" \t").to_frame()
    line = pl.col("text")
    is_break = (line == "") | line.str.starts_with("-DOCSTART-")
    rows = lines.with_row_index("line", 1).with_columns(sentence=is_break.cum_sum()).filter(~is_break)
    first = rows.filter(~line.str.starts_with("#"))["text"].head(50)
    is_conllu = first.str.contains(_CONLLU_ROW).sum() > len(first) / 2
    rows = _conllu(rows, name) if is_conllu else _conll(rows, name)
    if rows.is_empty():
        raise InputError(f"{name} has no tagged sentences. {_FORMAT}")
    written = rows["tag"].unique().sort()
    if len(written) > MOST_TAGS:
        raise InputError(f"{name} has {len(written):,} different tags, and the limit is {MOST_TAGS}. {_FORMAT}")
    codes = rows["tag"].cast(pl.Enum(written)).to_physical().to_numpy().astype(np.int64)
    bounds = np.append(np.flatnonzero(np.diff(rows["sentence"].to_numpy().astype(np.int64), prepend=-1)), len(rows))
    return Tagged(name, rows["token"].to_list(), written.to_list(), codes, bounds, rows["line"].to_numpy())


def _conllu(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Ranges such as 3-4 and empty nodes such as 8.1 are not words."""
    cells = pl.col("cells").list
    rows = rows.filter(~pl.col("text").str.starts_with("#")).with_columns(cells=pl.col("text").str.split("\t"))
    _refuse_ragged(rows, 10, name)
    rows = rows.filter(~cells.first().str.contains(r"^\d+[-.]\d+$")).with_columns(token=cells.get(1), tag=cells.get(3))
    if len(untagged := rows.filter(pl.col("tag").is_in(["_", ""]))):
        raise InputError(f"{name}, line {untagged['line'][0]}: the fourth column has no part of speech. Add it.")
    return rows


def _conll(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """A line that begins with # is a token, unless it stands before its sentence and is not written like a row."""
    line, cells = pl.col("text"), pl.col("cells").list
    is_hashed = line.str.starts_with("#")
    has_tabs = (plain := rows.filter(~is_hashed)["text"]).str.contains("\t", literal=True).sum() > len(plain) / 2
    by_blanks = line.str.extract_all(r"[^ \t]+")
    by_tabs = pl.when(line.str.contains("\t")).then(line.str.extract_all(r"[^\t]+")).otherwise(by_blanks)
    rows = rows.with_columns(cells=by_tabs if has_tabs else by_blanks)
    widths = rows.filter(~is_hashed).select(cells.len()).to_series().to_numpy()
    width = max(int(np.bincount(widths, minlength=1).argmax()), 2)
    is_comment = is_hashed & ((cells.len() != width) | line.str.contains(_COMMENT))
    if rows.select(is_comment.any()).item():
        n_rows = (~is_comment).cum_sum()
        before = pl.when(pl.col("sentence").diff().ne_missing(0)).then(n_rows - ~is_comment).forward_fill()
        rows = rows.filter(n_rows > before)
    _refuse_ragged(rows, width, name)
    return rows.with_columns(token=cells.first(), tag=cells.last().str.strip_chars())


def _refuse_ragged(rows: pl.DataFrame, width: int, name: str) -> None:
    if len(ragged := rows.filter(pl.col("cells").list.len() != width)):
        line, text, found = ragged["line"][0], ragged["text"][0], len(ragged["cells"][0])
        raise InputError(
            f"{name}, line {line}: {short(text)!r} has {counted(found, 'column')} where {width} belong. {_FORMAT}"
        )
