"""Gaussian mixtures against scikit-learn's: 20 rounds, each from its own k-means start, which is timed too."""

import re
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import mixture

from benchmarks import race
from benchmarks.boosting import cases
from benchmarks.learners import one_hot
from whyfit.learners.mixture.estimators import GaussianMixture

_SHAPES = [  # rows, columns, components, covariance
    (100_000, 12, 10, "full"),
    (500, 5, 3, "full"),
    (20_000, 60, 10, "full"),
    (100_000, 12, 10, "diag"),
    (20_000, 200, 10, "diag"),
    (3_000, 250, 3, "full"),
    (200_000, 2, 6, "full"),
]
_MOST_REAL_ROWS = 10_000


def _tables(pattern: str) -> Iterator[tuple[str, np.ndarray, int, str]]:
    for n_rows, n_columns, k, form in _SHAPES:
        if re.search(pattern, title := f"generated, {n_rows:,} x {n_columns}, {k} {form}"):
            rng = np.random.default_rng(0)
            which = rng.integers(k, size=n_rows)
            centres, spreads = (
                6 * rng.normal(size=(k, n_columns)) / n_columns**0.5,
                rng.uniform(0.5, 1.5, (k, n_columns)),
            )
            yield title, centres[which] + spreads[which] * rng.normal(size=(n_rows, n_columns)), k, form
    for entry in race.table_index():
        for case in cases(f"^{entry['name']}$") if re.search(pattern, f"real, {entry['name']}") else ():
            X = one_hot(case.X.take(np.random.default_rng(0).permutation(len(case.y))[:_MOST_REAL_ROWS]))
            X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
            yield f"real, {entry['name']}, {len(X):,} x {X.shape[1]}, 5 full", X, 5, "full"


def run(pattern: str) -> None:
    """Milliseconds to fit; scikit-learn's time over ours; and a row's mean log likelihood, from each one's own start
    and after scikit-learn's model has been given two more rounds by each."""
    warnings.simplefilter("ignore")
    race.header("data", "whyfit", "scikit-learn", "fit ratio", "predict ratio", "log likelihood", "from one start")
    for title, X, k, form in _tables(pattern):
        options = {"covariance_type": form, "max_iter": 20, "tol": 0, "random_state": 0}
        models = {"ours": GaussianMixture(k, **options), "theirs": mixture.GaussianMixture(k, **options)}
        fit = race.best_times({name: partial(model.fit, X) for name, model in models.items()})
        apply = race.best_times({name: partial(model.predict_proba, X[:10_000]) for name, model in models.items()})
        own = " / ".join(f"{model.score(X):.3f}" for model in models.values())
        start = {f"{name}_init": getattr(models["theirs"], f"{name}_") for name in ("weights", "means", "precisions")}
        same = " / ".join(f"{model.set_params(max_iter=2, **start).fit(X).score(X):.3f}" for model in models.values())
        ratios = [times["theirs"] / times["ours"] for times in (fit, apply)]
        race.row(
            title, *(f"{1000 * t:,.1f}" for t in fit.values()), f"**{ratios[0]:.1f}**", f"{ratios[1]:.1f}", own, same
        )
