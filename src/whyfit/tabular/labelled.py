"""Rows that come with their targets, weights and groups: for training, for a test file and for `evaluate`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, schema
from whyfit.data.categories import UNKNOWN
from whyfit.data.cells import Cells, Reading
from whyfit.data.copies import units_of
from whyfit.data.schema import Column
from whyfit.tabular.target import Target


class Labelled(NamedTuple):
    """The rows that have a target and some weight."""

    typed: pl.DataFrame
    y: Floats
    weight: Floats
    units: Ints  # copies of a row, and rows of a group, share one
    rows: Ints  # their positions in the source
    groups: pl.Series | None


def read(
    cells: Cells,
    target: Target,
    columns: Sequence[Column],
    weight: str | None,
    group: str | None,
    reading: Reading,
    notes: Notes,
) -> Labelled:
    """New rows, under a schema that training has settled."""
    name = target.column.name
    if cells.match([name]) == [None]:
        raise InputError(f"{cells.name} has no column {name!r} with the true values to score against.")
    y = targets(cells, target, reading, notes)
    found = {name: cells.match([name])[0] for name in (weight, group) if name}
    for absent in (name for name in found if not found[name]):
        effect = "all rows count alike" if absent == weight else "its rows are taken as independent"
        notes.add(f"{cells.name} has no column {absent!r}, so {effect}.")
    weight, group = (found.get(name or "") for name in (weight, group))
    return select(cells, schema.apply(columns, cells, reading, notes), y, weight, group, reading, notes)


def targets(cells: Cells, target: Target, reading: Reading, notes: Notes) -> Floats:
    """NaN where a row has none."""
    written = schema.apply([target.column], cells, reading, notes).to_series()
    y, name = target.encode(written), target.column.name
    if target.labels and np.count_nonzero(y == UNKNOWN) > np.count_nonzero(y >= 0):
        raise InputError(
            f"Most labels in {name!r}, such as {written[int(np.argmax(y == UNKNOWN))]!r}, are not among the "
            f"model's classes: {listing(target.names)}."
        )
    if target.labels and (unknown := np.flatnonzero(y == UNKNOWN)).size:
        notes.add(
            f"Found {counted(len(unknown), 'row')} with a label that training did not have, first in "
            f"{cells.place(int(unknown[0]))}; counted as wrongly predicted.",
            written[int(unknown[0])],
        )
    return y


def select(
    cells: Cells,
    typed: pl.DataFrame,
    y: Floats,
    weight: str | None,
    group: str | None,
    reading: Reading,
    notes: Notes,
) -> Labelled:
    """Leave out, and count, the rows of `typed` without a target or a weight."""
    is_kept = _leave_out(cells, np.ones(len(y), bool), np.isnan(y), "without a target", notes)
    if not is_kept.any():
        raise InputError(f"{cells.name} has no row with a target.")
    weights = np.ones(len(y)) if weight is None else _weights(cells, cells.find(weight), is_kept, reading, notes)
    rows = np.flatnonzero(_leave_out(cells, is_kept, weights == 0, "with a weight of zero", notes))
    groups = None if group is None else categories.as_text(cells.frame[cells.find(group)].gather(rows))
    typed = typed if len(rows) == len(y) else typed[rows]
    return Labelled(typed, y[rows], weights[rows], units_of(typed, y[rows], numbered(groups)), rows, groups)


def _leave_out(cells: Cells, is_kept: Mask, is_unfit: Mask, why: str, notes: Notes) -> Mask:
    if len(rows := np.flatnonzero(is_kept & is_unfit)):
        notes.add(f"Left out {counted(len(rows), 'row')} {why}, first in {cells.place(int(rows[0]))}.")
    return is_kept & ~is_unfit


def _weights(cells: Cells, name: str, is_needed: Mask, reading: Reading, notes: Notes) -> Floats:
    typed = schema.infer(cells.only([name]), reading, notes, {name: "number"})[1]
    weight = typed.to_series().cast(pl.Float64).to_numpy()
    if (is_bad := is_needed & ~(np.isfinite(weight) & (weight >= 0))).any():
        place = cells.place(int(is_bad.argmax()))
        raise InputError(f"The weight in {name!r}, {place}, is missing, negative or infinite.")
    if not weight[is_needed].any():
        raise InputError(f"Every weight in {name!r} is zero.")
    return np.asarray(weight)


def numbered(groups: pl.Series | None) -> Ints | None:
    """A number for each group; a row without one is a group of its own."""
    if groups is None:
        return None
    names = categories.merge_spellings(groups)[0]
    ranks = names.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.where(ranks > 0, ranks, len(ranks) + 1 + np.arange(len(ranks)))
