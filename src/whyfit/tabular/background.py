"""The typical rows against which a prediction is explained."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.features.encoding import Encoder
from whyfit.features.samples import Inputs
from whyfit.tabular.ensemble import Ensemble


@dataclass(frozen=True)
class Background:
    X: Floats

    @staticmethod
    def fit(training: Inputs, encoder: Encoder, predictor: Ensemble, seed: int) -> "Background":
        return Background(np.sort(training.X, axis=0)[len(training) // 2][None])
