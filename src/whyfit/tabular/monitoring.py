"""`monitor`: a diagnosis of new rows, from the summaries that a model keeps of its training."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, counted
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.data import categories
from whyfit.data.cells import Cells, Reading
from whyfit.diagnosis.chapter import Chapter, attempt, by_severity
from whyfit.diagnosis.drift import feed, priors
from whyfit.diagnosis.drift.history import over_time
from whyfit.diagnosis.drift.watching import Watch
from whyfit.diagnosis.evaluation import evaluate
from whyfit.diagnosis.fairness import fairness
from whyfit.diagnosis.truth import Scored
from whyfit.diagnosis.verdict import Judgement
from whyfit.report.diagnosis import Advice, Diagnosis, Finding
from whyfit.report.sections import Bar, BarPlot
from whyfit.report.text import with_interval
from whyfit.tabular import given, labelled

if TYPE_CHECKING:
    from whyfit.tabular.model import TableModel

_MOST_TEXTS, _MOST_SCORED = 20_000, 30_000  # a longer table is sampled
_HARMLESS = 0.25  # of the expected error


def monitor(model: "TableModel", cells: Cells, time: str | None, reading: Reading, notes: Notes) -> Diagnosis:
    rows = feed.sampled(cells, model.encoder, _MOST_TEXTS if model.predictor.reads_terms else feed.MOST_ROWS)
    times, by = feed.times_by(cells, rows, time, reading)
    watch = _watch(model, cells, rows, np.argsort(times, kind="stable") if time else None, reading, notes)
    is_weighted = watch.has_labels and np.ptp(watch.labelled.truth.weight) > 0
    findings, trained = (
        watch.findings(),
        model.diagnosis.score if is_weighted else watch.expected.unweighted or model.diagnosis.score,
    )
    score, metrics, scoring, words = _score(model, watch, trained)
    groups = attempt("the fairness", lambda: _fairness(model, watch, cells, rows, reading, notes), notes)
    history = attempt(
        "the course over time", lambda: over_time(watch, times, by, findings, watch.gauges(trained.value)), notes
    )
    judgement, every = _judge(watch, findings), by_severity(findings + groups.findings)
    summary = [
        ("Score", words),
        (
            "Against",
            f"{with_interval(trained)} in training" + ", without its weights" * (trained is watch.expected.unweighted),
        ),
        *feed.closing_lines(judgement, every),
    ]
    chapters = {"What has changed?": _changes(findings), "The score": scoring, "Over time": history, "Fairness": groups}
    chapters["How the rows were read"] = Chapter(tuple(notes.messages[:200]))
    sampled, n_labelled = (
        f", of which {len(rows):,} were drawn" * (len(rows) < len(cells.frame)),
        len(watch.labelled.rows),
    )
    return Diagnosis(
        subject=f"{counted(len(cells.frame), 'new row')}{sampled}; {n_labelled:,} with the target.",
        metric=model.diagnosis.metric,
        score=score,
        metrics=metrics,
        baselines={"training": trained},
        verdict=judgement.verdict,
        findings=every,
        advice=judgement.advice,
        rows={"new": len(cells.frame), "checked": len(rows), "labelled": n_labelled},
        notes=tuple(notes.messages),
        summary=tuple(summary),
        sections=tuple(chapter.section(title) for title, chapter in chapters.items() if chapter != Chapter()),
        groups=groups.figures,
    )


def corrected(model: "TableModel", predicted: Floats) -> Floats:
    """The chances under the shares of the classes that they themselves suggest."""
    if not model.target.labels:
        raise InputError("This model predicts a number, so it has no probabilities to correct.")
    if len(predicted) < feed.FEW_ROWS:
        raise InputError(f"The classes' shares cannot be estimated from under {feed.FEW_ROWS} rows.")
    return priors.corrected(predicted, model.expectations.means, priors.estimated(predicted, model.expectations))


def _watch(
    model: "TableModel", cells: Cells, rows: Ints, by_time: Ints | None, reading: Reading, notes: Notes
) -> Watch:
    typed, unreadable = feed.typed_with_faults(model.encoder.columns, cells, reading, notes)
    typed, some = typed[rows], replace(cells, frame=cells.frame[rows], lines=None)
    inputs = model.encoder.inputs(typed, model.predictor.reads_terms)
    predicted = model.predictor.predict(inputs)
    target, weight, group = (
        name and cells.match([name])[0] for name in (model.target.column.name, model.weight, model.group)
    )
    groups = labelled.numbered(categories.as_text(some.frame[group])) if group else None
    y = labelled.targets(cells, model.target, reading, notes)[rows] if target else np.full(len(rows), np.nan)
    scored = Scored(rows[:0], model.truth_of(y[:0], y[:0], rows[:0]), predicted[:0])
    if not np.isnan(y).all():
        if weight and some.frame[weight].filter(~np.isnan(y)).has_nulls():
            notes.add(f"Some rows lack their {weight!r}, so all count alike.")
            weight = None
        new = labelled.select(some, typed, y, weight, group, reading, Notes(is_silent=True))
        units = _copies(new) if group is None else new.units
        scored = Scored(new.rows, model.truth_of(new.y, new.weight, units), predicted[new.rows])
    parts = model.profile, model.encoder, inputs, unreadable, groups, by_time
    return Watch(*parts, model.expectations, model.predictor.predict, predicted, scored)


def _copies(new: labelled.Labelled) -> Ints:
    """A row that was sent many times is one piece of evidence, unless most rows are alike anyway."""
    _, firsts, copies = np.unique(new.typed.hash_rows().to_numpy(), return_index=True, return_inverse=True)
    return np.asarray(firsts[copies]) if len(firsts) >= 10 * feed.FEW_ROWS else new.units


def _score(model: "TableModel", watch: Watch, trained: Estimate) -> tuple[Estimate, dict[str, Estimate], Chapter, str]:
    truth = watch.labelled.truth
    title, some = METRICS[truth.metric].title, watch.labelled.at_most(_MOST_SCORED)
    if watch.has_labels and (truth.metric == truth.loss or np.ptp(some.truth.y)):
        found = evaluate(some.truth, some.predicted)
        caution = "If only some kinds of row get a label, the score is theirs alone."
        chapter = found.chapter("the labelled rows") + Chapter(
            (caution,) * (len(watch.labelled.rows) < len(watch.inputs))
        )
        return (
            found.score,
            found.metrics,
            chapter,
            f"{title} {with_interval(found.score)}, on {counted(len(some.rows), 'labelled row')}",
        )
    predicted = priors.corrected(watch.predicted, watch.expected.means, watch.priors) if watch.has_label_shift else None
    value = watch.expected.guess(truth, watch.predicted, predicted)
    value, is_loss = value if math.isfinite(value) else trained.value, METRICS[truth.metric].is_loss
    scale = (value / trained.value if trained.value else 1.0) if is_loss else 1.0
    luck = math.sqrt(1 + model.diagnosis.rows["test"] / watch.n_rows)  # the training score's doubt, and these rows' own
    below, above = (scale * luck * abs(trained.value - end) for end in (trained.low, trained.high))
    score = Estimate(value, max(value - below, min(value, 0)), value + above if is_loss else min(value + above, 1.0))
    limit = (
        "Without labels, the score is estimated from the predictions alone. That cannot see a change in how the target "
        f"follows the columns{', and means little with a broken column' * bool(watch.faults)}."
    )
    words = (
        f"{title} about {with_interval(score)}: an estimate, blind to a change in how the target follows the columns"
    )
    return score, {truth.metric: score}, Chapter((f"Estimated {title}: {with_interval(score)}.", limit)), words


def _judge(watch: Watch, findings: tuple[Finding, ...]) -> Judgement:
    kinds = {finding.kind for finding in findings if finding.severity != "note"}
    n_needed = watch.expected.labels_needed(watch.labelled.truth.power)
    wanted = f"Label about {n_needed:,} rows, drawn at random, to know the loss to within a tenth."
    label, nothing = Advice(wanted, None, "add the target and monitor again"), feed.DO_NOTHING
    labels, checks = (label,) * (not watch.has_labels), feed.checks_of(findings)
    if watch.faults:
        return watch.broken()
    if "concept_drift" in kinds:
        retrain = Advice(
            "If it is sound, retrain on recent rows." if checks else "Retrain on recent rows.", None, "whyfit train"
        )
        return Judgement("suspect", "The model is more often wrong than it should be.", (*checks, retrain))
    if "label_shift" in kinds:
        correct = Advice("Correct the probabilities for the new shares.", None, "whyfit monitor --corrected FILE")
        return Judgement(
            "suspect", "The classes come in other shares, so the probabilities are off.", (correct, *labels)
        )
    if kinds and (not watch.excess or watch.excess.high > _HARMLESS):
        cause = "The rows have shifted. Only" if "covariate_shift" in kinds else "Only a random sample of"
        return Judgement("cannot_tell", f"{cause} labels can tell whether the model has suffered.", (*checks, label))
    if kinds:
        return Judgement(
            "good", "The rows have shifted, but the model is as right as it was for such rows.", checks or (nothing,)
        )
    if len(watch.inputs) < feed.FEW_ROWS:
        return feed.TOO_FEW
    return Judgement("good", "No change was found.", (nothing, *labels))


def _changes(findings: tuple[Finding, ...]) -> Chapter:
    effects = [(each.columns[0], each.evidence.get("effect")) for each in findings if each.kind == "covariate_shift"]
    bars = tuple(Bar(name, effect) for name, effect in effects[:12] if effect is not None)
    plot = BarPlot("What each shift does to the predictions", "move of their mean, in standard deviations", bars)
    clean = "No column is broken or has clearly shifted."
    return Chapter((clean,) * (not findings), (plot,) * bool(bars), findings=findings[:50])


def _fairness(model: "TableModel", watch: Watch, cells: Cells, rows: Ints, reading: Reading, notes: Notes) -> Chapter:
    names = dict(zip(model.diagnosis.groups, cells.match([*model.diagnosis.groups]), strict=True))
    for absent in (name for name in names if not names[name]):
        notes.add(f"{cells.name} has no column {absent!r}, so its groups were not compared.")
    everything, chapter = np.arange(len(rows)), Chapter()
    unlabelled = Scored(
        everything, model.truth_of(np.full(len(rows), np.nan), np.ones(len(rows)), everything), watch.predicted
    )
    for name, own in names.items():
        for values in given.columns([own] if own else [], None, [(cells, rows)], reading):
            chapter += fairness(watch.labelled if watch.has_labels else unlabelled, values.alias(name))
    findings = (
        finding if _has_widened(finding, chapter.figures, model.diagnosis.groups) else replace(finding, severity="note")
        for finding in chapter.findings
    )
    return replace(chapter, findings=tuple(findings))


def _has_widened(gap: Finding, now: dict[str, Any], before: dict[str, Any]) -> bool:
    """Whether the least that a gap can be now is more than the most that it can have been in training."""
    for measure, pair in gap.evidence.items():
        new, old = ({each["group"]: each.get(measure) for each in own[gap.columns[0]]} for own in (now, before))
        lower, upper = pair
        if old.get(lower) and old.get(upper):
            most = old[upper]["high"] - old[lower]["low"]
        else:  # the quarters of a number are drawn afresh
            known = [*filter(None, old.values())]
            most = max((each["high"] for each in known), default=0) - min((each["low"] for each in known), default=0)
        if new[upper]["low"] - new[lower]["high"] > most:
            return True
    return False
