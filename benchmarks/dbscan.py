"""DBSCAN against scikit-learn, scikit-learn-intelex, and faiss's range search with SciPy's connected components."""

import re
from collections.abc import Iterator
from functools import partial

import faiss
import numpy as np
import sklearn.cluster
import sklearnex.cluster
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from benchmarks import boosting, race
from benchmarks.learners import one_hot
from whyfit.learners.dbscan.estimator import DBSCAN
from whyfit.learners.neighbors.model import Points

# Rows, columns, planted clusters, and how many neighbours the median row has within eps.
SHAPES = [
    *[(60_000, 3, 10, 15), (30_000, 2, 10, 1000), (30_000, 8, 10, 15), (20_000, 16, 10, 15), (20_000, 50, 10, 15)],
    *[(20_000, 16, 1, 4), (20_000, 50, 1, 4), (10_000, 200, 1, 4), (1000, 2, 3, 15), (1000, 20, 3, 15)],
]
MIN_SAMPLES = 5
_MOST_REAL_ROWS = 15_000


def blobs(n_rows: int, n_columns: int, n_clusters: int) -> np.ndarray:
    random = np.random.default_rng(0)
    centres = random.normal(size=(n_clusters, n_columns)) * 8 / np.sqrt(n_columns)
    return centres[random.integers(n_clusters, size=n_rows)] + random.normal(size=(n_rows, n_columns))


def radius(X: np.ndarray, n_neighbours: int) -> float:
    """A little off any pair's distance, which the peers would each round in their own way."""
    distances = Points(X, "euclidean").nearest(X[:: len(X) // 200 + 1], n_neighbours + 1)[0][:, -1]
    return 1.001 * max(float(np.median(distances)), 1e-3)


def cases(pattern: str) -> Iterator[tuple[str, np.ndarray, float]]:
    for *shape, n_neighbours in SHAPES:
        if re.search(pattern, name := "{:,} x {}, {} planted, {:,} near".format(*shape, n_neighbours)):
            yield name, (X := blobs(*shape)), radius(X, n_neighbours)
    for entry in race.table_index():
        if re.search(pattern, f"real {entry['name']}"):
            for case in boosting.cases(f"^{entry['name']}$"):
                X = one_hot(case.X[:_MOST_REAL_ROWS])
                X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
                yield f"{entry['name']}, {len(X):,} x {X.shape[1]}", X, radius(X, 10)


def by_faiss(X: np.ndarray, eps: float) -> np.ndarray:
    """The core rows' clusters alone, in float32."""
    index, X = faiss.IndexFlatL2(X.shape[1]), X.astype(np.float32)
    index.add(X)
    starts, _, neighbours = index.range_search(X, eps * eps)
    graph = sparse.csr_array((np.ones(len(neighbours), bool), neighbours, starts.astype(np.int64)), (len(X), len(X)))
    cores = np.flatnonzero(np.diff(graph.indptr) >= MIN_SAMPLES)
    return connected_components(graph[cores][:, cores], directed=False)[1]


def speed(pattern: str) -> None:
    """Milliseconds, the fastest peer's time over ours, and the rows whose label or role is not scikit-learn's."""
    race.header("data", "whyfit", "scikit-learn", "intelex", "faiss", "ratio", "clusters", "noise", "rows that differ")
    faiss.omp_set_num_threads(race.THREADS)
    for name, X, eps in cases(pattern):
        kinds = DBSCAN, sklearn.cluster.DBSCAN, sklearnex.cluster.DBSCAN
        ours, theirs, _ = models = [kind(eps, min_samples=MIN_SAMPLES, n_jobs=race.THREADS) for kind in kinds]
        runners = [*(partial(model.fit, X) for model in models), partial(by_faiss, X, eps)]
        times = [*race.best_times({str(position): runner for position, runner in enumerate(runners)}).values()]
        other_roles = np.setxor1d(ours.core_sample_indices_, theirs.core_sample_indices_)
        race.row(
            name,
            *(f"{1000 * seconds:,.1f}" for seconds in times),
            f"**{min(times[1:]) / times[0]:.1f}**",
            ours.labels_.max() + 1,
            f"{np.mean(ours.labels_ < 0):.0%}",
            len(np.union1d(np.flatnonzero(ours.labels_ != theirs.labels_), other_roles)),
        )


def memory() -> None:
    """Megabytes that a fit adds at its peak. scikit-learn is left out where its lists would pass a gigabyte."""
    race.header("rows x 2", "neighbours", "whyfit", "scikit-learn")
    for n_rows, n_neighbours in (30_000, 10), (30_000, 1000), (1_000_000, 10), (1_000_000, 20_000):
        eps = radius(X := blobs(n_rows, 2, 10), n_neighbours)
        peaks = ["", ""]
        for position, kind in enumerate([DBSCAN, sklearn.cluster.DBSCAN][: 1 + (n_rows * n_neighbours < 10**8)]):
            kind(eps).fit(X[:100])
            before = race.forget_peak()
            kind(eps).fit(X)
            peaks[position] = f"{race.peak() - before:,.0f}"
        race.row(f"{n_rows:,}", f"{n_neighbours:,}", *peaks)


def run(pattern: str) -> None:
    speed(pattern)
    if re.search(pattern, "memory"):
        print()
        memory()
