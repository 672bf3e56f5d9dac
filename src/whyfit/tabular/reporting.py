"""Putting what training measured into words and sections."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.diagnosis import verdict as verdicts
from whyfit.diagnosis.evaluation import Evaluation
from whyfit.diagnosis.truth import Truth
from whyfit.diagnosis.verdict import Evidence
from whyfit.report.diagnosis import Diagnosis, Finding
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Section, Table
from whyfit.report.text import effect, figure, percent, short, with_interval
from whyfit.tabular.preparing import Prepared
from whyfit.tabular.search import Found

_MOST_LISTED = 200  # columns in the report
_MOST_NAMED = 4  # left-out columns in the summary
_CURVE_TITLES = {
    "candidates": ("Do more candidates help?", "candidates tried"),
    "columns": ("Do more columns help?", "columns"),
    "rows": ("Do more rows help?", "training rows"),
    "leaves": ("Do larger trees help?", "leaves per tree"),
    "rounds": ("Do more trees help?", "rounds, in the first fold"),
}


@dataclass(frozen=True)
class Results:
    evaluation: Evaluation
    baselines: dict[str, Estimate]
    over_one_column: Estimate
    evidence: Evidence
    found: Found
    names: list[str]  # of the columns, in the model's order
    n_folds: int
    threshold: float | None


def write_up(prepared: Prepared, truth: Truth, results: Results, notes: Notes) -> Diagnosis:
    evaluation, evidence = results.evaluation, results.evidence
    verdict = verdicts.decide(evidence)
    findings = (*verdicts.doubts(verdict, evidence), *_duplicates(prepared))
    advice = verdicts.advise(verdict, evidence)
    summary = [
        ("Score", _score(prepared, evaluation)),
        ("Against", _against(results)),
        *_threshold(evaluation, results.threshold),
        ("Verdict", verdicts.sentence(verdict, evidence)),
        *(("Warning", finding.message) for finding in findings if finding.severity != "note"),
        ("More rows", _more_rows(evidence.from_rows)),
        *_model(results.found),
        *(("Next" if i == 1 else "", f"{i}. {step.action}") for i, step in enumerate(advice, 1)),
    ]
    return Diagnosis(
        subject=_subject(prepared),
        metric=truth.metric,
        score=evaluation.score,
        metrics=evaluation.metrics,
        baselines=results.baselines,
        verdict=verdict,
        findings=findings,
        advice=advice,
        learning_curves=results.found.curves,
        rows={
            "training": len(prepared.development),
            "test": len(prepared.test),
            "without_target": prepared.n_unlabelled,
        },
        columns={column.name: column.kind for column in prepared.columns},
        left_out=prepared.left_out,
        notes=tuple(notes.messages),
        summary=tuple(summary),
        sections=(
            _baselines(results),
            _learning(results),
            evaluation.section(),
            _reading(
                prepared,
                results,
                truth,
                [*notes.messages, *(f.message for f in findings if f.severity == "note")],
            ),
        ),
    )


def _subject(prepared: Prepared) -> str:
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
    if prepared.test[0] >= prepared.layout.n_rows:
        return "rows of the test file"
    return "later " * bool(prepared.roles.time) + "rows" + " of unseen groups" * bool(prepared.roles.group)


def _baseline_names(results: Results) -> dict[str, str]:
    return {"constant": "constant", "one_column": f"{short(results.evidence.best_column)} alone"}


def _against(results: Results) -> str:
    gains = {"constant": results.evidence.over_constant, "one_column": results.over_one_column}
    parts = []
    for name, label in _baseline_names(results).items():
        value = results.baselines[name].value
        remark = " (better)" if gains[name].high < 0 else " (a tie)" if gains[name].low <= 0 else ""
        parts.append(f"{label} {figure(value, min(abs(value), abs(results.evaluation.score.value)))}{remark}")
    return "   ".join(parts)


def _more_rows(gain: Estimate) -> str:
    outlook = (
        "Likely to help"
        if verdicts.helps(gain)
        else "Unlikely to help much"
        if verdicts.is_small(gain)
        else "Cannot tell"
    )
    return f"{outlook}: going from half of them to all {effect(gain)}."


def _duplicates(prepared: Prepared) -> list[Finding]:
    units = np.asarray(prepared.layout.units)
    n_copies = 0 if prepared.roles.group else len(units) - len(np.unique(units))
    message = f"Found {counted(n_copies, 'row')} that repeat another; each stayed with its copies in every split."
    return [Finding("duplicates", "note", (), message, {"n_rows": n_copies})] if n_copies else []


def _baselines(results: Results) -> Section:
    title, evidence = METRICS[results.evaluation.metric].title, results.evidence
    scores = {"this model": results.evaluation.score}
    scores |= {label: results.baselines[name] for name, label in reversed(_baseline_names(results).items())}
    bars = tuple(Bar(label, score.value, (score.low, score.high)) for label, score in scores.items())
    measure, leaning = results.found.leaning
    leaned_on = tuple(Bar(results.names[i], leaning[i]) for i in np.argsort(-leaning, kind="stable")[:8])
    return Section(
        "Against what?",
        (
            f"On the test rows, the model removes {percent(evidence.over_constant)} of the loss of always giving "
            f"the same answer, and {percent(results.over_one_column)} of the loss of the best single column. "
            "Every range on this page is a 95% interval.",
        ),
        (
            BarPlot("The model and its baselines", f"{title} on the test rows", bars),
            BarPlot("The columns that it leans on most", measure, leaned_on),
        ),
    )


def _learning(results: Results) -> Section:
    plots = tuple(
        LinePlot(
            *_CURVE_TITLES.get(name, ("Does more capacity help?", name)),
            METRICS[curve.metric].title,
            (Line("validation rows", curve.x, curve.validation), Line("training rows", curve.x, curve.training))[
                : 1 + bool(curve.training)
            ],
        )
        for name, curve in results.found.curves.items()
    )
    explanation = (
        "A flexible model fits its training rows by design, so a gap between the two lines proves nothing. What "
        "counts is whether the validation line still falls where the rows or the capacity are greatest."
    )
    gains = f"On the validation rows, the last doubling of the rows {effect(results.evidence.from_rows)}."
    if results.evidence.from_capacity is not None:
        step = "second half of the search" if results.found.leaderboard else "last step up in capacity"
        gains += f" The {step} {effect(results.evidence.from_capacity)}."
    if results.evidence.from_boosting is not None:
        gains += f" Boosting instead {effect(results.evidence.from_boosting)}."
    return Section("Why is it not better?", (explanation, gains), plots)


def _reading(prepared: Prepared, results: Results, truth: Truth, notes: list[str]) -> Section:
    found = results.found
    method = (
        f"The model is {found.title}, trained on {len(prepared.development):,} rows with seed {truth.seed}. "
        f"Its choices were made on {counted(results.n_folds, 'validation fold')} of those."
    ) + " Once it was scored, it was trained again with the test rows too." * found.has_test_rows
    standings = tuple(
        (each.candidate, each.remark if each.loss is None else figure(each.loss, each.loss / 10), f"{each.weight:.2f}")
        for each in found.leaderboard[:30]
    )
    board = [Table(("candidate", "validation loss", "weight"), standings)] * bool(standings)
    target = prepared.target.column
    rows = [(target.name, "the target", target.reason)]
    rows += [(name, "left out", reason) for name, reason in prepared.left_out.items()]
    rows += [(column.name, column.kind, column.reason) for column in prepared.columns]
    if len(rows) > _MOST_LISTED:
        rows[_MOST_LISTED:] = [(f"{len(rows) - _MOST_LISTED:,} more", "", "")]
    return Section(
        "How it was made",
        (method, *notes[:_MOST_LISTED]),
        tables=(*board, Table(("column", "kind", "why"), tuple(rows))),
    )
