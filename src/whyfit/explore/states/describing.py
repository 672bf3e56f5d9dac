"""Each state in the user's columns and units."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.explore.portraits import Portraits
from whyfit.explore.states.order import Steps
from whyfit.report.text import figure, short

_LEAST_FACTOR, _FEWEST_VALUES, _MOST_SPREADS = 1.4, 5, 2


@dataclass(frozen=True)
class State:
    state: int
    rows: int
    share: float
    visits: int
    mean_length: float  # of a visit, in rows
    traits: list[str]

    @property
    def words(self) -> str:
        return ", ".join(self.traits) or "close to the average"

    @property
    def line(self) -> str:
        if not self.rows:
            return "never the likeliest"
        length = f"{self.mean_length:,.{int(self.mean_length < 10)}f}"
        return f"{self.share:.0%}, lasts about {length} rows: {self.words}"


def described(portraits: Portraits, path: Ints, steps: Steps) -> list[State]:
    k, entered = portraits.k, path[is_new_visit(path, steps)]
    sizes, visits = np.bincount(path, minlength=k).tolist(), np.bincount(entered, minlength=k).tolist()
    spreads = _spreads(portraits)
    return [
        State(
            state,
            size,
            size / len(path),
            visits[state],
            size / max(visits[state], 1),
            _traits(portraits, spreads, state) if 0 < size < len(path) else [],
        )
        for state, size in enumerate(sizes)
    ]


def is_new_visit(path: Ints, steps: Steps) -> np.ndarray:
    return np.asarray(steps.is_first | (path != np.roll(path, 1)))


def _spreads(portraits: Portraits) -> Floats:
    """`(k, n_columns)` standard deviations within each state; NaN for categories, and where there are few values."""
    spreads = np.full((portraits.k, portraits.X.shape[1]), np.nan)
    for state in range(portraits.k):
        own = portraits.X[portraits.labels == state]
        is_usable = (np.isfinite(own).sum(axis=0) >= _FEWEST_VALUES) & ~portraits.encoder.is_category
        with np.errstate(all="ignore"):
            spreads[state, is_usable] = np.nanstd(own[:, is_usable], axis=0)
    return spreads


def _traits(portraits: Portraits, spreads: Floats, state: int) -> list[str]:
    """Its levels, and then its spread against that within the other states."""
    weights = np.isfinite(spreads) * np.bincount(portraits.labels, minlength=portraits.k)[:, None]
    weights[state] = 0
    with np.errstate(all="ignore"):
        others = np.sqrt((weights * np.nan_to_num(spreads) ** 2).sum(axis=0) / weights.sum(axis=0))
        gaps = np.nan_to_num(np.abs(np.log(spreads[state] / others)), posinf=0)
    levels = portraits.traits(state)
    widths = [
        f"{'volatile' if spreads[state, column] > others[column] else 'steady'} "
        f"{short(portraits.encoder.columns[column].name)} "
        f"(standard deviation {figure(spreads[state, column])} against {figure(others[column])})"
        for column in np.argsort(-gaps, kind="stable")[: min(_MOST_SPREADS, 3 - len(levels))]
        if gaps[column] >= np.log(_LEAST_FACTOR)
    ]
    return levels + widths if levels or not widths else [f"differs by spread alone: {widths[0]}", *widths[1:]]
