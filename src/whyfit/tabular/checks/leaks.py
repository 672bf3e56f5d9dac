"""Columns that give the target away.

A column's *share* is that of the constant's log loss, or of the target's variance, which it alone removes.
"""

import math
import shlex
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.data.splits import at_most, slices_of
from whyfit.diagnosis import formulas
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.trials import Trial
from whyfit.diagnosis.truth import Truth
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.text import figure, joined, short
from whyfit.tabular.checks.baselines import Alone, alone
from whyfit.tabular.job import Job

# Shares, for classes and for numbers: whatever the other columns do; if they do far worse; if it is a blurred copy.
_ANYHOW, _UNRIVALLED, _AS_A_COPY = (0.92, 0.985), (0.8, 0.97), (0.35, 0.75)
_SAME_ORDER = 0.99  # the rank correlation of its predictions with a numeric target
_MISSED = 0.2  # of the loss without it, that it removes
_UNRELATED = 0.07  # a correlation
_FEWEST_UNITS, _MOST_LEAKS = 16, 5


def find(job: Job, best: Alone) -> Chapter:
    """After each leak, the search goes on among the other columns: one leak hides another."""
    owners, reasons = list[int](), list[str]()
    n_columns, trial = len(job.names), job.scout.base
    if len(np.unique(job.scout.bench.validation.units)) < _FEWEST_UNITS:
        return Chapter(("There are too few rows to look for leaks.",))
    while len(reasons) < _MOST_LEAKS:
        without = job.scout.run([*owners, best.owner]) if len(owners) + 1 < n_columns else None
        if reason := _gives_away(job, best, trial, without):
            owners.append(best.owner)
        elif formula := _formula(job, owners):
            owners, reason = owners + formula[0], formula[1]
            without = job.scout.run(owners) if len(owners) < n_columns else None
        elif not owners:
            return _dominant(job, best.owner, without)
        else:
            break
        reasons.append(reason)
        if without is None:
            return _leak(job, owners, reasons, None)
        trial = without
        gains = sum(fitted.learned.learner.gain_by_column() for fitted in trial.predictors)
        best = alone(job, int(job.owners[trial.predictors[0].view.kept[np.argmax(gains)]]))
    return _leak(job, owners, reasons, trial)


def _gives_away(job: Job, column: Alone, trial: Trial[Any], without: Trial[Any] | None) -> str:
    truth = job.scout.bench.validation
    predicted = min(column.trial.predicted, _by_line(job, column), key=truth.loss_of)
    gain, task = truth.gain(truth.constant(), predicted), int(not truth.classes)
    share, least_share = (1 - min(1 - each, 1) ** truth.power for each in (gain.value, gain.low))
    is_leak = share >= _ANYHOW[task] or _rank_correlation(truth, predicted) >= _SAME_ORDER
    if without and not is_leak and job.encoder.columns[column.owner].kind != "text":
        missed = truth.gain(without.predicted, min(trial.predicted, predicted, key=truth.loss_of))
        others_matter = truth.gain(truth.constant(), without.predicted).low > 0.01
        if others_matter and missed.low > 0 and missed.value >= _MISSED and least_share >= _AS_A_COPY[task]:
            is_leak = share >= _UNRIVALLED[task] or _is_copy(truth, predicted, without.predicted)
    return f"{short(job.names[column.owner])} alone removes {gain.value:.0%} of the loss." * is_leak


def _by_line(job: Job, column: Alone) -> Floats:
    """Trees cannot follow the tails of a target even from a copy of it; a straight line can."""
    truth, rows = job.scout.bench.validation, job.scout.bench.validation_rows
    values = job.workshop.inputs.X[rows, np.searchsorted(job.owners, column.owner)]
    is_known = np.abs(values) < 1e100
    if truth.classes or job.encoder.columns[column.owner].kind != "number" or is_known.sum() < _FEWEST_UNITS:
        return column.trial.predicted
    x, y = np.where(is_known, values - values[is_known].mean(), 0), truth.y[is_known]
    slope = (x[is_known] * (y - y.mean())).sum() / ((x**2).sum() or 1.0)
    return np.where(is_known, y.mean() + slope * x, column.trial.predicted)


