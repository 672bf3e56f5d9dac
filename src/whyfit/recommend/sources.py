"""The first stage: models that each name some candidates for a user, and say what they think of all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.learners.factors.model import Factors
from whyfit.learners.factors.search import Catalogue
from whyfit.learners.links.scoring import add_scores
from whyfit.learners.lists import Lists, Members
from whyfit.recommend.content import Embedded
from whyfit.recommend.events import Feedback

NO_VECTOR = np.empty(0, np.float32)

_LATEST, _RECENT = 2.5, 12.0  # items, over which an item's say falls to a third
_LONGEST = 500  # of a history's latest items, whose links count
_SHARES = {"factors": 0.5, "links": 0.5, "recent": 0.5, "popularity": 0.15, "ratings": 0.15, "towers": 0.15}


class Taste(NamedTuple):
    """A user, known or folded in."""

    items: Members  # from first to last
    values: Singles
    vector: Singles
    rating_vector: Singles  # empty where there is no such model, as is the towers'
    rating_bias: float
    tower_vector: Singles


class Opinions(NamedTuple):
    items: Ints  # ascending
    scores: dict[str, Array]  # by source
    X: Floats  # for the ranker

    def order(self, scores: Array) -> Ints:
        """From the best to the worst. The factors break ties."""
        return np.lexsort((-self.scores["factors"], -scores))


@dataclass(frozen=True)
class Sources:
    histories: Lists
    feedback: Feedback
    factors: Factors  # of which items a user has
    links: Lists
    followers: Lists | None  # where there is a time
    ratings: Factors | None
    towers: Embedded | None

    def __post_init__(self) -> None:
        n_users, n_items = self.histories.n_owners, self.histories.n_members
        shapes = {(len(own.users), len(own.items)) for own in (self.factors, self.ratings, self.towers) if own}
        sizes = {size for own in (self.links, self.followers) if own for size in (own.n_owners, own.n_members)}
        if shapes != {(n_users, n_items)} or sizes != {n_items}:
            raise ValueError("the recommender's parts do not fit together")

    @property
    def names(self) -> list[str]:
        optional = {"recent": self.followers, "ratings": self.ratings, "towers": self.towers}
        return [name for name in _SHARES if optional.get(name, True)]

    @property
    def n_columns(self) -> int:
        """Of the opinions."""
        return 2 * self._n_scores + 7

    @property
    def blended(self) -> Ints:
        """The columns whose effect is nearly linear: the standings, the item's fame and its alikeness."""
        return np.append(np.arange(self._n_scores, 2 * self._n_scores + 1), 2 * self._n_scores + 3)

    @property
    def _n_scores(self) -> int:
        return len(self.names) + 2 * bool(self.followers)

    @cached_property
    def counts(self) -> Floats:
        """Of each item's users."""
        return np.bincount(self.histories.members, minlength=self.histories.n_members).astype(np.float64)

    @cached_property
    def fans(self) -> Floats:
        """Of each item's users who liked it, with the others to break a tie."""
        liked = self.histories.members[self.feedback.is_liked(self.histories.values)]
        return np.asarray(np.bincount(liked, minlength=len(self.counts)) + self.counts / (self.counts.max() + 1))

    def taste(self, user: int) -> Taste:
        ratings, bias = (self.ratings.users[user], self.ratings.user_biases[user]) if self.ratings else (NO_VECTOR, 0.0)
        towers = self.towers.users[user] if self.towers else NO_VECTOR
        return Taste(*self.histories[user], self.factors.users[user], ratings, float(bias), towers)

    def folded(self, items: Members, values: Singles, tower_vector: Singles) -> Taste:
        """The taste of someone with this history, without retraining."""
        strengths, is_rated = self.feedback.strengths(values), ~np.isnan(values)
        vector = self.factors.fold_in(items[strengths > 0], strengths[strengths > 0])[0]
        rating_vector, bias = (
            self.ratings.fold_in(items[is_rated], values[is_rated]) if self.ratings else (NO_VECTOR, 0.0)
        )
        return Taste(items, values, vector, rating_vector, bias, tower_vector)

    def popular(self, k: int, seen: Array) -> Ints:
        first = self._by_fans[: k + len(seen)]
        return np.asarray(first[~self._marked(seen)[first]][:k])

    def opinions(self, taste: Taste, asked: Sequence[str], n_candidates: int, least: int = 0) -> Opinions:
        """Of the unseen items that the `asked` sources name: about `n_candidates`, and `least` if there are so many."""
        sums = self._sums(taste)
        is_seen, n_each = self._marked(taste.items), n_candidates / sum(_SHARES[name] for name in asked)
        n_each *= 1 if len(asked) == 1 else 1.6  # they name many of the same
        named = [self._top(name, taste, sums, is_seen, int(n_each * _SHARES[name]) + 1) for name in asked]
        if len(items := _distinct(named)) < least:
            items = _distinct([items, self._top("factors", taste, sums, is_seen, least)])
        scores = self._scores(taste, sums, items)
        return Opinions(items, scores, self._columns(taste, scores, items))

    def _sums(self, taste: Taste) -> dict[str, Singles]:
        """Over the links of the user's items: all alike, and with a time, fading from the latest."""
        items, strengths = taste.items[-_LONGEST:], self.feedback.strengths(taste.values[-_LONGEST:])
        fadings = {"links": (self.links, strengths)}
        if self.followers:
            latest, recent = (strengths[-len(own) :] * own[-len(items) :] for own in _FADINGS)
            fadings |= {"latest": (self.followers, latest), "recent": (self.followers, recent)}
            fadings["recent links"] = self.links, recent
        sums = {name: np.zeros(self.histories.n_members, np.float32) for name in fadings}
        for name, (links, weights) in fadings.items():
            add_scores(links, items[len(items) - len(weights) :], weights, sums[name])
        return sums

    def _top(self, name: str, taste: Taste, sums: dict[str, Singles], is_seen: Array, k: int) -> Array:
        if name in sums:
            found = np.flatnonzero((sums[name] > 0) & ~is_seen)
            return found if len(found) <= k else found[np.argpartition(sums[name][found], -k)[-k:]]
        if name == "towers" and self.towers:
            return self.towers.catalogue.top(taste.tower_vector, k, taste.items)[0]
        if name == "ratings":
            return self._by_rating.top(taste.rating_vector, k, taste.items)[0]
        return (
            self._by_factors.top(taste.vector, k, taste.items)[0] if name == "factors" else self.popular(k, taste.items)
        )

    def _scores(self, taste: Taste, sums: dict[str, Singles], items: Ints) -> dict[str, Array]:
        def products(vectors: Singles, vector: Singles) -> Singles:
            return np.asarray(np.einsum("ij,j->i", vectors.take(items, axis=0), vector))

        scores = {"factors": products(self.factors.items, taste.vector) + self.factors.item_biases[items]}
        scores |= {name: own[items] for name, own in sums.items()}
        if self.towers:
            scores["towers"] = products(self.towers.items, taste.tower_vector)
        if self.ratings:
            scores["ratings"] = products(self.ratings.items, taste.rating_vector) + self.ratings.item_biases[items]
        return scores | {"popularity": self.fans[items]}

    def _columns(self, taste: Taste, scores: dict[str, Array], items: Ints) -> Floats:
        """Each score, and how it stands among the candidates'; then the item's and the user's own figures."""
        table, fame = np.array([*scores.values()], np.float64), self._fame[items]
        centred = table - table.sum(axis=1, keepdims=True) / max(len(items), 1)
        standing = centred / np.sqrt(np.square(centred).sum(axis=1, keepdims=True) / max(len(items), 1) + 1e-30)
        own, alikeness = self._fame[taste.items[-_LONGEST:]], scores["factors"] / self._lengths[items]
        usual, lately = (part.sum() / max(len(part), 1) for part in (own, own[-5:]))
        figures = [fame, fame - usual, fame - lately, alikeness / (np.linalg.norm(taste.vector) + 1e-30)]
        of_user = np.array([[len(taste.items)], [usual], [taste.rating_bias]]).repeat(len(items), axis=1)
        return np.concatenate([table, standing, figures, of_user]).T

    def _marked(self, items: Array) -> Array:
        is_in = np.zeros(self.histories.n_members, bool)
        is_in[items] = True
        return is_in

    @cached_property
    def _fame(self) -> Floats:
        return np.log1p(self.counts)

    @cached_property
    def _lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(self.factors.items, axis=1).astype(np.float64) + 1e-30)

    @cached_property
    def _by_fans(self) -> Ints:
        return np.argsort(-self.fans, kind="stable")

    @cached_property
    def _by_factors(self) -> Catalogue:
        return Catalogue(self.factors.items, self.factors.item_biases)

    @cached_property
    def _by_rating(self) -> Catalogue:
        ratings = self.ratings or self.factors
        return Catalogue(ratings.items, ratings.item_biases)


_FADINGS = [np.exp(np.arange(-int(4 * span), 1) / span).astype(np.float32) for span in (_LATEST, _RECENT)]


def _distinct(lists: list[Array]) -> Ints:
    items = np.sort(np.concatenate(lists, dtype=np.int64))
    return np.asarray(items[np.diff(items, prepend=-1) > 0])
