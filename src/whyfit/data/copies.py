"""Copies of a row, which a split must keep on one side: a model that has seen a test row scores too well."""

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints

_FEWEST_IN_PATTERN = 10
_FREQUENT = 0.1  # of the table: half a fold
_VARIED = 0.05  # of the target's variance
_BY_CHANCE = 0.1  # of a row's count


def units_of(features: pl.DataFrame, y: Floats, groups: Ints | None = None) -> Ints:
    """A number for each set of rows that must stay together: the copies of a row, joined with their groups.

    A row that is there more than ten times may instead be a *pattern*, which new data will have as well. Its
    rows go their own ways, since a part that got all or none of them would be unlike the others. That is so if
    it is over a tenth of the table, if its targets vary, or if its values are common enough to meet by chance.
    Rows that are equal by chance can also chain most groups into one; each group is then a unit by itself.

    >>> units_of(pl.DataFrame({"a": [5, 7, 5]}), np.zeros(3)).tolist()
    [0, 1, 0]
    """
    n_rows = len(features)
    _, firsts, copies, counts = np.unique(
        features.hash_rows().to_numpy(), return_index=True, return_inverse=True, return_counts=True
    )
    is_pattern = counts > _FEWEST_IN_PATTERN
    if is_pattern.any():
        expected = np.full(np.count_nonzero(is_pattern), float(n_rows))
        for column in features:
            frequencies = column.to_frame("value").select(pl.len().over("value")).to_series().to_numpy()
            expected *= frequencies[firsts[is_pattern]] / n_rows
        deviations = y - (np.bincount(copies, y) / counts)[copies]
        differs = np.bincount(copies, deviations**2) > _VARIED * y.var() * counts
        is_pattern[is_pattern] = (
            differs[is_pattern]
            | (counts[is_pattern] > _FREQUENT * n_rows)
            | (expected > _BY_CHANCE * counts[is_pattern])
        )
    units = np.where(is_pattern[copies], np.arange(n_rows), firsts[copies])  # by position: hashes vary by version
    if groups is None:
        return units
    joined = _joined(units, groups)
    return joined if np.bincount(joined).max() <= max(_FREQUENT * n_rows, 3 * np.bincount(groups).max()) else groups


def _joined(units: Ints, groups: Ints) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(units) + int(groups.max()) + 1
    links = coo_array((np.ones(len(units), bool), (units, len(units) + groups)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][units], np.int64)
