"""Linear regression as scikit-learn estimators."""

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from whyfit.core import losses
from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.errors import InputError
from whyfit.learners.estimator import Regressor
from whyfit.learners.linear import penalties
from whyfit.learners.linear.design import Design
from whyfit.learners.linear.estimator import LinearEstimator, total_weight
from whyfit.learners.linear.fitting import Fit, Problem, Settings
from whyfit.learners.linear.model import Linear
from whyfit.learners.linear.penalties import Penalty, elastic_net
from whyfit.learners.linear.robust import fit_huber
from whyfit.learners.parameters import Count, NonNegative, Positive, ZeroToOne, parameters

if TYPE_CHECKING:
    import polars as pl


class _LinearRegressor(LinearEstimator, Regressor):
    def _problem(self, X: Matrix, y: Array, weight: Floats | None) -> Problem:
        self._is_one_target = y.ndim == 1 or (y.shape[1] == 1 and not isinstance(self, LinearRegression))
        return Problem(X, y.T, self._loss(y if weight is None else y[weight > 0]), weight, self.fit_intercept)

    def _loss(self, y: Floats) -> losses.Loss:
        return losses.SquaredError()

    def _shaped(self, model: Linear) -> tuple[Floats, Any]:
        return (model.coef[0], model.intercept[0]) if self._is_one_target else (model.coef, model.intercept)

    def predict(self, X: Any) -> Floats:
        """The predicted number, or a row of them if `y` had several columns."""
        raw = self._raw(X)
        return losses.from_raw(self.model_.link, raw) if np.ndim(self.coef_) == 1 else raw.T


@parameters
class _LeastSquares(_LinearRegressor):
    takes_many_targets: ClassVar[bool] = True

    positive: bool = False


@parameters
class LinearRegression(_LeastSquares):
    """Minimises mean((y - X @ coef - intercept)**2) / 2. Of equally good coefficients, it takes the shortest.

    >>> model = LinearRegression().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> model.coef_.round(9), float(model.intercept_.round(9))
    (array([2.]), 1.0)
    """

    tol: NonNegative = 1e-6

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        return elastic_net(0.0, 0.0, self.positive)

    def inference(
        self, X: Any, y: Any, sample_weight: Any = None, *, robust: bool = False, level: float = 0.95
    ) -> "pl.DataFrame":
        """From the training rows, each coefficient's standard error, t statistic, p-value and interval.

        `robust` allows for errors of unequal variance (HC1). A coefficient that collinear columns leave open gets NaN.
        """
        from whyfit.learners.linear.inference import coefficient_table

        problem = self._rows_of_fit(X, y, sample_weight)
        return coefficient_table(problem.design, problem.targets[0], self.model_, self._names(), (), robust, level)

    def check_residuals(self, X: Any, y: Any) -> "pl.DataFrame":
        """Test the training rows, in their order, for each assumption that `inference` makes."""
        from whyfit.learners.linear.residuals import residual_checks

        problem = self._rows_of_fit(X, y, None)
        design = Design(problem.design.X, None, has_intercept=True)
        return residual_checks(design, problem.targets[0], self.model_.predict(design.X), self._names())


@parameters
class Ridge(_LeastSquares):
    """Minimises sum((y - X @ coef - intercept)**2) + alpha * sum(coef**2).

    >>> Ridge(alpha=2.0).fit([[1.0], [-1.0]], [2.0, -2.0]).coef_
    array([1.])
    """

    alpha: NonNegative = field(default=1.0, kw_only=False)

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        return elastic_net(value / total_weight(problem), 0.0, self.positive)

    def _settings(self) -> Settings:
        """To scikit-learn, "lbfgs" is the solver for positive coefficients."""
        settings = super()._settings()
        return replace(settings, solver="auto") if self.positive and self.solver == "lbfgs" else settings


@parameters
class Lasso(_LeastSquares):
    """Minimises mean((y - X @ coef - intercept)**2) / 2 + alpha * sum(abs(coef)).

    >>> Lasso(alpha=0.5).fit([[1.0], [-1.0]], [2.0, -2.0]).coef_
    array([1.5])
    """

    alpha: NonNegative = field(default=1.0, kw_only=False)

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        return elastic_net(value, 1.0, self.positive)


@parameters
class ElasticNet(_LeastSquares):
    """The lasso's cost, with the penalty alpha * (l1_ratio * sum(abs(coef)) + (1 - l1_ratio) * sum(coef**2) / 2).

    >>> ElasticNet(alpha=1.0, l1_ratio=0.5).fit([[1.0], [-1.0]], [2.0, -2.0]).coef_
    array([1.])
    """

    alpha: NonNegative = field(default=1.0, kw_only=False)
    l1_ratio: ZeroToOne = 0.5

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        return elastic_net(value, self.l1_ratio, self.positive)


@parameters
class PenalizedRegression(_LinearRegressor):
    """Minimises mean(loss) + alpha * penalty, for any pair of them.

    Huber and log-cosh turn linear at an error of `delta`, by default a robust standard deviation of `y`.

    >>> X, y = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]], [4.0, 2.0, -2.0, -4.0]
    >>> PenalizedRegression(0.0, penalty="l0", n_nonzero_coefs=1).fit(X, y).coef_
    array([3., 0.])
    """

    alpha: NonNegative = field(default=1e-4, kw_only=False)
    loss: Literal["squared_error", "huber", "log_cosh", "poisson"] = "squared_error"
    delta: Positive | None = None
    penalty: penalties.Name | None = "l2"
    l1_ratio: ZeroToOne = 0.5
    n_nonzero_coefs: Count | None = None

    def _loss(self, y: Floats) -> losses.Loss:
        return losses.for_numbers(self.loss, y, self.delta)

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        return penalties.named(self.penalty, value, self.l1_ratio, self.n_nonzero_coefs)


@parameters
class HuberRegressor(_LinearRegressor):
    """Squared error for rows within `epsilon * scale_` of the fit, and absolute error for the `outliers_` beyond.

    It minimises sum(scale + 2 * huber(error, epsilon * scale) / scale) + alpha * sum(coef**2), over the scale too.

    >>> HuberRegressor().fit([[x] for x in range(9)], [0, 1, 2, 3, 99, 5, 6, 7, 8]).coef_.round(3)
    array([1.])
    """

    epsilon: Positive = 1.35
    alpha: NonNegative = 1e-4

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        raise InputError("HuberRegressor moves its scale with the fit. Use PenalizedRegression(loss='huber') for this.")

    def _fit(self, problem: Problem, start: Linear | None) -> Fit:
        if self.epsilon < 1:
            raise InputError(f"epsilon must be at least 1, not {self.epsilon}.")
        fit, self.scale_ = fit_huber(problem, self.epsilon, self.alpha / total_weight(problem), self._settings(), start)
        self.outliers_ = np.abs(fit.model.predict(problem.design.X) - problem.targets[0]) > self.epsilon * self.scale_
        return fit
