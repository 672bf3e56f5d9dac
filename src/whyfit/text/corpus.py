"""A corpus as word numbers, read once and replayed as often as a learner needs."""

import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Ints
from whyfit.core.errors import InputError, check_whole, counted
from whyfit.data.documents import Documents
from whyfit.features import lexicon
from whyfit.features.pipeline import Pipeline
from whyfit.features.vocabulary import Block, Vocabulary

_IN_MEMORY = 128 * 2**20  # bytes of word numbers
_STOP_SHARE = 0.001  # of all tokens


class Spill:
    """Blocks in memory while they are few, and then in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, prefix="whyfit")  # noqa: SIM115
        self._extents: list[tuple[int, int, int]] = []
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, block: Block) -> None:
        self._extents.append((self._file.seek(0, 2), len(block.ids), len(block.starts)))
        try:
            for array in block:
                self._file.write(array.data)
        except OSError as error:
            raise InputError(
                f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a roomy folder."
            ) from error

    def __iter__(self) -> Iterator[Block]:
        for offset, n_ids, n_starts in self._extents:
            block = Block(np.empty(n_ids, np.int32), np.empty(n_starts, np.int64))
            with self._lock:
                self._file.seek(offset)
                for array in block:
                    self._file.readinto(array.data)
            yield block


@dataclass(frozen=True)
class Corpus:
    vocabulary: Vocabulary
    n_documents: int  # empty ones too
    n_tokens: int  # those outside the vocabulary too
    spill: Spill  # words numbered as they were met
    positions: Array  # of each such number in the vocabulary, or -1

    @staticmethod
    def read(
        documents: Documents, pipeline: Pipeline, *, min_count: int = 1, most_words: int | None = None
    ) -> "Corpus":
        """For a language without a list of stop words, the commonest short words stay out of the vocabulary."""
        check_whole("min_count", min_count, 1)
        check_whole("The size of the vocabulary", 1 if most_words is None else most_words, 1)
        numbers, spill = defaultdict[str, int](count().__next__), Spill()
        counts, n_documents = np.zeros(0, np.int64), 0
        for batch in documents.batches():
            words, block = pipeline.numbered(batch)
            met = np.fromiter(map(numbers.__getitem__, words.to_list()), np.int32, len(words))
            counts = np.pad(counts, (0, len(numbers) - len(counts)))
            counts[met] += np.bincount(block.ids, minlength=len(met))
            spill.append(Block(met[block.ids], block.starts))
            n_documents += len(batch)
        if not numbers:
            besides = " other than stop words" if pipeline.stop_words and n_documents else ""
            raise InputError(f"{documents.name} has no words{besides}.")
        words = pl.Series([*numbers], dtype=pl.String)
        order = np.argsort(-counts, kind="stable")
        if pipeline.stop_words and not lexicon.is_english(pipeline.language):
            order = order[~_is_stop_word(words, counts)[order]]
        order = order[counts[order] >= min_count][:most_words]
        if not len(order):
            raise InputError(
                f"{documents.name} has {counted(int(counts.sum()), 'word')}, and none occurs {min_count} times or more. "
                "Give more text, or lower --min-count."
            )
        positions = np.full(len(words), -1, np.int32)
        positions[order] = np.arange(len(order))
        vocabulary = Vocabulary.of(words.gather(order).to_list(), counts[order])
        return Corpus(vocabulary, n_documents, int(counts.sum()), spill, positions)

    def blocks(self) -> Iterator[Block]:
        """Every document in order, a batch to a block. The arrays are the caller's to change."""
        return (Block(self.positions.take(block.ids), block.starts) for block in self.spill)


def _is_stop_word(words: pl.Series, counts: Ints) -> Array:
    """Function words are frequent and short in every language. They never make up more than half of a text."""
    lengths = words.str.len_chars().to_numpy()
    is_stop = (counts >= max(_STOP_SHARE * counts.sum(), 5)) & (lengths < 0.6 * lengths.mean())
    order = np.argsort(-counts * is_stop, kind="stable")
    is_stop[order[np.cumsum(counts[order]) > counts.sum() / 2]] = False
    return np.asarray(is_stop)
