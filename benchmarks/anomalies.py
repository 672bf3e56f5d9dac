"""Anomalies without labels: the AUC on the contaminated rows that were fitted, against three peers' defaults."""

import re
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn import datasets
from sklearn.metrics import roc_auc_score

from benchmarks import race
from benchmarks.learners import one_hot

Case = tuple[np.ndarray, np.ndarray]  # the rows, and which are anomalies

_MOST_NORMAL = 6000
_KINDS = "local", "global", "clustered", "dependency", "heavy tails", "repeated", "skewed", "one column", "one tail"
_THINNED = {  # a real table, its normal classes, its anomalous ones, and their share
    "mammography": ("mammography", lambda y: y == y.mode()[0], None, 0.023),
    "letter, 3 against the rest": ("letter", lambda y: y.isin([*"ABC"]), None, 0.06),
    "letter, one among 25": ("letter", lambda y: y != "W", None, 0.03),
    "letter, one among 9": ("letter", lambda y: y < "J", lambda y: y == "M", 0.05),
    "letter, two among 9": ("letter", lambda y: y > "Q", lambda y: y.isin([*"AL"]), 0.1),
    "wine quality": ("wine_quality_white", lambda y: y.between(5, 8), None, 0.04),
    "hpc jobs": ("hpc_jobs", lambda y: y.isin(["VF", "F"]), lambda y: y == "L", 0.05),
    "credit": ("credit_g", lambda y: y == y.mode()[0], None, 0.08),
    "adult": ("adult", lambda y: y == y.mode()[0], None, 0.05),
    "bank marketing": ("bank_marketing", lambda y: y == "no", None, 0.1),
    "crashes": ("nass_crashes", lambda y: y == y.mode()[0], None, 0.04),
    "dear houses": ("ames", lambda y: y < 250_000, lambda y: y > 350_000, 0.04),
    "dear districts": ("california_housing", lambda y: y < 250_000, lambda y: y > 500_000, 0.05),
    "busy hours": ("bike_sharing", lambda y: y < 300, lambda y: y > 700, 0.04),
    "late flights": ("flights", lambda y: y < 30, lambda y: y > 90, 0.04),
}
_BUNDLED = {  # likewise, for scikit-learn's
    "breast cancer, 3%": (datasets.load_breast_cancer, [1], 0.03),
    "breast cancer, 35%": (datasets.load_breast_cancer, [1], 0.35),
    "wine": (datasets.load_wine, [1, 2], 0.08),
    "wine, another": (datasets.load_wine, [0, 1], 0.1),
    "breast cancer, 12%": (datasets.load_breast_cancer, [1], 0.12),
    "digits, a four among 9": (datasets.load_digits, [0, 1, 2, 3, 5, 6, 7, 8, 9], 0.03),
    "digits, a seven among 9": (datasets.load_digits, [0, 1, 2, 3, 4, 5, 6, 8, 9], 0.06),
    "iris": (datasets.load_iris, [0, 1], 0.06),
    "digits, one among 9": (datasets.load_digits, [*range(1, 10)], 0.03),
    "digits, 3 against the rest": (datasets.load_digits, [1, 3, 8], 0.08),
}


def thinned(X: np.ndarray, is_normal: np.ndarray, is_strange: np.ndarray, share: float) -> Case:
    random = np.random.default_rng(0)
    normal = random.permutation(np.flatnonzero(is_normal))[:_MOST_NORMAL]
    strange = random.permutation(np.flatnonzero(is_strange))[: round(len(normal) * share / (1 - share))]
    rows = random.permutation(np.concatenate([normal, strange]))
    return X[rows], np.isin(rows, strange)


def from_table(name: str, normal: Callable, strange: Callable | None, share: float) -> Case:
    (entry,) = (entry for entry in race.table_index() if entry["name"] == name)
    frame = pd.read_csv(entry["path"], na_values=["?", " "], nrows=30_000).dropna(subset=entry["target"])
    y, frame = frame.pop(entry["target"]), frame.drop(columns=[*filter(None, entry["drop"].split(";"))])
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    return thinned(one_hot(frame), normal(y), strange(y) if strange else ~normal(y), share)


def from_bundle(load: Callable, normal: list[int], share: float) -> Case:
    X, y = load(return_X_y=True)
    return thinned(X, np.isin(y, normal), ~np.isin(y, normal), share)


def from_mnist(normal: list[int], share: float) -> Case:
    with np.load(race.DATA / "images" / "mnist_5k.npz") as file:
        X, y = file["images"].reshape(-1, 28 * 28).astype(float), file["labels"]
    return thinned(X, np.isin(y, normal), ~np.isin(y, normal), share)


