"""For pairs of a user and an item: the rating, the chance of a like, or the chance of being chosen next."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.learners.boosting.booster import Booster
from whyfit.learners.linear.model import Linear
from whyfit.recommend.content import Embedded
from whyfit.recommend.ids import UNKNOWN
from whyfit.recommend.sources import Sources
from whyfit.recommend.splits import rated

_SUREST = 0.001
_LATEST = 1, 4, 16  # ratings


@dataclass(frozen=True)
class Rater:
    towers: Embedded | None = None  # of ratings or likes
    half_trust: float = 1.0  # an item with so many ratings is placed half by them and half by its columns
    corrector: Booster | None = None  # of the factors' errors
    line: Linear | None = None  # for clicks

    def suits(self, sources: Sources) -> bool:
        shapes = {(len(own.users), len(own.items)) for own in (self.towers, sources.factors) if own}
        return len(shapes) == 1 and (self.line is None) != (sources.ratings is None) and self.half_trust > 0


@dataclass(frozen=True)
class Pairs:
    """A rater at work on some sources. Users and items are numbers, or `UNKNOWN`."""

    rater: Rater
    sources: Sources

    def using(self, **changes: object) -> "Pairs":
        return replace(self, rater=replace(self.rater, **changes))  # type: ignore[arg-type]

    def predict(self, users: Ints, items: Ints) -> Floats:
        rater, feedback = self.rater, self.sources.feedback
        if not len(users):
            return np.empty(0)
        if rater.line:
            return rater.line.predict(self.click_columns(users, items))[:, 1]
        guesses = self.guesses(users, items)
        if rater.corrector:
            guesses += rater.corrector.predict(self.rating_columns(users, items, guesses))
        margin = _SUREST * (feedback.kind == "likes")
        return guesses.clip(feedback.least + margin, feedback.most - margin)

    def guesses(self, users: Ints, items: Ints) -> Floats:
        """By the factors, and by the columns as far as ratings lack."""
        factors, towers = self.sources.ratings or self.sources.factors, self.rater.towers
        guesses = factors.predict(users, items)
        if towers is None:
            return guesses
        by_columns, in_general = (
            factors.outcomes(towers.scores(own, items)) for own in (users, np.full(len(users), UNKNOWN))
        )
        share = self.rater.half_trust / (self.rater.half_trust + self._of_items[items, 0])
        of_newcomers = np.where(self._of_users[users, 0] == 0, (1 - share) * (by_columns - in_general), 0)
        return np.where(items == UNKNOWN, guesses, guesses + share * (by_columns - guesses) + of_newcomers)

    def rating_columns(self, users: Ints, items: Ints, guesses: Floats) -> Floats:
        of_users, of_items = self._of_users[users], self._of_items[items]
        columns = [guesses, guesses - of_users[:, 1], self.sources.factors.predict(users, items), of_users, of_items]
        if towers := self.rater.towers:
            columns.append(
                (self.sources.ratings or self.sources.factors).outcomes(towers.scores(users, items)) - guesses
            )
        return np.column_stack(columns)

    def click_columns(self, users: Ints, items: Ints) -> Floats:
        sources, scores = self.sources, self.sources.factors.predict(users, items)
        n_users, n_items = np.append(sources.counts, 0)[items], np.append(sources.histories.sizes, 0)[users]
        columns = [scores, np.arcsinh(50 * scores), np.log1p(n_users), np.log1p(n_items)]
        return np.column_stack(columns + ([sources.towers.scores(users, items)] if sources.towers else []))

    @cached_property
    def _of_items(self) -> Floats:
        lists = rated(self.sources.histories)
        return _moments(lists.members, lists.values, lists.n_members)

    @cached_property
    def _of_users(self) -> Floats:
        """With a time, also how far the user's latest ratings lay above those that others gave the same items."""
        lists = rated(self.sources.histories)
        moments = _moments(lists.owners, lists.values, lists.n_owners)
        if self.sources.followers is None:
            return moments
        running, ends = np.append(0, np.cumsum(lists.values - self._of_items[lists.members, 1])), lists.starts[1:]
        sizes = [np.minimum(lists.sizes, n_latest) for n_latest in (len(running), *_LATEST)]
        overall, *lately = ((running[ends] - running[ends - own]) / np.maximum(own, 1) for own in sizes)
        return np.column_stack([moments, np.pad(np.column_stack(lately) - overall[:, None], [(0, 1), (0, 0)])])


def _moments(owners: np.ndarray, values: np.ndarray, n_owners: int) -> Floats:
    """Each one's count, mean and deviation, as if with one rating more like all. The last row is for `UNKNOWN`."""
    centre, variance = values.mean(dtype=np.float64), values.var(dtype=np.float64)
    counts, sums, squares = (
        np.bincount(owners, own, n_owners + 1) for own in (None, values - centre, (values - centre) ** 2)
    )
    means = sums / (counts + 1)
    return np.column_stack([counts, centre + means, np.sqrt(((squares + variance) / (counts + 1) - means**2).clip(0))])
