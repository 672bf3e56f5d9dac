"""The unigram model (Kudo 2018): start from all runs of characters, fit by EM, and drop those that help least."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.kernel import inlined, kernel
from whyfit.features.grams import character_grams
from whyfit.features.spans import Packed, number

_LONGEST = 16  # characters in a piece
_KEPT = 0.8  # of the pieces, in one round
_PRIOR = 0.05  # uses for each occurrence: or EM starves the parts of words while the wholes are still there
_LEAST_CHANCE = 1e-7  # of a piece, so that no word's underflows


class _Lattice(NamedTuple):
    ids: Array  # each word's runs of characters, by length and then by place
    starts: Ints
    lengths: Ints
    counts: Floats


def vocabularies(words: list[str], counts: list[int], sizes: list[int]) -> Iterator[list[tuple[str, float]]]:
    """The pieces and their log probabilities for each size, in descending order. Single characters always stay."""
    pieces, block = number(character_grams(Packed.of(words), (1, _LONGEST)))
    lattice = _Lattice(*block, np.array([len(word) for word in words], np.int64), np.array(counts, np.float64))
    lengths, sums = np.array([len(piece) for piece in pieces]), np.empty((2, lattice.lengths.max() + 1))
    occurrences = np.bincount(block.ids, np.repeat(lattice.counts, np.diff(block.starts)))
    kept = np.flatnonzero((occurrences >= 2) | (lengths == 1))
    chances, uses = np.zeros(len(pieces)), occurrences * lengths
    for size in sizes:
        while True:
            for prior in (_PRIOR, 0):
                uses += prior * occurrences
                chances[:] = 0
                chances[kept] = np.maximum(uses[kept] / uses[kept].sum(), _LEAST_CHANCE)
                uses = np.zeros(len(pieces))
                _expect(lattice, chances, sums[0], sums[1], uses)
            if len(kept) <= size:
                break
            spelled, uses = np.zeros(len(pieces)), uses + _PRIOR * occurrences
            chances[kept] = np.maximum(uses[kept] / uses[kept].sum(), _LEAST_CHANCE)
            _spell(lattice, chances, sums[0], spelled)
            with np.errstate(divide="ignore", invalid="ignore"):
                worth = np.where(lengths[kept] == 1, np.inf, uses[kept] * np.log1p(chances[kept] / spelled[kept]))
            kept = kept[np.argsort(-worth, kind="stable")[: max(size, int(_KEPT * len(kept)))]]
        ranked = kept[np.argsort(-chances[kept], kind="stable")]
        yield list(zip([pieces[n] for n in ranked], np.log(chances[ranked]).tolist(), strict=True))


@inlined
def _piece(lattice: _Lattice, word: int, place: int, size: int) -> int:
    n_shorter = (size - 1) * (lattice.lengths[word] + 1) - size * (size - 1) // 2
    return int(lattice.ids[lattice.starts[word] + n_shorter + place])


@inlined
def _forward(lattice: _Lattice, chances: Floats, word: int, first: int, last: int, longest: int, sums: Floats) -> float:
    """`sums[end]` is the probability of the word's characters from `first` to `end`, over all ways to cut them."""
    sums[first] = 1
    for end in range(first + 1, last + 1):
        sums[end] = 0
        for size in range(1, min(end - first, longest) + 1):
            sums[end] += sums[end - size] * chances[_piece(lattice, word, end - size, size)]
    return float(sums[last])


@kernel
def _expect(lattice: _Lattice, chances: Floats, before: Floats, after: Floats, uses: Floats) -> None:
    for word, length in enumerate(lattice.lengths):
        after[length] = lattice.counts[word] / _forward(lattice, chances, word, 0, length, _LONGEST, before)
        for place in range(length - 1, -1, -1):
            after[place] = 0
            for size in range(1, min(length - place, _LONGEST) + 1):
                piece = _piece(lattice, word, place, size)
                onward = chances[piece] * after[place + size]
                after[place] += onward
                uses[piece] += before[place] * onward


@kernel
def _spell(lattice: _Lattice, chances: Floats, sums: Floats, spelled: Floats) -> None:
    """The probability of each piece's characters as shorter pieces."""
    for word, length in enumerate(lattice.lengths):
        for size in range(2, min(length, _LONGEST) + 1):
            for place in range(length - size + 1):
                piece = _piece(lattice, word, place, size)
                if chances[piece] > 0 and spelled[piece] == 0:
                    spelled[piece] = _forward(lattice, chances, word, place, place + size, size - 1, sums)
