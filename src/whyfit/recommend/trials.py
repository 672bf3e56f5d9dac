"""Lists set against the items that their users went on to like."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.ranking import list_metrics
from whyfit.learners.lists import Lists
from whyfit.recommend.events import Feedback
from whyfit.recommend.splits import subset


@dataclass(frozen=True)
class Wanted:
    users: Ints  # who liked something
    n_liked: Ints  # by each of them
    pairs: Ints  # ascending
    n_items: int

    @staticmethod
    def of(later: Lists, feedback: Feedback) -> "Wanted":
        liked = subset(later, feedback.is_liked(later.values))
        users, pairs = np.flatnonzero(liked.sizes), liked.owners.astype(np.int64) * later.n_members + liked.members
        return Wanted(users, liked.sizes[users], np.sort(pairs), later.n_members)

    def metrics(self, lists: Array) -> dict[str, Floats]:
        """`lists` is `(len(users), k)`, with -1 after the end of a short one."""
        pairs = self.users[:, None] * self.n_items + lists
        is_hit = self.pairs.take(self.pairs.searchsorted(pairs), mode="clip") == pairs
        return list_metrics(is_hit & (lists >= 0), self.n_liked)

    def ndcg(self, lists: Array) -> float:
        return float(self.metrics(lists)["ndcg"].mean())


def best_of(items: Ints, scores: Array, k: int) -> Ints:
    """The k with the highest scores, and -1 for each that lacks."""
    best = np.full(k, -1)
    best[: len(items)] = items[np.argsort(-scores, kind="stable")[:k]]
    return best
