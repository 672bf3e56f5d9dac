"""Which rules are more than chance, and more than a simpler rule (after Webb, "Discovering significant patterns")."""

import math
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Bytes, Floats, Ints
from whyfit.core.intervals import Z
from whyfit.core.kernel import helper, kernel
from whyfit.learners.itemsets.rules import ANTECEDENT, CONSEQUENT, WHOLE, Rules
from whyfit.learners.itemsets.sets import Lattice

LEVEL = 0.01  # the chance that independent items give any proven rule
STATUSES = ("real", "redundant", "unproven")
REAL, REDUNDANT, UNPROVEN = range(3)


class Evidence(NamedTuple):
    p_values: Floats  # corrected
    statuses: Bytes


def weigh(rules: Rules) -> Evidence:
    """Test each rule against independence, and those that pass against their simpler forms.

    Support and confidence pick the luckiest rules, so the first test is corrected for all that the frequent items
    could form. Pairs get half of the level, triples a quarter, and so on.
    """
    itemsets, n_items = rules.itemsets, len(rules.itemsets.items)
    sizes = itemsets.members.sizes[rules.sets[:, WHOLE]]
    tests = [math.comb(n_items, size) * (2**size // 2 - 1) * 2**size / 2 for size in range(sizes.max(initial=0) + 1)]
    corrected = p_values(rules.counts, rules.n_baskets, np.array(tests)[sizes])
    statuses = np.where(corrected <= LEVEL, REAL, UNPROVEN).astype(np.uint8)
    logs, n_tests = _log_factorials(rules.n_baskets), float(max(len(rules), n_items))

    def work(start: int, stop: int) -> None:
        _mark_redundant(itemsets.lattice, rules.sets[start:stop], logs, n_tests, statuses[start:stop])

    threads.for_blocks(work, len(rules), 50)
    return Evidence(corrected, statuses)


def p_values(counts: Ints, n_baskets: int, n_tests: Floats) -> Floats:
    """Fisher's exact test for a lift above 1, times `n_tests`. It is 1 wherever the lift is not above 1."""
    logs, values = _log_factorials(n_baskets), np.empty(len(n_tests))
    counts = np.ascontiguousarray(counts)
    threads.for_blocks(lambda start, stop: _test(counts, logs, n_tests, values, start, stop), len(values), 50)
    return values


def lift_interval(rules: Rules) -> tuple[Floats, Floats]:
    """From Wilson's 95% interval for the confidence, taken in both directions: the wider ends count."""
    both, lows, highs = rules.counts[WHOLE], [], []
    for given, other in (rules.counts[1:], rules.counts[:0:-1]):
        middle, reach = both + Z**2 / 2, Z * np.sqrt(both * (given - both) / given + Z**2 / 4)
        scale = rules.n_baskets / (other * (given + Z**2))
        lows.append((middle - reach) * scale)
        highs.append((middle + reach) * scale)
    return np.minimum(*lows), np.maximum(*highs)


def _log_factorials(n: int) -> Floats:
    return np.append(0.0, np.cumsum(np.log(np.arange(1, n + 1))))


@helper
def _tail(both: int, first: int, second: int, n: int, logs: Floats, n_tests: float) -> float:
    """The chance that two independent sets of these sizes, among `n`, share `both` or more; times `n_tests`."""
    if both * n <= first * second:
        return 1.0
    neither = n - first - second + both
    margins = logs[first] + logs[n - first] + logs[second] + logs[n - second] - logs[n]
    total = term = n_tests * math.exp(margins - logs[both] - logs[first - both] - logs[second - both] - logs[neither])
    while total < 1 and term > 1e-9 * total:
        term *= (first - both) * (second - both) / ((both + 1) * (neither + 1))
        total, both, neither = total + term, both + 1, neither + 1
    return min(total, 1.0)


@kernel
def _test(counts: Ints, logs: Floats, n_tests: Floats, values: Floats, start: int, stop: int) -> None:
    for rule in range(start, stop):
        both, first, second = counts[WHOLE, rule], counts[ANTECEDENT, rule], counts[CONSEQUENT, rule]
        values[rule] = _tail(both, first, second, len(logs) - 1, logs, n_tests[rule])


@kernel
def _mark_redundant(lattice: Lattice, sets: Array, logs: Floats, n_tests: float, statuses: Bytes) -> None:
    """Each item must go with the rule's other side, among the baskets that hold the rest of its own side."""
    counts, starts = lattice.counts, lattice.starts
    for rule in range(len(sets)):
        whole = sets[rule, WHOLE]
        for side in sets[rule, ANTECEDENT:]:
            place = starts[whole]
            for own in range(starts[side], starts[side + 1]):
                if statuses[rule] != REAL or starts[side + 1] - starts[side] == 1:
                    break
                while lattice.members[place] != lattice.members[own]:
                    place += 1
                simpler, rest = counts[lattice.without[place]], counts[lattice.without[own]]
                if _tail(counts[whole], counts[side], simpler, rest, logs, n_tests) > LEVEL:
                    statuses[rule] = REDUNDANT
