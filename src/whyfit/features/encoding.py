"""Typed columns as one array of floats, for trees."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.errors import counted, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, numbers
from whyfit.data.schema import Column
from whyfit.features.samples import Inputs, Kinds
from whyfit.features.terms import count_terms, tokens

FEW_ROWS = 64

_FEW_LEVELS = 50
_MIN_ROWS = 5  # of a word, or of one category among many: rarer ones teach nothing, and may name a person
_MOST_WORDS = 300
_WORD_CELLS = 50_000_000  # fewer words are kept for a very long table
_CELLS_AT_ONCE = 20_000_000
_TEXTS_AT_ONCE = 10_000
_SPELLED_CHARACTERS = 5_000_000
_DAY = 86_400


@dataclass(frozen=True)
class Feature:
    """One of the user's columns, and what was learned about it.

    A number is itself. A category is its position in `levels`, or -1. A date is its seconds since 1970, its day
    of the year and of the week, and its time of day. A text is its count of words, and a flag for each of `levels`.
    """

    column: Column
    levels: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()  # the other ways in which training wrote its categories

    @property
    def width(self) -> int:
        return {"date": 4, "text": 1 + len(self.levels)}.get(self.column.kind, 1)

    def fill(self, values: pl.Series, out: Floats) -> None:
        """Write `(n_rows, width)` numbers, with NaN for missing."""
        if self.column.kind == "category":
            codes = categories.positions(values, self.levels)
            out[:, 0] = np.where(codes == categories.MISSING, np.nan, codes)
        elif self.column.kind == "date":
            seconds = values.cast(pl.Int64).to_numpy() / 1e6
            out[:, 0], out[:, 1] = seconds, values.dt.ordinal_day().to_numpy()
            out[:, 2], out[:, 3] = values.dt.weekday().to_numpy(), seconds % _DAY
        elif self.column.kind == "text":
            words = _words(values)
            known = words.join(pl.DataFrame({"word": self.levels}, {"word": pl.String}).with_row_index("level"), "word")
            out[:] = 0
            out[:, 0] = np.bincount(words["row"].to_numpy(), minlength=len(out))
            out[known["row"].to_numpy(), 1 + known["level"].to_numpy()] = 1
        else:
            out[:, 0] = values.cast(pl.Float64).to_numpy()


@dataclass(frozen=True)
class Encoder:
    features: tuple[Feature, ...]
    takes_runs: bool  # of characters, among the terms of its texts

    @staticmethod
    def fit(columns: Sequence[Column], training: pl.DataFrame, written: pl.DataFrame) -> "Encoder":
        texts = [categories.as_text(training[column.name]) for column in columns if column.kind == "text"]
        takes_runs = sum(text.str.len_chars().clip(0, 1_000).sum() for text in texts) <= _SPELLED_CHARACTERS
        return Encoder(
            tuple(_feature(column, training[column.name], written[column.name]) for column in columns), takes_runs
        )

    @property
    def columns(self) -> list[Column]:
        return [feature.column for feature in self.features]

    @cached_property
    def owners(self) -> Ints:
        """For each column of the array, the position of the feature that it comes from."""
        return np.repeat(np.arange(len(self.features)), [feature.width for feature in self.features])

    @property
    def is_category(self) -> Mask:
        return np.asarray(np.array([column.kind == "category" for column in self.columns])[self.owners])

    @property
    def kinds(self) -> Kinds:
        is_text = np.array([column.kind == "text" for column in self.columns])[self.owners]
        return Kinds(self.is_category, is_text & (np.diff(self.owners, prepend=-1) == 0))

    def inputs(self, typed: pl.DataFrame, counts_terms: bool) -> Inputs:
        texts = [typed[column.name] for column in self.columns if column.kind == "text" and counts_terms]
        return Inputs(self.transform(typed), count_terms(texts, self.takes_runs) if texts else None)

    def plainly(self, rows: Any) -> Floats | None:
        """The array for a few dicts whose cells need no interpreting; or None. A table takes far longer to make."""
        if type(rows) is not list or not 0 < len(rows) <= FEW_ROWS or self._readers is None:
            return None
        try:
            return np.array([[read(row[name]) for name, read in self._readers] for row in rows], np.float64)
        except (KeyError, TypeError, IndexError, OverflowError):
            return None

    @cached_property
    def _readers(self) -> list[tuple[str, Callable[[Any], float]]] | None:
        """Each raises a KeyError for a cell that is not plain."""
        if any(c.kind not in ("number", "category") or c.style.largest_percent for c in self.columns):
            return None
        return [(each.column.name, _plain_reader(each)) for each in self.features]

    def transform(self, typed: pl.DataFrame) -> Floats:
        """The array for a table that has the schema's columns."""
        X, start = np.empty((len(typed), len(self.owners)), order="F"), 0
        for feature in self.features:
            feature.fill(typed[feature.column.name], X[:, start : start + feature.width])
            start += feature.width
        return X

    def in_batches(self, typed: pl.DataFrame, counts_terms: bool, notes: Notes) -> Iterator[Inputs]:
        """`inputs` for new rows, a bounded number at a time. Unknown categories are counted in a note."""
        columns = np.flatnonzero(self.is_category)
        n_unknown, n_at_once = np.zeros(len(columns), np.int64), _CELLS_AT_ONCE // len(self.owners) + 1
        n_at_once = min(n_at_once, _TEXTS_AT_ONCE) if counts_terms else n_at_once
        for start in range(0, len(typed) or 1, n_at_once):
            inputs = self.inputs(typed[start : start + n_at_once], counts_terms)
            n_unknown += np.count_nonzero(inputs.X[:, columns] == categories.UNKNOWN, axis=0)
            yield inputs
        if n_unknown.any():
            names = [self.columns[owner].name for owner in self.owners[columns[n_unknown > 0]]]
            cells = counted(int(n_unknown.sum()), "cell")
            notes.add(f"Found {cells} with a category that was unseen or very rare in training, in {listing(names)}.")


