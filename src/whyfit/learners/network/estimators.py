"""Multilayer perceptrons as scikit-learn estimators."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError
from whyfit.learners.estimator import Regressor
from whyfit.learners.incremental import IncrementalClassifier
from whyfit.learners.network.base import MultilayerPerceptron
from whyfit.learners.network.settings import Settings
from whyfit.learners.parameters import BelowOne, parameters


@parameters
class MLPClassifier(MultilayerPerceptron, IncrementalClassifier):
    """A neural network for classes, or for several labels of 0 and 1 at once.

    On each batch it lowers `mean(log loss) + alpha * sum(weights**2) / (2 * n_rows)`. With `label_smoothing`, that
    share of each label is spread evenly over the classes. `docs/networks.md` describes each parameter.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "unlike", "unlike", "same"]
    >>> MLPClassifier((8,), "tanh", solver="lbfgs").fit(X, y).predict(X).tolist()
    ['same', 'unlike', 'unlike', 'same']
    """

    label_smoothing: BelowOne = 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label, tags.target_tags.multi_output = True, False
        return tags

    @available_if(MultilayerPerceptron._has_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows. The first call needs `classes`: every label that will come."""
        self._check_classes(classes, is_first=not self.__sklearn_is_fitted__())
        self._train(X, y, sample_weight, is_piece=True, classes=classes)
        return self

    def predict(self, X: Any) -> Array:
        """The most probable class, or a 0 or 1 for each of several labels."""
        return (self.predict_proba(X) > 0.5).astype(np.int64) if self._is_multilabel else super().predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`; or that of each label."""
        return self._predictions(X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def _is_multilabel(self) -> bool:
        return self.perceptron_.link == "logit" and self.n_outputs_ > 1

    def _target(self, y: Any) -> Array:
        return _flattened(super()._target(y.toarray() if sparse.issparse(y) else y))

    def _numbers(self, y: Array, classes: Any) -> tuple[Floats, int]:
        is_begun = self.__sklearn_is_fitted__()
        if is_begun and self._is_multilabel != (y.ndim == 2):
            raise InputError(
                "y must keep the form in which the fit was begun: one column of classes, or several labels."
            )
        if y.ndim == 2:
            if y.dtype.kind not in "biuf" or not np.isin(y, (0, 1)).all():
                raise InputError("A y with several columns holds labels that are 0 or 1. Fit a model for each column.")
            if not is_begun:
                self.classes_ = np.arange(y.shape[1])
            return y.astype(np.float64), 2
        if not is_begun and classes is None:
            return self._class_numbers(y), len(self.classes_)
        if not is_begun:
            self._class_numbers(np.asarray(classes))
        return self._known_class_numbers(y), len(self.classes_)

    def _settings(self) -> Settings:
        return replace(super()._settings(), label_smoothing=self.label_smoothing)


@parameters
class MLPRegressor(MultilayerPerceptron, Regressor):
    """A neural network for one number or several.

    On each batch it lowers `mean(error**2) / 2 + alpha * sum(weights**2) / (2 * n_rows)`, or for `loss="poisson"`
    half the mean deviance in place of the first term. `docs/networks.md` describes each parameter.

    >>> model = MLPRegressor((), solver="lbfgs", alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(2)
    array([21.])
    """

    loss: Literal["squared_error", "poisson"] = "squared_error"

    @available_if(MultilayerPerceptron._has_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        self._train(X, y, sample_weight, is_piece=True)
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted number, or a column for each of several."""
        return self._predictions(X)

    def _target(self, y: Any) -> Array:
        return _flattened(super()._target(y))

    def _numbers(self, y: Array, classes: Any) -> tuple[Floats, int]:
        return y, 0

    def _settings(self) -> Settings:
        return replace(super()._settings(), loss=self.loss)


def _flattened(y: Array) -> Array:
    """A lone column as a vector, with scikit-learn's warning."""
    return np.asarray(column_or_1d(y, warn=True)) if y.ndim == 2 and y.shape[1] == 1 else y
