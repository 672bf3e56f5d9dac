"""The dual problem on many rows, solved a working set at a time.

A working set is the rows whose coefficients lie between their bounds, and the worst offenders among the rest. Its
similarities are the kernel cache: they are worked out once, and serve thousands of steps that touch no other row. Then
one pass brings the coefficients that moved into all residuals, and the next set is chosen.
"""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, Matrix, aligned
from whyfit.core.errors import InputError
from whyfit.core.lanes import WIDTH
from whyfit.learners.svm import smo
from whyfit.learners.svm.similarity import Similarity, laid_out

_ONE_SET = 1536  # rows
_WIDE, _CROWDED = 128, 0.2  # with so many columns, and that share of the rows in use, one set saves similarities
_OFFENDERS = 512
_FREE_ROWS, _MORE_FREE_ROWS = 1024, 32  # in the first set, and in each later one: a hard problem needs them together
_LOOSENESS = 0.1  # a set is solved to this share of the whole gap
_STEPS_PER_ROW = 100
_CELLS_AT_ONCE = 10**9  # between chances for Ctrl-C
_MANY_STEPS = 10**7
_PATIENCE = 50  # working sets in a row that do not lower the cost


@dataclass(frozen=True)
class Stop:
    tolerance: float = 1e-3  # on the gap
    most_steps: float = math.inf
    cache_bytes: float = 200 * 2**20


class Dual(NamedTuple):
    """As `smo` states it."""

    rows: Matrix
    target: Floats
    lower: Floats
    upper: Floats
    epsilon: float


class Solution(NamedTuple):
    coefficients: Floats
    intercept: float
    costs: list[float]  # at the start, and after each working set
    n_steps: int
    has_converged: bool


def solve(similarity: Similarity, dual: Dual, stop: Stop) -> Solution:
    rows, target, lower, upper, epsilon = dual
    coefficients, residual, rates = np.zeros(len(target)), target.copy(), np.empty((2, len(target)))
    room = max(math.isqrt(int(stop.cache_bytes) // rows.dtype.itemsize) // WIDTH * WIDTH, 2 * WIDTH)
    cache, all_rows = aligned(rows.dtype, min(room, len(target) + WIDTH) ** 2), laid_out(rows)
    costs, n_steps, random = [0.0], 0, np.random.Generator(np.random.PCG64(0))
    while True:
        smo.find_rates(residual, coefficients, lower, upper, epsilon, rates)
        highest, lowest = rates[0].max(), rates[1].min()
        is_free = (coefficients != 0) & (lower < coefficients) & (coefficients < upper)
        is_stuck = len(costs) > _PATIENCE and costs[-1] >= costs[-_PATIENCE]
        if (has_converged := highest - lowest <= stop.tolerance) or n_steps >= stop.most_steps or is_stuck:
            break
        is_dear = not isinstance(rows, np.ndarray) or rows.shape[1] >= _WIDE
        is_crowded = is_dear and np.count_nonzero(coefficients) >= _CROWDED * len(target)
        takes_all = len(target) <= (room if is_crowded else min(_ONE_SET, room))
        working = np.arange(len(target)) if takes_all else _working_set(rates, is_free, room, len(costs), random)
        size = -(-len(working) // WIDTH) * WIDTH
        matrix, space = cache[: size * size].reshape(size, size), aligned(rows.dtype, 4, size)
        similarity.fill(matrix, rows[working])
        space[:] = 0
        space[0, : len(working)] = residual[working] - (highest + lowest) / 2
        enough = max(0.9 * stop.tolerance, _LOOSENESS * (highest - lowest) * (not takes_all))
        most = int(min(_STEPS_PER_ROW * size, _CELLS_AT_ONCE // size, stop.most_steps - n_steps))
        moved = coefficients[working]
        n_more = smo.take_steps(matrix, space, moved, lower[working], upper[working], epsilon, enough, most)
        if n_steps < _MANY_STEPS <= (n_steps := n_steps + n_more):
            logging.getLogger("whyfit").warning("This SVM is slow to converge. Scale the columns, or lower C.")

        change, coefficients[working] = moved - coefficients[working], moved
        if takes_all:
            residual -= np.einsum("ij,j->i", matrix[: len(target), : len(target)], change.astype(matrix.dtype))
        else:
            working, change = working[change != 0], change[change != 0]
            residual -= similarity.weighted_sums(all_rows, rows[working], change[None])[0, : len(target)]
        costs.append(float((epsilon * np.abs(coefficients) - coefficients * (target + residual) / 2).sum()))
        if not math.isfinite(costs[-1]):
            raise InputError("The kernel's values overflow. Scale the columns, or lower gamma or the degree.")
    bounds = [rate for rate in (highest, lowest) if math.isfinite(rate)] or [0.0]
    intercept = float(np.mean(rates[0, is_free] if is_free.any() else bounds))
    return Solution(coefficients, intercept, costs, n_steps, bool(has_converged))


def _working_set(rates: Floats, is_free: Mask, room: int, n_sets: int, random: np.random.Generator) -> Ints:
    n_rows, free = len(is_free), np.flatnonzero(is_free)
    n_each_way = min(_OFFENDERS, room // 2, n_rows - 1) // 2
    is_chosen, n_kept = np.zeros(n_rows, bool), min(room - 2 * n_each_way, _FREE_ROWS + n_sets * _MORE_FREE_ROWS)
    is_chosen[free if len(free) <= n_kept else random.choice(free, n_kept, replace=False)] = True
    for offences in (-rates[0], rates[1]):
        is_chosen[np.argpartition(np.where(is_chosen, np.inf, offences), n_each_way)[:n_each_way]] = True
    return np.flatnonzero(is_chosen)
