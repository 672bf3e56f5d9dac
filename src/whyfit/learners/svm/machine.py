"""A fitted support vector machine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Floats, Ints, Matrix, require
from whyfit.core.errors import InputError
from whyfit.core.losses import from_raw
from whyfit.learners.pairwise import centred
from whyfit.learners.svm.similarity import Similarity, laid_out

_CELLS_AT_ONCE = 2**21
_LEAST_CHANCE = 1e-7


@dataclass(frozen=True)
class Machine:
    """One function for a regression, or one for each pair of classes, which is positive for the pair's first.

    The vectors stand class by class. Each has a coefficient against every other class, in order, as in LIBSVM.
    """

    similarity: Similarity
    vectors: Matrix  # training rows
    n_vectors: Ints  # of each class; one count for a regression
    coefficients: Floats  # (n_classes - 1 or 1, len(vectors))
    intercepts: Floats
    sigmoids: Floats  # (n_pairs, 2): the slope and the offset from each function to its log odds; or empty
    centre: Floats  # what is taken from dense rows, so that float32 holds their differences
    is_single: bool  # float32

    def __post_init__(self) -> None:
        require(self.n_vectors, np.int64, None)
        require(self.centre, np.float64, None)
        require(self.vectors, np.float64, int(self.n_vectors.sum()), len(self.centre))
        require(self.coefficients, np.float64, max(self.n_classes - 1, 1), self.vectors.shape[0])
        require(self.intercepts, np.float64, max(self.n_classes * (self.n_classes - 1) // 2, 1))
        require(self.sigmoids, np.float64, len(self.sigmoids) and len(self.intercepts), 2)
        values = self.vectors if isinstance(self.vectors, np.ndarray) else self.vectors.data
        arrays = values, self.coefficients, self.intercepts, self.sigmoids, self.centre
        if not (self.n_columns and self.n_vectors.min() >= 0 and all(np.isfinite(array).all() for array in arrays)):
            raise ValueError("the support vectors are not well formed")

    @property
    def n_columns(self) -> int:
        return len(self.centre)

    @property
    def n_classes(self) -> int:
        return len(self.n_vectors) if len(self.n_vectors) > 1 else 0

    def predict(self, X: Matrix) -> Floats:
        decisions = self.decisions(X)
        if not self.n_classes:
            return np.asarray(decisions[0])
        if not len(self.sigmoids):
            raise InputError("This SVC was fitted with probability=False, so it has no probabilities.")
        log_odds = self.sigmoids[:, :1] * decisions + self.sigmoids[:, 1:]
        return _coupled(from_raw("logit", log_odds.reshape(1, -1))[:, 1].reshape(log_odds.shape), self.n_classes)

    def decisions(self, X: Matrix) -> Floats:
        """`(n_functions, n_rows)`"""
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"X has shape {X.shape}, but the model takes {self.n_columns} columns.")
        decisions = np.repeat(self.intercepts[:, None], X.shape[0], axis=1)
        size = _CELLS_AT_ONCE // (self.n_columns if isinstance(self.vectors, np.ndarray) else 64) + 32
        for start in range(0, X.shape[0], size):
            own, rows = decisions[:, start : start + size], laid_out(self._prepared(X[start : start + size]))
            for (vectors, coefficients), functions in zip(self._by_class, self.functions, strict=True):
                own[functions] += self.similarity.weighted_sums(rows, vectors, coefficients)[:, : own.shape[1]]
        return decisions

    def _prepared(self, X: Matrix) -> Matrix:
        if not isinstance(self.vectors, np.ndarray):
            return type(self.vectors)(X, dtype=np.float64)
        dtype = np.float32 if self.is_single else np.float64
        return centred(X if isinstance(X, np.ndarray) else X.toarray(), self.centre, dtype)

    @cached_property
    def functions(self) -> list[Ints]:
        """For each class, the functions to which its vectors' coefficients belong."""
        pairs = np.array(np.triu_indices(max(self.n_classes, 2), 1))
        return [np.flatnonzero((pairs == label).any(axis=0)) for label in range(len(self.n_vectors))]

    @cached_property
    def _by_class(self) -> list[tuple[Matrix, Floats]]:
        stops = self.n_vectors.cumsum()
        classes = map(slice, stops - self.n_vectors, stops)
        return [(self._prepared(self.vectors[own]), self.coefficients[:, own]) for own in classes]


def _coupled(chances: Floats, n_classes: int) -> Floats:
    """From each pair's chance of its first class, the probabilities that agree best (Wu, Lin and Weng 2004)."""
    chances = np.clip(chances.T, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    if n_classes == 2:
        return np.hstack([chances, 1 - chances])
    first, second = np.triu_indices(n_classes, 1)
    probabilities, size = np.empty((len(chances), n_classes)), _CELLS_AT_ONCE // n_classes**2 + 1
    for start in range(0, len(chances), size):
        own = chances[start : start + size]
        wins = np.zeros((len(own), n_classes, n_classes))
        wins[:, first, second], wins[:, second, first] = own, 1 - own
        # On probabilities that sum to 1, adding 1 to every entry moves no minimum, and makes the matrix invertible.
        system = 1 - wins * wins.transpose(0, 2, 1) + np.eye(n_classes) * (wins**2).sum(axis=1)[:, None]
        solved = np.maximum(np.linalg.solve(system, np.ones(n_classes)), 0)
        probabilities[start : start + size] = solved / solved.sum(axis=1, keepdims=True)
    return probabilities
