"""Numbers as people write them: `1,234.5`, `1.234,5 €`, `(12)`, `7%`."""

import re
from typing import Literal

import polars as pl

MISSING_WORDS = frozenset(
    ["", "?", "-", "--", "—", "–", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "missing"]
) | {"..", "...", ":", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}

_CURRENCY = r"(?:US|R|A|C|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|kr\.?|zł|Kč"
_GROUPED = {  # by decimal mark; the middle groups may have two digits, as in India
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}((,\d{2,3})*,\d{3}|( \d{3})+))(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}((\.\d{3})+|( \d{3})+))(,\d*)?([eE][-+]?\d+)?$",
}
PLAIN = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,2})?")  # `float` reads it rightly, unless the decimal mark is a comma
EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # a thousand and more, or one and a bit; a typed number gets a 0 added


def tidy(text: pl.Series) -> pl.Series:
    """Cells without padding, look-alike characters or Excel's `="..."`; a word for "missing" becomes null."""
    text = text.str.normalize("NFKC").str.replace(r'^="(.*)"$', "$1").str.strip_chars(" \t\n\0\u200b\ufeff")
    return text.set(text.str.to_lowercase().is_in(MISSING_WORDS).fill_null(False), None)


def _bare(text: pl.Series) -> pl.Series:
    """Sign, digits and marks alone."""
    text = tidy(text).str.replace_all("[−–]", "-").str.replace_all(rf" ?(?:{_CURRENCY}|%) ?", "")
    text = text.str.replace(r"^\( ?([^-+]*?) ?\)$|^([^-+]+?) ?-$|^- (.*)$", "-$1$2$3")
    return text.str.replace_all(r"(\d)['’](\d)", "$1 $2").str.strip_prefix("'")


def decimal_mark(text: pl.Series) -> Literal[".", ",", "?.", "?,", ""]:
    """The decimal mark that these cells show: "" if it does not matter, "?" and the mark if it could be either.

    >>> [decimal_mark(pl.Series(cells)) for cells in (["1,5"], ["1,234.5"], ["1,234", "12"], ["12"])]
    [',', '.', '?,', '']
    """
    marked = text.filter(text.str.contains("[.,]"))
    if marked.is_empty():
        return ""
    bare = _bare(marked.unique())
    as_point, as_comma = (bare.str.contains(_GROUPED[mark]) & bare.str.contains(r"\d") for mark in ".,")
    n_point, n_comma = (as_point & ~as_comma).sum(), (as_comma & ~as_point).sum()
    if n_point or n_comma:
        return "." if n_point >= n_comma else ","
    unsure = bare.filter(bare.str.contains(EITHER))
    return "" if unsure.is_empty() else "?," if unsure.str.contains(",").any() else "?."


def parse(text: pl.Series, decimal: str, unit: str = "") -> pl.Series:
    """Float64, with null for what is not a number. A cell that fits only the other decimal mark is read by that.

    >>> parse(pl.Series(["1.234,5 €", "(12)", "7%", "n/a", "0.5"]), ",").to_list()
    [1234.5, -12.0, 0.07, None, 0.5]
    """
    if unit:
        text = tidy(text).str.strip_suffix(unit)
    bare = _bare(text)
    values = pl.repeat(None, len(text), dtype=pl.String, eager=True)
    for mark in (decimal, "." if decimal == "," else ","):
        fits = (values.is_null() & bare.str.contains(_GROUPED[mark])).fill_null(False)
        if fits.any():
            plain = bare.str.replace_all("[ ,]" if mark == "." else "[ .]", "").str.replace(",", ".", literal=True)
            values = plain.zip_with(fits, values)
    is_percent = (text.str.contains("[%％]") & ~values.str.contains("[eE]")).fill_null(False)
    values = (values + "e-2").zip_with(is_percent, values.fill_null(bare.str.replace("∞", "inf")))
    return values.cast(pl.Float64, strict=False).fill_nan(None)


def shared_unit(text: pl.Series) -> str:
    """The word that follows the number in nearly every cell, such as "kg"; or ""."""
    units = tidy(text).drop_nulls().str.extract(r"^[-+]?[\d.,]*\d ?([\p{L}°][\p{L}°/ ]{0,11}[23]?)$")
    if units.null_count() > 0.1 * len(units) or units.drop_nulls().n_unique() != 1:
        return ""
    return str(units.drop_nulls()[0])


def currencies(text: pl.Series) -> list[str]:
    return sorted(text.str.extract(rf"({_CURRENCY})").drop_nulls().unique())


def stand_in(values: pl.Series) -> float | None:
    """A value such as -200 or 9999 that recurs far outside the others, and so probably means "missing"."""
    for extreme in (values.min(), values.max()):
        if isinstance(extreme, int | float) and re.fullmatch(r"(-9{2,}|9{3,}|-[1-9]0{2,})(\.0|\.9+)?", str(extreme)):
            others = values.filter(values != extreme).cast(pl.Float64).to_numpy()
            if len(others) and values.count() - len(others) >= max(3, len(values) / 500):
                low, high = others.min(), others.max()
                if max(low - extreme, extreme - high) > (high - low) / 2 or extreme < 0 <= low:
                    return extreme
    return None
