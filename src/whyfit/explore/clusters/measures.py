"""How compact a clustering is, and how well two agree. A label of -1 is noise."""

import numpy as np

from whyfit.core.arrays import Floats, Ints, Singles

SILHOUETTE_ROWS = 1_500


def distances_of(points: Floats) -> Singles:
    """Between all pairs. One matrix serves every clustering of these points."""
    centred = points - points.mean(axis=0)
    norms, squares = np.square(centred).sum(axis=1), centred @ (-2 * centred.T)
    squares += norms
    squares += norms[:, None]
    np.fill_diagonal(squares, 0)
    return np.asarray(np.sqrt(squares.clip(0).astype(np.float32)))


def silhouettes(distances: Singles, labels: Ints) -> Floats:
    """From -1 to 1: how much nearer a row is to its own cluster than to the next. Noise and lone rows get 0.

    >>> silhouettes(distances_of(np.array([[0.0], [1.0], [4.0]])), np.array([0, 0, 1])).round(2)
    array([0.75, 0.67, 0.  ])
    """
    is_in = labels[:, None] == np.unique(labels[labels >= 0])  # (n_rows, n_clusters)
    if is_in.shape[1] < 2:
        return np.zeros(len(labels))
    totals, sizes = distances @ is_in.astype(np.float32), is_in.sum(axis=0)
    n_others = is_in @ sizes - 1
    own, nearest = (
        (totals * is_in).sum(axis=1) / np.maximum(n_others, 1),
        np.where(is_in, np.inf, totals / sizes).min(axis=1),
    )
    return np.where(n_others > 0, (nearest - own) / np.maximum(np.maximum(nearest, own), 1e-30), 0.0)


def overlaps(a: Ints, b: Ints, k: int = 0) -> Ints:
    """How many rows each cluster of `a` shares with each of `b`, among at least `k`. Noise comes last."""
    n_a, n_b = (max(int(labels.max()) + 1, k) + 1 for labels in (a, b))
    return np.bincount(a % n_a * n_b + b % n_b, minlength=n_a * n_b).reshape(n_a, n_b)


def agreement(a: Ints, b: Ints) -> float:
    """The adjusted Rand index: 1 for the same groups under any numbers, and about 0 by chance.

    >>> agreement(np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0]))
    1.0
    """
    shared = overlaps(a, b)
    both, in_a, in_b = (float((n * (n - 1.0)).sum()) for n in (shared, shared.sum(axis=1), shared.sum(axis=0)))
    by_chance = in_a * in_b / (len(a) * (len(a) - 1))
    room = (in_a + in_b) / 2 - by_chance
    return (both - by_chance) / room if room else 1.0


def jaccard(a: Ints, b: Ints, k: int) -> Floats:
    """For each of the `k` clusters of `a` and each of `b`, the rows in both over the rows in either."""
    shared = overlaps(a, b, k)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return np.asarray((shared / np.maximum(either, 1))[:k, :-1])
