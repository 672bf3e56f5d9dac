"""The remedies for whyfit's own models."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from whyfit.core.errors import counted
from whyfit.diagnosis.remedies import Dial, Kind, Remedies, Remedy
from whyfit.features.arithmetic import polynomial
from whyfit.tabular.checks import baselines
from whyfit.tabular.job import Job
from whyfit.tabular.warps import straightening_power
from whyfit.tabular.workshop import CandidateRecipe

_SHARE_OF_TIME = 0.2  # of a budget, after which no remedy is begun
_KEPT_GAIN = 0.95


def on_scout(job: Job) -> Remedies:
    """What moves a quick booster. The portfolio has its own ways to the same ends."""
    scout, learner, clock = job.scout, job.scout.learner, job.clock

    def has_time() -> bool:
        return not clock.is_real or clock.elapsed < _SHARE_OF_TIME * clock.seconds

    def step(kind: Kind, action: str, name: str, value: float) -> list[tuple[float, Remedy]]:
        return [(value, Remedy(kind, action.format(value), "", scout.recipe((), replace(learner, **{name: value}))))]  # type: ignore[arg-type]

    remedies = Remedies(scout.bench, scout.base, "a quick booster", job.test, has_time, is_stand_in=True)
    leaves, penalty = "Grow trees of {} leaves", "Penalise the leaves' values by {:g}"
    larger = step("more capacity", leaves, "leaves", 3 * learner.leaves)
    smaller = step("less capacity", leaves, "leaves", max(learner.leaves // 3, 2))
    remedies.turn(Dial("leaves", learner.leaves, [larger, smaller]))
    stronger = step("more regularisation", penalty, "l2_strength", 30 * learner.l2_strength)
    weaker = step("less regularisation", penalty, "l2_strength", learner.l2_strength / 10)
    remedies.turn(Dial("penalty", learner.l2_strength, [stronger, weaker]))
    for remedy in changes_to(scout.base.recipe, job):
        remedies.add(remedy)
    remedies.add(Remedy("another family", "Use a linear model", "", baselines.linear(job)), adjusts=True)
    return replace(remedies, has_time=lambda: True)


def changes_to(recipe: CandidateRecipe, job: Job) -> Iterator[Remedy]:
    """To the columns, the classes' weights and the target."""
    candidate, truth = recipe.candidate, job.bench.truth

    def planned(**changes: object) -> CandidateRecipe:
        return replace(recipe, candidate=replace(candidate, plan=replace(candidate.plan, **changes)))  # type: ignore[arg-type]

    if idle := idle_columns(job):
        without = tuple(np.flatnonzero(np.isin(job.owners, idle)).tolist())
        yield Remedy("fewer columns", *dropping(job, idle), planned(without=without))
    if not recipe.workshop.pca and (terms := job.probe.useful_terms[:6] + polynomial(job.probe.best_numbers(4))):
        yield Remedy("products", "Add products, ratios and squares of the main numbers", "", planned(terms=terms))
    if truth.classes and not recipe.workshop.resample:
        balanced = replace(recipe, workshop=replace(recipe.workshop, resample="weights"))
        yield Remedy("class weights", "Weigh all classes alike", "--resample weights", balanced)
    elif not truth.classes and (power := straightening_power(truth.y[job.development])) != "plain":
        warped = replace(recipe, candidate=replace(candidate, power=power))
        yield Remedy("transformed target", f"Predict the target's {power}", "", warped)


def idle_columns(job: Job) -> list[int]:
    """The least used, which together gave the probe under a twentieth of its gains; or the very least."""
    shares = np.cumsum(job.probe.gains[job.by_importance]) / (job.probe.gains.sum() or 1.0)
    n_kept = min(int(np.searchsorted(shares, _KEPT_GAIN)) + 1, len(shares) - 1) or 1
    return job.by_importance[n_kept:]


def dropping(job: Job, owners: list[int]) -> tuple[str, str]:
    how = job.options.spelled("drop", [job.names[owner] for owner in owners])
    return f"Leave out the {counted(len(owners), 'least useful column')}", how if len(
        owners
    ) <= 100 or job.options.is_foreign else "--select rfe"
