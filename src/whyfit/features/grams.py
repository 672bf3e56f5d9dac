"""Runs of words and of characters, as spans, in scikit-learn's order: by document, then by length, then by place."""

import numpy as np

from whyfit.core.arrays import Array, Bytes, Ints
from whyfit.core.kernel import kernel
from whyfit.features.spans import Block, Packed, Spans, joined, starts_of

_SPACE = 32


def word_grams(words: list[str], block: Block, sizes: tuple[int, int]) -> Spans:
    """Runs of `sizes[0]` to `sizes[1]` words, with spaces between them. No word may be empty or unknown."""
    spelled = Packed.of(words)
    edges = np.stack([spelled.bounds[:-1], spelled.bounds[1:] - 1], axis=1).astype(np.uint32)
    utf8, units = joined(spelled.utf8, edges.take(block.ids, axis=0), 0, _SPACE)
    return Spans(utf8, *_grams(units, block.starts, 0, 1, sizes, False))


def character_grams(texts: Packed, sizes: tuple[int, int]) -> Spans:
    units, groups = _characters(texts.utf8, texts.bounds)
    return Spans(texts.utf8, *_grams(units, groups, 1, 0, sizes, False))


def character_grams_within(words: Spans, sizes: tuple[int, int]) -> Spans:
    """Those of each word with a space on either side. A word that is too short for any is one itself."""
    utf8, bounds = joined(words.utf8, words.edges, _SPACE, _SPACE)
    edges, starts = _grams(*_characters(utf8, bounds), 0, 0, sizes, True)
    return Spans(utf8, edges, starts[words.starts])


def _characters(utf8: Bytes, bounds: Ints) -> tuple[Ints, Ints]:
    """The byte at which each character begins, and the character at which each stretch does."""
    units = np.flatnonzero(utf8[: bounds[-1] + 1] & 0xC0 != 0x80)
    return units, bounds if len(units) > bounds[-1] else np.searchsorted(units, bounds)


def _grams(
    units: Ints, groups: Ints, spare_units: int, spare_bytes: int, sizes: tuple[int, int], keeps_short: bool
) -> tuple[Array, Ints]:
    """Runs of units within each group. The last `spare_units` of a group and `spare_bytes` of a run are separators."""
    lengths = np.diff(groups) - spare_units
    most = min(sizes[1], int(lengths.max(initial=0)))
    least = min(sizes[0], most + 1)
    n_sizes = np.maximum(np.minimum(lengths, most) - least + 1, 0)
    starts = starts_of(np.maximum(n_sizes * (lengths - least + 1) - n_sizes * (n_sizes - 1) // 2, int(keeps_short)))
    edges = np.empty((starts[-1], 2), np.uint32)
    _fill(units, groups, lengths, spare_bytes, least, most, starts, edges)
    return edges, starts


@kernel
def _fill(
    units: Ints, groups: Ints, lengths: Ints, spare_bytes: int, least: int, most: int, starts: Ints, edges: Array
) -> None:
    for group in range(len(lengths)):
        first, length, end = groups[group], lengths[group], np.uint64(starts[group])
        for size in range(least, min(most, length) + 1):
            for i in range(np.uint64(first), np.uint64(first + length - size + 1)):
                edges[end, 0], edges[end, 1] = units[i], units[i + np.uint64(size)] - spare_bytes
                end += np.uint64(1)
        if np.int64(end) < starts[group + 1]:
            edges[end, 0], edges[end, 1] = units[first], units[first + length]
