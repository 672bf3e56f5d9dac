"""What the towers see: columns on one scale, and a user's history as one row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles, require
from whyfit.core.errors import InputError
from whyfit.core.kernel import kernel
from whyfit.learners.lists import Members

LONG_HISTORY = 128  # training sees no more of one at a time
N_SUMMARIES = 2  # of a history, after its mean: how short it is, and its mean value

_PRIOR = 3.0  # a history's means are drawn to zero as if by so many average items
_FARTHEST = 10.0
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Scale:
    """A column's unit lies between its deviation and its reach, so that a rare flag is neither huge nor lost."""

    centres: Floats
    units: Floats

    def __post_init__(self) -> None:
        require(self.centres, np.float64, None)
        require(self.units, np.float64, len(self.centres))
        if not (np.isfinite(self.centres).all() and np.all(self.units > 0)):
            raise ValueError("the scale is not well formed")

    @staticmethod
    def fit(X: Array) -> "Scale":
        centres, units = np.zeros(X.shape[1]), np.full(X.shape[1], np.inf)
        for column, values in enumerate(X.T):
            values = values.astype(np.float64)
            if len(known := values[np.isfinite(values)]) and known.min() < known.max():
                centres[column] = known.mean()
                reach = np.abs(known - centres[column]).max()
                units[column] = reach * np.sqrt(((known - centres[column]) / reach).std())
        return Scale(centres, units)

    def apply(self, X: Array, what: str) -> Singles:
        """NaN stands for a column's mean."""
        if X.ndim != 2 or X.shape[1] != len(self.units):
            raise InputError(f"The towers take {len(self.units)} columns for each {what}, but got the shape {X.shape}.")
        scaled = np.empty(X.shape, np.float32)
        for first in range(0, len(X), _ROWS_AT_ONCE):
            if np.isinf(rows := X[first : first + _ROWS_AT_ONCE]).any():
                raise InputError(f"The {what}s' columns hold an infinity. Replace it by a number or by NaN.")
            scaled[first : first + len(rows)] = ((rows - self.centres) / self.units).clip(-_FARTHEST, _FARTHEST)
        scaled[np.isnan(scaled)] = 0
        return scaled

    def with_presence(self, user_X: Array) -> Singles:
        """The scaled columns, and a flag for whether the user has any."""
        return np.column_stack([self.apply(user_X, "user"), ~np.isnan(user_X).all(axis=1)])


class Histories(NamedTuple):
    starts: Ints
    items: Members
    values: Singles  # in deviations from the mean of all
    are_rated: bool
    item_X: Singles

    def summarise(self, users: Ints, n_taken: Ints, phases: Floats, skipped: Members) -> Singles:
        """A row for each user, from `n_taken` evenly spaced items of the list, less those in a row of `skipped`.

        Rated items weigh as much as their value lies above the user's mean.
        """
        rows = np.zeros((len(users), self.item_X.shape[1] + N_SUMMARIES), np.float32)
        _summarise(self, users, n_taken, phases, skipped, np.empty(n_taken.max(initial=0), np.int64), rows)
        return rows


@kernel
def _summarise(
    histories: Histories, users: Ints, n_taken: Ints, phases: Floats, skipped: Members, pairs: Ints, rows: Singles
) -> None:
    width = histories.item_X.shape[1]
    for place, user in enumerate(users):
        first, size = histories.starts[user], histories.starts[user + 1] - histories.starts[user]
        n_kept, total, row = 0, 0.0, rows[place]
        for taken in range(n_taken[place]):
            pair, is_kept = first + (taken * size + int(phases[place] * size)) // n_taken[place], True
            for item in skipped[place]:
                is_kept &= item != histories.items[pair]
            if is_kept:
                pairs[n_kept], n_kept, total = pair, n_kept + 1, total + histories.values[pair]
        mean = total / (n_kept + _PRIOR) if histories.are_rated else 0.0
        for pair in pairs[:n_kept]:
            weight = np.float32((histories.values[pair] - mean if histories.are_rated else 1.0) / (n_kept + _PRIOR))
            columns = histories.item_X[histories.items[pair]]
            for column in range(width):
                row[column] += weight * columns[column]
        row[width], row[width + 1] = 1 / np.sqrt(1 + min(n_kept, LONG_HISTORY)), mean
