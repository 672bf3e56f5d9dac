"""The documents that are held in memory, and the use of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Array, Ints
from whyfit.core.notes import Notes
from whyfit.features.vocabulary import Vocabulary
from whyfit.learners.topics.texts import PASSAGE, Texts
from whyfit.text.corpus import Corpus

MOST_TOKENS, MOST_PASSAGES = 5_000_000, 250_000

_HELD_SHARE, _MOST_HELD = 0.1, 10_000
_ENOUGH_TO_SPLIT = 100  # documents


@dataclass(frozen=True)
class Sample:
    """Passages: documents that have words, with the long ones cut."""

    texts: Texts
    origins: Ints  # each passage's document
    offsets: Array  # how far into it the passage starts, from 0 to 1

    @staticmethod
    def of(corpus: Corpus, vocabulary: Vocabulary, seed: int, notes: Notes) -> "Sample":
        """`vocabulary` is the corpus's own, or its start. Past the limits, every passage has the same chance."""
        n_tokens, random = int(vocabulary.counts.sum()), np.random.default_rng(seed)
        share = min(MOST_TOKENS / n_tokens, MOST_PASSAGES / corpus.n_documents)
        parts, n_before = [], 0
        for block in corpus.blocks():
            whole = Texts.known(*block, len(vocabulary))
            passages, owners = whole.cut(PASSAGE)
            offsets = (passages.starts[:-1] - whole.starts[owners]) / whole.sizes[owners]
            kept = passages.only(is_kept := random.random(len(passages)) < share)
            parts.append((kept.words, kept.sizes, n_before + owners[is_kept], offsets[is_kept]))
            n_before += len(whole)
        words, sizes, origins, offsets = map(np.concatenate, zip(*parts, strict=True))
        if share < 1:
            notes.add(f"Fitted on a random sample: {len(words):,} of the {n_tokens:,} tokens in the vocabulary.")
        return Sample(Texts.of_sizes(words, sizes, len(vocabulary)), origins, offsets)

    @cached_property
    def marks(self) -> Ints:
        """Equal for passages that have the same words."""
        of_word = np.random.default_rng(0).integers(2**62, size=self.texts.n_words)
        return np.add.reduceat(of_word[self.texts.words], self.texts.starts[:-1])

    def folds(self, seed: int) -> Ints:
        """0 for test passages, 1 for validation, and more for the rest.

        Copies of a passage stay together. So do a document's passages, unless there are few documents.
        """
        random, marks = np.random.default_rng([seed, 1]), self.marks
        firsts = np.flatnonzero(np.diff(self.origins, prepend=-1))
        if len(firsts) >= _ENOUGH_TO_SPLIT:
            marks = np.repeat(np.add.reduceat(marks, firsts), np.diff(firsts, append=len(marks)))
        distinct, units = np.unique(marks, return_inverse=True)
        n_held = max(int(len(distinct) * min(_HELD_SHARE, _MOST_HELD / len(marks))), 1)
        return np.asarray(random.permutation(len(distinct))[units] // n_held)
