"""The linear models' contests."""

import numpy as np
from scipy import sparse

from benchmarks.learners import Contest

ALL = 400_000


def like_words(X: np.ndarray) -> sparse.csr_array:
    """Forty of 20,000 columns in each row, some far more common than others, with rows of length 1."""
    random = np.random.default_rng(0)
    columns = np.minimum(np.exp(np.abs(X[:, :40]) * 4).astype(np.int32), 9_999) + 10_000 * (X[:, :40] > 0)
    columns = (columns + random.integers(20_000, size=40)) % 20_000
    rows = np.arange(len(X), dtype=np.int32).repeat(40)
    return sparse.csr_array((np.full(rows.size, 40**-0.5), (rows, columns.ravel().astype(np.int32))), (len(X), 20_000))


CONTESTS = [
    Contest(
        "linear_model.LogisticRegression", {}, [(400_000, 60, 2), (30_000, 30, 5), (2_000, 3_000, 2), (500, 20, 2)], ALL
    ),
    Contest("linear_model.LogisticRegression", {}, [(50_000, 40, 2), (20_000, 40, 5)], 0, like_words, "sparse"),
    Contest(
        "linear_model.LogisticRegression",
        {"l1_ratio": 1, "solver": "liblinear"},
        [(50_000, 60, 2), (500, 20, 2)],
        label="L1",
    ),
    Contest("linear_model.LinearRegression", {}, [(400_000, 80, 0), (500, 3_000, 0), (500, 20, 0)], ALL),
    Contest("linear_model.Ridge", {}, [(400_000, 80, 0), (500, 3_000, 0), (500, 20, 0)]),
    Contest("linear_model.Ridge", {}, [(50_000, 40, 0)], 0, like_words, "sparse"),
    Contest("linear_model.Lasso", {"alpha": 0.01}, [(400_000, 80, 0), (500, 3_000, 0), (500, 20, 0)], ALL),
    Contest("linear_model.ElasticNet", {"alpha": 0.01}, [(100_000, 80, 0), (500, 20, 0)]),
    Contest("linear_model.HuberRegressor", {}, [(100_000, 30, 0), (500, 20, 0)]),
    Contest("svm.LinearSVC", {}, [(100_000, 60, 2), (30_000, 30, 5), (500, 20, 2)]),
    Contest("svm.LinearSVC", {}, [(50_000, 40, 2)], 0, like_words, "sparse"),
    Contest("svm.LinearSVC", {"loss": "hinge"}, [(20_000, 30, 2), (500, 20, 2)], label="hinge"),
]
