"""Label shift: the classes come in other shares, while each looks as it did."""

import numpy as np
from scipy import special

from whyfit.core.arrays import Floats, Mask
from whyfit.diagnosis.drift.expectations import Expectations

_FALSE_ALARMS = 0.015
_LEAST_ODDS = 1.4  # times those in training
_FEWEST_ROWS, _MOST_ROWS, _MOST_STEPS = 20, 20_000, 500


def corrected(predicted: Floats, before: Floats, now: Floats) -> Floats:
    """The chances, for classes whose shares have gone from `before` to `now`."""
    scaled = predicted * ((now + 1e-9) / (before + 1e-9))
    return np.asarray(scaled / scaled.sum(axis=1, keepdims=True))


def estimated(predicted: Floats, expected: Expectations) -> Floats:
    """The likeliest shares, by expectation and maximisation (Saerens, Latinne and Decaestecker 2002).

    The chances of a class that training barely had cannot be taken at their word, so it keeps its share.
    """
    is_free = _is_known(expected)
    now = before = expected.means[is_free] / (expected.means[is_free].sum() or 1.0)
    ratios = predicted[:: len(predicted) // _MOST_ROWS + 1, is_free].T / before[:, None] + 1e-300
    for _ in range(_MOST_STEPS * (len(now) > 1)):
        last, now = now, now * np.einsum("ki,i->k", ratios, 1 / np.einsum("k,ki->i", now, ratios)) / ratios.shape[1]
        if np.abs(now - last).max() < 1e-6:
            break
    shares = expected.means.copy()
    shares[is_free] = now * shares[is_free].sum()
    return shares


def _is_known(expected: Expectations) -> Mask:
    return np.asarray(expected.means * expected.n_rows >= _FEWEST_ROWS)


def moved_by_chances(predicted: Floats, now: Floats, expected: Expectations, n_rows: float) -> int | None:
    """The class whose share has most clearly moved, by the mean of its chances."""
    errors = np.maximum(expected.spreads, predicted.std(axis=0)) * np.sqrt(1 / n_rows + 1 / expected.n_rows)
    return _moved(predicted.mean(axis=0) - expected.means, errors, expected.means, now)


def moved_by_labels(now: Floats, before: Floats, n_now: float, n_before: float) -> int | None:
    gaps = 2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before)))  # as sure for a rare class as for a common one
    return _moved(
        gaps * (np.maximum(now, before) * n_now >= 10),
        np.full(len(now), np.sqrt(1 / n_now + 1 / n_before)),
        before,
        now,
    )


def _moved(gaps: Floats, errors: Floats, before: Floats, now: Floats) -> int | None:
    needed = -special.ndtri(_FALSE_ALARMS / (2 * len(now) if len(now) > 2 else 2))
    odds = special.logit(np.clip([before, now], 1e-6, 1 - 1e-6))
    sureness = np.abs(gaps) / (errors + 1e-12) * (np.abs(odds[1] - odds[0]) >= np.log(_LEAST_ODDS))
    return int(sureness.argmax()) if sureness.max() > needed else None
