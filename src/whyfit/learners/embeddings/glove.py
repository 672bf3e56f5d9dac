"""GloVe: vectors whose products are the logs of how often two words occur together."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Records, Singles
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, filled, load, store, total
from whyfit.learners.embeddings.cooccurrence import count_pairs
from whyfit.learners.embeddings.model import Embedding, Settings, Text, checked_counts, unit
from whyfit.learners.embeddings.rows import random_table
from whyfit.learners.factors.solver import fetch

FULL_COUNT, POWER = 10.0, 0.75  # a pair's weight is min(count / FULL_COUNT, 1) ** POWER
_STRETCH = 2**15  # pairs that a thread takes at a time
_AHEAD = 3  # pairs, by which rows are fetched
_BIAS, _BIAS_SQUARES, _SQUARES = range(3)


class _State(NamedTuple):
    vectors: Singles  # each word's two rows: as itself, and as a context
    extras: Singles  # for each of those rows: its bias, and AdaGrad's sums for that and for the row
    size: int


def fit_glove(text: Text, counts: Array, settings: Settings, on_epoch: Callable[[], None] = lambda: None) -> Embedding:
    """Minimise the sum of `weight * (word @ context + both biases - log(count))**2 / 2`, by AdaGrad.

    A word's vector is the sum of its two. Threads write to them without locks, so a seed repeats its result only on
    one thread.
    """
    counts, rng, size = checked_counts(counts), np.random.default_rng(settings.seed), int(settings.size)
    pairs = count_pairs(text, len(counts), settings.window)
    pairs["count"][pairs["low"] == pairs["high"]] *= 2  # each is the other's context
    logs = np.log(pairs["count"], dtype=np.float32)
    weights = np.minimum(pairs["count"] / FULL_COUNT, 1, dtype=np.float32) ** np.float32(POWER)
    extras = np.tile(np.array([0, 1, 1, 0], np.float32), (2 * len(counts), 1))
    state, losses = _State(random_table(2 * len(counts), 0, size, rng), extras, size), []

    def work(first: int) -> float:
        own = slice(first, first + _STRETCH)
        return _descend(state, pairs[own], logs[own], weights[own], float(settings.rate))

    for _ in range(settings.epochs):
        firsts = rng.permutation(np.arange(0, len(pairs), _STRETCH)).tolist()
        losses.append(sum(threads.each(work, firsts)) / (2 * len(pairs)))
        on_epoch()
    vectors = state.vectors[::2, :size] + state.vectors[1::2, :size]
    units = unit(vectors)  # cosines predict a word better than the products, which are not fitted to unseen pairs
    return Embedding(vectors, np.array(losses), units, units, np.log(counts))


@kernel
def _descend(state: _State, pairs: Records, logs: Singles, weights: Singles, rate: float) -> float:
    loss = 0.0
    for place in range(len(pairs)):
        low, high, later = pairs[place].low, pairs[place].high, pairs[min(place + _AHEAD, len(pairs) - 1)]
        for side in range(2):
            fetch(state.vectors, 2 * later.low + side)
            fetch(state.vectors, 2 * later.high + side)
        for side in range(1 + (low != high)):
            loss += _step(state, 2 * low + side, 2 * high + 1 - side, logs[place], weights[place], rate)
    return loss


@inlined
def _step(state: _State, row: int, other: int, wanted: float, weight: float, rate: float) -> float:
    left, right = state.vectors[row], state.vectors[other]
    product = left_squares = right_squares = filled(left, 0.0)
    for at in range(0, len(left), WIDTH):
        a, b = load(left, at), load(right, at)
        product, left_squares, right_squares = product + a * b, left_squares + a * a, right_squares + b * b
    error = total(product) + state.extras[row, _BIAS] + state.extras[other, _BIAS] - wanted
    left_pull = _pull(state.extras[row], weight * error, total(right_squares) / state.size, rate)
    right_pull = _pull(state.extras[other], weight * error, total(left_squares) / state.size, rate)
    for at in range(0, len(left), WIDTH):
        a, b = load(left, at), load(right, at)
        store(left, at, a - b * left_pull)
        store(right, at, b - a * right_pull)
    return float(weight * error * error / 2)


@inlined
def _pull(extras: Singles, slope: float, mean_square: float, rate: float) -> float:
    """Move a row's bias, and give the multiple of the other row by which to move the row."""
    extras[_BIAS_SQUARES] += slope * slope
    extras[_SQUARES] += slope * slope * mean_square
    extras[_BIAS] -= rate * slope / math.sqrt(extras[_BIAS_SQUARES])
    return rate * slope / math.sqrt(extras[_SQUARES])
