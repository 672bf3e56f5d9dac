"""Columns that give the target away.

A column's *share* is that of the constant's log loss, or of the target's variance, which it alone removes.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.data.splits import at_most, slices_of
from whyfit.diagnosis import formulas
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.giveaways import SAME_ORDER, Giveaway, correlation, giveaways, rank_correlation
from whyfit.diagnosis.trials import Trial
from whyfit.diagnosis.truth import Truth
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.text import figure, joined, short
from whyfit.tabular.checks.baselines import Alone, alone, constant
from whyfit.tabular.job import Job

# Shares, for classes and for numbers: whatever the other columns do; if it far outdoes them; if it is a blurred copy.
_ANYHOW, _UNRIVALLED, _AS_A_COPY = (0.92, 0.985), (0.75, 0.97), (0.35, 0.88)
_MISSED, _OUTDONE = 0.2, 0.4  # of the other columns' loss: that it removes with them, and alone
_UNRELATED, _ROWS_TO_SHOW_IT, _COLUMNS_TO_SHOW_IT = 0.07, 400, 4  # a correlation
_HOLDS = 0.6  # of its gain, on the test rows
_EXACT = 0.999  # of the constant's loss, that a model removes only by a leak
_FEWEST_UNITS, _MOST_LEAKS, _N_MARKED = 16, 5, 12


def find(job: Job, best: Alone) -> Chapter:
    """After each leak, the search goes on among the other columns: one leak hides another."""
    if len(np.unique(job.scout.bench.validation.units)) < _FEWEST_UNITS:
        return Chapter(("There are too few rows to look for leaks.",))
    owners, reasons, marks = list[int](), list[str](), list(_marks(job))
    trial, without = job.scout.base, _without(job, [best.owner])
    first = job.by_importance[0]
    without_first = without if first == best.owner else _without(job, [first])
    while len(reasons) < _MOST_LEAKS:
        sure = [([owner], mark.words) for owner, mark in marks if mark.is_sure and owner not in owners]
        reason = _gives_away(job, best, trial, without)
        if not (found := ([best.owner], reason) if reason else _formula(job, owners) or next(iter(sure), None)):
            break
        owners, reasons = owners + found[0], [*reasons, found[1]]
        if (rest := without if reason else _without(job, owners)) is None:
            return _leak(job, owners, reasons, None)
        trial = rest
        gains = sum(fitted.learned.learner.gain_by_column() for fitted in trial.predictors)
        best = alone(job, int(job.owners[trial.predictors[0].view.kept[np.argmax(gains)]]))
        without = _without(job, [*owners, best.owner])
    if owners:
        return _leak(job, owners, reasons, trial)
    for owner, mark in marks[:1]:
        message = f"{mark.words} Is that known at the time of prediction?"
        return Chapter(findings=(Finding("leak", "warning", (job.names[owner],), message, {}),))
    return _dominant(job, first, without_first)


def in_the_light_of(found: Chapter, job: Job, over_constant: Estimate, importances: Mapping[str, Estimate]) -> Chapter:
    """What the model itself shows: that it never reads the leak, as a user's pipeline may; or that it is too good."""
    if found.advice:
        leak = found.findings[0]
        if not job.options.is_foreign or any(
            name not in importances or importances[name].value for name in leak.columns
        ):
            return found
        return Chapter(
            findings=(replace(leak, severity="warning", message=f"{leak.message} The estimator does not use it."),)
        )
    if over_constant.value < _EXACT or len(job.test) < _FEWEST_UNITS / 2:
        return found
    names = [name for name, rise in importances.items() if rise.value > 1][:_MOST_LEAKS] or job.names[:1]
    return _named(job, names, f"The model is all but perfect, and rests on {joined(names)}.", {})


def _without(job: Job, owners: list[int]) -> Trial[Any] | None:
    return job.scout.run(owners) if len(owners) < len(job.names) else None


def _marks(job: Job) -> Iterator[tuple[int, Giveaway]]:
    rows = at_most(job.development, 3 * formulas.MOST_ROWS, job.bench.truth.seed)
    for owner in job.by_importance[: _N_MARKED * (len(job.names) > 1)]:
        X = job.workshop.inputs.X[np.ix_(rows, np.flatnonzero(job.owners == owner))]
        if not (job.prepared.apart and job.prepared.apart.column == job.names[owner]):
            yield from ((owner, mark) for mark in giveaways(job.encoder.features[owner], X, job.bench.truth.take(rows)))


