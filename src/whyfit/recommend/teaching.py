"""Fitting the ranker, on interactions that the sources have not seen."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Mask, Singles
from whyfit.core.losses import Logistic
from whyfit.learners.boosting.booster import Booster, Settings, fit_booster
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules
from whyfit.recommend.ranker import BLEND, BOOSTING, Ranker
from whyfit.recommend.sources import Opinions, Sources
from whyfit.recommend.splits import Split
from whyfit.recommend.trials import TUNING_K, Wanted, padded

_N_FOLDS, _FEWEST_HITS = 3, 10  # in each fold
_RULES = TreeRules(learning_rate=0.1, max_leaves=16, min_rows=50, l2_strength=20.0, column_share=0.5)
_MOST_ROUNDS, _PATIENCE = 200, 20
_RIDGE = 10.0
_OF_USE, _N_PROBED = 0.4, 500  # of the best source's NDCG, for one that costs a search to be asked; users


class Examples(NamedTuple):
    """Each user's candidates, one user after another."""

    X: Singles
    y: Floats  # how much the user wanted each
    weight: Floats
    sizes: Ints  # for each user

    def of_users(self, is_kept: Mask) -> "Examples":
        rows = np.repeat(is_kept, self.sizes)
        return Examples(self.X[rows], self.y[rows], self.weight[rows], self.sizes[is_kept])


def fit_ranker(sources: Sources, split: Split, n_candidates: int, seed: int) -> tuple[Ranker, dict[str, Floats]]:
    """Also each way's NDCG for each user. Those that learn are judged by folds that had not seen the user."""
    wanted = Wanted.of(split.after, sources.feedback)
    asked = _of_use(sources, wanted.at_most(_N_PROBED), n_candidates)
    opinions = [sources.opinions(sources.taste(user), asked, n_candidates) for user in wanted.users]
    ndcgs = {name: _ndcgs(wanted, opinions, [own.scores[name] for own in opinions]) for name in sources.names}
    best = max(ndcgs, key=lambda name: ndcgs[name].mean())
    examples, folds = _examples(sources, split, wanted, opinions), np.arange(len(opinions)) % _N_FOLDS
    by_row = np.repeat(folds, examples.sizes)
    if np.bincount(by_row, examples.y, _N_FOLDS).min() < _FEWEST_HITS:
        return Ranker(best, (best,), n_candidates), ndcgs

    table, scores = bin_table(examples.X), np.empty((2, len(by_row)))

    def boosted(n_rounds: int, validation: Ints | None = None) -> Booster:
        settings = Settings(n_rounds, _RULES, _PATIENCE, seed=seed)
        return fit_booster(table, examples.y, Logistic(), settings, examples.weight, validation)

    def of_fold(fold: int) -> int:
        booster = boosted(_MOST_ROUNDS, rows := np.flatnonzero(by_row == fold))
        scores[0, rows] = examples.X[rows] @ _blend(examples.of_users(folds != fold), sources.blended)
        scores[1, rows] = booster.raw(examples.X[rows])[0]
        return booster.n_rounds

    n_rounds = round(1.15 * np.mean(threads.each(of_fold, range(_N_FOLDS))))
    for name, own in zip((BLEND, BOOSTING), scores, strict=True):
        ndcgs[name] = _ndcgs(wanted, opinions, np.split(own, examples.sizes.cumsum()[:-1]))
    steady = best if _beats(ndcgs[best], ndcgs[BLEND]) else BLEND
    if n_rounds and _beats(ndcgs[BOOSTING], ndcgs[steady]):
        return Ranker(BOOSTING, asked, n_candidates, booster=boosted(n_rounds)), ndcgs
    if steady == BLEND:
        return Ranker(BLEND, asked, n_candidates, _blend(examples, sources.blended)), ndcgs
    return Ranker(best, (best,), n_candidates), ndcgs


def _beats(one: Floats, other: Floats) -> bool:
    """By a standard error: a blend varies less from one sample of users to the next than its rivals do."""
    return bool((one - other).mean() > (one - other).std() / len(one) ** 0.5)


def _of_use(sources: Sources, wanted: Wanted, n_candidates: int) -> tuple[str, ...]:
    """Items that nobody has chosen yet can only come from the towers."""
    opinions = [sources.opinions(sources.taste(user), sources.names, n_candidates) for user in wanted.users]
    ndcgs = {name: _ndcgs(wanted, opinions, [own.scores[name] for own in opinions]).mean() for name in sources.names}
    costly = ["ratings", *["towers"] * bool(sources.counts.all())]
    return tuple(name for name in ndcgs if name not in costly or ndcgs[name] >= _OF_USE * max(ndcgs.values()))


def _ndcgs(wanted: Wanted, opinions: list[Opinions], scores: list[Array]) -> Floats:
    lists = (own.items[own.order(its)] for own, its in zip(opinions, scores, strict=True))
    return wanted.metrics(padded(lists, TUNING_K))["ndcg"]


def _examples(sources: Sources, split: Split, wanted: Wanted, opinions: list[Opinions]) -> Examples:
    ys, strengths = [], np.zeros(sources.histories.n_members)
    for user, own in zip(wanted.users, opinions, strict=True):
        items, values = split.after[user]
        strengths[items] = sources.feedback.strengths(values)
        ys.append(strengths[own.items])
        strengths[items] = 0
    sizes, X = np.array([*map(len, ys)]), np.concatenate([own.X for own in opinions], dtype=np.float32)
    weights = np.minimum(split.after.sizes[wanted.users], TUNING_K) ** -0.5  # or the busiest users would decide
    return Examples(X, np.concatenate(ys), np.repeat(weights, sizes), sizes)


def _blend(examples: Examples, columns: Ints) -> Floats:
    """The weights under which a softmax over each user's candidates best finds the wanted ones."""
    X, y, weight, sizes = examples
    sizes, Z = sizes[sizes > 0], X[:, columns]
    starts, spreads = sizes.cumsum() - sizes, Z.std(axis=0) + 1e-9
    Z, wants = (Z - Z.mean(axis=0)) / spreads, (weight * y).astype(np.float32)
    totals, pull = np.add.reduceat(wants, starts), (wants @ Z).astype(np.float64)

    def cost(own: Floats) -> tuple[float, Floats]:
        odds = np.exp((Z @ own.astype(np.float32)).clip(-60, 60))
        sums = np.add.reduceat(odds, starts)
        value = totals @ np.log(sums, dtype=np.float64) - pull @ own + _RIDGE * own @ own / 2
        return value, (odds * np.repeat(totals / sums, sizes)) @ Z - pull + _RIDGE * own

    weights = np.zeros(X.shape[1])
    found = minimize(cost, np.zeros(len(columns)), jac=True, method="L-BFGS-B", options={"maxiter": 40, "ftol": 1e-6})
    weights[columns] = found.x / spreads
    return weights
