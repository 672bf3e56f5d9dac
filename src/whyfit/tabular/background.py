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
from whyfit.features.terms import Tfidf
from whyfit.learners.linear.model import Linear
from whyfit.tabular.ensemble import Ensemble

_N_ROWS = 16
_FEWEST_ROWS = 5  # behind any number that is kept
_MOST_ROWS, _MOST_TEXTS, _CELLS = 4_096, 200, 200_000


@dataclass(frozen=True)
class Background:
    X: Floats
    of_terms: tuple[Floats, ...]  # for each member that reads terms, the mean that they add to its outputs
    seed: int  # of the sampled orders

    def __post_init__(self) -> None:
        require(self.X, np.float64, None, None)
        for means in self.of_terms:
            require(means, np.float64, None)
        if not 0 < len(self.X) <= _N_ROWS or self.seed < 0:
            raise ValueError("the background is not well formed")

    @staticmethod
    def fit(training: Inputs, encoder: Encoder, predictor: Ensemble, seed: int) -> "Background":
        random, n_rows = np.random.default_rng(seed), min(max(len(training) // _FEWEST_ROWS, 1), _N_ROWS)
        n_drawn = min(max(_CELLS // predictor.n_columns, 2 * _FEWEST_ROWS * _N_ROWS), _MOST_ROWS, len(training))
        drawn = random.choice(len(training), n_drawn - n_drawn % n_rows, replace=False)
        X = _made_up(np.ascontiguousarray(training.X[np.sort(drawn)].T), n_rows, encoder.is_category, random)
        readers = _readers(predictor)
        texts = training.take(drawn[:_MOST_TEXTS]) if readers else training
        seen = ((tfidf.apply(texts.counts, texts.X[:, :0]), coef) for tfidf, coef in readers)
        sums = (np.array([(own[rows.indices] * rows.data).sum() for own in coef]) for rows, coef in seen)
        return Background(X, tuple(each / len(texts) for each in sums), int(seed))

    def suits(self, predictor: Ensemble) -> bool:
        n_outputs = [len(coef) for _, coef in _readers(predictor)]
        return self.X.shape[1] == predictor.n_columns and list(map(len, self.of_terms)) == n_outputs

    def word_shares(self, encoder: Encoder) -> Floats:
        """Each of the user's columns' share of the words. The counts of terms do not say which text they are from."""
        is_text = np.array([column.kind == "text" for column in encoder.columns])
        counts = np.fmax(self.X[:, encoder.owners.searchsorted(np.flatnonzero(is_text))].mean(axis=0), 1e-9)
        return np.bincount(np.flatnonzero(is_text), counts / counts.sum()).astype(np.float64)


def _readers(predictor: Ensemble) -> list[tuple[Tfidf, Floats]]:
    """The members that read terms, each with its coefficients for them."""
    return [
        (tfidf, fit.learner.coef[:, : len(tfidf.terms)])
        for voter in predictor.voters
        for view, fit in zip(voter.views, voter.fits, strict=True)
        if (tfidf := predictor.views[view].tfidf) and isinstance(fit.learner, Linear)
    ]


def _made_up(columns: Floats, n_rows: int, is_category: Mask, random: np.random.Generator) -> Floats:
    stretches, n_drawn = np.sort(columns).reshape(len(columns), n_rows, -1), columns.shape[1]
    ranks = np.sum([~(columns <= stretches[:, k, -1:]) for k in range(n_rows)], axis=0, dtype=np.uint8)
    weights = random.integers(-99, 100, (n_drawn, n_rows))  # whole numbers, so that the sums are exact
    mixtures = (ranks * float(n_drawn) - ranks.sum(axis=1, keepdims=True)) @ weights
    return np.take_along_axis(_typical(stretches, is_category), mixtures.argsort(kind="stable").argsort(), 1).T.copy()


def _typical(stretches: Floats, is_category: Mask) -> Floats:
    """The middle value where it is a category, is missing or fills half of its stretch; or else the mean."""
    middles, is_usable = stretches[..., stretches.shape[2] // 2], np.abs(stretches) < 1e100
    is_common = (stretches == middles[..., None]).sum(axis=2) >= max(stretches.shape[2] / 2, _FEWEST_ROWS)
    n_usable = is_usable.sum(axis=2)
    means = np.where(is_usable, stretches, 0).sum(axis=2) / np.where(n_usable >= _FEWEST_ROWS, n_usable, np.nan)
    return np.where(is_common | is_category[:, None] | np.isnan(middles), middles, means)
