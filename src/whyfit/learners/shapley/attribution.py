"""SHAP values, and their rescaling by whatever follows a learner: links, warps, calibrations and votes.

A function's slope is taken along the chord from the base to the row's own value. So the rescaled values add up to the
function's result, none is multiplied by more than its steepest slope, and a zero stays zero.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.losses import Link, from_raw

_SHORTEST_CHORD = 1e-6  # beside the values: where they cancel, the chord becomes a tangent


class Attribution(NamedTuple):
    """A row's outputs are `base` plus the sum of its values.

    >>> squared = Attribution(np.array([1.0]), np.array([[[3.0]], [[-1.0]]])).through(np.square)
    >>> squared.base, squared.values.ravel()  # 3**2 = 1 + 12 - 4
    (array([1.]), array([12., -4.]))
    """

    base: Floats  # (n_outputs,)
    values: Floats  # (n_players, n_outputs, n_rows)

    @staticmethod
    def weighted(parts: Iterable["Attribution"], weights: Sequence[float]) -> "Attribution":
        base = values = np.zeros(())
        for part, weight in zip(parts, weights, strict=True):
            base, values = base + weight * part.base, values + weight * part.values
        return Attribution(base, values)

    def through(self, function: Callable[[Floats], Floats]) -> "Attribution":
        """Those of a function that takes each cell of `(n_outputs, n_rows)` by itself."""
        start, run = self.base[:, None], _summed(self.values)
        shortest = _SHORTEST_CHORD * (np.abs(start) + _summed(np.abs(self.values))) + 1e-300
        run, base = np.where(np.abs(run) < shortest, shortest, run), function(start)
        return Attribution(base[:, 0], self.values * ((function(start + run) - base) / run))

    def linked(self, link: Link) -> "Attribution":
        """Those of `from_raw`."""
        if link in ("identity", "log"):
            return self.through(np.exp) if link == "log" else self
        return (self.among([1], 2) if link == "logit" else self).softmax()

    def softmax(self) -> "Attribution":
        """A chance changes by the logarithmic mean of its two ends times the change in its logarithm."""
        raw = self.base[:, None] + np.column_stack([np.zeros(len(self.base)), _summed(self.values)])
        chances = from_raw("softmax", raw).T
        logs = raw - raw.max(axis=0) + np.log(chances.max(axis=0))
        gaps = np.abs(logs[:, 1:] - logs[:, :1]) + 1e-300
        means = np.maximum(chances[:, 1:], chances[:, :1]) * (-np.expm1(-gaps) / gaps)
        of_normaliser = _summed((self.values * (means / _summed(means))).swapaxes(0, 1))
        return Attribution(chances[:, 0], means * (self.values - of_normaliser[:, None]))

    def among(self, places: Sequence[int], n_outputs: int) -> "Attribution":
        """These outputs in their places among others, which are zero."""
        base, values = np.zeros(n_outputs), np.zeros((len(self.values), n_outputs, self.values.shape[2]))
        base[list(places)], values[:, list(places)] = self.base, self.values
        return Attribution(base, values)

    def adding_up_to(self, outputs: Floats) -> "Attribution":
        """What rounding has left over is shared out in proportion to the values' sizes."""
        sizes, left_over = np.abs(self.values), outputs - self.base[:, None] - _summed(self.values)
        return Attribution(self.base, self.values + left_over * (sizes / (_summed(sizes) + 1e-300)))


def _summed(terms: Floats) -> Floats:
    """In order, along the first axis: `np.sum` would add one row's terms in another order than many rows'."""
    return np.asarray(sum(terms) if terms[0].size > 64 else np.add.accumulate(terms)[-1])
