"""The score with more rows, from how much was gained between a quarter of them and all.

The shortfall from a perfect score is taken as a floor plus a part that falls as `rows**-0.4`, or as steeply as the
whole does if that is steeper. So a shallow curve, which is near its floor, flattens, and a steep one goes on. Curves
with free parameters follow the noise in a few points. The back-test is in `benchmarks/diagnosis.py`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.trials import Trial
from whyfit.diagnosis.truth import Truth
from whyfit.report.diagnosis import Forecast
from whyfit.report.sections import Line, LinePlot
from whyfit.report.text import percent, with_interval

FACTORS = (2, 4)

_POWER, _STEEPEST = 0.4, 0.8
_DOUBT = 0.5  # of the gain, for the curve's shape


class Trend(NamedTuple):
    growth: float  # of the rows
    ratio: Estimate  # of the shortfall before that to the shortfall after
    reach: float = 1.0  # the share of the test rows' shortfall that the validation rows have too
    most: float = 1.0  # that any number of rows can remove

    @staticmethod
    def of(validation: Truth, fewer: Trial[Any], whole: Trial[Any], metric: str) -> "Trend":
        """Its interval is that of the loss, whatever the metric."""
        with np.errstate(all="ignore"):
            before, after = (validation.statistic(metric, each.predicted)(validation.weight) for each in (fewer, whole))
            ratio = float(np.divide(_shortfall(metric, before), _shortfall(metric, after)))
        gain = validation.gain(fewer.predicted, whole.predicted)
        ratio, spread = ratio if 0 < ratio < math.inf else 1.0, (1 - gain.low) / max(1 - gain.value, 1e-9)
        spread = max(spread, 1.0) ** (1 if METRICS[metric].is_loss else 2)
        return Trend(max(whole.n_training / fewer.n_training, 1.5), Estimate(ratio, ratio / spread, ratio * spread))

    def measured_gain(self, factor: float) -> Estimate:
        """The share of the shortfall that so many times the rows would remove, if the curve has the assumed shape."""

        def gain(ratio: float) -> float:
            power = min(max(_POWER, math.log(ratio, self.growth)), _STEEPEST)
            return float(min((ratio - 1) / (self.growth**power - 1), self.most) * (1 - factor**-power) * self.reach)

        return Estimate(max(gain(self.ratio.value), 0.0), gain(self.ratio.low), max(gain(self.ratio.high), 0.0))

    def gain(self, factor: float) -> Estimate:
        """The same, with the doubt about that shape."""
        own = self.measured_gain(factor)
        doubt = _DOUBT * own.value * (1 - own.value)
        below, above = (math.hypot(own.value - end, doubt) for end in (own.low, own.high))
        return Estimate(own.value, max(own.value - below, 0.0), min(own.value + above, 0.99))

    def forecast(self, factor: int, score: Estimate, metric: str) -> Forecast:
        """Its interval has the doubts of both the score and the gain."""
        gain, shortfall = self.gain(factor), _shortfall(metric, score.value)
        best, worst = sorted(_shortfall(metric, each) for each in (score.low, score.high))
        middle = shortfall * (1 - gain.value)
        below = math.hypot((shortfall - best) * (1 - gain.value), shortfall * (gain.high - gain.value))
        above = math.hypot((worst - shortfall) * (1 - gain.value), shortfall * (gain.value - gain.low))
        low, high = sorted(_shortfall(metric, each) for each in (max(middle - below, 0.0), middle + above))
        return Forecast(factor, Estimate(_shortfall(metric, middle), low, high))


def chapter(score: Estimate, forecast: Sequence[Forecast], of_loss: Trend, metric: str, n_rows: int) -> Chapter:
    title, points = METRICS[metric].title, [Forecast(1, score), *forecast]
    line = Line(
        "forecast",
        tuple(float(each.factor * n_rows) for each in points),
        tuple(each.score.value for each in points),
        band=tuple((each.score.low, each.score.high) for each in points),
    )
    sentences = (
        f"With {each.factor} times the rows, expect {title} {with_interval(each.score)}: "
        f"{percent(of_loss.gain(each.factor), 0)} less loss."
        for each in forecast
    )
    limit = "This follows the learning curve, and holds for rows like the present ones. Small tables make it less sure."
    return Chapter((" ".join(sentences), limit), (LinePlot("The score with more rows", "rows", title, (line,), True),))


def _shortfall(metric: str, value: Any) -> Any:
    """The distance from a perfect score; and the way back."""
    return value if METRICS[metric].is_loss else 1 - value
