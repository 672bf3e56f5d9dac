"""What the estimators of single trees and of forests share: the rules of growth, and targets of any shape."""

import math
from dataclasses import field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Matrix
from whyfit.core.errors import InputError
from whyfit.learners.estimator import ManyTargetsClassifier, Regressor
from whyfit.learners.forests.fitting import Settings
from whyfit.learners.forests.model import Forest
from whyfit.learners.parameters import Count, Jobs, NonNegative, Seed, Several, parameters
from whyfit.learners.shapley.estimator import ExplainedTrees

Fraction = Annotated[float, Interval(RealNotInt, 0, 1, closed="right")]
MaxFeatures = Count | Fraction | Literal["sqrt", "log2"] | None
ClassCriterion = Literal["gini", "entropy", "log_loss"]
NumberCriterion = Literal["squared_error", "friedman_mse", "poisson"]

_SAME_SPLITS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


@parameters
class TreesEstimator(ExplainedTrees):
    """`docs/trees.md` describes each parameter."""

    takes_nan: ClassVar[bool] = True
    takes_sparse: ClassVar[bool] = True
    takes_many_targets: ClassVar[bool] = True
    _adds_entries: ClassVar[bool] = True

    max_depth: Count | None = None
    min_samples_split: Several | Fraction = 2
    min_samples_leaf: Count | Fraction = 1
    min_weight_fraction_leaf: Annotated[float, Interval(Real, 0, 0.5, closed="both")] = 0.0
    max_leaf_nodes: Several | None = None
    min_impurity_decrease: NonNegative = 0.0
    ccp_alpha: NonNegative = 0.0
    n_jobs: Jobs = None
    random_state: Seed = 0

    if TYPE_CHECKING:
        forest_: Forest = field(init=False)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity."""
        check_is_fitted(self)
        total = np.sum([tree.importances(self.n_features_in_) for tree in self.forest_.trees], axis=0)
        return np.asarray(total / (total.sum() or 1.0))

    def _numbers(self, y: Array, weight: Floats) -> tuple[Floats, int, Floats]:
        """The targets and the count of classes, as a `Grower` takes them, and the rows' weights."""
        raise NotImplementedError

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Floats, int, Floats]:
        X, y, weight = self._training_data(X, y, sample_weight)
        y = y.reshape(len(y), -1)
        self.n_outputs_: int = y.shape[1]
        return X, *self._numbers(y, np.ones(len(y)) if weight is None else weight)

    def _settings(self, X: Matrix, is_random: bool, is_exact: bool) -> Settings:
        n_rows, n_columns = X.shape

        def rows(limit: float) -> int:
            return math.ceil(limit * (1 if isinstance(limit, Integral) else int(n_rows)))

        named = {None: n_columns, "sqrt": math.isqrt(n_columns), "log2": n_columns.bit_length() - 1}
        drawn = named.get(self.max_features, self.max_features)
        drawn = min(max(int(drawn if isinstance(drawn, Integral) else drawn * n_columns), 1), n_columns)
        return Settings(
            _SAME_SPLITS.get(self.criterion, self.criterion),  # type: ignore[arg-type]
            drawn,
            is_random,
            is_exact,
            self.max_depth,
            self.max_leaf_nodes,
            rows(self.min_samples_split),
            rows(self.min_samples_leaf),
            float(self.min_weight_fraction_leaf),
            float(self.min_impurity_decrease),
            float(self.ccp_alpha),
        )

    def _trees(self) -> Forest:
        return self.forest_

    def _means(self, X: Any) -> Floats:
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return self.forest_.predict(X)

    def _leaves(self, X: Any) -> Ints:
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return self.forest_.leaves(X)


@parameters
class TreesClassifier(TreesEstimator, ManyTargetsClassifier):
    criterion: ClassCriterion = "gini"
    class_weight: Annotated[Any, dict, list, StrOptions({"balanced"}), None] = None

    def _shares(self, X: Any) -> Floats:
        return self._means(X)

    def _numbers(self, y: Array, weight: Floats) -> tuple[Floats, int, Floats]:
        numbers = self._numbers_by_target(y)
        if isinstance(self.class_weight, list) or (len(numbers) > 1 and self.class_weight == "balanced"):
            weight = weight * compute_sample_weight(self.class_weight, y)
        elif len(numbers) > 1 and isinstance(self.class_weight, dict):
            raise InputError("With several targets, class_weight is a list with a dict for each.")
        elif self.class_weight != "balanced_subsample":
            weight = np.asarray(self._with_class_weight(y[:, 0], numbers[0], weight))
        return numbers, int(np.sum(self.n_classes_)), weight


@parameters
class TreesRegressor(TreesEstimator, Regressor):
    criterion: NumberCriterion = "squared_error"

    def predict(self, X: Any) -> Floats:
        """The leaf's mean, with a column for each of several targets; in a forest, the mean of those."""
        return self._means(X)

    def _numbers(self, y: Array, weight: Floats) -> tuple[Floats, int, Floats]:
        return np.ascontiguousarray(y.T), 0, weight
