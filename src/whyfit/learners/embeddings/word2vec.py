"""word2vec and fastText: the tables, the rate's fall, and the dealing of text to threads."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Ints, Singles
from whyfit.core.kernel import kernel
from whyfit.core.lanes import WIDTH
from whyfit.learners.embeddings import targets
from whyfit.learners.embeddings.model import Embedding, Settings, Text, checked_blocks, checked_counts, ends_within
from whyfit.learners.embeddings.rows import GROUP, blend, random_table
from whyfit.learners.embeddings.windows import Own, Shared, descend
from whyfit.learners.factors import tables
from whyfit.learners.lists import Lists, Members

_STRETCH = 2**13  # words that a thread takes at a time
_WORDS_FOR_A_THREAD = 4 * _STRETCH
_NOISE_POWER = 0.75
_CBOW_NOISE_STEPS = 4  # so that a negative meets about as many contexts as in a window of skip-gram
_LAST_RATE = 0.004  # of the first
_BUSY = 1 / 64  # of the steps use a row that is worth a copy for each thread


def fit_word2vec(
    text: Text,
    counts: Array,
    settings: Settings,
    parts: Lists | None = None,
    on_epoch: Callable[[], None] = lambda: None,
) -> Embedding:
    """Minimise the sum of `-log(sigmoid(±input @ output))` over each word's context and questions.

    `counts` are those of the words in `text`, which is read once for each epoch. With `parts`, a word's input is the
    mean of those rows, as in fastText. Threads write to the vectors without locks, so a seed repeats its result only
    on one thread.
    """
    counts, rng = checked_counts(counts), np.random.default_rng(settings.seed)
    if parts and (parts.n_owners != len(counts) or not parts.sizes.all()):
        raise ValueError("Each word needs at least one part.")
    n_known, size = int(counts.sum()), settings.size
    paths = targets.own_rows(len(counts)) if settings.negatives else targets.huffman_paths(counts)
    shared, owns = _set_up(
        counts, settings, parts, paths, min(threads.count(), n_known // _WORDS_FOR_A_THREAD + 1), rng
    )
    fall, n_seen, losses = settings.rate * (1 - _LAST_RATE) / (n_known * settings.epochs), 0, []

    def work(ids: Members, starts: Ints, queue: Iterator[tuple[int, float, float, int]], own: Own) -> None:
        try:
            for first, rate, next_rate, key in queue:
                stop = min(first + _STRETCH, len(ids))
                descend(shared, own, ids[first:stop], ends_within(starts, first, stop), rate, rate - next_rate, key)
        finally:
            list(queue)  # after Ctrl-C, the others stop too

    for _ in range(settings.epochs):
        for ids, starts in checked_blocks(text, len(counts)):
            firsts = rng.permutation(np.arange(0, len(ids), _STRETCH)).tolist()
            seen = n_seen + np.cumsum([0, *(np.count_nonzero(ids[first : first + _STRETCH] >= 0) for first in firsts)])
            rates, n_seen = np.maximum(settings.rate - fall * seen, 0).tolist(), seen[-1]
            queue = iter([*zip(firsts, rates, rates[1:], rng.integers(2**31, size=len(firsts)).tolist(), strict=False)])
            threads.each(partial(work, ids, starts, queue), owns)
        loss, n_predictions = sum(own.loss for own in owns)  # type: ignore[misc]
        losses.append(loss / max(n_predictions, 1))
        for own in owns:
            own.loss[:] = 0
        on_epoch()
    if parts:
        _blend_words(shared, owns[0].blends)
    inputs, outputs = shared.inputs[: owns[0].blends, :size], shared.outputs[: paths.n_members, :size]
    offsets = np.log(counts ** (_NOISE_POWER * bool(settings.negatives)) / settings.kept_shares(counts))
    vectors = inputs[: len(counts)].copy()
    return Embedding(vectors, np.array(losses), inputs, outputs, offsets, None if settings.negatives else paths)


def _set_up(
    counts: Ints, settings: Settings, parts: Lists | None, paths: Lists, n_threads: int, rng: np.random.Generator
) -> tuple[Shared, list[Own]]:
    kept, is_cbow = settings.kept_shares(counts), settings.method == "cbow"
    uses = np.bincount(paths.members, (counts * kept / (counts @ kept))[paths.owners])  # in a step
    n_busy = int(np.count_nonzero(uses > _BUSY)) if n_threads > 1 and not settings.negatives else 0
    n_inputs, ring = parts.n_members if parts else len(counts), 1 << (2 * settings.window).bit_length()
    n_blends, n_copies = 2 + 2 * ring, 1 + 2 * n_busy
    shared = Shared(
        random_table(n_inputs, n_threads * n_blends, settings.size, rng),
        tables.zeros(paths.n_members + n_threads * n_copies, settings.size),
        (kept * 2**32).astype(np.int64),
        parts.starts if parts else np.zeros(0, np.int64),
        parts.members if parts else np.zeros(0, np.int32),
        *(paths.starts, paths.members, paths.values),
        targets.noise_table(counts**_NOISE_POWER),
        int(settings.negatives),
        _CBOW_NOISE_STEPS if is_cbow else 1,
        int(settings.window),
        is_cbow,
        n_busy,
        1 / n_threads,
    )
    n_sources, n_targets = 2 * settings.window + 2, int(paths.sizes.max()) + settings.negatives + GROUP

    def own(thread: int) -> Own:
        words, documents, rows, negatives, sources, own_targets = (
            _buffer(length, np.int32)
            for length in (*[_STRETCH] * 3, (_STRETCH + WIDTH) * settings.negatives, n_sources, n_targets)
        )
        places = n_inputs + thread * n_blends, ring - 1, paths.n_members + thread * n_copies
        answers, pulls = _buffer(n_targets, np.float32), _buffer(n_sources * n_targets, np.float32)
        loss = _buffer(2, np.float64)[:2]
        return Own(*places, words, documents, rows, negatives, sources, own_targets, answers, pulls, loss)

    return shared, [*map(own, range(n_threads))]


def _buffer(length: int, dtype: type) -> Array:
    """With room for whole lanes, and for a gap to the next thread's."""
    return np.zeros(length + 4 * WIDTH, dtype)


@kernel
def _blend_words(shared: Shared, spare: int) -> None:
    """Put each word's whole vector in its own row, which is a part of no other word."""
    inputs: Singles = shared.inputs
    for word in range(len(shared.part_starts) - 1):
        blend(inputs, shared.parts[shared.part_starts[word] : shared.part_starts[word + 1]], spare)
        for column in range(inputs.shape[1]):
            inputs[word, column] = inputs[spare, column]
