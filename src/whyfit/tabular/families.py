"""The choices of `--model` beside boosting: each learner with its preparation, and one dial for its capacity."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from whyfit.core import blas, losses
from whyfit.core.moments import moments_by_group
from whyfit.core.optimisers import Optimiser
from whyfit.features.dense import Style
from whyfit.learners.bayes import counts, discriminant
from whyfit.learners.bayes.gaussian import Gaussians
from whyfit.learners.fitted import Model
from whyfit.learners.forests import adaboost
from whyfit.learners.forests import fitting as trees
from whyfit.learners.forests.model import Forest
from whyfit.learners.forests.ranks import rank_table
from whyfit.learners.linear import fitting as linear
from whyfit.learners.linear.objective import Stop
from whyfit.learners.linear.penalties import elastic_net
from whyfit.learners.neighbors.model import Neighbors, Points
from whyfit.learners.network import settings as network
from whyfit.learners.network.training import fit_perceptron
from whyfit.learners.svm import fitting as svm
from whyfit.learners.svm.similarity import Similarity, scaled_gamma
from whyfit.tabular.target import Task
from whyfit.tabular.workshop import Rows

_N_TREES = 150
_FOREST_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Family:
    title: str
    style: Style
    fit: Callable[[Rows, float], Model]
    dial: str
    settings: tuple[float, ...]  # from the least capacity to the most; the search starts in the middle
    task: Task | None = None  # the only one that it can do
    most_rows: int | None = None  # of a model that keeps rows, and whose time grows with their square


def fit_linear(l1_ratio: float, loss_name: Literal["usual", "huber", "hinge"], rows: Rows, penalty: float) -> Model:
    loss, targets = losses.for_classes(rows.n_classes) if rows.n_classes else losses.SquaredError(), rows.y
    if loss_name == "huber" or (rows.wants_median and penalty):
        loss = losses.Huber(losses.robust_spread(rows.y) / (10 if rows.wants_median else 2))
    elif loss_name == "hinge":
        loss, targets = losses.Hinge.squared(), linear.targets_for(rows.y, rows.n_classes)
    problem = linear.Problem(rows.X, targets, loss, rows.weight)
    return problem.fit(elastic_net(penalty, l1_ratio), linear.Settings(stop=Stop(300, 1e-3))).model


def _svm(rows: Rows, C: float) -> Model:
    settings = svm.Settings(Similarity("rbf", scaled_gamma(rows.X), 0.0, 0), C)
    machine = svm.fit_machine(rows.X, rows.y, rows.n_classes, settings, rows.weight).model
    return replace(machine, sigmoids=np.tile([2.0, 0.0], (len(machine.intercepts), 1)))  # calibration follows


def _tree_settings(rows: Rows) -> trees.Settings:
    return trees.Settings("gini" if rows.n_classes else "squared_error")


def _tree(rows: Rows, n_leaves: float) -> Model:
    settings = replace(_tree_settings(rows), max_leaves=int(n_leaves), min_rows=min(len(rows.y) // 20 + 1, 5))
    tree = trees.Grower(rank_table(rows.X), rows.y, rows.n_classes, settings).grow(rows.weight, rows.seed)
    return Forest((tree,), rows.X.shape[1], rows.n_classes).bare()


def _forest(is_random: bool, rows: Rows, leaf_rows: float) -> Model:
    n_rows, n_columns = rows.X.shape
    n_drawn = max(n_columns**0.5, min(n_columns, 100) * (0.2 if rows.n_classes else 0.4) * (1 + is_random))
    most_leaves = _FOREST_BYTES // (_N_TREES * 16 * (2 + max(rows.n_classes, 1)))
    settings = replace(_tree_settings(rows), n_columns=round(n_drawn), is_random=is_random, is_exact=False)
    settings = replace(
        settings, min_rows=int(leaf_rows), max_leaves=most_leaves if n_rows > most_leaves * leaf_rows else None
    )
    bag, keys = trees.Bag(rows.weight, None if is_random else n_rows), trees.tree_keys(rows.seed, _N_TREES)
    return trees.fit_forest(rank_table(rows.X), rows.y, rows.n_classes, settings, bag.weights, keys).bare()


def _adaboost(rows: Rows, n_leaves: float) -> Model:
    settings = replace(_tree_settings(rows), max_leaves=max(int(n_leaves), rows.n_classes), is_exact=False)
    fit = adaboost.tree_fitter(
        trees.Grower(rank_table(rows.X), rows.y, rows.n_classes, settings), rows.X, rows.n_classes
    )
    keys = trees.tree_keys(rows.seed, _N_TREES)
    members, says, _ = zip(*adaboost.boost(fit, rows.y, rows.n_classes, rows.weight, keys, 0.5), strict=True)
    return adaboost.Committee(adaboost.Committee.of(list(members), np.array(says), rows.X.shape[1]).forest.bare())


def _mlp(rows: Rows, n_epochs: float) -> Model:
    settings = network.Settings(
        hidden=(128, 64),
        decay=0.05,
        dropout=0.1 if rows.n_classes else 0.0,
        optimiser=Optimiser.named("adamw"),
        rate=4e-3,
        schedule="cosine",
        batch_rows=min(max(len(rows.y) // 30, 16), 256),
        n_epochs=int(n_epochs),
        patience=np.inf,
        seed=rows.seed,
    )
    return fit_perceptron(rows.X, rows.y, rows.n_classes, settings, rows.weight)


def _knn(rows: Rows, k: float) -> Model:
    return Neighbors(Points(rows.X, "manhattan"), rows.y, rows.weight, rows.n_classes, min(int(k), len(rows.y)))


def _gaussian_bayes(rows: Rows, smoothing: float) -> Model:
    moments = moments_by_group(rows.X, rows.y, rows.n_classes, rows.weight)
    return Gaussians.of(moments, moments.totals / len(rows.y), smoothing)


def _counting_bayes(is_bernoulli: bool, rows: Rows, alpha: float) -> Model:
    totals, sums = counts.count_by_class(rows.X, rows.y, rows.n_classes, rows.weight)
    if is_bernoulli:
        return counts.bernoulli(totals / len(rows.y), *counts.flag_chances(totals, sums, alpha))
    return counts.multinomial(totals / len(rows.y), sums, alpha)


def _lda(rows: Rows, shrinkage: float) -> Model:
    moments = moments_by_group(rows.X, rows.y, rows.n_classes, rows.weight)
    shares = moments.totals / len(rows.y)
    with blas.one_thread():
        covariance = discriminant.covariance_within(rows.X, rows.y, moments, shares, shrinkage, rows.weight)
        return discriminant.discriminant(moments.means, shares, discriminant.whitening(covariance, 1e-4), 1e-4).model


def _linear_family(title: str, l1_ratio: float = 0.0, loss: Literal["usual", "huber", "hinge"] = "usual") -> Family:
    penalties = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6)
    return Family(title, "scaled", partial(fit_linear, l1_ratio, loss), "penalty", penalties)


_RIDGE = _linear_family("a linear model with an L2 penalty")
_LEAF_ROWS = (100, 40, 15, 6, 3, 1)
_CLASSES: Task = "classification"

FAMILIES = {
    "linear": _RIDGE,
    "logistic": replace(_RIDGE, task=_CLASSES),
    "ridge": replace(_RIDGE, task="regression"),
    "least_squares": replace(_RIDGE, title="least squares", settings=(0,), task="regression"),
    "lasso": _linear_family("a linear model with an L1 penalty", 1.0),
    "elastic_net": _linear_family("a linear model with L1 and L2 penalties", 0.5),
    "huber": replace(_linear_family("a linear model with the Huber loss", loss="huber"), task="regression"),
    "linear_svm": replace(_linear_family("a linear support vector machine", loss="hinge"), task=_CLASSES),
    "svm": Family(
        "a Gaussian support vector machine", "squashed", _svm, "C", (0.03, 0.1, 0.3, 1, 3, 10, 30), most_rows=20_000
    ),
    "tree": Family("a decision tree", "ordered", _tree, "leaves", (2, 4, 8, 16, 32, 64, 128, 512, 2048)),
    "random_forest": Family("a random forest", "ordered", partial(_forest, False), "rows per leaf", _LEAF_ROWS),
    "extra_trees": Family("extremely randomised trees", "ordered", partial(_forest, True), "rows per leaf", _LEAF_ROWS),
    "adaboost": Family("AdaBoost", "ordered", _adaboost, "leaves", (2, 4, 16, 64, 256), _CLASSES),
    "mlp": Family("a multilayer perceptron", "squashed", _mlp, "epochs", (1, 2, 4, 8, 16, 32, 64, 128)),
    "knn": Family("nearest neighbours", "squashed", _knn, "neighbours", (200, 100, 50, 25, 12, 6, 3), most_rows=50_000),
    "gaussian_nb": Family(
        "Gaussian naive Bayes", "scaled", _gaussian_bayes, "added variance", (10, 1, 0.1, 0.01, 1e-3), _CLASSES
    ),
    "multinomial_nb": Family(
        "multinomial naive Bayes", "flags", partial(_counting_bayes, False), "alpha", (30, 5, 1, 0.2, 0.03), _CLASSES
    ),
    "bernoulli_nb": Family(
        "Bernoulli naive Bayes", "flags", partial(_counting_bayes, True), "alpha", (30, 5, 1, 0.2, 0.03), _CLASSES
    ),
    "lda": Family("linear discriminant analysis", "scaled", _lda, "shrinkage", (0.9, 0.5, 0.1, 0.01, 1e-3), _CLASSES),
}
