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
    (r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d", "xzy"),
    (rf"\d\d?[-/. ]*{_MONTH}[-/., ]*{_YEAR}", "dby"),
    (rf"{_MONTH}[-/. ]+\d\d?[-/, ]+{_YEAR}", "bdy"),
    (rf"{_MONTH}(?:[-/., ]+\d{{4}}|-\d\d)", "by"),
    (r"\d{4}[-/](?:0\d|1[012])", "ym"),
]
_TIME = r"\d\d?:\d\d(:\d\d(?:\.\d+)?)?( ?[ap]m)?( ?(?:z|[-+]\d\d(?::?\d\d)?))?"
_DAY = "|".join(f"(?:{shape})" for shape, _ in _DAY_SHAPES)
_ANY = rf"(?i)^(?:(?:{_DAY})(?:,?[ t]{_TIME})?|{_TIME})$"
_MOST_SHAPES = 16
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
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
    text = text.filter(text.str.contains(r"^\D*\d\d?[-/.]\d\d?[-/.]\d")).unique()
    first, second = (_field(text, place) for place in (1, 2))
    n_day_first, n_month_first = int(((first > 12) & (second <= 12)).sum()), int(((second > 12) & (first <= 12)).sum())
    fewer, more = sorted([n_day_first, n_month_first])
    if not text.str.contains(r"\d[-/]\d+[-/]").any():  # with points, the day comes first unless it cannot
        return "month-first" if n_month_first > n_day_first else ""
    if fewer > max(0.02 * more, more >= 10) or may_be_year_first(text):
        return "?"
    if more:
        return "day-first" if n_day_first > n_month_first else "month-first"
    return "?" if (first != second).any() else ""


def may_be_year_first(text: pl.Series) -> bool:
    """Whether in cells such as 24-03-01 the last number runs like a day, and the first stays like a year."""
    text = text.filter(text.str.contains(r"^\s*\d\d[-/]\d\d[-/]\d\d\b"))
    first, middle, last = (_field(text, place) for place in (1, 2, 3))
    return bool(last.is_between(1, 31).all() and (middle <= 12).all() and last.n_unique() > first.n_unique() + 5)


def _field(text: pl.Series, place: int) -> pl.Series:
    return text.str.extract(r"(\d+)[-/.](\d+)[-/.](\d+)", place).cast(pl.Int64, strict=False)


def in_likely_century(text: pl.Series, moments: pl.Series) -> pl.Series:
    """A year of two digits is from 1950 to 2049; or from 1930 to 2029, in a column that is named for births."""
    first_too_late = 2030 if re.search(r"(?i)birth|born|\bdob\b|_dob|dob_|geburt", text.name) else 2050
    is_late = (moments >= datetime(first_too_late, 1, 1)).fill_null(False)
    if not is_late.any():
        return moments
    return moments.dt.offset_by("-100y").zip_with(
        is_late & ~text.str.contains(r"\b2\d{3}|^\D*\d\d?\D+2\d{3}").fill_null(True), moments
    )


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
    """Without weekdays, ordinal endings, names of zones and "Sept"; and with the year and a space before the time."""
    text = text.str.replace(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", "").str.replace(r"(?i)\bsept\b", "Sep")
    text = text.str.replace(r"(?i)(\d)(st|nd|rd|th)\b", "$1").str.replace(r"(?i) ?(utc|gmt)$", "Z")
    text = text.str.replace_many({f" {name}": f" {hours:+03}00" for name, hours in _ZONES.items()})
    text = text.str.replace(r" (\d\d:\d\d:\d\d(?: [-+]\d{4})?)(?: UTC)? (\d{4})$", " $2 $1")
    return text.str.replace(r"(\d{4}):(\d\d:)", "$1 $2").str.replace_all(r" {2,}", " ")


def _parse_shape(text: pl.Series, example: str, order: str) -> pl.Series:
    """Read the cells that are written like `example`."""
    time = re.search(rf"(?i){_TIME}$", example)
    day = example[: time.start()] if time else example
    if day:
        fields = next((f for shape, f in _DAY_SHAPES if re.fullmatch(rf"(?i)(?:{shape}),?[ t]?", day)), "")
        codes = iter(fields.replace("xzy", {"month-first": "mdy", "year-first": "ymd"}.get(order, "dmy")))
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
