"""Fitting k-means: the best of several starts."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError, counted
from whyfit.core.floats import float_rows
from whyfit.learners.kmeans.lloyd import converge
from whyfit.learners.kmeans.model import MOST_CENTRES, Centres
from whyfit.learners.kmeans.seeding import Start, starting_centres
from whyfit.learners.kmeans.table import Table

_MOST_SORTED = 4096
_TIE = 1e-12  # starts this close differ by rounding, and the first wins


@dataclass(frozen=True)
class Clustering:
    """A model with what it made of its training rows."""

    model: Centres
    labels: Ints
    inertia: float  # the weighted sum of squared distances from the nearest centre
    history: Floats  # the inertia after each iteration

    @property
    def n_used(self) -> int:
        """How many centres have rows. It is below k only if the distinct rows are."""
        return int(np.count_nonzero(np.bincount(self.labels)))


def fit_kmeans(
    X: Array,
    k: int,
    *,
    n_init: int = 1,
    seed: int = 0,
    start: Start | Array = "k-means++",
    weight: Floats | None = None,
    max_iter: int = 300,
    tol: float = 1e-4,
) -> Clustering:
    """Iterate until the centres' squared shifts total at most `tol` times the columns' mean variance.

    >>> fit_kmeans(np.array([[0.0], [2.0], [10.0]]), 2).inertia
    2.0
    """
    if min(n_init, max_iter) < 1:
        raise InputError(f"n_init and max_iter must be at least 1, not {n_init} and {max_iter}.")
    X, weight = checked(X, k, start, weight)
    rows = rows_that_count(X, weight)
    table, rng = Table.of(X[rows], weight[rows]), np.random.default_rng(seed)

    def attempt() -> tuple[Floats, Ints, Floats]:
        centres = starting_centres(table, k, start, rng)
        return centres, *converge(table, centres, max_iter, tol)

    centres, found, history = attempt()
    for _ in range(n_init - 1 if isinstance(start, str) else 0):
        if (other := attempt())[2][-1] < history[-1] * (1 - _TIE):
            centres, found, history = other
    model, labels = Centres(centres), found
    if len(found) < len(X):
        labels = model.assign(X)[0]
    elif not isinstance(rows, slice):
        labels = np.empty_like(found)
        labels[rows] = found
    return Clustering(model, labels, float(history[-1]), history)


def checked(X: Array, k: int, start: Start | Array, weight: Floats | None) -> tuple[Array, Floats]:
    """The rows and their weights as kernels take them."""
    if X.ndim != 2 or not X.size:
        raise InputError(f"k-means needs rows and columns, but X has the shape {X.shape}.")
    if not 1 <= k <= min(len(X), MOST_CENTRES):
        raise InputError(
            f"Cannot make {counted(k, 'cluster')} of {counted(len(X), 'row')} (n_samples={len(X)}). "
            f"Ask for 1 to {min(len(X), MOST_CENTRES):,}."
        )
    if not isinstance(start, str) and (start.shape != (k, X.shape[1]) or not np.abs(start).max() < np.float64(1e150)):
        raise InputError(
            f"The starting centres must be finite and of shape {(k, X.shape[1])}; theirs is {start.shape}."
        )
    if weight is None:
        return float_rows(X), np.ones(len(X))
    if weight.shape != (len(X),) or not (weight.min() >= 0 and 0 < weight.sum() < np.inf):
        raise InputError("Each row needs a finite weight that is not negative, and not all may be zero.")
    return float_rows(X), np.require(weight, np.float64, ["C", "W", "A"])


def rows_that_count(X: Array, weight: Floats) -> Ints | slice:
    """Those with weight. A small table's are sorted, so that neither their order nor repeats for weights matter."""
    if len(X) > _MOST_SORTED:
        return slice(None) if weight.all() else np.flatnonzero(weight)
    order: Ints = np.einsum("ij,j->i", X, np.sqrt(np.arange(X.shape[1]) + np.pi)).argsort()
    return order if weight.all() else order[weight[order] > 0]
