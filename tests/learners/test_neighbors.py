import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors

from tests.learners.samples import sample
from whyfit.core import threads
from whyfit.learners import KNeighborsClassifier, KNeighborsRegressor
from whyfit.learners.neighbors.model import Points

CHANGES = {
    "plain": lambda X: X,
    "ties": np.round,
    "offset": lambda X: X + 1.7e9,
    "tiny": lambda X: X * 1e-60,
    "huge": lambda X: X * 1e60,
    "far clusters": lambda X: X * 1e-3 + 1e6 * (X[:, :1] > 0),
    "an outlier": lambda X: np.where(X.max() == X, 1e50, X),
}


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("k", [1, 7, 301])
@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_the_search_is_exact(metric, change, k, algorithm):
    X, queries = CHANGES[change](sample(301)[0]), CHANGES[change](sample(45, seed=1)[0])
    distances, places = KNeighborsRegressor(k, metric=metric, algorithm=algorithm).fit(X, X[:, 0]).kneighbors(queries)
    everything = cdist(queries, X, metric)
    assert_allclose(distances, np.sort(everything)[:, :k], rtol=1e-12)
    assert_allclose(np.take_along_axis(everything, places, 1), distances, rtol=1e-12)
    assert np.diff(np.sort(places)).all()
    if change == "ties":
        assert_array_equal(places, np.argsort(everything, kind="stable")[:, :k])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "distance", "p": 1},
        {"algorithm": "kd_tree"},
        {"p": 3},
        {"metric": "cosine"},
        {"weights": np.exp},
    ],
)
@pytest.mark.parametrize("n_targets", [1, 2])
def test_agrees_with_scikit_learn(options, n_targets):
    X, y, _ = sample(n_classes=3)
    y, new = np.column_stack([y, y > 0]) if n_targets == 2 else y, np.vstack([sample(seed=1)[0], X[:3]])
    ours, theirs = (kind(**options).fit(X, y) for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier))
    for own, other in zip(ours.predict_proba(new), theirs.predict_proba(new), strict=True):
        assert_allclose(own, other, atol=1e-6)
    assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])
    assert_allclose(*(model.kneighbors_graph(new, 3, "distance").toarray() for model in (ours, theirs)), atol=1e-6)
    ours, theirs = (kind(**options).fit(X, y) for kind in (KNeighborsRegressor, neighbors.KNeighborsRegressor))
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-6)


def test_sparse_rows_and_later_changes_to_the_rows_change_nothing():
    X, y, _ = sample()
    rows, new = X.copy(), sample(seed=1)[0]
    dense, from_sparse = KNeighborsRegressor().fit(rows, y), KNeighborsRegressor().fit(sparse.csr_matrix(X), y)
    rows[:] = 0
    assert_allclose(dense.predict(sparse.csr_matrix(new)), from_sparse.predict(new))


def test_more_neighbours_than_rows_are_refused():
    with pytest.raises(ValueError, match="n_neighbors is 5"):
        KNeighborsRegressor().fit([[0], [1]], [0, 1]).predict([[0]])


@pytest.mark.parametrize("n_rows", [1, 32, 33, 97, 9001])
@pytest.mark.parametrize("n_threads", [1, 3])
def test_the_tree_finds_what_comparing_all_pairs_finds(n_rows, n_threads):
    random = np.random.default_rng(n_rows)
    points, queries = Points(random.integers(6, size=(n_rows, 3)) * 1.0, "euclidean"), random.integers(-2, 8, (300, 3))
    with threads.limit(n_threads):
        assert_array_equal(*(points.nearest(queries, min(n_rows, 9), by_tree) for by_tree in (True, False)))


@pytest.mark.parametrize("by_tree", [True, False])
def test_distances_that_overflow_still_give_distinct_rows(by_tree):
    X = sample(100)[0] * 1e300
    assert np.diff(np.sort(Points(X, "euclidean").nearest(X, 40, by_tree)[1])).all()
