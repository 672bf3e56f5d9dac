"""`train`: from a user's table and options to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Unpack, get_args

from whyfit.core.clock import now
from whyfit.core.errors import InputError, unknown
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data import schema
from whyfit.data.cells import Reading
from whyfit.data.reading import read_cells
from whyfit.features import resampling
from whyfit.tabular.families import FAMILIES
from whyfit.tabular.fitting import Options, fit_and_diagnose
from whyfit.tabular.labels import LabelsModel
from whyfit.tabular.model import TableModel
from whyfit.tabular.portfolio.tuning import Search
from whyfit.tabular.preparing import Roles, prepare
from whyfit.tabular.selection import Selection
from whyfit.tabular.target import Task
from whyfit.tabular.thresholds import Aim

_METRIC_NAMES = {"auc": "roc_auc", "logloss": "log_loss", "pr_auc": "average_precision"}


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
    model: str | None = None,
    budget: float | None = None,
    search: Search = "bayes",
    select: Selection | None = None,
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
    started, metric = now(), metric and _METRIC_NAMES.get(metric.lower(), metric.lower())
    for what, value, choices in [
        ("task", task, get_args(Task)),
        ("metric", metric, METRICS),
        ("model", model, ["boosting", *FAMILIES]),
        ("search", search, get_args(Search)),
        ("selection", select, get_args(Selection)),
        ("resampling", resample, get_args(resampling.Method)),
    ]:
        if value is not None and value not in choices:
            raise unknown(what, value, choices)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    if budget is not None and not (isinstance(budget, Real) and 0 < budget < 1e7):
        raise InputError(f"The budget must be a number of seconds above 0, not {budget!r}.")
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise InputError(f"The coverage must be a share between 0 and 1, not {coverage!r}.")
    if model and (budget or unlabelled is not None or (resample and model == "boosting")):
        option = "--budget" if budget else "--resample" if unlabelled is None else "--unlabelled"
        raise InputError(f"{option} is for the portfolio, and does not go with --model {model}.")
    if resample:
        resampling.check_available(resample)
    aim = Aim(miss_cost, alarm_cost, min_precision, min_recall)
    options = Options(metric, model, budget, search, select, aim, resample, None, coverage, int(seed), started)

    targets = [target] if isinstance(target, str) else list(target)
    dropped, first_notes = [drop] if isinstance(drop, str) else list(drop or ()), Notes()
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
            roles = Roles(name, weight, group, time, dropped + others, type)
            prepared = prepare(data, roles, task, test, seed, reading, notes)
        if unlabelled is not None:
            options = replace(options, unlabelled=schema.apply(prepared.columns, unlabelled, reading, notes))
        models.append(fit_and_diagnose(prepared, options, notes))
    return LabelsModel(tuple(models)) if len(models) > 1 else models[0]
