"""What the perceptron classifier and regressor share: the parameters, the fitting and the fitted attributes."""

from collections.abc import Sequence
from dataclasses import field, replace
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils._param_validation import Options
from sklearn.utils.validation import check_is_fitted

from whyfit.core import optimisers, schedules, threads
from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.errors import InputError
from whyfit.data.splits import hold_out
from whyfit.learners.estimator import Estimator
from whyfit.learners.network.activations import Activation
from whyfit.learners.network.architecture import Initialization, Parts
from whyfit.learners.network.perceptron import Perceptron
from whyfit.learners.network.problem import Problem
from whyfit.learners.network.settings import Settings
from whyfit.learners.network.training import Trainer
from whyfit.learners.parameters import (
    BelowOne,
    Count,
    Jobs,
    NonNegative,
    Positive,
    Seed,
    Values,
    ZeroToOne,
    parameters,
)

_TELLING_ROWS = 200
_OUT_ACTIVATIONS = {"identity": "identity", "log": "exp", "logit": "logistic", "softmax": "softmax"}


@parameters
class MultilayerPerceptron(Estimator):
    """`docs/networks.md` describes each parameter."""

    takes_sparse: ClassVar[bool] = True
    takes_many_targets: ClassVar[bool] = True
    _adds_entries: ClassVar[bool] = True

    hidden_layer_sizes: Values | Count = field(default=(100,), kw_only=False)
    activation: Activation | Literal["sigmoid"] = field(default="relu", kw_only=False)
    initialization: Initialization = "auto"
    solver: optimisers.Name | Literal["sgd", "lbfgs"] = "adam"
    alpha: NonNegative = 1e-4
    dropout: BelowOne = 0.0
    rescale: bool = True
    batch_size: Count | Literal["auto"] = "auto"
    learning_rate: schedules.Name | Literal["invscaling", "adaptive"] = "constant"
    learning_rate_init: Positive = 1e-3
    power_t: NonNegative = 0.5
    max_iter: Count = 200
    shuffle: bool = True
    tol: NonNegative = 1e-4
    verbose: Annotated[int, "verbose"] = False
    warm_start: bool = False
    momentum: ZeroToOne = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    stop_on: Literal["score", "loss"] = "score"
    validation_fraction: BelowOne = 0.1
    beta_1: BelowOne = 0.9
    beta_2: BelowOne = 0.999
    epsilon: Positive = 1e-8
    n_iter_no_change: Count | Annotated[float, Options(Real, {np.inf})] = 10
    max_fun: Count = 15_000
    n_jobs: Jobs = None
    random_state: Seed = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train until the cost settles or `max_iter` is reached; with `warm_start`, from the last fit's weights."""
        if not self.warm_start:
            self.__dict__.pop("_trainer", None)
        if not self._train(X, y, sample_weight, is_piece=False):
            self._warn_unconverged(self.n_iter_)
        return self

    def find_learning_rate(self, X: Any, y: Any, sample_weight: Any = None) -> schedules.RateSearch:
        """Train a throwaway copy at growing rates. The result's `suggested` is a value for `learning_rate_init`."""
        if self.solver == "lbfgs":
            raise InputError("solver='lbfgs' finds its own step sizes, and has no learning rate.")
        with threads.limit(self.n_jobs):
            trainer, problem, settings = clone(self)._prepare(X, y, sample_weight)
            search: schedules.RateSearch = trainer.search_rate(problem, settings)
        return search

    def check_gradient(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The relative distance of backpropagation from finite differences, at the first weights: under 1e-6."""
        trainer, problem, settings = clone(self).set_params(solver="lbfgs")._prepare(X, y, sample_weight)
        return float(trainer.gradient_error(problem, settings))

    def __sklearn_is_fitted__(self) -> bool:
        return "_trainer" in vars(self)

    @property
    def perceptron_(self) -> Perceptron:
        """The fitted model, which needs no scikit-learn."""
        check_is_fitted(self)
        return self._trainer.model

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's `(n_inputs, n_units)` weights. Changing or setting them changes the model."""
        return self._parts(self.perceptron_.parameters).weights

    @coefs_.setter
    def coefs_(self, arrays: Sequence[Any]) -> None:
        self._replace_parameters(arrays, self.intercepts_)

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases, likewise."""
        return self._parts(self.perceptron_.parameters).biases

    @intercepts_.setter
    def intercepts_(self, arrays: Sequence[Any]) -> None:
        self._replace_parameters(self.coefs_, arrays)

    def _has_steps(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit needs a solver that steps by batches, which 'lbfgs' does not.")
        return True

    def _numbers(self, y: Array, classes: Any) -> tuple[Floats, int]:
        """The target as `Trainer` takes it, and the number of classes."""
        raise NotImplementedError

    def _matrix(self, X: Any, reset: bool, check_finite: bool = True) -> Matrix:
        return super()._matrix(X, reset and "_trainer" not in vars(self), check_finite)

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, classes: Any = None, holds_out: bool = False, is_piece: bool = False
    ) -> tuple[Trainer, Problem, Settings]:
        X, y, weight = self._training_data(X, y, sample_weight)
        settings, (numbers, n_classes) = self._settings(), self._numbers(y, classes)
        is_telling = not is_piece or len(y) >= _TELLING_ROWS  # a few first rows say too little about the scale of all
        first_settings = replace(settings, rescale=settings.rescale and is_telling)
        trainer = vars(self).get("_trainer") or Trainer(X, numbers, n_classes, first_settings, weight)
        architecture = trainer.model.architecture
        if (architecture.widths[:-1], architecture.activation) != (settings.hidden, settings.activation):
            raise InputError("The layers have changed since the fit was begun. Call fit with warm_start=False.")
        validation = None
        if holds_out:
            strata = numbers if n_classes and numbers.ndim == 1 else None
            validation = hold_out(len(y), self.validation_fraction, settings.seed, strata)
        return trainer, trainer.problem(X, numbers, settings, weight, validation), settings

    def _train(self, X: Any, y: Any, sample_weight: Any, is_piece: bool, classes: Any = None) -> bool:
        """Returns whether the cost settled."""
        if is_piece and self.early_stopping:
            raise InputError("partial_fit does not support early_stopping=True.")
        holds_out = bool(self.early_stopping) and self.solver != "lbfgs"
        self._validate_params()
        with threads.limit(self.n_jobs), self._naming_columns():
            trainer, problem, settings = self._prepare(X, y, sample_weight, classes, holds_out, is_piece)
            n_before = len(trainer.costs)

            def report() -> None:
                if self.verbose:
                    print(f"Iteration {len(trainer.costs)}, loss = {trainer.costs[-1]:.8f}")

            has_converged = trainer.train(problem, settings, is_piece, report)
        n_rows_before = self.t_ if "_trainer" in vars(self) else 0
        self._trainer: Trainer = trainer
        self.n_iter_ = len(trainer.costs) - n_before
        self.t_: int = n_rows_before + self.n_iter_ * len(problem.training)
        self._describe(trainer, holds_out)
        return has_converged

    def _describe(self, trainer: Trainer, holds_out: bool) -> None:
        model = trainer.model
        self.n_layers_, self.n_outputs_ = len(model.architecture.widths) + 1, model.architecture.widths[-1]
        self.out_activation_ = _OUT_ACTIVATIONS[model.link]
        self.cost_history_, self.validation_loss_ = model.cost_history, model.validation_loss
        self.loss_curve_, self.loss_ = list(trainer.costs), trainer.costs[-1]
        self.best_loss_ = None if holds_out else float(model.cost_history.min())
        self.validation_scores_ = list(trainer.validation_scores) if holds_out else None
        self.best_validation_score_ = max(trainer.validation_scores) if holds_out else None

    def _settings(self) -> Settings:
        hidden = np.atleast_1d(self.hidden_layer_sizes).tolist()
        if not all(isinstance(width, Integral) and int(width) > 0 for width in hidden):
            raise InputError(f"hidden_layer_sizes must be > 0 and whole, got {self.hidden_layer_sizes!r}.")
        is_for_sgd_only = self.solver == "adam" and self.learning_rate in ("invscaling", "adaptive")
        return Settings(
            hidden=tuple(hidden),
            activation="logistic" if self.activation == "sigmoid" else self.activation,
            initialization=self.initialization,
            rescale=self.rescale,
            l2_strength=0.0 if self.solver == "adamw" else float(self.alpha),
            decay=self.alpha if self.solver == "adamw" else 0.0,
            dropout=self.dropout,
            optimiser=self._optimiser(),
            rate=float(self.learning_rate_init),
            schedule="constant" if is_for_sgd_only else self.learning_rate,
            power=float(self.power_t),
            batch_rows=200 if self.batch_size == "auto" else int(self.batch_size),
            shuffle=self.shuffle,
            n_epochs=int(self.max_iter),
            max_evaluations=int(self.max_fun),
            tolerance=self.tol,
            patience=self.n_iter_no_change,
            stop_on=self.stop_on,
            seed=self._seed(),
        )

    def _optimiser(self) -> optimisers.Optimiser | None:
        name = ("nesterov" if self.nesterovs_momentum else "momentum") if self.solver == "sgd" else self.solver
        if name == "lbfgs":
            return None
        momentum = self.beta_1 if name in ("adam", "adamw") else self.momentum
        return optimisers.Optimiser.named(name, momentum, self.beta_2, self.epsilon)

    def _parts(self, flat: Floats) -> Parts:
        return self.perceptron_.architecture.split(flat)

    def _replace_parameters(self, weights: Sequence[Any], biases: Sequence[Any]) -> None:
        shapes = [array.shape for array in (*self.coefs_, *self.intercepts_)]
        if [np.shape(array) for array in (*weights, *biases)] != shapes:
            raise InputError(f"coefs_ and intercepts_ must keep the shapes {shapes}.")
        flat = np.concatenate([np.ravel(array) for array in (*weights, *biases)], dtype=np.float64)
        self._trainer.model = replace(self.perceptron_, parameters=flat)

    def _predictions(self, X: Any) -> Floats:
        model = self.perceptron_
        with threads.limit(self.n_jobs):
            return model.predict(self._new_rows(X))
