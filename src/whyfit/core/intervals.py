"""Estimates with 95% intervals: by the bootstrap, or by formula for a mean or a share."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints

Statistic: TypeAlias = Callable[[Floats], float]  # of the rows' weights; NaN where it has no value

Z = 1.959964  # standard errors to each end of an interval

_MOST_RESAMPLES, _FEWEST_RESAMPLES = 1000, 200
_UNITS_DRAWN, _ROWS_DRAWN = 1_000_000, 5_000_000  # in all, between those two bounds


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def times(self, factor: float) -> "Estimate":
        low, high = sorted([self.low * factor, self.high * factor])
        return Estimate(self.value * factor, low, high)

    def p_value(self) -> float:
        """Two-sided, for a true value of zero: it is under 0.05 exactly where the interval leaves zero out.

        >>> round(Estimate(2.0, 0.0, 5.0).p_value(), 3)
        0.05
        """
        reach = self.value - self.low if self.value > 0 else self.high - self.value
        return math.erfc(Z * abs(self.value) / reach / math.sqrt(2)) if reach else float(not self.value)


def bootstrap(
    statistics: Mapping[str, Statistic], weight: Floats, units: Ints | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """Percentile intervals, all from the same resamples. A statistic without a value is left out."""
    draws = resampled(statistics, weight, units, seed)
    return {name: from_draws(drawn) for name, drawn in draws.items() if np.isfinite(drawn[0])}


def resampled(statistics: Mapping[str, Statistic], weight: Floats, units: Ints | None, seed: int) -> dict[str, Floats]:
    """Each statistic's value, and then its value in each resample.

    Rows that share a number in `units`, such as the copies of a row or one customer's rows, are drawn
    together: they are less evidence than as many independent rows.
    """
    random = np.random.default_rng(seed)
    units = np.arange(len(weight)) if units is None else np.unique(units, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    affordable = min(_UNITS_DRAWN // n_units, _ROWS_DRAWN // len(weight))
    draws = np.empty((1 + min(max(affordable, _FEWEST_RESAMPLES), _MOST_RESAMPLES), len(statistics)))
    with np.errstate(invalid="ignore", divide="ignore"):
        draws[0] = [statistic(weight) for statistic in statistics.values()]
        for draw in draws[1:]:
            drawn = weight * np.bincount(random.integers(n_units, size=n_units), minlength=n_units)[units]
            draw[:] = [statistic(drawn) for statistic in statistics.values()]
    return dict(zip(statistics, draws.T, strict=True))


def from_draws(drawn: Floats) -> Estimate:
    low, high = np.quantile(drawn[np.isfinite(drawn)], [0.025, 0.975])
    return Estimate(float(drawn[0]), float(min(low, drawn[0])), float(max(high, drawn[0])))


def reach_of(influence: Floats, units: Ints) -> float:
    """Half of the interval of a statistic that each row moves by its `influence`, which sums to zero."""
    from scipy.special import stdtrit

    by_unit = np.bincount(np.unique(units, return_inverse=True)[1], influence)
    freedom = max(len(by_unit) - 1, 1)
    return float(stdtrit(freedom, 0.975) * np.sqrt(len(by_unit) / freedom * (by_unit**2).sum()))


def mean_of(values: Array, weight: Floats, units: Ints) -> Estimate:
    mean = float(np.average(values, weights=weight))
    reach = reach_of((values - mean) * weight / weight.sum(), units)
    return Estimate(mean, mean - reach, mean + reach)


def plain_mean(values: Array) -> Estimate:
    """Of independent rows that count alike."""
    return mean_of(values, np.ones(len(values)), np.arange(len(values)))


def share_of(flags: Array, weight: Floats, units: Ints) -> Estimate:
    """A unit counts as one row of its weight."""
    by_unit = np.bincount(np.unique(units, return_inverse=True)[1], weight / weight.sum())
    return wilson(float(np.average(flags, weights=weight)), 1 / float((by_unit**2).sum()))


def wilson(share: float, n_rows: float) -> Estimate:
    """Wilson's interval for a share of independent rows, which has a width even where the share is 0."""
    doubt = Z**2 / n_rows
    middle, reach = share + doubt / 2, math.sqrt(doubt * share * max(1 - share, 0) + doubt**2 / 4)
    low, high = (middle - reach) / (1 + doubt), (middle + reach) / (1 + doubt)
    return Estimate(share, min(max(low, 0.0), share), max(min(high, 1.0), share))
