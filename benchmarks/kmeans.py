"""k-means against scikit-learn, scikit-learn-intelex and faiss, each given every row."""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np
import sklearn.cluster
import sklearnex.cluster

from benchmarks import race
from benchmarks.boosting import cases
from benchmarks.learners import one_hot
from whyfit.learners.kmeans.estimators import KMeans, MiniBatchKMeans
from whyfit.learners.kmeans.model import Centres

_ITERATIONS = 30
_REAL_CLUSTERS, _FEWEST_REAL_ROWS = 10, 5_000
_SHAPES = [  # kind, rows, columns, k, type
    ("noise", 300_000, 24, 64, "float64"),
    ("noise", 300_000, 24, 64, "float32"),
    ("blobs", 300_000, 24, 64, "float64"),
    ("blobs", 1_000, 10, 8, "float64"),
    ("blobs", 20_000, 300, 32, "float64"),
    ("blobs", 20_000, 300, 32, "float32"),
    ("blobs", 500_000, 3, 16, "float64"),
    ("noise", 40_000, 70, 300, "float64"),
]


class Faiss:
    """faiss's k-means with the estimators' methods. Its default start is random rows."""

    def __init__(self, k: int, init: Any = None, max_iter: int = 25) -> None:
        self.k, self.init, self.max_iter = k, init, max_iter

    def fit(self, X: np.ndarray) -> None:
        limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}
        self.model = faiss.Kmeans(X.shape[1], self.k, niter=self.max_iter, **limits)
        self.model.train(X, init_centroids=None if self.init is None else self.init.astype(np.float32))
        self.cluster_centers_ = self.model.centroids

    def predict(self, X: np.ndarray) -> Any:
        return self.model.assign(X)


def generated(kind: str, n_rows: int, n_columns: int, k: int, dtype: str) -> np.ndarray:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    if kind == "blobs":
        X += rng.normal(0, 8 / np.sqrt(n_columns), (k, n_columns))[rng.integers(k, size=n_rows)]
    return X.astype(dtype)


def real_tables(fewest_rows: int) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    """Names, and functions that give the standardised columns."""

    def load(name: str) -> np.ndarray:
        X = one_hot(next(iter(cases(f"^{name}$"))).X)
        return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)

    names = (each["name"] for each in race.table_index() if int(each["rows"]) >= fewest_rows)
    return ((name, partial(load, name)) for name in names if name != "fine_foods")  # which has only text


def _models(mode: str, X: np.ndarray, k: int) -> dict[str, Any]:
    if mode == "mini-batch":
        return {
            "whyfit": MiniBatchKMeans(k, random_state=0),
            "sklearn": sklearn.cluster.MiniBatchKMeans(k, random_state=0),
        }
    kinds = {"whyfit": KMeans, "sklearn": sklearn.cluster.KMeans, "intelex": sklearnex.cluster.KMeans}
    if mode == "defaults":
        return {**{name: kind(k, random_state=0) for name, kind in kinds.items()}, "faiss": Faiss(k)}
    start = X[np.random.default_rng(1).choice(len(X), k, replace=False)]
    models = {name: kind(k, init=start, n_init=1, max_iter=_ITERATIONS, tol=0) for name, kind in kinds.items()}
    return {**models, "faiss": Faiss(k, start, _ITERATIONS)}


def run(pattern: str) -> None:
    """Milliseconds to fit, with inertia over ours in brackets; the fastest peer's time over ours."""
    warnings.simplefilter("ignore")
    faiss.omp_set_num_threads(race.THREADS)
    tables = [(f"{s[0]} {s[1]:,} x {s[2]}, k={s[3]}, {s[4]}", partial(generated, *s), s[3]) for s in _SHAPES]
    tables += [(f"real {name}", load, _REAL_CLUSTERS) for name, load in real_tables(_FEWEST_REAL_ROWS)]
    race.header("case", "whyfit", "scikit-learn", "intelex", "faiss", "fit ratio", "predict ratio")
    for mode in ("fixed start", "defaults", "mini-batch"):
        for name, load, k in tables:
            if not re.search(pattern, f"{mode}, {name}"):
                continue
            X = load()
            models = _models(mode, X, k)
            fit = race.best_times({name: partial(model.fit, X) for name, model in models.items()})
            apply = race.best_times({name: partial(model.predict, X) for name, model in models.items()})
            cost = {name: Centres(m.cluster_centers_.astype(float)).assign(X)[1].sum() for name, m in models.items()}
            peers = [*models][1:]
            cells = [f"{1000 * fit[peer]:,.1f} ({cost[peer] / cost['whyfit']:.3f})" for peer in peers]
            ratios = [min(times[peer] for peer in peers) / times["whyfit"] for times in (fit, apply)]
            ours, blanks = f"{1000 * fit['whyfit']:,.1f}", [""] * (3 - len(peers))
            race.row(f"{mode}, {name}", ours, *cells, *blanks, f"**{ratios[0]:.1f}**", f"{ratios[1]:.1f}")
