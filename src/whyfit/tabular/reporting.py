"""Putting what was measured into words: the summary, and the sections that no check writes."""

from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.diagnosis import verdict
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.evaluation import Evaluation
from whyfit.report.diagnosis import Advice, Curve, Finding, Forecast, next_lines
from whyfit.report.sections import Line, LinePlot, Section, Table
from whyfit.report.text import effect, figure, percent, short, with_interval
from whyfit.tabular.job import Job
from whyfit.tabular.preparing import Prepared
from whyfit.tabular.search import Found

_MOST_LISTED = 200  # columns in the report
_MOST_NAMED = 4  # left-out columns in the summary
_MOST_WARNINGS, _MOST_STEPS = 4, 3  # in the summary
_CURVE_TITLES = {
    "candidates": ("Do more candidates help?", "candidates tried"),
    "columns": ("Do more columns help?", "columns"),
    "rows": ("Do more rows help?", "training rows"),
    "leaves": ("Do larger trees help?", "leaves per tree"),
    "penalty": ("Does a stronger penalty help?", "penalty"),
    "rounds": ("Do more trees help?", "rounds, in the first fold"),
}


class Lines(NamedTuple):
    """What the summary is made from."""

    evaluation: Evaluation
    against: str
    threshold: float | None
    verdict: str
    findings: tuple[Finding, ...]
    advice: tuple[Advice, ...]


def subject(prepared: Prepared) -> str:
    target, y, weight = prepared.target, prepared.table.y, prepared.table.weight
    named = [f"{short(name)} ({reason})" for name, reason in prepared.left_out.items()]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED - 1 :] = [f"{len(named) - _MOST_NAMED + 1} more"]
    left_out = f"; left out: {', '.join(named)}" * bool(named)
    if len(target.labels) == 2:
        about = f"{np.average(y == target.positive, weights=weight):.1%} {short(target.names[target.positive])}"
    else:
        about = (
            target.column.reason if target.labels else f"a number, {figure(np.average(y, weights=weight))} on average"
        )
    used = counted(len(prepared.columns), "column")
    return f"{counted(len(y), 'row')}, {used} used{left_out}. Predicting {short(target.column.name)} ({about})."


def summary(
    prepared: Prepared, found: Found, lines: Lines, from_rows: Estimate, doubled: Forecast
) -> tuple[tuple[str, str], ...]:
    outlook = "Likely to help" if verdict.helps(from_rows) else "Cannot tell"
    outlook = "Unlikely to help much" if verdict.is_small(from_rows) else outlook
    return (
        ("Score", _score(prepared, lines.evaluation)),
        ("Against", lines.against),
        *_threshold(lines.evaluation, lines.threshold),
        ("Verdict", lines.verdict),
        *[("Warning", each.message) for each in lines.findings if each.severity != "note"][:_MOST_WARNINGS],
        ("More rows", f"{outlook}: twice as many would give {with_interval(doubled.score)}."),
        *[("Weak spot", each.message) for each in lines.findings if each.kind == "weak_slice"][:1],
        *_model(found),
        *[("PCA", each.message) for each in lines.findings if each.kind == "pca"],
        *next_lines(lines.advice[:_MOST_STEPS]),
    )


def _score(prepared: Prepared, evaluation: Evaluation) -> str:
    usual = (
        ["r2", "rmse"]
        if not evaluation.classes
        else ["roc_auc"] * (evaluation.positive is not None) + ["accuracy", "log_loss"]
    )
    beside = [name for name in usual if name != evaluation.metric and name in evaluation.metrics][:1]
    parts = [f"{METRICS[evaluation.metric].title} {with_interval(evaluation.score)}"]
    parts += [f"{METRICS[name].title} {evaluation.metrics[name].value:z,.3f}" for name in beside]
    return f"{', '.join(parts)}, on {evaluation.n_rows:,} {_test_rows(prepared)} that had no part in any choice"


def _threshold(evaluation: Evaluation, threshold: float | None) -> list[tuple[str, str]]:
    if threshold is None:
        return []
    rates = ", ".join(f"{name} {with_interval(evaluation.metrics[name])}" for name in ("precision", "recall"))
    return [("Threshold", f"{short(str(evaluation.positive))} from a chance of {figure(threshold)}: {rates}")]


