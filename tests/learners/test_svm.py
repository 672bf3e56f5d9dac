import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from tests.learners.samples import sample
from whyfit.learners import SVC, SVR

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

KERNELS = [{}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1.0, "degree": 2}, {"gamma": 0.5, "C": 20}]


@pytest.mark.parametrize("options", KERNELS)
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_agrees_with_libsvm(options, n_classes, layout):
    X, y, weight = sample(300, n_classes=n_classes)
    new, kinds = sample(seed=1)[0], (SVC, svm.SVC) if n_classes else (SVR, svm.SVR)
    ours = kinds[0](tol=1e-7, **options).fit(layout(X), y, weight + 0.5)
    theirs = kinds[1](tol=1e-7, **options).fit(X, y, weight + 0.5)
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=5e-3)
    assert_allclose(ours.predict(layout(new)), theirs.predict(new), atol=1e-3)
    if n_classes:
        assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-3)
    if options.get("kernel") == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize(("n_columns", "cache_size"), [(8, 200), (8, 0.05), (130, 200)])
def test_working_sets_reach_the_same_minimum(n_classes, n_columns, cache_size):
    X, y, _ = sample(2000, n_columns, n_classes)
    kinds, decide = ((SVC, svm.SVC), "decision_function") if n_classes else ((SVR, svm.SVR), "predict")
    ours, theirs = kinds[0](cache_size=cache_size).fit(X, y), kinds[1]().fit(X, y)
    assert_allclose(getattr(ours, decide)(X), getattr(theirs, decide)(X), atol=0.01)
    assert len(ours.cost_history_) > 2
    assert np.all(np.diff(ours.cost_history_) <= 1e-6 * abs(ours.cost_history_[-1]))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated(n_classes):
    X, y, _ = sample(3000, n_classes=n_classes)
    ours = SVC(probability=True).fit(X[:600], y[:600]).predict_proba(X[600:])
    theirs = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(X[:600], y[:600]).predict_proba(X[600:])
    assert log_loss(y[600:], ours) < 1.02 * log_loss(y[600:], theirs)
    assert ours.max(axis=1).mean() == pytest.approx(np.mean(ours.argmax(axis=1) == y[600:]), abs=0.04)


def test_a_class_of_one_row_gets_a_probability():
    X, y, _ = sample(40, n_classes=2)
    y[0] = 2
    assert_allclose(SVC(probability=True).fit(X, y).predict_proba(X).sum(axis=1), 1)


def test_a_shift_of_the_columns_changes_nothing():
    X, y, _ = sample(n_classes=2)
    near, far = (SVC(gamma=0.1).fit(rows, y).decision_function(rows) for rows in (X, X + 1.7e9))
    assert_allclose(near, far, atol=5e-3)


def test_a_row_is_decided_the_same_alone_and_on_any_threads():
    X, y, _ = sample(2000, n_classes=3)
    one, many = (SVC(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.decision_function(X[77:78])[0], many.decision_function(X)[77])


def test_running_out_of_steps_warns_and_an_overflow_is_an_error():
    X, y, _ = sample(n_classes=2)
    with pytest.warns(ConvergenceWarning, match="5 iterations"):
        SVC(max_iter=5).fit(X, y)
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=200, gamma=100.0).fit(X, y)


def test_an_outlier_does_not_blur_the_other_rows():
    X, y, _ = sample(n_classes=2)
    X[0, 0] = 1e12
    ours, theirs = (kind(gamma=0.2).fit(X, y).decision_function(X[1:]) for kind in (SVC, svm.SVC))
    assert_allclose(ours, theirs, atol=5e-3)


def test_a_class_without_weight_is_never_predicted():
    X, y, _ = sample(n_classes=3)
    weighted, without = SVC(gamma=0.1, probability=True).fit(X, y, y > 0), SVC(gamma=0.1).fit(X[y > 0], y[y > 0])
    assert_array_equal(weighted.predict(X), without.predict(X))
    assert weighted.predict_proba(X)[:, 0].max() < 1e-5
