"""The result of a diagnosis."""

import html
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from whyfit.core.files import PathLike, replacing
from whyfit.core.intervals import Estimate
from whyfit.report import text
from whyfit.report.sections import Section

Verdict = Literal["suspect", "no_signal", "high_bias", "high_variance", "both", "at_limit", "good", "cannot_tell"]


def as_json(fields: dict[str, Any]) -> dict[str, Any]:
    """With lists for tuples, as a program that reads `--json` gets them."""
    return dict(json.loads(json.dumps(fields)))


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Literal["critical", "warning", "note"]
    columns: tuple[str, ...]
    message: str
    evidence: dict[str, Any]


@dataclass(frozen=True)
class Advice:
    action: str
    gain: Estimate | None  # the share of the loss that it would remove, where a trial can tell
    how: str


def next_lines(advice: Iterable[Advice]) -> list[tuple[str, str]]:
    """The steps as a summary's last lines."""
    return [("Next" * (i == 1), f"{i}. {step.action}") for i, step in enumerate(advice, 1)]


@dataclass(frozen=True)
class Comparison:
    """A model against a rival, on the same rows and in the headline metric."""

    lead: Estimate  # by how much the model is better
    p_value: float


@dataclass(frozen=True)
class Forecast:
    factor: int  # times the rows
    score: Estimate


@dataclass(frozen=True)
class Outcome:
    """What a remedy did. Its gains are shares of the loss."""

    remedy: str  # such as "more capacity"
    action: str
    how: str  # empty where `train` does it by itself
    loss: float  # on the validation rows, like `gain`
    gain: Estimate
    confirmed: Estimate | None  # on the test rows, if it helped on the others


@dataclass(frozen=True)
class Mistakes:
    """The held-out rows with the greatest loss, worst first."""

    rows: tuple[int, ...]  # positions in the table, from 0
    predictions: tuple[str, ...]
    shares: tuple[float, ...]  # of the held-out rows' loss
    target: str
    table: str  # a fingerprint, by which that table is known again


@dataclass(frozen=True)
class Curve:
    """The loss on training and on validation rows as something grows."""

    metric: str
    x: tuple[float, ...]
    training: tuple[float, ...]
    validation: tuple[float, ...]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """How good a model is and why it is not better. It prints as a summary and shows as a report in a notebook."""

    subject: str  # the table and the task, in a sentence or two
    metric: str
    score: Estimate  # on rows that had no part in any choice
    metrics: dict[str, Estimate]
    baselines: dict[str, Estimate]
    verdict: Verdict
    findings: tuple[Finding, ...]
    advice: tuple[Advice, ...]
    rows: dict[str, int]  # how many had each use
    notes: tuple[str, ...]
    summary: tuple[tuple[str, str], ...]  # each line's label and text
    sections: tuple[Section, ...]
    comparisons: dict[str, Comparison] = field(default_factory=dict)  # with the baselines that have predictions
    forecast: tuple[Forecast, ...] = ()
    trials: tuple[Outcome, ...] = ()
    learning_curves: dict[str, Curve] = field(default_factory=dict)
    importances: dict[str, Estimate] = field(default_factory=dict)  # the loss's rise when a column is shuffled
    groups: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by sensitive column: counts and rates
    mistakes: Mistakes | None = None
    columns: dict[str, str] = field(default_factory=dict)  # those used, each with its kind
    left_out: dict[str, str] = field(default_factory=dict)  # the others, each with the reason
    details: dict[str, Any] = field(default_factory=dict)  # a job's own results, such as its clusters

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = asdict(replace(self, summary=(), sections=()))
        del fields["summary"], fields["sections"]
        return as_json(fields)

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        from whyfit.report.page import render

        return render(self.subject, self.summary, self.sections)

    def save_html(self, path: PathLike) -> None:
        page = self.to_html().encode()
        with replacing(path) as file:
            file.write(page)

    def __repr__(self) -> str:
        return text.labelled(self.subject, self.summary)

    def _repr_html_(self) -> str:
        style = "width:100%;height:48em;border:0"
        return f'<iframe sandbox srcdoc="{html.escape(self.to_html())}" style="{style}"></iframe>'
