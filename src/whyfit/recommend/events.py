"""From a table of ratings or clicks to each user's history."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Floats, Ints, Mask, Singles
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, schema
from whyfit.data.cells import Cells, Reading
from whyfit.data.numbers import MISSING_WORDS
from whyfit.learners.lists import Lists
from whyfit.recommend.ids import UNKNOWN

Kind = Literal["ratings", "likes", "clicks"]

_YES = {"1", "true", "t", "yes", "y", "like", "liked", "up", "thumbs up", "good", "positive", "clicked"}
_NO = {"0", "-1", "false", "f", "no", "n", "dislike", "disliked", "not liked", "down", "thumbs down", "bad", "negative"}
_STRAY, _FAR = 0.005, 3  # so few ratings, so many times the scale's length beyond its end, are slips
_LARGEST, _LUKEWARM = 1e15, 0.4


@dataclass(frozen=True)
class Feedback:
    """What the users said of the items. Values are numbers, 1 or 0 for a like, and NaN where nothing was said."""

    kind: Kind
    column: schema.Column | None = None
    least: float = 0.0
    most: float = 1.0
    liked: float = 1.0  # from this value up: the rating that is nearest to the mean

    @staticmethod
    def of(cells: Cells, name: str | None, reading: Reading, notes: Notes) -> "Feedback":
        if name is None:
            return Feedback("clicks")
        (column,), typed = schema.infer(cells.only([name]), reading, Notes(is_silent=True))
        values = typed.to_series()
        words = set(_words(values.unique()).drop_nulls())
        if words <= _YES | _NO and words & _YES and words & _NO and not words >= {"-1", "0"}:
            return Feedback("likes", schema.Column(name, "category", "liked or not", column.style))
        if len(words) <= 1:
            notes.add(f"{name!r} has no two different values, so each row counts as a click.")
            return Feedback("clicks")
        if not values.dtype.is_numeric():
            raise InputError(f"--rating needs numbers, or yes and no, but {name!r} has {listing(sorted(words), 5)}.")
        numbers = values.cast(pl.Float64).drop_nulls().drop_nans().to_numpy()
        low, high = np.quantile(numbers, [_STRAY, 1 - _STRAY], method="nearest")
        numbers = numbers[~_is_far(numbers, low, high)] if low < high else numbers
        if not -_LARGEST < (least := numbers.min()) < (most := numbers.max()) < _LARGEST:
            raise InputError(f"{name!r} has ratings from {least:g} to {most:g}. Correct those beyond {_LARGEST:g}.")
        column = schema.Column(name, "number", "a rating", column.style)
        above = np.unique(numbers[numbers > least])
        liked = np.float32(above[np.abs(above - numbers.mean()).argmin()])
        return Feedback("ratings", column, float(least), float(most), float(liked))

    def values(self, cells: Cells, reading: Reading, notes: Notes) -> Floats:
        if self.column is None:
            return np.full(len(cells.frame), np.nan)
        typed = schema.apply([self.column], cells, reading, notes).to_series()
        if self.kind == "ratings":
            is_far = _is_far(values := typed.cast(pl.Float64).to_numpy(), self.least, self.most)
            if n_far := int(is_far.sum()):
                found = f"{counted(n_far, 'rating')} far outside {self.least:g} to {self.most:g}"
                found = f"{typed.name!r} has {found}, first in {cells.place(int(is_far.argmax()))}"
                if n_far > len(values) / 10:
                    raise InputError(f"{found}. Are they on another scale?")
                notes.add(f"{found}; counted as blank.")
            return np.where(is_far, np.nan, values)
        words, meanings = _words(typed), dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
        return words.replace_strict(meanings, default=None, return_dtype=pl.Float64).to_numpy()

    def value_of(self, given: object) -> float:
        """Of one rating, as `values` reads it."""
        if given is None or given != given or self.kind == "clicks":
            return np.nan
        word = str(given).strip().lower().removesuffix(".0")
        with suppress(ValueError):
            if self.kind == "ratings" and self.least <= (value := float(word)) <= self.most:
                return value
        if self.kind == "likes" and word in _YES | _NO:
            return float(word in _YES)
        wanted = "1 or 0" if self.kind == "likes" else f"a number from {self.least:g} to {self.most:g}"
        raise InputError(f"A rating must be {wanted}, not {str(given)[:40]!r}.")

    def is_liked(self, values: Array) -> Mask:
        """An item that was chosen and not rated counts as liked."""
        return np.asarray(~(values < self.liked))

    def strengths(self, values: Array) -> Singles:
        """How much each says that the user wants such items. A low rating still shows an interest."""
        return np.where(values < self.liked, np.float32(_LUKEWARM * (self.kind == "ratings")), np.float32(1))


def _is_far(ratings: Floats, least: float, most: float) -> Mask:
    return np.asarray((ratings < least - _FAR * (most - least)) | (ratings > most + _FAR * (most - least)))


def _words(values: pl.Series) -> pl.Series:
    words = categories.as_text(values).str.strip_chars().str.to_lowercase()
    return words.set(words.is_in(MISSING_WORDS).fill_null(False), None)


class Events(NamedTuple):
    """Rows as numbers."""

    users: Ints
    items: Ints
    values: Floats
    times: Array | None

    def take(self, rows: Ints | Mask) -> "Events":
        return Events(*(None if own is None else own[rows] for own in self))  # type: ignore[arg-type]

    def histories(self, n_users: int, n_items: int, seed: int, notes: Notes) -> Lists:
        """Each user's items from first to last. Those at one time, or without any, are shuffled."""
        pairs = self.users * n_items + self.items
        frame = pl.DataFrame({"pair": pairs, "value": self.values.astype(np.float32)})
        frame = frame.with_columns(time=pl.lit(0, pl.Int8) if self.times is None else pl.Series(self.times))
        if n_repeated := len(frame) - frame["pair"].n_unique():
            notes.add(f"Found {counted(n_repeated, 'row')} with the user and item of another; the latest counts.")
            frame = frame.sort(pl.col("value").is_not_nan(), "time", maintain_order=True).unique("pair", keep="last")
        pairs = frame["pair"].to_numpy()
        frame = frame.with_columns(user=pairs // n_items, draw=_scrambled(pairs, seed)).sort("user", "time", "draw")
        owners, members = np.divmod(frame["pair"].to_numpy(), n_items)
        return Lists.of(owners, members, frame["value"].to_numpy(), n_users, n_items)


def read_events(
    cells: Cells,
    ids: tuple[Ints, Ints],
    feedback: Feedback,
    time: str | None,
    reading: Reading,
    notes: Notes,
) -> Events:
    """Without the rows that lack a user or an item."""
    rows = np.flatnonzero(is_whole := (ids[0] != UNKNOWN) & (ids[1] != UNKNOWN))
    if len(rows) < len(is_whole):
        n_rows, first = counted(len(is_whole) - len(rows), "row"), cells.place(int(is_whole.argmin()))
        notes.add(f"Left out {n_rows} without a user or an item, first in {first}.")
    values = feedback.values(cells, reading, notes)[rows]
    if feedback.column and (n_blank := int(np.isnan(values).sum())):
        notes.add(f"Found {counted(n_blank, 'row')} without a rating; each counts as a click.")
    times = None if time is None else schema.times_of(cells, time, None, rows, reading).to_physical().to_numpy()
    return Events(ids[0][rows], ids[1][rows], values, times)


def _scrambled(numbers: Ints, seed: int) -> Array:
    """A different, random-looking number for each, whatever their order in the file."""
    mixed = numbers.astype(np.uint64) + np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(factor)
    return mixed
