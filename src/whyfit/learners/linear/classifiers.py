"""Linear classifiers as scikit-learn estimators."""

from dataclasses import field
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval

from whyfit.core import losses
from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.errors import InputError
from whyfit.learners.linear import penalties
from whyfit.learners.linear.estimator import LinearEstimator, total_weight
from whyfit.learners.linear.fitting import SHARP_HINGE, Problem, targets_for
from whyfit.learners.linear.model import Linear, from_scores
from whyfit.learners.linear.penalties import Penalty
from whyfit.learners.linear.scoring import ScoringClassifier
from whyfit.learners.parameters import ClassWeight, Count, Positive, ZeroToOne, parameters

if TYPE_CHECKING:
    import polars as pl


@parameters
class _LinearClassifier(LinearEstimator, ScoringClassifier):
    _strength_name: ClassVar[str] = "C"

    penalty: penalties.Name | Literal["auto"] | None = field(default="auto", kw_only=False)
    C: Annotated[float, Interval(Real, 0, None, closed="right")] = 1.0
    l1_ratio: ZeroToOne | None = 0.0
    n_nonzero_coefs: Count | None = None
    class_weight: ClassWeight = None

    def _penalty(self, value: float, problem: Problem) -> Penalty:
        name: Any = "elasticnet" if self.penalty == "auto" else self.penalty
        strength = 1 / max(value * total_weight(problem), 1e-100)
        return penalties.named(name, strength, self.l1_ratio or 0.0, self.n_nonzero_coefs)

    def _numbers_and_weight(self, y: Array, weight: Floats | None) -> tuple[Floats, Floats | None]:
        numbers = self._class_numbers(y)
        weight = self._with_class_weight(y, numbers, weight)
        if weight is not None and np.ptp(numbers[weight > 0]) == 0:
            raise InputError("Only one class has rows with any weight: there is nothing to tell apart.")
        return numbers, weight


@parameters
class LogisticRegression(_LinearClassifier):
    """Minimises C * sum(log loss) + sum(coef**2) / 2, or another penalty; softmax for more than two classes.

    >>> model = LogisticRegression(C=np.inf).fit([[0]] * 2 + [[1]] * 4, ["no", "yes", "no", "yes", "yes", "yes"])
    >>> np.exp(model.coef_).round(4)  # the odds go from 1:1 to 3:1
    array([[3.]])
    """

    multi_class: Literal["auto", "multinomial", "ovr"] = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on `X`, dense or sparse, and the labels `y`."""
        super().fit(X, y, sample_weight)
        self.n_iter_ = np.array([self.n_iter_])
        return self

    def _problem(self, X: Matrix, y: Array, weight: Floats | None) -> Problem:
        numbers, weight = self._numbers_and_weight(y, weight)
        n_classes = len(self.classes_)
        if self.multi_class == "ovr":
            return Problem(X, targets_for(numbers, n_classes), losses.Logistic(), weight, self.fit_intercept)
        return Problem(X, numbers, losses.for_classes(n_classes), weight, self.fit_intercept)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        raw = self._raw(X)
        return from_scores(self.model_.link, self.model_.is_one_vs_rest, raw)

    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(np.maximum(self.predict_proba(X), np.finfo(np.float64).tiny))

    def inference(
        self, X: Any, y: Any, sample_weight: Any = None, *, robust: bool = False, level: float = 0.95
    ) -> "pl.DataFrame":
        """From the training rows, each coefficient's standard error, z statistic, p-value, interval and odds ratio.

        Each class is set against the first. It needs `C=np.inf`; `robust` gives sandwich errors.
        """
        from whyfit.learners.linear.inference import coefficient_table

        problem, classes = self._rows_of_fit(X, y, sample_weight), [str(label) for label in self.classes_]
        return coefficient_table(problem.design, problem.targets[0], self.model_, self._names(), classes, robust, level)


@parameters
class LinearSVC(_LinearClassifier):
    """Minimises C * sum(max(0, 1 - margin)**2) + sum(coef**2) / 2, for each class against the rest.

    As in scikit-learn, the intercept is a column of `intercept_scaling`, and is penalised like the others.

    >>> LinearSVC(C=0.25).fit([[-1.0], [1.0]], ["no", "yes"]).coef_
    array([[0.5]])
    """

    loss: Literal["squared_hinge", "hinge"] = field(default="squared_hinge", kw_only=False)
    intercept_scaling: Positive = 1.0
    dual: bool | Literal["auto"] = "auto"  # either way, the minimum is the same

    def _problem(self, X: Matrix, y: Array, weight: Floats | None) -> Problem:
        numbers, weight = self._numbers_and_weight(y, weight)
        if self.fit_intercept:
            constant = np.full((len(y), 1), self.intercept_scaling, X.dtype)
            X = np.hstack([X, constant]) if isinstance(X, np.ndarray) else _with_column(X, constant[0])
        loss = losses.Hinge.squared() if self.loss == "squared_hinge" else SHARP_HINGE
        targets = targets_for(numbers, len(self.classes_))
        return Problem(X, targets, loss, weight, has_intercept=False)

    def _shaped(self, model: Linear) -> tuple[Floats, Any]:
        if not self.fit_intercept:
            return model.coef, model.intercept
        return model.coef[:, :-1].copy(), model.coef[:, -1] * self.intercept_scaling


def _with_column(X: Matrix, value: Array) -> Matrix:
    """`sparse.hstack` would take longer than a small fit."""
    ends, n_entries = X.indptr[1:], X.indptr[-1]
    data, indices = np.insert(X.data[:n_entries], ends, value), np.insert(X.indices[:n_entries], ends, X.shape[1])
    return sparse.csr_array((data, indices, X.indptr + np.arange(len(X.indptr))), (X.shape[0], X.shape[1] + 1))
