"""The made-up rows against which linear and sampled members are explained. None of them is the user's.

Each column is sorted and cut into equal stretches, and each stretch gives a typical value. These are dealt to the
rows in the order of random mixtures of all training rows, so columns that rise together there do so here
(Iman and Conover 1982).
"""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Mask, require
from whyfit.features.encoding import Encoder
from whyfit.features.samples import Inputs
from whyfit.tabular.ensemble import Ensemble

_N_ROWS = 16
_FEWEST_ROWS = 5  # behind any number that is kept
_MOST_ROWS, _CELLS = 4_096, 200_000


@dataclass(frozen=True)
class Background:
    X: Floats
    seed: int  # of the sampled orders

    def __post_init__(self) -> None:
        require(self.X, np.float64, None, None)
        if not 0 < len(self.X) <= _N_ROWS or self.seed < 0:
            raise ValueError("the background is not well formed")

    @staticmethod
    def fit(training: Inputs, encoder: Encoder, predictor: Ensemble, seed: int) -> "Background":
        random, n_rows = np.random.default_rng(seed), min(max(len(training) // _FEWEST_ROWS, 1), _N_ROWS)
        n_drawn = min(max(_CELLS // predictor.n_columns, 2 * _FEWEST_ROWS * _N_ROWS), _MOST_ROWS, len(training))
        drawn = np.sort(random.choice(len(training), n_drawn - n_drawn % n_rows, replace=False))
        columns = np.ascontiguousarray(training.X[drawn].T)
        stretches = np.sort(columns).reshape(len(columns), n_rows, -1)
        typical = _typical(stretches, encoder.is_category)
        ranks = np.sum([~(columns <= stretches[:, k, -1:]) for k in range(n_rows)], axis=0, dtype=np.uint8)
        weights = random.integers(-99, 100, (len(drawn), n_rows))  # whole numbers, so that the sums are exact
        mixtures = (ranks * float(len(drawn)) - ranks.sum(axis=1, keepdims=True)) @ weights
        return Background(np.take_along_axis(typical, mixtures.argsort(kind="stable").argsort(), 1).T.copy(), int(seed))


def _typical(stretches: Floats, is_category: Mask) -> Floats:
    """The middle value where it is a category, is missing or fills half of its stretch; or else the mean."""
    middles, is_usable = stretches[..., stretches.shape[2] // 2], np.abs(stretches) < 1e100
    is_common = (stretches == middles[..., None]).sum(axis=2) >= max(stretches.shape[2] / 2, _FEWEST_ROWS)
    n_usable = is_usable.sum(axis=2)
    means = np.where(is_usable, stretches, 0).sum(axis=2) / np.where(n_usable >= _FEWEST_ROWS, n_usable, np.nan)
    return np.where(is_common | is_category[:, None] | np.isnan(middles), middles, means)
