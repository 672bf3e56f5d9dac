"""A hidden Markov model whose states are the tags, fitted by counting.

A word's tags are smoothed towards those of rare words with its outline and ending, through ever longer endings
(Brants 2000), so no word is impossible. Bayes's rule turns them into emissions, up to a factor that all tags share.
"""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Mask, require
from whyfit.learners.crf.fitting import count_moves
from whyfit.learners.crf.model import Chain

_RARE, _N_WORD_SLOTS = 10, 2
_FOR_ENDINGS, _FOR_WORDS, _FOR_MOVES = 8.0, 1.0, 0.1  # how many tokens' worth of smoothing


@dataclass(frozen=True, eq=False)
class Hmm(Chain):
    """`table` counts each feature's tags. A token's features run from coarse to fine, and end with the word."""

    shares: Floats  # of each tag among all tokens

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.shares, np.float64, self.table.shape[1])
        if not ((self.shares > 0).all() and (self.shares <= 1).all() and (self.table >= 0).all()):
            raise ValueError("the chain has counts below zero")

    def scores(self, features: Array) -> Floats:
        chances = np.tile(self.shares, (len(features), 1))
        for slot, own in enumerate(features.T):
            smoothing = _FOR_ENDINGS if slot < features.shape[1] - _N_WORD_SLOTS else _FOR_WORDS
            chances = self.table[self.rows[own]] + smoothing * chances
            chances /= chances.sum(axis=1, keepdims=True)
        return np.asarray(np.log(chances / self.shares))


def fit_hmm(features: Array, tags: Ints, bounds: Ints, is_allowed: Mask, *, n_features: int) -> Hmm:
    n_tags = is_allowed.shape[1]
    counts = count_moves(tags, bounds, n_tags) + _FOR_MOVES
    moves = np.where(is_allowed, np.log(counts / (counts * is_allowed).sum(axis=1, keepdims=True)), -np.inf)
    is_counted = np.ones(features.shape, bool)
    is_counted[np.bincount(features[:, -1])[features[:, -1]] > _RARE, :-_N_WORD_SLOTS] = False
    is_kept = np.bincount(features[is_counted], minlength=n_features) > 0
    rows = np.cumsum(is_kept, dtype=np.int32) * is_kept
    cells = (rows[features] * np.int64(n_tags) + tags[:, None])[is_counted]
    table = np.bincount(cells, minlength=(1 + is_kept.sum()) * n_tags).reshape(-1, n_tags).astype(np.float32)
    return Hmm(moves, rows, table, (np.bincount(tags, minlength=n_tags) + 1) / (len(tags) + n_tags))
