"""How rare each cell is, for what distance sees badly: categories, blanks, weekdays, hours and lengths of text.

Each *tally* sorts one of the encoder's columns into buckets: blank, below `origin`, and then one for each `step`.
A bucket's surprise is the logarithm of how much rarer than 1 in 20 it is, together with all that are as rare.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints, Records, require
from whyfit.features.dense import HUGE
from whyfit.features.encoding import Encoder, Feature

TALLY = np.dtype(
    [("source", np.int64), ("origin", np.float64), ("step", np.float64), ("n_steps", np.int64), ("start", np.int64)]
)
COMMON = 0.05

_BLANK, _BELOW, _FIRST = range(3)
_HOUR, _DAY = 3_600, 86_400
_FEWEST_DAYS = 7, 50  # before an hour, and a weekday, can be called rare


@dataclass(frozen=True)
class Rarity:
    tallies: Records
    surprises: Floats  # of all buckets, each tally's from its `start`

    def __post_init__(self) -> None:
        require(self.tallies, TALLY, None)
        require(self.surprises, np.float64, None)
        source, origin, step, n_steps, start = (self.tallies[name] for name in TALLY.names or ())
        is_within = (start >= 0) & (start < len(self.surprises)) & (n_steps <= len(self.surprises) - _FIRST - start)
        is_sound = (source >= 0) & np.isfinite(origin) & (step > 0) & (n_steps > 0)
        if not (len(source) and np.all(is_within & is_sound) and np.isfinite(self.surprises).all()):
            raise ValueError("the tallies are not well formed")

    @staticmethod
    def fit(X: Floats, encoder: Encoder) -> "Rarity":
        tallies, surprises, start = [], [], 0
        for feature, first in zip(encoder.features, np.unique(encoder.owners, return_index=True)[1], strict=True):
            for offset, origin, step, n_steps in _plans(feature, X[:, first : first + feature.width]):
                tallies.append(tally := np.array([(first + offset, origin, step, n_steps, start)], TALLY))
                counts = np.bincount(_buckets(X, tally)[:, 0], minlength=_FIRST + n_steps)
                surprises.append(_surprises(counts, feature.column.kind == "category"))
                start += len(counts)
        return Rarity(np.concatenate(tallies), np.concatenate(surprises))

    def of_cells(self, X: Floats) -> Floats:
        """`(n_rows, n_tallies)`, and 0 for a common cell."""
        return np.asarray(self.surprises[_buckets(X, self.tallies) + self.tallies["start"]])


def _buckets(X: Floats, tallies: Records) -> Ints:
    steps = (X[:, tallies["source"]].clip(-HUGE, HUGE) - tallies["origin"]) / tallies["step"]
    return np.asarray(np.fmax(steps.clip(-1, tallies["n_steps"] - 1) + _FIRST, _BLANK), np.int64)


def _plans(feature: Feature, X: Floats) -> Iterator[tuple[int, float, float, int]]:
    """Each tally's place among the feature's columns, with its origin, step and number of steps."""
    kind, values = feature.column.kind, X[:, 0]
    if kind == "category":
        yield 0, 0.0, 1.0, max(len(feature.levels), 1)
    elif kind == "text":  # far fewer words than is usual, or far more
        few, many = np.quantile(values, [0.05, 0.95])
        yield 0, few / 3, 4 * many + 1, 2
    elif kind == "date" and len(known := values[~np.isnan(values)]):  # long before the others
        early, late = np.quantile(known, [0.05, 0.95], method="nearest")
        yield 0, early - max(late - early, 365 * _DAY), 1.0, 1
        n_days = len(np.unique(known // _DAY))
        if n_days >= _FEWEST_DAYS[0] and np.nanmax(X[:, 3]) > np.nanmin(X[:, 3]):
            yield 3, 0.0, _HOUR, 24
        if n_days >= _FEWEST_DAYS[1]:
            yield 2, 1.0, 1.0, 7
    else:
        yield 0, -2 * HUGE, HUGE, 1


def _surprises(counts: Ints, is_category: bool) -> Floats:
    """A new category is about as likely as those that were seen once, or too seldom to be named."""
    sizes = counts.copy()
    if is_category:
        sizes[_BELOW] = 1
    order = np.argsort(sizes)
    as_rare = np.cumsum(counts[order])[np.searchsorted(sizes[order], sizes, "right") - 1]
    expected = np.where(counts > 0, as_rare, (as_rare + 0.5) / 2)
    return np.asarray(np.maximum(np.log(COMMON * counts.sum() / expected), 0))
