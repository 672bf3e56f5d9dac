"""A fitted projection onto principal components."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Matrix, require
from whyfit.core.blocks import by_parts, fill_rows
from whyfit.learners.pca.dense import shifted_blocks


@dataclass(frozen=True)
class Projection:
    """Orthonormal directions through the mean, by falling variance."""

    mean: Floats
    components: Floats  # (n_components, n_columns)
    variances: Floats  # along each
    total_variance: float  # of all columns

    def __post_init__(self) -> None:
        require(self.mean, np.float64, None)
        require(self.components, np.float64, None, len(self.mean))
        require(self.variances, np.float64, len(self.components))
        is_finite = all(np.isfinite(array).all() for array in (self.mean, self.components, self.variances))
        if not (is_finite and self.components.size and self.variances.min() >= 0 and 0 <= self.total_variance < np.inf):
            raise ValueError("the projection is not well formed")

    @property
    def n_columns(self) -> int:
        return len(self.mean)

    @property
    def shares(self) -> Floats:
        """Each component's share of the total variance."""
        return self.variances / (self.total_variance or 1.0)

    def apply(self, X: Matrix) -> Floats:
        """The rows' coordinates, `(n_rows, n_components)`. Sparse rows stay sparse on the way."""
        _check_width(X, self.n_columns, "columns")
        if not isinstance(X, np.ndarray):
            return np.asarray(X @ self.components.T - self.components @ self.mean)
        out, mean = np.empty((len(X), len(self.components))), np.array(self.mean)

        def of_part(blocks: list[slice]) -> None:
            with np.errstate(invalid="ignore"):
                for rows, block in shifted_blocks(X, mean, blocks, np.zeros(self.n_columns)):
                    np.matmul(block, self.components.T, out=out[rows])

        by_parts(of_part, len(X), self.n_columns)
        return out

    def restore(self, coordinates: Array) -> Floats:
        """The rows that have these coordinates and lie in the components' span."""
        _check_width(coordinates, len(self.components), "components")
        return fill_rows(
            lambda rows, out: np.add(coordinates[rows] @ self.components, self.mean, out=out),
            len(coordinates),
            len(self.components),
            self.n_columns,
        )


def _check_width(X: Matrix, width: int, what: str) -> None:
    if X.ndim != 2 or X.shape[1] != width:
        raise ValueError(f"The projection has {width} {what}, but the input has the shape {X.shape}.")
