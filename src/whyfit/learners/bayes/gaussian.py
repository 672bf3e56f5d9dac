"""Naive Bayes for numbers: within a class, each column is normal and independent of the others."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, require
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import kernel
from whyfit.core.losses import from_raw
from whyfit.core.moments import Moments
from whyfit.learners.bayes.priors import NEVER, log_of

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Gaussians:
    log_priors: Floats
    means: Floats  # (n_classes, n_columns)
    variances: Floats

    def __post_init__(self) -> None:
        require(self.log_priors, np.float64, None)
        require(self.means, np.float64, self.n_classes, None)
        require(self.variances, np.float64, *self.means.shape)
        is_finite = all(np.isfinite(array).all() for array in (self.log_priors, self.means, self.variances))
        if not (self.means.size and is_finite and self.variances.min() > 0):
            raise ValueError("a mean or a variance is not a usable number")

    @staticmethod
    def of(moments: Moments, priors: Floats, floor: float) -> "Gaussians":
        """`floor` is added to every variance."""
        return Gaussians(log_of(priors), moments.means, np.maximum(moments.variances + floor, 1e-200))

    @property
    def n_columns(self) -> int:
        return int(self.means.shape[1])

    @property
    def n_classes(self) -> int:
        return len(self.log_priors)

    def predict(self, X: Array) -> Floats:
        return from_raw("softmax", self.raw(X))

    def raw(self, X: Array) -> Floats:
        """`(n_classes, n_rows)`: the logarithm of each row's density jointly with each class."""
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"X has shape {X.shape}, but the model takes {self.n_columns} columns.")
        peaks, raw = (
            self.log_priors - np.log(2 * np.pi * self.variances).sum(axis=1) / 2,
            np.empty((self.n_classes, len(X))),
        )
        fill = partial(
            _log_densities, np.array(self.means, order="C"), np.array(0.5 / self.variances, order="C"), peaks, raw
        )

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, _ROWS_AT_ONCE):
                fill(np.require(X[first : min(first + _ROWS_AT_ONCE, stop)], np.float64, ["C", "W", "A"]), first)

        threads.for_blocks(work, len(X), 0.2 * self.means.size)
        return raw


@kernel
def _log_densities(means: Floats, steepness: Floats, peaks: Floats, raw: Floats, X: Floats, first: int) -> None:
    for row in range(len(X)):
        for label in range(len(means)):
            total = 0.0
            for column in range(X.shape[1]):
                gap = X[row, column] - means[label, column]
                total = add_in_any_order(total, gap * gap * steepness[label, column])
            raw[label, first + row] = peaks[label] - min(total, -NEVER)
