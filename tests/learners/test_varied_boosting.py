import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, svm

from tests.learners.samples import sample
from whyfit.core.losses import SquaredError
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.linear.many import fit_many
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules


def test_a_symmetric_tree_takes_the_best_split_for_each_whole_level():
    X, y, _ = sample(200, 4)
    X = X.round(1)
    rules = TreeRules(learning_rate=1, max_depth=3, l2_strength=2, is_symmetric=True)
    booster, leaves = fit_booster(bin_table(X), y, SquaredError(), Settings(1, rules)), np.zeros(200, int)

    def means(leaves):
        return (np.bincount(leaves, y - y.mean()) / (np.bincount(leaves) + 2))[leaves]

    for _ in range(3):
        cuts = [2 * leaves + (column > value) for column in X.T for value in np.unique(column)]
        leaves = max(cuts, key=lambda own: means(own) @ (y - y.mean()))
    assert_allclose(booster.predict(X), y.mean() + means(leaves), atol=1e-5)
    assert_allclose(booster.predict(X[:3]), booster.predict(X)[:3])


@pytest.mark.parametrize("kind", ["is_symmetric", "is_random"])
def test_plainer_trees_learn_as_well_as_the_usual_ones(kind):
    X, y, _ = sample(4000)
    X[::9, 0] = np.nan
    losses = []
    for is_plain in (False, True):
        settings = Settings(1000, TreeRules(0.05, max_depth=4, l2_strength=1, **{kind: is_plain}), patience=50)
        losses.append(
            fit_booster(bin_table(X), y, SquaredError(), settings, None, np.arange(800, 4000)).validation_loss.min()
        )
    assert losses[1] == pytest.approx(losses[0], rel=0.1)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_machines_for_text_come_near_the_minimum(n_classes):
    X, y, _ = sample(300, 40, n_classes)
    X = sparse.csr_array(X / 6)
    oracle = (
        svm.LinearSVC(C=0.3, fit_intercept=False) if n_classes else linear_model.Ridge(1 / 0.6, fit_intercept=False)
    )
    ours, theirs = fit_many(X, y, n_classes, np.full(300, 0.3), 0).coef, oracle.fit(X, y).coef_
    assert np.linalg.norm(ours - theirs) < 0.05 * np.linalg.norm(theirs)
