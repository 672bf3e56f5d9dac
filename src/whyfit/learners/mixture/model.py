"""A weighted sum of normal densities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.learners.mixture.densities import FARTHEST, mix, scratch
from whyfit.learners.mixture.normals import Normals

_NO_CHANCES, _NO_SUMS = np.empty((0, 0)), np.empty((0, 0, 0))


@dataclass(frozen=True)
class Mixture:
    weights: Floats  # (n_components,)
    components: Normals

    def __post_init__(self) -> None:
        require(self.weights, np.float64, len(self.means))
        check_chances(self.weights, "weights")

    @property
    def means(self) -> Floats:
        return self.components.means

    @property
    def covariances(self) -> Floats:
        """`(n_components, n_columns, n_columns)`, whatever their form."""
        return self.components.matrices

    @property
    def n_columns(self) -> int:
        return self.components.n_columns

    @property
    def n_parameters(self) -> int:
        return self.components.n_parameters + len(self.weights) - 1

    def log_density(self, X: Array) -> Floats:
        """`(n_rows,)`, and never less than -1e290."""
        return self._mixed(X, _NO_CHANCES)

    def chances(self, X: Array) -> Floats:
        """`(n_rows, n_components)`: the probability that each row came from each component."""
        chances = np.empty((len(X), len(self.weights)))
        self._mixed(X, chances)
        return chances

    def sample(self, n_rows: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Rows, and the component of each."""
        which = rng.choice(len(self.weights), n_rows, p=self.weights / self.weights.sum())
        return self.components.sample(which, rng), which

    def expected_sums(self, X: Floats) -> tuple[float, Floats]:
        """The log likelihood of checked rows, and their moments by chance of each component, in one pass."""
        terms, densities = self.components.terms, np.empty(len(X))

        def add(rows: slice, sums: Floats) -> None:
            mix(terms, self._log_weights, X[rows], densities[rows], _NO_CHANCES, sums, *scratch(terms))

        sums = self.components.summed(add, len(X))
        return float(densities.sum()), sums

    @cached_property
    def _log_weights(self) -> Floats:
        return np.log(self.weights, out=np.full(len(self.weights), FARTHEST), where=self.weights > 0)

    def _mixed(self, X: Array, chances: Floats) -> Floats:
        terms, X, densities = self.components.terms, self.components.rows(X), np.empty(len(X))

        def fill(start: int, stop: int) -> None:
            rows = slice(start, stop)
            mix(terms, self._log_weights, X[rows], densities[rows], chances[rows], _NO_SUMS, *scratch(terms))

        threads.for_blocks(fill, len(X), self.components.row_ns)
        return densities


def check_chances(chances: Floats, name: str) -> None:
    """Each row must be a probability distribution."""
    if not (chances.size and chances.min() >= 0 and abs(chances.sum(axis=-1) - 1).max() < 1e-5):
        raise ValueError(f"The {name} must not be negative and must sum to 1.")
