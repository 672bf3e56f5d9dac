"""The right answers, and what is needed to score predictions against them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate, Statistic, bootstrap, reach_of
from whyfit.core.losses import AbsoluteError, SquaredError
from whyfit.core.metrics import METRICS, PROBABILITY_FLOOR, surprise
from whyfit.data.splits import at_most


def tilted(predicted: Floats, positive: int, threshold: float | None) -> Floats:
    """Probabilities in the same order, whose greater is that of the class which the threshold picks."""
    if threshold is None:
        return predicted
    odds = predicted / np.roll([1 - threshold, threshold], positive - 1)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Truth:
    y: Floats  # numbers, or positions in `classes`
    weight: Floats
    units: Ints  # rows that share one are not independent evidence
    classes: tuple[str, ...]  # empty for numbers
    positive: int  # of two classes, the one that precision and recall are about
    metric: str
    seed: int = 0
    threshold: float | None = None  # the chance from which the positive class is predicted

    @property
    def loss(self) -> str:
        """The metric by which models are compared: smooth, where the headline metric may be a count."""
        return "log_loss" if self.classes else "mae" if self.metric == "mae" else "rmse"

    @property
    def n_outputs(self) -> int:
        """A learner's: one for each class if there are more than two."""
        return len(self.classes) if len(self.classes) > 2 else 1

    @property
    def power(self) -> int:
        """That of the loss which is a mean over the rows."""
        return 2 if self.loss == "rmse" else 1

    def halves(self) -> Ints:
        """0 or 1 for each row, by a hash of its unit."""
        return (self.units * 2654435761 >> 16) & 1

    def take(self, rows: Ints) -> "Truth":
        return replace(self, y=self.y[rows], weight=self.weight[rows], units=self.units[rows])

    def constant(self) -> Floats:
        """The one prediction, repeated for each row, that has the least loss on these rows."""
        if self.classes:
            shares = np.bincount(self.y[self.y >= 0].astype(np.intp), self.weight[self.y >= 0], len(self.classes))
            return np.tile(shares / shares.sum(), (len(self.y), 1))
        loss = AbsoluteError() if self.loss == "mae" else SquaredError()
        return np.repeat(loss.best_constant(self.y, self.weight), len(self.y))

    def tilted(self, predicted: Floats) -> Floats:
        return tilted(predicted, self.positive, self.threshold)

    def statistic(self, metric: str, predicted: Floats) -> Statistic:
        return METRICS[metric].prepare(
            self.y, predicted if metric == "log_loss" else self.tilted(predicted), self.positive
        )

    def loss_of(self, predicted: Floats) -> float:
        return float(self.statistic(self.loss, predicted)(self.weight))

    def estimate(self, statistics: dict[str, Statistic]) -> dict[str, Estimate]:
        return bootstrap(statistics, self.weight, self.units, self.seed)

    def score(self, predicted: Floats) -> Estimate | None:
        """In the headline metric, if that has a value on these rows."""
        return self.estimate({"score": self.statistic(self.metric, predicted)}).get("score")

    def row_losses(self, predicted: Floats, floor: float = PROBABILITY_FLOOR) -> Floats:
        """Each row's part in the loss, before its weight: for RMSE, the squared error."""
        if self.classes:
            return surprise(self.y, predicted, floor)
        return np.asarray(np.abs(predicted - self.y) ** self.power)

    def gain(self, before: Floats, after: Floats) -> Estimate:
        """The share of the loss of `before` that `after` removes, with a paired interval for the ratio's logarithm."""
        floor = max(1e-12 * float(np.abs(self.y).max()), 1e-100) ** self.power  # two perfect models tie
        old, new = (self.weight * (self.row_losses(predicted) + floor) for predicted in (before, after))
        reach = reach_of(new / new.sum() - old / old.sum(), self.units) / self.power
        left = float(new.sum() / old.sum()) ** (1 / self.power)
        return Estimate(1 - left, 1 - left * math.exp(reach), 1 - left * math.exp(-reach))


class Scored(NamedTuple):
    """Predictions, each by a model that had not seen its row."""

    rows: Ints  # their positions in the table
    truth: Truth
    predicted: Floats

    def take(self, some: Ints) -> "Scored":
        return Scored(self.rows[some], self.truth.take(some), self.predicted[some])

    def at_most(self, n_rows: int) -> "Scored":
        return self.take(at_most(np.arange(len(self.rows)), n_rows, self.truth.seed))
