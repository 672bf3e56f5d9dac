"""Fitting the rater, on interactions that the sources have not seen."""

from dataclasses import replace

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Ints
from whyfit.core.losses import Logistic, SquaredError
from whyfit.data.splits import at_most
from whyfit.learners.boosting.booster import Booster, Settings, fit_booster
from whyfit.learners.linear import fitting as linear
from whyfit.learners.linear.penalties import elastic_net
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules
from whyfit.recommend.content import Embedded
from whyfit.recommend.rater import Pairs, Rater
from whyfit.recommend.sources import Sources
from whyfit.recommend.splits import Split, rated
from whyfit.recommend.trials import pairs_of

_MOST_PAIRS, _N_RIVALS = 100_000, 8  # random items, for each one that was chosen
_HALF_TRUSTS = 1.0, 0.3, 3.0, 10.0, 30.0, 100.0, 1_000.0
_RULES = TreeRules(learning_rate=0.05, max_leaves=8, min_rows=100, column_share=0.6)
_N_FOLDS, _FEWEST_PAIRS, _MOST_ROUNDS, _PATIENCE = 4, 200, 300, 25
_LEAST_GAIN = 0.002  # of the squared error


def fit_rater(sources: Sources, split: Split, towers: Embedded | None, seed: int) -> Rater:
    later = split.after if sources.ratings is None else rated(split.after)
    rows = at_most(np.arange(len(later.members)), _MOST_PAIRS, seed)
    users, items, y = later.owners[rows].astype(np.int64), later.members[rows].astype(np.int64), later.values[rows]
    pairs = Pairs(Rater(towers), sources)
    if sources.ratings is None:
        return _for_clicks(pairs, split, users, items, seed)
    if towers:
        tried = [pairs.using(half_trust=trust) for trust in _HALF_TRUSTS]
        pairs = min(tried, key=lambda own: np.square(own.guesses(users, items) - y).mean())
    folds = np.unique(users, return_inverse=True)[1] % _N_FOLDS
    if len(y) < _FEWEST_PAIRS or folds.max() < _N_FOLDS - 1:
        return pairs.rater
    guesses, n_rows = pairs.guesses(users, items), min(len(y) // 30, _RULES.min_rows)
    rules = replace(_RULES, min_rows=n_rows, l2_strength=float(n_rows))
    table, errors = bin_table(pairs.rating_columns(users, items, guesses)), y - guesses

    def boosted(n_rounds: int, validation: Ints | None = None) -> Booster:
        return fit_booster(
            table, errors, SquaredError(), Settings(n_rounds, rules, _PATIENCE, seed=seed), None, validation
        )

    trials = threads.each(lambda fold: boosted(_MOST_ROUNDS, np.flatnonzero(folds == fold)), range(_N_FOLDS))
    n_rounds = round(np.mean([own.n_rounds for own in trials]))
    before, after = np.sum([own.validation_loss.take([0, n_rounds], mode="clip") for own in trials], axis=0)
    return pairs.using(corrector=boosted(n_rounds)).rater if after < (1 - _LEAST_GAIN) * before else pairs.rater


def _for_clicks(pairs: Pairs, split: Split, users: Ints, items: Ints, seed: int) -> Rater:
    """Random items stand for all those that a user did not choose, and are weighted to their number."""
    random, n_items = np.random.default_rng(seed), split.after.n_members
    others = random.choice(split.users, _N_RIVALS * len(users)), random.integers(n_items, size=_N_RIVALS * len(users))
    is_free = np.ones(len(others[0]), bool)
    for lists in split[:2]:
        is_free &= ~np.isin(others[0] * n_items + others[1], pairs_of(lists))
    is_free[0] = True  # there is at least one of each kind
    X = pairs.click_columns(np.append(users, others[0][is_free]), np.append(items, others[1][is_free]))
    y = (np.arange(len(X)) < len(users)).astype(np.float64)
    weight = np.where(y, len(split.after.members) / len(users), len(split.users) * n_items / len(is_free))
    problem = linear.Problem(X, y, Logistic(), weight / weight.mean())
    return Rater(line=problem.fit(elastic_net(0.1 / weight.sum(), 0), linear.Settings()).model)
