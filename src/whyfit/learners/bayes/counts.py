"""Naive Bayes for counts and for flags. The logarithm of either likelihood is linear in the row."""

import numpy as np

from whyfit.core.arrays import Floats, Ints, Matrix
from whyfit.core.blocks import by_parts, cells_per_row
from whyfit.core.errors import InputError
from whyfit.core.kernel import kernel
from whyfit.core.moments import checked_groups
from whyfit.core.products import Rows
from whyfit.learners.bayes.priors import log_of
from whyfit.learners.linear.model import Linear

_LEAST_COUNT = 1e-300  # without smoothing, an unseen column would give NaN


def count_by_class(
    X: Matrix, y: Floats, n_classes: int, weight: Floats | None, threshold: float | None = None
) -> tuple[Floats, Floats]:
    """Each class's weight, and its `(n_classes, n_columns)` weighted sums of `X`, or of `X > threshold`."""
    labels, weights = checked_groups(X.shape[0], y, n_classes, weight)

    def of_part(blocks: list[slice]) -> Floats:
        counts = np.zeros((n_classes, X.shape[1]))
        for own in blocks:
            rows = Rows.of(X, np.float64, own)
            if _add_rows(rows, labels[own], weights[own], np.nan if threshold is None else float(threshold), counts):
                raise InputError("Negative values in data: this model takes counts. Use GaussianNB, or MinMaxScaler.")
        return counts

    parts = by_parts(of_part, X.shape[0], cells_per_row(X), n_classes * X.shape[1])
    return np.asarray(np.bincount(labels, weights, n_classes), np.float64), np.asarray(np.sum(parts, axis=0))


@kernel
def _add_rows(rows: Rows, labels: Ints, weights: Floats, threshold: float, counts: Floats) -> bool:
    """Says whether anything negative was added."""
    width, is_flag, has_negative = counts.shape[1], threshold == threshold, False
    for row in range(len(labels)):
        own, weight = counts[labels[row]], weights[row]
        if len(rows.starts):
            for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                value = np.float64(rows.values[entry] > threshold) if is_flag else rows.values[entry]
                own[np.uint64(rows.columns[entry])] += weight * value
                has_negative |= bool(value < 0)
        else:
            values = rows.values[row * width :]
            for column in range(width):
                value = np.float64(values[column] > threshold) if is_flag else values[column]
                own[column] += weight * value
                has_negative |= bool(value < 0)
    return has_negative


def multinomial(priors: Floats, counts: Floats, alpha: Floats | float) -> Linear:
    """A row is so many draws from its class's distribution over the columns; `alpha` is added to every count."""
    smoothed = np.maximum(counts + alpha, _LEAST_COUNT)
    return Linear(np.log(smoothed) - np.log(smoothed.sum(axis=1, keepdims=True)), log_of(priors), "softmax")


def flag_chances(totals: Floats, counts: Floats, alpha: Floats | float) -> tuple[Floats, Floats]:
    """The logarithms of each class's chances that each flag is on, and that it is off."""
    on, off = np.maximum(counts + alpha, _LEAST_COUNT), np.maximum(totals[:, None] - counts + alpha, _LEAST_COUNT)
    return np.log(on) - np.log(on + off), np.log(off) - np.log(on + off)


def bernoulli(priors: Floats, log_on: Floats, log_off: Floats) -> Linear:
    """For rows of 0 and 1."""
    return Linear(log_on - log_off, log_of(priors) + log_off.sum(axis=1), "softmax")
