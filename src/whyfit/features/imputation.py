"""Missing numbers from the other numbers in their row, by chained regressions (MICE, with one imputation)."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, require

N_ROUNDS = 4
_SAMPLE = 20_000
_PENALTY = 0.01
FARTHEST = 5.0  # standard deviations, at which a value is clipped before it predicts another


@dataclass(frozen=True)
class Chained:
    columns: Ints
    scales: Floats  # (2, len(columns)): each one's median and spread
    coef: Floats  # a row for each column, on the others, and last an intercept

    def __post_init__(self) -> None:
        require(self.columns, np.int64, None)
        require(self.scales, np.float64, 2, len(self.columns))
        require(self.coef, np.float64, len(self.columns), len(self.columns) + 1)

    @staticmethod
    def fit(X: Floats, columns: Ints) -> "Chained":
        values = X[:: len(X) // _SAMPLE + 1, columns]
        known = [own[np.abs(own) < 1e100] for own in values.T]
        scales = np.array([(np.median(own), own.std() or 1.0) if len(own) else (0.0, 1.0) for own in known]).T
        fitted = Chained(columns, scales, np.zeros((len(columns), len(columns) + 1)))
        filled, is_missing = fitted._standardised(values)
        for _ in range(N_ROUNDS):
            for column in np.flatnonzero(is_missing.any(axis=0)):
                rows, others = filled[~is_missing[:, column]], np.arange(len(columns) + 1) != column
                gram = rows.T @ rows + (_PENALTY * len(rows) + 1) * np.eye(len(others))
                fitted.coef[column, others] = np.linalg.solve(gram[others][:, others], gram[others, column])
                filled[is_missing[:, column], column] = filled[is_missing[:, column]] @ fitted.coef[column]
        return fitted

    def apply(self, X: Floats) -> Floats:
        """A copy of `X` with its columns filled."""
        filled, is_missing = self._standardised(X[:, self.columns])
        for column in np.tile(np.flatnonzero(is_missing.any(axis=0)), N_ROUNDS):
            products = filled[is_missing[:, column]] * self.coef[column]
            filled[is_missing[:, column], column] = sum(products.T)  # from left to right, which ONNX can repeat
        X = X.copy(order="K")
        X[:, self.columns] = np.where(is_missing, filled[:, :-1] * self.scales[1] + self.scales[0], X[:, self.columns])
        return X

    def _standardised(self, values: Floats) -> tuple[Floats, Mask]:
        with np.errstate(all="ignore"):
            scaled = np.clip(np.nan_to_num((values - self.scales[0]) / self.scales[1]), -FARTHEST, FARTHEST)
        return np.column_stack([scaled, np.ones(len(values))]), np.isnan(values)
