"""Running every check on a model's held-out predictions, and putting the diagnosis together."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.diagnosis import classes, forecast, noise, trials, verdict
from whyfit.diagnosis.chapter import Chapter, attempt, by_severity
from whyfit.diagnosis.evaluation import evaluate
from whyfit.diagnosis.fairness import fairness, proxies
from whyfit.diagnosis.reliance import reliance
from whyfit.diagnosis.remedies import FREEING, RESHAPING, RESTRAINING, Remedy, Without
from whyfit.diagnosis.slices import weak_slices
from whyfit.diagnosis.truth import Scored
from whyfit.diagnosis.verdict import Evidence
from whyfit.report.diagnosis import Advice, Curve, Diagnosis, Finding
from whyfit.tabular import mistakes, reduction, reporting
from whyfit.tabular.checks import baselines, dependence, leaks
from whyfit.tabular.job import Job
from whyfit.tabular.search import Found

_MOST_POOLED = 60_000
_NOTHING = Chapter()
_MANY_COPIES = 0.05  # of the rows
_PREDICTIONS = 8_000  # for the importances, in a job of ten seconds


@dataclass(frozen=True)
class Survey:
    """What needs no model, and so is done before the time is spent."""

    column: str  # the best alone
    baselines: dict[str, Floats]
    leaks: Chapter

    @staticmethod
    def of(job: Job) -> "Survey":
        best = baselines.best_alone(job)
        found = attempt("for leaks", partial(leaks.find, job, best), job.notes)
        return Survey(job.names[best.owner], baselines.predictions(job, best), found)


def examine(job: Job, survey: Survey, found: Found, threshold: float | None, of_pca: Chapter = _NOTHING) -> Diagnosis:
    prepared, (validation, test, held_out) = job.prepared, found.scored(job, threshold)
    truth = test.truth
    evaluation, shuffled = evaluate(test.truth, test.predicted), validation.truth.score(validation.predicted)
    trend, of_loss = (_trend(job, found, test, name) for name in (truth.metric, truth.loss))
    from_rows = of_loss.measured_gain(2)
    score = _widened(evaluation.score, shuffled, job, found, from_rows)
    evaluation = replace(evaluation, score=score, metrics=evaluation.metrics | {truth.metric: score})
    against = baselines.compare(job, test, score, survey.baselines, survey.column)
    forecasts = tuple(trend.forecast(factor, score, truth.metric) for factor in forecast.FACTORS)

    evidence = _evidence(job, found, test, survey.baselines["constant"], from_rows)
    with blas.one_thread():
        relied_on = _reliance(job, found)
    importances = relied_on.figures.get("importances", {})
    trust = leaks.in_the_light_of(survey.leaks, job, evidence.over_constant, importances)
    evidence = replace(evidence, has_leak=bool(trust.advice), meets_baseline=against.meets_given)
    judgement = reduction.in_the_light_of(verdict.judge(evidence), of_pca)
    trust += Chapter(findings=verdict.doubts(evidence) + prepared.overlaps) + _duplicates(job)
    trust += dependence.chapter(prepared, job.options, truth.metric, score, shuffled)

    with blas.one_thread():
        failures = _failures(job, found, held_out, judgement.verdict != "no_signal")
        decisions = _decisions(job, validation, test, held_out.at_most(_MOST_POOLED))
        groups = _fairness(job, held_out)
    remedies, curves = found.remedies.chapter(), _curves(job, found)
    tried = remedies.advice + verdict.more_rows(evidence, of_loss.gain(2))
    advice = _ranked(judgement, trust.advice + of_pca.advice, tried + failures.advice, failures.findings)
    chapters = {
        "Can the score be trusted?": trust,
        "Against what?": against.chapter + evaluation.chapter(),
        "Bias or variance?": reporting.bias_or_variance(job, found, judgement, evidence, curves),
        "Would more rows help?": forecast.chapter(score, forecasts, of_loss, truth.metric, prepared.layout.n_rows),
        "Did PCA help?": of_pca,
        "What next?": reporting.steps(advice) + remedies,
        "Where does it fail?": failures,
        "Skew and calibration": decisions,
        "Fairness": groups,
        "What does it rely on?": relied_on,
    }
    findings = by_severity(tuple(finding for chapter in chapters.values() for finding in chapter.findings))
    sections = (chapter.section(title) for title, chapter in chapters.items() if chapter != Chapter())
    lines = reporting.Lines(evaluation, against.line(score), threshold, judgement.sentence, findings, advice)
    return Diagnosis(
        subject=reporting.subject(prepared),
        metric=truth.metric,
        score=score,
        metrics=evaluation.metrics,
        baselines=against.scores,
        comparisons=against.comparisons,
        verdict=judgement.verdict,
        findings=findings,
        advice=advice,
        forecast=forecasts,
        trials=tuple(sorted(found.remedies.outcomes, key=lambda outcome: outcome.loss)),
        importances=importances,
        groups=groups.figures,
        mistakes=mistakes.worst_of(held_out, prepared),
        learning_curves=curves,
        rows={"training": len(job.development), "test": len(job.test), "without_target": prepared.n_unlabelled},
        columns={column.name: column.kind for column in prepared.columns},
        left_out=prepared.left_out,
        notes=tuple(job.notes.messages),
        summary=reporting.summary(prepared, found, lines, from_rows, forecasts[0]),
        sections=(*sections, *reporting.closing_sections(job, found)),
    )


def _trend(job: Job, found: Found, test: Scored, metric: str) -> forecast.Trend:
    (fewer, whole), validation = found.quarter_and_all or found.by_rows[1::2], job.bench.validation
    trend = forecast.Trend.of(replace(validation, threshold=test.truth.threshold), fewer, whole, metric)
    if job.prepared.apart:  # more rows do not close the gap between shuffled rows and the harder ones
        trend = trend._replace(
            reach=min(validation.loss_of(found.of_validation) / (test.truth.loss_of(test.predicted) or 1), 1)
        )
    if job.options.is_foreign:  # its capacity does not grow with the rows
        trend = trend._replace(most=max(1 - whole.training_loss / (whole.loss or 1.0), 0.0))
    return trend


def _curves(job: Job, found: Found) -> dict[str, Curve]:
    by_rows = trials.curve(job.bench, [trial.n_training for trial in found.by_rows], found.by_rows)
    return {"rows": by_rows} | found.remedies.curves | found.curves


def _evidence(job: Job, found: Found, test: Scored, constant: Floats, from_rows: Estimate) -> Evidence:
    validation, remedies = job.bench.validation, found.remedies
    flat = np.repeat(constant[:1], len(validation.y), axis=0)
    evidence = Evidence(
        n_test=len(test.rows),
        n_test_units=len(np.unique(test.truth.units)),
        over_constant=test.truth.gain(constant, test.predicted),
        over_constant_in_validation=validation.gain(flat, found.of_validation),
        from_moved_constant=None if job.prepared.apart else test.truth.gain(constant, test.truth.constant()),
        from_rows=from_rows,
        from_capacity=found.from_capacity,
        is_apart=bool(job.prepared.apart),
        is_portfolio=bool(found.leaderboard),
        has_spare_rows=job.prepared.has_spare_rows,
        was_cut_short=found.was_cut_short,
        has_one_class=bool(test.truth.classes and np.ptp(test.truth.y) == 0),
    )
    if remedies.is_stand_in:
        return evidence
    freed, restrained, other = map(remedies.best, (FREEING, RESTRAINING, RESHAPING))
    leader = remedies.leader or remedies.base
    return replace(
        evidence,
        from_capacity=freed or found.from_capacity,
        from_restraint=restrained,
        from_other=other,
        other_over_constant=validation.gain(flat, leader.predicted),
        underfits=remedies.base.training_loss > leader.loss,
    )


def _widened(score: Estimate, shuffled: Estimate | None, job: Job, found: Found, from_rows: Estimate) -> Estimate:
    """The test rows' own interval, stretched for what they cannot show.

    They may happen to lack the rare, large errors that the more numerous validation rows have. And where they join
    the saved model, it is better than the scored one, by as much as the learning curve allows.
    """
    low, high, is_loss = score.low, score.high, METRICS[job.bench.truth.metric].is_loss
    is_alike = job.bench.layout.time is None and not (job.prepared.has_test_file or job.prepared.apart)
    if is_alike and shuffled and (stretch := math.sqrt(len(job.bench.validation_rows) / len(job.test))) > 1:
        if is_loss:
            high = max(high, shuffled.value, score.value + stretch * (shuffled.high - shuffled.value))
        else:
            low = min(low, shuffled.value, max(score.value - stretch * (shuffled.value - shuffled.low), min(low, 0)))
    if found.has_test_rows:
        left = (1 - min(1.5 * from_rows.high, 0.6)) ** math.log2(1 + len(job.test) / len(job.development))
        low, high = (low * left, high) if is_loss else (low, 1 - (1 - high) * left)
    return Estimate(score.value, low, high)


def _duplicates(job: Job) -> Chapter:
    copies, sources = job.prepared.copies, job.prepared.table.rows
    if not len(copies):
        return Chapter(("No row of the table is a copy of another.",))
    message = f"Found {counted(len(copies), 'row')} that repeat another; each stayed with its copies in every split."
    evidence = {"n_rows": len(copies), "rows": sources[copies[:100]].tolist()}
    is_many = len(copies) >= _MANY_COPIES * job.prepared.layout.n_rows
    return Chapter(findings=(Finding("duplicates", "warning" if is_many else "note", (), message, evidence),))


def _failures(job: Job, found: Found, held_out: Scored, has_signal: bool) -> Chapter:
    slices = partial(weak_slices, held_out, job.workshop.inputs.X, job.encoder, job.by_importance)
    chapter = attempt("for weak slices", slices, job.notes)
    if len(held_out.truth.classes) > 2:
        chapter += attempt("for confused classes", partial(classes.confused_pairs, held_out), job.notes)
    if held_out.truth.classes and has_signal:
        chapter += attempt("the labels", partial(_labels, job, found, held_out), job.notes)
    return chapter + Chapter((mistakes.HOW,))


def _labels(job: Job, found: Found, held_out: Scored) -> Chapter:
    """Under a deadline, the rows that validation did not reach are judged only where the labels look noisy."""
    n_rows = job.prepared.layout.n_rows
    judged = held_out.take(np.flatnonzero(held_out.rows < n_rows))
    if job.options.is_foreign:
        judged = Scored(job.bench.validation_rows, job.bench.validation, found.judge.predicted)
    wrong = noise.wrong_share(judged)
    if wrong or job.options.is_foreign or not job.clock.is_real:
        judged = noise.completed(judged, job.bench.truth, n_rows, found.judge)
    chapter = noise.doubtful_labels(judged, job.prepared.table.rows, wrong)
    if (doubtful := chapter.figures.get("doubtful")) is not None:
        action = f"Train without the {counted(len(doubtful), 'most doubtful label')}"
        how = f'leave out the first {len(doubtful)} of the label_noise finding\'s evidence["rows"]'
        found.remedies.add(Remedy("doubtful labels", action, how, Without(found.remedies.base.recipe, doubtful)))
    return chapter


def _decisions(job: Job, validation: Scored, test: Scored, held_out: Scored) -> Chapter:
    if not test.truth.classes:
        return Chapter()
    aim, chapter = job.options.aim, attempt("for rare classes", partial(classes.skew, held_out), job.notes)
    if len(test.truth.classes) == 2:
        chapter += attempt(
            "the thresholds", partial(classes.thresholds, held_out, aim.miss_cost, aim.alarm_cost), job.notes
        )
    return chapter + attempt("the calibration", partial(classes.calibration, validation, test, held_out), job.notes)


def _fairness(job: Job, held_out: Scored) -> Chapter:
    checks = [partial(fairness, held_out, values) for values in job.prepared.sensitive]
    checks += [partial(proxies, values, job.workshop.inputs.X, job.encoder) for values in job.prepared.sensitive]
    return sum((attempt("the fairness", check, job.notes) for check in checks), Chapter())


def _reliance(job: Job, found: Found) -> Chapter:
    truth, X = job.bench.truth, job.workshop.inputs.X
    n_rows = int(_PREDICTIONS * np.clip(job.clock.seconds / 10, 1, 4))
    check = partial(reliance, found.swapped, truth, job.test, X, job.encoder, job.by_importance, n_rows)
    return attempt("what the model relies on", check, job.notes)


def _ranked(
    judgement: verdict.Judgement, first: tuple[Advice, ...], tried: tuple[Advice, ...], findings: tuple[Finding, ...]
) -> tuple[Advice, ...]:
    """A leak comes before all else. Then measured gains, the greatest first; then what no trial can show."""
    if judgement.is_urgent:
        return (*first, *judgement.advice)
    has_weak_spot = any(finding.kind == "weak_slice" for finding in findings)
    steps = [
        replace(each, action="Add columns, above all for the weak spot.")
        if has_weak_spot and each.how.startswith("add columns")
        else each
        for each in (*tried, *first, *judgement.advice)
    ]
    by_how = dict[str, Advice]()
    for step in [*steps, mistakes.READ]:
        by_how.setdefault(step.action if step.how == verdict.NO_CHANGE else step.how, step)

    def rank(step: Advice) -> float:
        return 1 if step.how == verdict.NO_CHANGE else -step.gain.value if step.gain else 0

    return tuple(sorted(by_how.values(), key=rank))
