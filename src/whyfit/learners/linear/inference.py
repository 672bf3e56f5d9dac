"""Standard errors and p-values of an unpenalised fit."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import stats

from whyfit.core.arrays import Floats
from whyfit.core.losses import from_raw
from whyfit.learners.linear.design import Design, products
from whyfit.learners.linear.model import Linear, scores

_UNSEEN = 1e-11  # an eigenvalue of the scaled information, below which the rows say nothing about its direction


def coefficient_table(
    design: Design, y: Floats, model: Linear, names: Sequence[str], classes: Sequence[str], robust: bool, level: float
) -> pl.DataFrame:
    """A row for each coefficient, with each class set against the first. A row's weight is how often it occurred."""
    weight = np.ones(len(y)) if design.weight is None else design.weight
    theta, raw = np.column_stack([model.coef, model.intercept]), scores(design.X, model.coef, model.intercept)
    if classes:
        theta = theta if len(classes) == 2 else theta[1:] - theta[0]
        chances = from_raw(model.link, raw).T[1:]
        errors = chances - (y == np.arange(1, len(classes))[:, None])
        bends = chances[:, None] * (np.eye(len(chances))[:, :, None] - chances)
    else:
        predicted = from_raw(model.link, raw)
        errors, bends = (predicted - y)[None], (predicted if model.link == "log" else np.ones(len(y)))[None, None]

    inverse, unseen = generalised_inverse(_information(design, bends * weight))
    freedom = weight.sum() - len(inverse) + unseen.shape[1] if model.link == "identity" else np.inf
    if robust:
        covariance = inverse @ _information(design, errors[:, None] * errors * weight) @ inverse
        covariance *= weight.sum() / freedom if 0 < freedom < np.inf else 1.0
    else:
        covariance = inverse * (errors[0] ** 2 @ weight / max(freedom, 1e-9) if model.link == "identity" else 1.0)
    back = np.kron(np.eye(len(theta)), design.unshifted(np.eye(theta.shape[1])).T)
    variances = np.einsum("ij,jk,ik->i", back, covariance, back, optimize=True)
    is_known = (np.abs(back @ unseen) <= 1e-6 * np.abs(back) @ np.abs(unseen).max(axis=1, initial=0)[:, None]).all(
        axis=1
    )
    error = np.sqrt(np.where(is_known & (freedom > 0), np.maximum(variances, 0), np.nan))

    value, law = theta.ravel(), stats.t(max(freedom, 1e-9))
    with np.errstate(all="ignore"):
        statistic, margin = value / error, law.isf((1 - level) / 2) * error
        columns = {"term": [*names, "intercept"] * len(theta), "coef": value, "std_error": error}
        columns |= {"statistic": statistic, "p_value": 2 * law.sf(np.abs(statistic))}
        columns |= {"low": value - margin, "high": value + margin}
        if classes:
            odds = {
                "odds_ratio": np.exp(value),
                "odds_low": np.exp(value - margin),
                "odds_high": np.exp(value + margin),
            }
            columns = {"class": np.repeat(classes[1:], theta.shape[1])} | columns | odds
    is_term = np.tile(np.append(np.ones(len(names), bool), design.has_intercept), len(theta))
    return pl.DataFrame(columns).filter(is_term)


def generalised_inverse(matrix: Floats) -> tuple[Floats, Floats]:
    """An inverse of a symmetric matrix that may be singular, and the directions that it leaves open."""
    spreads = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(matrix / spreads / spreads[:, None])
    is_seen = values > _UNSEEN
    vectors[:, ~is_seen] *= np.abs(vectors[:, ~is_seen]) > 1e-6
    vectors /= spreads[:, None]
    return vectors[:, is_seen] / values[is_seen] @ vectors[:, is_seen].T, vectors[:, ~is_seen]


def _information(design: Design, weights: Floats) -> Floats:
    """For each pair of outputs, the products of the columns and a column of ones, under that pair's row weights."""

    def of_pair(weight: Floats) -> Floats:
        def of_block(block: Floats, rows: slice) -> tuple[Floats, Floats]:
            above, below = np.maximum(weight[rows], 0), np.maximum(-weight[rows], 0)
            return products(block, above) - (products(block, below) if below.any() else 0), weight[rows] @ block

        squares, sums = design.sums(of_block)
        edge = np.append(sums, weight.sum()) * design.has_intercept
        return np.block([[squares, edge[:-1, None]], [edge]])

    return np.block([[of_pair(weight) for weight in row] for row in weights])
