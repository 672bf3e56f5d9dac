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

    def __init__(self, predict: Callable[[Floats], Floats], background: Floats, players: Ints, seed: int) -> None:
        """`predict` gives `(n_rows, n_outputs)`."""
        orders = np.random.default_rng(seed).random((len(background), players.max() + 1)).argsort(axis=1)
        self._orders = np.concatenate([orders, orders[:, ::-1]])  # (n_walks, n_players)
        self._turns = self._orders.argsort(axis=1)[:, players]  # (n_walks, n_columns)
        self._predict, self._starts = predict, np.tile(background, (2, 1))
        self._at_starts = predict(self._starts)

    def explain(self, X: Floats) -> Attribution:
        n_walks, n_players = self._orders.shape
        size = max(min(_CELLS_AT_ONCE // X.shape[1], _MOST_AT_ONCE) // n_players, 1)
        values = np.zeros((len(X), n_players, self._at_starts.shape[1]))
        for first in range(0, len(X) * n_walks, size):
            self._walk(X, *np.divmod(np.arange(first, min(first + size, len(X) * n_walks)), n_walks), values)
        return Attribution(self._at_starts.mean(axis=0), values.transpose(1, 2, 0) / n_walks)

    def _walk(self, X: Floats, rows: Ints, walks: Ints, values: Floats) -> None:
        """Add the changes along each row's walk to its values. A step that changes no cell is skipped."""
        ends, starts, turns = X[rows], self._starts[walks], self._turns[walks]
        own, columns = np.nonzero((ends != starts) & ~(np.isnan(ends) & np.isnan(starts)))
        is_step = np.zeros((len(walks), values.shape[1]), bool)
        is_step[own, turns[own, columns]] = True
        own, turn = np.nonzero(is_step)
        if len(own):
            after = self._predict(np.where(turns[own] <= turn[:, None], ends[own], starts[own]))
            is_first = np.diff(own, prepend=-1) > 0
            before = np.where(is_first[:, None], self._at_starts[walks[own]], np.roll(after, 1, axis=0))
            np.add.at(values, (rows[own], self._orders[walks[own], turn]), after - before)
