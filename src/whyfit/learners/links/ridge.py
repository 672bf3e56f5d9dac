"""Links that rank: each popular item is regressed on the others (as in EASE), and a random walk links the rest."""

from functools import partial

import numpy as np

from whyfit.core import blas, threads
from whyfit.core.arrays import Floats, Ints, Singles
from whyfit.core.errors import InputError, check_whole
from whyfit.core.kernel import kernel
from whyfit.learners.links.counting import Company, Tally, keep_strongest, meet, strongest, tally_company
from whyfit.learners.lists import Lists, Members

_RIDGE, _OWN_RIDGE = 200.0, 0.75  # in users of average weight; and as a share of the item's own users
_WALK, _WALK_PRIOR = 2.0, 40.0  # pruning drops about half of a walk's weight; in users
_LEAST_USERS, _MOST_POPULAR = 5, 16_000
_FEW_ITEMS = 20_000
_ROWS_AT_ONCE = 64


def fit_links(lists: Lists, penalty: float = 1.0, n_links: int | None = None, n_popular: int = 4000) -> Lists:
    """Weights whose sum over a user's items predicts whether the user has another. The lists' values play no part.

    Among the `n_popular` commonest items they are a ridge regression's. A user weighs `1 / sqrt(size of the list)`,
    and an item's weights cost `penalty * (200 * mean weight of a pair + 0.75 * weight of its users)` times their
    squares. Any other link is `2 * sum(1 / size of each list with both) / (users of the first + 40 * penalty)`.

    Each item keeps the `n_links` of largest size: by default 200, or 100 if there are over 20,000 items.
    """
    if not 1e-3 <= penalty <= 1e6:
        raise InputError(f"penalty must be from 0.001 to 1,000,000, not {penalty!r}. Its default is 1.")
    check_whole("n_popular", n_popular, 0)
    if n_popular > _MOST_POPULAR:
        raise InputError(f"n_popular may be {_MOST_POPULAR:,} at most: memory grows with its square.")
    if n_links is None:
        n_links = 200 if lists.n_members <= _FEW_ITEMS else 100
    counts = np.bincount(lists.members, minlength=lists.n_members)
    popular = np.argsort(-counts, kind="stable")[: min(n_popular, np.count_nonzero(counts >= _LEAST_USERS))]
    ranks = np.full(lists.n_members, -1, np.int32)
    ranks[popular] = np.arange(len(popular))
    weights = _regress(_among(lists, ranks, len(popular)), penalty) if len(popular) else np.empty((0, 0), np.float32)
    shares = _WALK / (counts + _WALK_PRIOR * penalty)
    fill = partial(_fill, Company.of(lists, damping=1), shares, popular, ranks, weights)
    return strongest(lists.n_members, n_links, fill)


def _among(lists: Lists, ranks: Members, n_popular: int) -> Lists:
    members = ranks[lists.members]
    kept = np.flatnonzero(members >= 0)
    return Lists(np.searchsorted(kept, lists.starts), members[kept], lists.values[kept], n_popular)


def _regress(lists: Lists, penalty: float) -> Singles:
    """Column `j` predicts item `j` from the others. One inverse gives all columns; the diagonal means nothing."""
    from scipy.linalg import lapack

    n_items, company = lists.n_members, Company.of(lists, damping=0.5)
    gram = np.zeros((n_items, n_items), np.float32)
    threads.each(partial(_fill_gram, company, gram), range(0, n_items, _ROWS_AT_ONCE))
    own = gram.diagonal().astype(np.float64)
    np.fill_diagonal(gram, own + penalty * (_RIDGE * own.sum() / len(lists.members) + _OWN_RIDGE * own))
    with blas.one_thread():  # on several, the rounding depends on their number, and busy cores stall them all
        factor, failure = lapack.spotrf(gram.T, overwrite_a=True)
        if failure:
            raise InputError(f"Some items are too alike for a penalty of {penalty:g}. Raise it.")
        inverse: Singles = np.ascontiguousarray(lapack.spotri(factor, overwrite_c=True)[0].T)
    diagonal = inverse.diagonal().copy()
    for first in range(0, n_items, _ROWS_AT_ONCE):  # LAPACK leaves zeros above the diagonal
        rows = slice(first, first + _ROWS_AT_ONCE)
        inverse[rows, first:] += inverse[first:, rows].T
    inverse /= -diagonal
    return inverse


@kernel
def _fill_gram(company: Company, gram: Singles, first: int) -> None:
    """Add the weight of the lists that two items share, for a block of rows."""
    for item in range(first, min(first + _ROWS_AT_ONCE, len(gram))):
        row = gram[item]
        for user in company.users[company.item_starts[item] : company.item_starts[item + 1]]:
            weight = company.weights[user]
            for other in company.items[company.starts[user] : company.starts[user + 1]]:
                row[np.uint32(other)] += weight


@kernel
def _fill(
    company: Company,
    shares: Floats,
    popular: Ints,
    ranks: Members,
    weights: Singles,
    tally: Tally,
    first: int,
    members: Members,
    values: Singles,
) -> None:
    for row in range(len(members)):
        item = first + row
        n_met, regressed = tally_company(company, item, tally), popular[: len(popular) * (ranks[item] >= 0)]
        for other in regressed:
            n_met = meet(tally, n_met, other, 1.0)
        for other in tally.met[:n_met]:
            tally.sums[other] *= shares[item]
        for rank, other in enumerate(regressed):
            tally.sums[other] = weights[ranks[item], rank]
        keep_strongest(tally, n_met, item, members[row], values[row])
