"""The user's own ids of users or items, and the numbers that stand for them."""

import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints, require
from whyfit.core.lines import Lines
from whyfit.data import categories
from whyfit.data.cells import Cells
from whyfit.data.numbers import MISSING_WORDS

UNKNOWN = -1

_WHOLE = r"^-?(0|[1-9][0-9]{0,17})$"
_PADDED = re.compile(r"[-+]?[0-9]{1,19}")
_POINT = r"^(-?[0-9]+)\.0+$"  # as a spreadsheet or a float adds it


@dataclass(frozen=True)
class Ids:
    """Whole numbers, or else texts, in which case matters. 7, 7.0 and "7" are one id."""

    numbers: Ints  # ascending
    words: Lines

    def __post_init__(self) -> None:
        require(self.numbers, np.int64, None)
        if bool(len(self.numbers)) == bool(self.words.texts) or np.any(self.numbers[1:] <= self.numbers[:-1]):
            raise ValueError("the ids are not well formed")

    @staticmethod
    def of(first: pl.Series, *others: pl.Series) -> "Ids":
        """Those in any of these columns from `tidied`. They are numbers if the first has numbers and the others can."""
        columns = [first, *(_as_numbers(other) if first.dtype == pl.Int64 else other for other in others)]
        if all(column.dtype == pl.Int64 for column in columns):
            return Ids(pl.concat(columns).drop_nulls().unique().sort().to_numpy(writable=True), Lines.of([]))
        words = pl.concat(column.unique().cast(pl.String) for column in columns).drop_nulls().unique().sort()
        return Ids(np.empty(0, np.int64), Lines.of(words))

    def __len__(self) -> int:
        return len(self.numbers) or len(self.words.texts)

    def __getitem__(self, positions: Any) -> list[Any]:
        if len(self.numbers):
            return list(self.numbers[positions].tolist())
        return [self.words.texts[position] for position in positions]

    def position(self, given: object) -> int:
        """Of one id, or `UNKNOWN`."""
        if given is None or isinstance(given, bool):
            return UNKNOWN
        is_whole = isinstance(given, Integral) or (isinstance(given, Real) and float(given).is_integer())
        text = str(int(given)) if is_whole else re.sub(_POINT, r"\1", categories.tidy(str(given)))  # type: ignore[call-overload]
        if not len(self.numbers):
            return self._positions.get(text, UNKNOWN)
        if not (_PADDED.fullmatch(text) and -(2**63) <= (number := int(text)) < 2**63):
            return UNKNOWN
        place = int(self.numbers.searchsorted(number))
        return place if place < len(self.numbers) and self.numbers[place] == number else UNKNOWN

    def positions(self, column: pl.Series) -> Ints:
        """Of a column from `tidied`."""
        if len(self.numbers) and column.dtype == pl.Int64:
            known = pl.Series(self.numbers)
        else:
            column, known = column.cast(pl.String), column.drop_nulls().unique().cast(pl.String)
        places = np.arange(len(known)) if known.dtype == pl.Int64 else [*map(self.position, known)]
        found = column.replace_strict(known, pl.Series(places, dtype=pl.Int64), default=UNKNOWN, return_dtype=pl.Int64)
        return found.to_numpy()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {text: position for position, text in enumerate(self.words.texts)}


def tidied(cells: Cells, name: str) -> pl.Series:
    """A column of ids as Int64 or as text, with null for a blank. Text that was typed as such stays text."""
    column = cells.frame[name]
    if column.dtype.is_integer() and (whole := column.cast(pl.Int64, strict=False)).null_count() == column.null_count():
        return whole
    text = categories.as_text(column)
    written = text.drop_nulls().unique()
    clean = written
    if written.str.contains(r"[^!-~]|^=|^$").any():
        clean = pl.Series([categories.tidy(cell) or None for cell in written], dtype=pl.String)
    if clean.str.contains(_POINT).any():
        clean = clean.str.replace(_POINT, "$1")
    if column.dtype != pl.String or cells.separator or cells.has_numbers:
        clean = _as_numbers(clean)
    return text if clean is written else text.replace_strict(written, clean, return_dtype=clean.dtype)


def _as_numbers(text: pl.Series) -> pl.Series:
    """If each is a whole number or a word for a missing one."""
    if text.dtype == pl.Int64:
        return text
    is_whole = text.str.contains(_WHOLE).fill_null(False)
    if not (is_whole.any() and text.filter(~is_whole).drop_nulls().str.to_lowercase().is_in(MISSING_WORDS).all()):
        return text
    return text.cast(pl.Int64, strict=False)
