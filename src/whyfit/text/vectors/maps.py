"""A map of frequent words, by exact t-SNE: for so few, it ends sooner than scikit-learn is imported."""

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.learners.embeddings.model import unit
from whyfit.report.sections import WordPlot
from whyfit.text.vectors.model import WordVectors

_N_WORDS, _N_NEAR = 160, 6
_N_STEPS, _N_EARLY_STEPS, _EXAGGERATION = 200, 50, 4.0


def word_map(model: WordVectors, first: int) -> WordPlot:
    """Of the words from the `first` most frequent on."""
    own = slice(first, first + _N_WORDS)
    x, y = _laid_out(unit(model.vectors[own] - model.vectors[own].mean(axis=0)).astype(np.float64)).round(3).tolist()
    return WordPlot("Frequent words", "", tuple(model.words[own]), tuple(x), tuple(y))


def _laid_out(units: Floats) -> Floats:
    """(2, n_words). A word's affinities fall with the rank of its neighbours, which needs no search for a width."""
    n_words = len(units)
    ranks = np.argsort(np.argsort(-units @ units.T - 2 * np.eye(n_words), axis=1), axis=1)
    wanted = np.exp(-ranks / (_N_NEAR / 2)) * (ranks > 0)
    wanted = np.divide(wanted + wanted.T, 2 * wanted.sum(), dtype=np.float32)
    points = np.random.default_rng(0).standard_normal((2, n_words), np.float32) / 100
    velocity = np.zeros_like(points)
    for step in range(_N_STEPS):
        nearness = 1 / (1 + (points[0, :, None] - points[0]) ** 2 + (points[1, :, None] - points[1]) ** 2)
        np.fill_diagonal(nearness, 0)
        pulls = (wanted * (_EXAGGERATION if step < _N_EARLY_STEPS else 1) - nearness / nearness.sum()) * nearness
        velocity = 0.8 * velocity + n_words / 4 * (points @ pulls - points * pulls.sum(axis=0))
        points += velocity
    return points.astype(np.float64)
