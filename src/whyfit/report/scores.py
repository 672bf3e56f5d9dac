"""A few measures of a model on some rows."""

from dataclasses import asdict, dataclass
from typing import Any

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.core.ranking import TITLES
from whyfit.report import text
from whyfit.report.diagnosis import as_json
from whyfit.report.sections import Table


def title_of(metric: str) -> str:
    return METRICS[metric].title if metric in METRICS else TITLES.get(metric, metric.replace("_", " "))


def as_table(metrics: dict[str, Estimate]) -> Table:
    rows = ((title_of(name), text.with_interval(estimate)) for name, estimate in metrics.items())
    return Table(("metric", "value (95% interval)"), tuple(rows))


@dataclass(frozen=True, repr=False)
class Scores:
    """It prints as a table."""

    n_rows: int
    metrics: dict[str, Estimate]  # the headline first

    @property
    def metric(self) -> str:
        return next(iter(self.metrics))

    @property
    def score(self) -> Estimate:
        return self.metrics[self.metric]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return as_json(asdict(self) | {"metric": self.metric, "score": asdict(self.score)})

    def __repr__(self) -> str:
        return f"{counted(self.n_rows, 'row')}.\n\n{text.aligned(as_table(self.metrics))}"
