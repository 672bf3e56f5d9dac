"""From features to scores, and from errors back to weights. A row of weights is padded to whole lanes."""

import math

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.core.elementary import random_bits
from whyfit.core.intrinsics import as_rows, prefetch
from whyfit.core.kernel import kernel
from whyfit.core.lanes import WIDTH, filled, load, store

_AHEAD, _IN_LINE = 16, 16  # tokens; int32s in a cache line
_SETTLED = 1e-4  # a token with less squared error than this moves no weights


@kernel
def gather(rows: Array, tokens: Ints, key: int, dropout: float, found: Array) -> None:
    """`found = rows[tokens]`, but with row 0, which is all zeros, for each feature that drops out."""
    n_slots, threshold, last = np.uint64(rows.shape[1]), np.uint32(dropout * 2.0**32), len(tokens) - 1
    for at in range(len(tokens)):
        own, into = rows[tokens[at]], found[at]
        for slot in range(0, rows.shape[1], _IN_LINE):
            prefetch(rows, tokens[min(at + _AHEAD, last)] * rows.shape[1] + slot)
        for slot in range(n_slots):
            into[slot] = own[slot]
    flat = as_rows(found, 1, found.size)[0]
    for cell in range(np.uint64(len(flat))):
        flat[cell] *= random_bits(key, cell) >= threshold


@kernel
def add_up(found: Array, weights: Singles, scale: float, room: Singles, scores: Floats) -> None:
    """Each token's score for each tag: `scale` times the sum of its rows."""
    width, last = weights.shape[1], len(scores) - 1
    for at in range(len(scores)):
        own, ahead = found[at], found[min(at + 2, last)]
        for lane in range(0, width, WIDTH):
            sums = filled(weights, 0)
            for slot in range(np.uint64(len(own))):
                prefetch(weights, ahead[slot] * width + lane)
                prefetch(weights, ahead[slot] * width + lane + WIDTH // 2)
                sums = sums + load(weights, own[slot] * width + lane)
            store(room, lane, sums)
        for tag in range(np.uint64(scores.shape[1])):
            scores[at, tag] = room[tag] * scale


@kernel
def descend(
    found: Array, chances: Floats, truth: Ints, rate: float, room: Singles, weights: Singles, squares: Singles
) -> None:
    """AdaGrad with one sum of squares for each row. A token's gradient is its chances less 1 at the true tag."""
    width = weights.shape[1]
    for at in range(len(truth)):
        if (1 - chances[at, truth[at]]) ** 2 < _SETTLED:
            continue
        square = 0.0
        for tag in range(chances.shape[1]):
            room[tag] = error = chances[at, tag] - (tag == truth[at])
            square += error * error
        for row in found[at]:
            squares[np.uint32(row)] += np.float32(square)
            step = np.float32(rate) / math.sqrt(squares[np.uint32(row)])  # none for row 0, whose sum is infinite
            for lane in range(0, width, WIDTH):
                store(weights, row * width + lane, load(weights, row * width + lane) - load(room, lane) * step)


@kernel
def descend_moves(
    edges: Floats, chances: Floats, truth: Ints, bounds: Ints, rate: float, moves: Floats, squares: Floats
) -> None:
    """AdaGrad for the transitions, and for the start in the last row. `edges` is overwritten."""
    n_tags = len(edges)
    for sentence in range(len(bounds) - 1):
        first = bounds[sentence]
        for at in range(first + 1, bounds[sentence + 1]):
            edges[truth[at - 1], truth[at]] -= 1
        for tag in range(n_tags):
            error = chances[first, tag] - (tag == truth[first])
            squares[n_tags, tag] += error * error
            moves[n_tags, tag] -= rate * error / math.sqrt(squares[n_tags, tag])
    for before in range(np.uint64(n_tags)):
        for tag in range(np.uint64(n_tags)):
            squares[before, tag] += edges[before, tag] ** 2
            moves[before, tag] -= rate * edges[before, tag] / math.sqrt(squares[before, tag])
