"""What a model has to beat: a constant, the best single column, a linear model, and what the user has now."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from whyfit.core import metrics, threads
from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError
from whyfit.core.intervals import Estimate
from whyfit.core.losses import from_raw
from whyfit.core.metrics import METRICS
from whyfit.data.splits import at_most
from whyfit.diagnosis.chapter import Chapter, cause_of
from whyfit.diagnosis.comparison import against
from whyfit.diagnosis.trials import Trial
from whyfit.diagnosis.truth import Scored
from whyfit.features.views import Plan
from whyfit.report.diagnosis import Comparison, Finding
from whyfit.report.sections import Bar, BarPlot, Table
from whyfit.report.text import figure, p_value, short, with_interval
from whyfit.tabular.job import Job
from whyfit.tabular.portfolio.learners import Line, Words
from whyfit.tabular.recipe import loss_for
from whyfit.tabular.workshop import Candidate, CandidateRecipe

_N_TRIED = 6
_LINEAR_CELLS = 60_000  # rows times outputs, for each second of the job


class Alone(NamedTuple):
    owner: int
    trial: Trial[CandidateRecipe]


@dataclass(frozen=True)
class Baselines:
    scores: dict[str, Estimate]
    comparisons: dict[str, Comparison]
    labels: dict[str, str]
    meets_given: bool
    chapter: Chapter

    def line(self, score: Estimate) -> str:
        parts = []
        for name, label in self.labels.items():
            value, lead = self.scores[name].value, self.comparisons[name].lead if name in self.comparisons else None
            remark = "" if lead is None or lead.low > 0 else " (better)" if lead.high < 0 else " (a tie)"
            parts.append(f"{label} {figure(value, min(abs(value), abs(score.value)))}{remark}")
        return "   ".join(parts)


def constant(job: Job, n_rows: int) -> Floats:
    truth = job.bench.truth.take(job.development)
    loss = loss_for(truth)
    return np.repeat(from_raw(loss.link, loss.best_constant(truth.y, truth.weight)[:, None]), n_rows, axis=0)


def alone(job: Job, owner: int) -> Alone:
    learner = replace(job.scout.learner, leaves=10, rate=0.4, n_steps=min(job.scout.learner.n_steps, 40))
    return Alone(owner, job.scout.run(set(range(len(job.names))) - {owner}, learner))


def best_alone(job: Job) -> Alone:
    """Of the columns that a booster leans on most, the one that does best alone."""
    owners = job.by_importance[: _N_TRIED if job.bench.truth.n_outputs <= 10 else 2]
    return min(threads.each(lambda owner: alone(job, owner), owners), key=lambda each: each.trial.loss)


def linear(job: Job) -> CandidateRecipe:
    if job.workshop.inputs.counts is not None:
        return CandidateRecipe(job.scout.workshop, Candidate("linear", Plan("squashed", text="words"), Words(0.5)))
    return CandidateRecipe(job.scout.workshop, Candidate("linear", Plan("squashed"), Line(3)))


def predictions(job: Job, one_column: Alone) -> dict[str, Floats]:
    """For the test rows. On a long table, the fitted ones learn from a sample."""
    truth, recipe = job.bench.truth, linear(job)
    n_rows = int(
        _LINEAR_CELLS * np.clip(job.clock.seconds / 10, 0.5, 5) / truth.n_outputs * 20 / (len(job.owners) + 20)
    )
    folds = [tuple(at_most(rows, max(n_rows, 2_000), truth.seed) for rows in job.bench.folds[-1])]
    found = {
        "constant": constant(job, len(job.test)),
        "one_column": np.mean([predictor(job.test) for predictor in one_column.trial.predictors], axis=0),
    }
    try:
        if recipe.candidate.plan.text:  # a machine's margins are no chances yet
            trial = replace(job.bench, folds=folds, adjusts=True, scores_training=False).run(recipe)  # type: ignore[arg-type]
            found["linear"] = trial.adjusted(trial.predictors[0](job.test))
        else:
            found["linear"] = recipe.fit(at_most(job.development, max(n_rows, 2_000), truth.seed), None)(job.test)
    except (ValueError, MemoryError) as error:
        job.notes.add(f"Could not fit the linear baseline: {cause_of(error)}.")
    return found if job.prepared.given is None else found | {"given": _given(job, job.prepared.given)}


def _given(job: Job, values: Floats) -> Floats:
    """A label becomes the shares of the true classes among the training rows that were given it.

    For a metric that counts decisions it stays the likeliest, whatever those shares.
    """
    truth, own, fallback = job.bench.truth.take(job.development), values[job.test], constant(job, len(job.test))
    if values.ndim == 2 or not truth.classes:
        return np.where(np.isnan(own), fallback, own)
    sure = np.eye(len(truth.classes))[np.nan_to_num(values).astype(np.intp)] * np.isfinite(values)[:, None]
    is_known = np.isfinite(values[job.development])
    if not is_known.any():
        raise InputError("The column of --baseline has no label in any training row.")
    counts = metrics.confusion_matrix(truth.y[is_known], sure[job.development][is_known], truth.weight[is_known])
    counts = counts.T + fallback[0] * truth.weight.mean()
    chances = sure[job.test] @ (counts / counts.sum(axis=1, keepdims=True))
    is_decided = truth.metric not in ("log_loss", "roc_auc", "average_precision")
    return np.where(np.isnan(own)[:, None], fallback, sure[job.test] if is_decided else chances)


def compare(job: Job, test: Scored, score: Estimate, rivals: dict[str, Floats], column: str) -> Baselines:
    metric, given = METRICS[test.truth.metric], job.prepared.roles.baseline
    scores, comparisons = against(test.truth, test.predicted, rivals)
    if isinstance(given, float):
        scores["given"] = Estimate(given, given, given)
    labels = {"one_column": f"{short(column)} alone", "given": short(given) if isinstance(given, str) else "given"}
    labels = {name: labels.get(name, name) for name in scores}
    sign, findings = 1 if metric.is_loss else -1, tuple[Finding, ...]()
    if "given" in scores and sign * (scores["given"].value - (flat := scores["constant"].value)) > -0.005 * abs(flat):
        message = f"The baseline's {metric.title} of {figure(scores['given'].value)} is no better than a constant's."
        message += " If it is in another metric, give --metric." * isinstance(given, float)
        findings = (Finding("baseline", "warning", (), message, {}),)
    rows = tuple(
        (label, with_interval(scores[name]), with_interval(own.lead), p_value(own.p_value))
        if (own := comparisons.get(name))
        else (label, figure(scores[name].value), "", "")
        for name, label in labels.items()
    )
    bars = (Bar.of("this model", score), *(Bar.of(label, scores[name], True) for name, label in labels.items()))
    method = (
        "All are scored on the same test rows, so the model's lead is surer than the separate intervals suggest. "
        "p is the chance of so large a difference between two that are equally good."
    )
    chapter = Chapter(
        (method,),
        (BarPlot("The model and its baselines", f"{metric.title} on the test rows", bars),),
        (Table(("baseline", metric.title, "the model is better by", "p"), rows),),
        findings,
    )
    meets_given = "given" in scores and not findings and sign * (scores["given"].value - score.value) >= 0
    return Baselines(scores, comparisons, labels, meets_given, chapter)
