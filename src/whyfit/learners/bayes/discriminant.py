"""Linear discriminant analysis: each class is normal around its own mean, and all share one covariance."""

from typing import Literal, NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.blocks import by_parts
from whyfit.core.moments import Moments
from whyfit.learners.bayes.priors import log_of
from whyfit.learners.linear.model import Linear


class Discriminant(NamedTuple):
    model: Linear
    centre: Floats
    directions: Floats  # (n_columns, rank): along each, a class has unit variance; the best separating come first
    separations: Floats  # each direction's share of the variance between the classes


def covariance_within(
    X: Array,
    y: Floats,
    moments: Moments,
    shares: Floats,
    shrinkage: float | Literal["auto"] = 0.0,
    weight: Floats | None = None,
) -> Floats:
    """The classes' covariances, mixed by `shares`; each is first shrunk towards a multiple of the identity.

    "auto" shrinks each class's correlations instead, as far as Ledoit and Wolf (2004) advise.
    """
    labels = y.astype(np.intp)
    if shrinkage == "auto":
        from sklearn.covariance import ledoit_wolf

        spreads = np.sqrt(np.where(moments.variances > 0, moments.variances, 1.0))
        return np.asarray(
            sum(
                share
                * np.outer(spread, spread)
                * ledoit_wolf((X[labels == label] - mean) / spread, assume_centered=True)[0]
                for label, (share, mean, spread) in enumerate(zip(shares, moments.means, spreads, strict=True))
            )
        )
    roots = np.sqrt(
        (shares / np.where(moments.totals > 0, moments.totals, 1))[labels] * (1 if weight is None else weight)
    )

    def of_part(blocks: list[slice]) -> Floats:
        total = np.zeros((X.shape[1], X.shape[1]))
        for rows in blocks:
            gaps = X[rows] - moments.means[labels[rows]]
            gaps *= roots[rows, None]
            total += gaps.T @ gaps
        return total

    covariance = np.sum(by_parts(of_part, len(X), min(X.shape[1], 128), X.shape[1] ** 2), axis=0)
    return np.asarray((1 - shrinkage) * covariance + shrinkage * covariance.diagonal().mean() * np.eye(X.shape[1]))


def whitening(covariance: Floats, tolerance: float) -> Floats:
    """`(n_columns, rank)`: takes the covariance to the identity, less the directions that hardly vary."""
    spread = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1.0))
    variances, directions = np.linalg.eigh(covariance / spread / spread[:, None])
    is_kept = _varies(variances, tolerance)
    return np.asarray(directions[:, is_kept] / np.sqrt(variances[is_kept]) / spread[:, None])


def whitening_of_wide(X: Array, y: Floats, moments: Moments, tolerance: float) -> Floats:
    """The same for the pooled covariance of fewer rows than columns, from the rows' products with each other."""
    pooled = moments.totals @ moments.variances
    spread = np.sqrt(np.where(pooled > 0, pooled / len(X), 1.0))
    gaps = (X - moments.means[y.astype(np.intp)]) / (spread * np.sqrt(len(X)))
    variances, mixtures = np.linalg.eigh(gaps @ gaps.T)
    is_kept = _varies(variances, tolerance)
    return np.asarray(gaps.T @ (mixtures[:, is_kept] / variances[is_kept]) / spread[:, None])


def _varies(variances: Floats, tolerance: float) -> Array:
    return np.asarray(variances > max(tolerance**2, 1e-13 * variances[-1]))


def discriminant(means: Floats, priors: Floats, whiten: Floats, tolerance: float) -> Discriminant:
    centre = priors @ means
    white_means = (means - centre) @ whiten
    _, sizes, turn = np.linalg.svd(np.sqrt(priors)[:, None] * white_means, full_matrices=False)
    is_kept = sizes > max(tolerance, 1e-12) * sizes.max(initial=0)
    coef = white_means @ whiten.T
    intercept = log_of(priors) - (white_means**2).sum(axis=1) / 2 - coef @ centre
    if len(means) == 2:
        coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
    model = Linear(coef, intercept, "logit" if len(means) == 2 else "softmax")
    directions = whiten @ turn[is_kept].T
    return Discriminant(model, centre, directions, sizes[is_kept] ** 2 / (sizes**2).sum())
