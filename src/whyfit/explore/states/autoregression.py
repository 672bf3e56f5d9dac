"""The rival without states: each row follows from those just before it."""

import numpy as np

from whyfit.core.arrays import Floats, Mask
from whyfit.explore.states.chain import without_memory
from whyfit.explore.states.choosing import Fitter
from whyfit.explore.states.order import Steps
from whyfit.learners.markov.fitting import fit_hmm

_LAGS, _RIDGE, _PRIOR_ROWS = (1, 2, 4, 8), 1e-6, 5


def log_densities(fitter: Fitter, steps: Steps, is_known: Mask) -> Floats:
    """Of each step, from a fit to the known ones: numbers are linear in the last few, and symbols follow the last."""
    values, n_numbers = fitter.values[steps.rows], len(fitter.ridge)
    total = _of_noise(fitter, _residuals(values[:, :n_numbers], steps, is_known), is_known) if n_numbers else 0.0
    for codes, size in zip(values[:, n_numbers:].T, fitter.sizes, strict=True):
        total = total + _of_symbols(codes, size, steps, is_known)
    return np.asarray(total)


def _residuals(numbers: Floats, steps: Steps, is_known: Mask) -> Floats:
    """With the number of lags that BIC prefers. A blank among the earlier rows takes the value before it."""
    n_steps, width = numbers.shape
    is_blank, positions = np.isnan(numbers), np.arange(n_steps)
    latest = np.maximum.accumulate(np.where(is_blank & ~steps.is_first[:, None], 0, positions[:, None]))
    filled = np.nan_to_num(np.take_along_axis(numbers, latest, axis=0))
    lagged = [filled[positions - np.minimum(steps.places, lag)] for lag in range(1, _LAGS[-1] + 1)]
    past = np.column_stack([np.ones(n_steps), *lagged]) * ~steps.is_first[:, None]
    residuals = numbers.copy()
    for column, targets in enumerate(filled.T):
        is_used = is_known & ~steps.is_first & ~is_blank[:, column]
        inputs, wanted, n_used = past[is_used], targets[is_used], max(int(is_used.sum()), 2)
        gram, pulls, fits = inputs.T @ inputs + _RIDGE * np.eye(past.shape[1]), inputs.T @ wanted, []
        own = (np.r_[0, 1 + column + width * np.arange(lag)] for lag in (0, *_LAGS))
        for terms in (*own, *(np.arange(1 + width * lag) for lag in _LAGS)):
            if len(terms) <= max(n_used / 4, 2):
                weights = np.linalg.solve(gram[np.ix_(terms, terms)], pulls[terms])
                error = max(wanted @ wanted - weights @ pulls[terms], 0) / n_used + _RIDGE
                fits.append((n_used * np.log(error) + len(terms) * np.log(n_used), terms, weights))
        _, terms, weights = min(fits, key=lambda fit: fit[0])
        residuals[:, column] -= past[:, terms] @ weights
    return residuals


def _of_noise(fitter: Fitter, residuals: Floats, is_known: Mask) -> Floats:
    """One normal or a mixture of two, so that states cannot win by fitting heavy tails."""
    known = residuals[is_known]
    known = known[~np.isnan(known).any(axis=1)] if fitter.form == "full" else known
    alone = np.ones(len(known), np.int64)  # a chain of sequences of one step is a mixture
    fits = [fit_hmm(known, k, alone, covariance=fitter.form, ridge=fitter.ridge, tol=1e-4) for k in (1, 2)]
    noise = min(fits, key=lambda fit: fit.bic).model
    return without_memory(noise.emissions, noise.start, residuals)


def _of_symbols(values: Floats, size: int, steps: Steps, is_known: Mask) -> Floats:
    codes = np.nan_to_num(values, nan=size).astype(np.int64)
    before = np.where(steps.is_first, size, np.roll(codes, 1))
    counts = np.bincount((before * (size + 1) + codes)[is_known], minlength=(size + 1) ** 2).reshape(size + 1, -1)
    overall = counts[:, :size].sum(axis=0) + 0.2
    table = counts[:, :size] + _PRIOR_ROWS * size * overall / overall.sum()
    chances = np.column_stack([table / table.sum(axis=1, keepdims=True), np.ones(size + 1)])
    return np.asarray(np.log(chances[before, codes]))
