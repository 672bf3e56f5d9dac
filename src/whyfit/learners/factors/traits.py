"""What the choice of pairs says about users and items, whatever the values: the columns that priors regress on.

People rate what they expect to like, so the leading singular vectors of who rated what, and the number rated,
place a user or an item before any rating does. They are the idea of SVD++ at the cost of a few passes.
"""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Singles
from whyfit.learners.factors import solver, tables
from whyfit.learners.lists import Lists

N_DIRECTIONS = 31
_N_PASSES = 3


@dataclass(frozen=True)
class Traits:
    """`columns = (raw - centre) @ whitening`. Raw are `sum(loadings[members]) / sqrt(count)`, then `log(count)`."""

    columns: Singles  # (n_owners, 32): uncorrelated, of mean 0 and variance 1 or 0, among owners that have pairs
    loadings: Singles  # (n_members, 32)
    centre: Floats
    whitening: Floats

    def in_members(self, slopes: Floats) -> tuple[Singles, Floats]:
        """`columns @ slopes` as a row for each member, and a constant with a slope on the log of the count."""
        raw = self.whitening @ slopes
        return self.loadings @ raw.astype(np.float32), np.stack([-self.centre @ raw, raw[N_DIRECTIONS]])


def traits_of(lists: Lists, rng: np.random.Generator) -> tuple[Traits, Traits]:
    """Of the users and of the items, by subspace iteration."""
    sides, found = (lists, lists.transposed), {}
    columns = tables.padded(rng.standard_normal((lists.n_members, N_DIRECTIONS), np.float32))
    for side in [0, 1] * _N_PASSES:
        counts, loadings = np.maximum(sides[side].sizes, 1), columns
        raw = solver.summed(sides[side], loadings, counts**-0.5)
        columns = tables.times(raw.copy(), _whitening(tables.cross(raw, raw))[:, :N_DIRECTIONS])
        found[side] = sides[side], raw, loadings
    return _standardised(*found[0]), _standardised(*found[1])


def _standardised(lists: Lists, raw: Singles, loadings: Singles) -> Traits:
    has_pairs = lists.sizes > 0
    raw[:, N_DIRECTIONS] = np.log(np.maximum(lists.sizes, 1))
    centre = raw.sum(axis=0, dtype=np.float64) / has_pairs.sum()
    sizes = np.sqrt(np.diag(tables.cross(raw, raw)) / has_pairs.sum()) + 1e-20
    raw -= centre.astype(np.float32)
    raw[~has_pairs] = 0
    whitening = _whitening(tables.cross(raw, raw) / has_pairs.sum() / np.outer(sizes, sizes), 1e-4) / sizes[:, None]
    return Traits(tables.times(raw, whitening), loadings, centre, whitening)


def _whitening(moments: Floats, least: float = 0.0) -> Floats:
    """The strongest direction comes first, and those that are mere rounding become zero."""
    spread, basis = np.linalg.eigh(moments)
    is_real = spread > max(least, 1e-6 * spread[-1])
    return np.asarray(basis * is_real / np.sqrt(np.where(is_real, spread, 1)))[:, ::-1]
