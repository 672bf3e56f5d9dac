"""Predictions that can be taken at their word, from those of a learner that is too sure, or biased."""

import math
from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, require
from whyfit.core.losses import from_raw, log_softmax
from whyfit.core.quantiles import weighted_quantile

_MOST_CELLS = 100_000
_LOG_FLOORS = (-30.0, 0.0)
_LOG_POWERS = (-5.0, 10.0)


@dataclass(frozen=True)
class Calibration:
    """Each class's probability becomes proportional to `(probability + floor)**power * exp(offset)`."""

    floor: float
    power: float
    offsets: Floats

    def __post_init__(self) -> None:
        require(self.offsets, np.float64, None)
        if not (0 < self.floor <= 1 and 0 < self.power < 1e6 and np.all(np.abs(self.offsets) < 1e6)):
            raise ValueError("the calibration is not well formed")

    @property
    def n_classes(self) -> int:
        return len(self.offsets)

    @staticmethod
    def fit(probabilities: Floats, y: Floats, weight: Floats, moves_classes: bool = True) -> "Calibration":
        """The least log loss on rows that the learner has not seen. A row's worth of doubt rules out certainty."""
        from scipy.optimize import minimize

        some = slice(None, None, probabilities.size // _MOST_CELLS + 1)
        given, weight = np.ascontiguousarray(probabilities[some].T), weight[some] / weight[some].sum()
        n_classes, n_rows = given.shape
        wanted = ((y[some] == np.arange(n_classes)[:, None]) * n_rows + 1 / n_classes) / (n_rows + 1) * weight

        def cost_and_gradient(point: Floats) -> tuple[float, Floats]:
            (floor, power), offsets = np.exp(point[:2]), point[2:]
            logs = np.log(given + floor)
            log_chances = log_softmax(power * logs + offsets[:, None]).T
            errors = np.exp(log_chances) * weight - wanted
            slopes = [power * floor * (errors / (given + floor)).sum(), power * (errors * logs).sum()]
            cost = (offsets**2).sum() / (2 * n_rows) - (wanted * log_chances).sum()
            return float(cost), np.append(slopes, errors.sum(axis=1) + offsets / n_rows)

        reach = 30 * moves_classes
        start, bounds = (
            np.append(-5.0, np.zeros(n_classes + 1)),
            [_LOG_FLOORS, _LOG_POWERS] + [(-reach, reach)] * n_classes,
        )
        best = minimize(cost_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 60}).x
        return Calibration(float(np.exp(best[0])), float(np.exp(best[1])), best[2:])

    def apply(self, probabilities: Floats) -> Floats:
        return from_raw("softmax", self.scores(probabilities.T))

    def scores(self, probabilities: Floats) -> Floats:
        """Before the softmax; both are `(n_classes, n_rows)`."""
        return self.power * np.log(np.abs(probabilities) + self.floor) + self.offsets[:, None]


@dataclass(frozen=True)
class Rescaling:
    """A predicted number becomes `factor * number + offset`."""

    factor: float
    offset: float
    n_classes: int = 0

    def __post_init__(self) -> None:
        if self.n_classes or not math.isfinite(self.factor + self.offset):
            raise ValueError("the rescaling is not well formed")

    def apply(self, predicted: Floats) -> Floats:
        return self.factor * predicted + self.offset


def adjustment_for(
    predicted: Floats, y: Floats, weight: Floats, wants_median: bool = False, is_steady: bool = True
) -> Calibration | Rescaling:
    """From predictions for unseen rows. Unless the rows are steady, a shift in their target is not learned."""
    if predicted.ndim == 2:
        return Calibration.fit(predicted, y, weight, is_steady)
    if wants_median:
        return Rescaling(1.0, float(weighted_quantile(y - predicted, weight, 0.5)))
    mean, of_truth = np.average(predicted, weights=weight), np.average(y, weights=weight)
    spread, together = (
        np.average((predicted - mean) * other, weights=weight) for other in (predicted - mean, y - of_truth)
    )
    factor = float(np.clip(together / spread, 0.8, 1.25)) if spread > 0 else 1.0
    return Rescaling(factor, float((of_truth if is_steady else mean) - factor * mean))
