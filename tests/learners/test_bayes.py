import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import discriminant_analysis, naive_bayes

from tests.learners.samples import sample
from whyfit import learners
from whyfit.learners import GaussianNB, LinearDiscriminantAnalysis, MultinomialNB

NAIVE = [
    ("GaussianNB", {}, np.asarray),
    ("GaussianNB", {"priors": [0.2, 0.1, 0.7], "var_smoothing": 0.0}, np.asfortranarray),
    ("MultinomialNB", {"alpha": np.arange(1.0, 9.0)}, np.asarray),
    ("MultinomialNB", {"fit_prior": False}, sparse.csr_matrix),
    ("BernoulliNB", {"binarize": 1.0, "class_prior": [0.2, 0.1, 0.7]}, np.asarray),
    ("BernoulliNB", {"alpha": 0.1}, sparse.csc_matrix),
]


@pytest.mark.parametrize(("name", "options", "layout"), NAIVE)
@pytest.mark.parametrize("n_rows", [200, 80_000])
def test_naive_bayes_agrees_with_scikit_learn(name, options, layout, n_rows):
    X, y, weight = sample(n_rows, n_classes=3)
    X = layout(np.abs(X))
    ours, theirs = (getattr(library, name)(**options).fit(X, y, weight) for library in (learners, naive_bayes))
    for method in ("predict_joint_log_proba", "predict_log_proba", "predict_proba"):
        assert_allclose(getattr(ours, method)(X[:50]), getattr(theirs, method)(X[:50]), atol=1e-7)
    for attribute in [name for name in vars(theirs) if name.endswith("_")]:
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-9)


@pytest.mark.parametrize(("name", "options", "layout"), NAIVE)
def test_pieces_add_up_to_the_whole(name, options, layout):
    X, y, _ = sample(n_classes=3)
    X, whole, pieces = layout(np.abs(X)), getattr(learners, name)(**options), getattr(learners, name)(**options)
    for rows in np.array_split(np.argsort(y), 7):
        pieces.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_allclose(pieces.predict_proba(X), whole.fit(X, y).predict_proba(X), atol=1e-9)


def test_no_smoothing_and_constant_columns_give_no_nan():
    assert_allclose(MultinomialNB(alpha=0).fit([[1, 0], [0, 1]], [0, 1]).predict_proba([[1, 1]]), 0.5)
    assert_allclose(GaussianNB().fit([[1], [1], [1]], [0, 1, 1]).predict_proba([[1]]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"priors": "given"},
        {"solver": "lsqr", "shrinkage": 0.3},
        {"solver": "lsqr", "shrinkage": "auto"},
        {"solver": "eigen"},
    ],
)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_lda_agrees_with_scikit_learn(options, n_classes):
    X, y, _ = sample(n_classes=n_classes)
    if "priors" in options:
        options = {"priors": np.arange(1, n_classes + 1) / sum(range(n_classes + 1))}
    ours = LinearDiscriminantAnalysis(store_covariance=True, **options).fit(X, y)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(store_covariance=True, **options).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert_allclose(ours.covariance_, theirs.covariance_, atol=1e-9)


@pytest.mark.parametrize("shape", [(200, 8), (30, 60)])
def test_lda_projects_as_scikit_learn_does_on_collinear_and_wide_data(shape):
    X, y, _ = sample(*shape, n_classes=4)
    X = np.column_stack([X, X[:, 0] - X[:, 1], np.full(len(X), 3.0)])
    ours = LinearDiscriminantAnalysis(n_components=2).fit(X, y)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(n_components=2).fit(X, y)
    assert_allclose(np.abs(ours.transform(X)), np.abs(theirs.transform(X)), atol=1e-7)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