def generated(kind: str, n_rows: int = 3000, n_columns: int = 10) -> Case:
    """Three correlated clusters, with 5% of anomalies."""
    random, n_strange = np.random.default_rng([*kind.encode()]), n_rows // 20
    which = random.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    shapes = random.normal(size=(3, n_columns, n_columns)) * np.geomspace(1, 0.15, n_columns)[:, None] / 1.5
    noise = random.standard_t(3 if kind == "heavy tails" else 100, (n_rows, n_columns))
    noise[:n_strange] *= 2.2 if kind == "local" else 1
    X = random.normal(0, 2, (3, n_columns))[which] + np.einsum("ij,ijk->ik", noise, shapes[which])
    strange, middle, spread = X[:n_strange], X.mean(axis=0), X.std(axis=0)
    if kind in ("global", "heavy tails"):
        strange[:] = middle + spread * random.uniform(-2.5, 2.5, strange.shape)
    elif kind == "clustered":
        strange[:] = middle + spread * (random.choice([-2, 2], n_columns) + random.normal(0, 0.1, strange.shape))
    elif kind == "repeated":
        X[n_rows // 2 :] = X[random.integers(n_strange, n_strange + 20, n_rows - n_rows // 2)]
        strange[:] = middle + spread * random.normal(0, 1.5, (3, n_columns))[which[:n_strange]]
    elif kind in ("dependency", "skewed"):
        strange[:] = random.permuted(strange, axis=0)
        X = np.exp((X - middle) / spread) if kind == "skewed" else X
    elif kind == "one column":
        strange[:, 0] += spread[0] * random.uniform(3, 6, n_strange)
        X = np.hstack([X, random.normal(size=(n_rows, n_columns)), random.random((n_rows, n_columns)) < 0.05])
    elif kind == "one tail":
        X = random.lognormal(0, 0.7, X.shape)
        X[:n_strange, :2] *= 6
    return thinned(X, np.arange(n_rows) >= n_strange, np.arange(n_rows) < n_strange, 0.05)


def development() -> Iterator[tuple[str, Callable[[], Case]]]:
    """The sets on which the detectors were designed."""
    yield from ((name, partial(from_table, *how)) for name, how in _THINNED.items())
    yield from ((name, partial(from_bundle, *how)) for name, how in _BUNDLED.items())
    yield "MNIST, 2 against the rest", partial(from_mnist, [0, 7], 0.08)
    yield "MNIST, one among 9", partial(from_mnist, [*range(1, 10)], 0.03)
    yield from ((f"generated, {kind}", partial(generated, kind)) for kind in _KINDS)


def odds() -> Iterator[tuple[str, Callable[[], Case]]]:
    """Three sets of the ODDS collection. They were in view when the detectors' weights were chosen."""

    def read(path: object) -> Case:
        frame = pd.read_csv(path)
        return frame.drop(columns="anomaly").to_numpy(float), frame["anomaly"].to_numpy() == 1

    yield from ((path.name.split(".")[0], partial(read, path)) for path in sorted((race.DATA / "anomaly").glob("*.gz")))


def detectors() -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    from pyod.models.ecod import ECOD
    from pyod.models.knn import KNN
    from sklearn.ensemble import IsolationForest

    from whyfit.explore.anomalies.detecting import anomalies

    def ours(X: np.ndarray) -> np.ndarray:
        table = pl.DataFrame(X, orient="row")
        return anomalies(table).predict_table(table)["score"].to_numpy()

    return {
        "whyfit": ours,
        "IsolationForest": lambda X: -IsolationForest(random_state=0, n_jobs=race.THREADS).fit(X).score_samples(X),
        "ECOD": lambda X: ECOD().fit(X).decision_scores_,
        "KNN": lambda X: KNN(n_jobs=race.THREADS).fit(X).decision_scores_,
    }


def run(pattern: str) -> None:
    """Each cell is the AUC, and the seconds to fit and score. Ours include the whole diagnosis."""
    warnings.filterwarnings("ignore", "Precision loss")  # ECOD's, on a constant column
    rivals = detectors()
    for detect in rivals.values():
        detect(generated("local")[0])
    race.header("set", "rows x columns", *rivals)
    for group, cases in [("development", development()), ("ODDS", odds())]:
        results = []
        for name, make in (case for case in cases if re.search(pattern, f"{group}, {case[0]}")):
            X, is_strange = make()
            results.append([_timed(detect, X, is_strange) for detect in rivals.values()])
            race.row(name, "{:,} x {:,}".format(*X.shape), *_cells(results[-1]))
        if results:
            race.row(f"**mean, {group}**", "", *_cells(np.mean(results, axis=0)))


def _timed(detect: Callable[[np.ndarray], np.ndarray], X: np.ndarray, is_strange: np.ndarray) -> tuple[float, float]:
    started = time.perf_counter()
    scores = detect(X)
    seconds = time.perf_counter() - started
    return roc_auc_score(is_strange, scores), seconds


def _cells(results: np.ndarray | list[tuple[float, float]]) -> list[str]:
    return [f"{auc:.3f} ({seconds:.2f} s)" for auc, seconds in results]
