import heapq
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.embeddings import cooccurrence, glove, targets, word2vec
from whyfit.learners.embeddings.model import Settings, ends_within
from whyfit.learners.embeddings.subwords import hashes_of, split_into_parts
from whyfit.learners.embeddings.windows import descend
from whyfit.learners.factors.tables import padded

WORDS = ["walk", "walked", "talk", "talked", "a"]
COUNTS = np.array([9, 7, 4, 2, 1])


def slopes(loss, table):
    """By central differences."""
    found = np.zeros(table.shape)
    for place in np.ndindex(table.shape):
        nudge = np.zeros(table.shape)
        nudge[place] = 1e-5
        found[place] = (loss(table + nudge) - loss(table - nudge)) / 2e-5
    return found


@pytest.mark.parametrize("has_subwords", [False, True])
@pytest.mark.parametrize("negatives", [0, 4])
@pytest.mark.parametrize("method", ["skipgram", "cbow"])
def test_word2vec_moves_down_the_slope_of_its_loss(method, negatives, has_subwords):
    rng, rate, documents = np.random.default_rng(0), 3e-4, [[0, 3, 1, 1, 4], [2], [4, 2, 0]]
    settings = Settings(method, size=35, window=1, negatives=negatives, sample=0)
    parts = split_into_parts(WORDS, 100)[1] if has_subwords else None
    paths = targets.own_rows(5) if negatives else targets.huffman_paths(COUNTS)
    shared, (own,) = word2vec._set_up(COUNTS, settings, parts, paths, 1, rng)
    shared.noise[:] = 2
    moving = shared.inputs[: own.blends, :35], shared.outputs[: own.copies, :35]
    for table in moving:
        table[:] = rng.normal(size=table.shape) / 3
    inputs, outputs = (table.astype(float) for table in moving)

    def loss(inputs, outputs, is_for_inputs):
        """Each part of a mean moves by the whole of the mean's slope, as in word2vec and fastText."""

        def mean(rows, fixed):
            return fixed.mean(axis=0) + (rows - fixed).sum(axis=0) if is_for_inputs else rows.mean(axis=0)

        rows = [parts[word][0] if parts else [word] for word in range(5)]
        fixed, total = np.array([start[own].mean(axis=0) for own in rows]), 0.0
        vectors = np.array([mean(inputs[own], start[own]) for own in rows])
        for words in documents:
            for place, word in enumerate(words):
                near = words[max(place - 1, 0) : place] + words[place + 1 : place + 2]
                questions = [*zip(*paths[word], strict=True), *[(2, 0)] * negatives * (word != 2)]
                for source in [mean(vectors[near], fixed[near])] if method == "cbow" and near else vectors[near]:
                    total += sum(np.logaddexp(0, (1 - 2 * yes) * source @ outputs[row]) for row, yes in questions)
        return total

    start = inputs
    descend(shared, own, np.array([0, 3, -1, 1, 1, 4, 2, 4, 2, 0], np.int32), np.array([6, 7, 10]), rate, 0.0, 1)
    assert_allclose((inputs - moving[0]) / rate, slopes(lambda x: loss(x, outputs, True), inputs), 0.02, 0.02)
    assert_allclose((outputs - moving[1]) / rate, slopes(lambda x: loss(inputs, x, False), outputs), 0.02, 0.02)
    assert not shared.inputs[:, 35:].any()


def test_glove_moves_down_the_slope_of_its_loss():
    rng, rate = np.random.default_rng(0), 1e-3
    pairs = np.array([(0, 1, 3.0), (1, 1, 20.0), (0, 2, 0.5)], cooccurrence.PAIR)
    logs, weights = np.log(pairs["count"]).astype(np.float32), np.array([0.4, 1, 0.1], np.float32)
    start = rng.normal(size=(6, 8)) / 2  # the last column is the bias
    extras = np.column_stack([start[:, -1], np.full((6, 3), 1e4)]).astype(np.float32)

    def loss(table):
        cells = {(i, j): own for (a, b, _), *own in zip(pairs, logs, weights, strict=True) for i, j in [(a, b), (b, a)]}
        return sum(
            weight / 2 * (table[2 * i, :-1] @ table[2 * j + 1, :-1] + table[[2 * i, 2 * j + 1], -1].sum() - log) ** 2
            for (i, j), (log, weight) in cells.items()
        )

    state = glove._State(padded(start[:, :-1]), extras, 7)
    assert glove._descend(state, pairs, logs, weights, 100 * rate) == pytest.approx(loss(start), rel=0.01)
    moved = start - np.column_stack([state.vectors[:, :7], extras[:, 0]])
    assert_allclose(moved / rate, slopes(loss, start), 0.02, 0.01)


