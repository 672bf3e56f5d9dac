"""A numeric target as a learner sees it: standardised, and perhaps with its long tail drawn in."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.features.arithmetic import skewness

Power = Literal["plain", "root", "log"]

_SKEWED = 0.7


@dataclass(frozen=True)
class Warp:
    power: Power = "plain"
    shift: float = 0.0  # keeps the logarithm of 0 finite
    centre: float = 0.0
    spread: float = 1.0
    highest: float = 0.0  # of the warped values that a prediction may reach, since the way back is steep

    def __post_init__(self) -> None:
        if not (math.isfinite(self.shift + self.centre + self.spread + self.highest) and self.spread > 0):
            raise ValueError("the target's scale is not well formed")

    @staticmethod
    def fit(y: Floats, power: Power) -> "Warp":
        """A root or a logarithm needs values from 0 up."""
        shift = float(np.quantile(y[y > 0], 0.05)) if power == "log" and y.min() <= 0 < y.max() else float(not y.any())
        warped = Warp(power, shift).forward(y)
        spread = float(warped.std()) or 1.0
        return Warp(power, shift, float(warped.mean()), spread, float(warped.max()) + spread / 2)

    def forward(self, y: Floats) -> Floats:
        if self.power != "plain":
            y = np.sqrt(np.maximum(y, 0)) if self.power == "root" else np.log(np.maximum(y + self.shift, 1e-300))
        return (y - self.centre) / self.spread

    def back(self, predicted: Floats) -> Floats:
        warped = predicted * self.spread + self.centre
        if self.power == "plain":
            return warped
        warped = np.minimum(warped, self.highest)
        return np.maximum(warped, 0) ** 2 if self.power == "root" else np.exp(warped) - self.shift


def straightening_power(y: Floats) -> Power:
    """The power that leaves the target most symmetric."""
    if y.min() < 0 or skewness(y) < _SKEWED:
        return "plain"
    powers: tuple[Power, ...] = ("root", "log")
    return min(powers, key=lambda power: abs(skewness(Warp.fit(y, power).forward(y))))
