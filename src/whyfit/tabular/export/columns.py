"""The graph's inputs, and from them the encoder's array."""

import numpy as np
import polars as pl

from whyfit.core.arrays import Array
from whyfit.data import categories
from whyfit.features.encoding import Feature
from whyfit.tabular.export.graph import Value

INPUTS = {
    "number": (np.float64, "a number; NaN if missing"),
    "category": (object, 'a category; "" if missing'),
    "date": (np.float64, "seconds since 1970 in UTC; NaN if missing"),
}

_DAY = 86_400.0
_DAYS_BEFORE_1970 = 719_162.0  # from Monday, 1 January of the year 1
_DAYS_IN_400_YEARS, _DAYS_IN_CENTURY, _DAYS_IN_4_YEARS, _DAYS_IN_YEAR = 146_097.0, 36_524.0, 1_461.0, 365.0


def as_input(kind: str, typed: pl.Series) -> Array:
    """A column as the graph takes it."""
    if kind == "category":
        return categories.as_text(typed).fill_null("").to_numpy()
    return typed.cast(pl.Int64).to_numpy() / 1e6 if kind == "date" else typed.cast(pl.Float64).to_numpy()


def encoded(feature: Feature, cells: Value) -> Value:
    if feature.column.kind == "category":
        known = spellings(feature)
        keys, codes = np.array([*known], object), np.array([*known.values()], np.float64)
        codes[codes == categories.MISSING] = np.nan
        unknown = np.array([categories.UNKNOWN], np.float64)
        return cells.then("LabelEncoder", keys_tensor=keys, values_tensor=codes, default_tensor=unknown)
    if feature.column.kind == "date":
        return _calendar(cells)
    if largest := feature.column.style.largest_percent:  # a bare 91 is 91%; Polars divides by multiplying
        return (cells.then("Abs") > max(2 * largest, 1.0)).where(cells * 0.01, cells)
    return cells


def spellings(feature: Feature) -> dict[str, int]:
    """Each category's code under its usual spellings. ONNX cannot fold case and spaces as whyfit does."""
    levels = feature.levels
    written = [
        "",
        *feature.spellings,
        *(form(level) for form in (str, str.lower, str.upper, str.title) for level in levels),
    ]
    written += [f"{level}.0" for level in levels]
    codes = categories.positions(pl.Series(written), levels).tolist()
    return {spelling: code for spelling, code in zip(written, codes, strict=True) if code != categories.UNKNOWN}


def _calendar(seconds: Value) -> Value:
    """The last century of four, like the last year of four, is a day longer."""
    days = _whole(seconds, _DAY) + _DAYS_BEFORE_1970
    day = _rest(days, _DAYS_IN_400_YEARS)
    day = _rest(day - _whole(day, _DAYS_IN_CENTURY).at_most(3.0) * _DAYS_IN_CENTURY, _DAYS_IN_4_YEARS)
    day = day - _whole(day, _DAYS_IN_YEAR).at_most(3.0) * _DAYS_IN_YEAR
    return seconds.beside(day + 1.0, _rest(days, 7.0) + 1.0, _rest(seconds, _DAY))


def _whole(values: Value, period: float) -> Value:
    return (values / period).then("Floor")


def _rest(values: Value, period: float) -> Value:
    return values - _whole(values, period) * period
