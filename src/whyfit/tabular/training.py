"""`train`: from a user's table and options to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, get_args

from whyfit.core.clock import now, set_aside
from whyfit.core.errors import InputError, check_choice
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data import schema
from whyfit.data.cells import Reading, as_list
from whyfit.data.reading import read_cells
from whyfit.features import resampling
from whyfit.features.components import count_or_share
from whyfit.tabular.families import FAMILIES
from whyfit.tabular.fitting import fit_and_diagnose
from whyfit.tabular.labels import LabelsModel
from whyfit.tabular.model import TableModel
from whyfit.tabular.options import Options, Search, Selection, as_call, metric_named
from whyfit.tabular.preparing import Roles, prepare
from whyfit.tabular.target import Task
from whyfit.tabular.thresholds import Aim


def train(
    data: Any,
    target: str | Sequence[str],
    *,
    task: Task | None = None,
    metric: str | None = None,
    drop: Sequence[str] | str = (),
    type: Mapping[str, str] | None = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    test: Any = None,
    baseline: str | float | None = None,
    sensitive: Sequence[str] | str = (),
    model: str | None = None,
    budget: float | None = None,
    search: Search = "bayes",
    select: Selection | None = None,
    pca: float | str | None = None,
    miss_cost: float | None = None,
    alarm_cost: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    resample: resampling.Method | None = None,
    unlabelled: Any = None,
    coverage: float = 0.9,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> TableModel | LabelsModel:
    """Train a model to predict the column `target`, or several, and diagnose it.

    `data`, `test` and `unlabelled` are paths, Polars or pandas frames, or lists of dicts. The keywords are the
    options of `whyfit train`, described in `docs/tables.md` and `docs/portfolio.md`.
    """
    call, aim = as_call(train, "", locals()), Aim(miss_cost, alarm_cost, min_precision, min_recall)
    options = Options(call, metric_named(metric), budget, seed, model, search, select, aim, resample, None, coverage)
    check_choice("task", task, get_args(Task))
    check_choice("model", model, ["boosting", *FAMILIES])
    if model and (budget or unlabelled is not None or (resample and model == "boosting")):
        option = "--budget" if budget else "--resample" if unlabelled is None else "--unlabelled"
        raise InputError(f"{option} is for the portfolio, and does not go with --model {model}.")
    if resample:
        resampling.check_available(resample)
    started, budget = options.started, budget and max(budget - set_aside.get(), 0.01)
    options = replace(options, budget=budget, pca=None if pca is None else count_or_share("--pca", pca))

    targets, dropped, first_notes = as_list(target), as_list(drop), Notes()
    if baseline is not None and len(targets) > 1:
        raise InputError("--baseline is for one target at a time.")
    with stage("Reading the table"):
        data, test, unlabelled = (
            each if each is None else read_cells(each, reading, first_notes) for each in (data, test, unlabelled)
        )
    if data is None or not targets or len({*map(data.find, targets)}) < len(targets):
        raise InputError("Training needs a table, and one or more different targets.")
    models = list[TableModel]()
    for position, name in enumerate(targets):
        notes, others = Notes(list(first_notes.messages)), targets[:position] + targets[position + 1 :]
        if len(targets) > 1:  # each gets its share of the time that is left; after Ctrl-C, next to none
            left = budget and max(started + budget - now(), 0.01) / (len(targets) - position)
            is_hurried = any(each.was_interrupted for each in models)
            options = replace(options, budget=0.01 if is_hurried else left, started=now())
        with stage("Reading the table"):
            roles = Roles(name, weight, group, time, dropped + others, type, baseline, as_list(sensitive))
            prepared = prepare(data, roles, task, test, seed, reading, notes)
        if unlabelled is not None:
            options = replace(options, unlabelled=schema.apply(prepared.columns, unlabelled, reading, notes))
        models.append(fit_and_diagnose(prepared, options, notes))
    return LabelsModel(tuple(models)) if len(models) > 1 else models[0]
