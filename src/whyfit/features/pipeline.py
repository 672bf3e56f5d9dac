"""From texts to tokens, for every job that reads text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Ints
from whyfit.core.errors import check_choice
from whyfit.features import lexicon

_WORD = r"[\p{Han}\p{Hiragana}]|[\w--\p{Han}--\p{Hiragana}]+"
_TOKEN = rf"{_WORD}|[^\w\s]"


class Block(NamedTuple):
    """Documents one after another: document `i` is `ids[starts[i] : starts[i + 1]]`."""

    ids: Array  # int32; -1 for a word that is not in the vocabulary
    starts: Ints


@dataclass(frozen=True)
class Pipeline:
    """A word is a run of letters, marks, digits and underscores, after NFKC. In Chinese and Japanese, a character is."""

    lower: bool = True
    punctuation: bool = False  # each mark is a token
    stop_words: bool = False
    reduce: str | None = None  # "stem" or "lemma"
    language: str = "english"

    def __post_init__(self) -> None:
        check_choice("way to reduce words such as", self.reduce, ("stem", "lemma"))

    def tokens(self, texts: pl.Series) -> pl.Series:
        """A list of tokens for each text."""
        text = texts.cast(pl.String).str.normalize("NFKC")
        found = (text.str.to_lowercase() if self.lower else text).str.extract_all(_TOKEN if self.punctuation else _WORD)
        if not (self.stop_words or self.reduce):
            return found
        words = found.explode().drop_nulls().unique()
        return found.list.eval(pl.element().replace_strict(words, self.forms(words), default=None).drop_nulls())

    def forms(self, words: pl.Series) -> pl.Series:
        """Each distinct token's stem or lemma, or null if it is a stop word."""
        forms = words
        if self.reduce:
            reduce = lexicon.stems if self.reduce == "stem" else lexicon.lemmas
            forms = pl.Series(reduce(words.to_list(), self.language), dtype=pl.String)
            forms = forms.str.to_lowercase() if self.lower else forms
        if self.stop_words and lexicon.is_english(self.language):
            forms = forms.clone().set(words.str.to_lowercase().is_in([*lexicon.english_stop_words()]), None)
        return forms

    def numbered(self, texts: pl.Series | Sequence[str]) -> tuple[pl.Series, Block]:
        """The distinct tokens, and the texts as positions among them."""
        found = self.tokens(pl.Series(texts, dtype=pl.String).fill_null(""))
        flat = found.explode().drop_nulls()
        words = flat.unique(maintain_order=True)
        ids = flat.cast(pl.Enum(words)).to_physical().to_numpy().astype(np.int32)
        return words, Block(ids, np.append(0, np.cumsum(found.list.len().to_numpy(), dtype=np.int64)))

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each word and mark lies in the text as it was given.

        >>> Pipeline().spans("Hi, you")
        [(0, 2), (2, 3), (4, 7)]
        """
        pieces = pl.Series([text.encode(errors="replace").decode()]).str.extract_all(rf"{_TOKEN}|\s+").explode()
        pieces = pieces.drop_nulls()
        lengths, is_token = pieces.str.len_chars().to_numpy(), ~pieces.str.contains(r"^\s").to_numpy()
        ends = np.cumsum(lengths, dtype=np.int64)
        return list(zip((ends - lengths)[is_token].tolist(), ends[is_token].tolist(), strict=True))
