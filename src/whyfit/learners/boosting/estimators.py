"""Gradient boosting as scikit-learn estimators."""

from collections.abc import Iterator, Mapping
from dataclasses import field
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from whyfit.core import losses, threads
from whyfit.core.arrays import Array, Floats, Ints, Mask, Matrix
from whyfit.core.errors import InputError, listing, unknown
from whyfit.data.splits import hold_out
from whyfit.learners import frames
from whyfit.learners.boosting.booster import Booster, Settings, fit_booster
from whyfit.learners.estimator import Classifier, Regressor
from whyfit.learners.parameters import (
    BelowOne,
    ClassWeight,
    Count,
    Jobs,
    NonNegative,
    Positive,
    ProperShare,
    Seed,
    Several,
    Share,
    Values,
    parameters,
)
from whyfit.learners.shapley.estimator import ExplainedTrees
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules


@parameters
class _Boosting(ExplainedTrees):
    """What the classifier and the regressor share. `docs/boosting.md` describes each parameter."""

    takes_nan: ClassVar[bool] = True

    n_estimators: Count = field(default=100, kw_only=False)
    learning_rate: Positive = 0.1
    max_leaf_nodes: Several | None = 31
    max_depth: Count | None = None
    min_samples_leaf: Count = 20
    l1_regularization: NonNegative = 0.0
    l2_regularization: NonNegative = 0.0
    subsample: Share = 1.0
    colsample_bytree: Share = 1.0
    monotonic_cst: Values | dict[Any, int] | None = None
    categorical_features: Values | Literal["from_dtype"] | None = "from_dtype"
    early_stopping: bool = False
    validation_fraction: ProperShare = 0.1
    n_iter_no_change: Count = 10
    tol: BelowOne = 1e-7
    n_jobs: Jobs = None
    random_state: Seed = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Fit on `X` and `y`. With `early_stopping`, `X_val` and `y_val` replace the rows it would hold out."""
        self._levels = frames.find_levels(X) if frames.is_frame(X) else {}
        X, y, weight = self._training_data(X, y, sample_weight)
        seed = self._seed()

        validation = None
        if X_val is not None or y_val is not None:
            X, y, weight, validation = self._append_validation(X, y, weight, X_val, y_val)
        target, weight, loss = self._objective(y, weight)
        if self.early_stopping and validation is None:
            strata = target if isinstance(self, Classifier) else None
            validation = hold_out(len(y), self.validation_fraction, seed, strata)

        self.is_categorical_ = self._category_mask()
        settings = Settings(self.n_estimators, self._rules(loss), self.n_iter_no_change, self.tol, seed)
        with threads.limit(self.n_jobs):
            table = bin_table(X, self.is_categorical_, _rows_to_learn_from(len(y), weight, validation))
            self.booster_ = fit_booster(table, target, loss, settings, weight, validation)
        self.n_estimators_ = self.booster_.n_rounds
        self.validation_loss_ = self.booster_.validation_loss
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in training loss."""
        check_is_fitted(self)
        gains = self.booster_.gain_by_column()
        return np.asarray(gains / (gains.sum() or 1.0))

    def _objective(self, y: Array, weight: Floats | None) -> tuple[Floats, Floats | None, losses.Loss]:
        raise NotImplementedError

    def _trees(self) -> Booster:
        return self.booster_

    def _raw(self, X: Any) -> Floats:
        X = self._new_rows(X)
        with threads.limit(self.n_jobs):
            return self.booster_.raw(X)

    def _stages(self, X: Any) -> Iterator[Floats]:
        X = self._new_rows(X)
        columns = self.booster_.bins.apply(X)
        for raw in self.booster_.stages(columns, range(1, self.n_estimators_ + 1)):
            yield losses.from_raw(self.booster_.link, raw.copy())

    def _matrix(self, X: Any, reset: bool, check_finite: bool = True) -> Matrix:
        if not self._levels:
            return super()._matrix(X, reset)
        if not frames.is_frame(X):
            raise InputError("This model was fitted on a data frame with categories, so it needs one here too.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return check_array(frames.encode(X, self._levels), ensure_all_finite=False)

    def _append_validation(
        self, X: Array, y: Array, weight: Floats | None, X_val: Any, y_val: Any
    ) -> tuple[Array, Array, Floats | None, Ints]:
        if X_val is None or y_val is None or not self.early_stopping:
            raise InputError("X_val and y_val go together, and with early_stopping=True.")
        X_val, y_val = self._new_rows(X_val), self._target(y_val)
        check_consistent_length(X_val, y_val)
        if isinstance(self, Classifier) and (unseen := set(y_val.tolist()) - set(y.tolist())):
            raise InputError(f"y_val has labels that y lacks: {listing(sorted(unseen))}.")
        if weight is not None:
            weight = np.concatenate([weight, np.full(len(y_val), weight.mean())])
        return np.concatenate([X, X_val]), np.concatenate([y, y_val]), weight, len(y) + np.arange(len(y_val))

    def _position(self, column: Any) -> int:
        names = list(getattr(self, "feature_names_in_", []))
        if isinstance(column, str) and names:
            if column not in names:
                raise unknown("column", column, names)
            return names.index(column)
        if not isinstance(column, Integral) or not 0 <= int(column) < self.n_features_in_:
            raise InputError(f"{column!r} is not a column of X: give a position below {self.n_features_in_}.")
        return int(column)

    def _category_mask(self) -> Mask:
        chosen = [] if isinstance(self.categorical_features, str | None) else list(self.categorical_features)
        if chosen and isinstance(chosen[0], bool | np.bool_):
            if len(chosen) != self.n_features_in_:
                raise InputError(f"A mask in categorical_features needs {self.n_features_in_} values.")
            chosen = list(np.flatnonzero(chosen))
        mask = np.zeros(self.n_features_in_, bool)
        mask[[*self._levels, *map(self._position, chosen)]] = True
        return mask

    def _rules(self, loss: losses.Loss) -> TreeRules:
        directions = self.monotonic_cst
        if isinstance(directions, Mapping):
            by_position = {self._position(column): direction for column, direction in directions.items()}
            directions = [by_position.get(position, 0) for position in range(self.n_features_in_)]
        if directions is not None:
            if np.shape(directions) != (self.n_features_in_,) or not np.isin(directions, (-1, 0, 1)).all():
                raise InputError(f"monotonic_cst needs -1, 0 or 1 for each of {self.n_features_in_} columns.")
            directions = tuple(int(direction) for direction in directions)
            if np.any(np.array(directions)[self.is_categorical_]):
                raise InputError("Categories have no order, so monotonic_cst must be 0 for them.")
            if any(directions) and isinstance(loss, losses.Softmax):
                raise InputError("monotonic_cst has no meaning for more than two classes.")
        return TreeRules(
            learning_rate=self.learning_rate,
            max_leaves=self.max_leaf_nodes and int(self.max_leaf_nodes),
            max_depth=self.max_depth and int(self.max_depth),
            min_rows=int(self.min_samples_leaf),
            l1_strength=self.l1_regularization,
            l2_strength=self.l2_regularization,
            row_share=self.subsample,
            column_share=self.colsample_bytree,
            directions=directions,
        )


def _rows_to_learn_from(n_rows: int, weight: Floats | None, validation: Ints | None) -> Ints | None:
    if weight is None and validation is None:
        return None
    is_used = np.ones(n_rows, bool) if weight is None else weight > 0
    is_used[[] if validation is None else validation] = False
    return np.flatnonzero(is_used)


@parameters
class BoostingClassifier(_Boosting, Classifier):
    """Gradient-boosted trees that minimise the log loss, with missing values, categories and row weights.

    A leaf's value is `-learning_rate * shrink(G, l1_regularization) / (H + l2_regularization)`, where G and H
    sum its rows' first and second derivatives. `docs/boosting.md` describes each parameter.

    >>> model = BoostingClassifier(min_samples_leaf=1).fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0], [9]]).tolist()
    ['no', 'yes']
    """

    class_weight: ClassWeight = None

    def _objective(self, y: Array, weight: Floats | None) -> tuple[Floats, Floats | None, losses.Loss]:
        numbers = self._class_numbers(y)
        return numbers, self._with_class_weight(y, numbers, weight), losses.for_classes(len(self.classes_))

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class, or `(n_rows, n_classes)` scores for more than two."""
        raw = self._raw(X)
        return raw[0] if len(raw) == 1 else raw.T

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        raw = self._raw(X)
        return losses.from_raw(self.booster_.link, raw)

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return self._stages(X)


@parameters
class BoostingRegressor(_Boosting, Regressor):
    """Gradient-boosted trees for a number, with missing values, categories and row weights.

    `loss` is "squared_error", "absolute_error", "huber", "log_cosh", "quantile" (at level `quantile`) or
    "poisson". Huber and log-cosh turn linear at an error of `delta`, by default a robust standard deviation
    of `y`. `docs/boosting.md` describes each parameter.

    >>> model = BoostingRegressor(1, learning_rate=0.5, min_samples_leaf=1).fit([[1], [2]], [0.0, 8.0])
    >>> model.predict([[1], [2]])
    array([2., 6.])
    """

    loss: Literal["squared_error", "absolute_error", "huber", "log_cosh", "quantile", "poisson"] = "squared_error"
    quantile: ProperShare = 0.5
    delta: Positive | None = None

    def _objective(self, y: Array, weight: Floats | None) -> tuple[Floats, Floats | None, losses.Loss]:
        return (
            y,
            weight,
            losses.for_numbers(self.loss, y if weight is None else y[weight > 0], self.delta, self.quantile),
        )

    def predict(self, X: Any) -> Floats:
        """The predicted number."""
        raw = self._raw(X)
        return losses.from_raw(self.booster_.link, raw)

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """The predictions after each round."""
        return self._stages(X)
