"""What the linear estimators share: the choice of solver, penalty paths, and statistics of a fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, cast, get_args

import numpy as np
from sklearn.base import clone

from whyfit.core import optimisers, schedules, threads
from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.errors import InputError
from whyfit.core.schedules import RateSearch, find_learning_rate
from whyfit.learners.linear import descent
from whyfit.learners.linear.descent import Descent
from whyfit.learners.linear.design import NotFinite
from whyfit.learners.linear.fitting import Fit, Problem, Settings, Solver
from whyfit.learners.linear.model import Linear
from whyfit.learners.linear.objective import Stop
from whyfit.learners.linear.penalties import L1, Penalty
from whyfit.learners.linear.scoring import Scoring
from whyfit.learners.parameters import Count, Jobs, NonNegative, Positive, Seed, parameters

OtherSolver = Literal["cholesky", "svd", "sparse_cg", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga"]

_DESCENTS = ("gd", "minibatch", "sgd")
_PATH_LENGTH = 50


@dataclass(frozen=True)
class Path:
    """`coef[i]` and `intercept[i]` are the `coef_` and `intercept_` of a fit with `alpha`, or `C`, at `values[i]`."""

    values: Floats
    coef: Floats
    intercept: Floats


@parameters
class LinearEstimator(Scoring):
    """`docs/linear.md` describes each parameter."""

    takes_sparse: ClassVar[bool] = True
    _strength_name: ClassVar[str] = "alpha"

    fit_intercept: bool = True
    solver: Solver | OtherSolver = "auto"
    max_iter: Count | None = 1000
    tol: NonNegative = 1e-4
    warm_start: bool = False
    optimizer: optimisers.Name = "plain"
    learning_rate: Positive | None = None
    schedule: schedules.Name | None = None
    batch_size: Count = 32
    n_jobs: Jobs = None
    random_state: Seed = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on `X`, dense or sparse, and `y`."""
        last = getattr(self, "model_", None) if self.warm_start else None
        with self._solving(X, y, sample_weight) as problem:
            shape = max(len(problem.targets), getattr(problem.loss, "n_classes", 1)), problem.design.n_columns
            fit = self._fit(problem, last if last is not None and last.coef.shape == shape else None)
        self.model_, self.solver_, self.cost_history_ = fit.model, fit.solver, fit.costs
        self.coef_, self.intercept_ = self._shaped(fit.model)
        self.n_iter_: Any = max(len(fit.costs) - 1, 1)
        if not fit.has_converged:
            self._warn_unconverged(self.n_iter_)
        return self

    def penalty_path(self, X: Any, y: Any, values: Sequence[float] | None = None, sample_weight: Any = None) -> Path:
        """Fit for each of `values` of the penalty's parameter; by default 50, from a strong penalty to a weak one."""
        own: Self = clone(self)
        with own._solving(X, y, sample_weight) as problem:
            chosen = own._path_values(problem) if values is None else np.array(values, np.float64)
            if chosen.ndim != 1 or not chosen.size or not np.all(chosen >= 0):
                raise InputError(f"A path needs a list of values of {self._strength_name}, none of them negative.")
            order = np.argsort(chosen if self._strength_name == "C" else -chosen)
            fits = list(problem.path([own._penalty(chosen[i], problem) for i in order], own._settings()))
        if not all(fit.has_converged for fit in fits):
            self._warn_unconverged(own._settings().stop.max_iter)
        coef, intercept = zip(*(own._shaped(fits[i].model) for i in np.argsort(order)), strict=True)
        return Path(chosen, np.array(coef), np.array(intercept))

    def find_learning_rate(self, X: Any, y: Any) -> RateSearch:
        """Try ever larger rates with this estimator's gradient descent, and suggest one."""
        if self.solver not in _DESCENTS:
            raise InputError(f"Only the solvers {_DESCENTS} have a learning rate.")
        own: Self = clone(self)
        with own._solving(X, y, None) as problem:
            objective = problem.objectives(own._own_penalty(problem))[0]
            return find_learning_rate(descent.stepper(objective, own._settings().descent), 1e-12, 1e3, 300)

    def _problem(self, X: Matrix, y: Array, weight: Floats | None) -> Problem:
        raise NotImplementedError

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        """The penalty on the mean loss that this value of `alpha`, or of `C`, stands for."""
        raise NotImplementedError

    def _shaped(self, model: Linear) -> tuple[Floats, Any]:
        """`coef_` and `intercept_`."""
        return model.coef, model.intercept

    def _own_penalty(self, problem: Problem) -> Penalty:
        return self._penalty(getattr(self, self._strength_name, 0.0), problem)

    def _fit(self, problem: Problem, start: Linear | None) -> Fit:
        return problem.fit(self._own_penalty(problem), self._settings(), start)

    @contextmanager
    def _solving(self, X: Any, y: Any, sample_weight: Any) -> Iterator[Problem]:
        """NaN in `X` shows in the first sums, which saves a pass over it."""
        X, y, weight = self._training_data(X, y, sample_weight, check_finite=False)
        try:
            with threads.limit(self.n_jobs), self._naming_columns():
                yield self._problem(X, y, weight)
        except NotFinite:
            self._refuse_non_finite(X)
            raise

    def _settings(self) -> Settings:
        """For each of scikit-learn's other solvers, ours that suits the data stands in."""
        solver = cast(Solver, "auto" if self.solver in get_args(OtherSolver) else self.solver)
        stop = Stop(self.max_iter or 1000, self.tol)
        if solver not in _DESCENTS:
            if (self.optimizer, self.learning_rate, self.schedule) != ("plain", None, None):
                raise InputError(f"optimizer, learning_rate and schedule are for the solvers {_DESCENTS}: name one.")
            return Settings(solver, stop)
        batch_size = {"gd": None, "sgd": 1}.get(solver, int(self.batch_size))
        return Settings(
            solver, stop, Descent(batch_size, self.optimizer, self.learning_rate, self.schedule, self._seed())
        )

    def _path_values(self, problem: Problem) -> Floats:
        unit = self._penalty(1.0, problem)
        if isinstance(unit, L1) and unit.strength:
            strengths = (problem.strongest_l1() or 1.0) / unit.strength * np.geomspace(1, 1e-3, _PATH_LENGTH)
        elif unit.l2:
            variance = problem.design.moments(problem.design.share[None], is_full=False).spread.mean() or 1.0
            strengths = variance / unit.l2 * np.geomspace(1e2, 1e-5, _PATH_LENGTH)
        else:
            raise InputError(f"Give the values of {self._strength_name}: only L1 and L2 penalties have default ones.")
        return np.asarray(1 / strengths if self._strength_name == "C" else strengths)

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{column}" for column in range(self.n_features_in_)]))

    def _rows_of_fit(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        """The training rows again, for statistics that hold only at the minimum of an unpenalised fit."""
        self._new_rows(X)
        own: Self = clone(self)
        with own._solving(X, y, sample_weight) as problem:
            if own._own_penalty(problem) != Penalty():
                without = "C=np.inf" if self._strength_name == "C" else "LinearRegression"
                raise InputError(
                    f"A penalty biases the coefficients, so these statistics need a fit without: {without}."
                )
            if len(problem.targets) > 1 or not np.array_equal(
                getattr(own, "classes_", []), getattr(self, "classes_", [])
            ):
                raise InputError("These statistics need the training rows, and one target or softmax over the classes.")
        return problem


def total_weight(problem: Problem) -> float:
    weight = problem.design.weight
    return float(problem.design.n_rows if weight is None else weight.sum())
