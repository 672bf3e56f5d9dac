"""Sums and maxima over all paths through sequences of states.

A path's score is `start[first state]`, plus `transitions[before, after]` for each move, plus `scores[step, state]`
for each step. These are logarithms that need not be normalised, and -inf forbids. Sequence `i` is the steps from
`bounds[i]` up to `bounds[i + 1]`.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, aligned, require
from whyfit.core.lanes import WIDTH
from whyfit.learners.markov import few, logarithmic, scaled
from whyfit.learners.markov.arithmetic import FLOOR

R = TypeVar("R")


class Marginals(NamedTuple):
    """With paths weighted by the exponential of their scores; `nodes` and `edges` are the gradient of log Z."""

    steps: Floats  # (n_steps,), as `forward` gives
    nodes: Floats  # (n_steps, n_states): the chance of each state
    edges: Floats  # (n_states, n_states): the expected number of each move, over all sequences


def forward(start: Floats, transitions: Floats, scores: Floats, bounds: Ints) -> Floats:
    """What each step adds to log Z, the logarithm of the sum over its sequence's paths.

    >>> np.exp(forward(np.zeros(2), np.zeros((2, 2)), np.log([[1.0, 2.0], [3.0, 4.0]]), np.array([0, 2])))
    array([3., 7.])
    """
    return _summed(*_checked(start, transitions, scores, bounds), n_nodes=0).steps


def forward_backward(start: Floats, transitions: Floats, scores: Floats, bounds: Ints) -> Marginals:
    """A step that no path can pass adds -inf to log Z, and its scores are left out of the marginals."""
    return _summed(*_checked(start, transitions, scores, bounds), n_nodes=len(scores))


def viterbi(start: Floats, transitions: Floats, scores: Floats, bounds: Ints) -> tuple[Floats, Ints]:
    """The score of each sequence's best path, and each step's state on it. A path that scores -inf is arbitrary."""
    start, transitions, scores, bounds = _checked(start, transitions, scores, bounds)
    moves, path = _padded(np.concatenate([transitions, start[None]]), -np.inf), np.empty(len(scores), np.int64)

    def of_part(own: Ints) -> Floats:
        totals = np.empty(len(own) - 1)
        if len(start) in few.SIZES:
            few.best_paths(moves, scores, own, totals, path)
        else:
            bests, entering = np.empty((_longest(own), len(start))), aligned(np.float64, moves.shape[1])
            logarithmic.best_paths(moves, scores, own, totals, path, bests, entering)
        return totals

    return np.concatenate(_by_parts(of_part, bounds, len(start))), path


def _summed(start: Floats, transitions: Floats, scores: Floats, bounds: Ints, n_nodes: int) -> Marginals:
    """Every sequence is tried with scaled products; one in which they might underflow is redone in logarithms."""
    n_states, steps, nodes = len(start), np.empty(len(scores)), np.empty((n_nodes, len(start)))
    moves = np.concatenate([transitions, start[None]])
    move_top = float(moves.max(initial=FLOOR))
    onward = _padded(np.exp(moves - move_top), 0)
    factors, width = onward[:n_states, :n_states], onward.shape[1]

    def of_part(own: Ints) -> Floats:
        pairs, is_left = np.zeros((width, width)), np.empty(len(own) - 1, bool)
        if n_states in few.SIZES:
            few.sum_paths(onward, move_top, scores, own, steps, nodes, pairs, is_left)
        else:
            room = _padded(factors.T, 0), *scaled.scratch(_longest(own), n_states, width)
            scaled.sum_paths(onward, move_top, scores, own, steps, nodes, pairs, is_left, *room)
        edges = pairs[:n_states, :n_states] * factors
        if is_left.any():
            kept = np.empty((_longest(own) + 2, n_states))
            logarithmic.sum_paths(start, transitions, scores, own, is_left, steps, nodes, edges, kept)
        return np.asarray(edges)

    return Marginals(steps, nodes, reduce(np.add, _by_parts(of_part, bounds, n_states)))


def _checked(start: Array, transitions: Array, scores: Array, bounds: Array) -> tuple[Floats, Floats, Floats, Ints]:
    start, transitions, scores = (
        np.require(each, np.float64, ["C", "W", "A"]) for each in (start, transitions, scores)
    )
    require(start, np.float64, None)
    require(transitions, np.float64, len(start), len(start))
    require(scores, np.float64, None, len(start))
    bounds = np.require(bounds, np.int64, ["C", "W", "A"])
    is_whole = bounds.ndim == 1 and len(bounds) and bounds[0] == 0 and bounds[-1] == len(scores)
    if not (is_whole and (bounds[:-1] <= bounds[1:]).all()):
        raise ValueError(f"bounds must rise from 0 to the number of steps, {len(scores):,}.")
    return start, transitions, scores, bounds


def _by_parts(work: Callable[[Ints], R], bounds: Ints, n_states: int) -> list[R]:
    """`work(bounds)` for runs of whole sequences, side by side. Their borders do not depend on the threads."""
    n_parts = min(int(bounds[-1]) * (20 + n_states**2 // 20) // 200_000, len(bounds) - 1, 16)
    if n_parts <= 1:
        return [work(bounds)]
    cuts = [*np.searchsorted(bounds, bounds[-1] * np.arange(n_parts) // n_parts), len(bounds) - 1]
    return threads.each(work, [bounds[cuts[part] : cuts[part + 1] + 1] for part in range(n_parts)])


def _longest(bounds: Ints) -> int:
    return int((bounds[1:] - bounds[:-1]).max(initial=0))


def _padded(matrix: Floats, value: float) -> Floats:
    """With columns up to a whole number of lanes, unless the states are few."""
    n_rows, n_columns = matrix.shape
    if n_columns in few.SIZES:
        return matrix
    padded = aligned(np.float64, n_rows, n_columns + -n_columns % WIDTH)
    padded[:, :n_columns], padded[:, n_columns:] = matrix, value
    return padded
