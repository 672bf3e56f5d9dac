"""Categories, and which spellings are the same one."""

from collections.abc import Sequence

import polars as pl

from whyfit.core.arrays import Ints

_NUMERAL = r"^[-+]?\d{1,15}(\.\d*)?$|^(true|false)$"


def as_text(values: pl.Series) -> pl.Series:
    """Any column as text, with a whole number the same whether it came as an integer or a float."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def tidy(text: pl.Series) -> pl.Series:
    """Composed characters and single spaces, without Excel's `="..."`; a blank cell becomes null."""
    text = text.str.normalize("NFC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars(" \u200b\ufeff")
    return text.str.replace(r'^="(.*)"$', "$1").replace("", None)


def merge_spellings(text: pl.Series) -> tuple[pl.Series, int]:
    """The column with each category in its most frequent spelling, and how many spellings gave way.

    >>> merged, n_merged = merge_spellings(pl.Series(["Oslo", " oslo", "Oslo ", "Rome", ""]))
    >>> merged.to_list(), n_merged
    (['Oslo', 'Oslo', 'Oslo', 'Rome', None], 1)
    """
    written = text.alias("written").value_counts()
    written = written.with_columns(tidied=tidy(written["written"]))
    spellings = written.drop_nulls().group_by("tidied").agg(pl.sum("count"))
    spellings = spellings.sort("count", "tidied", descending=[True, False])
    spellings = spellings.with_columns(key=_key(spellings["tidied"]))
    n_merged = len(spellings) - spellings["key"].n_unique()
    if n_merged > 5 and (spellings["tidied"].str.len_chars() <= 2).all():  # an alphabet, where case is the point
        n_merged = 0
    chosen = pl.first("tidied").over("key") if n_merged else pl.col("tidied")
    changes = written.join(spellings.select("tidied", chosen=chosen), on="tidied", how="left")
    changes = changes.filter(pl.col("written").ne_missing(pl.col("chosen")))
    return (text.replace(changes["written"], changes["chosen"]) if len(changes) else text), n_merged


def positions(values: pl.Series, levels: Sequence[str]) -> Ints:
    """Each value's position among `levels`: -1 if it is none of them, and -2 if it is missing.

    A value that is not there as written may be there in another case, or as the same number: 7.0, "7" and "007"
    are one, as are 1 and true, unless `levels` itself tells them apart.

    >>> positions(pl.Series(["oslo ", "7.0", "Paris", None]), ["007", "Oslo"]).tolist()
    [1, 0, -1, -2]
    """
    text = as_text(values)
    written = text.drop_nulls().unique()
    tidied, known = tidy(written), pl.Series(levels, dtype=pl.String)
    found = pl.repeat(None, len(written), dtype=pl.Int64, eager=True)
    for key in (pl.Series.clone, _key, _number_key):
        if found.null_count() > tidied.null_count():
            keys = key(known)
            unique = (keys.is_unique() & keys.is_not_null()).arg_true()
            if len(unique):
                found = found.fill_null(_look_up(key(tidied), keys.gather(unique), unique))
    found = found.fill_null(-1).set(tidied.is_null(), -2)
    return (_look_up(text, written, found) if len(written) else text.cast(pl.Int64)).fill_null(-2).to_numpy()


def _look_up(values: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    return values.replace_strict(old, new, default=None, return_dtype=pl.Int64)


def _key(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.to_lowercase()


def _number_key(text: pl.Series) -> pl.Series:
    text = _key(text)
    numerals = text.set(~text.str.contains(_NUMERAL).fill_null(False), None)
    return numerals.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)
