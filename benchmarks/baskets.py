"""Item sets and rules against mlxtend, from lists of items to both tables."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder

from benchmarks import race
from whyfit.core import threads
from whyfit.core.notes import Notes
from whyfit.explore.baskets.choosing import Settings
from whyfit.explore.baskets.frames import as_frames
from whyfit.explore.baskets.loading import load
from whyfit.explore.baskets.mining import baskets

Lists = list[list[str]]


def groceries() -> Lists:
    path = race.DATA / "baskets" / "groceries.csv"
    lines = path.read_text().splitlines() if path.exists() else []
    return [[item.strip() for item in line.split(",")] for line in lines]


def dense(n_baskets: int, n_items: int) -> Lists:
    """Each of eight kinds of customer has a chance of its own for each item."""
    random, names = np.random.default_rng(0), np.array([f"item {i}" for i in range(n_items)], object)
    chances = random.beta(1, 2, (8, n_items))[random.integers(8, size=n_baskets)]
    return [names[row].tolist() for row in random.random(chances.shape) < chances]


def sparse(n_baskets: int, n_items: int, size: float) -> Lists:
    """Popularity follows Zipf's law, and a third of the items bring a partner."""
    random, names = np.random.default_rng(0), np.array([f"item {i}" for i in range(n_items)], object)
    ends, weights = np.cumsum(1 + random.poisson(size - 1, n_baskets)), 1 / np.arange(10, n_items + 10)
    items = random.choice(n_items, ends[-1], p=weights / weights.sum())
    items = np.where(random.random(len(items)) < 1 / 3, np.roll(items, 1) ^ 1, items)
    return [list(dict.fromkeys(basket)) for basket in np.split(names[items], ends[:-1])]


CASES: list[tuple[str, Callable[[], Lists], float, float]] = [
    *(("groceries", groceries, support, 0.25) for support in (0.02, 0.01, 0.005, 0.001, 0.0005)),
    ("dense 5k x 50", partial(dense, 5_000, 50), 0.04, 0.7),
    ("dense 30k x 40", partial(dense, 30_000, 40), 0.1, 0.6),
    ("sparse 50k x 2k", partial(sparse, 50_000, 2_000, 8), 0.002, 0.25),
    ("sparse 500k x 20k", partial(sparse, 500_000, 20_000, 10), 0.001, 0.25),
]


def mined(lists: Lists, support: float, confidence: float) -> tuple[int, int]:
    """Both tables, with the tests of the rules, but without the trial on halves."""
    own, names = load(lists, None, None, {}, Notes())
    itemsets, rules = as_frames(Settings(support, confidence, None).mine(own), names)
    return len(itemsets), len(rules)


def peer(miner: Any, lists: Lists, support: float, confidence: float, is_sparse: bool) -> tuple[int, int]:
    """FP-growth makes even a sparse frame dense, so on sparse data the rare items are dropped for mlxtend first."""
    encoder = TransactionEncoder().fit(lists)
    flags, names = encoder.transform(lists, is_sparse), np.array(encoder.columns_)
    if is_sparse:
        frequent = np.flatnonzero(flags.getnnz(axis=0) / len(lists) >= support)
        flags, names = flags[:, frequent].toarray(), names[frequent]
    itemsets = miner(pd.DataFrame(flags, columns=names), support, use_colnames=True)
    return len(itemsets), len(association_rules(itemsets, min_threshold=confidence))


def run(pattern: str) -> None:
    race.header(
        "data", "support", "item sets, rules", "mlxtend's", "mining s", "with diagnosis s", "apriori s", "fpgrowth s",
        "ratio", "with diagnosis", "MB",
    )  # fmt: skip
    for name, make, support, confidence in CASES:
        if re.search(pattern, f"{name} {support}") and (lists := make()):
            with threads.limit(race.THREADS):
                race.row(name, support, *_cells(lists, support, confidence))


def _cells(lists: Lists, support: float, confidence: float) -> list[str]:
    """Apriori saves memory where its faster form would need gigabytes, and sits out on the longest data."""
    is_long, sizes = len(lists) > 200_000, {}
    miners = {"apriori": partial(apriori, low_memory=support < 0.005 or len(lists) > 10_000), "fpgrowth": fpgrowth}

    def rival(name: str) -> None:
        sizes[name] = peer(miners[name], lists, support, confidence, len(lists) >= 50_000)

    whole = partial(baskets, lists, support=support, confidence=confidence)
    runners = {"mining": partial(mined, lists, support, confidence), "whole": whole}
    times = race.best_times(runners | {name: partial(rival, name) for name in [*miners][is_long:]})
    before = race.forget_peak()
    found = whole()
    fastest = min(times[name] for name in sizes)
    return [
        *(f"{a:,}, {b:,}" for a, b in [(len(found.itemsets), len(found.rules)), sizes["fpgrowth"]]),
        *(f"{times[name]:.3f}" if name in times else "" for name in (*runners, *miners)),
        *(f"{fastest / times[name]:.1f}" for name in runners),
        f"{race.peak() - before:.0f}",
    ]
