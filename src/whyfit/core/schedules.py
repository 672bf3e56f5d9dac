"""The learning rate over the course of a fit, and a search for a good one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from whyfit.core.arrays import Floats

Name = Literal["constant", "step", "exponential", "power", "cosine", "cyclical"]

_CYCLE = 8  # epochs
_SMOOTHING = 0.9
_BLOWN_UP = 4  # times the least cost so far


@dataclass(frozen=True)
class Schedule:
    """`step` halves the rate after each fifth of the epochs, `exponential` ends at a hundredth and `cosine` at 0.

    `power` is `rate / (1 + epochs so far)**power`. `cyclical` rises from a tenth and falls back every 8 epochs.

    >>> Schedule("cosine", 1.0, n_epochs=1).rates(epoch=0, n_steps=3)
    array([1.  , 0.75, 0.25])
    """

    name: Name
    rate: float
    n_epochs: int
    power: float = 0.5

    def rates(self, epoch: int, n_steps: int) -> Floats:
        """The rate for each step of one epoch, counted from 0."""
        time = epoch + np.arange(n_steps) / n_steps
        share = np.minimum(time / self.n_epochs, 1.0)
        match self.name:
            case "constant":
                factor = np.ones(n_steps)
            case "step":
                factor = 0.5 ** np.floor(5 * share)
            case "exponential":
                factor = 0.01**share
            case "power":
                factor = (1 + time) ** -self.power
            case "cosine":
                factor = (1 + np.cos(np.pi * share)) / 2
            case "cyclical":
                factor = 1 - 0.9 * np.abs(2 * (time % _CYCLE) / _CYCLE - 1)
        return self.rate * factor


@dataclass(frozen=True)
class RateSearch:
    """The smoothed cost at each rate tried. `suggested` is a tenth of the rate at which it was least."""

    rates: Floats
    costs: Floats
    suggested: float


def find_learning_rate(
    step: Callable[[float], float], lowest: float = 1e-7, highest: float = 10.0, n_steps: int = 200
) -> RateSearch:
    """Train a throwaway model at a rate that grows with every step, until its cost blows up (Smith 2017).

    `step(rate)` trains on one batch and returns the cost that the step leaves.
    """
    rates, total = np.geomspace(lowest, highest, n_steps), 0.0
    costs: list[float] = []
    for rate in rates:
        with np.errstate(all="ignore"):
            total = _SMOOTHING * total + (1 - _SMOOTHING) * step(float(rate))
        if not np.isfinite(total):
            break
        costs.append(total / (1 - _SMOOTHING ** (len(costs) + 1)))
        if costs[-1] > _BLOWN_UP * min(costs):
            break
    best = int(np.argmin(costs)) if costs else 0
    return RateSearch(rates[: len(costs)], np.array(costs), float(rates[best] / 10))
