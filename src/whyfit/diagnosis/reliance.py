"""What a model relies on: permutation importance and partial dependence, in the user's columns."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.data.splits import at_most
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.truth import Truth
from whyfit.features.encoding import Encoder
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Plot
from whyfit.report.text import short

# Predictions for some rows, each with one of the user's columns taken from another row: rows, column, donors.
Swapped: TypeAlias = Callable[[Ints, int, Ints], Floats]

_MOST_COLUMNS, _N_DRAWN, _N_CURVES = 30, 12, 4
_CURVE_ROWS, _MOST_LEVELS = 120, 8
_QUANTILES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)


def reliance(
    swapped: Swapped, truth: Truth, test: Ints, X: Floats, encoder: Encoder, by_importance: Sequence[int], n_rows: int
) -> Chapter:
    """From about `n_rows` predictions for the test rows. Of a wide table, only the more important columns are tried."""
    owners, random = by_importance[:_MOST_COLUMNS], np.random.default_rng(truth.seed)
    some = at_most(test, max(n_rows // (len(owners) + 1), 100), truth.seed)
    n_turns = int(np.clip(n_rows // (len(owners) + 1) // len(some), 1, 5))
    rows, donors = np.tile(some, n_turns), np.concatenate([random.permutation(some) for _ in range(n_turns)])
    plain, held_out = np.concatenate([swapped(some, owners[0], some)] * n_turns), truth.take(rows)

    def rise(owner: int) -> Estimate:
        return held_out.gain(plain, swapped(rows, owner, donors)).times(-1)

    rises = dict(sorted(zip(owners, threads.each(rise, owners), strict=True), key=lambda pair: -pair[1].value))
    named = {encoder.columns[owner].name: each for owner, each in rises.items()}
    bars = tuple(Bar.of(name, each.times(100), each.low <= 0) for name, each in named.items())[:_N_DRAWN]
    drawn = [
        owner for owner in rises if encoder.columns[owner].kind in ("number", "category") and rises[owner].value > 0
    ]
    some = at_most(test, _CURVE_ROWS, truth.seed)
    curves = threads.each(lambda owner: _dependence(swapped, truth, some, X, encoder, owner), drawn[:_N_CURVES])
    method = (
        "A column's importance is the rise in the loss on test rows when its values are shuffled, so columns that say "
        "the same share theirs. The other plots give the mean prediction when one column is set and the rest stay as "
        "they are. They show what the model does, and not what causes the target."
    )
    importance = BarPlot("The columns that it relies on", "% rise in the loss when shuffled", bars)
    return Chapter((method,), (importance, *filter(None, curves)), figures={"importances": named})


def _dependence(swapped: Swapped, truth: Truth, rows: Ints, X: Floats, encoder: Encoder, owner: int) -> Plot | None:
    feature, pool = encoder.features[owner], at_most(np.arange(len(X)), 10_000, truth.seed)
    values, is_category = X[pool, np.searchsorted(encoder.owners, owner)], feature.column.kind == "category"
    known = np.flatnonzero(values >= 0 if is_category else np.isfinite(values))
    distinct, firsts, counts = np.unique(values[known], return_index=True, return_counts=True)
    if len(distinct) < 2:
        return None
    if is_category:
        places = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    else:
        counts = np.minimum(counts, len(known) // 50 + 1)  # or a column of mostly zeros would get one point
        places = np.unique(np.searchsorted(np.cumsum(counts), np.array(_QUANTILES) * counts.sum()))
    donors = pool[known[firsts[places]]]
    predicted = swapped(np.tile(rows, len(donors)), owner, donors.repeat(len(rows)))
    means = np.average(predicted.reshape(len(donors), len(rows), -1), axis=1, weights=truth.weight[rows])
    shown = [truth.positive if truth.classes else 0]
    if len(truth.classes) > 2:  # those that the column moves most
        shown = np.argsort(-np.ptp(means, axis=0), kind="stable")[: 1 if is_category else 3].tolist()
    labels = [f"chance of {short(truth.classes[k], 20)}" if truth.classes else "prediction" for k in shown]
    name = short(feature.column.name)
    if is_category:
        bars = (
            Bar(feature.levels[int(code)], mean)
            for code, mean in zip(distinct[places], means[:, shown[0]], strict=True)
        )
        return BarPlot(f"By {name}", f"mean {labels[0]}", tuple(sorted(bars, key=lambda bar: -bar.value)))
    x = tuple(distinct[places].tolist())
    lines = tuple(Line(label, x, tuple(means[:, k].tolist())) for label, k in zip(labels, shown, strict=True))
    return LinePlot(f"By {name}", name, f"mean {labels[0] if len(labels) == 1 else 'chance'}", lines)
