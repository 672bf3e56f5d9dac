"""One model's predictions against those of others, on the same rows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate, from_draws, resampled
from whyfit.core.metrics import METRICS
from whyfit.diagnosis.evaluation import metrics_for
from whyfit.diagnosis.truth import Truth
from whyfit.report import text
from whyfit.report.diagnosis import Comparison, as_json
from whyfit.report.sections import Table


def against(
    truth: Truth, predicted: Floats, rivals: Mapping[str, Floats]
) -> tuple[dict[str, Estimate], dict[str, Comparison]]:
    """Each rival's score, and the model's lead over it."""
    statistics = {name: truth.statistic(truth.metric, own) for name, own in {"": predicted, **rivals}.items()}
    draws = resampled(statistics, truth.weight, truth.units, truth.seed)
    scores = {name: from_draws(draws[name]) for name in rivals}
    return scores, {name: _paired(truth.metric, draws[""], draws[name]) for name in rivals}


def _paired(metric: str, ours: Floats, theirs: Floats) -> Comparison:
    lead = from_draws(theirs - ours if METRICS[metric].is_loss else ours - theirs)
    return Comparison(lead, lead.p_value())


@dataclass(frozen=True, repr=False)
class Duel:
    """Two models, A and B, on the same rows. It prints as a table."""

    n_rows: int
    metric: str
    better: str | None  # "a" or "b", by `metric`; None where the rows cannot tell
    a: dict[str, Estimate]
    b: dict[str, Estimate]
    b_over_a: dict[str, Comparison]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return as_json(asdict(self))

    def __repr__(self) -> str:
        rows = tuple(
            (
                METRICS[name].title,
                *map(text.with_interval, (self.a[name], self.b[name], comparison.lead)),
                text.p_value(comparison.p_value),
            )
            for name, comparison in self.b_over_a.items()
        )
        verdict = f"{self.better.upper()} is better" if self.better else "Neither is clearly better"
        table = text.aligned(Table(("metric", "A", "B", "B is better by", "p"), rows))
        return f"{verdict} in {METRICS[self.metric].title}, on {counted(self.n_rows, 'row')}.\n\n{table}"


def duel(a: tuple[Truth, Floats], b: tuple[Truth, Floats]) -> Duel:
    """The two truths differ at most in their thresholds."""
    truth, names = a[0], metrics_for(a[0])
    statistics = {
        side + name: own.statistic(name, predicted) for side, (own, predicted) in [("a", a), ("b", b)] for name in names
    }
    draws = resampled(statistics, truth.weight, truth.units, truth.seed)
    names = [name for name in names if np.isfinite(draws[f"a{name}"][0] + draws[f"b{name}"][0])]
    of_a, of_b = ({name: from_draws(draws[side + name]) for name in names} for side in "ab")
    leads = {name: _paired(name, draws[f"b{name}"], draws[f"a{name}"]) for name in names}
    lead = leads[names[0]].lead
    return Duel(len(truth.y), names[0], "b" if lead.low > 0 else "a" if lead.high < 0 else None, of_a, of_b, leads)
