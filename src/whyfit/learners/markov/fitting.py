"""Baum-Welch: expectation-maximisation for a hidden Markov model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError, counted
from whyfit.learners.markov import chains
from whyfit.learners.markov.emissions import Emissions, reestimated, symbols_of
from whyfit.learners.markov.model import HiddenStates, bounds_of
from whyfit.learners.mixture.fitting import MOST_CELLS, Fit, best_of, centres_of, climb, from_centres
from whyfit.learners.mixture.normals import Form

_MOST_STATES = 2_000


def fit_hmm(
    X: Array,
    n_states: int,
    lengths: Any = None,
    *,
    categories: Sequence[int] = (),
    covariance: Form = "diag",
    ridge: float | Floats = 1e-6,
    smoothing: float = 0.0,
    n_init: int = 1,
    max_iter: int = 100,
    tol: float = 1e-5,
    seed: int = 0,
    start: Callable[[int], HiddenStates] | None = None,
) -> Fit[HiddenStates]:
    """The likeliest model from `n_init` starts, which come from `start(seed)` if that is given.

    The last `len(categories)` columns of `X` are codes, each with that many values, and the others are numbers.
    `ridge` is added to each variance and `smoothing` to each category's count. `tol` is a gain for each row.

    >>> X = np.array([[0.0], [0.1], [5.0], [5.1], [0.2]])
    >>> path = fit_hmm(X, 2).model.path(X)
    >>> path == path[0]
    array([ True,  True, False, False,  True])
    """
    _check(X, n_states, categories)
    bounds = bounds_of(lengths, len(X))

    def attempt(seed: int) -> Fit[HiddenStates]:
        first = start(seed) if start else first_guess(X, n_states, categories, covariance, ridge, seed)
        rows = first.emissions.observed(X)

        def step(model: HiddenStates) -> tuple[float, HiddenStates]:
            steps, nodes, edges = chains.forward_backward(*model.chain(rows), bounds)
            return float(steps.sum()), HiddenStates(
                reestimated(model.start, nodes[bounds[:-1]].sum(axis=0)),
                reestimated(model.transitions, edges),
                model.emissions.refitted(rows, nodes, ridge, smoothing),
            )

        def score(model: HiddenStates) -> float:
            return float(chains.forward(*model.chain(rows), bounds).sum())

        return climb(first, step, score, len(X), max_iter, tol)

    return best_of(attempt, n_init if n_states > 1 else 1, seed, n_states * X.size)


def first_guess(
    X: Array, n_states: int, categories: Sequence[int], covariance: Form, ridge: float | Floats, seed: int
) -> HiddenStates:
    """Numbers are split by k-means, and categories' frequencies are shaken at random. States tend to last."""
    rng, n_numbers, normals = np.random.default_rng(seed), X.shape[1] - len(categories), None
    if n_numbers:
        numbers = _filled(np.array(X[:, :n_numbers], np.float64, order="C"))
        normals = from_centres(numbers, centres_of(numbers, n_states, seed), covariance, ridge).components
    counts = 1 + np.bincount(symbols_of(X, list(categories)).ravel(), minlength=sum(categories) + 1)
    shaken = counts * rng.gamma(20 if normals else 2, size=(n_states, len(counts)))
    tables = [own / own.sum(axis=1, keepdims=True) for own in np.split(shaken, np.cumsum(categories, dtype=int), 1)]
    staying = rng.uniform(0.2, 0.9)
    transitions = staying * np.eye(n_states) + (1 - staying) * rng.dirichlet(np.full(n_states, 5.0), n_states)
    return HiddenStates(np.full(n_states, 1 / n_states), transitions, Emissions(normals, tuple(tables[:-1])))


def _filled(numbers: Floats) -> Floats:
    """With each column's mean for its NaN."""
    if (is_missing := np.isnan(numbers)).any():
        numbers[is_missing] = 0
        numbers += is_missing * (numbers.sum(axis=0) / np.maximum(len(numbers) - is_missing.sum(axis=0), 1))
    return numbers


def _check(X: Array, n_states: int, categories: Sequence[int]) -> None:
    if X.ndim != 2 or not X.size or np.isinf(X).any():
        raise InputError("X must be a table of numbers without infinity, with a row for each step.")
    if len(categories) > X.shape[1] or min(categories, default=1) < 1:
        raise InputError(f"categories needs a count above 0 for each of at most {counted(X.shape[1], 'column')}.")
    if not 1 <= n_states <= (most := min(len(X), _MOST_STATES)):
        raise InputError(f"X has {counted(len(X), 'row')}, so it can have 1 to {most:,} states, not {n_states:,}.")
    if n_states * len(X) > MOST_CELLS:
        raise InputError(f"{len(X):,} steps by {n_states:,} states need too much memory. Use fewer of either.")
    if 16 * n_states * sum(categories) > MOST_CELLS:
        raise InputError(f"{sum(categories):,} categories are too many. Number those of each column from 0.")
