"""A target that is worked out from a few columns, such as a total from its parts."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Mask

MOST_ROWS = 2_000

_MOST_TERMS, _MOST_COLUMNS, _MOST_PAIRED = 5, 150, 20
_FEWEST_ROWS = 16
_LEFT, _LEFT_IF_WEIGHTED = 1e-3, 1e-6  # of the target's variance, by a sum that gives it away
_TRIMMED = 0.03  # of the rows: corrections and typing errors
_EXACT_SHARE, _BY_CHANCE = 0.4, 0.1
_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


class Formula(NamedTuple):
    columns: tuple[int, ...]
    text: str  # with a `{}` for each column
    share: float  # of the rows that follow it


def find_formula(X: Floats, y: Floats, numbers: Sequence[int]) -> Formula | None:
    """Among the columns `numbers`, the most important first."""
    X = np.where(np.abs(X) < 1e100, X, np.nan)
    numbers = [column for column in numbers if np.count_nonzero(X[:, column] == X[:, column]) >= _FEWEST_ROWS]
    with blas.one_thread():
        return _weighted_sum(X, y, numbers[: min(_MOST_COLUMNS, len(y) // 4)]) or _pair(X, y, numbers[:_MOST_PAIRED])


def _weighted_sum(X: Floats, y: Floats, columns: list[int]) -> Formula | None:
    """Least squares on all columns, less those that it can best do without. Parts may each look like noise alone."""
    if len(columns) < 2:
        return None
    is_whole = ~np.isnan(X[:, columns]).any(axis=1)
    rows = is_whole | (is_whole.sum() < max(3 * len(columns), len(y) / 5))  # or else all, with means for the blanks
    filled = np.nan_to_num(X[rows][:, columns] - np.nanmean(X[rows][:, columns], axis=0))
    filled /= np.maximum(np.linalg.norm(filled, axis=0), 1e-300)
    gram, targets, kept = filled.T @ filled + 1e-9 * np.eye(len(columns)), filled.T @ y[rows], list(range(len(columns)))
    found = None
    while kept:
        if len(kept) <= _MOST_TERMS:
            fewer = _fitted(X, y, [columns[each] for each in kept])
            found = fewer or found
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        rises = (inverse @ targets[kept]) ** 2 / np.diag(inverse)
        kept = [kept[each] for each in np.sort(np.argsort(rises)[len(kept) // 20 + 1 :])]
    return found if found and len(found.columns) > 1 else None


def _fitted(X: Floats, y: Floats, columns: list[int]) -> Formula | None:
    """Blank parts count as zero, or else their rows do not count."""
    for parts in (np.nan_to_num(X[:, columns]), X[:, columns]):
        rows = complete = np.flatnonzero(~np.isnan(parts).any(axis=1))
        if len(rows) < max(_FEWEST_ROWS, len(y) / 2):
            continue
        scales = np.maximum(parts[rows].std(axis=0), 1e-300)
        design = np.column_stack([(parts - parts[rows].mean(axis=0)) / scales, np.ones(len(y))])
        for _ in range(3):
            coef = np.linalg.lstsq(design[rows], y[rows])[0]
            errors = np.abs(design[complete] @ coef - y[complete])
            rows = complete[errors <= np.quantile(errors, 1 - _TRIMMED)]
        left = _LEFT if np.allclose(np.abs(coef[:-1] / scales), 1, atol=0.02) else _LEFT_IF_WEIGHTED
        if np.mean((design[rows] @ coef - y[rows]) ** 2) < left * y[rows].var() and np.ptp(y[rows]):
            terms = (f"{'-' if size < 0 else '+'} {abs(size):.3g} * {{}}" for size in coef[:-1] / scales)
            text = " ".join(terms).replace(" 1 * ", " ").removeprefix("+ ")
            return Formula(tuple(columns), text, len(complete) / len(y))
    return None


def _pair(X: Floats, y: Floats, columns: list[int]) -> Formula | None:
    """Two columns whose sum, difference, product or ratio is the target in many rows, where neither alone is."""
    X, y, found = X[:: len(y) // 400 + 1], y[:: len(y) // 400 + 1], list[Formula]()
    pairs = [pair for both in combinations(columns, 2) for pair in (both, both[::-1])]
    if not pairs:
        return None
    first, second = (X[:, side].T for side in np.array(pairs).T)
    is_new = ~_meets(first, y) & ~_meets(second, y) & (y != 0)
    for sign, operation in _OPERATIONS.items():
        with np.errstate(all="ignore"):
            values = operation(first, second)
        shares = (_meets(values, y) & is_new).mean(axis=1)
        best = int(shares.argmax())
        by_chance = np.mean([_meets(values[best], np.roll(y, len(y) * k // 7)).mean() for k in range(1, 7)])
        if shares[best] >= _EXACT_SHARE and by_chance < _BY_CHANCE and shares[best] * len(y) >= _FEWEST_ROWS:
            found.append(Formula(pairs[best], f"{{}} {sign} {{}}", float(_meets(values[best], y).mean())))
    return max(found, key=lambda formula: formula.share, default=None)


def _meets(values: Floats, y: Floats) -> Mask:
    """To within the rounding of a price, or of a rate that it was multiplied by."""
    return np.asarray(np.abs(values - y) <= np.minimum(np.maximum(0.0051, 2e-3 * np.abs(y)), 4e-3 * y.std()))
