"""The column by which a map is coloured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError
from whyfit.data.categories import as_text
from whyfit.explore.source import Source

_FEWEST_ROWS = 5
_MOST_VALUES, _N_BANDS = 12, 6  # of a number, before it is cut into bands


@dataclass(frozen=True)
class Colours:
    name: str
    codes: Ints  # each row's position in `labels`, or -1 for a blank
    labels: tuple[str, ...]  # of categories, the commonest first
    is_ordered: bool = False

    @cached_property
    def judged(self) -> Ints:
        """`codes`, with -1 also for a colour that has too few rows to be told from its neighbours."""
        return np.where(np.bincount(self.codes + 1)[self.codes + 1] >= _FEWEST_ROWS, self.codes, -1)

    @staticmethod
    def of(source: Source, name: str, kind: str | None) -> "Colours":
        column, values = source.column(name, kind)
        if values.null_count() == len(values):
            raise InputError(f"Cannot colour by {column.name!r}, which is empty.")
        if column.kind in ("text", "identifier") and not values.dtype.is_numeric():
            raise InputError(
                f"Cannot colour by {column.name!r}, whose values hardly recur. Choose a category or a number, "
                f"or give --type {column.name + '=category'!r}."
            )
        if column.kind != "category" and (values.dtype.is_numeric() or values.dtype.is_temporal()):
            return _banded(column.name, values)
        texts = as_text(values).alias("label")
        labels = texts.drop_nulls().value_counts().sort("count", "label", descending=[True, False])["label"]
        codes = texts.cast(pl.Enum(labels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return Colours(column.name, codes, tuple(labels))


def _banded(name: str, values: pl.Series) -> Colours:
    """Each of a few values, or else bands of about equal counts, named by their ends."""
    known = values.drop_nulls().sort()
    starts = known.unique(maintain_order=True)
    if is_cut := len(starts) > _MOST_VALUES:
        seconds = starts[1 : 1 + (known[len(known) // _N_BANDS] == known[0])]  # a common least value stands alone
        starts = known.gather(np.arange(_N_BANDS) * len(known) // _N_BANDS).append(seconds).unique().sort()
    codes = np.where(values.is_null().to_numpy(), -1, starts.search_sorted(values, "right").cast(pl.Int64) - 1)
    names = _spelled(starts)
    if is_cut:
        names = [*(f"< {end}" for end in names[1:]), f"≥ {names[-1]}"]
    return Colours(name, codes, tuple(names), True)


def _spelled(values: pl.Series) -> list[str]:
    """As briefly as tells them apart."""
    forms = ["%Y-%m-%d", "%m-%d %H:%M", "%H:%M:%S.%f"] if values.dtype.is_temporal() else [",.4g", ",.8g", ",.17g"]
    for form in forms:
        is_large = not values.dtype.is_temporal() and form == forms[0]
        names = [format(each, ",.0f" if is_large and 1e3 <= abs(each) < 1e12 else form) for each in values]
        if len(set(names)) == len(names):
            break
    return names
