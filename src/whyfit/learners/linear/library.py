"""SciPy's conjugate gradients, BFGS and L-BFGS, on columns that are centred and scaled as they go."""

from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.learners.linear.objective import Objective, Solution, Stop, centred_gradient, diagonal_of

METHODS = {"cg": "CG", "bfgs": "BFGS", "lbfgs": "L-BFGS-B"}


def solve(name: str, objective: Objective, stop: Stop, start: Floats | None = None) -> Solution:
    from scipy.optimize import minimize

    first = objective.begin(start)
    costs, moments, unit = [first.cost], objective.moments(first, is_full=False), first.cost or 1.0
    scales = np.sqrt(unit / np.column_stack([diagonal_of(moments, objective.penalty.l2), moments.total]))

    def theta_at(position: Floats) -> Floats:
        step = position.reshape(scales.shape) * scales
        step[:, -1] -= (moments.means * step[:, :-1]).sum(axis=1)
        return np.asarray(first.theta + step)

    def cost_and_gradient(position: Floats) -> tuple[float, Floats]:
        point = objective.at(theta_at(position))
        gradient = np.column_stack([centred_gradient(point.gradient, moments), point.gradient[:, -1]])
        return point.cost / unit, (gradient * scales).ravel() / unit

    def record(intermediate_result: Any) -> None:
        costs.append(float(intermediate_result.fun) * unit)

    options = {"maxiter": stop.max_iter, "gtol": stop.tol / 10} | ({"ftol": 1e-15} if name == "lbfgs" else {})
    with np.errstate(all="ignore"):
        end = minimize(
            cost_and_gradient, np.zeros(scales.size), jac=True, method=METHODS[name], callback=record, options=options
        )
    return Solution(theta_at(end.x), costs, bool(end.success or np.abs(end.jac).max() < 1e-6))
