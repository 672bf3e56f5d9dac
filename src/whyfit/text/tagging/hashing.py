"""Kernels that hash a token's traits, combine them into features, and number those."""

import numpy as np

from whyfit.core.arrays import Array, Ints, Words
from whyfit.core.intrinsics import prefetch
from whyfit.core.kernel import inlined, kernel

LONGEST_AFFIX = 5
_PREFIXES, _SUFFIXES = 6, 6 + LONGEST_AFFIX
_LONGEST_SHAPE, _LONGEST_LENGTH, _AHEAD = 8, 12, 16
TRAITS = (
    *("nothing", "word", "lower", "shape", "outline", "length"),
    *(f"{side}{size}" for side in ("prefix", "suffix") for size in range(1, LONGEST_AFFIX + 1)),
)


@inlined
def _mixed(key: np.uint64, value: int) -> np.uint64:
    key = (key ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return key ^ (key >> np.uint64(29))


@kernel
def hash_traits(letters: Array, ends: Ints, lowered: Array, classes: Array, traits: Words) -> None:
    """Fill `traits` in the order of `TRAITS`. `lowered` and `classes` have an entry for each code point."""
    zero = np.uint64(0)
    for token in range(len(ends)):
        own, into = letters[ends[token - 1] if token else 0 : ends[token]], traits[token]
        word = lower = shape = outline = prefix = suffix = zero
        for at in range(len(own)):
            word, lower, kind = _mixed(word, own[at]), _mixed(lower, lowered[own[at]]), classes[own[at]]
            if at < _LONGEST_SHAPE:
                shape = _mixed(shape, kind)
            if not at or kind != classes[own[at - 1]]:
                outline = _mixed(outline, kind)
        into[0], into[1], into[2], into[3], into[4] = zero, word, lower, shape, outline
        into[5] = min(len(own), _LONGEST_LENGTH)
        for at in range(LONGEST_AFFIX):
            if at < len(own):
                prefix, suffix = _mixed(prefix, lowered[own[at]]), _mixed(suffix, lowered[own[len(own) - 1 - at]])
            into[_PREFIXES + at], into[_SUFFIXES + at] = prefix, suffix


@kernel
def hash_features(traits: Words, places: Ints, templates: Ints, keys: Words) -> None:
    """A template is three pairs of an offset and a trait. `places` are rows of `traits`, with margins around them."""
    for token in range(np.uint64(len(places))):
        for slot in range(np.uint64(len(templates))):
            key = _mixed(np.uint64(slot), 0)
            for part in range(3):
                row, trait = places[token] + templates[slot, part, 0], templates[slot, part, 1]
                key = _mixed(key, traits[np.uint64(row), np.uint64(trait)])
            keys[token, slot] = key


@kernel
def number(keys: Words, slots: Array, known: Words, n_known: int, may_add: bool, numbers: Array) -> int:
    """Each key's position in `known`, or 0. `slots` is an open hash table of positions, never full, 2**k long."""
    mask = np.uint64(len(slots) - 1)
    for at in range(len(keys)):
        prefetch(slots, np.int64(keys[min(at + 2 * _AHEAD, len(keys) - 1)] & mask))
        prefetch(known, slots[keys[min(at + _AHEAD, len(keys) - 1)] & mask])
        slot = keys[at] & mask
        while slots[slot] and known[np.uint32(slots[slot])] != keys[at]:
            slot = (slot + np.uint64(1)) & mask
        if may_add and not slots[slot]:
            slots[slot], known[n_known] = n_known, keys[at]
            n_known += 1
        numbers[at] = slots[slot]
    return n_known
