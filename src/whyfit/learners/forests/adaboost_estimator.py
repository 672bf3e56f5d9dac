"""AdaBoost as a scikit-learn estimator."""

from collections.abc import Iterator
from copy import copy
from dataclasses import field
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score
from sklearn.utils import get_tags
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from whyfit.core.arrays import Array, Floats, Ints, Matrix
from whyfit.core.errors import InputError
from whyfit.learners.estimator import Classifier
from whyfit.learners.forests import adaboost
from whyfit.learners.forests.adaboost import Committee
from whyfit.learners.forests.fitting import Grower, tree_keys
from whyfit.learners.forests.model import Forest
from whyfit.learners.forests.ranks import rank_table
from whyfit.learners.forests.tree_estimators import DecisionTreeClassifier
from whyfit.learners.parameters import Count, Positive, Seed, parameters
from whyfit.learners.shapley.attribution import Attribution
from whyfit.learners.shapley.estimator import ExplainedTrees


class NoTrees(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "expected_value_")` is False."""


@parameters
class AdaBoostClassifier(ExplainedTrees, Classifier):
    """A weighted vote of stumps, or of any `estimator` that takes weights, each fitted where the others went wrong.

    >>> X, y = [[1], [2], [3], [4]], ["out", "in", "in", "out"]
    >>> AdaBoostClassifier().fit(X, y).predict(X).tolist()
    ['out', 'in', 'in', 'out']
    """

    estimator: Annotated[Any, HasMethods(["fit", "predict"]), None] = field(default=None, kw_only=False)
    n_estimators: Count = 50
    learning_rate: Positive = 1.0
    random_state: Seed = 0

    @property
    def takes_nan(self) -> bool:  # type: ignore[override]
        return self.estimator is None or bool(get_tags(self.estimator).input_tags.allow_nan)

    @property
    def takes_sparse(self) -> bool:  # type: ignore[override]
        return self.estimator is None or bool(get_tags(self.estimator).input_tags.sparse)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add members until there are `n_estimators`, or one is perfect, or one is no better than a guess."""
        X, y, weight = self._training_data(X, y, sample_weight)
        numbers, weight = self._class_numbers(y), np.ones(len(y)) if weight is None else weight
        self.n_classes_ = n_classes = len(self.classes_)
        self.estimator_ = DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator
        if not has_fit_parameter(self.estimator_, "sample_weight"):
            raise InputError(f"{type(self.estimator_).__name__} takes no sample_weight, so it cannot be boosted.")

        fit: Any = partial(self._fit_member, X, y)
        if is_ours := type(self.estimator_) is DecisionTreeClassifier and self.estimator_.class_weight is None:
            pattern = clone(self.estimator_)
            pattern._rows(X, y, None)
            settings = pattern._settings(X, pattern.splitter == "random", is_exact=True)
            fit = adaboost.tree_fitter(Grower(rank_table(X), numbers, n_classes, settings), X, n_classes)
        keys = tree_keys(self._seed(), self.n_estimators)
        members, says, errors = zip(
            *adaboost.boost(fit, numbers, n_classes, weight, keys, self.learning_rate), strict=True
        )

        unused = (0, self.n_estimators - len(members))
        self.estimator_weights_, self.estimator_errors_ = (
            np.pad(says, unused),
            np.pad(errors, unused, constant_values=1),
        )
        self.committee_ = Committee.of(list(members), np.array(says), X.shape[1]) if is_ours else None
        self.estimators_ = [
            copy(pattern)._holding(Forest((member,), X.shape[1], n_classes)) if is_ours else member
            for member in members
        ]
        return self

    def predict(self, X: Any) -> Array:
        """The class with the most say."""
        best = self._shares(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decision_function(self, X: Any) -> Floats:
        """Each class's margin; of two, the second's less the first's."""
        return _decision(self._shares(X))

    def predict_proba(self, X: Any) -> Floats:
        """The softmax of the margins. These order the classes, but are far from calibrated."""
        return adaboost.probabilities(self._shares(X))

    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(self.predict_proba(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each member. The other `staged_` methods do likewise."""
        return (self.classes_[shares.argmax(axis=1)] for shares in self._stages(self._new_rows(X)))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        return map(_decision, self._stages(self._new_rows(X)))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        return map(adaboost.probabilities, self._stages(self._new_rows(X)))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        return (accuracy_score(y, predicted, sample_weight=sample_weight) for predicted in self.staged_predict(X))

    @property
    def feature_importances_(self) -> Floats:
        """The members' importances, weighted by their say."""
        check_is_fitted(self)
        importances = [member.feature_importances_ for member in self.estimators_]
        return np.asarray(np.average(importances, axis=0, weights=self.estimator_weights_[: len(importances)]))

    def _trees(self) -> Forest:
        if self.committee_ is None:
            raise NoTrees("SHAP values need whyfit's DecisionTreeClassifier, without class_weight, as the estimator.")
        return self.committee_.forest

    def _on_own_scale(self, of_trees: Attribution) -> Attribution:
        """That of `decision_function`."""
        base, values = of_trees.through(lambda shares: adaboost.margins(shares.T).T)
        return Attribution(np.diff(base), np.diff(values, axis=1)) if len(base) == 2 else Attribution(base, values)

    def _fit_member(self, X: Matrix, y: Array, weight: Floats, key: int) -> tuple[Any, Ints]:
        member = clone(self.estimator_)
        member.set_params(**{name: key for name in member.get_params() if name.endswith("random_state")})
        return member, np.searchsorted(self.classes_, member.fit(X, y, sample_weight=weight).predict(X))

    def _shares(self, X: Any) -> Floats:
        X = self._new_rows(X)
        if self.committee_ is not None:
            return self.committee_.forest.predict(X)
        for shares in self._stages(X):  # noqa: B007
            pass
        return shares

    def _stages(self, X: Matrix) -> Iterator[Floats]:
        votes = np.zeros((X.shape[0], self.n_classes_))
        for member, say in zip(self.estimators_, self.estimator_weights_, strict=False):
            votes += say * (member.predict(X)[:, None] == self.classes_)
            yield votes / votes[0].sum()


def _decision(shares: Floats) -> Floats:
    margins = adaboost.margins(shares)
    return margins[:, 1] - margins[:, 0] if margins.shape[1] == 2 else margins
