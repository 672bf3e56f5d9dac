"""The isolation forest against scikit-learn's, on one thread or two, whichever is faster for it."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from benchmarks import race
from whyfit.learners.isolation.estimator import IsolationForest

SHAPES = [(500, 10, 256), (500_000, 10, 256), (10_000, 1000, 256), (50_000, 20, 8192), (50_000, 20, 50_000)]
_N_SEEDS = 5


def cases(pattern: str) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """A name, the rows, which of them are anomalies, and the rows for each tree."""
    for n_rows, n_columns, n_samples in SHAPES:
        if re.search(pattern, name := f"{n_rows:,} x {n_columns:,}, samples of {n_samples:,}"):
            X, is_strange = np.random.default_rng(0).normal(size=(n_rows, n_columns)), np.arange(n_rows) % 25 == 0
            X[is_strange] *= 1 + 2 / np.sqrt(n_columns)
            yield name, X, is_strange, n_samples
    for path in sorted((race.DATA / "anomaly").glob("*.csv.gz")):
        frame = pd.read_csv(path)
        is_strange = frame.pop("anomaly").to_numpy()
        for n_samples in 256, len(frame):
            if re.search(pattern, name := f"{path.name.split('.')[0]}, samples of {n_samples:,}"):
                yield name, np.ascontiguousarray(frame, np.float64), is_strange, n_samples


def _scores(model: Any, X: np.ndarray) -> np.ndarray:
    with joblib.parallel_config("threading", n_jobs=model.n_jobs):  # scikit-learn scores on one thread otherwise
        return model.score_samples(X)


def _auc(model: Any, X: np.ndarray, is_strange: np.ndarray) -> float:
    X, is_strange = X[:20_000], is_strange[:20_000]
    model.set_params(max_samples=min(model.max_samples, len(X)))
    forests = (clone(model).set_params(random_state=seed).fit(X) for seed in range(_N_SEEDS))
    return float(np.mean([roc_auc_score(is_strange, -_scores(forest, X)) for forest in forests]))


def run(pattern: str) -> None:
    """Our milliseconds, scikit-learn's time over ours, and the mean AUC over seeds on at most 20,000 rows."""
    race.header("data", "fit", "score", "fit ratio", "score ratio", "both", "AUC", "scikit-learn's")
    for name, X, is_strange, n_samples in cases(pattern):
        models = {f"{n} jobs": ensemble.IsolationForest(max_samples=n_samples, n_jobs=n) for n in (1, race.THREADS)}
        models["ours"] = IsolationForest(max_samples=n_samples, n_jobs=race.THREADS)
        fit = race.best_times({key: partial(model.fit, X) for key, model in models.items()})
        score = race.best_times({key: partial(_scores, model, X) for key, model in models.items()})
        ours = np.array([fit.pop("ours"), score.pop("ours")])
        theirs = np.array([min(fit.values()), min(score.values())])
        race.row(
            name,
            *(f"{1000 * seconds:,.1f}" for seconds in ours),
            *(f"{ratio:.1f}" for ratio in theirs / ours),
            f"**{theirs.sum() / ours.sum():.1f}**",
            *(f"{_auc(model, X, is_strange):.3f}" for model in [*models.values()][:0:-1]),
        )
