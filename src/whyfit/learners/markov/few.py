"""Chains of two to six states, for which vector lanes would be mostly empty.

Each method is copied once for each number of states, so that its loops unroll and its small arrays become registers.
The sums are those of `scaled`, and leave the same sequences to `logarithmic`.
"""

import math
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import inlined, kernel
from whyfit.learners.markov.logarithmic import share_of, top_of
from whyfit.learners.markov.scaled import LEAST_SHARE

SIZES = range(2, 7)
_MOST = SIZES[-1]


@kernel
def sum_paths(
    onward: Floats,
    tops: Floats,
    scores: Floats,
    bounds: Ints,
    steps: Floats,
    nodes: Floats,
    pairs: Floats,
    is_left: Mask,
) -> None:
    """As `scaled.sum_paths`, without padding."""
    for sequence in range(len(is_left)):
        own, n = slice(bounds[sequence], bounds[sequence + 1]), scores.shape[1]
        chain = onward, tops, scores[own], steps[own], nodes[own], pairs
        if n <= 3:
            is_done = _sum(2, *chain) if n == 2 else _sum(3, *chain)
        else:
            is_done = _sum(4, *chain) if n == 4 else _sum(5, *chain) if n == 5 else _sum(6, *chain)
        is_left[sequence] = not is_done


@kernel
def best_paths(moves: Floats, scores: Floats, bounds: Ints, totals: Floats, path: Ints) -> None:
    """As `logarithmic.best_paths`, without padding."""
    for sequence in range(len(totals)):
        own, n = slice(bounds[sequence], bounds[sequence + 1]), scores.shape[1]
        chain = moves, scores[own], path[own]
        if n <= 3:
            totals[sequence] = _best(2, *chain) if n == 2 else _best(3, *chain)
        else:
            totals[sequence] = _best(4, *chain) if n == 4 else _best(5, *chain) if n == 5 else _best(6, *chain)


@inlined
def _sum(n: int, onward: Floats, tops: Floats, scores: Floats, steps: Floats, nodes: Floats, pairs: Floats) -> bool:
    """On the way back, each state's chance is shared among the states from which it was entered."""
    entering, weights = stack_array(_MOST, np.float64), stack_array(_MOST, np.float64)
    for state in range(n):
        entering[state] = onward[n, state]
    for step in range(np.uint64(len(steps))):
        top, whole = top_of(n, scores[step]), 0.0
        for state in range(n):
            weights[state] = entering[state] * share_of(scores[step, state] - top)
            whole += weights[state]
        scale, least = 1 / whole, 1.0
        for state in range(n):
            entering[state] = _dot(n, weights, onward[:, state]) * scale
            least = min(least, entering[state])
            if len(nodes):
                nodes[step, state] = weights[state] * scale
        if not (whole > LEAST_SHARE and least > LEAST_SHARE):
            return False
        steps[step] = math.log(whole) + top + tops[1 if step else 0]
    for after in range(len(nodes) - 1, 0, -1):
        chances = nodes[np.uint64(after - 1)]
        for state in range(n):
            weights[state] = nodes[np.uint64(after), state] * (1 / _dot(n, chances, onward[:, state]))
        for before in range(n):
            chance = chances[before]
            chances[before] = chance * _dot(n, weights, onward[before])
            for state in range(n):
                pairs[before, state] += chance * weights[state]
    return True


@inlined
def _best(n: int, moves: Floats, scores: Floats, path: Ints) -> float:
    """Until the way back, `path` holds the best state before each state, a byte to each."""
    entering, bests, score = stack_array(_MOST, np.float64), stack_array(_MOST, np.float64), 0.0
    for state in range(n):
        entering[state], bests[state] = moves[n, state], 0.0
    for step in range(np.uint64(len(path))):
        peak, top, pointers = top_of(n, entering), top_of(n, scores[step]), 0
        score += peak + top
        for state in range(n):
            bests[state] = (entering[state] - peak) + (scores[step, state] - top)
        for state in range(n):
            chosen, highest = 0, bests[0] + moves[0, state]
            for before in range(1, n):
                value = bests[before] + moves[before, state]
                chosen, highest = before if value > highest else chosen, max(highest, value)
            entering[state], pointers = highest, pointers | chosen << 8 * state
        path[step] = pointers
    chosen, highest = 0, bests[0]
    for state in range(1, n):
        chosen, highest = state if bests[state] > highest else chosen, max(highest, bests[state])
    for back in range(len(path) - 1, -1, -1):
        chosen = chosen if back == len(path) - 1 else path[np.uint64(back)] >> 8 * chosen & 255
        path[np.uint64(back)] = chosen
    return float(score + highest)


@inlined
def _dot(n: int, left: Floats, right: Floats) -> Any:
    total = left[0] * right[0]
    for state in range(1, n):
        total += left[state] * right[state]
    return total
