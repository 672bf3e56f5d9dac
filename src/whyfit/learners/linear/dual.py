"""The hinge, plain or squared, with an L2 penalty, by coordinate descent on its dual (Hsieh et al. 2008).

The coefficients are the rows times their signs and multipliers from 0 up, which the plain hinge bounds. A step sets one
multiplier to its best value. The dual's value bounds the least cost from below, so the gap proves convergence.
"""

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import kernel
from whyfit.core.losses import Hinge
from whyfit.learners.linear.lines import Lines, add, dot
from whyfit.learners.linear.objective import Objective, Solution, Stop

_PASSES = 10  # the steps between two looks at the gap, in rows
_NEAR = 0.5  # at first; a row further on the side of the margin that suits its bound rests until the next look


def solve(objective: Objective, stop: Stop) -> Solution:
    design, l2, costs = objective.design, objective.penalty.l2, [objective.begin(None).cost]
    rows, signs, is_squared = Lines.of(design.X), 2 * objective.y - 1, objective.loss == Hinge.squared()
    bounds = np.where(design.share > 0, np.inf, 0) if is_squared else design.share / l2
    softness = is_squared * l2 / np.maximum(2 * design.share, 1e-100)
    enough = 100 * stop.tol**2 if is_squared else stop.tol
    coef, multipliers, squares = np.zeros(design.n_columns), np.zeros(design.n_rows), np.empty(design.n_rows)
    squares[:] = design.X.power(2).sum(axis=1) if design.is_sparse else np.einsum("ij,ij->i", design.X, design.X)
    shortfall, ones = np.ones(design.n_rows), np.ones(design.n_columns)
    for _ in range(stop.max_iter // _PASSES + 1):
        near = _NEAR / len(costs)
        is_live = ((multipliers > 0) | (shortfall > -near)) & ((multipliers < bounds) | (shortfall < near))
        live = np.flatnonzero(is_live & (bounds > 0))
        n_sweeps = (_PASSES >> is_squared) * design.n_rows // max(len(live), design.n_rows // 20 + 1)
        _sweep(rows, signs, bounds, squares, softness, live, n_sweeps, len(costs), ones, multipliers, coef)
        shortfall, penalty = 1 - signs * (design.X @ coef), l2 * float(coef @ coef) / 2
        costs.append(float(np.maximum(shortfall, 0) ** (1 + is_squared) @ design.share) + penalty)
        least = l2 * (multipliers * (1 - softness * multipliers / 2)).sum() - penalty
        if has_converged := costs[-1] - least <= enough * costs[-1]:
            break
    return Solution(np.append(coef, 0.0)[None], costs, bool(has_converged))


@kernel
def _sweep(
    rows: Lines, signs: Floats, bounds: Floats, squares: Floats, softness: Floats, live: Ints, n_sweeps: int, key: int,
    ones: Floats, multipliers: Floats, coef: Floats,
) -> None:  # fmt: skip
    for sweep in range(n_sweeps):
        for i in range(len(live)):
            other = i + (np.int64(random_bits(key, sweep * len(live) + i)) * (len(live) - i) >> 32)
            row = live[other]
            live[other], live[i] = live[i], row
            slope = 1 - signs[row] * dot(rows, row, coef) - softness[row] * multipliers[row]
            step = slope / max(squares[row] + softness[row], 1e-300)
            best = min(max(multipliers[row] + step, 0.0), bounds[row])
            if best != multipliers[row]:
                add(rows, row, signs[row] * (best - multipliers[row]), ones, coef)
                multipliers[row] = best
