"""From tokens to feature numbers, by spelling and neighbours alone, so that any language will do.

A token's `shape` is the classes of its first letters, "Xxxxx0" for "Forté2", and its `outline` is all of them without
repeats, "Xx0". Affixes are in lower case. A feature is a 64-bit hash, so a model holds no words.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from whyfit.core.arrays import Array, Ints, Words
from whyfit.text.tagging.hashing import TRAITS, hash_features, hash_traits, number

_SPELLING = ["word", "lower", "shape", "outline", "length", "outline suffix2"]
_AFFIXES = [*(f"prefix{size}" for size in range(1, 5)), *(f"suffix{size}" for size in range(1, 6))]
_NEIGHBOURS = ["lower@-2", "lower@2", "outline@-2 outline@-1 outline", "outline outline@1 outline@2"]
_EACH_SIDE = ["lower@{}", "suffix2@{}", "suffix3@{}", "outline@{} outline", "lower@{} lower", "lower@{} outline"]
_CRF = [
    *("nothing", *_SPELLING, *_AFFIXES, *_NEIGHBOURS, "outline@-1 outline outline@1"),
    *(template.format(side) for template in _EACH_SIDE for side in (-1, 1)),
]
_HMM = ["outline", *(f"outline suffix{size}" for size in range(1, 5)), "lower", "word"]  # from coarse to fine
_MARGIN, _CHUNK = 2, 4096  # tokens: the furthest neighbour, and those whose keys are made together
_CLASSES = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Lm": "o", "Mn": "o", "Mc": "o", "Nd": "0", "So": "\u263a"}


def _parsed(templates: list[str]) -> Ints:
    parts = [[part.partition("@") for part in f"{each} nothing nothing".split()[:3]] for each in templates]
    return np.array([[(int(offset or 0), TRAITS.index(trait)) for trait, _, offset in own] for own in parts])


TEMPLATES = {"crf": _parsed(_CRF), "hmm": _parsed(_HMM)}


class Index:
    """Numbers for features' keys, from 1 in the order of arrival."""

    def __init__(self, keys: Words | None = None) -> None:
        self._known, self._slots, self._n_known = np.zeros(1, np.uint64), np.zeros(2, np.int32), 1
        if keys is not None:
            self.numbers(keys, may_add=True)

    @property
    def keys(self) -> Words:
        """By number; the first stands for all that are unknown."""
        return self._known[: self._n_known]

    def numbers(self, keys: Words, *, may_add: bool) -> Array:
        if may_add and (needed := self._n_known + keys.size) > len(self._known):
            old, size = self.keys[1:], 2 ** needed.bit_length()
            self._known, self._slots = np.zeros(size, np.uint64), np.zeros(2 * size, np.int32)
            number(old, self._slots, self._known, 1, True, np.empty(len(old), np.int32))
        numbers = np.empty(keys.size, np.int32)
        self._n_known = number(keys.ravel(), self._slots, self._known, self._n_known, may_add, numbers)
        return numbers.reshape(keys.shape)


def traits_of(tokens: Sequence[str]) -> Words:
    """(n_tokens, n_traits)"""
    if not unicodedata.is_normalized("NFC", joined := "".join(tokens)):
        joined = "".join(tokens := [unicodedata.normalize("NFC", token) for token in tokens])
    letters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    lowered, classes = np.zeros((2, int(letters.max(initial=0)) + 1), np.uint32)
    lowered[letters] = 1
    for code in np.flatnonzero(lowered).tolist():
        letter = chr(code).replace("\u2019", "'")
        lowered[code], classes[code] = ord(letter.lower()[0]), ord(_CLASSES.get(unicodedata.category(letter), letter))
    traits = np.empty((len(tokens), len(TRAITS)), np.uint64)
    hash_traits(letters, np.fromiter(map(len, tokens), np.int64, len(tokens)).cumsum(), lowered, classes, traits)
    return traits


def words_in(traits: Words) -> Words:
    """Each token's key, whatever its case."""
    return np.ascontiguousarray(traits[:, TRAITS.index("lower")])


def features_of(traits: Words, bounds: Ints, method: str, index: Index, *, may_add: bool = False) -> Array:
    """(n_tokens, n_templates). Sentences are set apart by rows of zeros, which are their first tokens' neighbours."""
    templates = TEMPLATES[method]
    places = np.arange(len(traits)) + _MARGIN * np.repeat(np.arange(1, len(bounds)), np.diff(bounds))
    spaced = np.zeros((len(traits) + _MARGIN * len(bounds), len(TRAITS)), np.uint64)
    spaced[places] = traits
    features = np.empty((len(traits), len(templates)), np.int32)
    for start in range(0, len(traits), _CHUNK):
        keys = np.empty((len(own := places[start : start + _CHUNK]), len(templates)), np.uint64)
        hash_features(spaced, own, templates, keys)
        features[start : start + _CHUNK] = index.numbers(keys, may_add=may_add)
    return features
