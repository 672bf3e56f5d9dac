"""From texts to tokens, for every job that reads text."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from whyfit.core.arrays import Bytes
from whyfit.core.errors import InputError, check_choice
from whyfit.data.strings import as_series
from whyfit.features import grams, lexicon
from whyfit.features.spans import ALONE, RUN, Block, Packed, Spans, code_points, number, scan

Texts = pl.Series | Sequence[str]

_MOST_FORMS = 2**20  # remembered
_SYLLABLE = r"[\p{Han}\p{Hiragana}]"
_LETTER = r"[\w--\p{Han}--\p{Hiragana}]"
_MARK = r"[^\w\s]"
_TOKEN = f"{_SYLLABLE}|{_LETTER}+|{_MARK}"
_UNSETTLED = (
    r"[^\x00-\x7fÀ-\u0131£«»\u2010–—\u2018-\u201f€\u0400-\u045f\u4e00-\u9fff]"  # NFKC changes no text without one
)


@dataclass(frozen=True)
class Pipeline:
    """A word is a run of letters, combining marks, digits and underscores, after NFKC; or a Han or Hiragana sign."""

    lower: bool = True
    punctuation: bool = False  # each mark is a token
    stop_words: bool = False
    reduce: str | None = None  # "stem" or "lemma"
    language: str = "english"

    def __post_init__(self) -> None:
        check_choice("way to reduce words such as", self.reduce, ("stem", "lemma"))

    def tokens(self, texts: pl.Series) -> pl.Series:
        """A list of tokens for each text. `numbered` is several times as fast."""
        found = self._tidied(texts).str.extract_all(_TOKEN if self.punctuation else f"{_SYLLABLE}|{_LETTER}+")
        if not (self.stop_words or self.reduce):
            return found
        words = found.explode().drop_nulls().unique()
        forms = pl.Series([self.form(word) for word in words], dtype=pl.String)
        return found.list.eval(pl.element().replace_strict(words, forms, default=None).drop_nulls())

    def numbered(self, texts: Texts) -> tuple[list[str], Block]:
        """The distinct tokens, and the texts as positions among them.

        >>> Pipeline(stop_words=True, reduce="stem").numbered(["The cats sat", "a cat"])[0]
        ['cat', 'sat']
        """
        return self.reduced(*self.unreduced(texts))

    def unreduced(self, texts: Texts) -> tuple[list[str], Block]:
        """As `numbered`, before stop words, stems and lemmas. Most of the work needs no GIL."""
        return number(self._scanned(texts))

    def reduced(self, words: list[str], block: Block) -> tuple[list[str], Block]:
        if not (self.stop_words or self.reduce):
            return words, block
        numbers = defaultdict[str | None, int](count().__next__, {None: -1})
        ids = np.fromiter(map(numbers.__getitem__, map(self.form, words)), np.int32, len(words)).take(block.ids)
        return [form for form in numbers if form is not None], Block(ids, block.starts).known()

    @property
    def form(self) -> Callable[[str], str | None]:
        """The function from a token to its stem or lemma, or to None if it is a stop word."""
        return _former(self)

    def word_grams(self, texts: Texts, sizes: tuple[int, int]) -> tuple[list[str], Block]:
        """As `numbered`, for runs of `sizes[0]` to `sizes[1]` tokens."""
        return number(grams.word_grams(*self.numbered(texts), _checked(sizes)))

    def character_grams(self, texts: Texts, sizes: tuple[int, int]) -> tuple[list[str], Block]:
        """As `numbered`, for runs of characters within each token as it is written, with a space on either side."""
        return number(grams.character_grams_within(self._scanned(texts), _checked(sizes)))

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each word and mark lies in the text as it was given.

        >>> Pipeline().spans("Hi, you")
        [(0, 2), (2, 3), (4, 7)]
        """
        pieces = as_series([text]).str.extract_all(rf"{_TOKEN}|\s+").explode()
        pieces = pieces.drop_nulls()
        lengths, is_token = pieces.str.len_chars().to_numpy(), ~pieces.str.contains(r"^\s").to_numpy()
        ends = np.cumsum(lengths, dtype=np.int64)
        return list(zip((ends - lengths)[is_token].tolist(), ends[is_token].tolist(), strict=True))

    def _tidied(self, texts: pl.Series) -> pl.Series:
        text = texts.cast(pl.String)
        if len(rows := text.str.contains(_UNSETTLED).arg_true()):
            text = text.clone().scatter(rows, text.gather(rows).str.normalize("NFKC"))
        return text.str.to_lowercase() if self.lower else text

    def _scanned(self, texts: Texts) -> Spans:
        text = self._tidied(texts if isinstance(texts, pl.Series) else as_series(texts)).fill_null("")
        packed = Packed.of_joined(text.str.join(" ").cast(pl.Binary).item(), text.str.len_bytes().to_numpy())
        return scan(packed, _kinds(self.punctuation, packed.n_code_points()))


@functools.cache
def _kinds(punctuation: bool, n_code_points: int) -> Bytes:
    """Of each character, by the same patterns that `tokens` uses."""
    kinds = np.zeros(n_code_points, np.uint8)
    for start, stop in ((0, min(n_code_points, 0xD800)), (0xE000, n_code_points)):
        characters = pl.Series([code_points(start, stop)])
        for pattern, kind in [(_LETTER, RUN), (_SYLLABLE, ALONE), (_MARK, ALONE)][: 2 + punctuation]:
            for run in characters.str.extract_all(f"{pattern}+").item():
                kinds[ord(run[0]) : ord(run[-1]) + 1] = kind
    return kinds


@functools.lru_cache(4)
def _former(pipeline: Pipeline) -> Callable[[str], str | None]:
    has_list = pipeline.stop_words and lexicon.is_english(pipeline.language)
    stop_words = lexicon.english_stop_words() if has_list else frozenset()
    reduce = lexicon.reducer(pipeline.reduce, pipeline.language) if pipeline.reduce else str

    @functools.lru_cache(_MOST_FORMS)
    def form(word: str) -> str | None:
        if word.lower() in stop_words:
            return None
        reduced = reduce(word).lower() if pipeline.lower else reduce(word)
        if pipeline.reduce == "lemma" and reduced.lower() in stop_words:
            return None
        return reduced if reduced.split() == [reduced] else word

    return form


def _checked(sizes: tuple[int, int]) -> tuple[int, int]:
    if not 1 <= sizes[0] <= sizes[1]:
        raise InputError(f"The sizes of n-grams are the least and the most, from 1 up, not {sizes}.")
    return sizes