def _model(found: Found) -> list[tuple[str, str]]:
    voters = sorted((each for each in found.leaderboard if each.weight), key=lambda each: -each.weight)
    names = ", ".join(dict.fromkeys(each.candidate.split(" (")[0].split(",")[0] for each in voters[:3]))
    led = f", led by {names}" * (len(voters) > 1)
    return [("Model", f"{found.title}{led}; {counted(len(found.leaderboard), 'candidate')} tried.")] if voters else []


def _test_rows(prepared: Prepared) -> str:
    if prepared.has_test_file:
        return "rows of the test file"
    role = prepared.apart and prepared.apart.role
    is_later, is_unseen = bool(prepared.roles.time or role == "time"), bool(prepared.roles.group or role == "group")
    return "later " * is_later + "rows" + " of unseen groups" * is_unseen


def steps(advice: tuple[Advice, ...]) -> Chapter:
    rows = tuple((f"{i}. {step.action}", step.how) for i, step in enumerate(advice, 1))
    return Chapter(tables=(Table(("step", "how"), rows),) * bool(rows))


def bias_or_variance(
    job: Job, found: Found, judgement: verdict.Judgement, evidence: verdict.Evidence, curves: dict[str, Curve]
) -> Chapter:
    plots = tuple(
        LinePlot(
            *_CURVE_TITLES.get(name, (f"Does {short(name)} matter?", short(name))),
            METRICS[curve.metric].title,
            (Line("validation rows", curve.x, curve.validation), Line("training rows", curve.x, curve.training))[
                : 1 + bool(curve.training)
            ],
            is_dial=name not in ("candidates", "columns", "rounds"),
        )
        for name, curve in curves.items()
    )
    trial, gains = (
        found.by_rows[-1],
        [f"By the learning curve, twice the rows would cut the loss by {percent(evidence.from_rows)}."],
    )
    for what, gain in [
        ("The second half of the search" if found.leaderboard else "More capacity", evidence.from_capacity),
        ("Holding the model back", evidence.from_restraint),
        ("The best other kind of model", evidence.from_other),
    ]:
        gains += [f"{what} {effect(gain)}."] if gain else []
    whose = "The portfolio's first and quickest member" if found.leaderboard else "The model"
    gap = (
        f"{whose} has a {METRICS[job.bench.truth.loss].title} of {figure(trial.training_loss, trial.loss)} on its "
        f"training rows and {figure(trial.loss)} on validation rows. A training loss far above a baseline is bias, and "
        "a validation loss far above the training loss is variance. But forests and boosters fit their training rows "
        "by design, so a gap alone proves nothing: what counts is which way the validation line falls."
    )
    stand_in = f" The curves of {' and '.join(found.remedies.curves)} are those of {found.remedies.subject}."
    is_stand_in = bool(found.remedies.curves) and found.remedies.is_stand_in
    return Chapter((f"{judgement.sentence} {' '.join(gains)}", gap + stand_in * is_stand_in), plots)


def closing_sections(job: Job, found: Found) -> tuple[Section, Section]:
    prepared, target = job.prepared, job.prepared.target.column
    rows = [(target.name, "the target", target.reason)]
    rows += [(name, "left out", reason) for name, reason in prepared.left_out.items()]
    rows += [(column.name, column.kind, column.reason) for column in prepared.columns]
    if len(rows) > _MOST_LISTED:
        rows[_MOST_LISTED:] = [(f"{len(rows) - _MOST_LISTED:,} more", "", "")]
    columns = Table(("column", "kind", "why"), tuple((short(name, 80), *rest) for name, *rest in rows))
    reading = Section("How the table was read", tuple(job.notes.messages[:_MOST_LISTED]), tables=(columns,))

    method = (
        f"The model is {found.title}, trained on {len(job.development):,} rows with seed {job.bench.truth.seed} by "
        f"whyfit {version('whyfit')}. The choices were made on {counted(len(job.bench.folds), 'validation fold')}."
    )
    method += " Once it was scored, it was trained again with the test rows too." * found.has_test_rows
    method += " Under a budget, a second run may try other candidates." * (
        job.clock.is_real and not job.options.is_foreign
    )
    standings = tuple(
        (each.candidate, each.remark if each.loss is None else figure(each.loss, each.loss / 10), f"{each.weight:.2f}")
        for each in found.leaderboard[:30]
    )
    board = (Table(("candidate", "validation loss", "weight"), standings),) * bool(standings)
    return reading, Section("How to repeat this run", (method,), tables=board, code=job.options.call)
