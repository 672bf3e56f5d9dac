"""From many points to the few that a scatter plot draws."""

from collections.abc import Sequence

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.data.splits import at_most
from whyfit.report.sections import GRID, Dots, ScatterPlot

_MOST_DOTS, _FEWEST_DOTS = 2_000, 60  # in all, and of a small series


def scatter(
    words: tuple[str, str, str],
    points: Floats,
    series: Ints,
    labels: Sequence[str],
    muted: str = "other",
    *,
    has_ticks: bool = False,
    is_ordered: bool = False,
) -> ScatterPlot:
    """`words` are the title and the axes' labels. `series` are positions in `labels`, or -1 for the grey `muted` ones.

    >>> scatter(("", "", ""), np.array([[1.0, 5.0], [3.0, 5.0]]), np.array([0, 0]), ["a"]).series
    (Dots(label='a', x=(0, 200), y=(0, 0), is_muted=False),)
    """
    is_known = np.isfinite(points).all(axis=1)
    drawn = {}
    for number in [*range(len(labels)), -1]:
        if len(rows := np.flatnonzero(is_known & (series == number))):
            drawn[number] = points[at_most(rows, max(_MOST_DOTS * len(rows) // len(points), _FEWEST_DOTS), 0)]
    every = np.concatenate([*drawn.values()] or [np.zeros((1, 2))])
    low, high = every.min(axis=0), every.max(axis=0)
    found = []
    for number, own in drawn.items():
        x, y = np.unique(
            np.rint(GRID * (own - low) / np.where(high > low, high - low, 1)).astype(int), axis=0
        ).T.tolist()
        found.append(Dots(muted if number < 0 else labels[number], tuple(x), tuple(y), number < 0))
    extent = float(low[0]), float(high[0]), float(low[1]), float(high[1])
    return ScatterPlot(*words, tuple(found), extent if has_ticks else None, is_ordered)
