"""Coordinate descent, for L1 penalties and for coefficients that must not be negative.

One kernel minimises a quadratic model. On narrow data it works from the Gram matrix, and a sweep does not touch
the rows; on wide or sparse data it works from the columns. Squared error is its own quadratic model. Other losses
get a new one in each iteration, and a line search (Friedman, Hastie and Tibshirani 2010).
"""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.kernel import kernel
from whyfit.core.losses import SquaredError
from whyfit.learners.linear.design import Design
from whyfit.learners.linear.least_squares import Gram
from whyfit.learners.linear.lines import Lines, add, dot, shrink
from whyfit.learners.linear.objective import Objective, Solution, Stop, centred_gradient, with_intercept
from whyfit.learners.linear.penalties import L1, Penalty

_WIDEST_GRAM = 500
_INNER_SWEEPS = 200
_CELLS_AT_ONCE = 10**9  # between chances for Ctrl-C


class _Quadratic(NamedTuple):
    """The slope by coefficient `j` is `state[j]`; or from columns, `lines[j] @ state`, less what centres it."""

    lines: Lines
    is_gram: bool
    state: Floats
    scales: Floats  # moving coefficient `j` adds `scales * lines[j]` to the state
    bends: Floats
    means: Floats
    total: float


def uses_gram(design: Design) -> bool:
    return design.n_columns <= _WIDEST_GRAM and design.n_columns**2 < design.n_cells / (10 if design.is_sparse else 1)


def solve_gram(gram: Gram, target: int, penalty: Penalty, stop: Stop, start: Floats | None) -> Solution:
    """Squared error, from the Gram matrix alone."""
    coef = np.zeros(len(gram.matrix)) if start is None else start[0, :-1].copy()
    gradient = gram.matrix @ coef - gram.cross[target]
    constant_cost = gram.variances[target] / 2
    cost = constant_cost + coef @ (gradient - gram.cross[target] + penalty.l2 * coef) / 2 + penalty.rough(coef)
    enough = stop.enough([constant_cost])
    falls = _minimise(_from_gram(gram.matrix, gradient), coef, penalty, stop.max_iter, enough)
    theta = np.append(coef, gram.y_means[target] - gram.means @ coef)[None]
    return Solution(theta, [cost, *(cost - falls.cumsum()).tolist()], bool(falls[-1] <= enough))


def solve(objective: Objective, stop: Stop, start: Floats | None = None) -> Solution:
    design, penalty, point = objective.design, objective.penalty, objective.begin(start)
    costs, is_gram, is_exact = [point.cost], uses_gram(design), isinstance(objective.loss, SquaredError)
    fall, n_sweeps = point.cost, _INNER_SWEEPS + is_gram * design.n_rows  # as much work as the Gram matrix took
    for _ in range(stop.max_iter):
        moments, coef = objective.moments(point, is_gram), point.theta[:, :-1].copy()
        gradient = centred_gradient(point.gradient, moments) - penalty.l2 * coef
        enough = stop.enough(costs) if is_exact else max(stop.enough(costs) / 100, 1e-4 * fall)
        for k, total in enumerate(moments.total):
            if is_gram:
                model = _from_gram(moments.spread[k], gradient[k])
            else:
                state = point.slopes[k] - point.bends[k] * point.gradient[k, -1] / total
                model = _Quadratic(
                    design.columns, False, state, point.bends[k], moments.spread[k], moments.means[k], total
                )
            falls = _minimise(model, coef[k], penalty, stop.max_iter if is_exact else n_sweeps, enough)
        step = with_intercept(coef - point.theta[:, :-1], point.gradient[:, -1], moments)
        if is_exact:
            level = point.cost - point.gradient[0, -1] ** 2 / (2 * total)  # after the intercept's own step
            return Solution(point.theta + step, [*costs, *(level - falls.cumsum()).tolist()], bool(falls[-1] <= enough))
        slope = float(np.vdot(step, point.gradient)) + penalty.rough(coef) - penalty.rough(point.theta[:, :-1])
        if stop.is_met(fall := -slope / 2, costs):
            return Solution(point.theta + step, [*costs, point.cost - fall])
        if (reached := objective.along(point, step, slope)) is None:
            break
        point = reached
        costs.append(point.cost)
    return Solution(point.theta, costs, has_converged=False)


def _from_gram(matrix: Floats, gradient: Floats) -> _Quadratic:
    ones, zeros = np.ones(len(matrix)), np.zeros(len(matrix))
    return _Quadratic(Lines.of(matrix), True, gradient, ones, matrix.diagonal().copy(), zeros, 0.0)


def _minimise(model: _Quadratic, coef: Floats, penalty: Penalty, most_sweeps: int, enough: float) -> Floats:
    """Move `coef`, and return the fall in each sweep."""
    l1, is_positive = (penalty.strength, penalty.is_positive) if isinstance(penalty, L1) else (0.0, False)
    falls, drift, n_at_once = (
        np.empty(0),
        np.zeros(1),
        min(_CELLS_AT_ONCE // (len(model.lines.values) + 1) + 10, 10_000),
    )
    while len(falls) < most_sweeps and not (len(falls) and falls[-1] <= enough):
        more = np.empty(min(most_sweeps - len(falls), n_at_once))
        n_sweeps = _sweep(model, drift, coef, l1, penalty.l2, is_positive, float(enough), more)
        falls = np.append(falls, more[:n_sweeps])
    return falls


@kernel
def _sweep(
    model: _Quadratic,
    drift: Floats,
    coef: Floats,
    l1: float,
    l2: float,
    is_positive: bool,
    enough: float,
    falls: Floats,
) -> int:
    """Sweep the coefficients that are not 0 until they settle, then all; end when a sweep of all gains too little."""
    lines, is_gram, state, scales, bends, means, total = model
    takes_all, last_full = True, 0.0
    for sweep in range(len(falls)):
        fall = 0.0
        for j in range(len(coef)):
            if coef[j] == 0 and not takes_all:
                continue
            slope = state[j] if is_gram else dot(lines, j, state) - drift[0] * means[j] * total
            slope, bend = slope + l2 * coef[j], bends[j] + l2
            best = shrink(coef[j] - slope / bend, l1 / bend, is_positive) if bends[j] > 0 else 0.0
            change = best - coef[j]
            if change != 0:
                fall -= change * (slope + bend * change / 2) + l1 * (abs(best) - abs(coef[j]))
                add(lines, j, change, scales, state)
                drift[0], coef[j] = drift[0] + change * means[j], best
        falls[sweep] = fall
        if takes_all and fall <= enough:
            return sweep + 1
        last_full = fall if takes_all else last_full
        takes_all = fall <= max(enough, 1e-3 * last_full) or sweep == len(falls) - 2
    return len(falls)
