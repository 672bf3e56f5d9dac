"""The measurements on the test users' latest items, which had no part in any choice."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.learners.factors.model import Factors
from whyfit.recommend.choosing import Recipe
from whyfit.recommend.ranker import Ranker
from whyfit.recommend.rater import Pairs, Rater
from whyfit.recommend.sources import Sources
from whyfit.recommend.splits import Split, rated, subset
from whyfit.recommend.trials import Wanted, lead_of, padded, rating_metrics

_CURVE_USERS, _FACTORS = 300, (1 / 8, 1 / 4, 1 / 2, 1, 2, 4)  # times the ranker's candidates


class Effort(NamedTuple):
    n_candidates: int  # as asked for
    ndcgs: Floats  # by user
    reach: float  # the share of the liked items that are among the candidates
    milliseconds: float  # for one list


@dataclass(frozen=True)
class Exam:
    recipe: Recipe
    sources: Sources  # fitted on all but the test rows
    rater: Rater
    ranker: Ranker
    split: Split
    k: int

    @cached_property
    def wanted(self) -> Wanted:
        return Wanted.of(self.split.after, self.sources.feedback)

    @cached_property
    def lists(self) -> dict[str, Ints]:
        """Each is ranked over all items."""
        sources, users = self.sources, self.wanted.users
        popular = padded((sources.popular(self.k, sources.histories[user][0]) for user in users), self.k)
        own = padded((self.ranker.top(sources, sources.taste(user), self.k)[0] for user in users), self.k)
        is_cold = ~sources.factors.users[users].any(axis=1, keepdims=True)
        return {"model": np.where(is_cold, popular, own), "popularity": popular, "factors": self._by(sources.factors)}

    @cached_property
    def by_user(self) -> dict[str, dict[str, Floats]]:
        return {name: self.wanted.metrics(lists) for name, lists in self.lists.items()}

    @cached_property
    def ratings(self) -> dict[str, dict[str, Estimate]]:
        """The errors of the model, and of the mean. There are none for clicks."""
        later, known, kind = rated(self.split.after), rated(self.split.before).values, self.sources.feedback.kind
        if kind == "clicks":
            return {}
        users = later.owners.astype(np.int64)
        own = Pairs(self.rater, self.sources).predict(users, later.members.astype(np.int64))
        guesses = {"model": own, "mean": np.full(len(users), known.mean(dtype=np.float64))}
        return {name: rating_metrics(kind, later.values, its, users, self.recipe.seed) for name, its in guesses.items()}

    def from_twice_the_users(self) -> Estimate:
        """What the factors gained, as a share, from the users who are not in a random half."""
        before = self.split.before
        is_in = np.random.default_rng(self.recipe.seed).random(before.n_owners) < 0.5
        is_in[self.wanted.users[0]] = is_in[before.sizes.argmax()] = True
        half = self.recipe.factors(subset(before, np.repeat(is_in, before.sizes)))
        is_known = is_in[self.wanted.users]
        ndcgs = self.by_user["factors"]["ndcg"], self.wanted.metrics(self._by(half))["ndcg"]
        return lead_of(ndcgs[0][is_known], ndcgs[1][is_known])

    def efforts(self) -> list[Effort]:
        wanted = self.wanted.at_most(_CURVE_USERS)
        tastes, efforts = [*map(self.sources.taste, wanted.users)], []
        for count in sorted({max(round(factor * self.ranker.n_candidates), self.k) for factor in _FACTORS}):
            ranker, lists, seconds = replace(self.ranker, n_candidates=count), [], []
            for taste in tastes:
                started = time.perf_counter()
                lists.append(ranker.ranked(self.sources, taste, self.k)[0])
                seconds.append(time.perf_counter() - started)
            reach = wanted.metrics(padded(lists, max(1, *map(len, lists))))["recall"].mean()
            ndcgs = wanted.metrics(padded(lists, self.k))["ndcg"]
            efforts.append(Effort(count, ndcgs, float(reach), 1e3 * float(np.median(seconds))))
        return efforts

    def _by(self, factors: Factors) -> Ints:
        return self.wanted.by_factors(factors, self.split.before, self.k)
