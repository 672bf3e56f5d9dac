"""From a table's rows to sequences of steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.errors import InputError, counted
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Cells, Reading

_N_STRETCHES = 40


@dataclass(frozen=True)
class Steps:
    """Sequences, one after another."""

    rows: Ints  # each step's position in the table
    is_first: Mask  # of its sequence

    @staticmethod
    def plain(n_rows: int) -> "Steps":
        return Steps(np.arange(n_rows), np.arange(n_rows) == 0)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def bounds(self) -> Ints:
        return np.append(np.flatnonzero(self.is_first), len(self))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    @cached_property
    def sequences(self) -> Ints:
        return np.cumsum(self.is_first) - 1

    @cached_property
    def places(self) -> Ints:
        """Within the sequence, from 0."""
        return np.asarray(np.arange(len(self)) - self.bounds[self.sequences])

    def only(self, is_kept: Mask, bridges: bool = False) -> "Steps":
        """A gap starts a new sequence, unless it `bridges` them."""
        kept = np.flatnonzero(is_kept)
        is_first = np.diff(self.sequences[kept], prepend=-1) > 0
        return Steps(self.rows[kept], is_first if bridges else is_first | (np.diff(kept, prepend=-2) > 1))

    def at_most(self, n_steps: int) -> "Steps":
        """All, or evenly spaced stretches of which the last ends with the last step.

        >>> Steps.plain(1_000).at_most(80).rows[-4:]
        array([973, 974, 998, 999])
        """
        if len(self) <= n_steps:
            return self
        return self.only(np.arange(len(self))[::-1] % (len(self) / _N_STRETCHES) < n_steps // _N_STRETCHES)


@dataclass(frozen=True)
class Order:
    time: schema.Column | None
    group: schema.Column | None

    @property
    def columns(self) -> list[schema.Column]:
        return [column for column in (self.time, self.group) if column]

    def read(self, cells: Cells, reading: Reading, notes: Notes) -> Floats:
        """The `keys` of a table, which may lack either column."""
        found = dict(zip(self.columns, cells.match([column.name for column in self.columns]), strict=True))
        for column in (column for column, name in found.items() if name is None):
            taken = "in their own order" if column is self.time else "as one sequence"
            notes.add(f"{cells.name} has no column {column.name!r}, so its rows were taken {taken}.")
        typed = [schema.apply([column], cells, reading, notes).to_series() for column, name in found.items() if name]
        return self.keys(pl.DataFrame(typed), len(cells.frame), notes)

    def complete_time(self, cells: Cells, reading: Reading) -> str | None:
        """The time column's name, if every row of the table has a time."""
        try:
            rows = np.arange(len(cells.frame))
            return schema.times_of(cells, self.time.name, None, rows, reading).name if self.time else None
        except InputError:
            return None

    def keys(self, typed: pl.DataFrame, n_rows: int, notes: Notes) -> Floats:
        """`(n_rows, 2)`: each row's rank in time, and a number for its group."""
        keys = np.zeros((n_rows, 2))
        if self.group and self.group.name in typed.columns:
            keys[:, 1] = typed[self.group.name].cast(pl.String).str.strip_chars().rank("dense").fill_null(0).to_numpy()
        if self.time and self.time.name in typed.columns and (times := typed[self.time.name]).count():
            if times.has_nulls():
                lacking = counted(times.null_count(), "row")
                notes.add(f"Found {lacking} without a time in {self.time.name!r}; each stays next to the row above.")
            keys[:, 0] = times.fill_null(strategy="forward").fill_null(strategy="backward").rank("dense").to_numpy()
        return keys


def arranged(keys: Floats) -> Steps:
    """Rows of the same time keep their order, or are turned round with the rest if the table is newest first.

    >>> arranged(np.array([[2.0, 0], [2, 0], [1, 0]])).rows
    array([2, 1, 0])
    """
    times, groups = keys.T
    by_group = np.argsort(groups, kind="stable")
    is_first = np.diff(groups[by_group], prepend=-1) != 0
    moves = np.diff(times[by_group])[~is_first[1:]]
    if not (moves < 0).any():
        return Steps(by_group, is_first)
    return Steps(np.lexsort((np.arange(len(keys)) * (1 if (moves > 0).any() else -1), times, groups)), is_first)
