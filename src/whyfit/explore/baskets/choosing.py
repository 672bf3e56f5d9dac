"""Choosing a support, and naming one that works where the given one does not."""

from typing import NamedTuple

from whyfit.core.errors import InputError, counted
from whyfit.learners.itemsets.baskets import Baskets
from whyfit.learners.itemsets.rules import Rules, fit_rules
from whyfit.learners.itemsets.sets import MOST, TooMany, fit_itemsets, least_count

COMFORTABLE = 20_000  # item sets, and rules
FEWEST_BASKETS = 10

_ROUND = [step / 10**power for power in range(8, 1, -1) for step in (1, 2, 5)] + [step / 10 for step in range(1, 11)]


class Settings(NamedTuple):
    support: float
    confidence: float
    max_size: int | None

    def mine(self, baskets: Baskets, limit: int = MOST) -> Rules:
        itemsets = fit_itemsets(baskets, least_count(self.support, len(baskets)), self.max_size, limit)
        return fit_rules(itemsets, self.confidence, limit)


def decimal(support: float) -> str:
    """
    >>> decimal(2e-05)
    '0.00002'
    """
    return f"{support:.12f}".rstrip("0").rstrip(".")


def mine_or_refuse(baskets: Baskets, settings: Settings) -> Rules:
    try:
        return settings.mine(baskets)
    except TooMany as error:
        what = str(error)
    higher = [support for support in _ROUND if support > settings.support]
    found = _lowest(baskets, settings, higher)
    ways = [f"--support {decimal(found[0].support)}"] if found and len(found[1].itemsets.items) else []
    if (settings.max_size or 3) > 2 and _attempt(baskets, settings._replace(max_size=2), MOST):
        ways.append("--max-size 2")
    raise InputError(
        f"A support of {decimal(settings.support)} ({counted(least_count(settings.support, len(baskets)), 'basket')}) "
        f"would give over {MOST:,} {what}. Give {' or '.join(ways or ['--max-size 1'])}."
    )


def choose(baskets: Baskets, confidence: float, max_size: int | None) -> tuple[Settings, Rules, str]:
    """The lowest round support that enough baskets stand behind and whose result is of a comfortable size, and why.

    Many items that always come together have countless subsets at any support. Then the sets' size is limited too.
    """
    fewest = min(FEWEST_BASKETS, max(len(baskets) // 10, 2), len(baskets))
    supports = [support for support in _ROUND if least_count(support, len(baskets)) >= fewest]
    for size in (max_size, *(size for size in (3, 2, 1) if size < (max_size or 4))):
        if found := _lowest(baskets, Settings(1.0, confidence, size), supports):
            if found[0].support == supports[0]:
                return *found, f"the lowest round value that takes {counted(fewest, 'basket')} or more"
            if len(found[1]) or size == 2:
                return *found, f"the lowest round value that gives at most {COMFORTABLE:,} item sets and rules"
    raise AssertionError("single items have no limit")


def _lowest(baskets: Baskets, settings: Settings, supports: list[float]) -> tuple[Settings, Rules] | None:
    """By bisection: a higher support never gives more."""
    best, low, high = None, 0, len(supports)
    while low < high:
        middle = (low + high) // 2
        if found := _attempt(baskets, settings._replace(support=supports[middle]), COMFORTABLE):
            best, high = found, middle
        else:
            low = middle + 1
    return best


def _attempt(baskets: Baskets, settings: Settings, limit: int) -> tuple[Settings, Rules] | None:
    try:
        return settings, settings.mine(baskets, limit)
    except TooMany:
        return None
