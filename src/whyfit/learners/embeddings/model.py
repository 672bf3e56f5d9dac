"""The settings of a fit, and what it gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.core.errors import InputError, check_choice, check_whole
from whyfit.learners.factors.tables import LARGEST_SIZE
from whyfit.learners.lists import Lists, Members

Method = Literal["skipgram", "cbow", "glove"]
Text: TypeAlias = Callable[[], Iterable[tuple[Members, Ints]]]  # blocks of word numbers, and their documents' starts

_MOST = {"size": LARGEST_SIZE, "window": 100, "negatives": 100, "epochs": 10_000}
_LARGEST_LENGTH = 1e6


@dataclass(frozen=True)
class Settings:
    method: Method = "skipgram"
    size: int = 100
    window: int = 5  # words on each side
    epochs: int = 5
    negatives: int = 5  # or 0 for the hierarchical softmax
    sample: float = 1e-3  # words with a greater share of the text are thinned; 0 keeps all
    rate: float = 0.025  # at first
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, get_args(Method))
        check_whole("seed", self.seed, 0)
        for name, most in _MOST.items():
            check_whole(name, value := getattr(self, name), int(name != "negatives"))
            if value > most:
                raise InputError(f"{name} is {value:,}, and the limit is {most:,}.")
        if not 0 <= self.sample <= 1:
            raise InputError(f"sample is a share of the text from 0 to 1, such as 0.001, not {self.sample!r}.")
        if not 0 < self.rate <= 1:
            raise InputError(f"rate must be above 0 and at most 1, such as 0.025, not {self.rate!r}.")

    def kept_shares(self, counts: Ints) -> Floats:
        """Of each word's uses, after subsampling."""
        ratio = self.sample * counts.sum() / counts
        return np.minimum(np.sqrt(ratio) + ratio, 1.0) if self.sample else np.ones(len(counts))


@dataclass(frozen=True)
class Embedding:
    vectors: Singles  # (n_words, size)
    losses: Floats  # by epoch
    inputs: Singles  # of the words as a context, and then of the subwords
    outputs: Singles
    offsets: Floats  # turn a word's score into the log of its chance in the whole text, but for a constant
    paths: Lists | None = None  # through `outputs`, for the hierarchical softmax

    def __post_init__(self) -> None:
        if not np.abs(self.vectors).max() < _LARGEST_LENGTH:
            raise InputError("The vectors grew without bound. Give a lower rate.")

    def affinities(self, contexts: Singles, words: Array) -> Floats:
        """The log of each word's chance in its context, which is a mean of `inputs`, but for a constant."""
        if self.paths is None:
            return np.asarray(np.einsum("ij,ij->i", contexts, self.outputs[words]) + self.offsets[words])
        scores, depths = self.offsets[words], self.paths.sizes[words]
        for depth in range(depths.max(initial=0)):
            own = np.flatnonzero(depths > depth)
            places = self.paths.starts[words[own]] + depth
            products = np.einsum("ij,ij->i", contexts[own], self.outputs[self.paths.members[places]])
            scores[own] -= np.logaddexp(0, products * (1 - 2 * self.paths.values[places]))
        return np.asarray(scores)


def unit(vectors: Array) -> Singles:
    """Each of length 1, or else 0."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=np.float64))[..., None]
    return np.asarray(vectors * (1 / np.maximum(lengths, 1e-30)).astype(np.float32))


def checked_counts(counts: Array) -> Ints:
    counts = np.asarray(counts, np.int64)
    if len(counts) < 2:
        raise InputError("Word vectors need at least two different words. Give more text, or a lower min_count.")
    if counts[-1] < 1 or (np.diff(counts) > 0).any():
        raise ValueError("The words must be numbered from the most frequent, and each must occur.")
    return counts


def checked_blocks(text: Text, n_words: int) -> Iterator[tuple[Members, Ints]]:
    """It ends in an error if no word had another to learn from."""
    has_pairs = False
    for ids, starts in text():
        ids, starts = np.require(ids, np.int32, ["C", "W"]), np.require(starts, np.int64, ["C", "W"])
        if not -1 <= ids.min(initial=0) <= ids.max(initial=0) < n_words:
            raise ValueError("A block has a word number beyond the vocabulary.")
        if starts[0] or starts[-1] != len(ids) or (np.diff(starts) < 0).any():
            raise ValueError("A block's starts must rise from 0 to its length.")
        has_pairs = has_pairs or bool((np.diff(np.flatnonzero(ids >= 0).searchsorted(starts)) > 1).any())
        yield ids, starts
    if not has_pairs:
        raise InputError("No document has two words of the vocabulary. Give longer documents, or a lower min_count.")


def ends_within(starts: Ints, first: int, stop: int) -> Ints:
    """The ends of the documents in a stretch of a block, counted from the stretch's start."""
    return np.minimum(starts[starts.searchsorted(first, "right") : starts.searchsorted(stop) + 1], stop) - first
