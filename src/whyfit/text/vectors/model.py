"""Word vectors: what `train_vectors` returns and `load` and `load_vectors` read."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Array, Singles, require
from whyfit.core.errors import InputError, check_whole, counted
from whyfit.core.files import PathLike
from whyfit.core.lines import Lines
from whyfit.data.cells import Reading
from whyfit.features.pipeline import Pipeline
from whyfit.learners.embeddings.model import unit
from whyfit.learners.embeddings.subwords import Subwords
from whyfit.learners.factors.search import Catalogue
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.scores import Scores

if TYPE_CHECKING:
    from whyfit.core.actions import Action

_SUGGESTED_FROM = 20_000  # words


class Neighbor(NamedTuple):
    word: str
    similarity: float  # the cosine, from -1 to 1


@dataclass(frozen=True, repr=False, eq=False)
class WordVectors:
    """A word is looked up as given, and then as training would have read it: in lower case, or as its stem.

    With `subwords`, an unknown word has the mean of its known ones. Otherwise asking for it is an `InputError`.
    """

    job: ClassVar[str] = "vectors"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    lines: Lines
    vectors: Singles  # (n_words, size)
    subwords: Subwords | None
    pipeline: Pipeline | None  # unknown, for vectors from a text file
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        require(self.vectors, np.float32, len(self.words), self.subwords.vectors.shape[1] if self.subwords else None)
        if not (self.vectors.size and np.isfinite(self.vectors).all()):
            raise ValueError("the vectors are empty or not finite")

    @property
    def words(self) -> list[str]:
        """The most frequent first."""
        return self.lines.texts

    @property
    def size(self) -> int:
        return int(self.vectors.shape[1])

    def __len__(self) -> int:
        return len(self.vectors)

    def __contains__(self, word: str) -> bool:
        """Whether the word is in the vocabulary."""
        return self.position(word) >= 0

    def position(self, word: str) -> int:
        """The word's row of `vectors`, or -1."""
        return self._positions.get(self._form(word), -1)

    def find(self, word: str) -> Singles | None:
        """As `vector`, but None for a word that has none."""
        if (position := self._positions.get(form := self._form(word), -1)) >= 0:
            return np.array(self.vectors[position])
        return self.subwords.vector(form) if self.subwords else None

    def vector(self, word: str) -> Singles:
        if (found := self.find(word)) is not None:
            return found
        nearest = get_close_matches(word[:60].lower(), self.words[:_SUGGESTED_FROM], 1, 0.75)
        mend = "It shares no run of letters with the known words." if self.subwords else ""
        mend = mend or "Vectors that are trained with --subwords cover unknown words."
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise InputError(f"There is no vector for {word[:60]!r}. {hint}{mend}")

    def similarity(self, word: str, other: str) -> float:
        """The cosine of their vectors."""
        return float(np.clip(unit(self.vector(word)) @ unit(self.vector(other)), -1, 1))

    def neighbors(self, word: str, k: int = 10) -> list[Neighbor]:
        """The k other words with the greatest cosine, nearest first."""
        return self._nearest(unit(self.vector(word)), k, [word])

    def analogy(self, a: str, b: str, c: str, k: int = 10) -> list[Neighbor]:
        """`a` is to `b` as `c` is to what? The words nearest to `b - a + c`, other than those three."""
        return self._nearest(unit(self.vector(b)) - unit(self.vector(a)) + unit(self.vector(c)), k, [a, b, c])

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Scores:
        """On a test of similarity (two words and a score on each line) or of analogies (four words)."""
        from whyfit.text.vectors.judging import evaluate

        return evaluate(self, rows, seed, reading)

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is complete."""
        modelfile.save(path, self.job, self)

    def save_text(self, path: PathLike) -> None:
        """Write the word2vec text format, gzipped if the name ends in .gz. It has no room for subwords."""
        from whyfit.text.vectors.files import write_text

        write_text(self, path)

    def __repr__(self) -> str:
        return f"<whyfit model: vectors of size {self.size} for {counted(len(self), 'word')}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.text.vectors.actions import declare

        return declare(self)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(unit(self.vectors))

    def _nearest(self, vector: Array, k: int, others: Sequence[str]) -> list[Neighbor]:
        check_whole("k", k, 1)
        rows, cosines = self.catalogue.top(unit(vector), k, np.array([*map(self.position, others)]))
        return [*map(Neighbor, (self.words[row] for row in rows), np.clip(cosines, -1, 1).tolist())]

    def _form(self, word: str) -> str:
        if not isinstance(word, str):
            raise InputError(f"A word is a string, not {type(word).__name__}.")
        if word in self._positions:
            return word
        if self.pipeline is None:
            return self._by_lower_case.get(word.strip().lower(), word)
        tokens = self.pipeline.tokens(pl.Series([word.encode(errors="replace").decode()]))[0]
        return str(tokens[0]) if len(tokens) == 1 else word.lower()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {word.lower(): word for word in reversed(self.words)}
