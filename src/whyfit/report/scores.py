"""A few measures of a model on some rows."""

from dataclasses import asdict, dataclass
from typing import Any

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.report import text
from whyfit.report.diagnosis import as_json
from whyfit.report.sections import Table


def as_table(metrics: dict[str, Estimate]) -> Table:
    titles = (METRICS[name].title if name in METRICS else name.replace("_", " ") for name in metrics)
    return Table(
        ("metric", "value (95% interval)"), tuple(zip(titles, map(text.with_interval, metrics.values()), strict=True))
    )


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
