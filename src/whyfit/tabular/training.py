"""Training: choose a model's size on validation rows, refit it, and only then look at the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Unpack, get_args

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, unknown
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.cells import Reading
from whyfit.data.splits import k_fold, split
from whyfit.diagnosis.evaluation import evaluate
from whyfit.diagnosis.trials import Bench
from whyfit.diagnosis.truth import Truth
from whyfit.diagnosis.verdict import Evidence, rank_correlation
from whyfit.features.encoding import Encoder
from whyfit.tabular import boosted
from whyfit.tabular.bands import Bands
from whyfit.tabular.model import TableModel
from whyfit.tabular.preparing import Prepared, Roles, cannot_split, prepare
from whyfit.tabular.recipe import BoostingRecipe, Fitted, work_in
from whyfit.tabular.reporting import Results, write_up
from whyfit.tabular.target import Task

if TYPE_CHECKING:
    from whyfit.tabular.families import Family

_COLUMNS_TRIED_ALONE = 8
_METRIC_NAMES = {"auc": "roc_auc", "logloss": "log_loss", "pr_auc": "average_precision"}


def train(
    data: Any,
    target: str,
    *,
    task: Task | None = None,
    metric: str | None = None,
    drop: Sequence[str] | str = (),
    type: Mapping[str, str] | None = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    test: Any = None,
    model: str = "boosting",
    seed: int = 0,
    **reading: Unpack[Reading],
) -> TableModel:
    """Train a model to predict the column `target`, and diagnose it.

    `data` and `test` are paths, Polars or pandas frames, or lists of dicts. The keywords are the options of
    `whyfit train`, described in `docs/tables.md`.
    """
    if task not in (None, *get_args(Task)):
        raise unknown("task", task, get_args(Task))
    family = _family(model)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    metric = metric and _METRIC_NAMES.get(metric.lower(), metric.lower())
    if metric is not None and metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    roles, notes = (
        Roles(target, weight, group, time, [drop] if isinstance(drop, str) else drop or (), type),
        Notes(),
    )
    with stage("Reading the table"):
        prepared = prepare(data, roles, task, test, seed, reading, notes)
    if family is not None:
        prepared = _suited(prepared, model, family, int(seed), notes)
    return _train(prepared, _truth(prepared, metric, int(seed)), family, notes)


def _truth(prepared: Prepared, metric: str | None, seed: int) -> Truth:
    target, table = prepared.target, prepared.table
    metric = metric or ("log_loss" if target.labels else "rmse")
    if METRICS[metric].for_classes != bool(target.labels):
        found = "classes" if target.labels else "numbers"
        raise InputError(f"{metric} is no metric for {found}, which {target.column.name!r} holds. See --task.")
    if metric in ("roc_auc", "average_precision", "r2") and np.ptp(table.y[prepared.test]) == 0:
        raise InputError(f"All test rows have the same target, so {metric} has no value. Choose another --metric.")
    return Truth(table.y, table.weight, table.units, target.names, target.positive, metric, seed)


def _family(name: str) -> "Family | None":
    """None for boosting, which then need not wait for the other learners' imports."""
    if name == "boosting":
        return None
    from whyfit.tabular.families import FAMILIES

    if name not in FAMILIES:
        raise unknown("model", name, ["boosting", *FAMILIES])
    return FAMILIES[name]


def _suited(prepared: Prepared, name: str, family: "Family", seed: int, notes: Notes) -> Prepared:
    """The table as this family can take it."""
    task, rows = "classification" if prepared.target.labels else "regression", prepared.development
    if family.task not in (None, task):
        raise InputError(f"--model {name} is for {family.task}, but {prepared.roles.target!r} is a {task}. See --task.")
    if family.most_rows is None:
        return prepared
    notes.add(f"A model of {name} holds training rows, and so does its file.")
    if len(rows) > family.most_rows:
        share, layout = family.most_rows / len(rows), replace(prepared.layout.take(rows), time=None, units=None)
        rows = rows[split(layout, [share, 1 - share], seed)[0]]
        notes.add(f"Trained on {len(rows):,} of the {layout.n_rows:,} training rows, as {name} is slow on more.")
    return replace(prepared, development=rows)


