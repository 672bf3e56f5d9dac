"""Each document as its set of hashed shingles, which are runs of words, and as a MinHash signature (Broder 1997)."""

import tempfile
from typing import NamedTuple

import numpy as np

from whyfit.core.ahead import map_ahead
from whyfit.core.arrays import Array, Bytes, Ints, Words
from whyfit.core.kernel import inlined, kernel
from whyfit.features.spans import Block, starts_of
from whyfit.text.corpus import Corpus, spilling

N_HASHES = 128

_MOST_MISSED = 0.001  # of the pairs that lie just at the threshold
_PRIME = np.uint64(0x9E3779B97F4A7C15)


class Sketches(NamedTuple):
    shingles: Words  # each document's, ascending; in a temporary file
    starts: Ints
    keys: Array  # uint32 (n_documents, n_bands): a hash of each band of the signature
    signatures: Bytes  # (n_documents, N_HASHES): one byte of each least hash


def band_size(threshold: float) -> int:
    """The longest bands at which a pair at the threshold nearly always agrees in one."""
    return max((size for size in range(1, 33) if chance_missed(threshold, size) <= _MOST_MISSED), default=1)


def chance_missed(similarity: float, band_size: int) -> float:
    return float((1 - similarity**band_size) ** (N_HASHES // band_size))


def sketch(corpus: Corpus, width: int, band_size: int, seed: int) -> Sketches:
    """A document with fewer than `width` words is one shingle."""
    factors = np.random.default_rng(seed).integers(0, 2**32, (2, N_HASHES), np.uint32) | np.uint32(1)

    def of_block(block: Block) -> Sketches:
        n_words = np.diff(block.starts)
        starts = starts_of(np.maximum(n_words - width + 1, n_words > 0))
        hashes = np.empty(starts[-1], np.uint64)
        _shingle(block, width, starts, hashes)
        for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
            hashes[start:stop].sort()
        keys = np.empty((len(n_words), N_HASHES // band_size), np.uint32)
        part = Sketches(hashes, np.zeros_like(starts), keys, np.empty((len(keys), N_HASHES), np.uint8))
        _sign(starts, factors[0], factors[1], band_size, np.empty(N_HASHES, np.uint32), part)
        return part

    sizes, keys, signatures = [], [], []
    with spilling(), tempfile.TemporaryFile(prefix="whyfit") as file:
        for part in map_ahead(of_block, corpus.blocks()):
            file.write(part.shingles[: part.starts[-1]].data)
            sizes.append(np.diff(part.starts))
            keys.append(part.keys)
            signatures.append(part.signatures)
        file.flush()
        shingles = np.asarray(np.memmap(file, np.uint64, "r+"))
    return Sketches(shingles, starts_of(np.concatenate(sizes)), np.concatenate(keys), np.concatenate(signatures))


@inlined
def _mixed(state: np.uint64, value: int) -> np.uint64:
    state = (state ^ np.uint64(value)) * _PRIME
    return state ^ (state >> np.uint64(29))


@kernel
def _shingle(block: Block, width: int, starts: Ints, hashes: Words) -> None:
    for document in range(len(starts) - 1):
        words = block.ids[block.starts[document] : block.starts[document + 1]]
        for first in range(starts[document + 1] - starts[document]):
            state = _PRIME
            for word in words[first : first + width]:
                state = _mixed(state, word)
            hashes[starts[document] + first] = _mixed(state, 0)


@kernel
def _sign(starts: Ints, factors: Array, offsets: Array, band_size: int, least: Array, out: Sketches) -> None:
    """`starts` parts the sorted shingles as they come. Repeated ones are closed up."""
    end = 0
    for document in range(len(starts) - 1):
        least[:] = 2**32 - 1
        for shingle in out.shingles[starts[document] : starts[document + 1]]:
            if end == out.starts[document] or shingle != out.shingles[end - 1]:
                out.shingles[end], half = shingle, np.uint32(shingle >> np.uint64(32))
                end += 1
                for i in range(len(least)):
                    least[i] = min(least[i], np.uint32(factors[i] * half + offsets[i]))
        out.starts[document + 1] = end
        for i in range(N_HASHES):
            out.signatures[document, i] = _mixed(_PRIME, least[i]) >> np.uint64(56)
        for band in range(out.keys.shape[1]):
            state = _PRIME
            for i in range(band * band_size, (band + 1) * band_size):
                state = _mixed(state, least[i])
            out.keys[document, band] = state >> np.uint64(32)
