"""Which of a table's columns put it in order, and which are left for the states to explain."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError, counted, listing
from whyfit.data.converting import Style
from whyfit.data.schema import Column
from whyfit.explore.source import Source
from whyfit.explore.states.order import Order, Steps, arranged

TIME, GROUP = "the time", "the groups"

_LOOKED_AT, _FEWEST_TICKS = 50_000, 20
_NEARLY_ALL, _MOST_UNEVEN = 0.97, 0.25


def in_order(source: Source, time: str | None, group: str | None, kinds: dict[str, str]) -> tuple[Source, Order, Steps]:
    """The source keeps only what the states emit. A column in `kinds` is never taken for a clock."""
    dates = [column for column in source.encoder.columns if column.kind == "date"]
    clock = _time_column(source, time, kinds) if time is not None else dates[0] if len(dates) == 1 else None
    order = Order(clock, None if group is None else Column(source.cells.find(group), "category", GROUP, Style()))
    keys = order.read(source.cells, source.reading, source.notes)[source.rows]
    steps = arranged(keys)
    if steps.is_first.all():
        raise InputError(f"Every row has its own {group!r}, so there are no sequences. Give another --group, or none.")
    if clock:
        _note_order(source, clock.name, time is None, keys, steps)
    elif dates:
        source.notes.add(f"Kept the file's order. To sort by one of {listing([c.name for c in dates])}, use --time.")
    reasons = {c.name: f"a {c.kind}" for c in source.encoder.columns if c.kind in ("date", "text")}
    source = _without(source, reasons | ({clock.name: TIME} if clock else {}))
    if 0 < len(clocks := _clocks(source, steps, kinds)) < len(source.names):
        source.notes.add(f"Left out what only tells the time: {listing(clocks)}. To keep a column, give its --type.")
        source = _without(source, dict.fromkeys(clocks, "a clock"))
    return source, order, steps


def _time_column(source: Source, name: str, kinds: dict[str, str]) -> Column:
    column, values = source.column(name, kinds.get(source.cells.find(name)))
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()) or values.drop_nulls().n_unique() < 2:
        raise InputError(f"--time needs dates or numbers that vary, but {column.name!r} holds neither.")
    return replace(column, kind="number" if values.dtype.is_numeric() else "date")


def _note_order(source: Source, name: str, is_unasked: bool, keys: Floats, steps: Steps) -> None:
    is_next = ~steps.is_first[1:]
    if is_unasked:
        how = "were sorted" if (np.diff(steps.rows)[is_next] < 0).any() else "are in order"
        source.notes.add(f"The rows {how} by {name!r}, the only column of dates.")
    if n_tied := int(np.sum((np.diff(keys[steps.rows, 0]) == 0) & is_next)):
        source.notes.add(
            f"Found {counted(n_tied, 'row')} with the same {name!r} as another; the file's order settles theirs. "
            "If the table holds several sequences, use --group."
        )


def _without(source: Source, reasons: dict[str, str]) -> Source:
    if not reasons:
        return source
    is_kept = np.array([name not in reasons for name in source.names])
    if not is_kept.any():
        raise InputError(f"{source.cells.name} has no column of numbers or categories to find states in.")
    encoder = replace(
        source.encoder, features=tuple(f for f in source.encoder.features if f.column.name not in reasons)
    )
    X = source.X[:, is_kept[source.encoder.owners]]
    return replace(source, encoder=encoder, X=X, left_out=source.left_out | reasons)


def _clocks(source: Source, steps: Steps, kept: Collection[str]) -> list[str]:
    rows, is_first = steps.rows[:_LOOKED_AT], steps.is_first[:_LOOKED_AT]
    return [
        column.name
        for column, values in zip(source.encoder.columns, source.X.T, strict=True)
        if column.name not in kept and _ticks(values[rows], is_first, column.kind == "number")
    ]


def _ticks(values: Floats, is_first: np.ndarray, is_number: bool) -> bool:
    """Whether it counts the rows, or goes round at an even pace as hours and weekdays do."""
    with np.errstate(all="ignore"):
        moves = np.diff(values)
        changes = np.flatnonzero((np.abs(moves) > 0) & ~is_first[1:])
        if len(changes) < _FEWEST_TICKS or (waits := np.diff(changes)).std() > _MOST_UNEVEN * waits.mean():
            return False
        if is_number and np.isclose(moves[changes], np.median(moves[changes]), 1e-3, 0).mean() >= _NEARLY_ALL:
            return True
    levels, codes = np.unique(values, return_inverse=True)
    if not 3 <= len(levels) <= len(changes) / 1.5:
        return False
    counts = np.unique(codes[changes] * len(levels) + codes[changes + 1], return_counts=True)[1]
    return bool(np.sort(counts)[-len(levels) :].sum() >= _NEARLY_ALL * len(changes))
