"""Python's strings as a column."""

from collections.abc import Iterable

import polars as pl

from whyfit.core.errors import InputError


def as_series(texts: Iterable[object]) -> pl.Series:
    """A missing text is empty, and half of a surrogate pair becomes a question mark."""
    if isinstance(texts, str):
        raise InputError("Give a list of texts, not one text.")
    return pl.Series([_as_string(text) for text in texts], dtype=pl.String)


def _as_string(text: object) -> str:
    if isinstance(text, str):
        return str(text) if text.isascii() else text.encode(errors="replace").decode()
    if text is None or type(text).__name__ == "NAType" or (isinstance(text, float) and text != text):
        return ""
    raise InputError(f"A document is a string, not {type(text).__name__}. Join a list of words with spaces.")
