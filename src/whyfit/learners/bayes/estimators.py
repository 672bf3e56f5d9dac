"""Naive Bayes as scikit-learn estimators."""

from numbers import Real
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from whyfit.core.arrays import Array, Floats, Matrix
from whyfit.core.errors import InputError
from whyfit.core.losses import from_raw, log_softmax
from whyfit.core.moments import Moments, moments_by_group
from whyfit.learners.bayes import counts
from whyfit.learners.bayes.gaussian import Gaussians
from whyfit.learners.bayes.priors import checked_priors
from whyfit.learners.incremental import IncrementalClassifier
from whyfit.learners.linear.model import scores
from whyfit.learners.parameters import NonNegative, Values, parameters


class _NaiveBayes(IncrementalClassifier):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on `X` and the labels `y`."""
        self.__dict__.pop("model_", None)
        X, y, weight = self._training_data(X, y, sample_weight)
        self._learn(X, self._class_numbers(y, fewest=1), weight, is_first=True)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows to the fit. The first call needs `classes`: every label that will come."""
        self._check_classes(classes, is_first := not self.__sklearn_is_fitted__())
        X, y, weight = self._training_data(X, y, sample_weight)
        if is_first:
            self._class_numbers(np.asarray(classes), fewest=1)
        self._learn(X, self._known_class_numbers(y), weight, is_first)
        return self

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        best = self._raw(self._new_rows(X)).argmax(axis=0)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`. Related columns make these too sure."""
        return from_raw("softmax", self._raw(self._new_rows(X)))

    def predict_log_proba(self, X: Any) -> Floats:
        raw = self._raw(self._new_rows(X))
        return log_softmax(raw) if len(raw) > 1 else np.zeros(raw.T.shape)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """The logarithm of each row's likelihood times each class's prior."""
        return self._raw(self._new_rows(X)).T

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def _matrix(self, X: Any, reset: bool, check_finite: bool = True) -> Matrix:
        return super()._matrix(X, reset and not self.__sklearn_is_fitted__(), check_finite)

    def _learn(self, X: Matrix, y: Floats, weight: Floats | None, is_first: bool) -> None:
        raise NotImplementedError

    def _raw(self, X: Matrix) -> Floats:
        raise NotImplementedError


@parameters
class GaussianNB(_NaiveBayes):
    """Within a class, each column is normal and independent; `var_smoothing` of the largest variance is added to all.

    >>> GaussianNB().fit([[0], [2], [10], [12]], ["a", "a", "b", "b"]).predict_proba([[6]])
    array([[0.5, 0.5]])
    """

    priors: Values | None = None
    var_smoothing: NonNegative = 1e-9

    def _learn(self, X: Matrix, y: Floats, weight: Floats | None, is_first: bool) -> None:
        moments = moments_by_group(X, y, len(self.classes_), weight)
        moments = moments if is_first else self._moments.merged(moments)
        self.class_prior_ = checked_priors(self.priors, moments.totals, "priors")
        self.epsilon_ = self.var_smoothing * float(moments.pooled()[1].max() or 1.0)
        self.model_, self.class_count_ = Gaussians.of(moments, self.class_prior_, self.epsilon_), moments.totals
        self.theta_, self.var_ = self.model_.means, self.model_.variances
        self._moments: Moments = moments

    def _raw(self, X: Matrix) -> Floats:
        return self.model_.raw(X)


@parameters
class _Counting(_NaiveBayes):
    takes_sparse: ClassVar[bool] = True

    alpha: NonNegative | Values = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Values | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def _count(
        self, X: Matrix, y: Floats, weight: Floats | None, is_first: bool, threshold: float | None
    ) -> tuple[Floats, Floats]:
        """Add to the counts, and return the priors and `alpha`."""
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.shape not in [(), (X.shape[1],)] or not np.all((alpha >= 0) & (alpha < np.inf)):
            raise InputError("alpha must be a number from 0 up, or one for each column.")
        totals, sums = counts.count_by_class(X, y, len(self.classes_), weight, threshold)
        totals, sums = (totals, sums) if is_first else (totals + self.class_count_, sums + self.feature_count_)
        priors = checked_priors(self.class_prior, totals if self.fit_prior else np.ones(len(totals)), "class_prior")
        self.class_count_: Floats = totals
        self.feature_count_: Floats = sums
        with np.errstate(divide="ignore"):
            self.class_log_prior_ = np.log(priors)
        return priors, alpha if self.force_alpha else np.maximum(alpha, 1e-10)


@parameters
class MultinomialNB(_Counting):
    """For counts, such as of words: a row is so many draws from its class's distribution over the columns.

    >>> np.exp(MultinomialNB().fit([[3, 0], [1, 2]], ["a", "b"]).feature_log_prob_)  # (count + 1) / (3 + 2)
    array([[0.8, 0.2],
           [0.4, 0.6]])
    """

    _adds_entries: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _learn(self, X: Matrix, y: Floats, weight: Floats | None, is_first: bool) -> None:
        priors, alpha = self._count(X, y, weight, is_first, None)
        self.model_ = counts.multinomial(priors, self.feature_count_, alpha)
        self.feature_log_prob_ = self.model_.coef

    def _raw(self, X: Matrix) -> Floats:
        return scores(X, self.model_.coef, self.model_.intercept)


@parameters
class BernoulliNB(_Counting):
    """For flags, or values above `binarize`: within a class, each is on or off by itself.

    >>> np.exp(BernoulliNB().fit([[1], [1], [0]], ["a", "a", "b"]).feature_log_prob_).round(2)  # (on + 1) / (rows + 2)
    array([[0.75],
           [0.33]])
    """

    binarize: Annotated[float, Interval(Real, 0, None, closed="left")] | None = 0.0

    def _learn(self, X: Matrix, y: Floats, weight: Floats | None, is_first: bool) -> None:
        priors, alpha = self._count(X, y, weight, is_first, self.binarize)
        self.feature_log_prob_, log_off = counts.flag_chances(self.class_count_, self.feature_count_, alpha)
        self.model_ = counts.bernoulli(priors, self.feature_log_prob_, log_off)

    def _raw(self, X: Matrix) -> Floats:
        flags = X if self.binarize is None else (self.binarize < X).astype(np.float64)
        return scores(flags, self.model_.coef, self.model_.intercept)
