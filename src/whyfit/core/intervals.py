"""Estimates with 95% intervals, by the bootstrap."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from whyfit.core.arrays import Floats, Ints

Statistic: TypeAlias = Callable[[Floats], float]  # of the rows' weights; NaN where it has no value

_MOST_RESAMPLES, _FEWEST_RESAMPLES = 1000, 200
_UNITS_DRAWN, _ROWS_DRAWN = 1_000_000, 5_000_000  # in all, between those two bounds


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def bootstrap(
    statistics: Mapping[str, Statistic], weight: Floats, units: Ints | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """Percentile intervals, all from the same resamples. A statistic without a value is left out.

    Rows that share a number in `units`, such as the copies of a row or one customer's rows, are drawn
    together: they are less evidence than as many independent rows.
    """
    random = np.random.default_rng(seed)
    units = np.arange(len(weight)) if units is None else np.unique(units, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    affordable = min(_UNITS_DRAWN // n_units, _ROWS_DRAWN // len(weight))
    draws = np.empty((min(max(affordable, _FEWEST_RESAMPLES), _MOST_RESAMPLES), len(statistics)))
    with np.errstate(invalid="ignore", divide="ignore"):
        values = [float(statistic(weight)) for statistic in statistics.values()]
        for draw in draws:
            resampled = weight * np.bincount(random.integers(n_units, size=n_units), minlength=n_units)[units]
            draw[:] = [statistic(resampled) for statistic in statistics.values()]
    estimates = {}
    for name, value, drawn in zip(statistics, values, draws.T, strict=True):
        if np.isfinite(value):
            low, high = np.quantile(np.append(drawn[np.isfinite(drawn)], value), [0.025, 0.975])
            estimates[name] = Estimate(value, min(float(low), value), max(float(high), value))
    return estimates
