"""Probabilities that can be taken at their word, from those of a learner that is too sure, or not sure enough."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, require
from whyfit.core.losses import from_raw, log_softmax

_MOST_CELLS = 200_000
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

    @staticmethod
    def fit(probabilities: Floats, y: Floats, weight: Floats) -> "Calibration":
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

        start, bounds = np.append(-5.0, np.zeros(n_classes + 1)), [_LOG_FLOORS, _LOG_POWERS] + [(-30, 30)] * n_classes
        best = minimize(cost_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 60}).x
        return Calibration(float(np.exp(best[0])), float(np.exp(best[1])), best[2:])

    def apply(self, probabilities: Floats) -> Floats:
        return from_raw("softmax", self.power * np.log(np.abs(probabilities.T) + self.floor) + self.offsets[:, None])
