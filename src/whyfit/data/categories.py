"""Categories, and which spellings are the same one. Rules are applied once for each distinct spelling."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints

UNKNOWN, MISSING = -1, -2

_NUMERAL = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]*)?")
_TRUTH = {"true": 1.0, "false": 0.0}
_FEW_ROWS = 500


def as_text(values: pl.Series) -> pl.Series:
    """Any column as text, with a whole number the same whether it came as an integer or a float."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def tidy(spelling: str) -> str:
    """With composed characters and single spaces, and without Excel's `="..."`."""
    text = " ".join(unicodedata.normalize("NFC", spelling).replace("\0", " ").split()).strip(" \u200b\ufeff")
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def merge_spellings(text: pl.Series) -> tuple[pl.Series, int, int]:
    """The column with each category in its most frequent spelling; the categories; and the spellings that gave way.

    >>> merged, n_categories, n_merged = merge_spellings(pl.Series(["Oslo", " oslo", "Oslo ", "Rome", ""]))
    >>> merged.to_list(), n_categories, n_merged
    (['Oslo', 'Oslo', 'Oslo', 'Rome', None], 2, 1)
    """
    tidied, counts = {}, Counter[str]()
    for written, count in text.alias("written").value_counts().iter_rows():
        if written is not None:
            tidied[written] = tidy(written)
            counts[tidied[written]] += count
    counts.pop("", None)
    by_key: dict[str, str] = {}
    ranked = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    chosen = {spelling: by_key.setdefault(_key(spelling), spelling) for spelling in ranked}
    if len(counts) - len(by_key) > 5 and all(len(spelling) <= 2 for spelling in counts):
        chosen = by_key = dict(zip(counts, counts, strict=True))  # an alphabet, where case is the point
    changes = {written: chosen.get(clean) for written, clean in tidied.items() if chosen.get(clean) != written}
    return (text.replace(changes) if changes else text), len(by_key), len(counts) - len(by_key)


def positions(values: pl.Series, levels: tuple[str, ...]) -> Ints:
    """Each value's position among `levels`, or `UNKNOWN` or `MISSING`.

    A value that is not there as written may be there in another case, or as the same number: 7.0, "7" and "007"
    are one, as are 1 and true, unless `levels` itself tells them apart.

    >>> positions(pl.Series(["oslo ", "7.0", "Paris", None]), ("007", "Oslo")).tolist()
    [1, 0, -1, -2]
    """
    index = functools.cache(functools.partial(_index, levels))

    def position(written: str | None) -> int:
        if not (spelling := tidy(written or "")):
            return MISSING
        for key in (str, _key, _number_key):
            if (found := index(key).get(key(spelling))) is not None:
                return found
        return UNKNOWN

    text = as_text(values)
    if len(text) <= _FEW_ROWS:
        return np.array([*map(functools.cache(position), text)], np.int64)
    written = text.unique()
    return text.replace_strict(written, [*map(position, written)], return_dtype=pl.Int64).to_numpy()


def _index(levels: tuple[str, ...], key: Callable[[str], Hashable]) -> dict[Hashable, int]:
    """The position of each level whose key no other has."""
    keys = [*map(key, levels)]
    counts = Counter(keys)
    return {own: position for position, own in enumerate(keys) if own is not None and counts[own] == 1}


def _key(spelling: str) -> str:
    return unicodedata.normalize("NFKC", spelling).casefold()


def _number_key(spelling: str) -> float | None:
    key = _key(spelling)
    return float(key) if _NUMERAL.fullmatch(key) else _TRUTH.get(key)
