"""Gradient descent from zero, on all rows, on batches or on one row at a time, with the columns as they are given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whyfit.core import optimisers, schedules
from whyfit.core.arrays import Floats, Ints
from whyfit.core.convergence import Plateau, check_cost
from whyfit.core.kernel import kernel
from whyfit.core.losses import Form, differentiate
from whyfit.core.optimisers import Optimiser, update
from whyfit.learners.linear.lines import Lines, add, dot, shrink
from whyfit.learners.linear.objective import Objective, Point, Solution, Stop, centred_gradient, diagonal_of
from whyfit.learners.linear.penalties import L1

_PATIENCE = 10  # epochs
_ADAPTIVE_RATES = {"adagrad": 0.3, "rmsprop": 0.01, "adam": 0.03, "adamw": 0.03}
_CLOSE = 0.01  # of the cost: what may be left to gain where noisy steps have settled


@dataclass(frozen=True)
class Descent:
    batch_size: int | None = None  # all rows
    optimiser: optimisers.Name = "plain"
    rate: float | None = None  # by default, the largest that is safe
    schedule: schedules.Name | None = None  # by default constant for all rows, and a power of the epoch for batches
    seed: int = 0


def solve(objective: Objective, stop: Stop, descent: Descent, start: Floats | None = None) -> Solution:
    point = objective.begin(np.zeros_like(objective.origin) if start is None else start)
    is_noisy = (descent.batch_size or np.inf) < objective.design.n_rows
    rate = descent.rate or _safe_rate(objective, point, descent)
    schedule = schedules.Schedule(descent.schedule or ("power" if is_noisy else "constant"), rate, stop.max_iter)
    walker, plateau = _Walker(objective, descent, point.theta), Plateau(_PATIENCE, relative=stop.tol)
    costs, moments = plateau.history, objective.moments(point, is_full=False)
    plateau.is_reached(point.cost)
    bend = diagonal_of(moments, objective.penalty.l2)

    for epoch in range(stop.max_iter):
        walker.walk(point, schedule.rates(epoch, walker.n_batches))
        point = objective.at(walker.theta.copy())
        has_settled = plateau.is_reached(point.cost)
        check_cost(point.cost, costs[0], rate, objective.design.X)

        # A flat cost alone proves nothing: on unscaled columns it is flat long before the bottom.
        coef = point.theta[:, :-1]
        change = objective.penalty.prox(coef - centred_gradient(point.gradient, moments) / bend, bend) - coef
        left = (np.vdot(bend * change, change) + (point.gradient[:, -1] ** 2 / moments.total).sum()) / 2
        if stop.is_met(left, costs) or (
            is_noisy and has_settled and left <= _CLOSE * max(point.cost, _CLOSE * costs[0])
        ):
            return Solution(point.theta, costs)
    return Solution(point.theta, costs, has_converged=False)


def stepper(objective: Objective, descent: Descent) -> Callable[[float], float]:
    """For the learning-rate finder: a function that takes a few steps at a rate, and returns the cost."""
    point = objective.begin(np.zeros_like(objective.origin))
    walker = _Walker(objective, descent, point.theta)

    def step(rate: float) -> float:
        nonlocal point
        walker.walk(point, np.full(min(walker.n_batches, _PATIENCE), rate))
        point = objective.at(walker.theta.copy())
        return point.cost

    return step


def _safe_rate(objective: Objective, point: Point, descent: Descent) -> float:
    """One over the steepest curvature: the Hessian's, by power iteration, plus a batch's share of one row's."""
    if descent.optimiser in _ADAPTIVE_RATES:
        return _ADAPTIVE_RATES[descent.optimiser] * float(np.sqrt(point.cost) or 1.0)
    design, bends = objective.design, point.bends.max(axis=0) * min(len(point.bends), 2)
    X, direction = design.X, np.random.default_rng(0).normal(size=design.n_columns + 1)
    for _ in range(20):
        direction /= np.linalg.norm(direction) or 1.0
        pull = bends * (X @ direction[:-1] + direction[-1])
        direction = np.append(pull @ X, pull.sum())
    steepest = float(np.linalg.norm(direction)) + objective.penalty.l2
    if descent.batch_size is not None and descent.batch_size < design.n_rows:
        steepest += float((design.n_rows * bends * ((X * X).sum(axis=1) + 1)).max()) / descent.batch_size
    return (1.0 if descent.optimiser == "plain" else 0.1) / (steepest or 1.0)


