"""The column to predict: which task it sets, and its labels in the user's own values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, limits, numbers, schema
from whyfit.data.cells import Cells, Reading
from whyfit.data.schema import Column

Task = Literal["classification", "regression"]
LabelType = Literal[
    "object",
    "bool",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

_MOST_RATINGS = 10  # whole numbers with more distinct values than this are quantities
_SIGN = r"[%\p{Sc}\p{L}--eE]"  # "10%" and "5 kg" stay as they are written
_YES = {"true", "yes", "y"}


@dataclass(frozen=True)
class Target:
    column: Column  # a category or a number; its reason is why the task was chosen
    labels: tuple[bool | int | float | str, ...] = ()  # sorted; empty for a regression
    label_type: LabelType = "float64"
    positive: int = 1

    def __post_init__(self) -> None:
        if len(set(map(type, self.labels))) > 1 or self.positive not in (0, 1):
            raise ValueError("the labels are not well formed")

    @property
    def classes(self) -> Array:
        return np.array(self.labels, self.label_type)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.labels))

    def encode(self, values: pl.Series) -> Floats:
        """Numbers, or positions among the labels; NaN where a row has no target."""
        if not self.labels:
            y = values.cast(pl.Float64).to_numpy()
            return np.where(np.isfinite(y), y, np.nan)
        levels = tuple(categories.as_text(pl.Series(self.labels)))
        if self.label_type != "object" and values.dtype == pl.String and self.column.style.decimal == ",":
            values = values.str.replace(",", ".", literal=True)
        codes = categories.positions(values, levels).astype(np.float64)
        if self.label_type != "object" and values.dtype == pl.String:
            codes[numbers.tidy(values).is_null().to_numpy()] = categories.MISSING
        return np.where(codes == categories.MISSING, np.nan, codes)


def choose(cells: Cells, task: Task | None, reading: Reading, notes: Notes) -> tuple[Target, Floats]:
    """The target that the one column of `cells` makes, and its encoded values."""
    written = cells.frame.to_series()
    name = written.name
    (column,), typed = schema.infer(cells, reading, notes, {name: "number"} if task == "regression" else None)
    if column.kind == "date" and written.dtype != pl.Date and written.cast(pl.Float64, strict=False).count():
        (column,), typed = schema.infer(cells, reading, notes, {name: "number"})
    values = typed.to_series()
    if values.dtype.is_float():
        values = values.set(values.is_infinite().fill_null(False), None)
    present = values.drop_nulls()
    n_distinct = present.n_unique()
    if n_distinct < 2:
        found = f"only one class, {present[0]!r}" if n_distinct else "no values"
        raise InputError(f"The target {name!r} has {found}: there is nothing to learn.")
    if values.dtype.is_temporal():
        raise InputError(f"The target {name!r} holds dates. Predict a number, such as the days until then.")

    is_numeric = values.dtype.is_numeric() and name not in cells.categories
    is_rating = is_numeric and n_distinct <= min(_MOST_RATINGS, len(present) / 3) and (present % 1 == 0).all()
    if task == "regression" or (task is None and is_numeric and n_distinct > 2 and not is_rating):
        target = Target(
            Column(name, "number", "as asked" if task else f"{n_distinct:,} distinct numbers", column.style)
        )
        return target, target.encode(values)

    if n_distinct > limits.MAX_CLASSES or (n_distinct > _MOST_RATINGS and n_distinct > len(present) / 2):
        raise InputError(
            f"The target {name!r} has {n_distinct:,} different values in {counted(len(present), 'row')}, such as "
            f"{str(present[0])[:40]!r}: too many for classes (the limit is {limits.MAX_CLASSES:,}, and half the "
            "rows). If they are numbers, give --task regression."
        )
    reason = f"{n_distinct} classes"
    if task is None and is_numeric and n_distinct > 2:
        reason += f", as it has only {n_distinct} whole numbers; --task regression would take them as quantities"
    is_typed = cells.lines is None  # the source has types, and the labels keep theirs
    if values.dtype.is_numeric() and (is_typed or written.filter(values.is_not_null()).str.contains(_SIGN).any()):
        values = (
            categories.merge_spellings(written)[0].set(values.is_null(), None)
            if written.dtype == pl.String
            else values.cast(written.dtype)
        )
    target = _with_labels(Column(name, "category", reason, column.style), values.drop_nulls())
    _note_odd_labels(target, column, notes)
    return target, target.encode(values)


def _with_labels(column: Column, present: pl.Series) -> Target:
    counts = present.alias("label").value_counts().sort("label")
    labels = tuple(counts["label"].to_list())
    label_type: LabelType = counts["label"].to_numpy().dtype.name
    first, *_, last = categories.as_text(counts["label"]).str.to_lowercase()
    is_rarer = counts["count"][1] <= counts["count"][0]
    return Target(column, labels, label_type, 1 if last in {"1", *_YES} else 0 if first in _YES else int(is_rarer))


def _note_odd_labels(target: Target, inferred: Column, notes: Notes) -> None:
    name = target.column.name
    if "merging" in inferred.reason:
        notes.add(f"Labels in {name!r} that differ only in case were taken as one.")
    if blanks := [label for label in target.names if label.lower() in numbers.MISSING_WORDS - {"none", "-"}]:
        notes.add(f"{listing(blanks)} in {name!r} is taken as a class. If it means 'not known', empty those cells.")
