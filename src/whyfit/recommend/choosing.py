"""Fitting the sources, with sizes and penalties chosen on validation rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.metrics import PROBABILITY_FLOOR
from whyfit.learners.factors.explicit import fit_likes, fit_ratings
from whyfit.learners.factors.implicit import fit_implicit
from whyfit.learners.factors.model import Factors
from whyfit.learners.factors.ranking import fit_ranking
from whyfit.learners.links.followers import fit_followers
from whyfit.learners.links.ridge import fit_links
from whyfit.learners.lists import Lists
from whyfit.learners.towers.fitting import fit_towers
from whyfit.learners.towers.model import Loss
from whyfit.recommend.content import Embedded, Side
from whyfit.recommend.events import Feedback
from whyfit.recommend.sources import Sources
from whyfit.recommend.splits import Split, rated, subset
from whyfit.recommend.trials import TUNING_K, Wanted

Settings = dict[str, Any]

_FITS: dict[str, Callable[..., Factors]] = {
    "ALS": fit_implicit,
    "ranking": fit_ranking,
    "ratings": fit_ratings,
    "likes": fit_likes,
}
# Each dial starts from its first value.
_DIALS: dict[str, dict[str, Sequence[float]]] = {
    "ALS": {"size": (64, 32, 128), "confidence": (4.0, 1.0, 12.0), "penalty": (0.5, 0.25, 0.8)},
    "ranking": {"penalty": (1.0, 1.5), "size": (64,)},
    "ratings": {"penalty": (1.0, 0.85, 1.15), "size": (31, 63, 7)},
    "likes": {"penalty": (0.9, 0.65, 1.1), "size": (31, 63, 7)},
}
_TRIED_PAIRS = 12_000_000  # in all of one kind's trials
_COSTS = {"ranking": 4, "ratings": 2, "likes": 2}  # of a pair, against its cost to ALS
_N_STAND_INS = 24


class Tried(NamedTuple):
    kind: str
    settings: Settings
    score: float  # on the validation rows: NDCG, or a loss with its sign turned


@dataclass(frozen=True)
class Recipe:
    """All that was settled on the validation rows, to be fitted again on more."""

    feedback: Feedback
    is_timed: bool
    seed: int
    items: Side | None
    users: Side | None
    tried: tuple[Tried, ...] = ()

    def choose(self, split: Split) -> tuple["Recipe", Sources]:
        wanted, chosen = Wanted.of(split.after, self.feedback), self.chosen(split.before)
        given, later = rated(split.before), rated(split.after)

        def of_lists(factors: Factors) -> float:
            return float(wanted.metrics(wanted.by_factors(factors, split.before, TUNING_K))["ndcg"].mean())

        def of_ratings(factors: Factors) -> float:
            misses = np.abs(factors.predict(later.owners, later.members) - later.values)
            is_likes = self.feedback.kind == "likes"
            return float(
                np.log(np.maximum(1 - misses, PROBABILITY_FLOOR)).mean()
                if is_likes
                else -np.sqrt(np.square(misses).mean())
            )

        tried = list[Tried]()
        factors = max(
            (self._tune(kind, chosen, of_lists, tried) for kind in ("ALS", "ranking")), key=lambda own: own[0]
        )[1]
        ratings = (
            None if self.feedback.kind == "clicks" else self._tune(self.feedback.kind, given, of_ratings, tried)[1]
        )
        items = self.items or (self.users and Side(None, np.ascontiguousarray(factors.items[:, :_N_STAND_INS])))
        recipe = replace(self, items=items, tried=tuple(tried))
        return recipe, recipe._around(split.before, factors, ratings, None)

    def best(self, *kinds: str) -> Tried:
        return max((own for own in self.tried if own.kind in kinds), key=lambda own: own.score)

    def fit(self, histories: Lists, towers: Embedded | None) -> Sources:
        """The towers stay as they were: they know the columns, not the users."""
        ratings = (
            None if self.feedback.kind == "clicks" else self._again(self.best(self.feedback.kind), rated(histories))
        )
        return self._around(histories, self.factors(histories), ratings, towers)

    def factors(self, histories: Lists) -> Factors:
        return self._again(self.best("ALS", "ranking"), self.chosen(histories))

    def chosen(self, histories: Lists) -> Lists:
        """With each item's strength for its value, and without those that have none."""
        strengths = self.feedback.strengths(histories.values)
        return subset(replace(histories, values=strengths), strengths > 0)

    def embedded(self, histories: Lists, loss: Loss, earlier: Embedded | None) -> Embedded | None:
        if self.items is None:
            return None
        lists, of_users = (
            self.chosen(histories) if loss == "ranking" else rated(histories),
            self.users.X if self.users else None,
        )
        towers = (
            earlier.towers if earlier else fit_towers(lists, self.items.filled, of_users, loss=loss, seed=self.seed)
        )
        return Embedded.of(towers, lists, self.items, self.users)

    def _again(self, tried: Tried, lists: Lists) -> Factors:
        return _FITS[tried.kind](lists, **tried.settings, seed=self.seed)

    def _around(self, histories: Lists, factors: Factors, ratings: Factors | None, earlier: Embedded | None) -> Sources:
        chosen = self.chosen(histories)
        followers, towers = (
            fit_followers(chosen) if self.is_timed else None,
            self.embedded(histories, "ranking", earlier),
        )
        return Sources(histories, self.feedback, factors, fit_links(chosen), followers, ratings, towers)

    def _tune(
        self, kind: str, lists: Lists, score: Callable[[Factors], float], tried: list[Tried]
    ) -> tuple[float, Factors]:
        """One dial after another, for as many trials as the data's size allows."""
        settings, n_left = (
            {name: values[0] for name, values in _DIALS[kind].items()},
            _TRIED_PAIRS // (_COSTS.get(kind, 1) * len(lists.members)),
        )

        def attempt(settings: Settings) -> tuple[Tried, Factors]:
            factors = self._again(Tried(kind, settings, 0.0), lists)
            return Tried(kind, settings, score(factors)), factors

        best = attempt(settings)
        tried.append(best[0])
        for name, values in _DIALS[kind].items():
            others = [best[0].settings | {name: value} for value in values[1:]][: max(n_left, 0)]
            found, n_left = threads.each(attempt, others), n_left - len(others)
            tried += [own for own, _ in found]
            best = max([best, *found], key=lambda own: own[0].score)
        return best[0].score, best[1]
