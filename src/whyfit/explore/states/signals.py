"""From an encoder's array to what the states emit: scaled numbers, then symbols, with NaN for a blank."""

from dataclasses import dataclass, replace

import numpy as np

from whyfit.core.arrays import Floats, Ints, require
from whyfit.core.errors import InputError
from whyfit.data.splits import at_most
from whyfit.explore.space import Space
from whyfit.features.dense import HUGE
from whyfit.features.encoding import Encoder
from whyfit.learners.pca.fitting import fit_pca
from whyfit.learners.pca.model import Projection

_MOST_NUMBERS, _N_COMPONENTS = 15, 8
_FEW_VALUES, _MOST_SYMBOLS, _ROWS_EACH = 8, 50, 5
_MOST_SKEW, _MOST_CELLS = 3.0, 4_000_000
_LEAST_VARIANCE, _FOR_TIES = 1e-3, 0.05  # of the column's own


@dataclass(frozen=True)
class Alphabet:
    """A column of categories, or of a few numbers. One more symbol stands for any other value."""

    column: int
    values: Floats  # ascending

    def __post_init__(self) -> None:
        require(self.values, np.float64, None)
        if not len(self.values):
            raise ValueError("an alphabet is empty")

    def apply(self, X: Floats) -> Floats:
        cells = X[:, self.column]
        codes = np.searchsorted(self.values, cells).clip(0, len(self.values) - 1)
        return np.where(np.isnan(cells), np.nan, np.where(self.values[codes] == cells, codes, len(self.values)))


@dataclass(frozen=True)
class Signals:
    numbers: Ints  # the columns that `space` takes
    space: Space | None
    projection: Projection | None  # of many numbers
    alphabets: tuple[Alphabet, ...]

    @staticmethod
    def fit(X: Floats, encoder: Encoder) -> "Signals":
        X, numbers, alphabets = X[at_most(np.arange(len(X)), _MOST_CELLS // X.shape[1] + 1_000, 0)], [], []
        for column, cells in enumerate(X.T):
            values, counts = np.unique(cells[np.abs(cells) < HUGE], return_counts=True)
            if len(values) < 2:
                continue
            if encoder.is_category[column] or len(values) <= min(_FEW_VALUES, counts.sum() / _ROWS_EACH):
                alphabets.append(Alphabet(column, np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_SYMBOLS]])))
            else:
                numbers.append(column)
        if not (numbers or alphabets):
            raise InputError("No column varies between the rows, so there is nothing to find.")
        own = replace(encoder, features=tuple(encoder.features[column] for column in numbers))
        space = Space.fit(X[:, numbers], own, _MOST_SKEW, clips=True) if numbers else None
        is_wide = len(numbers) > _MOST_NUMBERS
        projection = fit_pca(space.apply(X[:, numbers]), min(_N_COMPONENTS, len(X) - 1)) if space and is_wide else None
        return Signals(np.array(numbers, np.int64), space, projection, tuple(alphabets))

    @property
    def n_numbers(self) -> int:
        return len(self.projection.components) if self.projection else len(self.numbers)

    @property
    def sizes(self) -> list[int]:
        return [len(alphabet.values) + 1 for alphabet in self.alphabets]

    def suits(self, encoder: Encoder) -> bool:
        require(self.numbers, np.int64, None)
        widths = {len(self.numbers), *((self.space.width, self.space.dense.n_columns) if self.space else (0,))}
        widths |= {self.projection.n_columns} if self.projection else set()
        columns = [*self.numbers, *(alphabet.column for alphabet in self.alphabets)]
        return len(widths) == 1 and all(0 <= column < len(encoder.owners) for column in columns)

    def apply(self, X: Floats) -> Floats:
        symbols = [alphabet.apply(X) for alphabet in self.alphabets]
        if self.space is None:
            return np.column_stack(symbols)
        points, is_blank = self.space.apply(numbers := X[:, self.numbers]), np.isnan(numbers)
        if self.projection:
            points, is_blank = self.projection.apply(points), np.asarray(is_blank.all(axis=1, keepdims=True))
        return np.column_stack([np.where(is_blank, np.nan, points), *symbols])


def least_variances(numbers: Floats) -> Floats:
    """For each column. A state that sat on one repeated value would otherwise have an infinite density."""
    floors = np.full(numbers.shape[1], _LEAST_VARIANCE)
    for column, cells in enumerate(numbers.T):
        values, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
        if len(values) > 1:
            tied = _FOR_TIES * counts.max() / counts.sum()
            floors[column] = max(_LEAST_VARIANCE, np.median(np.diff(values)) ** 2 / (2 * np.pi), tied)
    return floors
