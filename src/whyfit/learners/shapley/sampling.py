"""Sampled SHAP values, for a learner of which only its predictions are known."""

from collections.abc import Callable

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.learners.shapley.attribution import Attribution

_CELLS_AT_ONCE, _MOST_AT_ONCE = 2**21, 8192


class Walks:
    """From each background row to the row at hand, one player at a time: in a random order, and in its reverse.

    A player's value is the mean change at its step. Such a pair of walks is exact unless three players interact.
    All rows take the same orders, so a row's values do not depend on the others.
    """

    def __init__(self, background: Floats, players: Ints, seed: int) -> None:
        n_players, random = int(players.max()) + 1, np.random.default_rng(seed)
        turns = random.random((len(background), n_players)).argsort(axis=1)
        self._turns = np.concatenate([turns, n_players - 1 - turns])  # (n_walks, n_players)
        self._starts, self._players = np.tile(background, (2, 1)), players

    def explain(self, predict: Callable[[Floats], Floats], X: Floats) -> Attribution:
        """`predict` gives `(n_rows, n_outputs)`."""
        (n_walks, n_players), at_starts = self._turns.shape, predict(self._starts)
        size = max(min(_CELLS_AT_ONCE // X.shape[1], _MOST_AT_ONCE) // n_players, 1)
        values, turns = np.zeros((len(X), n_players, at_starts.shape[1])), self._turns[:, self._players]
        for first in range(0, len(X) * n_walks, size):
            rows, walks = np.divmod(np.arange(first, min(first + size, len(X) * n_walks)), n_walks)
            is_known = turns[walks, None] <= np.arange(n_players)[:, None]  # (walks, steps, columns)
            blends = np.where(is_known, X[rows, None], self._starts[walks, None])
            reached = predict(blends.reshape(-1, X.shape[1])).reshape(len(walks), n_players, -1)
            changes = np.diff(reached, axis=1, prepend=at_starts[walks, None])
            np.add.at(values, rows, changes[np.arange(len(walks))[:, None], self._turns[walks]])
        return Attribution(at_starts.mean(axis=0), values.transpose(1, 2, 0) / n_walks)
