"""Gradient boosting as scikit-learn estimators."""

from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from whyfit.core import losses, threads
from whyfit.core.arrays import Array, Floats, Ints, Mask
from whyfit.core.errors import InputError, unknown
from whyfit.data.splits import hold_out
from whyfit.learners import frames
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules

_SHARE = Interval(Real, 0, 1, closed="right")
_PENALTY = Interval(Real, 0, None, closed="left")


def _at_least(least: int) -> Any:
    return Interval(Integral, least, None, closed="left")


class _Boosting(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share. `docs/boosting.md` describes each parameter."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_estimators": [_at_least(1)],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "max_leaf_nodes": [_at_least(2), None],
        "max_depth": [_at_least(1), None],
        "min_samples_leaf": [_at_least(1)],
        "l1_regularization": [_PENALTY],
        "l2_regularization": [_PENALTY],
        "subsample": [_SHARE],
        "colsample_bytree": [_SHARE],
        "monotonic_cst": ["array-like", dict, None],
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [_at_least(1)],
        "tol": [Interval(Real, 0, 1, closed="left")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def _keep(self, arguments: dict[str, Any]) -> None:
        for name in self._parameter_constraints:
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Fit on `X` and `y`. With `early_stopping`, `X_val` and `y_val` replace the rows it would hold out."""
        self._validate_params()
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        self._levels = frames.find_levels(X) if frames.is_frame(X) else {}
        X, y = self._matrix(X, reset=True), _vector(y)
        check_consistent_length(X, y)
        weight = sample_weight
        if weight is not None:
            weight = _check_sample_weight(weight, X, dtype=np.float64, ensure_non_negative=True)
        seed = int(check_random_state(self.random_state).randint(2**31))

        validation = None
        if X_val is not None or y_val is not None:
            X, y, weight, validation = self._append_validation(X, y, weight, X_val, y_val)
        target, weight, loss = self._objective(y, weight)
        if self.early_stopping and validation is None:
            strata = target if isinstance(self, ClassifierMixin) else None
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

    def _raw(self, X: Any) -> Floats:
        check_is_fitted(self)
        with threads.limit(self.n_jobs):
            return self.booster_.raw(self._matrix(X))

    def _stages(self, X: Any) -> Iterator[Floats]:
        check_is_fitted(self)
        columns = self.booster_.bins.apply(self._matrix(X))
        for raw in self.booster_.stages(columns, range(1, self.n_estimators_ + 1)):
            yield losses.from_raw(self.booster_.link, raw.copy())

    def _matrix(self, X: Any, reset: bool = False) -> Array:
        checks = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
        if not self._levels:
            return np.asarray(validate_data(self, X, reset=reset, **checks))
        if not frames.is_frame(X):
            raise InputError("This model was fitted on a data frame with categories, so it needs one here too.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return np.asarray(check_array(frames.encode(X, self._levels), **checks))

    def _append_validation(
        self, X: Array, y: Array, weight: Floats | None, X_val: Any, y_val: Any
    ) -> tuple[Array, Array, Floats | None, Ints]:
        if X_val is None or y_val is None or not self.early_stopping:
            raise InputError("X_val and y_val go together, and with early_stopping=True.")
        X_val, y_val = self._matrix(X_val), _vector(y_val)
        check_consistent_length(X_val, y_val)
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


def _vector(y: Any) -> Array:
    return np.asarray(check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"))


def _rows_to_learn_from(n_rows: int, weight: Floats | None, validation: Ints | None) -> Ints | None:
    if weight is None and validation is None:
        return None
    is_used = np.ones(n_rows, bool) if weight is None else weight > 0
    is_used[[] if validation is None else validation] = False
    return np.flatnonzero(is_used)


class BoostingClassifier(ClassifierMixin, _Boosting):  # type: ignore[misc]
    """Gradient-boosted trees that minimise the log loss, with missing values, categories and row weights.

    A leaf's value is `-learning_rate * shrink(G, l1_regularization) / (H + l2_regularization)`, where G and H
    sum its rows' first and second derivatives. `docs/boosting.md` describes each parameter.

    >>> model = BoostingClassifier(min_samples_leaf=1).fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0], [9]]).tolist()
    ['no', 'yes']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_Boosting._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def _objective(self, y: Array, weight: Floats | None) -> tuple[Floats, Floats | None, losses.Loss]:
        self.classes_ = np.unique(y)
        check_classification_targets(self.classes_.repeat(2))
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_.tolist()[0]!r}: there is nothing to tell apart.")
        if self.class_weight is not None:
            weight = compute_sample_weight(self.class_weight, y) * (1.0 if weight is None else weight)
        return (
            np.searchsorted(self.classes_, y).astype(np.float64),
            weight,
            losses.for_classes(len(self.classes_)),
        )

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class, or `(n_rows, n_classes)` scores for more than two."""
        raw = self._raw(X)
        return raw[0] if len(raw) == 1 else raw.T

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        raw = self._raw(X)
        return losses.from_raw(self.booster_.link, raw)

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return self._stages(X)


class BoostingRegressor(RegressorMixin, _Boosting):  # type: ignore[misc]
    """Gradient-boosted trees for a number, with missing values, categories and row weights.

    `loss` is "squared_error", "absolute_error", "huber", "log_cosh", "quantile" (at level `quantile`) or
    "poisson". Huber and log-cosh turn linear at an error of `delta`, by default a robust standard deviation
    of `y`. `docs/boosting.md` describes each parameter.

    >>> model = BoostingRegressor(1, learning_rate=0.5, min_samples_leaf=1).fit([[1], [2]], [0.0, 8.0])
    >>> model.predict([[1], [2]])
    array([2., 6.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_Boosting._parameter_constraints,
        "loss": [StrOptions({"squared_error", "absolute_error", "huber", "log_cosh", "quantile", "poisson"})],
        "quantile": [Interval(Real, 0, 1, closed="neither")],
        "delta": [Interval(Real, 0, None, closed="neither"), None],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str = "squared_error",
        quantile: float = 0.5,
        delta: float | None = None,
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        subsample: float = 1.0,
        colsample_bytree: float = 1.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._keep(locals())

    def _objective(self, y: Array, weight: Floats | None) -> tuple[Floats, Floats | None, losses.Loss]:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return y, weight, self._loss(y)

    def _loss(self, y: Floats) -> losses.Loss:
        match self.loss:
            case "absolute_error":
                return losses.AbsoluteError()
            case "quantile":
                return losses.Quantile(float(self.quantile))
            case "huber" | "log_cosh":
                delta = float(self.delta or _robust_spread(y))
                return losses.Huber(delta) if self.loss == "huber" else losses.LogCosh(delta)
            case "poisson":
                if n_negative := np.count_nonzero(y < 0):
                    raise InputError(
                        f"loss='poisson' models counts, but {n_negative} of {len(y)} values in y are negative. "
                        "Correct those rows, or pass loss='squared_error'."
                    )
                return losses.Poisson()
        return losses.SquaredError()

    def predict(self, X: Any) -> Floats:
        """The predicted number."""
        raw = self._raw(X)
        return losses.from_raw(self.booster_.link, raw)

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """The predictions after each round."""
        return self._stages(X)


def _robust_spread(y: Floats) -> float:
    """The median absolute deviation, scaled to a normal's standard deviation; ties at the median are left out."""
    deviations = np.abs(y - np.median(y))
    return 1.4826 * float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0
