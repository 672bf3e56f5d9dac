"""A fitted conditional random field."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Singles, aligned, require
from whyfit.core.lanes import WIDTH
from whyfit.learners.crf.weights import add_up


def in_lanes(n_rows: int, n_tags: int) -> Singles:
    """Zeros, with columns up to a whole number of lanes."""
    zeros = aligned(np.float32, n_rows, n_tags + -n_tags % WIDTH)
    zeros[:] = 0
    return zeros


@dataclass(frozen=True, eq=False)
class Chain:
    """What `markov.chains` needs: a score for each move, and a table from which a subclass scores each token."""

    moves: Floats  # (n_tags + 1, n_tags): from each tag, and then from the start. -inf forbids
    rows: Array  # (n_features,): each feature's row in `table`, or 0 if nothing is known of it
    table: Singles  # (n_rows, n_tags), with zeros in row 0

    def __post_init__(self) -> None:
        require(self.table, np.float32, None, None)
        require(self.moves, np.float64, self.table.shape[1] + 1, self.table.shape[1])
        require(self.rows, np.int32, None)
        is_finite = np.isfinite(self.table).all() and (self.moves < np.inf).all()
        if not (is_finite and self.table.size and self.rows.view(np.uint32).max(initial=0) < len(self.table)):
            raise ValueError("the chain's weights are not finite, or its features have none")

    def scores(self, features: Array) -> Floats:
        """(n_tokens, n_slots) -> (n_tokens, n_tags)"""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Crf(Chain):
    """A token's score for a tag is the sum of its features' weights."""

    def scores(self, features: Array) -> Floats:
        scores, weights = np.empty((len(features), self.table.shape[1])), self._weights

        def score(start: int, stop: int) -> None:
            room = np.empty(weights.shape[1], np.float32)
            add_up(self.rows.take(features[start:stop]), weights, 1.0, room, scores[start:stop])

        threads.for_blocks(score, len(scores), 4 * features.shape[1])
        return scores

    @cached_property
    def _weights(self) -> Singles:
        weights = in_lanes(*self.table.shape)
        weights[:, : self.table.shape[1]] = self.table
        return weights
