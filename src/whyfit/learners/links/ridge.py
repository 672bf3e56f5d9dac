"""Links that rank: each popular item is regressed on the others (EASE, Steck 2019), and a random walk links the rest."""

from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints, Singles
from whyfit.core.errors import InputError, check_whole
from whyfit.core.kernel import kernel
from whyfit.learners.links.counting import Company, Tally, fill_gram, keep_strongest, meet, strongest, tally_company
from whyfit.learners.lists import Lists, Members

K = dict(damping=0.5, base=200.0, drop=0.75, tail=1.0, beta=0.0, wd=1.0, prior=10.0)


def fit_links(lists: Lists, penalty: float = 1.0, n_links: int = 100, n_popular: int = 3000) -> Lists:
    """Weights whose sum over a user's items predicts whether the user has another."""
    if not 0 < penalty < np.inf:
        raise InputError(f"penalty must be a number above 0, not {penalty!r}.")
    check_whole("n_popular", n_popular, 0)
    counts = np.bincount(lists.members, minlength=lists.n_members)
    popular = np.argsort(-counts, kind="stable")[: min(n_popular, np.count_nonzero(counts))]
    ranks = np.full(lists.n_members, -1, np.int32)
    ranks[popular] = np.arange(len(popular))
    weights = _regress(_among(lists, ranks, len(popular)), penalty)
    leaving, arriving = K["tail"] * counts ** K["beta"] / (counts + K["prior"] * penalty), np.maximum(counts, 1.0) ** -K["beta"]
    fill = partial(_fill, Company.of(lists, K["wd"]), leaving, arriving, popular, ranks, weights)
    return strongest(lists.n_members, n_links, fill)


def _among(lists: Lists, ranks: Members, n_popular: int) -> Lists:
    members = ranks[lists.members]
    kept = np.flatnonzero(members >= 0)
    return Lists(np.searchsorted(kept, lists.starts), members[kept], lists.values[kept], n_popular)


def _regress(lists: Lists, penalty: float) -> Singles:
    from scipy.linalg import lapack

    n_items = lists.n_members
    gram = np.zeros((n_items, n_items), np.float32)
    if not n_items:
        return gram
    company = Company.of(lists, K["damping"])
    threads.each(lambda first: fill_gram(company, gram, first, min(first + 64, n_items)), range(0, n_items, 64))
    own = gram.diagonal().copy()
    np.fill_diagonal(gram, own + penalty * (K["base"] * own.sum() / len(lists.members) + K["drop"] * own))
    factor, _ = lapack.spotrf(gram.T, overwrite_a=True)
    inverse, _ = lapack.spotri(factor, overwrite_c=True)
    diagonal = inverse.diagonal().copy()
    inverse += inverse.T
    inverse /= -diagonal
    return np.ascontiguousarray(inverse)


@kernel
def _fill(
    company: Company,
    leaving: Floats,
    arriving: Floats,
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
        n_met = tally_company(company, item, tally)
        regressed = popular[: len(popular) * (ranks[item] >= 0)]
        for other in regressed:
            n_met = meet(tally, n_met, other, np.float32(1))
        for other in tally.met[:n_met]:
            tally.sums[other] *= leaving[item] * arriving[other]
        for rank, other in enumerate(regressed):
            tally.sums[other] = weights[ranks[item], rank]
        keep_strongest(tally, n_met, item, members[row], values[row])
