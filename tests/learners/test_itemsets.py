from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest, hypergeom

from whyfit.core import threads
from whyfit.learners.itemsets import evidence, search
from whyfit.learners.itemsets.baskets import Baskets
from whyfit.learners.itemsets.rules import fit_rules
from whyfit.learners.itemsets.sets import TooMany, fit_itemsets


def of_flags(flags):
    return Baskets.of(flags.sum(axis=1), np.nonzero(flags)[1], flags.shape[1])


def mixed(n_baskets, seed=0):
    """Rare items and common ones."""
    return np.random.default_rng(seed).random((n_baskets, 14)) < np.geomspace(0.03, 0.7, 14)[::-1]


def as_sets(itemsets):
    return [frozenset(own.tolist()) for own in np.split(itemsets.members.items, itemsets.members.starts[1:-1])]


def brute_force(flags, min_count, max_size):
    subsets = (own for row in flags for size in range(1, max_size + 1) for own in combinations(row.nonzero()[0], size))
    return {own: count for own, count in Counter(map(frozenset, subsets)).items() if count >= min_count}


@pytest.mark.parametrize("n_baskets", [1, 63, 64, 65, 1500])
@pytest.mark.parametrize(("min_count", "max_size"), [(1, None), (3, None), (2, 3), (2, 2), (1, 1), (2000, None)])
def test_item_sets_and_rules_are_those_of_brute_force(n_baskets, min_count, max_size):
    flags = mixed(n_baskets)
    itemsets, counts = fit_itemsets(of_flags(flags), min_count, max_size), brute_force(flags, min_count, max_size or 14)
    sets = as_sets(itemsets)
    assert len(sets) == 1 + len(counts)
    assert dict(zip(sets[1:], itemsets.lattice.counts[1:], strict=True)) == counts
    splits = ((own, frozenset(left)) for own in counts for k in range(1, len(own)) for left in combinations(own, k))
    expected = Counter((own, left, own - left) for own, left in splits if counts[own] / counts[left] >= 0.4)
    assert Counter(tuple(sets[i] for i in rule) for rule in fit_rules(itemsets, 0.4).sets) == expected


def test_threads_and_a_cramped_workspace_change_nothing(monkeypatch):
    baskets = of_flags(mixed(3000))
    with threads.limit(1):
        expected = fit_itemsets(baskets, 2).lattice
    monkeypatch.setattr(search, "_FIRST_WORDS", 1)
    with threads.limit(3):
        for own, other in zip(fit_itemsets(baskets, 2).lattice, expected, strict=True):
            assert_array_equal(own, other)


def test_the_limits_are_exact():
    baskets = of_flags(np.ones((3, 6), bool))
    itemsets = fit_itemsets(baskets, 1, limit=57)
    assert len(fit_rules(itemsets, 0, limit=602)) == 3**6 - 2**7 + 1
    with pytest.raises(TooMany, match="item sets"):
        fit_itemsets(baskets, 1, limit=56)
    with pytest.raises(TooMany, match="rules"):
        fit_rules(itemsets, 0, limit=601)


def test_sets_are_counted_in_other_baskets():
    itemsets, flags = fit_itemsets(of_flags(mixed(200)), 5), mixed(9000, seed=1)
    counts = of_flags(flags).count(itemsets.members.take(np.arange(1, len(itemsets.members))))
    assert counts.tolist() == [flags[:, list(own)].all(axis=1).sum() for own in as_sets(itemsets)[1:]]


def test_p_values_and_intervals_are_scipys():
    rules = fit_rules(fit_itemsets(of_flags(mixed(500)), 20), 0.1)
    both, first, second = rules.counts
    expected = np.where(both * 500 > first * second, hypergeom.sf(both - 1, 500, first, second), 1)
    assert_allclose(evidence.p_values(rules.counts, 500, np.ones(len(rules))), expected, rtol=1e-6)
    lows = [
        binomtest(both[0], given).proportion_ci(method="wilson").low * 500 / other
        for given, other in [(first[0], second[0]), (second[0], first[0])]
    ]
    assert evidence.lift_interval(rules)[0][0] == pytest.approx(min(lows))


@pytest.mark.parametrize(("sizes", "items"), [([2], [0]), ([1], [5]), ([2, -1], [0])])
def test_what_a_kernel_would_overrun_is_refused(sizes, items):
    with pytest.raises(ValueError, match="must add up"):
        Baskets.of(np.array(sizes), np.array(items), 5)
