"""Target statistics: a category, or a cross of several columns, as the mean target of the rows that share it."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints, Words, require

Cross = tuple[int, ...]  # columns

PRIOR_ROWS = 10  # a mean is drawn to 0 as if by so many rows
_FEWEST_ROWS = 3  # of a key that a model keeps: a rarer one would give away a row's target
_N_PARTS = 8
PRIME = np.uint64(0x9E3779B97F4A7C15)


def keys_of(X: Floats, cross: Cross) -> Words:
    """A hash of each row's values in these columns."""
    keys = np.zeros(len(X), np.uint64)
    for column in cross:
        keys ^= np.fmax(X[:, column] + 0.0, -np.inf).view(np.uint64)  # one pattern for zero, and one for missing
        keys ^= keys >> np.uint64(32)
        keys *= PRIME
    return keys


@dataclass(frozen=True)
class Statistic:
    cross: Cross
    keys: Words  # ascending
    means: Floats  # (len(keys) + 1, n_outputs); the last is for any other key

    def __post_init__(self) -> None:
        require(self.keys, np.uint64, None)
        require(self.means, np.float64, len(self.keys) + 1, None)

    @staticmethod
    def fit(X: Floats, cross: Cross, targets: Floats, weight: Floats, units: Ints) -> tuple["Statistic", Floats]:
        """Also the training rows' own values, cross-fitted: each from rows that are in other eighths of the units.

        `targets` is `(n_rows, n_outputs)` and centred.
        """
        keys, places, sizes = np.unique(keys_of(X, cross), return_inverse=True, return_counts=True)
        cells = places * _N_PARTS + ((units.astype(np.uint64) * PRIME) >> np.uint64(61)).astype(np.intp)
        columns = [np.ones(len(X)), weight, *(weight * targets.T)]
        by_part = np.array([np.bincount(cells, each, len(keys) * _N_PARTS) for each in columns]).reshape(
            -1, len(keys), _N_PARTS
        )
        whole = by_part.sum(axis=2, keepdims=True)
        means, of_others = (
            sums[2:] / (sums[1] + PRIOR_ROWS) * (sums[0] >= _FEWEST_ROWS) for sums in (whole, whole - by_part)
        )
        is_kept, unknown = sizes >= _FEWEST_ROWS, np.zeros(len(means))
        fitted = Statistic(cross, keys[is_kept], np.vstack([means[:, is_kept, 0].T, unknown]))
        return fitted, of_others.reshape(len(means), -1).take(cells, axis=1).T

    def apply(self, X: Floats) -> Floats:
        keys = keys_of(X, self.cross)
        return self.means[
            np.where(self.keys.searchsorted(keys, "right") > (places := self.keys.searchsorted(keys)), places, -1)
        ]
