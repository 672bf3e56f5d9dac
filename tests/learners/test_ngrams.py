import collections
import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from whyfit.core import threads
from whyfit.learners.ngrams.arpa import write_arpa
from whyfit.learners.ngrams.counting import Counter
from whyfit.learners.ngrams.sentences import END, FIRST_WORD, START, UNKNOWN, Sentences
from whyfit.learners.ngrams.smoothing import SMOOTHINGS, fit_ngrams, smooth

N_WORDS = 400


def chain(n_sentences, seed):
    """Words as uneven as a language's, each of which depends on the one before."""
    random = np.random.default_rng(seed)
    steps = (np.minimum(random.zipf(1.4, random.integers(1, 12)), N_WORDS) - 1 for _ in range(n_sentences))
    return [np.where(own < 3, np.cumsum(own) % 40, own).tolist() for own in steps]


def packed(sentences):
    ids = np.array([word for sentence in sentences for word in sentence], np.int32)
    return Sentences.of(ids, np.cumsum([0, *map(len, sentences)]))


def padded(sentence):
    return (START, *(word + FIRST_WORD for word in sentence), END)


def oracle(sentences, n_words, order, smoothing):
    """The textbook formulas on dictionaries: p(word, context)."""
    choices, counts = range(END, FIRST_WORD + n_words), collections.Counter()
    for symbols in map(padded, sentences):
        for n in range(1, order + 1):
            counts.update(symbols[i : i + n] for i in range(n == 1, len(symbols) - n + 1))
    if smoothing == "kneser-ney":
        n_before = collections.Counter(ngram[1:] for ngram in counts)
        counts = {g: c if len(g) == order or g[0] == START else n_before[g] for g, c in counts.items()}
    after, n_with = collections.defaultdict(dict), collections.defaultdict(collections.Counter)
    for ngram, count in counts.items():
        after[ngram[:-1]][ngram[-1]] = count
        n_with[len(ngram)][count] += 1

    def modified_discount(count, n):
        y = n[1] / (n[1] + 2 * n[2]) if all(n[c] for c in (1, 2, 3, 4)) else None
        discounts = y and [1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]
        return (discounts if y and min(discounts) > 1e-9 else [0.5, 1, 1.5])[min(count, 3) - 1]

    def katz_discount(count, n):
        for k in (5, 4, 3, 2):
            if all(n[c] for c in range(1, k + 2)) and (a := (k + 1) * n[k + 1] / n[1]) < 1:
                d = {r: ((r + 1) * n[r + 1] / n[r] / r - a) / (1 - a) for r in range(1, k + 1)}
                if all(1e-9 < ratio < 1 - 1e-9 for ratio in d.values()):
                    return count * (1 - d.get(count, 1))
        return 0.5

    @cache
    def distribution(context):
        seen = after.get(context, {})
        total = sum(seen.values())
        if smoothing == "laplace":
            return {w: (seen.get(w, 0) + 1) / (total + len(choices)) for w in choices}
        lower = distribution(context[1:]) if context else dict.fromkeys(choices, 1 / len(choices))
        if not seen:
            return lower
        discount = modified_discount if smoothing == "kneser-ney" else katz_discount
        kept = {w: c - discount(c, n_with[len(context) + 1]) for w, c in seen.items()}
        total += kept == seen
        left = 1 - sum(kept.values()) / total
        if smoothing == "kneser-ney" or not context or len(seen) == len(choices):
            return {w: kept.get(w, 0) / total + left * lower[w] for w in choices}
        unseen = sum(lower[w] for w in choices if w not in seen)
        return {w: kept[w] / total if w in seen else left * lower[w] / unseen for w in choices}

    return lambda word, context: distribution(context[max(len(context) - order + 1, 0) :])[word]


def by_position(probability, sentences):
    return [probability(own[i], own[:i]) if i else 1 for own in map(padded, sentences) for i in range(len(own))]


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_agrees_with_the_formulas(smoothing, order):
    training, test = chain(1500, 0), [*chain(25, 1), [-1, 0, -1, -1, 399]]
    model = fit_ngrams([packed(training)], N_WORDS, order, smoothing)
    expected = by_position(oracle(training, N_WORDS, order, smoothing), test)
    assert_allclose(np.exp(model.log_probabilities(packed(test))), expected, rtol=1e-9)
    assert_allclose(by_position(lambda word, before: model.distribution([*before])[word], test), expected, rtol=1e-9)


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_discounts_are_estimated_where_there_is_enough_text(smoothing):
    counter = Counter(N_WORDS, 3)
    counter.add(packed(chain(1500, 0)))
    assert not {2, 3} & {*smooth(counter.counts(3), smoothing)[1]}


