"""Chains in logarithms, where nothing underflows: Viterbi, and forward-backward for the sequences that need it.

The greatest score is taken out at each step, so that neither a long sequence nor an outlier costs digits.
"""

import math

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import kernel, spliced
from whyfit.core.lanes import WIDTH, filled, largest, load, maximum, store
from whyfit.learners.markov.arithmetic import FLOOR, greater, share_of, top_of


@kernel
def best_paths(
    moves: Floats, scores: Floats, bounds: Ints, totals: Floats, path: Ints, bests: Floats, entering: Floats
) -> None:
    """`moves` ends with the start's row. No pointers are kept: the way back finds each best move again."""
    n_states, width = scores.shape[1], moves.shape[1]
    for sequence in range(len(totals)):
        first, n_steps, score = bounds[sequence], bounds[sequence + 1] - bounds[sequence], 0.0
        for step in range(n_steps):
            peaks = filled(moves, FLOOR)
            for lane in range(0, width, WIDTH):
                best = filled(moves, -np.inf) if step else load(moves, n_states * width + lane)
                for state in range(n_states if step else 0):
                    best = maximum(load(moves, state * width + lane) + bests[step - 1, state], best)
                store(entering, lane, best)
                peaks = maximum(best, peaks)
            peak, top = largest(peaks), top_of(n_states, scores[first + step])
            score += peak + top
            for state in range(np.uint64(n_states)):
                bests[step, state] = (entering[state] - peak) + (scores[first + step, state] - top)
        after = 0
        for step in range(n_steps - 1, -1, -1):
            chosen, highest, is_last = 0, -np.inf, step == n_steps - 1
            for state in range(n_states):
                value = bests[step, state] + (0.0 if is_last else moves[state, after])
                chosen, highest = max(chosen, state * (value > highest)), greater(value, highest)
            path[first + step] = after = chosen
            score += highest if is_last else 0.0
        totals[sequence] = score


@kernel
def sum_paths(
    start: Floats,
    transitions: Floats,
    scores: Floats,
    bounds: Ints,
    is_wanted: Mask,
    steps: Floats,
    nodes: Floats,
    edges: Floats,
    kept: Floats,
) -> None:
    """Fill `steps`; and unless `nodes` is empty, fill that and add to `edges`."""
    n_states = len(start)
    filtered, sums, entering = kept[0], kept[1], kept[2:]
    for sequence in range(len(is_wanted)):
        if not is_wanted[sequence]:
            continue
        first, stop = bounds[sequence], bounds[sequence + 1]
        for state in range(n_states):
            entering[0, state] = start[state]
        for step in range(first, stop):
            if step > first:
                _move(filtered, transitions, entering[step - first], sums)
            steps[step] = _observe(entering[step - first], scores[step], filtered)
            for state in range(n_states if len(nodes) else 0):
                nodes[step, state] = filtered[state]
        if len(nodes):
            _smooth(transitions, entering, nodes[first:stop], edges)


@spliced
def _move(filtered: Floats, transitions: Floats, entering: Floats, sums: Floats) -> None:
    """The logarithm of `exp(filtered) @ exp(transitions)`."""
    n_states = np.uint64(len(filtered))
    for after in range(n_states):
        entering[after], sums[after] = FLOOR, 0.0
    for before in range(n_states):
        for after in range(n_states):
            entering[after] = greater(entering[after], filtered[before] + transitions[before, after])
    for before in range(n_states):
        for after in range(n_states):
            sums[after] += share_of(filtered[before] + transitions[before, after] - entering[after])
    for after in range(n_states):
        entering[after] += math.log(sums[after])


@spliced
def _observe(entering: Floats, scores: Floats, filtered: Floats) -> float:
    """Normalise `entering + scores` into `filtered`, and give the logarithm of the divisor."""
    top = top_of(len(scores), scores)
    for state in range(len(filtered)):
        filtered[state] = entering[state] + (scores[state] - top)
    if top_of(len(filtered), filtered) == FLOOR:  # no path passes: go on as if the step had not been seen
        top = -np.inf
        for state in range(len(filtered)):
            filtered[state] = greater(entering[state], FLOOR)
    peak, whole = top_of(len(filtered), filtered), 0.0
    for state in range(len(filtered)):
        whole += share_of(filtered[state] - peak)
    log_whole = math.log(whole)
    for state in range(len(filtered)):
        filtered[state] = filtered[state] - peak - log_whole
    return top + peak + log_whole


@spliced
def _smooth(transitions: Floats, entering: Floats, nodes: Floats, edges: Floats) -> None:
    """From the last step back, share each state's chance among the states from which it was entered."""
    n_states = np.uint64(len(transitions))
    for step in range(len(nodes) - 1, -1, -1):
        is_end = step == len(nodes) - 1 or top_of(len(transitions), entering[step + 1]) == FLOOR
        for before in range(n_states):
            filtered, chance = nodes[step, before], 0.0
            for after in range(np.uint64(0) if is_end else n_states):
                share = share_of(filtered + transitions[before, after] - greater(entering[step + 1, after], FLOOR))
                edges[before, after] += share * nodes[step + 1, after]
                chance = add_in_any_order(chance, share * nodes[step + 1, after])
            nodes[step, before] = share_of(filtered) if is_end else chance
