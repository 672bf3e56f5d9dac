"""How a text is laid out: whether it is a table, whether its lines are wrapped, and where its sentences end."""

import csv
import io
from collections.abc import Iterator

import numpy as np
import polars as pl

from whyfit.data import formats

_WIDEST_WRAP = 120
_LONGEST_PARAGRAPH = 2**22
_LONGEST_HEADING = 40
_CLOSING = r"""["'”’»)\]]*"""
_SHORT_FORM = r"\b(\p{Lu}|Mrs?|Ms|Dr|St|Prof|vs|e\.g|i\.e)\. "


def is_table(head: str) -> bool:
    """Whether a file that begins so is JSON, ARFF, or rows of equally many cells under short names."""
    if formats.IS_JSON.match(head.encode()) or formats.IS_ARFF.match(head.encode()):
        return True
    for separator in ",\t;|":
        rows = [row for row in csv.reader(io.StringIO(head), delimiter=separator) if row][:-1]
        has_names = len(rows) >= 3 and all(len(name) <= _LONGEST_HEADING and name[:1] != " " for name in rows[0])
        if has_names and len(rows[0]) > 1 and np.mean([len(row) == len(rows[0]) for row in rows]) > 0.95:
            return True
    return False


def is_wrapped(head: str) -> bool:
    """Whether blank lines part paragraphs of short lines, which often break in the middle of a sentence."""
    lines = [line.strip() for line in head.split("\n")]
    lengths = [len(line) for line in lines if line]
    followed = [line for line, after in zip(lines, lines[1:], strict=False) if line and after]  # noqa: RUF007
    n_paragraphs = len(lengths) - len(followed)
    if not followed or n_paragraphs < max(2, len(lengths) / 100) or np.quantile(lengths, 0.95) > _WIDEST_WRAP:
        return False
    return sum(line.rstrip("\"'”’»)")[-1:] not in ".!?。" for line in followed) > len(followed) / 3


def lines(chunks: Iterator[str]) -> Iterator[pl.DataFrame]:
    """The `text` of each line that is not blank, and its number as `at`."""
    first = 1
    for chunk in chunks:
        text = pl.Series("text", [chunk.removesuffix("\n")]).str.split("\n").explode().str.strip_chars()
        numbers = np.arange(first, first + len(text))
        yield pl.DataFrame({"text": text, "at": numbers}).filter(pl.col("text") != "")
        first += len(text)


def paragraphs(chunks: Iterator[str]) -> Iterator[pl.DataFrame]:
    """The `text` of each run of lines, and the number of its first as `at`."""

    def joined(part: pl.DataFrame) -> pl.DataFrame:
        run = (pl.col("at").diff() != 1).fill_null(True).cum_sum().alias("run")
        runs = part.group_by(run, maintain_order=True).agg("text", pl.col("at").first())
        return runs.select(pl.col("text").list.join(" "), "at")

    unfinished = pl.DataFrame(schema={"text": pl.String, "at": pl.Int64})
    for part in lines(chunks):
        part = pl.concat([unfinished, part])
        last = int(np.flatnonzero(np.diff(part["at"].to_numpy(), prepend=-1) != 1).max(initial=0))
        last = len(part) if part["text"][last:].str.len_bytes().sum() > _LONGEST_PARAGRAPH else last
        yield joined(part[:last])
        unfinished = part[last:]
    yield joined(unfinished)


def sentences(part: pl.DataFrame) -> pl.DataFrame:
    """A row for each sentence of each `text`. One ends at a stop, unless a small letter follows or it is an initial's."""
    text = (
        pl.col("text")
        .str.replace_all(r"\s*\n\s*\n\s*", "\x1e")
        .str.replace_all(_SHORT_FORM, "${1}.\x1f")
        .str.replace_all(rf"([.!?…؟।]{_CLOSING})\s+([^\p{{Ll}}\s.])", "${1}\x1e${2}")
        .str.replace_all(rf"[。\uff01\uff1f]+{_CLOSING}", "${0}\x1e")
        .str.replace_all("\x1f", " ", literal=True)
    )
    return part.with_columns(text.str.split("\x1e")).explode("text").filter(pl.col("text") != "")
