"""What was mined, as parts of the report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.explore.baskets.choosing import Settings
from whyfit.explore.baskets.halves import HOLDING_LEVEL, MOST_TRIED, Halves
from whyfit.learners.itemsets.baskets import Baskets
from whyfit.learners.itemsets.evidence import STATUSES
from whyfit.learners.itemsets.sets import least_count
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Section, Table
from whyfit.report.text import figure, percent, short


@dataclass(frozen=True)
class Mined:
    baskets: Baskets
    names: pl.Series
    settings: Settings
    reason: str  # for the support, if it was not given
    itemsets: pl.DataFrame
    rules: pl.DataFrame
    halves: Halves

    @cached_property
    def tally(self) -> dict[str, int]:
        return {status: int((self.rules["status"] == status).sum()) for status in STATUSES}

    @property
    def min_count(self) -> int:
        return least_count(self.settings.support, len(self.baskets))


def distinct(rules: pl.DataFrame, n_first: int) -> list[dict[str, Any]]:
    """Among the first rules, the best of each item set: the others only turn it round."""
    by_set: dict[frozenset[str], dict[str, Any]] = {}
    for rule in rules.head(n_first).iter_rows(named=True):
        by_set.setdefault(frozenset(rule["antecedent"] + rule["consequent"]), rule)
    return [*by_set.values()]


def spelled(rule: dict[str, Any], most: int = 40) -> str:
    return " -> ".join(short(" + ".join(rule[side]), most) for side in ("antecedent", "consequent"))


def sections(mined: Mined, notes: Notes) -> tuple[Section, ...]:
    said = [Section("Notes", tuple(notes.messages))] * bool(notes.messages)
    return *_rules(mined), *_halves(mined), _items(mined), *said


def _rules(mined: Mined) -> list[Section]:
    if not (best := distinct(mined.rules, 300)[:20]):
        return []
    lifts = [Estimate(rule["lift"], rule["lift_low"], rule["lift_high"]) for rule in best]
    bars = (Bar.of(f"{i + 1}. {spelled(r)}", lifts[i], r["status"] != "real") for i, r in enumerate(best[:10]))
    kinds = (Bar(status, count, is_muted=status != "real") for status, count in mined.tally.items())
    rows = tuple(
        (str(i + 1), spelled(r, 80), f"{r['count']:,}", f"{r['confidence']:.0%}", *_lift(r), r["status"])
        for i, r in enumerate(best)
    )
    paragraphs = (
        "Confidence is the share of the baskets with a rule's left side that also hold its right side. Lift is how "
        "many times as often that happens as in all baskets. Rules are ranked by the low end of the lift's interval.",
        "A rule is unproven if chance could give it, among all the rules that these items can form. It is redundant "
        "if one of its items is not shown to add anything. The others are real, and come first.",
    )
    plots = BarPlot("The best rules", "lift", tuple(bars)), BarPlot("All rules", "rules", tuple(kinds))
    table = Table(
        ("", "rule", "baskets", "confidence", "lift", "at least", "status"), rows, "The best rule of each item set"
    )
    return [Section("Rules", paragraphs, plots, (table,))]


def _lift(rule: dict[str, Any]) -> tuple[str, str]:
    return figure(rule["lift"]), figure(rule["lift_low"], rule["lift"])


def _halves(mined: Mined) -> list[Section]:
    halves = mined.halves
    if not halves.trials:
        return []
    paragraph = (
        f"Rules were mined again on {counted(halves.n_mined, 'basket')}, at a support of {halves.support:.2g}, "
        f"and up to {MOST_TRIED:,} of each kind were tried on the other {halves.n_untouched:,}. A rule holds if its "
        f"lift there is above 1, by Fisher's test at the {HOLDING_LEVEL:.0%} level."
    )
    bars = tuple(Bar.of(kind, t.holding.times(100), kind != "real") for kind, t in halves.trials.items())
    rows = tuple(
        (kind, f"{t.n_rules:,}", percent(t.holding, 0), f"{t.promised:.0%}", f"{t.delivered:.0%}")
        for kind, t in halves.trials.items()
    )
    table = Table(("kind", "rules", "hold", "confidence where mined", "on the other half"), rows)
    return [Section("On untouched baskets", (paragraph,), (BarPlot("Rules that hold", "% of rules", bars),), (table,))]


def _items(mined: Mined) -> Section:
    baskets = mined.baskets
    first = np.argsort(-baskets.counts, kind="stable")[:10].tolist()
    bars = tuple(Bar(mined.names[item], 100 * float(baskets.counts[item]) / len(baskets)) for item in first)
    sizes, counts = (tuple(values.tolist()) for values in np.unique(baskets.sizes, return_counts=True))
    rows = tuple(
        (short(" + ".join(items), 80), f"{count:,}", f"{support:.2%}")
        for items, _, count, support in mined.itemsets.lazy().filter(pl.col("size") > 1).head(10).collect().iter_rows()
    )
    plots = (
        BarPlot("The most frequent items", "% of baskets", bars),
        LinePlot("Sizes of baskets", "items", "baskets", (Line("baskets", sizes, counts),)),
    )
    tables = (Table(("items", "baskets", "support"), rows, "The most frequent sets"),) * bool(rows)
    return Section("Items", (), plots, tables)
