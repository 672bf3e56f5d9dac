"""Training: choose a booster's size on validation rows, refit it, and only then look at the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Unpack, get_args

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, unknown
from whyfit.core.intervals import Estimate
from whyfit.core.losses import from_raw
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.cells import Reading
from whyfit.data.splits import k_fold, split
from whyfit.diagnosis import trials
from whyfit.diagnosis.evaluation import evaluate
from whyfit.diagnosis.trials import Bench, Trial
from whyfit.diagnosis.truth import Truth
from whyfit.diagnosis.verdict import Evidence, rank_correlation
from whyfit.features.encoding import Encoder
from whyfit.report.diagnosis import Curve
from whyfit.tabular.bands import Bands
from whyfit.tabular.model import TableModel
from whyfit.tabular.preparing import Prepared, Roles, cannot_split, prepare
from whyfit.tabular.recipe import BoostingRecipe, Fitted, work_in
from whyfit.tabular.reporting import Results, write_up
from whyfit.tabular.target import Task

MODELS = ("boosting",)

_COLUMNS_TRIED_ALONE = 8
_METRIC_NAMES = {"auc": "roc_auc", "logloss": "log_loss", "pr_auc": "average_precision"}

BoostingTrial = Trial[BoostingRecipe]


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
    for what, value, choices in [("task", task, get_args(Task)), ("model", model, MODELS)]:
        if value is not None and value not in choices:
            raise unknown(what, value, choices)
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
    return _train(prepared, _truth(prepared, metric, int(seed)), notes)


def _truth(prepared: Prepared, metric: str | None, seed: int) -> Truth:
    target, table = prepared.target, prepared.table
    metric = metric or ("log_loss" if target.labels else "rmse")
    if METRICS[metric].for_classes != bool(target.labels):
        found = "classes" if target.labels else "numbers"
        raise InputError(f"{metric} is no metric for {found}, which {target.column.name!r} holds. See --task.")
    if metric in ("roc_auc", "average_precision", "r2") and np.ptp(table.y[prepared.test]) == 0:
        raise InputError(f"All test rows have the same target, so {metric} has no value. Choose another --metric.")
    return Truth(table.y, table.weight, table.units, target.names, target.positive, metric, seed)


def _train(prepared: Prepared, truth: Truth, notes: Notes) -> TableModel:
    development, test = prepared.development, prepared.test
    encoder = Encoder.fit(prepared.columns, prepared.table.typed[development])
    bench = Bench(truth, prepared.layout, _folds(prepared, truth))
    with stage("Binning"):
        start = BoostingRecipe.plan(encoder.transform(prepared.table.typed), encoder.is_category, truth, development)
    with stage("Choosing the trees' size") as on_fold:
        by_size, best = trials.climb(bench, start, on_fold)
    with stage("Trying fewer rows", 3 * len(bench.folds)) as on_fold:
        by_rows, from_rows = trials.by_rows(bench, best, on_fold)
    n_rounds = _rounds_for_all_rows(best)
    with stage("Training on all rows", n_rounds) as on_round:
        final = best.recipe.refit(development, n_rounds, on_round)
    with stage("Scoring"):
        shares = np.bincount(encoder.owners, final.booster.gain_by_column()).astype(np.float64)
        best_column, alone = encoder.columns[0].name, final
        if len(encoder.columns) > 1:
            best_column, alone = _best_alone(bench, best.recipe, encoder, shares, development)
        constant = best.recipe.refit(development, 0)
        held_out, predicted = truth.take(test), final(test)
        baselines = {"constant": constant(test), "one_column": alone(test)}
        validation_rows = np.concatenate([rows for _, rows in bench.folds])
        evidence = Evidence(
            n_test=len(test),
            n_test_units=len(np.unique(held_out.units)),
            over_constant=held_out.gain(baselines["constant"], predicted),
            over_constant_in_validation=bench.validation.gain(constant(validation_rows), best.predicted),
            best_column=best_column,
            column_over_constant=held_out.gain(baselines["constant"], baselines["one_column"]),
            column_order=rank_correlation(held_out, baselines["one_column"]),
            from_moved_constant=held_out.gain(baselines["constant"], held_out.constant()),
            from_capacity=_gain_from_capacity(bench, by_size, best),
            from_rows=from_rows,
        )
        results = Results(
            evaluation=evaluate(held_out, predicted),
            baselines=held_out.estimate({name: held_out.statistic(truth.metric, p) for name, p in baselines.items()}),
            over_one_column=held_out.gain(baselines["one_column"], predicted),
            evidence=evidence,
            curves={
                "rows": by_rows,
                "leaves": trials.curve(bench, [trial.recipe.n_leaves for trial in by_size], by_size),
                "rounds": _by_rounds(bench, best.predictors[0]),
            },
            shares=shares / (shares.sum() or 1.0),
            n_folds=len(bench.folds),
            n_leaves=best.recipe.n_leaves,
            n_rounds=n_rounds,
        )
    bands = None if truth.classes else Bands.fit(bench.validation.y, best.predicted)
    diagnosis = write_up(prepared, truth, results, notes)
    return TableModel(
        prepared.target, encoder, final.booster, bands, prepared.roles.weight, prepared.roles.group, diagnosis
    )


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


def _rounds_for_all_rows(trial: BoostingTrial) -> int:
    """A tenth more than was best over all folds, since there will be a quarter more rows.

    Each fold's own best round follows that fold's noise, and is seldom 0 even where there is nothing to learn.
    """
    curves = [fitted.booster.validation_loss for fitted in trial.predictors]
    longest = max(map(len, curves))
    pooled = np.sum([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], axis=0)
    return round(1.1 * int(pooled.argmin()))


def _gain_from_capacity(bench: Bench, by_size: list[BoostingTrial], best: BoostingTrial) -> Estimate:
    """What the next size gained; or, where the model hit its limit in size or in rounds, what the last step did."""
    position = next(position for position, trial in enumerate(by_size) if trial is best)
    gains = [bench.gain(*by_size[min(position, len(by_size) - 2) :][:2])]
    if _rounds_for_all_rows(best) >= best.recipe.max_rounds:
        halfway = [
            _staged(fitted, rows, [fitted.booster.n_rounds // 2])[0]
            for fitted, (_, rows) in zip(best.predictors, bench.folds, strict=True)
        ]
        gains.append(bench.validation.gain(np.concatenate(halfway), best.predicted))
    return max(gains, key=lambda gain: gain.value)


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
    return encoder.columns[winner].name, trial.recipe.refit(development, _rounds_for_all_rows(trial))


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
