"""New rows against a model without labels: its columns, how well it fits them, and its groups' shares."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate, wilson
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells, Reading
from whyfit.diagnosis.chapter import Chapter, attempt, by_severity
from whyfit.diagnosis.drift import feed
from whyfit.diagnosis.drift.history import Gauge, over_time
from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.model import Explorer
from whyfit.features.samples import Inputs
from whyfit.report.diagnosis import Advice, Diagnosis, Finding
from whyfit.report.sections import Table
from whyfit.report.text import percent

_POOR_FIT = 2.0, 0.1  # at least so many times the usual share of misfits, and so large a share
_FALSE_ALARMS, _LEAST_MOVE, _LEAST_FACTOR = 0.002, 0.07, 2.0  # a group's share must move so far, or by such a factor


class Watch(NamedTuple):
    """Which rows to check and how, for a model to which their order matters."""

    rows: Ints
    judged: Callable[[Floats], tuple[Floats, Ints | None]]
    misfits_worth_one: float | None = None  # if that differs from the rows' own worth


def monitor(
    model: Explorer, cells: Cells, time: str | None, reading: Reading, notes: Notes, watch: Watch | None = None
) -> Diagnosis:
    rows, judged, worth_one = watch or Watch(feed.sampled(cells, model.encoder), model.judged)
    times, by = feed.times_by(cells, rows, time, reading)
    typed, unreadable = feed.typed_with_faults(model.encoder.columns, cells, reading, notes)
    X, by_time = model.encoder.transform(typed[rows]), np.argsort(times, kind="stable") if time else None
    new = feed.Feed(model.profile, model.encoder, Inputs(X), unreadable, None, by_time)
    misfits, groups = judged(X)
    usual, n_misfits = model.usual, len(X) / worth_one if worth_one else new.n_rows
    is_beyond = misfits > usual.limit
    score, before = wilson(float(is_beyond.mean()), n_misfits), wilson(usual.beyond, usual.n_rows)

    shares = Chapter() if groups is None else _shares(model, groups, new.n_rows)
    shifts = (new.finding(owner, shift) for owner, shift in new.shifts_given(None).items())
    own = () if new.faults else (*_poor_fit(model, score, before), *shares.findings)
    findings = by_severity((*new.faults.values(), *own, *shifts))
    gauge = Gauge("Rows that fit badly", "% of the rows", lambda some: 100 * is_beyond[some].mean(), 100 * usual.beyond)
    chapters = {
        "What has changed?": Chapter(
            ("Nothing is broken or has clearly shifted.",) * (not findings), findings=findings[:50]
        ),
        "Shares": Chapter(tables=shares.tables),
        "Over time": attempt("the course over time", lambda: over_time(new, times, by, findings, [gauge]), notes),
        "How the rows were read": Chapter(tuple(notes.messages[:200])),
    }
    judgement = _judge(new, findings)
    lines = [
        ("Score", f"{percent(score)} of the rows are {model.misfit}"),
        ("Against", f"{percent(before)} in training"),
    ]
    return Diagnosis(
        subject=counted(len(cells.frame), "new row")
        + f", of which {len(rows):,} were drawn" * (len(rows) < len(cells.frame))
        + ".",
        metric="misfit_share",
        score=score,
        metrics={"misfit_share": score},
        baselines={"training": before},
        verdict=judgement.verdict,
        findings=findings,
        advice=judgement.advice,
        rows={"new": len(cells.frame), "checked": len(rows)},
        notes=tuple(notes.messages),
        summary=(*lines, *feed.closing_lines(judgement, findings)),
        sections=tuple(chapter.section(title) for title, chapter in chapters.items() if chapter != Chapter()),
    )


def _poor_fit(model: Explorer, now: Estimate, before: Estimate) -> list[Finding]:
    if now.low <= before.high or now.value < max(_POOR_FIT[0] * before.value, _POOR_FIT[1]):
        return []
    message = f"{now.value:.0%} of the rows are {model.misfit}, against {before.value:.0%} in training."
    return [Finding("poor_fit", "warning", (), message, {"now": now.value, "before": before.value})]


def _shares(model: Explorer, groups: Ints, n_rows: float) -> Chapter:
    names, before, n_before = model.groups, model.usual.shares, model.profile.n_rows
    now = np.bincount(groups, minlength=len(names)) / len(groups)
    angles = 2 * np.abs(np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before)))  # whose error is alike at any share
    is_sure = angles > -special.ndtri(_FALSE_ALARMS / len(names)) * np.sqrt(1 / n_rows + 1 / n_before)
    is_seen = np.maximum(now, before) * min(n_rows, n_before) >= 10
    is_large = (np.abs(now - before) >= _LEAST_MOVE) | (
        np.maximum(now, before) >= _LEAST_FACTOR * np.minimum(now, before)
    )
    moves = angles * (is_sure & is_seen & is_large)
    k = int(np.argmax(moves * (1 + 1e-6 * (now > before))))
    message = f"{now[k]:.1%} of the rows are in {names[k]}, against {before[k]:.1%} in training."
    evidence = {key: dict(zip(names, own.tolist(), strict=True)) for key, own in [("now", now), ("before", before)]}
    rows = tuple((name, f"{old:.1%}", f"{new:.1%}") for name, old, new in zip(names, before, now, strict=True))
    finding = Finding("label_shift", "warning", (), message, evidence)
    return Chapter(tables=(Table(("", "in training", "now"), rows),), findings=(finding,) * bool(moves.any()))


def _judge(new: feed.Feed, findings: tuple[Finding, ...]) -> Judgement:
    checks, kinds = feed.checks_of(findings), {finding.kind for finding in findings}
    if new.faults:
        return new.broken()
    if "poor_fit" in kinds:
        again = Advice("If the rows are sound, fit the model again on recent ones.", None, "fit again")
        return Judgement("suspect", "The model no longer describes these rows.", (*checks, again))
    if kinds:
        return Judgement("good", "The rows have shifted, but the model still fits them.", checks or (feed.DO_NOTHING,))
    return (
        feed.TOO_FEW
        if len(new.inputs) < feed.FEW_ROWS
        else Judgement("good", "No change was found.", (feed.DO_NOTHING,))
    )
