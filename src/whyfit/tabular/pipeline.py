"""A learner with the preparation before it, and the way from its answers to the target after it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.modelfile import one_of
from whyfit.features.dense import Dense, Ordered
from whyfit.learners.calibration import Calibration
from whyfit.learners.fitted import LEARNERS, Model

_PREPARATIONS = dict.fromkeys(["Dense", "Ordered"], "whyfit.features.dense")
_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Pipeline:
    preparation: Annotated[Dense | Ordered, one_of(_PREPARATIONS)]
    learner: Annotated[Model, one_of(LEARNERS)]
    n_classes: int
    learned: tuple[int, ...]  # the classes that the learner knows, in its order
    calibration: Calibration | None = None
    centre: float = 0.0  # of a number, which the learner saw standardised
    spread: float = 1.0

    def __post_init__(self) -> None:
        if (
            self.learner.n_columns != self.preparation.width
            or self.learner.n_classes != len(self.learned)
            or bool(self.learned) != bool(self.n_classes)
            or not all(0 <= label < self.n_classes for label in self.learned)
            or (self.calibration and len(self.calibration.offsets) != self.n_classes)
        ):
            raise ValueError("the pipeline's parts do not fit together")

    @property
    def n_columns(self) -> int:
        return self.preparation.n_columns

    def predict(self, X: Floats) -> Floats:
        size = _CELLS_AT_ONCE // self.preparation.width + 1
        parts = [self.learner.predict(self.preparation.apply(X[i : i + size])) for i in range(0, len(X) or 1, size)]
        if not self.n_classes:
            return np.asarray(np.concatenate(parts).reshape(len(X)) * self.spread + self.centre)
        probabilities = np.zeros((len(X), self.n_classes))
        probabilities[:, self.learned] = np.concatenate(parts)
        return self.calibration.apply(probabilities) if self.calibration else probabilities
