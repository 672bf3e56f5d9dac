"""From prepared rows to a model: search on the validation rows, and only then look at the test rows."""

from dataclasses import replace

import numpy as np

from whyfit.core.clock import Clock
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.splits import at_most
from whyfit.diagnosis.drift.expectations import Expectations
from whyfit.diagnosis.drift.profile import Profile
from whyfit.report.diagnosis import Curve
from whyfit.tabular import boosted, reduction, selection, single
from whyfit.tabular.background import Background
from whyfit.tabular.bands import Bands
from whyfit.tabular.beginning import begin, folds_for_one_model
from whyfit.tabular.examining import Survey, examine
from whyfit.tabular.families import FAMILIES
from whyfit.tabular.model import TableModel
from whyfit.tabular.options import Options
from whyfit.tabular.portfolio import run as portfolio
from whyfit.tabular.preparing import Prepared
from whyfit.tabular.thresholds import choose_threshold


def fit_and_diagnose(prepared: Prepared, options: Options, notes: Notes) -> TableModel:
    planned = portfolio.planned_seconds(len(prepared.development), len(prepared.columns), len(prepared.target.labels))
    clock, curves = Clock(options.budget or planned, bool(options.budget), options.started), dict[str, Curve]()
    folding = portfolio.folds_for if options.model is None else folds_for_one_model
    with stage("A first look"):
        job = begin(_suited(prepared, options, notes), options, folding, clock, notes)
    if options.select:
        with stage("Choosing columns"):
            kept, curves["columns"] = selection.select(job, options.select)
            prepared = job.prepared.with_columns({job.names[position] for position in kept}, "not selected")
            job = begin(prepared, options, folding, clock, notes)
    with stage("Baselines and leaks"):
        survey = Survey.of(job)

    if options.model is None:
        model, found = portfolio.search(job)
    else:
        model, found = (
            boosted.search(job) if options.model == "boosting" else single.search(FAMILIES[options.model], job)
        )
    with stage("Diagnosing"):
        truth, validation, inputs = job.bench.truth, job.bench.validation, job.workshop.inputs
        if not truth.classes and truth.y[job.development].min() >= 0:  # a count or a price is never predicted below 0
            model = replace(model, is_positive=True)
            found = replace(
                found, of_validation=np.maximum(found.of_validation, 0), of_test=np.maximum(found.of_test, 0)
            )
        X = inputs.X[job.bench.validation_rows]
        threshold = choose_threshold(validation, found.of_validation, X, options.aim, notes)
        of_pca = reduction.chapter(job, model, found.pca)
        diagnosis = examine(job, survey, replace(found, curves=found.curves | curves), threshold, of_pca)
        _, test, held_out = found.scored(job, threshold)
        alike = replace(test.truth, weight=np.ones(len(test.rows)))
        unweighted = alike.score(test.predicted) if prepared.roles.weight else None
    return TableModel(
        prepared.target,
        job.encoder,
        model,
        Background.fit(inputs.take(at_most(job.development, 4_096, truth.seed)), job.encoder, model, truth.seed),
        Profile.fit(inputs.X, job.encoder, truth, np.arange(job.bench.layout.n_rows), job.test, job.prepared.groups),
        Expectations.fit(held_out, test if job.prepared.apart else held_out, unweighted),
        found.title,
        None if truth.classes else Bands.fit(validation.y, found.of_validation, options.coverage),
        prepared.roles.weight,
        prepared.roles.group,
        threshold,
        found.leaderboard,
        found.was_interrupted,
        diagnosis,
    )


def _suited(prepared: Prepared, options: Options, notes: Notes) -> Prepared:
    """The table as the chosen family can take it."""
    name, n_rows = options.model, len(prepared.development)
    family, task = FAMILIES.get(name or ""), "classification" if prepared.target.labels else "regression"
    if family and family.task not in (None, task):
        raise InputError(f"--model {name} is for {family.task}, but {prepared.roles.target!r} is a {task}. See --task.")
    if not (family and family.most_rows):
        return prepared
    notes.add(f"A model of {name} holds training rows, and so does its file.")
    if n_rows > family.most_rows:
        notes.add(f"Trained on {family.most_rows:,} of the {n_rows:,} training rows, as {name} is slow on more.")
    rows = at_most(prepared.development, family.most_rows, options.seed)
    return replace(prepared, development=rows, has_spare_rows=len(rows) < n_rows)
