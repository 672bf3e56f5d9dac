"""Deciding what a column is, from all of its rows."""

import re
from typing import Literal, NamedTuple, TypeAlias, cast, get_args

import numpy as np
import polars as pl

from whyfit.core.errors import counted
from whyfit.data import categories, dates, numbers
from whyfit.data.converting import Converted, Converter, Style, spread

Kind: TypeAlias = Literal["number", "category", "date", "text", "identifier", "constant"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|rownames?)([\W_]|$)|^(no\.?|#|row|unnamed: 0)$)|[a-z]I[dD]$|^[A-Z]ID$"
)
_GROUP_NAME = re.compile(
    r"(?i:^(user|customer|client|patient|subject|person|participant|account|household|device|session|case|group|"
    r"speaker|student|employee|member|player|store|site)[\W_]*(id|no|nr|num|number|code|name)?$)"
)
_DATE_NAME = re.compile(
    r"(?i:(^|(?<!to)[\W_])(date|datum|fecha|dob|timestamp)([\W_]|$)|^day$|ed_(at|on)$|(birth|start|end|order|due)date$)"
    r"|(?<!To)Date$"
)
_FEW = 20  # distinct values
_NEARLY_ALL = 0.95


class Finding(NamedTuple):
    kind: Kind
    reason: str
    converted: Converted


def names_a_group(name: str) -> bool:
    """Whether a column of this name, if its values repeat, is likely to say whose rows they are.

    >>> [names_a_group(name) for name in ("customer_id", "Patient", "caseid", "price_index")]
    [True, True, True, False]
    """
    return bool(_GROUP_NAME.search(name) or (_ID_NAME.search(name) and not re.search("(?i)index|idx|key", name)))


def decide(column: pl.Series, converter: Converter) -> Finding:
    """The column's kind, why, and its values as that kind."""
    if column.name in converter.cells.categories:
        return _as_words(column, declared=True)
    if column.dtype == pl.Boolean:
        return _constant(Converted(column)) or Finding("category", "true or false", Converted(column))
    if column.dtype.is_temporal():
        return _as_dates(converter.to_dates(column, Style()))
    if column.dtype.is_numeric():
        return _as_numbers(column, converter.to_numbers(column, Style()), converter)
    return _from_text(column, converter) or _as_words(column)


def _from_text(text: pl.Series, converter: Converter) -> Finding | None:
    """Numbers or dates, if that is what the cells are. A sample only rules out; all rows decide."""
    sample = spread(text)
    unit, share = "", sample.cast(pl.Float64, strict=False).count() / max(len(sample), 1)
    if share < 0.5:
        if not sample.str.contains(r"\d").any() and {cell.strip().lower() for cell in sample} - numbers.MISSING_WORDS:
            return None
        present = numbers.tidy(sample).drop_nulls()
        if present.is_empty():  # words for "missing" all but fill the column
            present = spread(numbers.tidy(text))
        if present.is_empty():
            return None
        if dates.share_like_dates(present) >= 0.5:
            moments = converter.to_dates(text, Style())
            return _as_dates(moments) if _is_mostly_read(text, moments) else None
        if numbers.parse(present, ".").count() < 0.1 * len(present) and not (unit := numbers.shared_unit(present)):
            return None
    converted = converter.to_numbers(text, Style(unit=unit))
    if not _is_mostly_read(text, converted):
        return None
    if not converted.style.decimal and (code := _why_codes(text, converted.values)):
        return _as_words(text, code)
    return _as_numbers(text, converted, converter)


def _is_mostly_read(text: pl.Series, converted: Converted) -> bool:
    """Among many different values, a few typos or a word or two for "unknown" are cells to point out.

    Among a few, such as 1, 2, 3 and "4+", they are categories like the rest.
    """
    n_read, n_unread = converted.values.count(), len(converted.unreadable)
    if not n_unread or not n_read:
        return n_read > 0
    if converted.values.n_unique() <= _FEW:
        return n_unread <= 0.02 * n_read or (n_unread == 1 and converted.values.n_unique() > 5)
    return n_unread <= 0.1 * n_read or text.gather(converted.unreadable).n_unique() <= 3