def _is_copy(truth: Truth, of_column: Floats, of_others: Floats) -> bool:
    """A blurred copy of the target has nothing to do with the other columns once the target is known.

    A cause of the target, or a step on the way to it, has.
    """
    strata = np.unique(
        truth.y if truth.classes else slices_of(truth.y, min(len(truth.y) // 20 + 1, 100)), return_inverse=True
    )[1]

    def unexplained(predicted: Floats) -> Floats:
        columns = predicted.reshape(len(strata), -1).T
        return np.concatenate([own - (np.bincount(strata, own) / np.bincount(strata))[strata] for own in columns])

    return abs(_correlation(unexplained(of_column), unexplained(of_others))) < _UNRELATED + 1.5 / math.sqrt(len(strata))


def _rank_correlation(truth: Truth, predicted: Floats) -> float:
    """A copy on another scale has the target's order."""
    if truth.classes:
        return 0.0
    return _correlation(
        *(np.searchsorted(np.sort(v), v) + np.searchsorted(np.sort(v), v, "right") for v in (truth.y, predicted))
    )


def _correlation(first: Any, second: Any) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) > 1e-100 and np.ptp(second) > 1e-100 else 0.0


def _formula(job: Job, known: list[int]) -> tuple[list[int], str] | None:
    truth, target = job.bench.truth, job.prepared.target
    rows = at_most(job.development, formulas.MOST_ROWS, truth.seed)
    owners = [each for each in job.by_importance if job.encoder.columns[each].kind == "number" and each not in known]
    y = truth.y[rows]
    if truth.classes and target.label_type != "object":
        y = target.classes.astype(np.float64)[y.astype(np.intp)]
    X = job.workshop.inputs.X[np.ix_(rows, np.searchsorted(job.owners, owners))]
    if not (formula := formulas.find_formula(X, y, range(len(owners)))):
        return None
    used = [owners[column] for column in formula.columns]
    where = f" in {formula.share:.0%} of the rows" * (formula.share < 0.995)
    return used, f"The target follows from {formula.text.format(*(short(job.names[each]) for each in used))}{where}."


def _scores(job: Job, without: Trial[Any] | None) -> tuple[str, dict[str, Any]]:
    truth = job.bench.truth.take(job.scout.test)
    predicted = [job.scout.on_test(job.scout.base), job.scout.on_test(without) if without else truth.constant()]
    scores: list[Estimate | None] = [truth.score(own) for own in predicted]
    if not (scores[0] and scores[1]):
        return "", {}
    title, with_them, lacking = METRICS[truth.metric].title, figure(scores[0].value), figure(scores[1].value)
    words = f"A quick booster's {title} is {with_them} with {{0}} and {lacking} without."
    return words, {"score_with": scores[0].value, "score_without": scores[1].value}


def _leak(job: Job, owners: list[int], reasons: list[str], without: Trial[Any] | None) -> Chapter:
    names, (words, evidence) = [job.names[owner] for owner in owners], _scores(job, without)
    option, is_one = " ".join(f"--drop {shlex.quote(name)}" for name in names), len(names) == 1
    message = " ".join([*reasons, words.format("it" if is_one else "them")]).strip()
    action = (
        f"If {joined(names)} {'is' if is_one else 'are'} not known at the time of prediction, train again with {option}"
    )
    return Chapter(
        findings=(Finding("leak", "critical", tuple(names), message, evidence | {"option": option}),),
        advice=(Advice(action, None, option),),
    )


def _dominant(job: Job, owner: int, without: Trial[Any] | None) -> Chapter:
    """No test can tell a strong column from one that is filled in afterwards, so it is only pointed out."""
    clean = Chapter(("No column, and no sum of a few, gives the target away.",))
    if without is None or (missed := job.scout.bench.gain(without, job.scout.base)).low <= 0 or missed.value < _MISSED:
        return clean
    name, (words, evidence) = job.names[owner], _scores(job, without)
    message = f"Much rests on {short(name)}: make sure that it is known at the time of prediction. {words.format('it')}"
    return clean + Chapter(findings=(Finding("dominant_column", "note", (name,), message.strip(), evidence),))
