from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as oracle

from whyfit.core import metrics
from whyfit.core.intervals import bootstrap
from whyfit.core.metrics import METRICS


def sample(n_classes):
    """With tied scores."""
    random = np.random.default_rng(n_classes)
    y = random.integers(n_classes, size=300)
    scores = random.integers(1, 5, (300, n_classes)) + np.eye(n_classes)[y]
    return y, scores / scores.sum(axis=1, keepdims=True), random.random(300)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_metrics_agree_with_scikit_learn(n_classes):
    y, p, weight = sample(n_classes)
    average, guess = "binary" if n_classes == 2 else "macro", p.argmax(axis=1)
    classes = [1] if n_classes == 2 else range(n_classes)

    def by_class(score):
        return lambda sample_weight: np.mean([score(k, sample_weight=sample_weight) for k in classes])

    expected = {
        "log_loss": partial(oracle.log_loss, y, p),
        "accuracy": partial(oracle.accuracy_score, y, guess),
        "precision": partial(oracle.precision_score, y, guess, average=average),
        "recall": partial(oracle.recall_score, y, guess, average=average),
        "specificity": by_class(lambda k, **w: oracle.recall_score(y != k, guess != k, **w)),
        "f1": partial(oracle.f1_score, y, guess, average=average),
        "f1_macro": partial(oracle.f1_score, y, guess, average="macro"),
        "f1_weighted": partial(oracle.f1_score, y, guess, average="weighted"),
        "roc_auc": by_class(lambda k, **w: oracle.roc_auc_score(y == k, p[:, k], **w)),
        "average_precision": by_class(lambda k, **w: oracle.average_precision_score(y == k, p[:, k], **w)),
    }
    assert set(expected) == {name for name, metric in METRICS.items() if metric.for_classes}
    for name, score in expected.items():
        assert_allclose(METRICS[name](y, p, weight), score(sample_weight=weight), err_msg=name)
    assert_allclose(metrics.confusion_matrix(y, p, weight), oracle.confusion_matrix(y, guess, sample_weight=weight))


def test_number_metrics_agree_with_scikit_learn():
    y, predicted, weight = np.random.default_rng(0).random((3, 200)) + np.array([[1e9], [1e9], [0]])
    scores = {"rmse": oracle.root_mean_squared_error, "mae": oracle.mean_absolute_error, "r2": oracle.r2_score}
    for name, score in scores.items():
        assert_allclose(METRICS[name](y, predicted, weight), score(y, predicted, sample_weight=weight), rtol=1e-6)


def test_curves_agree_with_scikit_learn():
    y, p, weight = sample(2)
    alarms, hits, _ = oracle.roc_curve(y, p[:, 1], sample_weight=weight, drop_intermediate=False)
    assert_allclose(metrics.roc_curve(y == 1, p[:, 1], weight), (alarms, hits))
    precision, recall, _ = oracle.precision_recall_curve(y, p[:, 1], sample_weight=weight)
    assert_allclose(metrics.precision_recall_curve(y == 1, p[:, 1], weight), (recall[-2::-1], precision[-2::-1]))


def test_a_class_that_the_model_lacks_is_always_wrong():
    y, p = np.array([1, -1]), np.array([[0.1, 0.9], [0.1, 0.9]])
    assert METRICS["accuracy"](y, p) == METRICS["precision"](y, p) == 0.5
    assert METRICS["log_loss"](y, p) > 10


def interval_of_mean(values, units=None):
    mean = {"mean": lambda weight: np.average(values, weights=weight)}
    return bootstrap(mean, np.ones(len(values)), units)["mean"]


def test_the_interval_of_a_mean_is_two_standard_errors():
    values = np.random.default_rng(0).normal(size=900)
    estimate = interval_of_mean(values)
    assert_allclose([estimate.low, estimate.high], values.mean() + np.array([-1.96, 1.96]) / 30, atol=0.008)


def test_copies_are_no_further_evidence():
    values = np.random.default_rng(0).normal(size=200)
    once, tenfold = interval_of_mean(values), interval_of_mean(values.repeat(10), np.arange(200).repeat(10))
    assert_allclose([tenfold.low, tenfold.high], [once.low, once.high])
