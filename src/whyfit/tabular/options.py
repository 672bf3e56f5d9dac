"""The options of a run, checked; and the run as a line that repeats it."""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl

from whyfit.core.clock import now
from whyfit.core.errors import InputError, check_choice, check_whole
from whyfit.core.metrics import METRICS
from whyfit.data.cells import as_list
from whyfit.features import resampling
from whyfit.tabular.thresholds import Aim

Search = Literal["bayes", "random", "grid", "evolution"]
Selection = Literal["forward", "backward", "rfe", "l1"]

_METRIC_NAMES = {"auc": "roc_auc", "logloss": "log_loss", "pr_auc": "average_precision"}


@dataclass(frozen=True)
class Options:
    call: str  # that repeats the run
    metric: str | None
    budget: float | None
    seed: int
    model: str | None = None
    search: Search = "bayes"
    select: Selection | None = None
    aim: Aim = field(default_factory=Aim)
    resample: resampling.Method | None = None
    unlabelled: pl.DataFrame | None = None
    coverage: float = 0.9
    pca: float | None = None  # an int is a count of components, and a float a share of the variance
    is_foreign: bool = False  # the run is `diagnose`'s
    started: float = field(default_factory=now)

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_choice("search", self.search, get_args(Search))
        check_choice("selection", self.select, get_args(Selection))
        check_choice("resampling", self.resample, get_args(resampling.Method))
        check_whole("The seed", self.seed, 0)
        if self.budget is not None and not (isinstance(self.budget, Real) and 0 < self.budget < 1e7):
            raise InputError(f"The budget must be a number of seconds above 0, not {self.budget!r}.")
        if not (isinstance(self.coverage, Real) and 0 < self.coverage < 1):
            raise InputError(f"The coverage must be a share between 0 and 1, not {self.coverage!r}.")

    def spelled(self, option: str, value: str | list[str]) -> str:
        """As the user would add it to the run."""
        return (
            f"{option}={value!r}"
            if self.is_foreign
            else " ".join(f"--{option} {shlex.quote(each)}" for each in as_list(value))
        )


def metric_named(name: str | None) -> str | None:
    return name and _METRIC_NAMES.get(name.lower(), name.lower())


def as_call(function: Any, first: str, given: Mapping[str, Any]) -> str:
    """A call of `function` with those of its keywords that are not at their defaults; for a file, `train`'s command.

    Files are named without their folders, since reports are shared.
    """
    defaults, kept = function.__kwdefaults__, dict[str, Any]()
    for name, value in ({**given, **given["reading"]} | {"reading": None}).items():
        if name in ("data", "test", "unlabelled") and value is not None:
            kept[name] = Path(value).name if isinstance(value, str | os.PathLike) else _Name(name)
        elif name != "estimator" and not (value is None or (isinstance(value, Collection) and not len(value))):
            kept |= {} if isinstance(value, str | Real) and value == defaults.get(name) else {name: value}
    data = kept.pop("data", None)
    if first or not isinstance(data, str):
        keywords = (f"{name}={value!r}" for name, value in kept.items())
        return f"whyfit.{function.__name__}({', '.join([*filter(None, [first]), repr(data), *keywords])})"
    words = ["whyfit", function.__name__, data]
    for name, value in kept.items():
        values = [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else value
        for each in values if isinstance(values, list | tuple) else [values]:
            words += [f"--{'no-' * (each is False)}{name.replace('_', '-')}", *[str(each)] * (name != "header")]
    return shlex.join(words)


@dataclass(frozen=True, repr=False)
class _Name:
    """Stands for a table in memory."""

    name: str

    def __repr__(self) -> str:
        return self.name
