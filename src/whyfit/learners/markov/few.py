"""Chains of two to six states, for which vector lanes would be mostly empty.

Each method is copied once for each number of states, so that its loops unroll and its small arrays become registers.
The sums are those of `scaled`, and leave the same sequences to `logarithmic`.
"""

from typing import Any

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.intrinsics import stack_array, trailing_zeros
from whyfit.core.kernel import inlined, kernel
from whyfit.learners.markov.arithmetic import greater, put_back, take_out_tops, top_of
from whyfit.learners.markov.scaled import LEAST_SHARE

SIZES = range(2, 7)
_MOST = SIZES[-1]
_CHUNK = 256  # steps whose factors are made together
_CHUNK_CELLS = _CHUNK * _MOST


@kernel
def sum_paths(
    onward: Floats,
    move_top: float,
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
        chain = onward, move_top, scores[own], steps[own], nodes[own], pairs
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
def _sum(n: int, onward: Floats, move_top: float, scores: Floats, steps: Floats, nodes: Floats, pairs: Floats) -> bool:
    """On the way back, each state's chance is shared among the states from which it was entered."""
    entering, weights = stack_array(_MOST, np.float64), stack_array(_MOST, np.float64)
    factors, wholes = stack_array(_CHUNK_CELLS, np.float64), stack_array(_CHUNK, np.float64)
    for state in range(n):
        entering[state] = onward[n, state]
    for first in range(0, len(steps), _CHUNK):
        own_steps, own_nodes = steps[first : first + _CHUNK], nodes[first : first + _CHUNK]
        take_out_tops(n, scores[first : first + _CHUNK], own_steps, factors)
        for step in range(np.uint64(len(own_steps))):
            for state in range(n):
                weights[state] = entering[state] * factors[step * np.uint64(n) + np.uint64(state)]
            whole = weights[0]
            for state in range(1, n):
                whole += weights[state]
            wholes[step], scale, is_safe = whole, 1 / whole, whole > LEAST_SHARE
            for state in range(n):
                entering[state] = _dot(n, weights, onward[:, state]) * scale
                is_safe &= entering[state] > LEAST_SHARE
                if len(nodes):
                    own_nodes[step, state] = weights[state] * scale
            if not is_safe:
                return False
        put_back(wholes, move_top, own_steps)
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
    """Until the way back, `path` has a byte for each state, whose lowest set bit is the best state before it."""
    entering, bests, score = stack_array(_MOST, np.float64), stack_array(_MOST, np.float64), 0.0
    for state in range(n):
        entering[state], bests[state] = moves[n, state], 0.0
    for step in range(np.uint64(len(path))):
        peak, top, pointers = top_of(n, entering), top_of(n, scores[step]), 0
        score += peak + top
        for state in range(n):
            bests[state] = (entering[state] - peak) + (scores[step, state] - top)
        for state in range(n):
            highest = bests[0] + moves[0, state]
            for before in range(1, n):
                highest = greater(bests[before] + moves[before, state], highest)
            for before in range(n - 1):
                pointers |= (bests[before] + moves[before, state] >= highest) << 8 * state + before
            entering[state], pointers = highest, pointers | 1 << 8 * state + n - 1
        path[step] = pointers
    chosen, highest = 0, bests[0]
    for state in range(1, n):
        chosen, highest = state if bests[state] > highest else chosen, greater(highest, bests[state])
    for back in range(len(path) - 1, -1, -1):
        chosen = chosen if back == len(path) - 1 else trailing_zeros(path[np.uint64(back)] >> 8 * chosen)
        path[np.uint64(back)] = chosen
    return float(score + highest)


@inlined
def _dot(n: int, left: Floats, right: Floats) -> Any:
    total = left[0] * right[0]
    for state in range(1, n):
        total += left[state] * right[state]
    return total
