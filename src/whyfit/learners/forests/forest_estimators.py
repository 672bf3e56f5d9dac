"""Random forests and extremely randomised trees as scikit-learn estimators."""

import warnings
from collections.abc import Callable
from dataclasses import field, replace
from numbers import Integral
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import check_is_fitted

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints, Matrix
from whyfit.core.errors import InputError, counted
from whyfit.learners.forests.base import MaxFeatures, TreesClassifier, TreesEstimator, TreesRegressor
from whyfit.learners.forests.fitting import Bag, fit_forest, out_of_bag, tree_keys
from whyfit.learners.forests.model import Forest
from whyfit.learners.forests.ranks import rank_table
from whyfit.learners.forests.tree_estimators import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from whyfit.learners.parameters import Count, parameters

_INHERITED = ("n_features_in_", "feature_names_in_", "n_outputs_", "n_classes_")


@parameters
class _Forest(TreesEstimator):
    _is_random: ClassVar[bool] = False

    n_estimators: Count = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: Count | Annotated[float, Interval(RealNotInt, 0, None, closed="neither")] | None = None
    oob_score: bool | Annotated[Any, callable] = False
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on `X`, dense or sparse, with NaN for missing values."""
        last: Forest | None = vars(self).get("forest_") if self.warm_start else None
        last_classes, trees = str(vars(self).get("classes_")), last.trees if last else ()
        X, numbers, n_classes, weight = self._rows(X, y, sample_weight)
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise InputError("oob_score and max_samples need bootstrap=True.")
        shape = X.shape[1], n_classes or len(numbers), str(vars(self).get("classes_"))
        if last and (last.n_columns, last.n_outputs, last_classes) != shape:
            raise InputError("warm_start needs the columns and the classes of the last fit.")
        if self.n_estimators < len(trees):
            raise InputError(f"n_estimators={self.n_estimators} must be at least the {len(trees)} trees already grown.")

        bag, new_keys = Bag(weight, self._n_draws(weight)), tree_keys(self._seed(), self.n_estimators)[len(trees) :]
        with threads.limit(self.n_jobs):
            if new_keys:
                settings, weights = self._settings(X, self._is_random, False), self._weights(bag, numbers)
                trees += fit_forest(rank_table(X), numbers, n_classes, settings, weights, new_keys).trees
            self.forest_ = Forest(trees, X.shape[1], n_classes)
            self._keys: list[int] = (self._keys if last else []) + new_keys
            self._members: list[DecisionTree] = []  # made when first asked for
            if self.oob_score:
                self._score_out_of_bag(X, np.asarray(y), bag)
        return self

    def apply(self, X: Any) -> Ints:
        """`(n_rows, n_estimators)`: the leaf of each tree in which each row ends."""
        return self._leaves(X).T

    @property
    def estimators_(self) -> list[DecisionTree]:
        """Each tree as an estimator, to look at: changing the list changes no prediction."""
        check_is_fitted(self)
        kind = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        shared = {name: getattr(self, name) for name in kind._get_param_names() if hasattr(self, name)}
        for tree in self.forest_.trees[len(self._members) :]:
            member = kind(**shared, splitter="random" if self._is_random else "best")
            member.__dict__.update({name: vars(self)[name] for name in _INHERITED if name in vars(self)})
            if is_classifier(self):  # as in scikit-learn, a member's classes are positions in the forest's
                positions = [np.arange(size, dtype=float) for size in np.atleast_1d(self.n_classes_)]
                member.classes_ = positions if self.n_outputs_ > 1 else positions[0]
            self._members.append(member._holding(replace(self.forest_, trees=(tree,))))
        return self._members

    def _n_draws(self, weight: Floats) -> int | None:
        if self.max_samples is None:
            return len(weight) if self.bootstrap else None
        n_draws = self.max_samples if isinstance(self.max_samples, Integral) else self.max_samples * weight.sum()
        if n_draws >= 2**31:
            raise InputError(f"max_samples asks for {n_draws:,.0f} rows; a share of it is one of the weights' sum.")
        return max(int(n_draws), 1)

    def _weights(self, bag: Bag, numbers: Floats) -> Callable[[int], Floats]:
        if getattr(self, "class_weight", None) != "balanced_subsample":
            return bag.weights

        def balanced(key: int) -> Floats:
            weight, factors = bag.weights(key), np.ones(numbers.shape[1])
            for labels in numbers.astype(np.intp):
                totals = np.bincount(labels, weight)
                factors *= (totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1))[labels]
            return weight * factors

        return balanced

    def _score_out_of_bag(self, X: Matrix, y: Any, bag: Bag) -> None:
        """Rows that every tree drew have no such prediction: theirs is NaN, and the score leaves them out."""
        means, counts = out_of_bag(self.forest_, X, bag, self._keys)
        is_scored = (counts > 0) & (bag.weight > 0)
        if n_unscored := int(np.count_nonzero(counts == 0)):
            warnings.warn(f"Every tree drew {counted(n_unscored, 'row')}; raise n_estimators.", stacklevel=3)
        means[counts == 0] = np.nan
        if isinstance(self, TreesClassifier):
            self.oob_decision_function_, predicted, score = self._by_target(means), self._labels(means), accuracy_score
        else:
            self.oob_prediction_ = predicted = means if self.n_outputs_ > 1 else means[:, 0]
            score = r2_score
        score = self.oob_score if callable(self.oob_score) else score
        truth = y.reshape(predicted.shape)[is_scored]
        self.oob_score_ = score(truth, predicted[is_scored]) if is_scored.any() else np.nan


@parameters
class RandomForestClassifier(_Forest, TreesClassifier):
    """The mean of deep trees, each on a bootstrap sample, that draw a few columns for each split (Breiman 2001).

    >>> RandomForestClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"]).predict([[0], [7]]).tolist()
    ['low', 'high']
    """

    max_features: MaxFeatures = "sqrt"
    class_weight: Annotated[Any, dict, list, StrOptions({"balanced", "balanced_subsample"}), None] = None


@parameters
class RandomForestRegressor(_Forest, TreesRegressor):
    """The mean of deep trees, each on a bootstrap sample. By default a split sees all columns: bagged trees."""

    max_features: MaxFeatures = 1.0


@parameters
class ExtraTreesClassifier(RandomForestClassifier):
    """A forest on all rows, whose splits try one random threshold in each column (Geurts et al. 2006)."""

    _is_random: ClassVar[bool] = True
    bootstrap: bool = False


@parameters
class ExtraTreesRegressor(RandomForestRegressor):
    """A forest on all rows, whose splits try one random threshold in each column (Geurts et al. 2006)."""

    _is_random: ClassVar[bool] = True
    bootstrap: bool = False
