"""AdaBoost for any number of classes (SAMME; Zhu et al. 2009): each member learns from the mistakes before it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from whyfit.core.arrays import Floats, Ints, Matrix
from whyfit.core.errors import InputError
from whyfit.core.losses import from_raw
from whyfit.learners.forests.fitting import Grower
from whyfit.learners.forests.model import Forest, Tree

M = TypeVar("M")

_LIGHTEST = 2.0**-52


def boost(
    fit: Callable[[Floats, int], tuple[M, Ints]],
    y: Floats,
    n_classes: int,
    weight: Floats,
    keys: list[int],
    rate: float,
) -> Iterator[tuple[M, float, float]]:
    """Each member, with its say and its error. `fit(weights, key)` gives a member and its classes for the rows."""
    has_weight, weight = weight > 0, weight / weight.sum()
    for position, key in enumerate(keys):
        weight = np.maximum(weight, _LIGHTEST) * has_weight
        member, predicted = fit(weight, key)
        is_wrong = predicted != y
        error = float((weight * is_wrong).sum() / weight.sum())
        if error <= 0:
            yield member, 1.0, 0.0
            return
        if error >= 1 - 1 / n_classes:
            if not position:
                raise InputError("The first member is no better than a guess, so there is nothing to boost.")
            return
        say = rate * math.log((1 - error) / error * (n_classes - 1))
        yield member, say, error
        weight *= np.where(is_wrong, 1.0, math.exp(-min(say, 700)))
        weight /= weight.sum()


def tree_fitter(grower: Grower, X: Matrix, n_classes: int) -> Callable[[Floats, int], tuple[Tree, Ints]]:
    """`fit` for trees, on a table that is ranked once."""

    def fit(weight: Floats, key: int) -> tuple[Tree, Ints]:
        tree = grower.grow(weight, key)
        return tree, tree.values.argmax(axis=1)[Forest((tree,), X.shape[1], n_classes).leaves(X)[0]]

    return fit


@dataclass(frozen=True)
class Committee:
    """Boosted trees. The forest's mean is each class's share of the say."""

    forest: Forest

    def __post_init__(self) -> None:
        if self.forest.n_classes < 2:
            raise ValueError("the committee has no classes")

    @staticmethod
    def of(trees: list[Tree], says: Floats, n_columns: int) -> "Committee":
        classes = np.arange(trees[0].values.shape[1])
        voting = (
            Tree(tree.nodes, share * (tree.values.argmax(axis=1)[:, None] == classes), tree.facts)
            for tree, share in zip(trees, says / says.mean(), strict=True)
        )
        return Committee(Forest(tuple(voting), n_columns, len(classes)))

    @property
    def n_columns(self) -> int:
        return self.forest.n_columns

    @property
    def n_classes(self) -> int:
        return self.forest.n_classes

    def predict(self, X: Matrix) -> Floats:
        return probabilities(self.forest.predict(X))


def margins(shares: Floats) -> Floats:
    """From shares of the say: 1 where all members vote for a class, and `-1 / (n_classes - 1)` where none does."""
    return np.asarray((shares.shape[1] * shares - 1) / (shares.shape[1] - 1))


def probabilities(shares: Floats) -> Floats:
    """As scikit-learn's: they order the classes rightly, but lie far too close to even."""
    return from_raw("softmax", scores(shares.T))


def scores(shares: Floats) -> Floats:
    """Before the softmax; both are `(n_classes, n_rows)`."""
    return np.asarray(margins(shares.T).T / (len(shares) - 1))
