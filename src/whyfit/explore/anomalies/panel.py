"""The detectors together, on one scale: 0 at the median row, and 1 at the row that a tenth of the rows exceed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from whyfit.core.arrays import Floats, Mask, require
from whyfit.explore.anomalies.detectors import Cuts, Density, Narrowing, Prototypes

METHODS = "gaussian", "mixture", "neighbours", "isolation"

# Each detector's method, weight, least unit, and the share of its score that comes from the row's company.
# The first two see the whole table. The others see relations and neighbourhoods, which a group of anomalies can bend
# to itself, so they count for less: what they do see, they score so high that it still prevails.
_METHODS, _WEIGHTS, _LEAST_UNITS, _COMPANY = map(
    np.array,
    zip(
        ("isolation", 2.0, 0.02, 0.4),
        ("gaussian", 2.0, 0.05, 0.4),
        ("neighbours", 1.0, 0.05, 0.0),
        ("gaussian", 0.25, 0.05, 0.0),
        ("mixture", 0.75, 0.05, 0.0),
        strict=True,
    ),
)
_SHARPNESS = 2.0
_TRIMMED, _N_TRIMS = 0.15, 2
_TAME = 0.98  # of the rows, for principal components: a wild row would become one, and so be stored
_N_PROTOTYPES, _N_GROUPS = 128, 24


@dataclass(frozen=True)
class Panel:
    narrowing: Narrowing
    isolation: Cuts
    independent: Density
    neighbours: Prototypes
    correlated: Density
    mixture: Density
    groups: Prototypes  # of all rows. A row's company is the nearest few: a group can be stranger than any row shows
    group_scores: Floats  # (n_groups, n_detectors)
    scales: Floats  # (2, n_detectors): each one's zero and unit

    def __post_init__(self) -> None:
        require(self.group_scores, np.float64, len(self.groups.sizes), len(_METHODS))
        require(self.scales, np.float64, 2, len(_METHODS))
        projection, n_axes = self.narrowing.projection, self.isolation.forest.n_columns
        wide = {self.independent.mixture.n_columns, n_axes if projection is None else projection.n_columns}
        narrow = {own.mixture.n_columns for own in (self.correlated, self.mixture)}
        narrow |= {own.centres.rows.shape[1] for own in (self.neighbours, self.groups)}
        is_alike = wide == {n_axes} and narrow == {n_axes if projection is None else len(projection.components) + 1}
        is_finite = np.isfinite(self.scales).all() and np.isfinite(self.group_scores).all()
        if not (is_alike and is_finite and self.scales[1].min() > 0 and self.mixture.mixture.components.is_full):
            raise ValueError("the detectors do not fit together")

    @staticmethod
    def fit(points: Floats, is_flag: Mask, is_clean: bool, seed: int) -> "Panel":
        """Unless the points are known to be normal, the strangest are left out, or they would vouch for each other.

        The forest sees all of them: each tree's sample is small enough to hold few anomalies.
        """
        cuts = Cuts.fit(points, seed)
        isolated = cuts.strangeness(points)
        narrowing = Narrowing.fit(points[isolated <= np.quantile(isolated, _TAME)], seed)
        narrow = narrowing.apply(points)
        groups, is_kept = Prototypes.fit(narrow, _N_GROUPS, seed), np.ones(len(points), bool)
        for n_left in range(0 if is_clean else _N_TRIMS, -1, -1):
            independent = Density.independent(points[is_kept])
            neighbours = Prototypes.fit(narrow[is_kept], _N_PROTOTYPES, seed)
            raw = np.column_stack([isolated, independent.strangeness(points), neighbours.strangeness(narrow)])
            if n_left:
                total = (raw / _scales(raw)[1]).sum(axis=1, keepdims=True)
                total = (total + groups.spread(groups.means(total, narrow), narrow))[:, 0]
                is_kept = total <= np.quantile(total, 1 - _TRIMMED, method="higher")
        flags = is_flag if narrowing.projection is None else False
        correlated, mixture = (Density.fit(narrow[is_kept], flags, is_mixed, seed) for is_mixed in (False, True))
        raw = np.column_stack([raw, correlated.strangeness(narrow), mixture.strangeness(narrow)])
        detectors = cuts, independent, neighbours, correlated, mixture
        panel = Panel(narrowing, *detectors, groups, groups.means(raw, narrow), _scales(raw))
        return replace(panel, scales=_scales(panel._in_company(raw, narrow)))

    def scores(self, points: Floats, teams: Sequence[Sequence[str]]) -> Floats:
        """`(n_rows, n_teams)`: the verdict of each list of methods."""
        narrow = self.narrowing.apply(points)
        raw = [detector.strangeness(points) for detector in (self.isolation, self.independent)]
        raw += [detector.strangeness(narrow) for detector in (self.neighbours, self.correlated, self.mixture)]
        scores = (self._in_company(np.column_stack(raw), narrow) - self.scales[0]) / self.scales[1]
        members = (np.array([method in team for method in _METHODS]) for team in teams)
        return np.column_stack([soft_maximum(scores[:, own], _WEIGHTS[own]) for own in members])

    def _in_company(self, raw: Floats, narrow: Floats) -> Floats:
        return np.asarray(raw + _COMPANY * (self.groups.spread(self.group_scores, narrow) - raw))


def soft_maximum(scores: Floats, weights: Floats) -> Floats:
    """Of each row: a mean where the detectors agree, and near the highest where one alone sees something.

    >>> soft_maximum(np.array([[2.0, 2.0], [9.0, 0.0]]), np.ones(2)).round(1)
    array([2. , 8.7])
    """
    highest = scores.max(axis=1)
    total = sum(weight * np.exp(_SHARPNESS * (own - highest)) for own, weight in zip(scores.T, weights, strict=True))
    return np.asarray(highest + np.log(total / weights.sum()) / _SHARPNESS)


def _scales(scores: Floats) -> Floats:
    middle, high = np.quantile(scores, [0.5, 0.9], axis=0)
    return np.array([middle, np.maximum(high - middle, _LEAST_UNITS[: len(middle)])])
