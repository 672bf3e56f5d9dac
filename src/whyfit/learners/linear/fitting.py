"""From a loss, a penalty and a solver's name to a fitted linear model."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Matrix
from whyfit.core.convergence import summed_costs
from whyfit.core.errors import InputError
from whyfit.core.losses import Hinge, Loss, SquaredError
from whyfit.learners.linear import coordinates, descent, dual, library, newton, proximal
from whyfit.learners.linear.descent import Descent
from whyfit.learners.linear.design import Design
from whyfit.learners.linear.least_squares import LeastSquares
from whyfit.learners.linear.model import Linear
from whyfit.learners.linear.objective import Objective, Solution, Stop
from whyfit.learners.linear.penalties import L1, Penalty

Solver = Literal[
    "auto", "normal", "lsqr", "cd", "dual", "newton", "proximal", "cg", "bfgs", "lbfgs", "gd", "minibatch", "sgd"
]

SHARP_HINGE = Hinge(4.0**-7)

_WIDEST_SPARSE_GRAM = 1_000


@dataclass(frozen=True)
class Settings:
    solver: Solver = "auto"
    stop: Stop = field(default_factory=Stop)
    descent: Descent = field(default_factory=Descent)


class Fit(NamedTuple):
    model: Linear
    solver: Solver
    costs: Floats  # at the start and after each iteration, summed over the targets
    has_converged: bool


class Problem:
    """Rows, targets and a loss, with all that fits under different penalties can share.

    Each row of `targets` is fitted by itself: there are several for one-vs-rest, and for several numbers at once.
    """

    def __init__(
        self, X: Matrix, targets: Floats, loss: Loss, weight: Floats | None = None, has_intercept: bool = True
    ) -> None:
        self.targets, self.loss = np.require(np.atleast_2d(targets), np.float64, ["C", "W"]), loss
        self.design = Design(X, weight, has_intercept, getattr(loss, "n_classes", 1))

    def objectives(self, penalty: Penalty) -> list[Objective]:
        return [Objective(self.design, y, self.loss, penalty) for y in self.targets]

    def fit(self, penalty: Penalty, settings: Settings, start: Linear | None = None) -> Fit:
        return next(self.path([penalty], settings, start))

    def path(self, penalties: Sequence[Penalty], settings: Settings, start: Linear | None = None) -> Iterator[Fit]:
        """A fit for each penalty, starting from the one before; put the strongest first."""
        theta = None if start is None else self.design.unshifted(np.column_stack([start.coef, start.intercept]), -1)
        for penalty in penalties:
            solver = self._choose(settings.solver, penalty)
            with nullcontext() if solver == "normal" and self.least_squares.is_wide else blas.one_thread():
                solutions = self._solve(penalty, replace(settings, solver=solver), theta, len(penalties) > 1)
            theta = np.vstack([solution.theta for solution in solutions])
            costs = summed_costs([each.costs for each in solutions])
            yield Fit(self._model(theta, penalty), solver, costs, all(each.has_converged for each in solutions))

    def strongest_l1(self) -> float:
        """The least L1 strength at which every coefficient is 0."""
        if isinstance(self.loss, SquaredError) and coordinates.uses_gram(self.design):
            with blas.one_thread():
                return float(np.abs(self.least_squares.gram.cross).max())
        return max(float(np.abs(each.begin(None).gradient[:, :-1]).max()) for each in self.objectives(Penalty()))

    @cached_property
    def least_squares(self) -> LeastSquares:
        return LeastSquares(self.design, self.targets)

    def _choose(self, solver: Solver, penalty: Penalty) -> Solver:
        """The solver asked for if it can take the problem; or by default, the first that can."""
        able: list[Solver] = ["proximal", "gd"]
        if penalty.is_smooth or isinstance(penalty, L1):
            able = ["cd", *able, "minibatch", "sgd"]
        if penalty.is_smooth:
            able = ["newton", "lbfgs", "bfgs", "cg", *able]
        if penalty.is_smooth and isinstance(self.loss, SquaredError):
            is_large = self.design.is_sparse and self.design.n_columns > _WIDEST_SPARSE_GRAM
            able = [*able, "lsqr", "normal"] if is_large and penalty.l2 else ["normal", "lsqr", *able]
            able = ["lsqr", *able] if is_large and not penalty.l2 else able  # it finds the shortest of many answers
        if isinstance(self.loss, Hinge) and penalty.is_smooth and penalty.l2 and not self.design.has_intercept:
            is_like_text = self.design.is_sparse and self.design.n_columns > self.design.n_rows
            able = ["dual", *able] if self.loss == SHARP_HINGE or is_like_text else [*able, "dual"]
        if solver not in ("auto", *able):
            raise InputError(f"solver={solver!r} cannot take this loss and penalty. Choose from {able}, or 'auto'.")
        return able[0] if solver == "auto" else solver

    def _solve(self, penalty: Penalty, settings: Settings, theta: Floats | None, is_path: bool) -> list[Solution]:
        if settings.solver == "normal":
            solve = self.least_squares.by_spectrum if is_path else self.least_squares.solve
            return [Solution(solve(penalty.l2), [])]
        if settings.solver == "lsqr":
            most = max(settings.stop.max_iter, 2 * min(self.design.X.shape))
            return [self.least_squares.by_lsqr(penalty.l2, most, settings.stop.tol / 100)]
        starts = [None] * len(self.targets) if theta is None else np.split(theta, len(self.targets))
        if settings.solver == "cd" and isinstance(self.loss, SquaredError) and coordinates.uses_gram(self.design):
            gram = self.least_squares.gram
            return [coordinates.solve_gram(gram, t, penalty, settings.stop, start) for t, start in enumerate(starts)]
        return [_iterate(*each, settings) for each in zip(self.objectives(penalty), starts, strict=True)]

    def _model(self, theta: Floats, penalty: Penalty) -> Linear:
        theta = self.design.unshifted(theta).copy()
        if self.loss.link == "softmax":  # adding the same to every class changes nothing, so the sums are set to 0
            free = theta if penalty.is_smooth else theta[:, -1:]
            free -= free.mean(axis=0)
        is_one_vs_rest = self.loss.link == "logit" and len(theta) > 1
        link = "softmax" if is_one_vs_rest else self.loss.link
        return Linear(np.ascontiguousarray(theta[:, :-1]), theta[:, -1].copy(), link, is_one_vs_rest)


def _iterate(objective: Objective, start: Floats | None, settings: Settings) -> Solution:
    solver, stop, loss = settings.solver, settings.stop, objective.loss
    if solver in ("gd", "minibatch", "sgd"):
        return descent.solve(objective, stop, settings.descent, start)
    costs: list[float] = []
    if solver == "dual":
        solution = dual.solve(objective, stop)
        if solution.has_converged:
            return solution
        solver, settings, costs = "newton", replace(settings, solver="newton"), solution.costs  # unscaled columns
    if isinstance(loss, Hinge) and loss.width < 1:  # a corner is approached through ever tighter curves
        start, earlier, _ = _iterate(replace(objective, loss=Hinge(4 * loss.width)), start, settings)
        costs += earlier
    ours = {"newton": newton.solve, "cd": coordinates.solve, "proximal": proximal.solve}
    solution = ours[solver](objective, stop, start) if solver in ours else library.solve(solver, objective, stop, start)
    return solution._replace(costs=costs + solution.costs)


def targets_for(numbers: Floats, n_classes: int) -> Floats:
    """Class numbers as one target of 0 or 1 for each class against the rest; or for two classes, the second alone."""
    return np.equal(np.arange(n_classes == 2, n_classes)[:, None], numbers).astype(np.float64)
