"""Single decision trees as scikit-learn estimators."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.learners.forests.base import MaxFeatures, TreesClassifier, TreesEstimator, TreesRegressor
from whyfit.learners.forests.fitting import Grower
from whyfit.learners.forests.model import Forest, Tree
from whyfit.learners.forests.pruning import pruning_path
from whyfit.learners.forests.ranks import rank_table
from whyfit.learners.parameters import parameters

_LEAF, _UNDEFINED = -1, -2


@dataclass(frozen=True)
class Structure:
    """A tree in the arrays of scikit-learn's `tree_`. They are copies: changing them changes no prediction."""

    children_left: Ints
    children_right: Ints
    feature: Ints
    threshold: Floats
    missing_go_to_left: Mask
    value: Floats  # (n_nodes, n_targets, n_classes)
    impurity: Floats
    n_node_samples: Ints
    weighted_n_node_samples: Floats
    node_count: int
    n_leaves: int
    max_depth: int

    @staticmethod
    def of(tree: Tree, sizes: list[int]) -> "Structure":
        left, column = (tree.nodes[name].astype(np.int64) for name in ("left", "column"))
        value = np.zeros((len(left), len(sizes), max(sizes)))
        value[:, np.arange(max(sizes)) < np.array(sizes)[:, None]] = tree.values
        return Structure(
            np.where(left, left, _LEAF),
            np.where(left, left + 1, _LEAF),
            np.where(left, column >> 1, _UNDEFINED),
            np.where(left, tree.nodes["threshold"], _UNDEFINED),
            (left > 0) & (column & 1 == 0),
            value,
            tree.facts["impurity"].copy(),
            tree.facts["n_rows"].copy(),
            tree.facts["weight"].copy(),
            node_count=len(left),
            n_leaves=len(left) // 2 + 1,
            max_depth=tree.depth(),
        )


@parameters
class DecisionTree(TreesEstimator):
    splitter: Literal["best", "random"] = "best"
    max_features: MaxFeatures = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree on `X`, dense or sparse, with NaN for missing values."""
        X, numbers, n_classes, weight = self._rows(X, y, sample_weight)
        settings = self._settings(X, self.splitter == "random", is_exact=True)
        with threads.limit(self.n_jobs):
            tree = Grower(rank_table(X), numbers, n_classes, settings).grow(weight, self._seed())
        self.max_features_ = settings.n_columns
        return self._holding(Forest((tree,), X.shape[1], n_classes))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas`, at which the unpruned tree loses a branch, and its leaves' `impurities` after each."""
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned.forest_.trees[0])
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def apply(self, X: Any) -> Ints:
        """The leaf in which each row ends."""
        return np.asarray(self._leaves(X)[0])

    def decision_path(self, X: Any) -> Any:
        """A sparse `(n_rows, n_nodes)` matrix, with a 1 for each node that a row passes."""
        nodes, tree = [self.apply(X)], self.forest_.trees[0]
        rows, parents = [np.arange(len(nodes[0]))], np.zeros(len(tree.nodes), np.int64)
        parents[tree.nodes["left"][tree.splits] + np.array([[0], [1]])] = tree.splits
        while (is_below := nodes[-1] > 0).any():
            rows.append(rows[-1][is_below])
            nodes.append(parents[nodes[-1][is_below]])
        cells = np.concatenate(rows), np.concatenate(nodes)
        return sparse.csr_matrix((np.ones(len(cells[0]), np.int64), cells), (len(rows[0]), len(parents)))

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    @property
    def tree_(self) -> Structure:
        check_is_fitted(self)
        if not self._structure:
            sizes = np.atleast_1d(getattr(self, "n_classes_", [1] * self.n_outputs_)).tolist()
            self._structure.append(Structure.of(self.forest_.trees[0], sizes))
        return self._structure[0]

    def _holding(self, forest: Forest) -> Self:
        self.forest_ = forest
        self._structure: list[Structure] = []  # made when first asked for
        return self


@parameters
class DecisionTreeClassifier(DecisionTree, TreesClassifier):
    """Each split lowers Gini impurity, or entropy, as much as any threshold can.

    >>> DecisionTreeClassifier().fit([[1], [2], [6]], ["low", "low", "high"]).tree_.threshold[0]
    np.float64(4.0)
    """


@parameters
class DecisionTreeRegressor(DecisionTree, TreesRegressor):
    """Each split lowers the squared error, or the Poisson deviance, as much as any threshold can.

    >>> DecisionTreeRegressor(max_depth=1).fit([[1], [2], [6]], [10, 12, 50]).predict([[0], [9]])
    array([11., 50.])
    """
