"""The second stage: the candidates in order, by boosted trees or by whichever source does better alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.losses import Logistic
from whyfit.learners.boosting.booster import Booster, Settings, fit_booster
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules
from whyfit.recommend.sources import Opinions, Sources, Taste
from whyfit.recommend.splits import Split
from whyfit.recommend.trials import Wanted, best_of

BOOSTING = "boosting"

_N_FOLDS, _FEWEST_HITS = 3, 60
_RULES = TreeRules(learning_rate=0.1, max_leaves=16, min_rows=50, l2_strength=20.0, column_share=0.5)
_MOST_ROUNDS, _PATIENCE = 250, 20
_OF_USE = 0.4  # of the best source's NDCG, for a source that costs a search of the catalogue to be asked
_K = 20


@dataclass(frozen=True)
class Ranker:
    by: str  # "boosting", or a source
    asked: tuple[str, ...]  # the sources that name candidates
    n_candidates: int
    booster: Booster | None

    def __post_init__(self) -> None:
        if (self.booster is None) == (self.by == BOOSTING) or not self.asked or self.n_candidates < 1:
            raise ValueError("the ranker is not well formed")

    def scores(self, opinions: Opinions) -> Array:
        if self.booster:
            return self.booster.predict(opinions.X)[:, 1]
        return np.asarray(opinions.scores[self.by] + 1e-9 * opinions.scores["factors"].astype(np.float64))

    def top(self, sources: Sources, taste: Taste, k: int) -> tuple[Ints, Floats]:
        """At most k unseen items and their scores, best first."""
        opinions = sources.opinions(taste, [*self.asked], max(self.n_candidates, k), k)
        scores = self.scores(opinions)
        best = np.lexsort((-opinions.scores["factors"], -scores))[:k]
        return opinions.items[best], scores[best].astype(np.float64)


class Lesson(NamedTuple):
    """Sources, and later interactions that they have not seen."""

    sources: Sources
    split: Split


def fit_ranker(lessons: Sequence[Lesson], n_candidates: int, seed: int) -> tuple[Ranker, dict[str, float]]:
    """Also each way's NDCG in the first lesson, the booster's by folds that had not seen the user."""
    sources, wanted = lessons[0].sources, Wanted.of(lessons[0].split.after, lessons[0].sources.feedback)
    some = [sources.opinions(sources.taste(user), sources.names, n_candidates) for user in wanted.users]
    ndcgs = {name: wanted.ndcg(np.array([best_of(own.items, own.scores[name], _K) for own in some])) for name in sources.names}
    has_new_items, best = not sources.counts.all(), max(ndcgs, key=ndcgs.__getitem__)
    is_idle = {name: ndcgs.get(name, 0) < _OF_USE * ndcgs[best] for name in ("ratings", *["towers"] * (not has_new_items))}
    asked = [name for name in sources.names if not is_idle.get(name)]
    known = dict(zip(wanted.users.tolist(), some, strict=True)) if asked == sources.names else {}
    taught = [_examples(lesson, asked, n_candidates, known if lesson is lessons[0] else {}) for lesson in lessons]
    X, y, weight, users, items = map(np.concatenate, zip(*taught, strict=True))
    alone = Ranker(best, (best,), n_candidates, None)
    folds = np.random.default_rng(seed).permutation(sources.histories.n_owners)[users] % _N_FOLDS
    if np.bincount(folds, y, _N_FOLDS).min() < _FEWEST_HITS / _N_FOLDS:
        return alone, ndcgs

    table, scores = bin_table(X), np.empty(len(y))

    def of_fold(fold: int) -> int:
        rows = np.flatnonzero(folds == fold)
        booster = fit_booster(table, y, Logistic(), Settings(_MOST_ROUNDS, _RULES, _PATIENCE, seed=seed), weight, rows)
        scores[rows] = next(booster.stages(np.ascontiguousarray(table.columns[:, rows]), [booster.n_rounds]))[0]
        return booster.n_rounds

    n_rounds, first = round(1.15 * np.mean(threads.each(of_fold, range(_N_FOLDS)))), users[: len(taught[0][0])]
    spans = zip(first.searchsorted(wanted.users), first.searchsorted(wanted.users, "right"), strict=True)
    ndcgs[BOOSTING] = wanted.ndcg(np.array([best_of(items[a:b], scores[a:b], _K) for a, b in spans]))
    if ndcgs[BOOSTING] <= ndcgs[best] or not n_rounds:
        return alone, ndcgs
    booster = fit_booster(table, y, Logistic(), Settings(n_rounds, _RULES, seed=seed), weight)
    return Ranker(BOOSTING, tuple(asked), n_candidates, booster), ndcgs


def _examples(
    lesson: Lesson, asked: list[str], n_candidates: int, known: dict[int, Opinions]
) -> tuple[Floats, Floats, Floats, Ints, Ints]:
    """For each user's candidates: the columns, how much the user wanted each, its weight, the user and the item."""
    sources, split = lesson
    parts, strengths = [], np.zeros(sources.histories.n_members)
    for user in split.users.tolist():
        opinions = known.get(user) or sources.opinions(sources.taste(user), asked, n_candidates)
        items, values = split.after[user]
        strengths[items] = sources.feedback.strengths(values)
        y, strengths[items] = strengths[opinions.items], 0
        weight = np.full(len(y), min(len(items), _K) ** -0.5)  # a busy user's many hits do not drown the others'
        parts.append((opinions.X.astype(np.float32), y, weight, np.full(len(y), user), opinions.items))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]
