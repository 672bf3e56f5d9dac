"""Support vector machines as scikit-learn estimators."""

import math
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils._param_validation import Interval
from sklearn.utils.metaestimators import available_if

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.convergence import summed_costs
from whyfit.learners.estimator import Classifier, Estimator, Regressor
from whyfit.learners.parameters import ClassWeight, Jobs, NonNegative, Positive, Seed, parameters
from whyfit.learners.svm.fitting import Settings, fit_machine
from whyfit.learners.svm.similarity import MAX_DEGREE, Kind, Similarity, scaled_gamma
from whyfit.learners.svm.solver import Stop


@parameters
class _SupportVectors(Estimator):
    """`docs/estimators.md` describes each parameter."""

    takes_sparse: ClassVar[bool] = True

    C: Annotated[float, Interval(Real, 0, None, closed="right")] = 1.0
    kernel: Kind = "rbf"
    degree: Annotated[int, Interval(Integral, 0, MAX_DEGREE, closed="both")] = 3
    gamma: NonNegative | Literal["scale", "auto"] = "scale"
    coef0: Annotated[float, Interval(Real, None, None, closed="neither")] = 0.0
    tol: Positive = 1e-3
    cache_size: Positive = 200
    max_iter: Annotated[int, Interval(Integral, -1, None, closed="left")] = -1
    n_jobs: Jobs = None

    @property
    def coef_(self) -> Floats:
        """With the linear kernel, each function's coefficient for each column."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available with kernel='linear'.")
        coef, stops = np.zeros((len(self.intercept_), self.n_features_in_)), self.n_support_.cumsum()
        for own, functions in zip(map(slice, stops - self.n_support_, stops), self.machine_.functions, strict=True):
            coef[functions] += self.dual_coef_[:, own] @ self.support_vectors_[own]
        return coef

    def _fit(self, X: Matrix, y: Floats, n_classes: int, weight: Floats | None, **more: Any) -> Self:
        gamma = scaled_gamma(X) if self.gamma == "scale" else 1 / X.shape[1] if self.gamma == "auto" else self.gamma
        similarity = Similarity(self.kernel, float(gamma), float(self.coef0), int(self.degree))
        stop = Stop(float(self.tol), math.inf if self.max_iter < 0 else self.max_iter, self.cache_size * 2**20)
        with threads.limit(self.n_jobs):
            self.machine_, support, solutions = fit_machine(
                X, y, n_classes, Settings(similarity, self.C, stop=stop, **more), weight
            )
        model, sign = self.machine_, -1 if n_classes == 2 else 1  # of two classes, the second is the positive one
        self.support_, self.n_support_ = support.astype(np.int32), model.n_vectors.astype(np.int32)
        self.support_vectors_, self.shape_fit_ = model.vectors, X.shape
        self.dual_coef_, self.intercept_ = sign * model.coefficients, sign * model.intercepts
        self.n_iter_: Any = np.array([each.n_steps for each in solutions]) if n_classes else solutions[0].n_steps
        self.cost_history_ = summed_costs([each.costs for each in solutions])
        self.fit_status_ = int(not all(each.has_converged for each in solutions))
        if self.fit_status_:
            self._warn_unconverged(int(np.max(self.n_iter_)))
        return self

    def _decisions(self, X: Any) -> Floats:
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return self.machine_.decisions(X)


@parameters
class SVC(_SupportVectors, Classifier):
    """For each pair of classes, minimises C * sum(max(0, 1 - margin)) + |w|**2 / 2 in the kernel's space.

    >>> SVC(kernel="linear", C=10).fit([[0.0], [4.0], [9.0]], ["no", "yes", "yes"]).decision_function([[0], [3]])
    array([-1. ,  0.5])
    """

    probability: bool = False
    class_weight: ClassWeight = None
    decision_function_shape: Literal["ovr", "ovo"] = "ovr"
    break_ties: bool = False
    random_state: Seed = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on `X`, dense or sparse, and the labels `y`."""
        X, y, weight = self._training_data(X, y, sample_weight)
        numbers = self._class_numbers(y)
        weight = self._with_class_weight(y, numbers, weight)
        return self._fit(X, numbers, len(self.classes_), weight, calibrates=self.probability, seed=self._seed())

    def decision_function(self, X: Any) -> Floats:
        """The second class's score; or for more classes, each one's votes plus under a third, or each pair's score."""
        decisions = self._decisions(X)
        if len(decisions) == 1:
            return np.asarray(-decisions[0])
        return decisions.T if self.decision_function_shape == "ovo" else self._votes(decisions, True)

    def predict(self, X: Any) -> Array:
        """The class that wins most of its pairs. Near a border, it may not be the most probable."""
        decisions = self._decisions(X)
        best = decisions[0] <= 0 if len(decisions) == 1 else self._votes(decisions, self.break_ties).argmax(axis=1)
        return np.asarray(self.classes_.take(best))

    def _is_calibrated(self) -> bool:
        if not self.probability:
            raise AttributeError("predict_proba needs probability=True.")
        return True

    @available_if(_is_calibrated)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return self.machine_.predict(X)

    @available_if(_is_calibrated)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        return np.asarray(np.log(np.maximum(self.predict_proba(X), np.finfo(np.float64).tiny)))

    def _votes(self, decisions: Floats, breaks_ties: bool) -> Floats:
        votes, margins = np.empty((2, len(self.classes_), decisions.shape[1]))
        for label, functions in enumerate(self.machine_.functions):
            as_second, as_first = decisions[functions[:label]], decisions[functions[label:]]
            votes[label] = (as_first > 0).sum(axis=0) + (as_second <= 0).sum(axis=0)
            margins[label] = as_first.sum(axis=0) - as_second.sum(axis=0) if breaks_ties else 0
        return np.asarray(votes + margins / (3 * (np.abs(margins) + 1))).T


@parameters
class SVR(_SupportVectors, Regressor):
    """Minimises C * sum(max(0, abs(error) - epsilon)) + |w|**2 / 2 in the kernel's space.

    >>> SVR(kernel="linear", epsilon=1).fit([[0.0], [4.0]], [0, 6]).predict([[0], [4]])
    array([1., 5.])
    """

    epsilon: NonNegative = 0.1

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on `X`, dense or sparse, and `y`."""
        X, y, weight = self._training_data(X, y, sample_weight)
        return self._fit(X, y, 0, weight, epsilon=self.epsilon)

    def predict(self, X: Any) -> Floats:
        return np.asarray(self._decisions(X)[0])
