"""Running a model's kernels before any client waits for them, and compiling them ahead for an image."""

import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

import whyfit
from whyfit.core.actions import Action, Actor
from whyfit.core.notes import Notes
from whyfit.serving.versions import Folder


def warm(model: Actor) -> dict[str, float]:
    """Answer each action's examples. Returns the seconds that each then takes for one row."""
    seconds = {}
    for name, action in model.actions.items():
        for position in range(len(action.examples)):
            _timed(action, position)
        seconds[name] = min(_timed(action, 0) for _ in range(3))
    return seconds


def compile_ahead(paths: Sequence[Path]) -> int:
    """For these files and folders of versions, or else for training and serving every kind. Returns how many models."""
    logger = logging.getLogger("whyfit")
    logger.addFilter(is_heard := lambda record: record.module != "notes")  # they would be about a generated table
    try:
        return sum(bool(warm(model)) for model in (_models_in(paths) if paths else _models_of_every_kind()))
    finally:
        logger.removeFilter(is_heard)


def _timed(action: Action, position: int) -> float:
    request, started = action.request.model_validate(action.examples[position]), time.perf_counter()
    action.answer(request, Notes(is_silent=True))
    return time.perf_counter() - started


def _models_in(paths: Sequence[Path]) -> Iterator[Actor]:
    for folder in map(Folder, paths):
        if folder.path.is_dir():
            yield from (folder.load(version.number) for version in folder.index().versions)
        else:
            yield whyfit.load(folder.path)


def _models_of_every_kind() -> Iterator[Actor]:
    """Small ones, from a generated table with a column of each kind."""
    from whyfit.tabular.families import FAMILIES

    random, n_rows = np.random.default_rng(0), 600
    x, z, noise = random.normal(size=(3, n_rows))
    words = random.choice(["a", "slow", "and", "late", "parcel", "came", "today", "in", "fine", "shape"], (n_rows, 8))
    y = x * z + x + (words == "late").sum(axis=1) + noise / 2
    table = pl.DataFrame({"x": x, "z": z, "kind": random.choice([*"abc"], n_rows), "text": [*map(" ".join, words)]})
    targets = {"regression": [y], "classification": [y > 1, np.digitize(y, [0, 1.5])]}
    for name, task in [(None, None), ("boosting", None), *((name, own.task) for name, own in FAMILIES.items())]:
        for target in targets[task] if task else [*targets["regression"], *targets["classification"]]:
            yield whyfit.train(table.with_columns(y=target), "y", model=name)
