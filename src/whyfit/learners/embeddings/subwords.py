"""fastText's subwords: the runs of three to six characters in `<word>`.

A subword is known by a 64-bit hash, and has a vector only if two words share it. So none collide, and the table
follows the vocabulary in place of holding millions of buckets.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Ints, Singles, Words, require
from whyfit.learners.lists import Lists

_SHORTEST, _LONGEST = 3, 6
_LONGEST_WORD = 100  # characters, beyond which a word gives no more subwords
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


@dataclass(frozen=True)
class Subwords:
    hashes: Words  # rising
    vectors: Singles

    def __post_init__(self) -> None:
        require(self.hashes, np.uint64, None)
        require(self.vectors, np.float32, len(self.hashes), None)

    def vector(self, word: str) -> Singles | None:
        """The mean of the word's known subwords, if it has any."""
        rows = _rows_of(self.hashes, hashes_of([word])[1])
        return self.vectors[rows[rows >= 0]].mean(axis=0) if (rows >= 0).any() else None


def hashes_of(words: Sequence[str]) -> tuple[Ints, Words]:
    """Each subword's word, and its hash.

    >>> len(hashes_of(["cat"])[1])  # <ca cat at> <cat cat> <cat>
    6
    """
    marked = [f"<{word[:_LONGEST_WORD]}>" for word in words]
    letters = np.frombuffer("".join(marked).encode("utf-32-le", "replace"), np.uint32)
    owners = np.repeat(np.arange(len(marked)), [*map(len, marked)])
    hashes, found = np.full(len(letters), _FNV_START), []
    for length in range(1, _LONGEST + 1):
        lasts = letters[length - 1 :]
        hashes = (hashes[: len(lasts)] ^ lasts) * _FNV_PRIME
        if length >= _SHORTEST:
            is_whole = owners[: len(lasts)] == owners[length - 1 :]
            found.append((owners[: len(lasts)][is_whole], hashes[is_whole]))
    return np.concatenate([own for own, _ in found]), np.concatenate([own for _, own in found])


def split_into_parts(words: Sequence[str], most: int) -> tuple[Words, Lists]:
    """The `most` commonest subwords, and each word's rows: its own, and its subwords', which follow all the words'."""
    owners, hashes = hashes_of(words)
    distinct, kinds, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    chosen = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))])
    rows, own = np.full(len(distinct), -1), np.arange(len(words))
    rows[chosen] = len(words) + np.arange(len(chosen))
    is_chosen = rows[kinds] >= 0
    owners, members = np.append(own, owners[is_chosen]), np.append(own, rows[kinds][is_chosen])
    return distinct[chosen], Lists.of(owners, members, np.ones(len(owners)), len(words), len(words) + len(chosen))


def _rows_of(known: Words, hashes: Words) -> Ints:
    rows = np.minimum(known.searchsorted(hashes), len(known) - 1)
    return np.where(known[rows] == hashes, rows, -1) if len(known) else rows
