"""The second stage: the candidates in order, by one source, a blend of all, or boosted trees."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.learners.boosting.booster import Booster
from whyfit.recommend.sources import Opinions, Sources, Taste

BLEND, BOOSTING = "blend", "boosting"


@dataclass(frozen=True)
class Ranker:
    by: str  # one of those two, or a source
    asked: tuple[str, ...]  # the sources that name candidates
    n_candidates: int
    weights: Floats | None = None
    booster: Booster | None = None

    def __post_init__(self) -> None:
        if self.weights is not None:
            require(self.weights, np.float64, None)
        has_parts = (self.weights is not None, self.booster is not None) == (self.by == BLEND, self.by == BOOSTING)
        if not (has_parts and self.asked and self.n_candidates > 0):
            raise ValueError("the ranker is not well formed")

    def suits(self, sources: Sources) -> bool:
        n_columns = self.booster.n_columns if self.booster else None if self.weights is None else len(self.weights)
        return {*self.asked} <= {*sources.names} and (n_columns == sources.n_columns or self.asked == (self.by,))

    def scores(self, opinions: Opinions) -> Array:
        if self.booster:
            return self.booster.predict(opinions.X)[:, 1]
        return opinions.scores[self.by] if self.weights is None else np.asarray(opinions.X @ self.weights)

    def top(self, sources: Sources, taste: Taste, k: int) -> tuple[Ints, Floats]:
        """At most k unseen items and their scores, best first."""
        items, scores = self.ranked(sources, taste, k)
        return items[:k], scores[:k]

    def ranked(self, sources: Sources, taste: Taste, least: int) -> tuple[Ints, Floats]:
        """All candidates, of which there are at least so many if the user has left so many unseen."""
        opinions = sources.opinions(taste, self.asked, max(self.n_candidates, least), least)
        if not len(opinions.items):
            return opinions.items, np.empty(0)
        order = opinions.order(scores := self.scores(opinions))
        return opinions.items[order], scores[order].astype(np.float64)