class _Walker:
    """`theta` and the optimiser's state, from one epoch to the next."""

    def __init__(self, objective: Objective, descent: Descent, theta: Floats) -> None:
        self.objective, self.theta, self._n_steps = objective, theta.copy(), 0
        self._batch_size = min(descent.batch_size or objective.design.n_rows, objective.design.n_rows)
        self.n_batches = -(-objective.design.n_rows // self._batch_size)
        self._optimiser, self._state = Optimiser.named(descent.optimiser), np.zeros((3, theta.size))
        self._random = np.random.default_rng(descent.seed)
        self._rows = Lines.of(objective.design.X) if self.n_batches > 1 else None

    def walk(self, point: Point, rates: Floats) -> None:
        """Take a step for each rate, from `point`."""
        design, penalty, theta = self.objective.design, self.objective.penalty, self.theta
        if self._rows is None:
            m, v, _ = self._state
            update(
                self._optimiser, float(rates[0]), self._n_steps + 1, 0.0, theta.ravel(), point.gradient.ravel(), m, v
            )
            with np.errstate(all="ignore"):
                theta[:, :-1] = penalty.prox(theta[:, :-1], 1 / np.full(theta[:, :-1].shape, rates[0]))
        else:
            l1, is_positive = (penalty.strength, penalty.is_positive) if isinstance(penalty, L1) else (0.0, False)
            _epoch(
                self._rows, self.objective.y, design.share, self.objective.loss.form, design.has_intercept,
                (penalty.l2, l1, is_positive), self._random.permutation(design.n_rows), self._batch_size,
                self._optimiser, rates, self._n_steps,
                theta, self._state, np.ones(design.n_columns), np.empty((3, len(theta), 1)),
            )  # fmt: skip
        self._n_steps += len(rates)


@kernel
def _epoch(
    rows: Lines, y: Floats, share: Floats, form: Form, has_intercept: bool, penalty: tuple[float, float, bool],
    order: Ints, batch_size: int, optimiser: Optimiser, rates: Floats, n_steps: int,
    theta: Floats, state: Floats, ones: Floats, of_row: Floats,
) -> None:  # fmt: skip
    (l2, l1, is_positive), width = penalty, theta.shape[1]
    raw, slope, bend = of_row[0], of_row[1], of_row[2]
    for batch in range(len(rates)):
        for k in range(len(theta)):
            gradient = state[2, k * width : (k + 1) * width]
            for j in range(width):
                gradient[j] = l2 * theta[k, j] * (j < width - 1)
        for row in order[batch * batch_size : (batch + 1) * batch_size]:
            for k in range(len(theta)):
                raw[k, 0] = dot(rows, row, theta[k]) + theta[k, width - 1]
            differentiate(form, y[row : row + 1], raw, slope, bend, 0, 1)
            for k in range(len(theta)):
                gradient, pull = state[2, k * width : (k + 1) * width], slope[k, 0] * share[row] * len(y) / batch_size
                add(rows, row, pull, ones, gradient)
                gradient[width - 1] += pull * has_intercept
        for k in range(len(theta)):
            own = slice(k * width, (k + 1) * width)
            update(
                optimiser, rates[batch], n_steps + batch + 1, 0.0, theta[k], state[2, own], state[0, own], state[1, own]
            )
            for j in range(width - 1 if l1 or is_positive else 0):
                theta[k, j] = shrink(theta[k, j], rates[batch] * l1, is_positive)
