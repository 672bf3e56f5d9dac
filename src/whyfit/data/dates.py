"""Dates and times as people write them, read as UTC where they name a zone and as they stand where not."""

import re
from datetime import datetime

import polars as pl

from whyfit.data.numbers import tidy

DATETIME = pl.Datetime("us")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(?:\d{4}|\d{2})"
_DAY_SHAPES = [  # each with its fields in order; x and z are the day and the month, or the month and the day
    (r"\d{4}[-/.]\d\d?[-/.]\d\d?", "ymd"),
    (rf"\d\d?(?:-\d\d?-|/\d\d?/){_YEAR}", "xzy"),
    (r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d", "dmy"),
    (rf"\d\d?[-/. ]*{_MONTH}[-/., ]*{_YEAR}", "dby"),
    (rf"{_MONTH}[-/. ]+\d\d?[-/, ]+{_YEAR}", "bdy"),
    (rf"{_MONTH}[-/., ]+\d{{4}}", "by"),
    (r"\d{4}[-/](?:0\d|1[012])", "ym"),
]
_TIME = r"\d\d?:\d\d(:\d\d(?:\.\d+)?)?( ?[ap]m)?( ?(?:z|[-+]\d\d(?::?\d\d)?))?"
_DAY = "|".join(f"(?:{shape})" for shape, _ in _DAY_SHAPES)
_ANY = rf"(?i)^(?:(?:{_DAY})(?:,?[ t]{_TIME})?|{_TIME})$"
_MOST_SHAPES = 16
_SERIAL_ZERO = 25_569  # 1970-01-01, as spreadsheets count days


def share_like_dates(sample: pl.Series) -> float:
    """The share of a few cells that have the shape of a date or a time."""
    present = tidy(sample).drop_nulls()
    return float(_simplified(present).str.contains(_ANY).sum()) / max(len(present), 1)


def day_month_order(text: pl.Series) -> str:
    """The order that the cells show: "?" if they could be either, and "" if it does not matter.

    >>> [day_month_order(pl.Series([cell])) for cell in ("13/01/2024", "1/13/24", "01/02/2024", "2024-01-02")]
    ['day-first', 'month-first', '?', '']
    """
    text = text.filter(text.str.contains(r"^\D*\d\d?[-/]\d\d?[-/]\d")).unique()
    first, second = (text.str.extract(r"(\d+)[-/](\d+)", group).cast(pl.Int64, strict=False) for group in (1, 2))
    n_day_first, n_month_first = int(((first > 12) & (second <= 12)).sum()), int(((second > 12) & (first <= 12)).sum())
    if min(n_day_first, n_month_first) > 0.02 * (n_day_first + n_month_first):
        return "?"
    if n_day_first or n_month_first:
        return "day-first" if n_day_first > n_month_first else "month-first"
    return "?" if (first != second).any() else ""


def parse(text: pl.Series, order: str) -> pl.Series:
    """Datetimes, with null for what is not one. Each shape that occurs is read in one call.

    >>> cells = pl.Series(["2 Jan 2024", "02/01/2024 1:00 pm", "2024-01-02T14:00+01:00"])
    >>> parse(cells, "day-first").dt.hour().to_list()
    [0, 13, 13]
    """
    moments = pl.repeat(None, len(text), dtype=DATETIME, eager=True)
    pending = text.drop_nulls().head(1)
    if pending.str.contains(_ANY).any():  # most columns are clean and of one shape
        moments = _parse_shape(text, pending[0], order)
    if moments.null_count() == text.null_count():
        return moments
    rows = (moments.is_null() & text.is_not_null()).arg_true()
    pending = _simplified(tidy(text.gather(rows)))
    is_left = pending.str.contains(_ANY).fill_null(False)
    for _ in range(_MOST_SHAPES):
        rows, pending = rows.filter(is_left), pending.filter(is_left)
        if pending.is_empty():
            break
        found = _parse_shape(pending, pending[0], order)
        moments = moments.scatter(rows, found)
        shapes = pending.str.replace_all(r"\d", "0")
        is_left = found.is_null() & (shapes != shapes[0])
    return moments


def from_numbers(values: pl.Series) -> pl.Series:
    """Datetimes from 20240131, a spreadsheet's count of days, or seconds or milliseconds since 1970."""
    value = pl.lit(values).cast(pl.Float64)
    digits = value.cast(pl.Int64, strict=False).cast(pl.String)
    milliseconds = (
        pl.when(value.is_between(3_000, 100_000))
        .then((value - _SERIAL_ZERO) * 86_400_000)
        .when(value.is_between(1e8, 1e10))
        .then(value * 1000)
        .when(value.is_between(1e11, 1e13))
        .then(value)
    )
    counted = (milliseconds.round().cast(pl.Int64, strict=False) * 1000).cast(DATETIME)
    spelled = digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False)
    return pl.select(pl.when(value.is_between(1e7, 3e7)).then(spelled).otherwise(counted)).to_series()


def from_temporal(values: pl.Series) -> pl.Series:
    """Datetimes from dates, times of day, or datetimes in any zone."""
    if values.dtype == pl.Time:
        return (values.cast(pl.Int64) // 1000).cast(DATETIME)
    if getattr(values.dtype, "time_zone", None):
        values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return values.cast(DATETIME, strict=False)


def _simplified(text: pl.Series) -> pl.Series:
    """Without weekdays, ordinal endings and other spellings of UTC and September."""
    text = text.str.replace(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", "").str.replace(r"(?i)\bsept\b", "Sep")
    text = text.str.replace(r"(?i)(\d)(st|nd|rd|th)\b", "$1").str.replace(r"(?i) ?(utc|gmt)$", "Z")
    return text.str.replace_all(r" {2,}", " ")


def _parse_shape(text: pl.Series, example: str, order: str) -> pl.Series:
    """Read the cells that are written like `example`."""
    time = re.search(rf"(?i){_TIME}$", example)
    day = example[: time.start()] if time else example
    if day:
        fields = next((f for shape, f in _DAY_SHAPES if re.fullmatch(rf"(?i)(?:{shape}),?[ t]?", day)), "")
        codes = iter(fields.replace("xz", "md" if order == "month-first" else "dm"))
        day = re.sub(rf"(?i)\d+|{_MONTH}", lambda field: _directive(next(codes, "d"), field[0]), day)
    else:
        text, day = "1970-01-01 " + text, "%Y-%m-%d "
    clock = ""
    if time:
        seconds, half_day, zone = time.groups("")
        clock = ("%I:%M" if half_day else "%H:%M") + (":%S%.f" if seconds else "")
        clock += re.sub(r"\S+", "%p", half_day) + re.sub(r"\S+", "%#z", zone)
    moments = from_temporal(text.str.to_datetime(day + clock, time_unit="us", strict=False))
    return moments.set((moments < datetime(1000, 1, 1)).fill_null(False), None)  # %Y takes two digits too


def _directive(code: str, field: str) -> str:
    return "%Y" if code == "y" and len(field) == 4 else "%B" if code == "b" else f"%{code}"
