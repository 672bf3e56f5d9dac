"""Forward-backward by products that are rescaled at each step (Rabiner 1989), with one state in each vector lane.

Scaling drops a state that is 1e200 times less likely than the rest. That changes nothing if every state can be
entered at the next step with a share of at least 1e-100. A sequence in which this fails is left to `logarithmic`.
Matrices are padded with zeros to whole lanes, and the row after the last state's holds the start. `move_top` is the
logarithm that was taken out of both.
"""

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, aligned
from whyfit.core.kernel import inlined, kernel, spliced
from whyfit.core.lanes import WIDTH, Lanes, bits, counting, filled, load, store, total, where
from whyfit.learners.markov.arithmetic import put_back, take_out_tops

_BATCH = 32  # moves whose outer products are added together
LEAST_SHARE = 1e-100


def scratch(n_steps: int, n_states: int, width: int) -> tuple[Floats, Floats, Floats]:
    """The last three arguments of `sum_paths`, for sequences of up to `n_steps`."""
    room = aligned(np.float64, 2 * _BATCH + 2, width)
    room[:] = 0
    return np.empty(n_steps * n_states + width), np.empty(n_steps), room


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
    backward: Floats,
    factors: Floats,
    wholes: Floats,
    room: Floats,
) -> None:
    """Fill `steps`; and unless `nodes` is empty, fill that and add to `pairs` the edges over their own factors."""
    befores, afters, entering, weights = room[:_BATCH], room[_BATCH : 2 * _BATCH], room[-2], room[-1]
    n_states, width = backward.shape
    n_waiting = 0
    for sequence in range(len(bounds) - 1):
        first, stop = bounds[sequence], bounds[sequence + 1]
        own_steps, own_nodes = steps[first:stop], nodes[first:stop]
        take_out_tops(n_states, scores[first:stop], own_steps, factors)
        for lane in range(0, width, WIDTH):  # the last step's lanes reach this far
            store(factors, len(own_steps) * n_states + lane, filled(room, 0))
        is_left[sequence] = not _forward(onward, factors, own_steps, own_nodes, wholes, entering, weights)
        if is_left[sequence]:
            continue
        put_back(wholes, move_top, own_steps)
        for step in range(len(own_nodes) - 1, 0, -1):
            for lane in range(0, width, WIDTH):
                ahead = load(weights, lane) if step < len(own_nodes) - 1 else filled(room, 1)
                store(afters[n_waiting], lane, load(factors, step * n_states + lane) * (1 / wholes[step]) * ahead)
            for lane in range(0, width, WIDTH):
                store(weights, lane, _product(afters[n_waiting], backward, n_states, lane))
            for state in range(np.uint64(n_states)):
                chance = own_nodes[np.uint64(step - 1), state]
                befores[np.uint64(n_waiting), state] = chance
                own_nodes[np.uint64(step - 1), state] = chance * weights[state]
            n_waiting += 1
            if n_waiting == _BATCH:
                _add_pairs(befores, afters, n_waiting, n_states, pairs)
                n_waiting = 0
    _add_pairs(befores, afters, n_waiting, n_states, pairs)


@spliced
def _forward(
    onward: Floats, factors: Floats, steps: Floats, nodes: Floats, wholes: Floats, entering: Floats, weights: Floats
) -> bool:
    """Leave in `nodes` each state's chance given the steps so far. False if one that matters may have been lost."""
    n_states, width = len(onward) - 1, onward.shape[1]
    for lane in range(0, width, WIDTH):
        store(entering, lane, load(onward[n_states], lane))
    for step in range(len(steps)):
        sums = filled(onward, 0)
        for lane in range(0, width, WIDTH):
            weight = load(entering, lane) * load(factors, step * n_states + lane)
            store(weights, lane, weight)
            sums = sums + weight
        whole = total(sums)
        if not whole > LEAST_SHARE:
            return False
        wholes[step], scale = whole, 1 / whole
        for lane in range(0, width * (step + 1 < len(steps)), WIDTH):
            share = _product(weights, onward, n_states, lane) * scale
            store(entering, lane, share)
            if bits(where(counting(onward) > n_states - 1 - lane, filled(onward, 1), share) <= LEAST_SHARE):
                return False
        if len(nodes):
            for state in range(np.uint64(n_states)):
                nodes[np.uint64(step), state] = weights[state] * scale
    return True


@inlined
def _product(vector: Floats, matrix: Floats, n_states: int, lane: int) -> Lanes:
    """Some lanes of `vector @ matrix`, in two chains of additions that overlap."""
    even = odd = filled(matrix, 0)
    width = matrix.shape[1]
    for state in range(0, n_states - 1, 2):
        even = even + vector[np.uint64(state)] * load(matrix, state * width + lane)
        odd = odd + vector[np.uint64(state + 1)] * load(matrix, (state + 1) * width + lane)
    if n_states % 2:
        even = even + vector[np.uint64(n_states - 1)] * load(matrix, (n_states - 1) * width + lane)
    return even + odd


@inlined
def _add_pairs(befores: Floats, afters: Floats, n_moves: int, n_states: int, pairs: Floats) -> None:
    """`pairs += befores.T @ afters`, four rows at a time."""
    width = pairs.shape[1]
    for lane in range(0, width, WIDTH):
        for i in range(0, n_states, 4):
            at = i * width + lane
            a, b = load(pairs, at), load(pairs, at + width)
            c, d = load(pairs, at + 2 * width), load(pairs, at + 3 * width)
            for move in range(n_moves):
                after = load(afters, move * width + lane)
                a, b = a + befores[move, i] * after, b + befores[move, i + 1] * after
                c, d = c + befores[move, i + 2] * after, d + befores[move, i + 3] * after
            store(pairs, at, a)
            store(pairs, at + width, b)
            store(pairs, at + 2 * width, c)
            store(pairs, at + 3 * width, d)
