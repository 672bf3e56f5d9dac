"""The search for a model of one family: its dial is turned while that helps, and boosting is tried beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from whyfit.core.arrays import Ints
from whyfit.core.progress import stage
from whyfit.diagnosis import trials
from whyfit.diagnosis.remedies import Remedies, Remedy
from whyfit.diagnosis.trials import LESS_CAPACITY, MORE_CAPACITY
from whyfit.features.views import Plan
from whyfit.tabular import boosted
from whyfit.tabular.checks.remedies import changes_to
from whyfit.tabular.ensemble import Ensemble, Part
from whyfit.tabular.families import Family
from whyfit.tabular.job import Job
from whyfit.tabular.reduction import Pair
from whyfit.tabular.search import Found, swapping
from whyfit.tabular.workshop import Candidate, CandidateRecipe, Fitted, Workshop


@dataclass(frozen=True)
class FamilyRecipe:
    workshop: Workshop
    family: Family
    step: int  # on the dial

    @property
    def setting(self) -> float:
        return self.family.settings[self.step]

    @property
    def candidate(self) -> Candidate:
        plan = Plan(self.family.style, statistics=self.family.style == "ordered")
        return Candidate(self.family.title, plan, lambda rows: self.family.fit(rows, self.setting))

    def fit(self, training: Ints, validation: Ints | None) -> Fitted:
        return self.workshop.fit(self.candidate, training, validation)

    def variants(self) -> Mapping[str, Self]:
        steps = {MORE_CAPACITY: self.step + 1, LESS_CAPACITY: self.step - 1}
        return {name: replace(self, step=step) for name, step in steps.items() if 0 <= step < len(self.family.settings)}


def search(family: Family, job: Job) -> tuple[Ensemble, Found]:
    bench, workshop, pair = replace(job.bench, adjusts=True), job.workshop, None
    start = FamilyRecipe(workshop, family, len(family.settings) // 2)
    with stage(f"Choosing the {family.dial}") as on_fold:
        by_size, best = trials.climb(bench, start, on_fold)
    with stage("Trying fewer rows", 3 * len(bench.folds)) as on_fold:
        by_rows = trials.by_rows(bench, best, on_fold)
    if workshop.pca:
        with stage("Trying without PCA") as on_fold:
            _, plain = trials.climb(bench, replace(start, workshop=replace(workshop, pca=None)), on_fold)
        pair = Pair(family.title, best.predicted, plain.predicted)
    with stage("Trying remedies"):
        _, boosting = boosted.starting(job, job.development, workshop.pca)
        remedies = Remedies(bench, best, family.title, job.test)
        judge = remedies.add(Remedy("another family", "Use --model boosting", "--model boosting", boosting), False)
        for remedy in changes_to(CandidateRecipe(workshop, best.recipe.candidate), job):
            remedies.add(remedy)

    def model_of(rows: Ints) -> Ensemble:
        final = best.recipe.fit(rows, None)
        return Ensemble.of([Part([(final.view, final.learned)], best.adjustment)], len(bench.truth.classes))

    with stage("Training on all rows"):
        scored = model_of(job.development)
        model = model_of(job.prepared.all_rows) if job.prepared.apart else scored
    has_dial = len(by_size) > 1
    by_dial = trials.curve(bench, [trial.recipe.setting for trial in by_size], by_size)
    return model, Found(
        title=family.title + f" ({family.dial}: {best.recipe.setting:g})" * has_dial,
        of_validation=best.predicted,
        of_test=scored.predict(workshop.inputs.take(job.test)),
        swapped=swapping(job, scored),
        by_rows=by_rows,
        remedies=remedies,
        judge=judge or best,
        curves={family.dial: by_dial} if has_dial else {},
        from_capacity=trials.last_step_up(bench, by_size, best) if has_dial else None,
        pca=pair,
        has_test_rows=model is not scored,
    )
