"""scikit-learn's analysers for a batch of texts at once. Each gives the distinct terms, and the texts as numbers."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, compress, count
from typing import Any

import numpy as np

from whyfit.core.arrays import Bytes, Mask
from whyfit.features import grams
from whyfit.features.spans import RUN, Block, Packed, Spans, code_points, number, scan, starts_of

Numbered = tuple[list[Any], Block]

_CHARACTER = r"\\[wSd]|\[\^?(?:\\[^xuUN\d]|[^\\\[\]])+\]"
_RUN = re.compile(rf"(?:\(\?u\))?(\\b|)({_CHARACTER})(?:(\2)?\+|\{{([1-9]\d*),\}})\1")
_PLAIN_LETTERS = re.compile(
    r"\\d|\[(?:a-z|A-Z|0-9|_|\\[wd])+\]|\[\^\\W(?:\\d|_)*\]|\[\^\\d\\W_?\]"
)  # classes within \w
_BLIND = re.compile(  # a pattern that neither matches nor looks at a space, a line feed or an end of the text
    r"(?:\\[wdbS]|\\[^\w\0- ]|\[(?:\^\\[Ws]|(?!\^))(?:\\[wdS]|\\[^\w\0- ]|[^\\\]\0- ])+\]|[^\\.^$\[\0- ])+"
)
_SPACES = re.compile(r"\s\s+")


def of_lists(lists: Iterable[Iterable[Any]]) -> Numbered:
    held = [terms if type(terms) is list else list(terms) for terms in lists]
    starts, numbers = starts_of(np.fromiter(map(len, held), np.int64)), defaultdict[Any, int](count().__next__)
    ids = np.fromiter(map(numbers.__getitem__, chain.from_iterable(held)), np.int32, starts[-1])
    return list(numbers), Block(ids, starts)


def words(texts: Sequence[str], pattern: str, stop_words: Collection[str], sizes: tuple[int, int]) -> Numbered:
    found, block, is_kept = _matches(texts, pattern)
    if stop_words:
        is_kept &= ~np.fromiter(map(stop_words.__contains__, found), bool, len(found))
    if not is_kept.all():
        numbers = np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(np.int32)
        found, block = list(compress(found, is_kept.tolist())), Block(numbers.take(block.ids), block.starts).known()
    if sizes == (1, 1):
        return found, block
    if "" not in found:
        return number(grams.word_grams(found, block, sizes))
    lists = ([found[word] for word in ids] for ids in np.split(block.ids, block.starts[1:-1]))
    lengths = range(sizes[0], sizes[1] + 1)
    return of_lists([" ".join(own[i : i + n]) for n in lengths for i in range(len(own) - n + 1)] for own in lists)


def characters(texts: Sequence[str], sizes: tuple[int, int]) -> Numbered:
    return number(grams.character_grams(Packed.of([_SPACES.sub(" ", text) for text in texts]), sizes))


def characters_within_words(texts: Sequence[str], sizes: tuple[int, int]) -> Numbered:
    return number(grams.character_grams_within(_runs(texts, r"\S"), sizes))


def _matches(texts: Sequence[str], pattern: str) -> tuple[list[str], Block, Mask]:
    """Candidates, and which of them match. A kernel finds runs of one class of characters; `re` finds all else."""
    run = _RUN.fullmatch(pattern)
    is_bounded = run and run[1] and run[2] != r"\w"
    if not run or (is_bounded and not _PLAIN_LETTERS.fullmatch(run[2])):
        found, block = _found_by(re.compile(pattern), texts)
        return found, block, np.ones(len(found), bool)
    found, block = number(_runs(texts, r"\w" if is_bounded else run[2]))
    if is_bounded:
        return found, block, np.fromiter(map(bool, map(re.compile(pattern).fullmatch, found)), bool, len(found))
    return found, block, np.fromiter(map(len, found), np.int64, len(found)) >= int(run[4] or 1 + bool(run[3]))


def _found_by(pattern: re.Pattern[str], texts: Sequence[str]) -> Numbered:
    """Where it makes no difference, the pattern is tried only once on each distinct stretch between spaces."""
    if not _BLIND.fullmatch(pattern.pattern) or pattern.match(""):
        return of_lists(map(pattern.findall, texts))
    stretches, outer = number(_runs(texts, r"[^ \n]"))
    found, inner = of_lists(map(pattern.findall, stretches))
    lengths = np.diff(inner.starts).take(outer.ids)
    starts = starts_of(lengths)
    places = np.repeat(inner.starts.take(outer.ids) - starts[:-1], lengths) + np.arange(starts[-1])
    return found, Block(inner.ids.take(places), starts[outer.starts])


def _runs(texts: Sequence[str], character: str) -> Spans:
    packed = Packed.of(texts)
    return scan(packed, _kinds(character, packed.n_code_points()))


@functools.lru_cache(16)
def _kinds(character: str, n_code_points: int) -> Bytes:
    kinds = np.zeros(n_code_points, np.uint8)
    for run in re.finditer(f"{character}+", code_points(0, n_code_points)):
        kinds[run.start() : run.end()] = RUN
    return kinds
