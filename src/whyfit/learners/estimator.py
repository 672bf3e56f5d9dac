"""What all estimators share: scikit-learn's protocol, and the checks that stand between a user and a kernel.

A plain array of floats takes a short way past scikit-learn's validation, which would outlast a small fit.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Matrix, check_sparse
from whyfit.core.convergence import Diverged
from whyfit.core.errors import InputError

_FLOATS = [np.float64, np.float32]
_CSR = (sparse.csr_array, sparse.csr_matrix)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A subclass declares its parameters with `@parameters`, and what input it takes with these flags."""

    takes_nan: ClassVar[bool] = False
    takes_sparse: ClassVar[bool] = False
    takes_many_targets: ClassVar[bool] = False
    _adds_entries: ClassVar[bool] = False  # so new sparse rows need no sorting to find repeated entries

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = self.takes_nan, self.takes_sparse
        tags.target_tags.multi_output = self.takes_many_targets
        return tags

    def _validate_params(self) -> None:
        """Those that still are their defaults need no check."""
        changed = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not each.default}
        validate_parameter_constraints(self._parameter_constraints, changed, type(self).__name__)

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any = None, check_finite: bool = True
    ) -> tuple[Matrix, Array, Floats | None]:
        """Check the parameters and the data, and record the width. Weights stay None if none were given."""
        self._validate_params()
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, y = self._matrix(X, True, check_finite), self._target(y)
        if X.shape[0] != len(y):
            raise InputError(f"Found inconsistent numbers of samples: X has {X.shape[0]} rows and y has {len(y)}.")
        if sample_weight is None:
            return X, y, None
        weight = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        return X, y, np.require(weight, requirements=["C", "W"])

    def _new_rows(self, X: Any, check_finite: bool = True) -> Matrix:
        """`X` checked for a fitted model. Call this before reading any fitted attribute."""
        if "n_features_in_" not in vars(self):
            check_is_fitted(self)
        return self._matrix(X, False, check_finite)

    def _matrix(self, X: Any, reset: bool, check_finite: bool = True) -> Matrix:
        """A float32 or float64 array in any layout, or a sound CSR matrix without repeated entries.

        A caller that passes `check_finite=False` notices NaN in its results and then calls `_refuse_non_finite`.
        """
        is_plain = X.flags.aligned if type(X) is np.ndarray else self.takes_sparse and type(X) in _CSR
        is_plain = is_plain and X.ndim == 2 and X.size and X.dtype in _FLOATS
        if is_plain and "feature_names_in_" not in vars(self) and (reset or X.shape[1] == self.n_features_in_):
            self.n_features_in_: int = X.shape[1]
        else:
            formats = self.takes_sparse and ["csr"]
            try:
                X = validate_data(self, X, reset=reset, accept_sparse=formats, dtype=_FLOATS, ensure_all_finite=False)
            except np.exceptions.DTypePromotionError as error:
                raise InputError("X has dates among its columns. Make them numbers, or use whyfit.train.") from error
            X = X if sparse.issparse(X) else np.require(X, requirements=["A", "E"])
        X = X if isinstance(X, np.ndarray) else _sound(X, reset or not self._adds_entries)
        if check_finite and not self.takes_nan:
            self._refuse_non_finite(X)
        return X

    def _refuse_non_finite(self, X: Matrix) -> None:
        values = X if isinstance(X, np.ndarray) else X.data
        if _has_finite_sums(values) or np.isfinite(values).all():
            return
        is_bad = ~np.isfinite(values)
        column = np.flatnonzero(is_bad.any(axis=0))[0] if values is X else X.indices[is_bad].min()
        raise InputError(
            f"X contains {'NaN' if np.isnan(values).any() else 'infinity'}, first in {self._column_name(column)}, "
            f"which {type(self).__name__} cannot take. Fill such cells, as sklearn.impute.SimpleImputer does; or use "
            "boosting or whyfit.train, which take them."
        )

    def _target(self, y: Any) -> Array:
        if hasattr(y, "to_numpy") and np.ndim(y) == 1:  # scikit-learn would make floats of nullable integers
            y = y.to_numpy()
        if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf" and len(y) and _has_finite_sums(y):
            return y
        if sparse.issparse(y):
            raise InputError("A sparse y is not supported: pass y.toarray().")
        y = y if self.takes_many_targets else column_or_1d(y, warn=True)
        return np.asarray(check_array(y, ensure_2d=False, dtype=None, input_name="y"))

    def _seed(self) -> int:
        """A number below 2**31 from `random_state`. Seeding NumPy's old generator would take 0.2 ms."""
        if isinstance(self.random_state, int | np.integer):
            return int(np.random.SeedSequence(self.random_state).generate_state(1)[0] >> 1)
        return int(check_random_state(self.random_state).randint(2**31))

    def _column_name(self, column: int) -> str:
        names = getattr(self, "feature_names_in_", None)
        return f"column {column}" if names is None else f"column {names[column]!r}"

    @contextmanager
    def _naming_columns(self) -> Iterator[None]:
        """Give a divergence the user's name for its column."""
        try:
            yield
        except Diverged as error:
            raise error.renamed(self._column_name) from None

    def _warn_unconverged(self, n_iterations: int) -> None:
        message = f"{type(self).__name__} had not converged after {n_iterations} iterations."
        warnings.warn(f"{message} Raise max_iter or tol, or scale the columns.", ConvergenceWarning, stacklevel=3)


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Labels of any type outside, and class numbers as floats inside."""

    def _class_numbers(self, y: Array, fewest: int = 2) -> Floats:
        """Set `classes_`, and give each label's position in it."""
        if y.dtype.kind == "i" and 0 <= y.min() <= y.max() < 2**12:
            is_present = np.bincount(y) > 0
            self.classes_: Array = np.flatnonzero(is_present).astype(y.dtype)
            numbers = (is_present.cumsum() - 1.0)[y]
        else:
            try:
                self.classes_ = np.unique(y)
            except TypeError as error:
                raise InputError("y has missing labels, or labels of several types. Remove or convert them.") from error
            if y.dtype.kind not in "biuU":
                check_classification_targets(self.classes_.repeat(2))
            numbers = np.searchsorted(self.classes_, y).astype(np.float64)
        if len(self.classes_) < fewest:
            raise InputError(f"y has only one class, {self.classes_.tolist()[0]!r}: there is nothing to tell apart.")
        return np.asarray(numbers)

    def _with_class_weight(self, y: Array, numbers: Floats, weight: Floats | None) -> Floats | None:
        """The row weights times those of the `class_weight` parameter."""
        if self.class_weight is None:
            return weight
        with np.errstate(divide="ignore"):
            factors = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weight)
        if self.class_weight == "balanced":
            factors[np.isinf(factors)] = 0  # all of that class's rows have no weight
        weight = factors[numbers.astype(np.intp)] * (1.0 if weight is None else weight)
        if not (np.isfinite(factors).all() and factors.min() >= 0 and weight.any()):
            raise InputError("class_weight needs finite numbers that are not negative and not all zero.")
        return np.asarray(weight)

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class ManyTargetsClassifier(Classifier):
    """With a column of `y` for each of several targets, `classes_`, `n_classes_` and the probabilities are lists."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        return self._labels(self._shares(X))

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability, in the order of `classes_`."""
        return self._by_target(self._shares(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return self._by_target(np.log(self._shares(X)))

    def _shares(self, X: Any) -> Floats:
        """The probabilities of all targets, side by side."""
        raise NotImplementedError

    def _numbers_by_target(self, y: Array) -> Floats:
        """`(n_targets, n_rows)`, with the classes numbered on from one target to the next."""
        by_target = y.reshape(len(y), -1).T
        numbers, classes = np.empty(by_target.shape), list[Array]()
        for target, labels in enumerate(by_target):
            numbers[target] = self._class_numbers(labels, fewest=1) + sum(map(len, classes))
            classes.append(self.classes_)
        self.n_outputs_: int = len(classes)
        self.n_classes_: Any = [len(own) for own in classes] if len(classes) > 1 else len(classes[0])
        self.classes_: Any = classes if len(classes) > 1 else classes[0]
        return numbers

    def _by_target(self, values: Floats) -> Any:
        return values if self.n_outputs_ == 1 else np.split(values, np.cumsum(self.n_classes_)[:-1], axis=1)

    def _labels(self, shares: Floats) -> Array:
        if self.n_outputs_ == 1:
            return np.asarray(self.classes_[shares.argmax(axis=1)])
        pairs = zip(self.classes_, self._by_target(shares), strict=True)
        return np.column_stack([classes[own.argmax(axis=1)] for classes, own in pairs])


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """The target is float64 inside."""

    def _target(self, y: Any) -> Array:
        y = super()._target(y)
        if y.dtype.kind not in "biuf":
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return np.require(y, np.float64, ["C", "W", "A"])


def _has_finite_sums(values: Array) -> bool:
    """True only if every value is finite; a sum that overflows is a false alarm."""
    values = values.T if values.flags.f_contiguous else values
    sums = []

    def add_up(start: int, stop: int) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            sums.append(values[start:stop].sum())

    threads.for_blocks(add_up, len(values), 0.2 * values.size / max(len(values), 1))
    return bool(np.isfinite(sums).all())


def _sound(X: Matrix, merges_repeats: bool) -> Matrix:
    """SciPy lets a matrix be built with indices out of range, and kernels do not look."""
    check_sparse(X.indptr, X.indices, X.data, X.shape)
    if merges_repeats and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X if type(X) is sparse.csr_array else sparse.csr_array(X)