def _gives_away(job: Job, column: Alone, trial: Trial[Any], without: Trial[Any] | None) -> str:
    truth = job.scout.bench.validation
    predicted = min(column.trial.predicted, _by_line(job, column), key=truth.loss_of)
    gain, task = truth.gain(truth.constant(), predicted), int(not truth.classes)
    share, least_share = (1 - min(1 - each, 1) ** truth.power for each in (gain.value, gain.low))
    is_leak = share >= _ANYHOW[task] and least_share >= _UNRIVALLED[task]
    is_leak |= not truth.classes and rank_correlation(truth.y, predicted) >= SAME_ORDER
    if without and least_share >= _AS_A_COPY[task] and job.encoder.columns[column.owner].kind != "text":
        others, both = without.predicted, min(trial.predicted, predicted, key=truth.loss_of)
        if truth.gain(truth.constant(), others).low > 0.01:
            is_unrivalled = _removes(truth.gain(others, predicted), _OUTDONE) and len(truth.y) >= _ROWS_TO_SHOW_IT / 2
            is_leak |= share >= _UNRIVALLED[task] and is_unrivalled
            is_leak |= _removes(truth.gain(others, both), _MISSED) and _is_copy(job, truth, predicted, others)
    if is_leak and predicted is column.trial.predicted:  # trees may have had easy rows, or each row's neighbours
        test, wanted = job.bench.truth.take(job.scout.test), truth.gain(truth.constant(), column.trial.predicted).value
        holds = test.gain(constant(job, len(test.y)), job.scout.on_test(column.trial))
        is_leak = holds.value > _HOLDS * wanted
    return f"{short(job.names[column.owner])} alone removes {gain.value:.0%} of the loss." * is_leak


def _removes(gain: Estimate, share: float) -> bool:
    return gain.value >= share and gain.low > share / 4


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


def _is_copy(job: Job, truth: Truth, of_column: Floats, of_others: Floats) -> bool:
    """A blurred copy of the target has nothing to do with the other columns once the target is known.

    A cause of the target, or a step on the way to it, has; but it takes enough rows and columns to show that.
    """
    if len(truth.y) < _ROWS_TO_SHOW_IT or len(job.names) <= _COLUMNS_TO_SHOW_IT:
        return False
    strata = truth.y if truth.classes else slices_of(truth.y, min(len(truth.y) // 20, 100))
    strata = np.unique(strata, return_inverse=True)[1]

    def unexplained(predicted: Floats) -> Floats:
        columns = predicted.reshape(len(strata), -1).T
        return np.concatenate([own - (np.bincount(strata, own) / np.bincount(strata))[strata] for own in columns])

    return abs(correlation(unexplained(of_column), unexplained(of_others))) < _UNRELATED + 1.5 / math.sqrt(len(strata))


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


def _scores(job: Job, without: Trial[Any] | None, them: str) -> tuple[str, dict[str, Any]]:
    truth = job.bench.truth.take(job.scout.test)
    with_them = truth.score(job.scout.on_test(job.scout.base))
    lacking = truth.score(job.scout.on_test(without) if without else truth.constant())
    if not (with_them and lacking):
        return "", {}
    scores = f"{figure(with_them.value)} with {them} and {figure(lacking.value)} without"
    return f" A quick booster's {METRICS[truth.metric].title} is {scores}.", {
        "score_with": with_them.value,
        "score_without": lacking.value,
    }


def _leak(job: Job, owners: list[int], reasons: list[str], without: Trial[Any] | None) -> Chapter:
    words, evidence = _scores(job, without, "it" if len(owners) == 1 else "them")
    return _named(job, [job.names[owner] for owner in owners], " ".join(reasons) + words, evidence)


def _named(job: Job, names: list[str], message: str, evidence: dict[str, Any]) -> Chapter:
    option = job.options.spelled("drop", names)
    which = f"whichever of {joined(names)} is not" if len(names) > 1 else f"{joined(names)} if it is not"
    return Chapter(
        findings=(Finding("leak", "critical", tuple(names), message, evidence | {"option": option}),),
        advice=(Advice(f"Leave out {which} known at the time of prediction: {option}", None, option),),
    )


def _dominant(job: Job, owner: int, without: Trial[Any] | None) -> Chapter:
    """No test can tell a strong column from one that is filled in afterwards, so it is only pointed out."""
    clean = Chapter(("No column, and no sum of a few, was found to give the target away.",))
    if without is None or not _removes(job.scout.bench.gain(without, job.scout.base), _MISSED):
        return clean
    name, (words, evidence) = job.names[owner], _scores(job, without, "it")
    message = f"Much rests on {short(name)}: make sure that it is known at the time of prediction.{words}"
    return clean + Chapter(findings=(Finding("dominant_column", "note", (name,), message, evidence),))