@pytest.mark.parametrize("seed", range(60))
def test_any_corpus_gives_positive_probabilities_that_sum_to_one(seed):
    """Down to one word, with repeats, without singletons, and with contexts that every symbol follows."""
    random = np.random.default_rng(seed)
    n_words, order, n_sentences = random.choice([1, 2, 5, 40]), seed % 6 + 1, random.choice([1, 3, 200])
    sentences = [random.integers(-(seed % 2), n_words, random.integers(1, 7)).tolist() for _ in range(n_sentences)]
    sentences *= random.choice([1, 2, 50])
    seen = [own[:end] for own in map(padded, sentences[:5]) for end in range(1, len(own))]
    others = [(START, *random.integers(UNKNOWN, FIRST_WORD + n_words, n).tolist()) for n in range(8)]
    for smoothing in SMOOTHINGS:
        model = fit_ngrams([packed(sentences)], n_words, order, smoothing)
        probability = oracle(sentences, n_words, order, smoothing)
        for context in seen + others:
            found = model.distribution([*context])[END:]
            assert_allclose(found, [probability(END + i, context) for i in range(len(found))], rtol=1e-7)
            for own in (found, model.distribution([*context[1:]])[END:]):
                assert own.min() > 0
                assert own.sum() == pytest.approx(1, abs=1e-12)


def test_laplace_agrees_with_nltk():
    lm = pytest.importorskip("nltk.lm")
    training, test = chain(200, 0), chain(10, 1)
    theirs = lm.Laplace(2, vocabulary=lm.Vocabulary(map(str, [END, *range(FIRST_WORD, FIRST_WORD + N_WORDS)])))
    theirs.fit([[(str(a), str(b)) for a, b in zip(own, own[1:], strict=False)] for own in map(padded, training)])  # noqa: RUF007
    theirs_found = by_position(lambda word, context: theirs.score(str(word), (str(context[-1]),)), test)
    ours = fit_ngrams([packed(training)], N_WORDS, 2, "laplace")
    assert_allclose(np.exp(ours.log_probabilities(packed(test))), theirs_found)


def read_arpa(text):
    """p(word, context), by the format's own rule."""
    head, *sections, end = text.split("\n\n")
    assert (head.splitlines()[0], end) == ("\\data\\", "\\end\\\n")
    entries = {}
    for order, (declared, section) in enumerate(zip(head.splitlines()[1:], sections, strict=True), 1):
        title, *lines = section.splitlines()
        assert (title, declared) == (f"\\{order}-grams:", f"ngram {order}={len(lines)}")
        for log, ngram, *weight in (line.split("\t") for line in lines):
            entries[tuple(ngram.split(" "))] = float(log), float(*weight)

    def log10(ngram):
        return entries[ngram][0] if ngram in entries else entries.get(ngram[:-1], (0, 0))[1] + log10(ngram[1:])

    return lambda word, context: 10 ** log10(tuple(map(str, (*context, word))))


@pytest.mark.parametrize(("order", "training"), [(1, chain(300, 0)), (4, chain(300, 0)), (5, [[0]])])
@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_an_arpa_reader_finds_the_same_probabilities(smoothing, order, training):
    model, file, test = fit_ngrams([packed(training)], N_WORDS, order, smoothing), io.BytesIO(), [*chain(30, 1), [-1]]
    write_arpa(model, [*map(str, range(model.n_symbols))], file)
    expected = np.exp(model.log_probabilities(packed(test)))
    assert_allclose(by_position(read_arpa(file.getvalue().decode()), test), expected, rtol=1e-6)


def test_blocks_their_order_and_threads_change_nothing():
    sentences = chain(6000, 0)  # enough for the tables to grow
    with threads.limit(1):
        whole = fit_ngrams([packed(sentences)], N_WORDS, 4)
    with threads.limit(3):
        parts = fit_ngrams(map(packed, [sentences[4000:], [], [[], *sentences[:4000]]]), N_WORDS, 4)
    for name in ("starts", "symbols", "probabilities", "weights"):
        assert_array_equal(getattr(whole, name), getattr(parts, name))


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_samples_follow_the_tempered_distribution(temperature):
    model, random = fit_ngrams([packed([[0, 1], [0, 1], [0, 2], [0]])], 3, 2), np.random.default_rng(0)
    odds = model.distribution([FIRST_WORD]) ** (1 / temperature)
    odds[UNKNOWN] = 0
    drawn = [(model.sample([FIRST_WORD], temperature, 1, random) or [END])[0] for _ in range(3000)]
    assert_allclose(np.bincount(drawn) / 3000, odds / odds.sum(), atol=0.03)


def test_copies_share_a_draw_and_draws_are_even():
    draws = packed([[i % 50, i // 50] for i in range(2500)] * 2).draws(3)
    assert_array_equal(draws[:2500], draws[2500:])
    assert_allclose(np.histogram(draws, 5, (0, 1))[0], 1000, rtol=0.15)


@pytest.mark.parametrize(
    ("name", "value"), [("starts", 10**6), ("starts", -1), ("symbols", -1), ("probabilities", 0), ("weights", np.nan)]
)
@pytest.mark.parametrize("place", [0, 7, -1])
def test_damaged_arrays_are_refused(name, value, place):
    model = fit_ngrams([packed(chain(20, 0))], N_WORDS)
    damaged = getattr(model, name).copy()
    damaged[place] = value
    with pytest.raises(ValueError, match="back-off"):
        replace(model, **{name: damaged})
