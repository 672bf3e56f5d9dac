"""From prepared rows to a model: search on the validation rows, and only then look at the test rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats
from whyfit.core.clock import Clock
from whyfit.core.errors import InputError
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.splits import k_fold
from whyfit.diagnosis.evaluation import evaluate
from whyfit.diagnosis.trials import Bench
from whyfit.diagnosis.truth import Truth
from whyfit.diagnosis.verdict import Evidence, rank_correlation
from whyfit.features import resampling
from whyfit.features.encoding import Encoder
from whyfit.report.diagnosis import Curve
from whyfit.tabular import baselines, boosted, selection, single
from whyfit.tabular.background import Background
from whyfit.tabular.bands import Bands
from whyfit.tabular.families import FAMILIES
from whyfit.tabular.model import TableModel
from whyfit.tabular.portfolio import run as portfolio
from whyfit.tabular.portfolio.tuning import Search
from whyfit.tabular.preparing import Prepared, cannot_split
from whyfit.tabular.probe import Probe
from whyfit.tabular.recipe import work_in
from whyfit.tabular.reporting import Results, write_up
from whyfit.tabular.search import Found, Job
from whyfit.tabular.thresholds import Aim, choose_threshold
from whyfit.tabular.workshop import Workshop


@dataclass(frozen=True)
class Options:
    """Those of `train`, checked."""

    metric: str | None
    model: str | None
    budget: float | None
    search: Search
    select: selection.Selection | None
    aim: Aim
    resample: resampling.Method | None
    unlabelled: pl.DataFrame | None
    coverage: float
    seed: int
    started: float


def fit_and_diagnose(prepared: Prepared, options: Options, notes: Notes) -> TableModel:
    truth, n_rows = _truth(prepared, options), len(prepared.development)
    prepared = _suited(prepared, options, notes)
    planned = portfolio.planned_seconds(n_rows, len(prepared.columns), len(truth.classes))
    clock, curves = Clock(options.budget or planned, bool(options.budget), options.started), dict[str, Curve]()
    with stage("A first look"):
        encoder, job = _begin(prepared, truth, options, clock, notes)
    if options.select:
        with stage("Choosing columns"):
            kept, curves["columns"] = selection.select(job, options.select)
            prepared = prepared.with_columns({encoder.columns[position].name for position in kept}, "not selected")
            encoder, job = _begin(prepared, truth, options, clock, notes)
    alone = baselines.best_alone(job) if len(encoder.columns) > 1 else None

    if options.model is None:
        unlabelled = None if options.unlabelled is None else encoder.inputs(options.unlabelled, True)
        found = portfolio.search(job, options.search, unlabelled)
    else:
        found = boosted.search(job) if options.model == "boosting" else single.search(FAMILIES[options.model], job)
    with stage("Scoring"):
        validation, names = job.bench.validation, [column.name for column in encoder.columns]
        rows = np.concatenate([own for _, own in job.bench.folds])
        if not truth.classes and truth.y[job.development].min() >= 0:  # a count or a price is never predicted below 0
            of_validation, of_test = np.maximum(found.of_validation, 0), np.maximum(found.of_test, 0)
            found = replace(
                found, model=replace(found.model, is_positive=True), of_validation=of_validation, of_test=of_test
            )
        threshold = choose_threshold(validation, found.of_validation, job.workshop.inputs.X[rows], options.aim, notes)
        found = replace(found, curves=found.curves | curves)
        results = _score(job, found, names, alone or (0, found.of_test), threshold, len(job.development) < n_rows)
    return TableModel(
        prepared.target,
        encoder,
        found.model,
        Background.fit(job.workshop.inputs.take(job.development), encoder, found.model, truth.seed),
        found.title,
        None if truth.classes else Bands.fit(validation.y, found.of_validation, options.coverage),
        prepared.roles.weight,
        prepared.roles.group,
        threshold,
        found.leaderboard,
        found.was_interrupted,
        write_up(prepared, truth, results, notes),
    )


def _truth(prepared: Prepared, options: Options) -> Truth:
    target, table = prepared.target, prepared.table
    metric, name = options.metric or ("log_loss" if target.labels else "rmse"), target.column.name
    if METRICS[metric].for_classes != bool(target.labels):
        found = "classes" if target.labels else "numbers"
        raise InputError(f"{metric} is no metric for {found}, which {name!r} holds. See --task.")
    if metric in ("roc_auc", "average_precision", "r2") and np.ptp(table.y[prepared.test]) == 0:
        raise InputError(f"All test rows have the same target, so {metric} has no value. Choose another --metric.")
    if options.aim and len(target.labels) != 2:
        raise InputError(f"Costs, --min-precision and --min-recall need two classes, which {name!r} does not have.")
    if options.resample and not target.labels:
        raise InputError(f"--resample evens out classes, but {name!r} holds numbers. See --task.")
    return Truth(table.y, table.weight, table.units, target.names, target.positive, metric, options.seed)


def _suited(prepared: Prepared, options: Options, notes: Notes) -> Prepared:
    """The table as the chosen family can take it."""
    name, rows = options.model, prepared.development
    family, task = FAMILIES.get(name or ""), "classification" if prepared.target.labels else "regression"
    if family and family.task not in (None, task):
        raise InputError(f"--model {name} is for {family.task}, but {prepared.roles.target!r} is a {task}. See --task.")
    if family and family.most_rows:
        notes.add(f"A model of {name} holds training rows, and so does its file.")
        if len(rows) > family.most_rows:
            notes.add(f"Trained on {family.most_rows:,} of the {len(rows):,} training rows, as {name} is slow on more.")
            rows = np.sort(np.random.default_rng(options.seed).choice(rows, family.most_rows, replace=False))
    return replace(prepared, development=rows)


def _begin(prepared: Prepared, truth: Truth, options: Options, clock: Clock, notes: Notes) -> tuple[Encoder, Job]:
    by_name = sorted(prepared.columns, key=lambda column: column.name.casefold())  # the file's order changes nothing
    rows, layout = prepared.development, prepared.layout.take(prepared.development)
    encoder = Encoder.fit(by_name, prepared.table.typed[rows])
    workshop = Workshop(
        encoder.inputs(prepared.table.typed, options.model is None), encoder.kinds, truth, options.resample
    )
    if options.model is None:
        folds = portfolio.folds_for(layout, len(encoder.owners), truth, clock)
    else:  # small tables need every row for validation; for large ones, one part is evidence enough
        work = work_in(truth, rows)
        folds = k_fold(layout, 4 if 50_000 < work <= 100_000 else 5, truth.seed, 1 if work > 100_000 else None)
    if not folds:
        raise cannot_split(prepared.roles, layout)
    bench = Bench(truth, prepared.layout, [(rows[training], rows[validation]) for training, validation in folds])
    probe = Probe.run(workshop.inputs.X, encoder.is_category, encoder.owners, truth, bench.folds[-1][0])
    return encoder, Job(workshop, bench, rows, prepared.test, encoder.owners, probe, clock, notes)


def _score(
    job: Job, found: Found, names: list[str], alone: tuple[int, Floats], threshold: float | None, has_spare_rows: bool
) -> Results:
    held_out, validation = replace(job.bench.truth.take(job.test), threshold=threshold), job.bench.validation
    predicted, (best_column, of_column), constant = found.of_test, alone, baselines.constant(job, len(job.test))
    gains = held_out.gains(
        over_constant=(constant, predicted),
        column_over_constant=(constant, of_column),
        from_moved_constant=(constant, held_out.constant()),
        over_one_column=(of_column, predicted),
    )
    over_one_column = gains.pop("over_one_column")
    evidence = Evidence(
        n_test=len(job.test),
        n_test_units=len(np.unique(held_out.units)),
        over_constant_in_validation=validation.gain(baselines.constant(job, len(validation.y)), found.of_validation),
        best_column=names[best_column],
        column_order=rank_correlation(held_out, of_column),
        from_capacity=found.from_capacity,
        from_rows=found.from_rows,
        from_boosting=found.from_boosting,
        is_portfolio=bool(found.leaderboard),
        has_spare_rows=has_spare_rows,
        was_cut_short=found.was_cut_short,
        has_one_class=bool(held_out.classes and np.ptp(held_out.y) == 0),
        **gains,
    )
    evaluation = evaluate(held_out, predicted)
    score = _widened(evaluation.score, job, replace(validation, threshold=threshold), found)
    evaluation = replace(evaluation, score=score, metrics=evaluation.metrics | {evaluation.metric: score})
    statistics = {"constant": constant, "one_column": of_column}
    scores = held_out.estimate({name: held_out.statistic(held_out.metric, own) for name, own in statistics.items()})
    return Results(evaluation, scores, over_one_column, evidence, found, names, len(job.bench.folds), threshold)


def _widened(score: Estimate, job: Job, validation: Truth, found: Found) -> Estimate:
    """The test rows' own interval, stretched for what they cannot show.

    They may happen to lack the rare, large errors that the more numerous validation rows have. And where they join
    the saved model, it is better than the scored one, by as much as the learning curve allows.
    """
    low, high, is_loss = score.low, score.high, validation.metric in ("log_loss", "rmse", "mae")
    is_alike = job.bench.layout.time is None and job.test[0] < job.bench.layout.n_rows
    statistics = {"score": validation.statistic(validation.metric, found.of_validation)}
    if is_alike and len(validation.y) > len(job.test) and (other := validation.estimate(statistics).get("score")):
        stretch = math.sqrt(len(validation.y) / len(job.test))
        if is_loss:
            high = max(high, other.value, score.value + stretch * (other.high - other.value))
        else:
            low = min(low, other.value, max(score.value - stretch * (other.value - other.low), min(low, 0)))
    if found.has_test_rows:
        left = (1 - min(max(found.from_rows.high, 0), 0.6)) ** math.log2(1 + len(job.test) / len(job.development))
        low, high = (low * left, high) if is_loss else (low, 1 - (1 - high) * left)
    return Estimate(score.value, low, high)
