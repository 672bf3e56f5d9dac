"""Tables with a known number of clusters, and tables with none."""

from collections.abc import Callable

import numpy as np

Table = dict[str, np.ndarray]


def as_table(X: np.ndarray) -> Table:
    return {f"x{column}": values for column, values in enumerate(X.T)}


def mixture(kind: str, seed: int, gap: float = 6.0) -> tuple[Table, np.ndarray]:
    """2 to 8 Gaussians in 2 to 12 columns of unlike units; the nearest centres lie `gap` deviations apart."""
    random = np.random.default_rng(seed)
    k, width, n_rows = random.integers(2, 9), random.integers(2, 13), int(random.choice([400, 1_500, 6_000]))
    centres, nearest = np.empty(0), 0.0
    for drawn in random.uniform(-1, 1, (20, k, width)):
        if (own := np.sort(np.linalg.norm(drawn[:, None] - drawn, axis=2))[:, 1].min()) > nearest:
            centres, nearest = drawn, own
    shares = random.uniform(1, 5 if kind == "uneven" else 1, k)
    labels, noise = random.choice(k, n_rows, p=shares / shares.sum()), random.normal(size=(n_rows, width))
    if kind == "uneven":
        noise *= random.uniform(0.4, 1.2, k)[labels, None]
    if kind == "stretched":
        turns = np.linalg.qr(random.normal(size=(k, width, width)))[0] * random.uniform(0.2, 1.4, (k, width, 1))
        noise = np.einsum("ri,rij->rj", noise, turns[labels])
    X = centres[labels] * gap / nearest + noise
    if kind == "idle columns":
        X = np.column_stack([X, random.normal(size=(n_rows, 4))])
    if kind == "outliers":
        X[::100] += 30 * random.standard_t(2, X[::100].shape)
    table = as_table(X * 10 ** random.uniform(-2, 3, X.shape[1]))
    if kind == "mixed":
        table["plan"] = np.array([*"abcdefgh"])[np.where(random.random(n_rows) < 0.8, labels, labels[::-1])]
        table["region"] = random.choice(["north", "south", "west"], n_rows)
        table["x0"][random.random(n_rows) < 0.03] = np.nan
    return table, labels


KINDS = ["round", "uneven", "stretched", "idle columns", "outliers", "mixed"]
CLOUDS: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "uniform": lambda random, shape: random.random(shape),
    "Gaussian": lambda random, shape: random.normal(size=shape) @ random.normal(size=(shape[1], shape[1])),
    "log-normal": lambda random, shape: random.lognormal(size=shape),
    "heavy tails": lambda random, shape: random.standard_t(2, shape),
    "ratings": lambda random, shape: random.integers(1, 6, shape),
    "uniform and categories": lambda random, shape: random.random(shape),
}


def cloud(kind: str, seed: int) -> Table:
    random = np.random.default_rng(seed)
    n_rows, width = int(random.choice([200, 1_000, 6_000])), int(random.choice([1, 2, 2, 3, 5, 10, 30]))
    table = as_table(CLOUDS[kind](random, (n_rows, width)))
    for column in range(random.integers(1, 5) if kind.endswith("categories") else 0):
        table[f"c{column}"] = random.choice([*"abcde"][: random.integers(2, 6)], n_rows)
    return table
