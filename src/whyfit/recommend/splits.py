"""Holding out each user's latest items."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Ints, Mask
from whyfit.data.splits import at_most
from whyfit.learners.lists import Lists

_SHARE = 0.2


class Split(NamedTuple):
    before: Lists
    after: Lists
    users: Ints  # who have something on both sides

    @staticmethod
    def of(histories: Lists, most_users: int, seed: int) -> "Split":
        """A fifth of the items, and at least one, of some of the users who have two or more."""
        users = at_most(np.flatnonzero(histories.sizes >= 2), most_users, seed)
        cuts = histories.starts[1:].copy()
        cuts[users] -= np.maximum(np.rint(_SHARE * histories.sizes[users]), 1).astype(np.int64)
        is_after = np.arange(len(histories.members)) >= np.repeat(cuts, histories.sizes)
        return Split(subset(histories, ~is_after), subset(histories, is_after), users)


def subset(lists: Lists, is_kept: Mask) -> Lists:
    kept = np.flatnonzero(is_kept)
    return Lists(kept.searchsorted(lists.starts), lists.members[kept], lists.values[kept], lists.n_members)


def rated(histories: Lists) -> Lists:
    is_rated = ~np.isnan(histories.values)
    return histories if is_rated.all() else subset(histories, is_rated)
