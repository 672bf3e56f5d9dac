"""`diagnose`: from someone else's estimator and a table to a diagnosis."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from whyfit.core.arrays import Floats, Ints
from whyfit.core.clock import Clock
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.cells import Cells, Reading, as_list
from whyfit.data.reading import read_cells
from whyfit.data.splits import Layout, k_fold
from whyfit.diagnosis import trials
from whyfit.diagnosis.chapter import cause_of
from whyfit.diagnosis.remedies import Remedies, Remedy
from whyfit.diagnosis.trials import Bench, Trial
from whyfit.diagnosis.truth import Truth
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.text import short
from whyfit.tabular.beginning import begin
from whyfit.tabular.checks import baselines
from whyfit.tabular.checks.remedies import dropping, idle_columns
from whyfit.tabular.examining import Survey, examine
from whyfit.tabular.foreign.clones import Clone, FittedClone, feeds, weight_keyword
from whyfit.tabular.foreign.dials import class_weights, dials
from whyfit.tabular.foreign.wrappings import wrappings
from whyfit.tabular.job import Job
from whyfit.tabular.options import Options, as_call, metric_named
from whyfit.tabular.preparing import Roles, prepare
from whyfit.tabular.recipe import BoostingRecipe
from whyfit.tabular.search import Found
from whyfit.tabular.training import train

_CHECKS_AS_FOR = 10.0  # seconds: the checks' own models are sized as in a job so long
_FEW_ROWS = 2_000


def diagnose(
    estimator: Any,
    data: Any,
    target: str,
    *,
    metric: str | None = None,
    drop: Sequence[str] | str = (),
    type: Mapping[str, str] | None = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    baseline: str | float | None = None,
    sensitive: Sequence[str] | str = (),
    budget: float | None = 120.0,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Diagnosis:
    """Say why a scikit-learn estimator or pipeline is not better, and show by trial what to try next.

    Only its clones are fitted, so it stays as it is. No remedy is begun after `budget` seconds. The other keywords are
    those of `train`. See `docs/diagnosis.md`.
    """
    given = dict(locals())
    options = Options(as_call(diagnose, "estimator", given), metric_named(metric), budget, seed, is_foreign=True)
    notes, task = Notes(), "classification" if _is_for_classes(estimator) else "regression"
    cells, roles = (
        read_cells(data, reading, notes),
        Roles(target, weight, group, time, as_list(drop), type, baseline, as_list(sensitive)),
    )
    with stage("A first look"):
        prepared = prepare(cells, roles, task, None, seed, reading, notes)  # type: ignore[arg-type]
        job = begin(prepared, options, _folds, Clock(_CHECKS_AS_FOR, False), notes)
        survey = Survey.of(job)
    kept = {name: given[name] for name in ("data", "target", "drop", "type", "weight", "group", "time", "reading")}
    kept["task"] = task if prepared.target.classes.dtype.kind in "iuf" else None
    calls = {model: as_call(train, "", kept | {"model": model}) for model in ("boosting", "linear")}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # poor settings are tried on purpose
        found = _study(estimator, data, cells, job, calls)
        with stage("Diagnosing"):
            return examine(job, survey, found, None)


def _is_for_classes(estimator: Any) -> bool:
    try:
        if is_classifier(clone(estimator)) or is_regressor(estimator):
            return bool(is_classifier(estimator))
        cause = "it predicts neither classes nor numbers"
    except (TypeError, AttributeError, RuntimeError) as error:
        cause = cause_of(error)
    hint = " A whyfit model has its own `diagnosis`." * hasattr(estimator, "diagnosis")
    raise InputError(f"diagnose takes a scikit-learn classifier or regressor, and then the table ({cause}).{hint}")


def _folds(layout: Layout, width: int, truth: Truth, clock: Clock) -> list[tuple[Ints, Ints]]:
    return k_fold(layout, 4, truth.seed, 4 if layout.n_rows < 4 * _FEW_ROWS else 2)


def _study(estimator: Any, data: Any, cells: Cells, job: Job, calls: dict[str, str]) -> Found:
    has_chances = hasattr(estimator, "predict_proba") or not job.bench.truth.classes
    if not has_chances:
        job.notes.add(
            "The estimator gives no chances, so its margins or labels were calibrated on the validation rows."
        )
    if job.prepared.roles.weight and not weight_keyword(estimator):
        job.notes.add("The estimator takes no weights, so they count only in the scores.")
    bench, deadline = (
        replace(job.bench, adjusts=not has_chances),
        Clock(job.options.budget or np.inf, True, job.options.started),
    )
    with stage("Fitting the estimator"):
        base, final, of_test = _first_fits(estimator, data, cells, job, bench)
    recipe, name = base.recipe, short(estimator.__class__.__name__)
    remedies = Remedies(bench, base, f"clones of this {name}", job.test)
    with stage("Trying remedies"):
        boosting = BoostingRecipe.plan(job.workshop.inputs.X, job.encoder.is_category, bench.truth, job.development)
        judge = remedies.add(Remedy("another family", "Use boosted trees", calls["boosting"], boosting), False) or base
        remedies.add(Remedy("another family", "Use a linear model", calls["linear"], baselines.linear(job)), True)
        try:
            by_rows: list[Trial[Any]] = trials.by_rows(bench, base)
        except Exception as error:  # noqa: BLE001  (such as more neighbours than rows)
            job.notes.add(f"The learning curve is a booster's: on fewer rows, the estimator fails ({cause_of(error)}).")
            by_rows = trials.by_rows(job.bench, job.bench.run(boosting))
        remedies.has_time = lambda: deadline.left > 0
        for dial in dials(recipe, final.estimator):
            remedies.turn(dial)
        if idle := idle_columns(job):
            remedies.add(Remedy("fewer columns", *dropping(job, idle), replace(recipe, idle=idle)))
        for remedy in [*class_weights(recipe), *wrappings(recipe, final.estimator)]:
            remedies.add(remedy)

    def swapped(rows: Ints, owner: int, donors: Ints) -> Floats:
        return base.adjusted(final.predict(recipe.feed.take(rows, [owner], donors)))

    return Found(f"a clone of the {name}", base.predicted, of_test, swapped, by_rows, remedies, judge, {})


def _first_fits(
    estimator: Any, data: Any, cells: Cells, job: Job, bench: Bench
) -> tuple[Trial[Clone], FittedClone, Floats]:
    """On the folds and on all training rows, in the first form of the table that the estimator takes."""
    errors = list[Exception]()
    codings = (False, True)[: 1 + bool(job.bench.truth.classes)]
    for feed, takes_codes in ((feed, each) for feed in feeds(estimator, data, cells, job) for each in codings):
        try:
            base = bench.run(Clone(estimator, feed, job, takes_codes))
            final = base.recipe.fit(job.development, job.test[:0])
            of_test = base.adjusted(final(job.test))
            if not np.isfinite(base.loss + of_test.sum()):
                raise ValueError("its predictions are not all numbers")
        except Exception as error:  # noqa: BLE001  (each library refuses an input in its own way)
            errors.append(error)
            continue
        if feed.is_prepared:
            job.notes.add(
                f"The estimator does not take the table as it is ({cause_of(errors[0])}), so it was given standardised "
                "numbers, with medians for missing ones, and a flag for each category."
            )
        return base, final, of_test
    raise InputError(f"The estimator cannot be fitted on this table ({cause_of(errors[0])}).") from errors[0]
