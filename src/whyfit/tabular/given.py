"""Columns that serve the diagnosis and not the model: the present system's predictions, and sensitive groups."""

import math
import zlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, schema
from whyfit.data.cells import Cells, Reading
from whyfit.tabular.target import Target

Sources: TypeAlias = Sequence[tuple[Cells, Ints]]  # the training table and any test file, with their rows in use


def named(baseline: object, cells: Cells) -> str | float | None:
    """A column, if the table has one of that name; or else a number."""
    if baseline is None:
        return None
    if isinstance(baseline, str) and (
        cells.match([baseline])[0] or pl.Series([baseline]).cast(pl.Float64, strict=False).has_nulls()
    ):
        return cells.find(baseline)
    if not isinstance(baseline, str | Real) or not math.isfinite(float(baseline)):
        raise InputError(f"The baseline is a column's name or a finite number, not {str(baseline)[:40]!r}.")
    return float(baseline)


def columns(
    names: Sequence[str], types: Mapping[str, str] | None, sources: Sources, reading: Reading
) -> list[pl.Series]:
    if not names:
        return []
    (cells, rows), notes = sources[0], Notes(is_silent=True)
    kinds, typed = schema.infer(
        cells.only(names), reading, notes, {n: k for n, k in (types or {}).items() if n in names}
    )
    parts = [typed[rows], *(schema.apply(kinds, other, reading, notes)[own] for other, own in sources[1:])]
    return pl.concat(parts, how="vertical_relaxed").get_columns()


def predictions(name: str, target: Target, sources: Sources, reading: Reading, notes: Notes) -> Floats:
    """Numbers; labels, as class numbers; or for two classes, `(n_rows, 2)` chances from the positive one's."""
    values = np.empty(0)
    if target.labels:
        written = [cells.frame[cells.find(name)].gather(rows) for cells, rows in sources]
        values = np.concatenate([target.encode(own) for own in written])
        is_unknown = values == categories.UNKNOWN
        values[is_unknown] = np.nan
    if not target.labels or is_unknown.mean() > 0.1:
        numbers = columns([name], None if target.labels else {name: "number"}, sources, reading)[0]
        values = numbers.cast(pl.Float64, strict=False).to_numpy()
        values = np.where(np.isfinite(values), values, np.nan)
        if target.labels and (
            len(target.labels) > 2 or not numbers.dtype.is_numeric() or np.any((values < 0) | (values > 1))
        ):
            chances = f", or the chances of {target.names[target.positive]!r} from 0 to 1" * (len(target.labels) == 2)
            raise InputError(f"The baseline {name!r} should hold labels such as {listing(target.names, 3)}{chances}.")
        if target.labels:
            values = np.roll(np.column_stack([1 - values, values]), target.positive - 1, axis=1)
    n_missing = int(np.isnan(values.reshape(len(values), -1)[:, 0]).sum())
    if n_missing > len(values) / 2:
        raise InputError(f"The baseline {name!r} has no prediction for {n_missing:,} of {counted(len(values), 'row')}.")
    if n_missing:
        notes.add(f"The baseline {name!r} has no prediction for {counted(n_missing, 'row')}; a constant stands in.")
    return values


def fingerprint(cells: Cells, target: str) -> str:
    """Of the targets in their order, whether they come as text or as numbers."""
    text = (
        categories.as_text(cells.frame[target][:: len(cells.frame) // 5_000 + 1]).str.strip_chars().str.to_lowercase()
    )
    numbers = text.cast(pl.Float64, strict=False).cast(pl.Float32).cast(pl.String)
    return f"{len(cells.frame)}:{zlib.crc32(numbers.fill_null(text).fill_null('').str.join(',').item().encode()):08x}"
