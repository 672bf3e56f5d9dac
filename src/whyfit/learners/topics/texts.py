"""Documents as word numbers, and the ways to cut them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from whyfit.core.arrays import Array, Ints, Mask, require

PASSAGE = 500  # tokens; LDA takes a longer document as several, so that a book may move from topic to topic


@dataclass(frozen=True)
class Texts:
    """Documents one after another."""

    words: NDArray[np.int32]  # of each token
    starts: Ints  # (n_documents + 1,)
    n_words: int  # in the vocabulary

    def __post_init__(self) -> None:
        require(self.words, np.int32, None)
        require(self.starts, np.int64, None)
        is_whole = len(self.starts) and self.starts[0] == 0 and self.starts[-1] == len(self.words)
        is_within = self.words.min(initial=0) >= 0 and self.words.max(initial=-1) < self.n_words
        if not (is_whole and is_within and self.sizes.min(initial=0) >= 0):
            raise ValueError("The documents' words or starts are out of range.")

    @staticmethod
    def known(words: Array, starts: Array, n_words: int) -> "Texts":
        """Without the tokens that are outside the vocabulary.

        >>> Texts.known(np.array([0, -1, 7, 1]), np.array([0, 2, 4]), 2).starts
        array([0, 1, 2])
        """
        kept = np.flatnonzero((words >= 0) & (words < n_words))
        return Texts(words[kept].astype(np.int32, copy=False), np.searchsorted(kept, starts), n_words)

    @staticmethod
    def of_sizes(words: Array, sizes: Array, n_words: int) -> "Texts":
        return Texts(words, np.append(0, np.cumsum(sizes, dtype=np.int64)), n_words)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def documents(self) -> NDArray[np.int32]:
        """Of each token."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    def only(self, is_kept: Mask) -> "Texts":
        return Texts.of_sizes(self.words[np.repeat(is_kept, self.sizes)], self.sizes[is_kept], self.n_words)

    def cut(self, most: int) -> tuple["Texts", Ints]:
        """Even pieces of at most so many tokens, and the document of each. An empty document has none.

        >>> Texts(np.zeros(6, np.int32), np.array([0, 5, 5, 6]), 1).cut(3)[0].sizes
        array([2, 3, 1])
        """
        n_pieces = -(-self.sizes // most)
        owners = np.repeat(np.arange(len(self)), n_pieces)
        ranks = np.arange(len(owners)) - (np.cumsum(n_pieces) - n_pieces)[owners]
        starts = self.starts[owners] + self.sizes[owners] * ranks // n_pieces[owners]
        return Texts(self.words, np.append(starts, len(self.words)), self.n_words), owners

    def halves(self) -> tuple["Texts", "Texts"]:
        """Each document's first half, with the middle token, and its second."""
        n_first = (self.sizes + 1) // 2
        is_first = np.arange(len(self.words)) < np.repeat(self.starts[:-1] + n_first, self.sizes)
        first = Texts.of_sizes(self.words[is_first], n_first, self.n_words)
        return first, Texts.of_sizes(self.words[~is_first], self.sizes - n_first, self.n_words)

    def shuffled(self, seed: int) -> "Texts":
        """The same words and lengths, and no topics."""
        return Texts(np.random.default_rng(seed).permutation(self.words), self.starts, self.n_words)
