"""What the search for a model hands to its diagnosis."""

from dataclasses import dataclass
from typing import Any

from whyfit.core.arrays import Floats
from whyfit.core.intervals import Estimate
from whyfit.diagnosis.trials import Trial
from whyfit.learners.fitted import Model
from whyfit.report.diagnosis import Curve


@dataclass(frozen=True)
class Found:
    model: Model  # fitted on all rows but the test rows
    title: str  # such as "40 rounds of boosted trees"
    best: Trial[Any]
    boosted: Trial[Any]  # the booster that makes the baselines; `best`, unless the user chose another model
    gains: Floats  # the booster's, by column of the user's
    leaning: tuple[str, Floats]  # a measure of how much the model uses each such column, and its values
    curves: dict[str, Curve]
    from_rows: Estimate
    from_capacity: Estimate
    from_boosting: Estimate | None = None
