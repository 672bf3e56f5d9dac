"""Newton's method, with no more Hessians than pay for themselves.

A Hessian costs as much as some number of gradients. It is renewed when that many have been spent and progress is
slow, and in between, the last steps correct it as in L-BFGS. A narrow problem so takes nearly plain Newton steps; a
wide one starts from the diagonal and may never need more. With several classes, each has a Hessian of its own, and the
corrections supply what lies between them. A tall problem is first solved on a sample of its rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from whyfit.core.arrays import Floats
from whyfit.learners.linear.design import Design, Moments
from whyfit.learners.linear.objective import (
    Objective,
    Solution,
    Stop,
    centred_gradient,
    diagonal_of,
    with_intercept,
)

_MEMORY = 20  # steps
_CHEAP = 6  # gradients; a Hessian that costs no more is made at once
_BRISK = 0.1  # while each step promises under this share of the last, the Hessian is good enough
_LAST_STEP = 30  # how many times closer the last step, which is taken unchecked, is trusted to come
_SAMPLE_STRIDE = 16
_ROWS_PER_COLUMN = 30  # that a sample needs
_DAMPING = 1e-11  # of the diagonal, for collinear columns


def solve(objective: Objective, stop: Stop, start: Floats | None = None) -> Solution:
    point = objective.begin(_from_sample(objective) if start is None else _balanced(start))
    costs, price = [point.cost], _price_of_hessian(objective.design, len(point.theta))
    memory: list[tuple[Floats, Floats, float]] = []
    age, promised = 0.0, np.inf
    inverse = _inverse(objective.moments(point, is_full=price <= _CHEAP), objective.penalty.l2)
    is_partial = price > _CHEAP or len(point.theta) > 1
    for _ in range(stop.max_iter):
        step = _corrected(point.gradient, inverse, memory, is_partial)
        slope = float(np.vdot(step, point.gradient))
        if age >= price and -slope / 2 > max(_BRISK * promised, _LAST_STEP * stop.enough(costs)):
            inverse = _inverse(objective.moments(point, is_full=True), objective.penalty.l2)
            is_partial, age = len(point.theta) > 1, 0.0
            del memory[: 0 if is_partial else None]
            step = _corrected(point.gradient, inverse, memory, is_partial)
            slope = float(np.vdot(step, point.gradient))
        promised = -slope / 2
        if stop.is_met(promised / _LAST_STEP, costs):
            return Solution(point.theta + step, [*costs, point.cost - promised])
        if (reached := objective.along(point, step, slope)) is None:
            break
        moved, turned = reached.theta - point.theta, reached.gradient - point.gradient
        if (bend := float(np.vdot(moved, turned))) > -1e-10 * slope:
            memory = [*memory[1 - _MEMORY :], (moved, turned, bend)]
        point, age = reached, age + 1
        costs.append(point.cost)
    return Solution(point.theta, costs, has_converged=False)


def _price_of_hessian(design: Design, n_outputs: int) -> float:
    """In gradients, from rough counts of cycles; infinite where it would outweigh the data in memory."""
    n_rows, width, n_cells = design.n_rows, design.n_columns, max(design.n_cells, 1)
    if n_outputs * width**2 > max(n_cells / 4, 500_000):
        return np.inf
    per_product, per_cell = (10.0, 4.0) if design.is_sparse else (0.05, 1.0)
    hessian = n_outputs * (n_cells * (per_cell + per_product * n_cells / n_rows) + 0.03 * width**3 + 10 * width**2)
    return float(2 * hessian / (n_cells * per_cell * (1 + n_outputs / 8) + 30 * n_rows * n_outputs + 200_000))


def _from_sample(objective: Objective) -> Floats | None:
    design = objective.design
    rows = slice(None, None, _SAMPLE_STRIDE)
    weight = None if design.weight is None else design.weight[rows]
    if design.n_rows < _SAMPLE_STRIDE * max(_ROWS_PER_COLUMN * design.n_columns, 2_000) or not design.share[rows].any():
        return None
    sample = Design(design.X[rows].copy(), weight, design.has_intercept, len(objective.origin))
    theta = solve(replace(objective, design=sample, y=objective.y[rows].copy()), Stop(20, 0.02)).theta
    return design.unshifted(sample.unshifted(theta), -1)


def _inverse(moments: Moments, l2: float) -> Callable[[Floats], Floats]:
    """From a gradient to the step that ends at the bottom of the quadratic model."""
    diagonal, factors = diagonal_of(moments, l2), []
    for hessian, own in zip(moments.spread, diagonal, strict=True) if moments.spread.ndim == 3 else ():
        for damping in _DAMPING * 1000.0 ** np.arange(6):
            np.fill_diagonal(hessian, own * (1 + damping))
            factor, has_failed = lapack.dpotrf(hessian.T, clean=False)
            if not has_failed:
                break
        factors.append(factor)

    def step(gradient: Floats) -> Floats:
        pull = -centred_gradient(gradient, moments)
        change = (
            np.array([lapack.dpotrs(*pair)[0] for pair in zip(factors, pull, strict=True)])
            if factors
            else pull / diagonal
        )
        return _balanced(with_intercept(change, gradient[:, -1], moments))

    return step


def _balanced(theta: Floats) -> Floats:
    """Adding the same to every class changes only the penalty, which is least where the sums are 0."""
    return theta if len(theta) == 1 else np.asarray(theta - theta.mean(axis=0))


def _corrected(
    gradient: Floats, inverse: Callable[[Floats], Floats], memory: list[tuple[Floats, Floats, float]], rescale: bool
) -> Floats:
    """L-BFGS's two loops (Nocedal 1980). The inverse of only a part of the Hessian is scaled to the last step."""
    amounts = []
    for moved, turned, bend in reversed(memory):
        amounts.append(np.vdot(moved, gradient) / bend)
        gradient = gradient - amounts[-1] * turned
    step = inverse(gradient)
    if memory and rescale:
        _, turned, bend = memory[-1]
        step *= -bend / np.vdot(turned, inverse(turned))
    for moved, turned, bend in memory:
        step -= (amounts.pop() + np.vdot(turned, step) / bend) * moved
    return step
