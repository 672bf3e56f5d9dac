"""Each column's weighted mean and variance within groups of rows, in one pass and right for offset columns."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.blocks import by_parts
from whyfit.core.errors import InputError
from whyfit.core.kernel import kernel

_LARGEST_VARIANCE = 1e290  # leaves room to sum squares


@dataclass(frozen=True)
class Moments:
    """A group without weight has a mean and a variance of 0."""

    totals: Floats  # (n_groups,)
    means: Floats  # (n_groups, n_columns)
    variances: Floats

    def merged(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows."""
        totals = self.totals + other.totals
        share = (other.totals / np.where(totals > 0, totals, 1))[:, None]
        gap = other.means - self.means
        variances = (1 - share) * self.variances + share * other.variances + share * (1 - share) * gap * gap
        return Moments(totals, self.means + share * gap, variances)

    def pooled(self) -> tuple[Floats, Floats]:
        """The mean and the variance of all groups together."""
        shares, pivot = self.totals / self.totals.sum(), self.means[self.totals.argmax()]
        mean = pivot + shares @ (self.means - pivot)
        return mean, shares @ (self.variances + ((self.means - mean) * (shares > 0)[:, None]) ** 2)


def checked_groups(n_rows: int, y: Array, n_groups: int, weight: Floats | None) -> tuple[Ints, Floats]:
    """Group numbers and weights as a kernel takes them."""
    weight = np.ones(n_rows) if weight is None else np.require(weight, np.float64, ["C", "W", "A"])
    if y.shape != (n_rows,) or weight.shape != y.shape or not n_rows or not 0 <= y.min() <= y.max() < n_groups:
        raise ValueError(f"Each of {n_rows} rows needs a weight and a class number below {n_groups}.")
    if not weight.any():
        raise InputError("Every training row has a weight of zero.")
    return y.astype(np.int64), weight


def moments_by_group(X: Array, y: Array, n_groups: int, weight: Floats | None = None) -> Moments:
    """The moments of the rows that share each value of `y`.

    >>> moments_by_group(np.array([[1e9], [1e9 + 2], [5.0]]), np.array([0, 0, 1]), 2).variances
    array([[1.],
           [0.]])
    """
    groups, weights = checked_groups(len(X), y, n_groups, weight)

    def of_part(blocks: list[slice]) -> Moments:
        totals, (pivots, sums, squares) = np.zeros(n_groups), np.zeros((3, n_groups, X.shape[1]))
        for rows in blocks:
            block = np.require(X[rows], np.float64, ["C", "W", "A", "E"])
            _add_rows(block, groups[rows], weights[rows], totals, pivots, sums, squares)
        divisor = np.where(totals > 0, totals, 1)[:, None]
        with np.errstate(all="ignore"):
            return Moments(totals, pivots + sums / divisor, np.maximum(squares / divisor - (sums / divisor) ** 2, 0))

    with np.errstate(all="ignore"):
        moments = reduce(Moments.merged, by_parts(of_part, len(X), X.shape[1], 3 * n_groups * X.shape[1]))
        is_sound = moments.pooled()[1] < _LARGEST_VARIANCE
    if not is_sound.all():
        raise InputError(f"Column {is_sound.argmin()} of X has values too large to square. Use larger units.")
    return moments


@kernel
def _add_rows(
    X: Floats, groups: Ints, weight: Floats, totals: Floats, pivots: Floats, sums: Floats, squares: Floats
) -> None:
    """Sums are taken from each group's first row, so that a large mean costs no digits."""
    for row in range(np.uint64(len(X))):
        group, row_weight = np.uint64(groups[row]), weight[row]
        if row_weight == 0:
            continue
        if totals[group] == 0:
            for column in range(X.shape[1]):
                pivots[group, column] = X[row, column]
        totals[group] += row_weight
        for column in range(X.shape[1]):
            gap = X[row, column] - pivots[group, column]
            sums[group, column] += row_weight * gap
            squares[group, column] += row_weight * gap * gap
