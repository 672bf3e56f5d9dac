"""The detectors together, on one scale: 0 at the median row, and 1 at the row that a tenth of the rows exceed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from whyfit.core.arrays import Floats, Mask, require
from whyfit.explore.anomalies.detectors import Cuts, Density, Narrowing, Prototypes

# The first three all measure a distance and mostly agree, so together they weigh as much as the fourth.
WEIGHTS = {"gaussian": 1 / 6, "mixture": 1 / 6, "neighbours": 1 / 6, "isolation": 1 / 2}
METHODS = tuple(WEIGHTS)

_N_TREES, _N_TRIMMING_TREES = 200, 100
_TRIMMED, _N_TRIMS = 0.12, 2
_LEAST_UNITS = np.array([0.05, 0.05, 0.05, 0.02])  # for a table in which most rows are alike


@dataclass(frozen=True)
class Panel:
    narrowing: Narrowing
    gaussian: Density
    mixture: Density
    neighbours: Prototypes
    isolation: Cuts
    scales: Floats  # (2, n_methods): each one's zero and unit

    def __post_init__(self) -> None:
        require(self.scales, np.float64, 2, len(METHODS))
        projection, n_axes = self.narrowing.projection, self.isolation.forest.n_columns
        widths = {
            self.gaussian.mixture.n_columns,
            self.mixture.mixture.n_columns,
            self.neighbours.centres.rows.shape[1],
        }
        is_alike = widths == {n_axes if projection is None else len(projection.components) + 1}
        is_scaled = np.isfinite(self.scales).all() and self.scales[1].min() > 0
        if not (is_alike and is_scaled and (projection is None or projection.n_columns == n_axes)):
            raise ValueError("the detectors do not fit together")

    @staticmethod
    def fit(points: Floats, is_flag: Mask, is_clean: bool, seed: int) -> "Panel":
        """Unless the points are known to be normal, the strangest are left out, or anomalies would vouch for each other."""
        normal = points if is_clean else points[_trimmed(points, seed)]
        narrowing = Narrowing.fit(normal, seed)
        narrow, flags = narrowing.apply(normal), is_flag if narrowing.projection is None else False
        densities = (Density.fit(narrow, flags, is_mixed, seed) for is_mixed in (False, True))
        others = Prototypes.fit(narrow, seed), Cuts.fit(normal, _N_TREES, seed)
        plain = Panel(narrowing, next(densities), next(densities), *others, np.outer([0.0, 1.0], np.ones(len(METHODS))))
        return replace(plain, scales=_scales(plain.scores(points, METHODS), _LEAST_UNITS))

    def scores(self, points: Floats, methods: Sequence[str]) -> Floats:
        """`(n_rows, n_methods)`."""
        narrow, places = self.narrowing.apply(points), [METHODS.index(method) for method in methods]
        own = [getattr(self, name).strangeness(points if name == "isolation" else narrow) for name in methods]
        return np.asarray((np.column_stack(own) - self.scales[0, places]) / self.scales[1, places])


def combined(scores: Floats, methods: Sequence[str]) -> Floats:
    """A soft maximum: a mean where the detectors agree, and near the highest where one alone sees something.

    >>> combined(np.array([[2.0, 2.0], [9.0, 0.0]]), ["gaussian", "mixture"]).round(1)
    array([2. , 8.3])
    """
    weights, highest = np.array([WEIGHTS[method] for method in methods]), scores.max(axis=1)
    return np.asarray(highest + np.log((np.exp(scores - highest[:, None]) * (weights / weights.sum())).sum(axis=1)))


def _scales(scores: Floats, least_units: Floats) -> Floats:
    middle, high = np.quantile(scores, [0.5, 0.9], axis=0)
    return np.array([middle, np.maximum(high - middle, least_units)])


def _trimmed(points: Floats, seed: int) -> Mask:
    """By the two detectors that a tight group of anomalies fools least."""
    is_kept, narrow = np.ones(len(points), bool), Narrowing.fit(points, seed).apply(points)
    for _ in range(_N_TRIMS):
        near, cuts = Prototypes.fit(narrow[is_kept], seed), Cuts.fit(points[is_kept], _N_TRIMMING_TREES, seed)
        scores = np.column_stack([near.strangeness(narrow), cuts.strangeness(points)])
        total = (scores / _scales(scores, _LEAST_UNITS[2:])[1]).sum(axis=1)
        is_kept = total <= np.quantile(total, 1 - _TRIMMED, method="higher")
    return is_kept
