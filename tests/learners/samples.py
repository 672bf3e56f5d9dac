"""A table that the tests of several learners share."""

import numpy as np


def sample(n_rows=200, n_columns=8, n_classes=0, seed=0):
    """Correlated columns with some zeros, a target, and weights."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns)) + random.normal(0.5, 0.7, (n_rows, 1))
    X *= random.random((n_rows, n_columns)) < 0.7
    y = X[:, :4] @ [2.0, -1.0, 0.5, 0.0] + 3 + random.normal(size=n_rows)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, y, random.integers(4, size=n_rows) / 2
