import numpy as np
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score

from whyfit.core.ranking import list_metrics


def test_the_metrics_equal_scikit_learns_and_their_definitions():
    is_relevant = np.random.default_rng(0).random((50, 30)) < 0.3
    is_relevant[:, -1], scores = True, np.tile(-np.arange(30.0), (50, 1))
    top, whole = (list_metrics(is_relevant[:, :k], is_relevant.sum(axis=1)) for k in (5, 30))
    assert np.isclose(top["ndcg"].mean(), ndcg_score(is_relevant, scores, k=5))
    assert np.isclose(whole["map"].mean(), label_ranking_average_precision_score(is_relevant, scores))
    assert np.allclose(whole["mrr"], 1 / (1 + is_relevant.argmax(axis=1)))
    assert np.allclose(top["precision"] * 5, top["recall"] * is_relevant.sum(axis=1))
    assert np.allclose(whole["recall"], 1)
