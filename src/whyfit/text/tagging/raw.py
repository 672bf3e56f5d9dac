"""From raw text to sentences of tokens, with their offsets."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints, Mask
from whyfit.data import prose
from whyfit.features.pipeline import Pipeline

_PIECE, _MOST_JOINED = 2**19, 4  # characters that are tagged at once; tokens that may be one word


class Tokens(NamedTuple):
    words: list[str]
    starts: Ints
    ends: Ints
    bounds: Ints  # of the sentences


def tokens_in(text: str, are_known: Callable[[list[str]], Mask]) -> Iterator[Tokens]:
    """A piece at a time. A sentence ends at a stop or with its line."""
    start = 0
    while start < len(text):
        stop = start + _PIECE
        if stop < len(text):
            stop = next((at + 1 for mark in "\n " if (at := text.rfind(mark, start, stop)) >= start), stop)
        piece = text[start:stop].encode(errors="replace").decode()
        for control in "\x1e\x1f\ufeff":
            piece = piece.replace(control, " ")
        if spans := Pipeline().spans(piece):
            starts, ends = np.array(spans).T
            starts, ends = _shifted(piece, *_rejoined(piece, starts, ends, are_known), are_known)
            yield Tokens(_cut(piece, starts, ends), start + starts, start + ends, _bounds(piece, ends - starts))
        start = stop


def _cut(text: str, starts: Ints, ends: Ints) -> list[str]:
    return [*map(text.__getitem__, map(slice, starts.tolist(), ends.tolist()))]


def _rejoined(text: str, starts: Ints, ends: Ints, are_known: Callable[[list[str]], Mask]) -> tuple[Ints, Ints]:
    """Tokens that touch become one where the training file had them so, such as "U.S." or "'s"."""
    run, reach = np.cumsum(starts != np.roll(ends, 1)), np.zeros(len(starts), np.int64)
    for more in range(1, _MOST_JOINED):
        if len(firsts := np.flatnonzero(run[more:] == run[:-more])):
            reach[firsts[are_known(_cut(text, starts[firsts], ends[firsts + more]))]] = more
    is_first, free = np.ones(len(starts), bool), 0
    for first in np.flatnonzero(reach).tolist():
        if first >= free:
            free = first + reach[first] + 1
            is_first[first + 1 : free] = False
    return starts[is_first], ends[np.roll(is_first, -1)]


def _shifted(text: str, starts: Ints, ends: Ints, are_known: Callable[[list[str]], Mask]) -> tuple[Ints, Ints]:
    """A word lends its last letter to a mark and ending after it, where the training file had "did" and "n't"."""
    is_marked = (starts[1:-1] == ends[:-2]) & (starts[2:] == ends[1:-1]) & (ends[1:-1] - starts[1:-1] == 1)
    words = np.flatnonzero(is_marked & (ends[:-2] - starts[:-2] > 1))
    words = words[np.array([text[at] in "'\u2019" for at in ends[words].tolist()], bool)]
    words = words[are_known(_cut(text, ends[words] - 1, ends[words + 2]))]
    words = words[np.diff(words, prepend=-3) > 2]
    starts[words + 1], ends[words], ends[words + 1] = ends[words] - 1, ends[words] - 1, ends[words + 2]
    return np.delete(starts, words + 2), np.delete(ends, words + 2)


def _bounds(text: str, lengths: Ints) -> Ints:
    """Sentences and tokens both hold every character that is not a space, so counts of those line them up."""
    sentences = prose.sentences(pl.DataFrame({"text": text.replace("\r", "\n").split("\n")}))["text"]
    ends = sentences.str.replace_all(r"\s+", "").str.len_chars().cum_sum().to_numpy()
    return np.unique([0, *np.searchsorted(np.cumsum(lengths), ends, side="right").tolist(), len(lengths)])
