"""What one check adds to a diagnosis."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from whyfit.core.notes import Notes
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.sections import Plot, Section, Table


@dataclass(frozen=True)
class Chapter:
    paragraphs: tuple[str, ...] = ()
    plots: tuple[Plot, ...] = ()
    tables: tuple[Table, ...] = ()
    findings: tuple[Finding, ...] = ()
    advice: tuple[Advice, ...] = ()
    figures: dict[str, Any] = field(default_factory=dict)  # for programs

    def __add__(self, other: "Chapter") -> "Chapter":
        parts = (getattr(self, each.name) + getattr(other, each.name) for each in fields(self)[:-1])
        return Chapter(*parts, self.figures | other.figures)  # type: ignore[call-arg]

    def section(self, title: str) -> Section:
        """Its findings come first, the gravest at the top."""
        findings = (finding.message for finding in by_severity(self.findings))
        return Section(title, (*findings, *self.paragraphs), self.plots, self.tables)


def by_severity(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: ("critical", "warning", "note").index(finding.severity)))


def attempt(what: str, check: Callable[[], Chapter], notes: Notes) -> Chapter:
    """A check that cannot run says so, and costs neither the model nor the other checks."""
    try:
        return check()
    except Exception as error:  # noqa: BLE001  (it may run a user's estimator)
        notes.add(message := f"Could not check {what}: {cause_of(error)}.")
        return Chapter((message,))


def cause_of(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:160]}".rstrip(".: ")
