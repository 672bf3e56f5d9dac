"""Mining one half of the baskets, and trying those rules on the other."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Ints
from whyfit.core.intervals import Estimate, share_of
from whyfit.explore.baskets.choosing import Settings
from whyfit.learners.itemsets import evidence
from whyfit.learners.itemsets.baskets import Baskets
from whyfit.learners.itemsets.rules import ANTECEDENT, WHOLE, Rules
from whyfit.learners.itemsets.sets import TooMany

HOLDING_LEVEL = 0.05
MOST_TRIED = 5000  # of each kind of rule


class Trial(NamedTuple):
    n_rules: int
    holding: Estimate  # the share whose lift is above 1 on the other half, beyond chance
    promised: float  # the confidence of all together, on their own half
    delivered: float  # and on the other


class Halves(NamedTuple):
    n_mined: int
    n_untouched: int
    support: float
    trials: dict[str, Trial]  # "all", and each status that some rule has


def try_on_halves(baskets: Baskets, settings: Settings, seed: int) -> Halves:
    random = np.random.default_rng(seed)
    untouched, mined = (baskets.take(np.sort(rows)) for rows in np.array_split(random.permutation(len(baskets)), 2))
    settings = settings._replace(support=max(settings.support, 2 / max(len(mined), 1)))
    while True:
        try:
            rules = settings.mine(mined)
            break
        except TooMany:  # fewer baskets have more flukes
            settings = settings._replace(support=1.5 * settings.support)
    statuses = evidence.weigh(rules).statuses
    kinds = {name: np.flatnonzero(statuses == status) for status, name in enumerate(evidence.STATUSES)}
    trials = {
        name: _try(rules, random.choice(rows, min(len(rows), MOST_TRIED), replace=False), len(rows), untouched)
        for name, rows in {"all": np.arange(len(rules)), **kinds}.items()
        if len(rows)
    }
    return Halves(len(mined), len(untouched), settings.support, trials)


def _try(rules: Rules, rows: Ints, n_rules: int, untouched: Baskets) -> Trial:
    """Rules that share their rarest item rest on the same baskets, so the interval counts them as one."""
    members, (sets, places) = rules.itemsets.members, np.unique(rules.sets[rows].T.ravel(), return_inverse=True)
    counts = untouched.count(members.take(sets))[places].reshape(3, -1)
    holds = evidence.p_values(counts, len(untouched), np.ones(len(rows))) <= HOLDING_LEVEL
    holding = share_of(holds, np.ones(len(rows)), members.items[members.starts[rules.sets[rows, WHOLE]]])
    promised, delivered = (own[WHOLE].sum() / max(own[ANTECEDENT].sum(), 1) for own in (rules.counts[:, rows], counts))
    return Trial(n_rules, holding, float(promised), float(delivered))
