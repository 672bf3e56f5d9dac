"""Penalties on the coefficients, never on the intercept.

Each is `l2 * sum(coef**2) / 2`, which solvers fold into the smooth cost, plus a *rough* part. `prox(coef, bend)`
is the point that minimises the rough part plus `sum(bend * (point - coef)**2) / 2`. Coefficients are
`(n_outputs, n_columns)`, and each output is penalised by itself.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from whyfit.core.arrays import Floats

Name = Literal["l2", "l1", "elasticnet", "l0", "linf"]


@dataclass(frozen=True)
class Penalty:
    """L2 alone, or no penalty."""

    l2: float = 0.0
    is_smooth: ClassVar[bool] = True

    def rough(self, coef: Floats) -> float:
        return 0.0

    def prox(self, coef: Floats, bend: Floats) -> Floats:
        return coef


@dataclass(frozen=True)
class L1(Penalty):
    """`strength * sum(abs(coef))`, and if asked, no coefficient below 0."""

    strength: float = 0.0
    is_positive: bool = False
    is_smooth: ClassVar[bool] = False

    def rough(self, coef: Floats) -> float:
        return self.strength * float(np.abs(coef).sum())

    def prox(self, coef: Floats, bend: Floats) -> Floats:
        reach = self.strength / bend
        return np.asarray(coef - np.clip(coef, -np.inf if self.is_positive else -reach, reach))


@dataclass(frozen=True)
class L0(Penalty):
    """`strength` for each coefficient that is not 0, of which there may be `most`.

    >>> L0(most=2).prox(np.array([[3.0, -1.0, 2.0]]), np.ones((1, 3)))
    array([[3., 0., 2.]])
    """

    strength: float = 0.0
    most: int | None = None
    is_smooth: ClassVar[bool] = False

    def rough(self, coef: Floats) -> float:
        return self.strength * int(np.count_nonzero(coef))

    def prox(self, coef: Floats, bend: Floats) -> Floats:
        worth = bend * coef**2 / 2
        if self.most is not None:
            np.put_along_axis(worth, np.argsort(-worth, kind="stable")[:, self.most :], 0.0, axis=1)
        return np.where(worth > self.strength, coef, 0.0)


@dataclass(frozen=True)
class LInfinity(Penalty):
    """`strength * max(abs(coef))`

    >>> LInfinity(strength=2.0).prox(np.array([[3.0, -2.0, 1.0]]), np.ones((1, 3)))
    array([[ 1.5, -1.5,  1. ]])
    """

    strength: float = 0.0
    is_smooth: ClassVar[bool] = False

    def rough(self, coef: Floats) -> float:
        return self.strength * float(np.abs(coef).max(axis=1).sum())

    def prox(self, coef: Floats, bend: Floats) -> Floats:
        """Clip at the level where the pull of all that is cut off equals the strength."""
        order = np.argsort(-np.abs(coef))
        sizes, bends = np.take_along_axis(np.abs(coef), order, 1), np.take_along_axis(bend, order, 1)
        levels = ((sizes * bends).cumsum(axis=1) - self.strength) / bends.cumsum(axis=1)
        level = levels.max(axis=1, keepdims=True, initial=0.0)
        return np.asarray(np.clip(coef, -level, level))


def elastic_net(strength: float, l1_ratio: float, is_positive: bool = False) -> Penalty:
    """`strength * (l1_ratio * sum(abs(coef)) + (1 - l1_ratio) * sum(coef**2) / 2)`"""
    l1, l2 = float(strength * l1_ratio), float(strength * (1 - l1_ratio))
    return L1(l2, l1, is_positive) if l1 or is_positive else Penalty(l2)


def named(name: Name | None, strength: float, l1_ratio: float, most: int | None) -> Penalty:
    """With `most`, an L0 penalty is a limit on the count, and `strength` is that of an L2 penalty beside it."""
    if name == "l0":
        return L0(strength=strength) if most is None else L0(l2=strength, most=most)
    if name == "linf":
        return LInfinity(strength=strength)
    return elastic_net(strength if name else 0.0, {"l1": 1.0, "elasticnet": l1_ratio}.get(name or "", 0.0))
