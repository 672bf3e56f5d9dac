"""Which rows train, validate and test.

Rows are dealt in *units* that stay together: the copies of a row, or a group. Units are shuffled, lined up by
class (or by slice of a numeric target) and dealt so that each part gets its share of each class.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError


@dataclass(frozen=True)
class Layout:
    """What a split has to respect. Each array has a value per row."""

    n_rows: int
    strata: Array | None = None  # each part gets its share of each value
    units: Ints | None = None  # rows with one value stay on one side
    time: Array | None = None  # parts follow one another in this order, and rows at one time stay together

    def take(self, rows: Ints) -> "Layout":
        """The layout of some of the rows."""
        return Layout(len(rows), *(None if a is None else a[rows] for a in (self.strata, self.units, self.time)))


def split(layout: Layout, shares: Sequence[float], seed: int) -> list[Ints]:
    """The rows of each part, such as training, validation and test for `shares` of 0.6, 0.2 and 0.2.

    A class too small to be in every part is kept for the first.

    >>> [part.tolist() for part in split(Layout(4, time=np.array([30, 10, 40, 20])), [0.5, 0.5], seed=0)]
    [[1, 3], [0, 2]]
    """
    bounds = np.cumsum(shares)[:-1] / np.sum(shares)
    parts = _by_time(layout, bounds) if layout.time is not None else _at_random(layout, bounds, seed)
    if layout.time is None and len(np.unique(parts)) < len(shares):  # a few large units: deal them by count
        units = np.arange(layout.n_rows) if layout.units is None else np.unique(layout.units, return_inverse=True)[1]
        n_units = int(units.max()) + 1
        order = np.random.default_rng(seed).permutation(n_units)
        parts = np.searchsorted(bounds, order / max(n_units - 1, 1))[units]
    return [np.flatnonzero(parts == part) for part in range(len(shares))]


def k_fold(layout: Layout, n_folds: int, seed: int, n_wanted: int | None = None) -> list[tuple[Ints, Ints]]:
    """Each fold's training and validation rows, or the last few's. By time, a fold trains on all earlier rows."""
    is_timed, folds = layout.time is not None, list[tuple[Ints, Ints]]()
    parts = split(layout, [n_folds] * is_timed + [1] * n_folds, seed)
    for fold in range(len(parts) - 1, is_timed - 1, -1):
        others = parts[:fold] + parts[fold + 1 :] * (not is_timed)
        if len(folds) != n_wanted and len(parts[fold]) and any(map(len, others)):
            folds.insert(0, (np.sort(np.concatenate(others)), parts[fold]))
    return folds


def hold_out(n_rows: int, share: float, seed: int, strata: Array | None = None) -> Ints:
    """About `share` of the rows, at random."""
    rows = split(Layout(n_rows, strata), [1 - share, share], seed)[1]
    if not 0 < len(rows) < n_rows:
        raise InputError(f"{share:.0%} of {n_rows} rows cannot be held out. Give more rows or another share.")
    return rows


def at_most(rows: Ints, n_rows: int, seed: int) -> Ints:
    """All of `rows`, or so many of them at random."""
    return rows if len(rows) <= n_rows else np.sort(np.random.default_rng(seed).choice(rows, n_rows, replace=False))


def slices_of(y: Floats, n_slices: int = 10) -> Ints:
    """Strata for a numeric target: its quantile ranges."""
    return np.searchsorted(np.quantile(y, np.linspace(0, 1, n_slices + 1)[1:-1]), y)


def _at_random(layout: Layout, bounds: Floats, seed: int) -> Ints:
    random = np.random.default_rng(seed)
    units = np.arange(layout.n_rows) if layout.units is None else np.unique(layout.units, return_inverse=True)[1]
    sizes = np.bincount(units)
    strata = np.zeros(len(sizes), np.int64)
    if layout.strata is not None:  # a unit of several classes counts as its rarest
        _, classes, counts = np.unique(layout.strata, return_inverse=True, return_counts=True)
        np.maximum.at(strata, units, np.argsort(np.argsort(-counts, kind="stable"))[classes])
    order = random.permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]

    # A unit's place is how far along its stratum it lies, from 0 to 1. Large units fall where their middle does.
    sizes, strata, totals = sizes[order], strata[order], np.bincount(strata, sizes)
    before = np.cumsum(sizes) - sizes - (np.cumsum(totals) - totals)[strata]
    jitter = random.random(len(totals))[strata] - 0.5  # or small strata would all round the same way
    parts = np.searchsorted(bounds, (before + sizes / 2 + jitter) / totals[strata])
    parts[before == 0] = 0
    return np.asarray(parts[np.argsort(order)][units])


def _by_time(layout: Layout, bounds: Floats) -> Ints:
    """A unit lies at the time of its first row. Its rows that fall in a later part's period get no part: -1."""
    moments = starts = np.unique(np.asarray(layout.time), return_inverse=True)[1]
    if layout.units is not None:
        first = np.full(int(layout.units.max()) + 1, layout.n_rows)
        np.minimum.at(first, layout.units, moments)
        starts = first[layout.units]
    counts = np.bincount(starts, minlength=moments.max() + 1)
    parts = np.searchsorted(bounds, (np.cumsum(counts) - counts / 2) / layout.n_rows)
    parts = np.maximum.accumulate(np.where(counts > 0, parts, 0))  # a part begins when one of its units does
    return np.where(parts[moments] == parts[starts], parts[starts], -1)
