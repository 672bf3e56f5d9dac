"""What every iterative solver minimises: the weighted mean loss plus a penalty.

`theta` is `(n_outputs, n_columns + 1)`: the coefficients and, last, the intercept, which stays 0 if there is none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Matrix
from whyfit.core.losses import Loss, differentiate
from whyfit.learners.linear.design import Design, Moments, NotFinite
from whyfit.learners.linear.penalties import Penalty

_SUFFICIENT = 1e-4  # the share of the promised fall that a step must bring
_ROUNDING = 1e-14  # of the cost
_NEGLIGIBLE = 1e-3  # of the first cost; a cost that tends to 0 is judged against this
_MOST_BACKTRACKS = 40


class Point(NamedTuple):
    theta: Floats
    cost: float
    gradient: Floats  # of all but the penalty's rough part
    slopes: Floats  # (n_outputs, n_rows): the loss's first derivative, times the row's share
    bends: Floats  # and its curvature


class Solution(NamedTuple):
    theta: Floats
    costs: list[float]  # at the start, and after each iteration
    has_converged: bool = True


@dataclass(frozen=True)
class Stop:
    """A solver stops when its next step promises less than `tol**2` of the cost."""

    max_iter: int = 100
    tol: float = 1e-4

    def is_met(self, promised: float, costs: list[float]) -> bool:
        return promised <= self.enough(costs)

    def enough(self, costs: list[float]) -> float:
        return max(self.tol**2, 1e-28) * max(costs[-1], _NEGLIGIBLE * costs[0])


@dataclass(frozen=True)
class Objective:
    design: Design
    y: Floats
    loss: Loss
    penalty: Penalty

    @cached_property
    def origin(self) -> Floats:
        """No coefficients, and the best intercept for that."""
        constant = self.loss.best_constant(self.y, self.design.share)
        return np.column_stack([np.zeros((len(constant), self.design.n_columns)), constant * self.design.has_intercept])

    def begin(self, start: Floats | None) -> Point:
        point = self.at(self.origin if start is None else start)
        if not (np.isfinite(point.cost) and np.isfinite(point.gradient).all()):
            if start is None:
                raise NotFinite
            return self.begin(None)
        return point

    def at(self, theta: Floats) -> Point:
        """The cost and its gradient, in one pass over the rows."""
        coef, form = theta[:, :-1], self.loss.form
        slopes, bends = np.empty((2, len(theta), self.design.n_rows))

        def of_block(block: Matrix, rows: slice) -> tuple[Any, ...]:
            y, share = self.y[rows], self.design.share[rows]
            raw = np.add(coef @ block.T, theta[:, -1:], order="C")
            slope, bend = np.empty((2, *raw.shape))
            differentiate(form, y, raw, slope, bend, 0, len(y))
            np.multiply(bend, share, out=bends[:, rows])
            slope = np.multiply(slope, share, out=slopes[:, rows])
            return self.loss.per_row(y, raw) @ share, slope @ block, slope.sum(axis=1)

        loss, by_coef, by_intercept = self.design.sums(of_block)
        gradient = np.empty_like(theta)
        with np.errstate(all="ignore"):
            gradient[:, :-1], gradient[:, -1] = (
                by_coef + self.penalty.l2 * coef,
                by_intercept * self.design.has_intercept,
            )
            cost = loss + self.penalty.l2 * np.vdot(coef, coef) / 2 + self.penalty.rough(coef)
        return Point(theta, float(cost), gradient, slopes, bends)

    def along(self, point: Point, step: Floats, slope: float) -> Point | None:
        """The first of ever shorter steps that lowers the cost enough, given its `slope` at the start; or None."""
        length = 1.0
        for _ in range(_MOST_BACKTRACKS):
            reached = self.at(point.theta + length * step)
            rise = reached.cost - point.cost
            if rise <= _SUFFICIENT * length * slope + _ROUNDING * abs(point.cost):
                return reached
            lowest = -slope * length / (2 * (rise - slope * length)) if np.isfinite(rise) else 0.0  # of the parabola
            length *= min(max(lowest, 0.1), 0.5)
        return None

    def moments(self, point: Point, is_full: bool) -> Moments:
        """The Hessian of each output by itself, or its diagonal, without the penalty and with the intercept set apart.

        A floor under the curvature keeps steps finite where the loss is straight or the classes are separated.
        """
        floor = 1e-9 * max(float(point.bends.sum()), 1e-6) * self.design.share
        return self.design.moments(np.maximum(point.bends, floor, out=point.bends), is_full)


def centred_gradient(gradient: Floats, moments: Moments) -> Floats:
    """The gradient by the coefficients, if the intercept follows them so as to keep the mean prediction."""
    return np.asarray(gradient[:, :-1] - moments.means * gradient[:, -1:])


def with_intercept(change: Floats, by_intercept: Floats, moments: Moments) -> Floats:
    """A whole step: this change of the coefficients, and the intercept's best answer to it and to its own gradient."""
    by_intercept = -by_intercept / moments.total - np.vecdot(moments.means, change)
    return np.concatenate([change, by_intercept[:, None]], axis=1)


def diagonal_of(moments: Moments, l2: float) -> Floats:
    """Each coefficient's curvature; a constant column's gradient is 0, so any positive number serves there."""
    bends = (moments.spread if moments.spread.ndim == 2 else np.einsum("kii->ki", moments.spread)) + l2
    return np.where(bends > 0, bends, 1e100)
