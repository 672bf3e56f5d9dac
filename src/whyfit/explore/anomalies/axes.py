"""The points that the detectors see: a `Space` in which no outlier sets a column's scale, and none is drawn in.

A date's place in time has no axis, since every new row is later than training's. The gap between two dates that move
together has one.
"""

from dataclasses import dataclass, replace

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, Records, require
from whyfit.core.errors import InputError
from whyfit.explore.space import BEND, Space, bend_for, bent
from whyfit.features.dense import HUGE
from whyfit.features.encoding import Encoder

# A blank on `axis` is filled from the axis that tells most about it, or it would seem to break their relation.
FILL = np.dtype([("axis", np.int64), ("donor", np.int64), ("slope", np.float64)])

_MOST_SKEW, _TAIL, _FEW_VALUES = 1.0, 0.05, 10  # skew is judged without the tails, where the anomalies are
_WIDEST = 8.0  # standard deviations in a column's range, or a rare 1 among zeros would outweigh all else
_FAR = 1e4  # standard deviations, beyond which an axis grows as a logarithm, so that no square overflows
_MOST_FILLS, _FILL_ROWS = 200, 2_000


@dataclass(frozen=True)
class Axes:
    dates: Ints  # (n_dates, 2): each date's column in the encoder's array, and the one to subtract from it
    space: Space
    fills: Records

    def __post_init__(self) -> None:
        require(self.dates, np.int64, None, 2)
        require(self.fills, FILL, None)
        axes = np.concatenate([self.fills["axis"], self.fills["donor"]])
        has_dates = np.all((self.dates >= 0) & (self.dates < self.space.dense.n_columns))
        if not (has_dates and np.all((axes >= 0) & (axes < self.space.width)) and np.all(abs(self.fills["slope"]) < 2)):
            raise ValueError("the axes are not well formed")

    @staticmethod
    def fit(X: Floats, encoder: Encoder) -> "Axes":
        kinds = np.array([column.kind for column in encoder.columns])
        firsts = np.searchsorted(encoder.owners, np.arange(len(kinds)))
        dates = _paired(X, firsts[kinds == "date"])
        if set(kinds) == {"date"} and np.all(dates[:, 0] == dates[:, 1]):
            raise InputError("The table has only dates, and a date is not strange in itself. Add other columns.")
        X = _with_gaps(X, dates)
        bends = np.array([(j, *bend) for j in firsts[kinds == "number"] if (bend := _gentle_bend(X[:, j]))], BEND)
        plain = Space.fit(X := bent(X, bends), encoder, clips=True)
        outputs, points = plain.dense.outputs.copy(), plain.dense.apply(X)[:, : plain.dense.n_numbers]
        numbers, widening = outputs[: points.shape[1]], np.maximum(np.ptp(points, axis=0) / _WIDEST, 1)
        numbers["high"] += (numbers["high"] - numbers["low"]) * (widening - 1)
        numbers["least"], numbers["most"] = -HUGE, HUGE
        space = Space(bends, replace(plain.dense, outputs=outputs), plain.weights)
        return Axes(dates, space, _fills(points / widening, np.isnan(X[:, numbers["source"]])))

    def apply(self, X: Floats) -> Floats:
        """`(n_rows, width)` finite numbers, from an encoder's array."""
        X = _with_gaps(X, self.dates)
        points = self.space.apply(X)
        if max(points.max(initial=0), -points.min(initial=0)) > _FAR:
            far = points[is_far := np.abs(points) > _FAR].clip(-1e300, 1e300)
            points[is_far] = np.sign(far) * _FAR * (1 + np.log(np.abs(far) / _FAR))
        if len(self.fills):
            axes, guesses = self.fills["axis"], points[:, self.fills["donor"]] * self.fills["slope"]
            points[:, axes] = np.where(np.isnan(X[:, self.space.dense.sources[axes]]), guesses, points[:, axes])
        return points


def _gentle_bend(values: Floats) -> tuple[float, float] | None:
    """It leaves the short side straight: a full logarithm would make anomalies of values near zero."""
    known = np.sort(values[np.abs(values) < HUGE])
    body = known[int(_TAIL * len(known)) : len(known) - int(_TAIL * len(known))]
    if np.count_nonzero(np.diff(body)) < _FEW_VALUES or not (bend := bend_for(body, _MOST_SKEW)):
        return None
    gaps = np.abs(body - bend[0])
    return bend[0], max(bend[1], float(np.median(gaps[gaps > 0])))


def _paired(X: Floats, columns: Ints) -> Ints:
    """Each date with an earlier column's date whose gap from it is steady, or else with itself."""

    def spread(values: Floats) -> float:
        known = values[~np.isnan(values)]
        return float(np.ptp(np.quantile(known, [0.1, 0.9]))) if len(known) > _FEW_VALUES else np.inf

    pairs = []
    for place, own in enumerate(columns):
        gaps = {other: spread(X[:, own] - X[:, other]) for other in columns[:place][-_FEW_VALUES:]}
        steady = [other for other, gap in gaps.items() if gap < min(spread(X[:, own]), spread(X[:, other])) / 2]
        pairs.append((own, min(steady, key=gaps.__getitem__, default=own)))
    return np.array(pairs, np.int64).reshape(-1, 2)


def _with_gaps(X: Floats, dates: Ints) -> Floats:
    if len(dates):
        X = X.copy(order="K")
        X[:, dates[:, 0]] -= X[:, dates[:, 1]]
    return X


def _fills(points: Floats, is_blank: Mask) -> Records:
    fills, every = [], len(points) // _FILL_ROWS + 1
    points, is_blank = points[::every], is_blank[::every]
    for axis in np.argsort(-is_blank.sum(axis=0), kind="stable")[: min(is_blank.any(axis=0).sum(), _MOST_FILLS)]:
        known = points[~is_blank[:, axis]]
        products, squares = np.einsum("ij,i->j", known, known[:, axis]), np.einsum("ij,ij->j", known, known) + 1e-9
        explained = products**2 / squares / squares[axis] * (1 - is_blank[is_blank[:, axis]].mean(axis=0))
        if len(known) > _FEW_VALUES and explained[donor := explained.argmax()] > 0.25:
            fills.append((axis, donor, np.clip(products[donor] / squares[donor], -1.5, 1.5)))
    return np.array(fills, FILL)
