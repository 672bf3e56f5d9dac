"""`states`: from a user's table to a model of its regimes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, check_whole
from whyfit.core.progress import stage
from whyfit.data.cells import Reading
from whyfit.diagnosis.drift.profile import Profile
from whyfit.explore.model import Usual
from whyfit.explore.source import Source
from whyfit.explore.states.chain import lattice, misfits_of, steps_worth_one
from whyfit.explore.states.columns import GROUP, TIME, in_order
from whyfit.explore.states.model import StateModel
from whyfit.explore.states.order import Steps
from whyfit.explore.states.reporting import diagnose
from whyfit.explore.states.signals import Signals
from whyfit.explore.states.study import Study
from whyfit.learners.markov import chains

_MOST_STATES, _FEWEST_ROWS, _ROWS_PER_STATE = 30, 10, 3
_LATEST_CELLS, _LATEST_ROWS = 1_000_000, 100_000
_CAUTION = 1.5  # a sum of autocorrelations is a rough estimate, and tends to be too low


def states(
    data: Any,
    *,
    k: int | None = None,
    time: str | None = None,
    group: str | None = None,
    drop: Sequence[str] | str = (),
    type: Mapping[str, str] | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> StateModel:
    """Find the hidden regimes of a sequence of rows, describe them, and say whether they are real.

    `data` is a path, a Polars or pandas frame, or a list of dicts. The keywords are the options of `whyfit states`,
    described in `docs/states.md`.
    """
    if k is not None:
        check_whole("--k", k, 2)
        if (k := int(k)) > _MOST_STATES:
            raise InputError(f"--k is at most {_MOST_STATES}. For more, use the models in whyfit.learners.")
    source = Source.read(data, "find states in", drop, type, seed, reading, {TIME: time, GROUP: group})
    if time is not None and group is not None and source.cells.find(time) == source.cells.find(group):
        raise InputError(f"--time and --group both name {time!r}. Give each its own column.")
    if len(source.X) < (fewest := max(_FEWEST_ROWS, _ROWS_PER_STATE * (k or 0))):
        what = f"{k} states need" if k else "states need"
        raise InputError(f"Too few rows: {source.cells.name} has {len(source.X)}, and {what} at least {fewest}.")
    kinds = {source.cells.find(name): kind for name, kind in (type or {}).items()}
    source, order, steps = in_order(source, time, group, kinds)
    with blas.one_thread():
        signals = Signals.fit(source.X, source.encoder)
        values = signals.apply(source.X)
        study = Study.run(signals, values, steps, k, source.seed)
        with stage("Describing the states"):
            chain, latest = study.final.chain, steps.only(np.arange(len(steps)) >= len(steps) - _LATEST_ROWS)
            misfits, path = misfits_of(chain, values, steps)
            chances = chains.forward_backward(*lattice(chain, values, latest)).nodes[-1]
            _note(source, signals, study)
            diagnosis = diagnose(source, order, steps, study, path, chances, k is not None)
            usual = Usual.of(misfits, path, chain.n_states)
            worth_one = steps_worth_one((misfits[-_LATEST_ROWS:, None] > usual.limit).astype(float))
            usual, profile = replace(usual, n_rows=len(path) / worth_one), _profile(source, values, steps, path)
    return StateModel(source.encoder, profile, usual, diagnosis, order, signals, chain, study.final.shares, worth_one)


def _profile(source: Source, values: Floats, steps: Steps, path: Ints) -> Profile:
    """Its rows are worth as much as those of the slowest state or column."""
    latest = slice(-min(_LATEST_ROWS, _LATEST_CELLS // values.shape[1] + 1_000), None)
    size = steps_worth_one(np.column_stack([values[steps.rows[latest]], path[latest, None] == np.unique(path)]))
    profile, size = source.profile(), 1 + _CAUTION * (size - 1)
    return replace(profile, n_rows=min(profile.n_rows, len(steps) / size), group_size=size)


def _note(source: Source, signals: Signals, study: Study) -> None:
    if all(feature.column.name in feature.levels for feature in source.encoder.features):
        source.notes.add("The first line was taken for a header, but looks like a row. If it is one, give --no-header.")
    if signals.projection:
        used = f"their first {signals.n_numbers} principal components were used"
        source.notes.add(f"There are {len(signals.numbers):,} columns of numbers, so {used}.")
    if (n_tried := study.trials[0].n_steps) < len(source.X):
        source.notes.add(
            f"Chose and scored the states on {n_tried:,} of the {len(source.X):,} rows, in evenly spaced stretches, "
            f"and fitted them on {study.final.n_steps:,}."
        )
