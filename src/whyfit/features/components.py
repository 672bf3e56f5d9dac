"""Principal components as the preparation of a learner's columns."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Mask
from whyfit.core.blocks import fill_rows
from whyfit.core.errors import InputError
from whyfit.features.dense import Dense
from whyfit.learners.pca.fitting import fit_pca
from whyfit.learners.pca.model import Projection

_ROUNDING = 1e-11  # of the first component's variance


@dataclass(frozen=True)
class Components:
    """Scaled numbers and flags, turned to their principal axes. A learner that counts gets `flags` of those."""

    scaled: Dense
    projection: Projection
    flags: Dense | None

    def __post_init__(self) -> None:
        is_alike = self.flags is None or self.flags.n_columns == len(self.projection.components)
        if not (is_alike and self.scaled.width == self.projection.n_columns):
            raise ValueError("the preparation is not well formed")

    @staticmethod
    def fit(X: Floats, is_category: Mask, wanted: float, as_flags: bool) -> "Components":
        scaled = Dense.fit(X, is_category, "scaled")
        plain = Components(scaled, principal(scaled.apply(X), wanted), None)
        if not as_flags:
            return plain
        return replace(plain, flags=Dense.fit(plain.apply(X), np.zeros(plain.width, bool), "flags"))

    @property
    def n_columns(self) -> int:
        return self.scaled.n_columns

    @property
    def width(self) -> int:
        return self.flags.width if self.flags else len(self.projection.components)

    def apply(self, X: Floats) -> Floats:
        mean, axes = self.projection.mean, self.projection.components
        turned = fill_rows(
            lambda rows, out: np.copyto(out, along(self.scaled.apply(X[rows]) - mean, axes)),
            len(X),
            self.scaled.width,
            len(axes),
        )
        return self.flags.apply(turned) if self.flags else turned


def principal(points: Floats, wanted: float, seed: int = 0) -> Projection:
    """Up to an int of components, or a float's share of the variance; but none along which the rows do not vary."""
    asked = min(wanted, *points.shape) if isinstance(wanted, int) else wanted if wanted < 1 else None
    with blas.one_thread():
        found = fit_pca(points, asked, seed)
    count = max(int(np.count_nonzero(found.variances > _ROUNDING * found.variances[0])), 1)
    return replace(found, components=found.components[:count], variances=found.variances[:count])


def along(points: Floats, axes: Floats) -> Floats:
    """`points @ axes.T` without BLAS, so that a row's last digits do not depend on the other rows."""
    return np.asarray(np.einsum("ij,kj->ik", np.ascontiguousarray(points), np.ascontiguousarray(axes)))


def count_or_share(option: str, given: Any) -> float:
    """An int for a count of components, or a float for a share of the variance.

    >>> [count_or_share("--pca", given) for given in ("1", "1.0", "95%", 5.0)]
    [1, 1.0, 0.95, 5]
    """
    text = str(given).strip()
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if 0 < value <= 1 and not text.isdigit():
        return value
    if value >= 1 and value.is_integer() and not text.endswith("%"):
        return int(value)
    raise InputError(
        f"{option} takes a share of the variance, such as 0.99, or a count of components, such as 10, not {given!r}."
    )
