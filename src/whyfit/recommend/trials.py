"""Lists and ratings set against what the users went on to do."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.intervals import Estimate, bootstrap, plain_mean, reach_of
from whyfit.core.metrics import METRICS
from whyfit.core.ranking import list_metrics
from whyfit.data.splits import at_most
from whyfit.learners.factors.model import Factors
from whyfit.learners.factors.search import Catalogue
from whyfit.learners.lists import Lists
from whyfit.recommend.events import Feedback, Kind
from whyfit.recommend.splits import subset

TUNING_K = 20  # longer than most lists, for a steadier score

_MOST_RATINGS = 60_000


@dataclass(frozen=True)
class Wanted:
    users: Ints  # who liked something
    n_liked: Ints  # by each of them
    pairs: Ints  # ascending
    n_items: int

    @staticmethod
    def of(later: Lists, feedback: Feedback) -> "Wanted":
        liked = subset(later, feedback.is_liked(later.values))
        users = np.flatnonzero(liked.sizes)
        return Wanted(users, liked.sizes[users], np.sort(pairs_of(liked)), later.n_members)

    def at_most(self, n_users: int) -> "Wanted":
        kept = at_most(np.arange(len(self.users)), n_users, 0)
        return Wanted(self.users[kept], self.n_liked[kept], self.pairs, self.n_items)

    def metrics(self, lists: Array) -> dict[str, Floats]:
        """For each user. `lists` is `(len(users), k)`, with -1 after the end of a short one."""
        pairs = self.users[:, None] * self.n_items + lists
        is_hit = self.pairs.take(self.pairs.searchsorted(pairs), mode="clip") == pairs
        return list_metrics(is_hit & (lists >= 0), self.n_liked)

    def by_factors(self, factors: Factors, seen: Lists, k: int) -> Ints:
        catalogue = Catalogue(factors.items, factors.item_biases)
        return catalogue.top_many(factors.users[self.users], k, seen, self.users).astype(np.int64)


def pairs_of(lists: Lists) -> Ints:
    """A number for each."""
    return lists.owners.astype(np.int64) * lists.n_members + lists.members


def padded(lists: Iterable[Array], k: int) -> Ints:
    """The first k of each, and -1 for each that lacks."""
    table = np.full((len(lists := [*lists]), k), -1)
    for row, own in zip(table, lists, strict=True):
        row[: len(own)] = own[:k]
    return table


def estimates(by_user: dict[str, Floats]) -> dict[str, Estimate]:
    means = {name: plain_mean(own) for name, own in by_user.items()}
    return {name: Estimate(own.value, max(own.low, 0.0), min(own.high, 1.0)) for name, own in means.items()}


def lead_of(ours: Floats, theirs: Floats) -> Estimate:
    """By what share the first mean is the greater, over the same users."""
    base = max(float(theirs.mean()), 0.1 / len(theirs))
    lead = float((ours - theirs).mean()) / base
    influence = (ours - theirs - lead * theirs) / base
    reach = reach_of((influence - influence.mean()) / len(ours), np.arange(len(ours)))
    is_sure = plain_mean(ours - theirs).low > 0  # a ratio's own interval is too wide where the base is near 0
    return Estimate(
        lead, max(lead - reach, plain_mean(ours - theirs).low / base / 2) if is_sure else lead - reach, lead + reach
    )


def rating_metrics(kind: Kind, y: Array, predicted: Floats, users: Ints, seed: int) -> dict[str, Estimate]:
    """The headline first. A user's ratings are resampled together."""
    rows = at_most(np.arange(len(y)), _MOST_RATINGS, seed)
    y, predicted = y[rows].astype(np.float64), predicted[rows]
    inputs = dict.fromkeys(["rmse", "mae"], predicted)
    if kind == "likes":
        inputs = dict.fromkeys(["log_loss", "roc_auc"], np.column_stack([1 - predicted, predicted])) | {
            "rmse": predicted
        }
    statistics = {name: METRICS[name].prepare(y, own, 1) for name, own in inputs.items()}
    return bootstrap(statistics, np.ones(len(y)), users[rows], seed)
