"""Fitting a perceptron, at once or a piece at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from whyfit.core import losses
from whyfit.core.arrays import Floats, Ints, Matrix
from whyfit.core.convergence import Diverged, check_cost
from whyfit.core.errors import InputError
from whyfit.core.moments import checked_groups
from whyfit.core.schedules import RateSearch
from whyfit.learners.network import solvers
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.network import Network, gradient_error
from whyfit.learners.network.perceptron import Perceptron
from whyfit.learners.network.problem import Problem
from whyfit.learners.network.scaling import Scaling, taking_in
from whyfit.learners.network.settings import Settings

_SMALL_TABLE = 200  # rows; float64 then costs little, and a weight equals repeated rows to many digits
_N_CHECKED_ROWS = 100


def fit_perceptron(
    X: Matrix,
    y: Floats,
    n_classes: int,
    settings: Settings,
    weight: Floats | None = None,
    validation: Ints | None = None,
    on_epoch: Callable[[], object] = lambda: None,
) -> Perceptron:
    """Train on the rows that are not in `validation`, and keep the epoch that is best on those.

    `n_classes` is 0 for a regression. `y` may have a column for each of several numbers, or labels of 0 and 1.
    """
    trainer = Trainer(X, y, n_classes, settings, weight)
    trainer.train(trainer.problem(X, y, settings, weight, validation), settings, on_epoch=on_epoch)
    return trainer.model


class Trainer:
    """A fit that can go on. The first rows that it sees settle the scaling and the precision; it keeps none."""

    def __init__(self, X: Matrix, y: Floats, n_classes: int, settings: Settings, weight: Floats | None = None) -> None:
        self.n_classes = n_classes
        y, weight = self._checked(X, y, weight)
        self.loss = losses.for_classes(n_classes) if n_classes else losses.for_numbers(settings.loss, y)
        n_outputs = n_classes if n_classes > 2 else y.shape[1]
        architecture = Architecture(X.shape[1], (*settings.hidden, n_outputs), settings.activation)

        self.columns, self.targets = Scaling.of_columns(X, weight), Scaling.none(1)
        if self.loss.link == "identity":
            self.targets = Scaling.of_targets(y, weight)
        is_extreme = not (self.columns.is_idle and self.targets.is_idle)
        self.dtype: Any = np.float32 if len(y) > _SMALL_TABLE or settings.is_single else np.float64
        if is_extreme and not settings.rescale:
            self.columns, self.targets, self.dtype = Scaling.none(X.shape[1]), Scaling.none(1), np.float64

        self.random = np.random.default_rng(settings.seed)
        self.progress: solvers.Progress | None = None
        self.costs: list[float] = []
        self.validation_losses: list[float] = []
        self.validation_scores: list[float] = []
        self._publish(architecture, architecture.initial_parameters(settings.initialization, settings.seed))

    def problem(
        self, X: Matrix, y: Floats, settings: Settings, weight: Floats | None = None, validation: Ints | None = None
    ) -> Problem:
        """Rows made ready for this model."""
        y, weight = self._checked(X, y, weight)
        architecture = self.model.architecture
        n_targets = 1 if self.n_classes > 2 else architecture.widths[-1]
        if (X.shape[1], y.shape[1]) != (architecture.n_columns, n_targets):
            raise InputError(f"The model was begun with {architecture.n_columns} columns and {n_targets} in y.")
        if self.loss.link == "log":
            losses.for_numbers("poisson", y.ravel())  # refuses negative counts

        is_training = weight > 0
        if validation is not None:
            validation = validation[is_training[validation]]
            is_training[validation] = False
            if not len(validation) or not is_training.any():
                raise InputError("All training rows or all validation rows have a weight of zero.")
        mean_weight = float(weight[is_training].mean())
        return Problem(
            self.columns.apply(X, np.float64 if settings.optimiser is None else self.dtype),
            (y - self.targets.shift) / self.targets.scale,
            weight / mean_weight,
            np.flatnonzero(is_training),
            validation,
            self.loss,
            float(settings.label_smoothing if self.n_classes else 0),
            settings.l2_strength / mean_weight,
        )

    def train(
        self,
        problem: Problem,
        settings: Settings,
        is_piece: bool = False,
        on_epoch: Callable[[], object] = lambda: None,
    ) -> bool:
        """Go on from the present parameters, and say whether the cost settled.

        A piece is one more epoch of the last descent; otherwise the optimiser and the schedule start afresh.
        """
        network = self._network(problem)
        with solvers.blas_threads(network, settings):
            if settings.optimiser is None:
                has_converged = self._run_lbfgs(network, problem, settings)
            else:
                progress, self.progress = self.progress, None  # an error leaves no spoilt running means behind
                if progress is None or not is_piece or progress.m.dtype != network.dtype:
                    progress = solvers.Progress(np.zeros_like(network.parameters), np.zeros_like(network.parameters))
                n_epochs = 1 if is_piece else settings.n_epochs
                has_converged = self._run_epochs(network, problem, settings, progress, n_epochs, on_epoch)
                self.progress = progress
        self._publish(network.architecture, network.parameters)
        return has_converged

    def search_rate(self, problem: Problem, settings: Settings) -> RateSearch:
        """The loss as the rate grows. The model is left as it is."""
        network = self._network(problem)
        with solvers.blas_threads(network, settings):
            search = solvers.search_rate(network, problem, settings)
        return RateSearch(search.rates, search.costs * self._cost_unit, search.suggested)

    def gradient_error(self, problem: Problem, settings: Settings) -> float:
        """Backpropagation against finite differences of the cost on the first rows of a float64 problem."""
        network, rows = self._network(problem), problem.training[:_N_CHECKED_ROWS]

        def evaluate() -> tuple[float, Floats]:
            return problem.cost_and_gradient(network, rows, float(settings.dropout))

        return gradient_error(network, lambda: evaluate()[0], evaluate()[1])

    def _run_lbfgs(self, network: Network, problem: Problem, settings: Settings) -> bool:
        if settings.dropout or problem.validation is not None:
            raise InputError("L-BFGS follows one fixed cost to its end, so it takes no dropout or early stopping.")
        costs, has_converged = solvers.run_lbfgs(network, problem, settings)
        if not np.isfinite(costs[-1]):
            raise InputError("The cost overflowed before L-BFGS could lower it. Scale the columns.")
        self.costs += [cost * self._cost_unit for cost in costs]
        return has_converged

    def _run_epochs(
        self,
        network: Network,
        problem: Problem,
        settings: Settings,
        progress: solvers.Progress,
        n_epochs: int,
        on_epoch: Callable[[], object],
    ) -> bool:
        plausible, best, has_converged = problem.plausible_cost(), network.parameters, False
        for _ in range(n_epochs):
            rows = self.random.permutation(problem.training) if settings.shuffle else problem.training
            rates = solvers.epoch_rates(settings, progress, len(rows))
            watched = cost = solvers.take_steps(network, problem, settings, progress, rows, rates)
            check_cost(cost, plausible, settings.rate, problem.X)
            progress.n_epochs += 1
            self.costs.append(cost * self._cost_unit)
            if problem.validation is not None:
                loss, score = problem.loss_and_score(network, problem.validation)
                self.validation_losses.append(loss * self._cost_unit)
                self.validation_scores.append(score)
                watched = loss if settings.stop_on == "loss" else -score
                best = network.parameters.copy() if watched < progress.best else best
            on_epoch()
            if has_converged := progress.has_stalled(watched, settings):
                break
        network.parameters[:] = best
        if not np.isfinite(network.parameters).all():  # no cost has followed the last step
            raise Diverged(settings.rate, None, 0.0)
        return has_converged

    @property
    def _cost_unit(self) -> float:
        return float(self.targets.scale[0] ** 2)

    def _network(self, problem: Problem) -> Network:
        architecture = self.model.architecture
        parameters = taking_in(architecture, self.model.parameters, self.columns.inverse(), self.targets.inverse())
        return Network(architecture, parameters, problem.X.dtype)

    def _publish(self, architecture: Architecture, parameters: Floats) -> None:
        parameters = taking_in(architecture, parameters, self.columns, self.targets)
        histories = np.array(self.costs, np.float64), np.array(self.validation_losses, np.float64)
        self.model = Perceptron(architecture, parameters, self.loss.link, *histories)

    def _checked(self, X: Matrix, y: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
        """`y` with a column for each target, and a weight for each row."""
        y = np.asarray(y, np.float64).reshape(len(y), -1)
        weight = checked_groups(X.shape[0], np.zeros(len(y), np.int8), 1, weight)[1]
        is_sound = 0 <= y.min() <= y.max() < self.n_classes if self.n_classes else np.isfinite(y).all()
        if not is_sound or self.n_classes == 1 or (self.n_classes > 2 and y.shape[1] > 1):
            raise InputError("y needs finite numbers, one column of class numbers, or columns of 0 and 1.")
        return y, weight
