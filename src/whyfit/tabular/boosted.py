"""The search for a booster: its trees' size and its rounds are chosen on validation rows."""

from dataclasses import replace

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.losses import from_raw
from whyfit.core.progress import stage
from whyfit.diagnosis import trials
from whyfit.diagnosis.trials import Bench, Trial
from whyfit.features.views import Plan, View
from whyfit.learners.fitted import best_step
from whyfit.learners.trees.binning import bin_table
from whyfit.report.diagnosis import Curve
from whyfit.tabular.checks.remedies import on_scout
from whyfit.tabular.ensemble import Ensemble, Learned, Part
from whyfit.tabular.job import Job
from whyfit.tabular.recipe import BoostingRecipe, Fitted
from whyfit.tabular.reduction import Pair
from whyfit.tabular.search import Found, swapping

BoostingTrial = Trial[BoostingRecipe]


def search(job: Job) -> tuple[Ensemble, Found]:
    bench, development, pair = job.bench, job.development, None
    view, start = starting(job, development, job.workshop.pca)
    with stage("Choosing the trees' size") as on_fold:
        by_size, best = trials.climb(bench, start, on_fold)
    with stage("Trying fewer rows", 3 * len(bench.folds)) as on_fold:
        by_rows = trials.by_rows(bench, best, on_fold)
    if job.workshop.pca:
        with stage("Trying without PCA") as on_fold:
            _, plain = trials.climb(bench, starting(job, development, None)[1], on_fold)
        pair = Pair("boosted trees", best.predicted, plain.predicted)
    with stage("Trying remedies"):
        remedies = on_scout(job)
        remedies.curves.pop("leaves", None)
    n_rounds, n_classes = rounds_for_all_rows(best), len(bench.truth.classes)

    def model_of(view: View, recipe: BoostingRecipe, rows: Ints) -> Ensemble:
        with stage("Training on all rows", n_rounds) as on_round:
            booster = recipe.refit(rows, n_rounds, on_round).booster
        return Ensemble.of([Part([(view, Learned(booster, tuple(range(n_classes))))])], n_classes)

    model = scored = model_of(view, best.recipe, development)
    if job.prepared.apart:  # the latest rows need bins of their own
        view, anew = starting(job, job.prepared.all_rows, job.workshop.pca)
        table = bin_table(anew.X, anew.table.bins.is_category)
        model = model_of(view, replace(best.recipe, X=anew.X, table=table), job.prepared.all_rows)
    return model, Found(
        title=f"{counted(n_rounds, 'round')} of boosted trees with up to {best.recipe.n_leaves} leaves",
        of_validation=best.predicted,
        of_test=scored.predict(job.workshop.inputs.take(job.test)),
        swapped=swapping(job, scored),
        by_rows=by_rows,
        remedies=remedies,
        judge=best,
        curves={
            "leaves": trials.curve(bench, [trial.recipe.n_leaves for trial in by_size], by_size),
            "rounds": _by_rounds(bench, best.predictors[0]),
        },
        from_capacity=_gain_from_capacity(bench, by_size, best),
        pca=pair,
        has_test_rows=model is not scored,
    )


def starting(job: Job, rows: Ints, pca: float | None) -> tuple[View, BoostingRecipe]:
    """The view and the bins come from `rows`, once for all folds."""
    workshop = job.workshop
    view, _, is_category = View.fit(Plan().reduced(pca), workshop.sample(rows if pca else rows[:1]), 0, workshop.kinds)
    return view, BoostingRecipe.plan(view.apply(workshop.inputs), is_category, job.bench.truth, rows)


def rounds_for_all_rows(trial: BoostingTrial) -> int:
    """A tenth more than was best over all folds, since there will be a quarter more rows."""
    return round(1.1 * best_step(tuple(fitted.booster for fitted in trial.predictors)))


def _gain_from_capacity(bench: Bench, by_size: list[BoostingTrial], best: BoostingTrial) -> Estimate:
    """What the next size gained; or, where the model hit its limit in size or in rounds, what the last step did."""
    gains = [trials.last_step_up(bench, by_size, best)]
    if rounds_for_all_rows(best) >= best.recipe.max_rounds:
        halfway = [
            _staged(fitted, rows, [fitted.booster.n_rounds // 2])[0]
            for fitted, (_, rows) in zip(best.predictors, bench.folds, strict=True)
        ]
        gains.append(bench.validation.gain(np.concatenate(halfway), best.predicted))
    return max(gains, key=lambda gain: gain.value)


def _by_rounds(bench: Bench, fitted: Fitted) -> Curve:
    """The first fold's losses, round by round."""
    rounds = np.unique(np.linspace(0, fitted.booster.n_rounds, 40).round()).astype(int).tolist()
    training, validation = (
        tuple(map(bench.truth.take(rows).loss_of, _staged(fitted, rows, rounds)))
        for rows in map(trials.thinned, bench.folds[0])
    )
    return Curve(bench.truth.loss, tuple(map(float, rounds)), training, validation)


def _staged(fitted: Fitted, rows: Ints, rounds: list[int]) -> list[Floats]:
    booster = fitted.booster
    return [from_raw(booster.link, raw.copy()) for raw in booster.stages(booster.bins.apply(fitted.X[rows]), rounds)]