def test_pairs_are_those_of_a_plain_count_while_the_table_grows(monkeypatch):
    monkeypatch.setattr(cooccurrence, "_ADDED_AT_ONCE", 30)
    ids, starts = np.random.default_rng(0).integers(-1, 40, 900), np.array([0, 0, 1, 300, 302, 900])
    expected = Counter()
    for document in np.split(ids, starts[1:-1]):
        words = document[document >= 0].tolist()
        for distance in (1, 2, 3):
            for pair in zip(words, words[distance:], strict=False):
                expected[min(pair), max(pair)] += 2 / distance
    pairs = cooccurrence.count_pairs(lambda: [(ids, starts)] * 2, 40, 3)
    assert len(pairs) == len(expected)
    assert {(low, high): count for low, high, count in pairs.tolist()} == pytest.approx(expected)
    monkeypatch.setattr(cooccurrence, "MOST_SLOTS", 256)
    with pytest.raises(InputError, match="smaller window"):
        cooccurrence.count_pairs(lambda: [(ids, starts)], 40, 3)


def test_the_tree_is_as_short_as_huffmans_and_its_chances_sum_to_one():
    rng = np.random.default_rng(0)
    counts = np.sort(rng.zipf(1.5, 50))[::-1]
    paths, heap, shortest = targets.huffman_paths(counts), sorted(counts.tolist()), 0
    while len(heap) > 1:
        heapq.heappush(heap, joined := heapq.heappop(heap) + heapq.heappop(heap))
        shortest += joined
    assert counts @ paths.sizes == shortest
    yes = rng.random(49)
    chances = [np.where(paths[word][1], yes[paths[word][0]], 1 - yes[paths[word][0]]).prod() for word in range(50)]
    assert sum(chances) == pytest.approx(1)


def test_subwords_are_the_shared_runs_of_letters():
    words = [*WORDS, "éläin", "eläin"]
    runs = [{f"<{w}>"[i : i + n] for n in range(3, 7) for i in range(len(w) + 3 - n)} for w in words]
    assert np.bincount(hashes_of(words)[0]).tolist() == [*map(len, runs)]
    parts = split_into_parts(words, 1000)[1]
    for a in range(len(words)):
        for b in range(a):
            assert len({*parts[a][0]} & {*parts[b][0]}) == len(runs[a] & runs[b])
    assert len(split_into_parts(words, 2)[0]) == 2


def test_a_stretch_ends_its_documents():
    starts = np.array([0, 0, 3, 8, 8, 20])
    assert [ends_within(starts, *own).tolist() for own in [(0, 8), (8, 16), (2, 9)]] == [[3, 8], [8], [1, 6, 6, 7]]


def classes():
    """Each document draws from one of five classes: word % 5."""
    rng = np.random.default_rng(0)
    ids = (rng.integers(20, size=(8000, 10)) * 5 + rng.integers(5, size=(8000, 1))).ravel()
    return lambda: [(ids, np.arange(0, len(ids) + 1, 10))], np.full(100, 800)


def fit(settings):
    return (glove.fit_glove if settings.method == "glove" else word2vec.fit_word2vec)(*classes(), settings)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize(
    "options", [{}, {"negatives": 0}, {"method": "cbow"}, {"method": "cbow", "negatives": 0}, {"method": "glove"}]
)
def test_planted_classes_are_found(options, n_threads):
    with threads.limit(n_threads):
        found = fit(Settings(size=16, epochs=10, rate=0.05, **options))
    units = found.vectors / np.linalg.norm(found.vectors, axis=1, keepdims=True)
    assert_array_equal((units @ units.T - np.eye(100)).argmax(axis=1) % 5, np.arange(100) % 5)
    assert found.losses[-1] < found.losses[0]


@pytest.mark.parametrize("method", ["skipgram", "glove"])
def test_a_seed_repeats_on_one_thread(method):
    with threads.limit(1):
        first, again, other = (fit(Settings(method, 8, epochs=1, seed=seed)).vectors for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_what_a_kernel_would_trust_is_checked():
    for ids, starts in [([0, 5], [0, 2]), ([0, -2], [0, 2]), ([0, 1], [0, 3])]:
        with pytest.raises(ValueError, match="block"):
            word2vec.fit_word2vec(lambda block=(ids, starts): [block], COUNTS, Settings())
    for wrong in [{"size": 0}, {"size": 5000}, {"window": 1.5}, {"rate": np.nan}, {"sample": -1}, {"method": "lsa"}]:
        with pytest.raises(InputError, match=next(iter(wrong))):
            Settings(**wrong)
