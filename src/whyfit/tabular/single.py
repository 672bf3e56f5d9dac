"""The search for a model of one family: its dial is turned while that helps, and boosting is tried beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.progress import stage
from whyfit.diagnosis import trials
from whyfit.diagnosis.trials import LESS_CAPACITY, MORE_CAPACITY, Bench, Trial
from whyfit.features.samples import Inputs
from whyfit.features.views import Plan
from whyfit.tabular.ensemble import Ensemble, Part
from whyfit.tabular.families import Family
from whyfit.tabular.recipe import BoostingRecipe
from whyfit.tabular.search import Found, Job
from whyfit.tabular.workshop import Candidate, Fitted, Workshop

_SHUFFLED_COLUMNS, _SHUFFLED_ROWS = 24, 2_000


@dataclass(frozen=True)
class FamilyRecipe:
    workshop: Workshop
    family: Family
    step: int  # on the dial

    @property
    def setting(self) -> float:
        return self.family.settings[self.step]

    def fit(self, training: Ints, validation: Ints | None) -> Fitted:
        plan = Plan(self.family.style, statistics=self.family.style == "ordered")
        candidate = Candidate(self.family.title, plan, lambda rows: self.family.fit(rows, self.setting))
        return self.workshop.fit(candidate, training, validation)

    def variants(self) -> Mapping[str, Self]:
        steps = {MORE_CAPACITY: self.step + 1, LESS_CAPACITY: self.step - 1}
        return {name: replace(self, step=step) for name, step in steps.items() if 0 <= step < len(self.family.settings)}


def search(family: Family, job: Job) -> Found:
    bench, workshop = replace(job.bench, adjusts=True), job.workshop
    with stage(f"Choosing the {family.dial}") as on_fold:
        by_size, best = trials.climb(bench, FamilyRecipe(workshop, family, len(family.settings) // 2), on_fold)
    with stage("Trying fewer rows", 3 * len(bench.folds)) as on_fold:
        by_rows, from_rows = trials.by_rows(bench, best, on_fold)
    with stage("Trying boosting", len(bench.folds)) as on_fold:
        boosting = BoostingRecipe.plan(workshop.inputs.X, workshop.kinds.is_category, bench.truth, job.development)
        boosted = job.bench.run(boosting, on_fold=on_fold)
    with stage("Training on all rows"):
        final = best.recipe.fit(job.development, None)
        model = Ensemble.of([Part([(final.view, final.learned)], best.adjustment)], len(bench.truth.classes))
        rises = _rises_when_shuffled(bench, best, job.owners, job.probe.gains)
    has_dial = len(by_size) > 1
    by_dial = trials.curve(bench, [trial.recipe.setting for trial in by_size], by_size)
    return Found(
        model=model,
        title=family.title + f" ({family.dial}: {best.recipe.setting:g})" * has_dial,
        of_validation=best.predicted,
        of_test=model.predict(workshop.inputs.take(job.test)),
        leaning=("% rise in validation loss when shuffled", 100 * rises),
        curves={"rows": by_rows} | ({family.dial: by_dial} if has_dial else {}),
        from_rows=from_rows,
        from_capacity=trials.last_step_up(bench, by_size, best) if has_dial else None,
        from_boosting=bench.validation.gain(best.predicted, boosted.predicted),
    )


def _rises_when_shuffled(bench: Bench, best: Trial[FamilyRecipe], owners: Ints, gains: Floats) -> Floats:
    """As shares of the first fold's loss. Only the columns from which a booster gains most are tried."""
    fitted, rows = best.predictors[0], bench.folds[0][1]
    rows = rows[:: len(rows) // _SHUFFLED_ROWS + 1]
    X, truth, rises = best.recipe.workshop.inputs.X[rows], bench.truth.take(rows), np.zeros(len(gains))

    def loss_of(X: Floats) -> float:
        return truth.loss_of(best.adjusted(fitted.predict(Inputs(X))))

    loss, order = loss_of(X), np.random.default_rng(truth.seed).permutation(len(rows))
    for owner in np.argsort(-gains, kind="stable")[:_SHUFFLED_COLUMNS]:
        rises[owner] = loss_of(np.where(owners == owner, X[order], X)) - loss
    return np.maximum(rises, 0) / (loss or 1.0)
