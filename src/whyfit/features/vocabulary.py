"""Words and their numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whyfit.core.arrays import Ints, require
from whyfit.core.lines import Lines
from whyfit.features.pipeline import Block, Pipeline

__all__ = ["Block", "Vocabulary"]


@dataclass(frozen=True)
class Vocabulary:
    lines: Lines
    counts: Ints

    def __post_init__(self) -> None:
        require(self.counts, np.int64, int(np.count_nonzero(self.lines.utf8 == ord("\n"))))

    @staticmethod
    def of(words: Iterable[str], counts: ArrayLike) -> "Vocabulary":
        """The words keep their order. A corpus gives the most frequent first."""
        return Vocabulary(Lines.of(words), np.array(counts, np.int64))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def words(self) -> list[str]:
        return self.lines.texts

    def position(self, word: str) -> int:
        """Or -1, if the word is unknown."""
        return self._positions.get(word, -1)

    def encode(self, texts: pl.Series | Sequence[str], pipeline: Pipeline) -> Block:
        words, block = pipeline.numbered(texts)
        positions = np.fromiter(map(self._positions.get, words.to_list(), repeat(-1)), np.int32, len(words))
        return Block(positions[block.ids], block.starts)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self)), strict=True))
