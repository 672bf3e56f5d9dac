"""Expectation-maximisation from several starts, and its use on mixtures."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError, counted
from whyfit.core.moments import moments_by_group
from whyfit.learners.kmeans.fitting import fit_kmeans
from whyfit.learners.kmeans.seeding import Start
from whyfit.learners.mixture.densities import WEIGHT
from whyfit.learners.mixture.model import Mixture
from whyfit.learners.mixture.normals import Form, Normals

MOST_CELLS = 2**28  # of rows by components
_LEAST_WEIGHT = 1e-15  # in rows, so that no component's logarithm is infinite
_QUICK_CELLS = 2**18  # up to here restarts run side by side; a longer one must not hold up Ctrl-C


class _Counted(Protocol):
    @property
    def n_parameters(self) -> int: ...


M = TypeVar("M", bound=_Counted)


@dataclass(frozen=True)
class Fit(Generic[M]):
    model: M
    log_likelihood: float  # of all rows together
    n_rows: int
    history: Floats  # the mean log likelihood of a row before each round
    is_converged: bool

    @property
    def bic(self) -> float:
        return bic(self.log_likelihood, self.model.n_parameters, self.n_rows)


def bic(log_likelihood: float, n_parameters: int, n_rows: int) -> float:
    """The Bayesian information criterion: lower is better."""
    return n_parameters * math.log(n_rows) - 2 * log_likelihood


def climb(
    model: M, step: Callable[[M], tuple[float, M]], score: Callable[[M], float], n_rows: int, max_iter: int, tol: float
) -> Fit[M]:
    """Repeat `step`, which gives a model's log likelihood and a better model, until a row gains less than `tol`."""
    history, is_converged = list[float](), False
    while len(history) < max_iter and not is_converged:
        log_likelihood, model = step(model)
        history.append(log_likelihood / n_rows)
        is_converged = len(history) > 1 and abs(history[-1] - history[-2]) < tol
    return Fit(model, score(model), n_rows, np.array(history), is_converged)


def best_of(attempt: Callable[[int], Fit[M]], n_init: int, seed: int, n_cells: int) -> Fit[M]:
    """The likeliest of `attempt(seed)` for several seeds."""
    seeds = [(seed + 7919 * start) % 2**31 for start in range(n_init)]
    fits = threads.each(attempt, seeds) if n_cells <= _QUICK_CELLS else map(attempt, seeds)
    return max(fits, key=lambda fit: fit.log_likelihood)


def fit_mixture(
    X: Array,
    k: int,
    *,
    covariance: Form = "full",
    ridge: float | Floats = 1e-6,
    n_init: int = 1,
    max_iter: int = 100,
    tol: float = 1e-3,
    seed: int = 0,
    start: Callable[[int], Mixture] | None = None,
) -> Fit[Mixture]:
    """The likeliest mixture of `k` normals, from k-means or from `start(seed)`. `ridge` is added to each variance.

    >>> fit_mixture(np.array([[1.0], [3.0]]), 1, ridge=0.5).model.covariances
    array([[[1.5]]])
    """
    X = _finite(X)
    if not 1 <= k <= len(X):
        raise InputError(f"X has {counted(len(X), 'row')}, so it can have 1 to {len(X):,} components, not {k:,}.")
    if k * len(X) > MOST_CELLS:
        raise InputError(f"{len(X):,} rows by {k:,} components need too much memory. Use fewer of either.")

    def step(mixture: Mixture) -> tuple[float, Mixture]:
        log_likelihood, sums = mixture.expected_sums(X)
        return log_likelihood, _likeliest(mixture.components, sums, ridge)

    def attempt(seed: int) -> Fit[Mixture]:
        first = start(seed) if start else from_centres(X, centres_of(X, k, seed), covariance, ridge)
        first.components.rows(X[:1])
        return climb(first, step, lambda mixture: float(mixture.log_density(X).sum()), len(X), max_iter, tol)

    return best_of(attempt, n_init if k > 1 else 1, seed, k * X.size)


def fit_normal(X: Array, covariance: Form = "full", ridge_share: float = 1e-6) -> Mixture:
    """A mixture of one that is the same in any units: `ridge_share` of each column's variance is added to it.

    A constant column gets a spread of a millionth of its value, so that any other value there is very strange.
    """
    X = _finite(X)
    mean, variance = moments_by_group(X, np.zeros(len(X), np.int64), 1).pooled()
    least = np.clip(1e-6 * abs(mean), 1e-30, 1e140) ** 2
    normal = Normals.around(mean[None], covariance)
    ridge = np.where(variance > 0, ridge_share * variance, least)
    return _likeliest(normal, normal.sums(X, np.ones((len(X), 1))), ridge)


def centres_of(X: Floats, k: int, seed: int, start: Start = "k-means++", max_iter: int = 300) -> Floats:
    """Those of k-means."""
    if k == 1:
        return np.asarray(X[:1] + (X - X[0]).mean(axis=0))
    return fit_kmeans(X, k, seed=seed, start=start, max_iter=max_iter).model.centres


def from_centres(X: Floats, centres: Floats, covariance: Form, ridge: float | Floats) -> Mixture:
    """A component for the rows that are nearest to each centre."""
    normals, balls = Normals.around(centres, covariance), Normals.around(centres, "diag")
    X = balls.rows(X)
    weights = balls.log_densities(X)
    nearest = weights.argmax(axis=1)
    weights[:] = 0
    weights[np.arange(len(X)), nearest] = 1
    return _likeliest(normals, normals.sums(X, weights), ridge)


def _likeliest(components: Normals, sums: Floats, ridge: float | Floats) -> Mixture:
    weights = sums[:, WEIGHT, 0] + _LEAST_WEIGHT
    return Mixture(weights / weights.sum(), components.refitted(sums, ridge))


def _finite(X: Array) -> Floats:
    X = np.require(X, np.float64, ["C", "W", "A", "E"])
    if X.ndim != 2 or not X.size or not (math.isfinite(X.min()) and math.isfinite(X.max())):
        raise InputError("X must be a table of numbers without NaN or infinity. Fill such cells.")
    return X
