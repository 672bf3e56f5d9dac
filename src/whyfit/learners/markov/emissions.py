"""What a hidden state emits: normal numbers, and categories that are independent of them and of each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.core.errors import InputError
from whyfit.core.kernel import kernel
from whyfit.learners.mixture.model import check_chances
from whyfit.learners.mixture.normals import Normals

_LEAST_CHANCE = 1e-30


class Observed(NamedTuple):
    """Checked rows."""

    numbers: Floats
    symbols: Ints  # numbered on from one column to the next; the number after the last stands for a missing one


@dataclass(frozen=True)
class Emissions:
    """A row has its numbers first, then a code for each table. NaN, and a code of -1, are missing and left out."""

    normals: Normals | None
    tables: tuple[Floats, ...] = ()  # each (n_states, n_categories)

    def __post_init__(self) -> None:
        if not (self.normals or self.tables):
            raise ValueError("the states emit nothing")
        for table in self.tables:
            require(table, np.float64, self.n_states, None)
            check_chances(table, "chances of a state's categories")

    @property
    def n_states(self) -> int:
        return len(self.normals.means if self.normals else self.tables[0])

    @property
    def n_numbers(self) -> int:
        return self.normals.n_columns if self.normals else 0

    @property
    def n_columns(self) -> int:
        return self.n_numbers + len(self.tables)

    @property
    def n_parameters(self) -> int:
        return (self.normals.n_parameters if self.normals else 0) + sum(each.size - len(each) for each in self.tables)

    def observed(self, X: Array) -> Observed:
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise InputError(f"X has shape {X.shape}, but the model takes {self.n_columns} columns.")
        symbols = symbols_of(X, [table.shape[1] for table in self.tables])
        return Observed(self.normals.rows(X[:, : self.n_numbers]) if self.normals else np.empty((len(X), 0)), symbols)

    def scores(self, rows: Observed) -> Floats:
        """`(n_rows, n_states)` log densities."""
        if not self.normals:
            scores = self._log_chances.take(rows.symbols[:, 0], axis=0)
        else:
            scores = self.normals.log_densities(rows.numbers)
        if self.n_columns > max(self.n_numbers, 1):
            _add_scores(self._log_chances, rows.symbols, 0 if self.normals else 1, scores)
        return scores

    def refitted(self, rows: Observed, chances: Floats, ridge: float | Floats, smoothing: float) -> "Emissions":
        """The likeliest, given each row's chance of each state. `smoothing` is added to each category's count."""
        normals = self.normals and self.normals.refitted(self.normals.sums(rows.numbers, chances), ridge)
        if not self.tables:
            return Emissions(normals)
        require(chances, np.float64, len(rows.symbols), self.n_states)
        counts = np.full(self._log_chances.shape, float(smoothing))
        _add_counts(rows.symbols, chances, counts)
        by_column = np.split(
            counts[:-1].T, np.cumsum([table.shape[1] for table in self.tables[:-1]], dtype=int), axis=1
        )
        return Emissions(normals, tuple(map(reestimated, self.tables, by_column)))

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        """A row from each of the states listed."""
        X = np.empty((len(states), self.n_columns))
        if self.normals:
            X[:, : self.n_numbers] = self.normals.sample(states, rng)
        for column, table in enumerate(self.tables, self.n_numbers):
            for state, chances in enumerate(table):
                own = states == state
                X[own, column] = rng.choice(len(chances), own.sum(), p=chances / chances.sum())
        return X

    @cached_property
    def _log_chances(self) -> Floats:
        """`(n_symbols + 1, n_states)`."""
        return logarithm(np.vstack([*(table.T for table in self.tables), np.ones(self.n_states)]))


def symbols_of(X: Array, sizes: list[int]) -> Ints:
    """`Observed.symbols` from the last columns of `X`, which have this many categories."""
    symbols, first = np.empty((len(X), len(sizes)), np.int64), X.shape[1] - len(sizes)
    codes = np.require(X[:, first:], np.float64, ["C", "W", "A", "E"])
    if sizes and (cell := _fill_symbols(codes, np.cumsum([0, *sizes]), symbols)) >= 0:
        row, column = divmod(cell, len(sizes))
        raise InputError(
            f"Column {first + column} of X has {codes[row, column]:g} in row {row}, but its codes are the whole "
            f"numbers from 0 to {sizes[column] - 1}. Use -1 for a missing or unknown category."
        )
    return symbols


def reestimated(chances: Floats, counts: Floats) -> Floats:
    """Each row's shares of its counts, or its old chances if it has none. Only a chance of 0 can become 0."""
    totals = counts.sum(axis=-1, keepdims=True)
    shares = np.divide(counts, totals, out=chances.copy(), where=totals > 0)
    return np.asarray(np.maximum(shares, _LEAST_CHANCE * (chances > 0)))


def logarithm(chances: Floats) -> Floats:
    return np.log(chances, out=np.full(chances.shape, -np.inf), where=chances > 0)


@kernel
def _fill_symbols(codes: Floats, offsets: Ints, symbols: Ints) -> int:
    """The position of a cell that is no code, or else -1."""
    for column in range(codes.shape[1]):
        offset, size, missing = offsets[column], offsets[column + 1] - offsets[column], offsets[-1]
        for row in range(len(codes)):
            code = codes[row, column]
            if code < -1 or code >= size or code > np.floor(code):
                return int(row * codes.shape[1] + column)
            symbols[row, column] = offset + int(code) if code >= 0 else missing
    return -1


@kernel
def _add_scores(log_chances: Floats, symbols: Ints, first_column: int, scores: Floats) -> None:
    for row in range(len(symbols)):
        for column in range(first_column, symbols.shape[1]):
            symbol = np.uint64(symbols[row, column])
            for state in range(scores.shape[1]):
                scores[row, state] += log_chances[symbol, state]


@kernel
def _add_counts(symbols: Ints, chances: Floats, counts: Floats) -> None:
    for row in range(len(symbols)):
        for column in range(symbols.shape[1]):
            symbol = np.uint64(symbols[row, column])
            for state in range(chances.shape[1]):
                counts[symbol, state] += chances[row, state]
