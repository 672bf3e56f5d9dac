import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import cluster
from sklearn.utils.estimator_checks import parametrize_with_checks

from whyfit.learners.dbscan import fitting
from whyfit.learners.dbscan.estimator import DBSCAN
from whyfit.learners.dbscan.fitting import fit_dbscan
from whyfit.learners.neighbors.model import METRICS, Points

MEASURED = ["euclidean", "manhattan", "chebyshev"]
CHANGES = {
    "plain": lambda X: X,
    "float32": lambda X: np.asfortranarray(X, np.float32),
    "offset": lambda X: X + 1.7e9,
    "tiny": lambda X: X * 1e-60,
    "huge": lambda X: X * 1e60,
    "far clusters": lambda X: X * 1e-3 + 1e6 * (X[:, :1] > 0),
    "an outlier": lambda X: np.where(X.max() == X, 1e50, X),
    "a constant column": lambda X: np.column_stack([np.ones(len(X)), X]),
    "repeats": lambda X: np.vstack([X[::3], X, X[::7]]),
}


def blobs(n_rows, n_columns):
    random = np.random.default_rng(n_rows)
    return random.normal(size=(n_rows, n_columns)) + 3 * random.normal(size=(6, n_columns))[np.arange(n_rows) % 6]


def radius(X, k, metric="euclidean"):
    return 1.0001 * np.median(Points(X.astype(float), METRICS[metric]).nearest(X, k)[0][:, -1])


def assert_as_scikit_learn(X, eps, weight=None, n_jobs=None, **options):
    algorithm = "brute" if options.get("metric") == "cosine" else "kd_tree"
    theirs = cluster.DBSCAN(eps, algorithm=algorithm, **options).fit(X, sample_weight=weight)
    ours = DBSCAN(eps, n_jobs=n_jobs, **options).fit(X, sample_weight=weight)
    for name in "core_sample_indices_", "labels_", "components_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    return ours


@parametrize_with_checks([DBSCAN()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", MEASURED)
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("n_columns", [1, 3, 20])
def test_finds_scikit_learns_clusters(metric, change, n_columns):
    X = CHANGES[change](blobs(700, n_columns))
    assert assert_as_scikit_learn(X, radius(X, 5, metric), metric=metric).labels_.max() > 0


@pytest.mark.parametrize("n_rows", [1, 2, 31, 32, 33, 64, 65, 161])
@pytest.mark.parametrize("min_samples", [1, 3, 40])
def test_any_number_of_rows(n_rows, min_samples):
    for eps in 0.01, 0.8, 3, 100:
        assert_as_scikit_learn(blobs(n_rows, 2), eps, min_samples=min_samples)


@pytest.mark.parametrize("metric", MEASURED)
@pytest.mark.parametrize(("step", "offset"), [(1, 0), (1, 2**40), (0.1, 0)])
@pytest.mark.parametrize(("n_steps", "min_samples"), [(1, 3), (2, 6), (5, 30)])
def test_distances_that_equal_eps(metric, step, offset, n_steps, min_samples):
    X = np.random.default_rng(0).integers(50, size=(900, 2)) * step + offset
    assert_as_scikit_learn(X.astype(float), n_steps * step, metric=metric, min_samples=min_samples)


def test_a_border_row_between_two_clusters_joins_the_first():
    X = np.array([[0.0], [10], [11], [12], [13], [-9], [-11], [-12], [-13]])
    for rows in X, np.vstack([X[:1], X[:0:-1]]):
        assert assert_as_scikit_learn(rows, 10, min_samples=4).labels_.tolist() == [0] * 5 + [1] * 4


@pytest.mark.parametrize("weights", [[0, 1, 1, 7], [0.25, 0.5, 1.5], [-1, 1, 2, 3]])
def test_weights(weights):
    X = CHANGES["repeats"](blobs(900, 2))
    assert_as_scikit_learn(X, radius(X, 6), np.random.default_rng(0).choice(weights, len(X)))


@pytest.mark.parametrize(("eps", "options"), [(0.004, {"metric": "cosine"}), (1.6, {"metric": "minkowski", "p": 1})])
def test_other_names_of_metrics(eps, options):
    assert assert_as_scikit_learn(blobs(600, 4), eps, **options).labels_.max() > 0


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
@pytest.mark.parametrize("k", [5, 60])
def test_any_number_of_threads(n_jobs, k):
    X = blobs(12_000, 3)
    assert_as_scikit_learn(X, radius(X, k), n_jobs=n_jobs, min_samples=k)


def test_memory_is_linear_in_the_rows_whatever_eps_is():
    """Kernels cannot allocate, so all memory is NumPy's, which is traced."""
    for n_rows in 10_000, 80_000:
        X = blobs(n_rows, 2)
        for eps in 0.01, 1, 100:
            fit_dbscan(X[:99], eps, 5)
            tracemalloc.start()
            fit_dbscan(X, eps, 5)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 150 * n_rows


def test_repeated_rows_are_searched_once(monkeypatch):
    searched, space_of = [], fitting.Space.of
    monkeypatch.setattr(fitting.Space, "of", lambda rows, *rest: searched.append(len(rows)) or space_of(rows, *rest))
    clusters = fit_dbscan(np.tile([[0.3], [0.4], [0.5]], (100_000, 1)), 0.1, 150_000)  # 0.4 - 0.3 is just over 0.1
    assert searched == [3]
    assert_array_equal(clusters.labels, np.tile([-1, 0, 0], 100_000))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.array([[np.nan]])}, "NaN"),
        ({"X": np.empty((0, 2))}, "table of numbers"),
        ({"eps": 0}, "eps is 0"),
        ({"metric": "manhatan"}, "Did you mean 'manhattan'"),
        ({"metric": "cosine"}, "Row 1 is all zeros"),
        ({"weight": np.ones(3)}, "weight"),
        ({"weight": np.array([1, np.nan])}, "weight"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        fit_dbscan(**{"X": np.array([[1.0], [0.0]]), "eps": 1, "min_samples": 2, **change})


def test_other_powers_are_refused():
    with pytest.raises(ValueError, match="p is 3"):
        DBSCAN(metric="minkowski", p=3).fit([[0.0]])
