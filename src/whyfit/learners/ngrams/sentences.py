"""Sentences as one stream of symbols: the words' numbers, between a start and an end."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Mask, Words
from whyfit.core.kernel import kernel

START, END, UNKNOWN, FIRST_WORD = 1, 2, 3, 4  # a symbol is also its unigram's node, and node 0 is the root
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # a product with it has well mixed upper bits


@dataclass(frozen=True)
class Sentences:
    symbols: Array  # int32
    starts: Ints  # (n_sentences + 1,)

    @staticmethod
    def of(ids: Array, starts: Ints) -> "Sentences":
        """From words' numbers, with -1 for an unknown word. A sentence without words is dropped.

        >>> Sentences.of(np.array([0, -1, 5]), np.array([0, 2, 2, 3])).symbols.tolist()
        [1, 4, 3, 2, 1, 9, 2]
        """
        starts = np.append(starts[:-1][np.diff(starts) > 0], starts[-1])
        starts = starts + 2 * np.arange(len(starts))
        symbols = np.zeros(starts[-1], np.int32)
        symbols[starts[:-1]], symbols[starts[1:] - 1] = START, END
        symbols[symbols == 0] = ids + FIRST_WORD
        return Sentences(symbols, starts)

    @staticmethod
    def joined(parts: "list[Sentences]") -> "Sentences":
        symbols = np.concatenate([part.symbols for part in parts])
        return Sentences(symbols, np.append(np.flatnonzero(symbols == START), len(symbols)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def n_words(self) -> Ints:
        return np.diff(self.starts) - 2

    def only(self, is_kept: Mask) -> "Sentences":
        lengths = np.diff(self.starts)
        return Sentences(self.symbols[np.repeat(is_kept, lengths)], np.append(0, np.cumsum(lengths[is_kept])))

    def totals(self, values: Array) -> Floats:
        """Each sentence's sum of a value for each symbol."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)

    def draws(self, seed: int) -> Floats:
        """A random number from 0 to 1 for each sentence, which its copies share."""
        hashes = np.empty(len(self), np.uint64)
        _hash(self.symbols, self.starts, np.random.SeedSequence(seed).generate_state(1, np.uint64)[0], hashes)
        return (hashes >> np.uint64(11)) / 2.0**53


@kernel
def _hash(symbols: Array, starts: Ints, key: np.uint64, hashes: Words) -> None:
    for sentence in range(len(hashes)):
        bits = key
        for position in range(starts[sentence], starts[sentence + 1]):
            bits = (bits ^ (bits >> np.uint64(29)) ^ np.uint64(symbols[position])) * GOLDEN
        hashes[sentence] = bits
