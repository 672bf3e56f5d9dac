"""SHAP values for the estimators that are made of trees."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from whyfit.core import threads
from whyfit.core.arrays import Floats
from whyfit.learners.boosting.booster import Booster
from whyfit.learners.estimator import Estimator
from whyfit.learners.forests.model import Forest
from whyfit.learners.shapley.attribution import Attribution
from whyfit.learners.shapley.trees import TreeShap


class ExplainedTrees(Estimator):
    """`docs/explanations.md` says which output of each estimator is explained."""

    def shap_values(self, X: Any) -> Floats:
        """`(n_rows, n_columns)`, with a last axis for several outputs. With `expected_value_`, a row's add up to it."""
        X = self._new_rows(X)
        with threads.limit(getattr(self, "n_jobs", None)):
            values = self._on_own_scale(self._tree_shap().explain(X)).values.transpose(2, 0, 1)
        return values[..., 0] if values.shape[2] == 1 else values

    @property
    def expected_value_(self) -> Any:
        """The mean output on the training rows: a number, or one for each output."""
        check_is_fitted(self)
        base = self._tree_shap().base
        base = self._on_own_scale(Attribution(base, np.zeros((1, len(base), 1)))).base
        return float(base[0]) if len(base) == 1 else base.copy()

    def _trees(self) -> Booster | Forest:
        raise NotImplementedError

    def _on_own_scale(self, of_trees: Attribution) -> Attribution:
        return of_trees

    def _tree_shap(self) -> TreeShap:
        kept = vars(trees := self._trees())  # so that it goes when they do
        if "_tree_shap" not in kept:
            kept["_tree_shap"] = TreeShap(trees, np.arange(trees.n_columns))
        tree_shap: TreeShap = kept["_tree_shap"]
        return tree_shap