def _train(prepared: Prepared, truth: Truth, family: "Family | None", notes: Notes) -> TableModel:
    development, test = prepared.development, prepared.test
    by_name = sorted(prepared.columns, key=lambda column: column.name.casefold())  # the file's order changes nothing
    encoder = Encoder.fit(by_name, prepared.table.typed[development])
    bench = Bench(truth, prepared.layout, _folds(prepared, truth))
    with stage("Binning"):
        start = BoostingRecipe.plan(encoder.transform(prepared.table.typed), encoder.is_category, truth, development)
    if family is None:
        found = boosted.search(bench, start, encoder, development)
    else:
        from whyfit.tabular import single

        found = single.search(family, bench, start, encoder, development)
    with stage("Scoring"):
        held_out, predicted = truth.take(test), found.model.predict(start.X[test])
        best_column, alone = encoder.columns[0].name, predicted
        if len(encoder.columns) > 1:
            best_column, fitted = _best_alone(bench, found.boosted.recipe, encoder, found.gains, development)
            alone = fitted(test)
        constant = start.refit(development, 0)
        baselines = {"constant": constant(test), "one_column": alone}
        validation_rows = np.concatenate([rows for _, rows in bench.folds])
        evidence = Evidence(
            n_test=len(test),
            n_test_units=len(np.unique(held_out.units)),
            over_constant=held_out.gain(baselines["constant"], predicted),
            over_constant_in_validation=bench.validation.gain(constant(validation_rows), found.best.predicted),
            best_column=best_column,
            column_over_constant=held_out.gain(baselines["constant"], alone),
            column_order=rank_correlation(held_out, alone),
            from_moved_constant=held_out.gain(baselines["constant"], held_out.constant()),
            from_capacity=found.from_capacity,
            from_rows=found.from_rows,
            from_boosting=found.from_boosting,
        )
        results = Results(
            evaluation=evaluate(held_out, predicted),
            baselines=held_out.estimate({name: held_out.statistic(truth.metric, p) for name, p in baselines.items()}),
            over_one_column=held_out.gain(alone, predicted),
            evidence=evidence,
            found=found,
            names=[column.name for column in encoder.columns],
            n_folds=len(bench.folds),
        )
    bands = None if truth.classes else Bands.fit(bench.validation.y, found.best.predicted)
    diagnosis = write_up(prepared, truth, results, notes)
    roles = prepared.roles
    return TableModel(prepared.target, encoder, found.model, found.title, bands, roles.weight, roles.group, diagnosis)


def _folds(prepared: Prepared, truth: Truth) -> list[tuple[Ints, Ints]]:
    """Small tables need every row for validation; for large ones, one fifth is evidence enough."""
    rows, work = prepared.development, work_in(truth, prepared.development)
    layout = prepared.layout.take(rows)
    if work <= 100_000:
        folds = k_fold(layout, 5 if work <= 50_000 else 4, truth.seed)
    else:
        training, validation = split(layout, [0.8, 0.2], truth.seed)
        folds = [(training, validation)] if len(training) and len(validation) else []
    if not folds:
        raise cannot_split(prepared.roles, layout)
    return [(rows[training], rows[validation]) for training, validation in folds]


def _best_alone(
    bench: Bench, recipe: BoostingRecipe, encoder: Encoder, shares: Floats, development: Ints
) -> tuple[str, Fitted]:
    """Of the columns that the model leans on most, the one that does best alone, and its model."""
    one_fold = replace(bench, folds=bench.folds[:1])
    candidates = np.argsort(-shares, kind="stable")[:_COLUMNS_TRIED_ALONE].tolist()

    def alone(owner: int) -> BoostingRecipe:
        return recipe.on_columns(np.flatnonzero(encoder.owners == owner), development)

    losses = threads.each(lambda owner: one_fold.run(replace(alone(owner), learning_rate=0.3)).loss, candidates)
    winner = candidates[int(np.argmin(losses))]
    trial = one_fold.run(alone(winner))
    return encoder.columns[winner].name, trial.recipe.refit(development, boosted.rounds_for_all_rows(trial))
