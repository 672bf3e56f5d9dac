"""Accelerated proximal gradient descent, for any penalty. With L0 it is iterative hard thresholding.

Each coefficient's step is scaled by its own curvature, so the columns' units do not matter. The step grows until
it overshoots, and the momentum is dropped whenever the cost rises (Beck and Teboulle 2009; O'Donoghue and Candès 2015).
"""

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.learners.linear.objective import Objective, Solution, Stop, centred_gradient, diagonal_of, with_intercept

_GROWTH = 1.25
_RENEWAL = 20  # iterations between new curvatures


def solve(objective: Objective, stop: Stop, start: Floats | None = None) -> Solution:
    penalty, point = objective.penalty, objective.begin(start)
    costs, ahead, length, n_in_run = [point.cost], point, 1.0, 0
    while len(costs) <= stop.max_iter and length > 1e-30:
        if (len(costs) - 1) % _RENEWAL == 0:
            moments = objective.moments(point, is_full=False)
        bend, coef = diagonal_of(moments, penalty.l2) / length, ahead.theta[:, :-1]
        change = penalty.prox(coef - centred_gradient(ahead.gradient, moments) / bend, bend) - coef
        step = with_intercept(change, length * ahead.gradient[:, -1], moments)
        allowance = (np.vdot(bend * change, change) + length * (ahead.gradient[:, -1] ** 2 / moments.total).sum()) / 2
        reached = objective.at(ahead.theta + step)
        if not np.vdot(reached.gradient - ahead.gradient, step) <= 2 * allowance * (1 + 1e-9):  # it overshot
            length /= 2
            continue
        if reached.cost > point.cost and n_in_run:
            ahead, n_in_run = point, 0
            continue
        previous, point, n_in_run = point, reached, n_in_run + 1
        costs.append(point.cost)
        if stop.is_met(100 * max(allowance / min(length, 1.0), previous.cost - point.cost), costs):
            return Solution(point.theta, costs)
        ahead = objective.at(point.theta + (n_in_run - 1) / (n_in_run + 2) * (point.theta - previous.theta))
        length *= _GROWTH
    return Solution(point.theta, costs, has_converged=False)