def _why_codes(text: pl.Series, values: pl.Series) -> str:
    """One stray cell among hundreds of numbers of all lengths does not make them codes."""
    is_long = max(map(abs, cast(list[float], [values.min(), values.max()]))) >= 1e15
    sample, zeros = spread(text), text.filter(text.str.starts_with("0"))
    suspects = text if is_long else pl.concat([zeros.filter(zeros != "0"), sample.filter(~sample.str.starts_with("0"))])
    n_strays = int(len(text) >= 100 and sample.str.len_bytes().n_unique() > 1)
    for pattern, reason in [(r"0\d+", "codes with leading zeros"), (r"\d{16,}", "codes of 16 digits or more")]:
        if suspects.str.contains(rf"""^[ ='"]*{pattern}[ "]*$""").sum() > n_strays:
            return reason
    return ""


def _constant(converted: Converted) -> Finding | None:
    """One value and some blanks is not constant: it is a flag."""
    values = converted.values
    if not values.count():
        return Finding("constant", "empty", converted)
    if not values.has_nulls() and values[0] == values[-1] and (values == values[0]).all():
        return Finding("constant", "one value in every row", converted)
    return None


def _as_dates(converted: Converted, reason: str = "dates or times") -> Finding:
    order = converted.style.date_order
    return _constant(converted) or Finding("date", f"{reason}, {order}" if order else reason, converted)


def _as_numbers(column: pl.Series, converted: Converted, converter: Converter) -> Finding:
    values, style = converted.values, converted.style
    if constant := _constant(converted):
        return constant
    low, high = cast(float, values.min()), cast(float, values.max())
    is_whole = values.dtype.is_integer() or bool((values.head(1000) % 1 == 0).all() and (values % 1 == 0).all())
    if is_whole and low >= 19_000_101 and high <= 21_001_231:
        moments = dates.from_numbers(values)
        if moments.null_count() == values.null_count():
            return _as_dates(converted._replace(values=moments), "dates written as 20240131")
    if _DATE_NAME.search(column.name) and low > 15_000 and high < 75_000:
        remark = "is named like a date, so its numbers were read as a spreadsheet's days; --type overrides that"
        return _as_dates(
            converted._replace(values=dates.from_numbers(values), remark=remark), "a spreadsheet's day numbers"
        )
    if is_whole and len(values) > _FEW and not values.has_nulls() and high - low + 1 >= _NEARLY_ALL * len(values):
        if _ID_NAME.search(column.name) and values.n_unique() >= _NEARLY_ALL * len(values):
            return Finding("identifier", "named like one, and nearly every value differs", converted)
        if low in (0, 1) and converter.cells.frame.width > 2 and (values.diff() == 1).all():
            return Finding("identifier", "numbers the rows", converted)
    written = [f"in {style.unit}"] * bool(style.unit) + ["with a decimal comma"] * (style.decimal == ",")
    return Finding("number", " ".join(["whole numbers" if is_whole else "numbers", *written]), converted)


def _count_distinct(text: pl.Series) -> int:
    """By sorting 64-bit hashes, which is several times as fast as a hash table of the cells."""
    hashes = np.sort(text.drop_nulls().hash().to_numpy())
    return 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))


def _as_words(column: pl.Series, what: str = "", declared: bool = False) -> Finding:
    text = categories.as_text(column)
    sample, n_present = spread(text), text.count()
    if not declared and sample.n_unique() > _FEW:
        n_distinct = _count_distinct(text)
        n_words = (sample.str.count_matches(r"\S+") + sample.str.count_matches(r"[\p{Han}\p{Hiragana}]")).sum()
        if n_words >= 3 * len(sample) and (n_distinct > n_present / 2 or n_words >= 8 * len(sample)):
            return Finding("text", f"about {n_words / len(sample):.0f} words a cell", Converted(text))
        if n_distinct >= _NEARLY_ALL * n_present and n_present > len(text) / 2:
            reason = ", ".join(filter(None, [what, "nearly every value differs"]))
            return Finding("identifier", reason, Converted(text))
    merged, n_distinct, n_merged = categories.merge_spellings(text)
    parts = [
        what,
        counted(n_distinct, "value"),
        f"after merging {counted(n_merged, 'spelling')}" * bool(n_merged),
    ]
    converted = Converted(merged if column.dtype == pl.String else column)
    return (n_distinct < 2 and _constant(converted)) or Finding("category", ", ".join(filter(None, parts)), converted)
