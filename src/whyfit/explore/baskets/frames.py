"""Item sets and rules as tables."""

import numpy as np
import polars as pl
import pyarrow as pa

from whyfit.core.arrays import Array
from whyfit.learners.itemsets import evidence
from whyfit.learners.itemsets.rules import ANTECEDENT, CONSEQUENT, WHOLE, Rules
from whyfit.learners.itemsets.search import DEEPEST


def as_frames(rules: Rules, names: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The item sets from the most frequent, and the rules from the best: real ones first, by the bound on lift."""
    members, counts = rules.itemsets.members, rules.itemsets.lattice.counts
    offsets = np.repeat(np.arange(len(members)) * len(names), members.sizes)
    items = np.sort(offsets + members.items) - offsets  # by name within each set
    numbered = pa.LargeListArray.from_arrays(members.starts, items)

    def listed(sets: Array) -> pl.Series:
        own = numbered.take(sets)
        words = names.gather(own.values.to_numpy()).to_arrow(compat_level=pl.CompatLevel.newest())
        return pl.Series(pa.LargeListArray.from_arrays(own.offsets, words))

    rows = 1 + _order(members.sizes[1:] - counts[1:] * DEEPEST)
    itemsets = pl.DataFrame(
        {"items": listed(rows), "size": members.sizes[rows], "count": counts[rows], "support": counts[rows] / counts[0]}
    )
    (p_values, statuses), (low, high) = evidence.weigh(rules), evidence.lift_interval(rules)
    rows = _order(statuses, -low, -rules.confidence)
    figures = {
        "count": rules.counts[WHOLE], "support": rules.counts[WHOLE] / counts[0], "confidence": rules.confidence,
        "lift": rules.lift, "lift_low": low, "lift_high": high, "p_value": p_values,
    }  # fmt: skip
    return itemsets, pl.DataFrame(
        {
            "antecedent": listed(rules.sets[rows, ANTECEDENT]),
            "consequent": listed(rules.sets[rows, CONSEQUENT]),
            **{name: values[rows] for name, values in figures.items()},
            "status": pl.Series(evidence.STATUSES).gather(statuses[rows]),
        }
    )


def _order(*keys: Array) -> Array:
    frame = pl.DataFrame({str(i): key for i, key in enumerate(keys)})
    return frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series().to_numpy().astype(np.int64)
