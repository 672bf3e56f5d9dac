import pickle

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.kmeans.estimators import KMeans, MiniBatchKMeans
from whyfit.learners.kmeans.fitting import fit_kmeans
from whyfit.learners.kmeans.model import Centres


def noise(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).standard_normal((n_rows, n_columns))


@pytest.mark.filterwarnings("ignore:X has too few distinct rows")
@parametrize_with_checks([KMeans(), MiniBatchKMeans()])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("shape", "k"), [((301, 2), 5), ((9000, 7), 13), ((500, 90), 3), ((40, 1), 1)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_iterations_are_scikit_learns(shape, k, is_weighted):
    X = noise(*shape)
    weight = np.random.default_rng(1).random(len(X)) if is_weighted else None
    settings = {"init": X[:k], "n_init": 1, "tol": 0, "max_iter": 40}
    ours = KMeans(k, **settings).fit(X, sample_weight=weight)
    oracle = sklearn.cluster.KMeans(k, **settings).fit(X, sample_weight=weight)
    assert_array_equal(ours.labels_, oracle.labels_)
    assert_allclose(ours.cluster_centers_, oracle.cluster_centers_, atol=1e-12)
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(oracle.inertia_), oracle.n_iter_)
    assert_allclose(ours.transform(X), cdist(X, ours.cluster_centers_))
    assert ours.score(X, sample_weight=weight) == pytest.approx(-ours.inertia_)


def test_history_is_the_inertia_of_shorter_fits():
    X = noise(700, 4)
    history = fit_kmeans(X, 6, max_iter=8).history
    assert_allclose(history, [fit_kmeans(X, 6, max_iter=n).inertia for n in range(1, 9)], rtol=1e-12)


AWKWARD = {
    "far from the origin": lambda X: X + 1e12,
    "far apart": lambda X: X + 1e9 * (np.arange(len(X)) % 2)[:, None],
    "tiny": lambda X: X * 1e-60,
    "huge": lambda X: X * 1e60,
    "mixed scales": lambda X: X * [1e-8, 1, 1e8],
    "constant column": lambda X: X * [0, 1, 1] + 0.1,
    "outlier": lambda X: np.vstack([X[:1], [[1e40, 0, 0]], X]),
    "outlier first": lambda X: np.vstack([[[1e20, 0, 0]], X]),
    "ties": np.round,
    "float32": lambda X: (X + 1000).astype(np.float32),
    "by column": np.asfortranarray,
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("start", ["k-means++", "random"])
def test_labels_are_the_nearest_centres_and_centres_their_means(kind, start):
    X = AWKWARD[kind](noise(5000, 3))
    found = fit_kmeans(X, 7, start=start, tol=0, max_iter=1000)
    squares = cdist(X, found.model.centres, "sqeuclidean")
    assert_allclose(squares[np.arange(len(X)), found.labels], squares.min(axis=1), rtol=1e-14)
    assert_array_equal(found.model.assign(X)[0], found.labels)
    assert found.inertia == pytest.approx(squares.min(axis=1).sum(), rel=1e-12, abs=0)
    assert found.n_used == 7
    assert (np.diff(found.history) <= 1e-6 * found.inertia).all()
    means = np.array([X[found.labels == label].mean(axis=0, dtype=np.float64) for label in range(7)])
    assert (np.abs(found.model.centres - means) <= 1e-6 * np.abs(means).max(axis=1, keepdims=True)).all()


def test_rows_a_hair_from_the_border_take_the_right_side():
    offsets = np.tile([-1e-11, 1e-11, 0], 30)
    X = np.column_stack([0.5 + offsets, noise(90, 1)])
    assert_array_equal(Centres(np.array([[0.0, 0], [1, 0]])).assign(X)[0], offsets > 0)


def test_default_start_is_as_good_as_scikit_learns():
    X = make_blobs(2000, 5, centers=25, random_state=0)[0]
    ours = np.mean([fit_kmeans(X, 25, seed=seed).inertia for seed in range(20)])
    theirs = np.mean([sklearn.cluster.KMeans(25, random_state=seed).fit(X).inertia_ for seed in range(20)])
    assert ours < 1.05 * theirs
    assert fit_kmeans(X, 25, n_init=20).inertia < ours


def test_empty_clusters_are_relocated():
    X = noise(200, 2)
    found = fit_kmeans(X, 5, start=np.full((5, 2), 100.0), max_iter=1)
    assert (found.n_used, len(found.history)) == (5, 1)


def test_too_few_distinct_rows_warn():
    with pytest.warns(ConvergenceWarning, match="only 3 of 5"):
        model = KMeans(5, random_state=0).fit(np.tile(noise(3, 2), (50, 1)))
    assert model.inertia_ < 1e-20
    assert model.n_iter_ < 5


def test_rows_without_weight_are_labelled_but_do_not_count():
    X, weight = noise(6000, 2), np.arange(6000) % 5 > 0
    found = fit_kmeans(X, 4, weight=weight * 1.0)
    assert_array_equal(found.model.centres, fit_kmeans(X[weight], 4).model.centres)
    assert_array_equal(found.labels, found.model.assign(X)[0])


def test_threads_change_nothing():
    X = noise(30_000, 12)

    def centres(n_threads):
        with threads.limit(n_threads):
            return fit_kmeans(X, 20, max_iter=10).model.centres

    with threads.limit(2):
        side_by_side = threads.each(centres, [1, 1, 2])
    for other in [centres(2), centres(3), *side_by_side]:
        assert_array_equal(other, centres(1))


def test_partial_fit_agrees_with_scikit_learn():
    X = noise(600, 3)
    settings = {"init": X[:4], "n_init": 1, "reassignment_ratio": 0}
    ours, oracle = MiniBatchKMeans(4, **settings), sklearn.cluster.MiniBatchKMeans(4, **settings)
    for batch in np.split(X, 12):
        ours = pickle.loads(pickle.dumps(ours.partial_fit(batch)))
        oracle.partial_fit(batch)
    assert_allclose(ours.cluster_centers_, oracle.cluster_centers_)


def test_mini_batches_find_blobs_and_revive_a_starved_centre():
    X, truth = make_blobs(20_000, 8, centers=6, random_state=0)
    model = MiniBatchKMeans(6, random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    assert model.n_iter_ < 20
    starved = MiniBatchKMeans(2, init=[X[0], X[0] + 1e3], random_state=0).fit(X)
    assert set(starved.labels_) == {0, 1}


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (noise(2, 2), {}, "3 clusters of 2 rows"),
        (np.array([[0, 1], [1, np.nan], [2, 3.0]]), {}, "NaN, first in column 1"),
        (noise(9, 2) * 1e200, {}, "too large"),
        (noise(9, 2), {"init": noise(2, 2)}, "starting centres"),
        (sparse.eye_array(20_000, format="csr"), {}, "Reduce the columns"),
    ],
)
def test_bad_input_is_named(kind, X, settings, message):
    with pytest.raises(InputError, match=message):
        kind(3, **settings).fit(X)


def test_centres_check_themselves_and_their_input():
    for damaged in np.zeros(3), np.zeros((0, 2)), np.full((1, 1), np.nan), np.zeros((2, 2), int):
        with pytest.raises(ValueError, match=r"belongs|well formed"):
            Centres(damaged)
    with pytest.raises(ValueError, match="2 columns"):
        Centres(np.eye(2)).assign(np.eye(3))
    with pytest.raises(InputError, match="NaN"):
        Centres(np.eye(2)).assign(np.array([[np.nan, 0]]))
