"""New columns from numbers: products, ratios, sums, differences, logarithms and roots."""

from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import Literal

import numpy as np

from whyfit.core.arrays import Floats

Operation = Literal["*", "/", "-", "+", "log", "root"]
Term = tuple[Operation, int, int]  # the last two take one column, named twice

_OPERATIONS = {
    "*": np.multiply,
    "/": np.divide,
    "-": np.subtract,
    "+": np.add,
    "log": lambda values, _: np.sign(values) * np.log1p(np.abs(values)),
    "root": lambda values, _: np.sign(values) * np.sqrt(np.abs(values)),
}
_SKEWED, _VERY_SKEWED = 1.0, 3.0


@dataclass(frozen=True)
class Arithmetic:
    """
    >>> Arithmetic((("/", 0, 1), ("*", 0, 0))).apply(np.array([[6.0, 3.0], [1.0, 0.0]]))
    array([[ 2., 36.],
           [nan,  1.]])
    """

    terms: tuple[Term, ...]

    @property
    def columns(self) -> list[int]:
        return [column for _, *pair in self.terms for column in pair]

    def apply(self, X: Floats) -> Floats:
        """What is not finite counts as missing."""
        out = np.empty((len(X), len(self.terms)), order="F")
        with np.errstate(all="ignore"):
            for position, (operation, first, second) in enumerate(self.terms):
                out[:, position] = _OPERATIONS[operation](X[:, first], X[:, second])  # type: ignore[operator]
        out[np.isinf(out)] = np.nan
        return out


def pairings(columns: list[int]) -> tuple[Term, ...]:
    operations: tuple[Operation, ...] = ("/", "-", "*", "+")
    return tuple((operation, *pair) for pair in combinations(columns, 2) for operation in operations)


def polynomial(columns: list[int]) -> tuple[Term, ...]:
    """All terms of the second degree."""
    return tuple(("*", *pair) for pair in combinations_with_replacement(columns, 2))


def straightening(X: Floats, columns: list[int]) -> tuple[Term, ...]:
    """A root or a logarithm of each column that has a long tail."""
    skews = {column: abs(skewness(X[:, column])) for column in columns}
    return tuple(("log" if skew > _VERY_SKEWED else "root", c, c) for c, skew in skews.items() if skew > _SKEWED)


def skewness(values: Floats) -> float:
    values = values[np.abs(values) < 1e100]
    gaps = values - values.sum() / max(len(values), 1)
    return float(np.mean((gaps / gaps.std()) ** 3)) if len(values) and gaps.std() else 0.0
