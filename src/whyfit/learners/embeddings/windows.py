"""One thread's descent over a stretch of text.

The words of a window answer the same questions about the word in its middle, so a step is a small matrix product on
rows that are already in the cache. Skip-gram asks each word, and CBOW their mean. A word with subwords is blended
once as it enters the windows, and passes on what it has learnt as it leaves them.
"""

import math
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Singles
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import helper, kernel, spliced
from whyfit.learners.embeddings.rows import GROUP, blend, chances, draw_together, pass_on, reconcile
from whyfit.learners.factors.solver import fetch
from whyfit.learners.lists import Members

_RECONCILED_EVERY, _MEASURED_EVERY = 512, 32  # steps
_AHEAD = 2  # steps, by which rows are fetched


class Shared(NamedTuple):
    inputs: Singles  # the words, the subwords, and each thread's blends
    outputs: Singles  # busiest first, and then each thread's copies
    keep_below: Ints  # subsampling keeps a word if 32 random bits are less
    part_starts: Ints  # each word's rows of `inputs`; empty without subwords
    parts: Members
    path_starts: Ints  # each word's rows of `outputs`, and its answers to them
    paths: Members
    answers: Singles
    noise: Members
    n_negatives: int
    noise_steps: int  # for which the same negatives serve
    window: int
    is_cbow: bool
    n_busy: int  # rows of `outputs` of which each thread has a copy, or the cores would fight over them
    share: float  # of each thread in those rows


class Own(NamedTuple):
    """A thread's rows in the shared tables, and its buffers."""

    blends: int  # two rows of `inputs` for the window's mean, and two for each place of the ring
    ring_mask: int
    copies: int  # a row of zeros in `outputs`, which fills the last group; the copies follow it
    words: Members  # that subsampling kept
    documents: Members  # of each of them
    rows: Members  # of each of them
    negatives: Members
    sources: Members
    targets: Members
    answers: Singles
    pulls: Singles
    loss: Floats  # its sum, and the number of predictions in that


@kernel
def descend(shared: Shared, own: Own, ids: Members, ends: Ints, rate: float, fall: float, key: int) -> None:
    """`ends` are those of the documents in `ids`. The rate falls by `fall` on the way."""
    n_words, window = _subsample(shared.keep_below, own, ids, ends, key), shared.window
    for draw in range(((n_words + _AHEAD) // shared.noise_steps + 1) * shared.n_negatives):
        own.negatives[draw] = shared.noise[random_bits(key + 1, draw) & (len(shared.noise) - 1)]
    for middle in range(-window, n_words + window):
        if middle + window < n_words:
            _enter(shared, own, middle + window, n_words)
        if 0 <= middle < n_words:
            if middle % _RECONCILED_EVERY == 0:
                reconcile(shared.outputs, shared.n_busy, own.copies + 1, shared.share)
            _fetch_targets(shared, own, min(middle + _AHEAD, n_words - 1))
            reach = 1 + int(np.int64(random_bits(key + 2, middle)) * window >> 32)
            n_sources = _context(own, middle, max(middle - reach, 0), min(middle + reach + 1, n_words))
            if n_sources:
                _step(shared, own, middle, n_sources, np.float32(rate - fall * middle / n_words))
        if len(shared.parts) and middle >= window:
            pass_on(shared.inputs, _parts_of(shared, own.words[middle - window]), own.rows[middle - window])
    reconcile(shared.outputs, shared.n_busy, own.copies + 1, shared.share)


@helper
def _subsample(keep_below: Ints, own: Own, ids: Members, ends: Ints, key: int) -> int:
    n_words = first = 0
    for document, end in enumerate(ends):
        for place in range(first, end):
            own.words[n_words], own.documents[n_words] = ids[place], document
            n_words += (ids[place] >= 0) & (random_bits(key, place) < keep_below[ids[place]])
        first = end
    return n_words


@spliced  # a helper cannot return a slice
def _parts_of(shared: Shared, word: int) -> Members:
    return shared.parts[shared.part_starts[word] : shared.part_starts[word + 1]]


@spliced
def _enter(shared: Shared, own: Own, place: int, n_words: int) -> None:
    later = own.words[min(place + _AHEAD, n_words - 1)]
    if len(shared.parts):
        for part in _parts_of(shared, later):
            fetch(shared.inputs, part)
        own.rows[place] = own.blends + 2 + 2 * (place & own.ring_mask)
        blend(shared.inputs, _parts_of(shared, own.words[place]), own.rows[place])
    else:
        fetch(shared.inputs, later)
        own.rows[place] = own.words[place]


@spliced
def _negatives_at(shared: Shared, own: Own, middle: int) -> Members:
    first = middle // shared.noise_steps * shared.n_negatives
    return own.negatives[first : first + shared.n_negatives]


@spliced
def _fetch_targets(shared: Shared, own: Own, middle: int) -> None:
    word = own.words[middle]
    for row in shared.paths[shared.path_starts[word] : shared.path_starts[word + 1]]:
        if row >= shared.n_busy:
            fetch(shared.outputs, row)
    if middle % shared.noise_steps == 0:
        for row in _negatives_at(shared, own, middle):
            fetch(shared.outputs, row)


@spliced
def _context(own: Own, middle: int, first: int, stop: int) -> int:
    """List the window's rows in `sources`, after a place for their mean."""
    count = 0
    for place in range(first, stop):
        own.sources[np.uint64(1 + count)] = own.rows[np.uint64(place)]
        count += (place != middle) & (own.documents[np.uint64(place)] == own.documents[np.uint64(middle)])
    return count


@spliced
def _questions(shared: Shared, own: Own, middle: int) -> int:
    """List the middle word's `targets` and `answers`."""
    word, count = own.words[middle], 0
    for place in range(shared.path_starts[word], shared.path_starts[word + 1]):
        own.targets[count], own.answers[count] = shared.paths[place], shared.answers[place]
        count += 1
    for row in _negatives_at(shared, own, middle):
        own.targets[count], own.answers[count] = row, 0
        count += row != word
    for place in range(count):
        own.targets[place] += (own.copies + 1) * (own.targets[place] < shared.n_busy)
    for place in range(count, count + GROUP - 1):
        own.targets[place] = own.copies
    return count


@spliced
def _step(shared: Shared, own: Own, middle: int, n_sources: int, rate: np.float32) -> None:
    n_targets, context = _questions(shared, own, middle), own.sources[1 : 1 + n_sources]
    targets, sources = own.targets[: (n_targets + GROUP - 1) // GROUP * GROUP], context
    if shared.is_cbow:
        blend(shared.inputs, context, own.blends)
        own.sources[0], sources = own.blends, own.sources[:1]
    chances(shared.inputs, sources, shared.outputs, targets, own.pulls)
    if middle % _MEASURED_EVERY == 0:
        _measure(own, n_targets, len(sources))
    for target in range(len(targets)):
        answer, own_rate = own.answers[target], rate if target < n_targets else np.float32(0)
        for place in range(target * len(sources), (target + 1) * len(sources)):
            own.pulls[np.uint64(place)] = own_rate * (answer - own.pulls[np.uint64(place)])
    draw_together(shared.inputs, sources, shared.outputs, targets, own.pulls)
    if shared.is_cbow:
        pass_on(shared.inputs, context, own.blends)


@helper
def _measure(own: Own, n_targets: int, n_sources: int) -> None:
    for source in range(n_sources):
        chance = 1.0
        for target in range(n_targets):
            chance *= 1 - abs(own.answers[target] - own.pulls[target * n_sources + source])
        own.loss[0] -= math.log(max(chance, 1e-300))
    own.loss[1] += n_sources
