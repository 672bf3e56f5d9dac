"""Which of the user's columns is to be credited for each column that a learner sees."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints
from whyfit.features.encoding import Encoder
from whyfit.features.terms import N_TERMS, count_terms


class Credit:
    """Each of the user's columns is a player, with all that is made from it alone.

    What is made from several is a further player, whose value they share equally.

    >>> credit = Credit([(0,), (1,), (2,), (1, 2)], owners=np.array([0, 0, 1]))
    >>> credit.players, credit.shared_out(np.array([1.0, 2.0, 6.0]).reshape(3, 1, 1)).ravel()
    (array([0, 0, 1, 2]), array([4., 5.]))
    """

    def __init__(self, sources: Sequence[tuple[int, ...]], owners: Ints) -> None:
        self._n_owners, owner_of = int(owners.max()) + 1, owners.tolist()
        numbers = {frozenset([owner]): owner for owner in range(self._n_owners)}
        teams = (frozenset(owner_of[column] for column in source) for source in sources)
        self.players: Ints = np.array([numbers.setdefault(team, len(numbers)) for team in teams], np.int64)
        self.n_players = len(numbers)
        shares = [(player, owner, len(team)) for team, player in numbers.items() for owner in sorted(team)]
        self._shares = np.array(shares, np.int64)[self._n_owners :].T

    def shared_out(self, values: Floats) -> Floats:
        """From `(n_players, n_outputs, n_rows)` to the same for the user's columns, in place."""
        players, owners, sizes = self._shares
        np.add.at(values, owners, values[players] / sizes[:, None, None])
        return values[: self._n_owners]


class TermOwners:
    """The text column in which each term of these rows was found."""

    def __init__(self, encoder: Encoder, typed: pl.DataFrame) -> None:
        self._texts = np.flatnonzero([column.kind == "text" for column in encoder.columns])
        texts, keys = [typed[encoder.columns[owner].name] for owner in self._texts], [np.zeros(1, np.int64) - 1]
        for own in texts[1:]:  # what is in none of these is in the first
            counts = count_terms([own if text is own else text.clear(len(text)) for text in texts], encoder.takes_runs)
            keys.append(np.arange(len(typed)).repeat(np.diff(counts.indptr)) * N_TERMS + counts.indices)
        order = np.concatenate(keys).argsort(kind="stable")
        self._keys = np.concatenate(keys)[order]
        self._owners = self._texts.repeat([len(each) for each in keys])[order]

    def find(self, rows: Ints, terms: Ints) -> Ints:
        places = self._keys.searchsorted(keys := rows * N_TERMS + terms, "right") - 1
        return np.where(self._keys[places] == keys, self._owners[places], self._texts[0])
