"""PCA against scikit-learn and scikit-learn-intelex, each with its own choice of solver."""

import re
import warnings
from functools import partial
from typing import Any

import numpy as np
import sklearn.decomposition
import sklearnex.decomposition
from scipy import sparse

from benchmarks import race
from benchmarks.kmeans import real_tables
from whyfit.learners.pca.estimator import PCA

_FEWEST_REAL_ROWS = 5_000
_CASES = [  # kind, rows, columns, components
    ("float64", 400_000, 80, 10),
    ("float32", 400_000, 80, 10),
    ("float64", 500_000, 5, 2),
    ("float64", 1_000, 10, 2),
    ("float64", 20_000, 500, 0.99),
    ("float64", 500, 10_000, 10),
    ("float64", 500, 10_000, None),
    ("float64", 5_000, 2_000, 10),
    ("float32", 5_000, 2_000, 10),
    ("sparse", 100_000, 300, 10),
    ("sparse", 50_000, 20_000, 20),
]


def generated(kind: str, n_rows: int, n_columns: int) -> Any:
    """Thirty factors of falling strength under noise; or 20 words a row, some far more frequent than others."""
    rng = np.random.default_rng(0)
    if kind == "sparse":
        rows, words = np.arange(n_rows).repeat(20), (n_columns * rng.random(20 * n_rows) ** 3).astype(np.int32)
        return sparse.csr_array((np.ones(len(rows)), (rows.astype(np.int32), words)), (n_rows, n_columns))
    factors = rng.standard_normal((n_rows, 30)) / np.arange(1, 31)
    return (factors @ rng.standard_normal((30, n_columns)) + rng.normal(0, 0.3, (n_rows, n_columns))).astype(kind)


def run(pattern: str) -> None:
    """Milliseconds to fit; the faster peer's time over ours; the variance that we keep over scikit-learn's."""
    warnings.simplefilter("ignore")
    kinds = {"whyfit": PCA, "sklearn": sklearn.decomposition.PCA, "intelex": sklearnex.decomposition.PCA}
    tables = [
        (f"{c[0]} {c[1]:,} x {c[2]:,}, keeping {c[3] or 'all'}", partial(generated, *c[:3]), c[3]) for c in _CASES
    ]
    tables += [(f"real {name}, keeping 0.99", load, 0.99) for name, load in real_tables(_FEWEST_REAL_ROWS)]
    race.header("case", "whyfit", "scikit-learn", "intelex", "fit ratio", "transform ratio", "variance")
    for title, load, n_components in tables:
        if re.search(pattern, title):
            X, models = load(), {name: kind(n_components, random_state=0) for name, kind in kinds.items()}
            fit = race.best_times({name: partial(model.fit, X) for name, model in models.items()})
            apply = race.best_times({name: partial(model.transform, X) for name, model in models.items()})
            ratios = [min(times["sklearn"], times["intelex"]) / times["whyfit"] for times in (fit, apply)]
            kept = models["whyfit"].explained_variance_.sum() / models["sklearn"].explained_variance_.sum()
            cells = [f"{1000 * fit[name]:,.2f}" for name in models]
            race.row(title, *cells, f"**{ratios[0]:.1f}**", f"{ratios[1]:.1f}", f"{kept:.5f}")
