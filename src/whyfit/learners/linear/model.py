"""A fitted linear model."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Matrix, require
from whyfit.core.losses import Link, classes_of, from_raw


@dataclass(frozen=True)
class Linear:
    """The raw prediction is `coef @ x + intercept`."""

    coef: Floats  # (n_outputs, n_columns)
    intercept: Floats  # (n_outputs,)
    link: Link
    is_one_vs_rest: bool = False  # each output is then its class's log odds, and the chances are scaled to sum to 1

    def __post_init__(self) -> None:
        require(self.coef, np.float64, None, None)
        require(self.intercept, np.float64, len(self.coef))
        if not (self.coef.size and np.isfinite(self.coef).all() and np.isfinite(self.intercept).all()):
            raise ValueError("the coefficients are not all numbers")

    @property
    def n_columns(self) -> int:
        return int(self.coef.shape[1])

    @property
    def n_classes(self) -> int:
        return classes_of(self.link, len(self.coef))

    def predict(self, X: Matrix) -> Floats:
        """BLAS is not used, so that a row's last digits do not depend on the other rows."""
        if not isinstance(X, np.ndarray):
            return from_scores(self.link, self.is_one_vs_rest, scores(X, self.coef, self.intercept))
        products = np.einsum("ij,kj->ki", np.ascontiguousarray(X), np.ascontiguousarray(self.coef))
        return from_scores(self.link, self.is_one_vs_rest, products + self.intercept[:, None])


def scores(X: Matrix, coef: Floats, intercept: Floats) -> Floats:
    """`(n_outputs, n_rows)` raw predictions. The product is made in the precision of `X`, which is not copied."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(coef.astype(X.dtype, copy=False) @ X.T + intercept[:, None])


def from_scores(link: Link, is_one_vs_rest: bool, raw: Floats) -> Floats:
    return from_raw(link, log_chances(raw) if is_one_vs_rest else raw)


def log_chances(log_odds: Floats) -> Floats:
    return np.asarray(-np.logaddexp(0, -log_odds))