def _plain_reader(feature: Feature) -> Callable[[Any], float]:
    codes = {level: float(code) for code, level in enumerate(feature.levels) if level == categories.tidy(level)}
    has_points = feature.column.style.decimal != ","

    def read(cell: Any) -> float:
        kind = type(cell)
        if cell is None or (kind is float and cell != cell) or (kind is str and not cell.strip(" ")):
            return np.nan
        if feature.column.kind == "category":
            return codes[cell if kind is str else str(cell).lower() if kind in (int, bool) else ""]
        if kind in (int, float) or (kind is str and has_points and numbers.PLAIN.fullmatch(cell)):
            return float(cell)
        raise KeyError(cell)

    return read


def _feature(column: Column, values: pl.Series, written: pl.Series) -> Feature:
    levels = _levels(column, values)
    if column.kind != "category" or written.dtype != pl.String:
        return Feature(column, levels)
    others = sorted({*written.drop_nulls().unique()} - {*levels})
    is_known = categories.positions(pl.Series(others, dtype=pl.String), levels) != categories.UNKNOWN
    return Feature(column, levels, tuple(compress(others, is_known)))


def _levels(column: Column, values: pl.Series) -> tuple[str, ...]:
    if column.kind == "category":
        counts = categories.as_text(values).drop_nulls().alias("level").value_counts()
        kept = counts if len(counts) <= _FEW_LEVELS else counts.filter(pl.col("count") >= _MIN_ROWS)
        return tuple(kept["level"].sort())
    if column.kind == "text":
        counts = _words(values).unique()["word"].value_counts().filter(pl.col("count") >= _MIN_ROWS)
        ranked = counts.sort("count", "word", descending=[True, False])["word"]
        return tuple(ranked.head(min(_MOST_WORDS, _WORD_CELLS // len(values) + 1)))
    return ()


def _words(values: pl.Series) -> pl.DataFrame:
    """A `row` and a `word` for each word of each cell."""
    words = pl.DataFrame({"word": tokens(values)}).with_row_index("row").explode("word")
    return words.filter(pl.col("word").str.contains(r"^\w"))
