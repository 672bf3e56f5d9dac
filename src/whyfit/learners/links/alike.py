"""Items that the same users have."""

from functools import partial

import numpy as np

from whyfit.core.arrays import Floats, Singles
from whyfit.core.errors import InputError
from whyfit.core.kernel import kernel
from whyfit.learners.links.counting import Company, Tally, keep_strongest, strongest, tally_company
from whyfit.learners.lists import Lists, Members


def fit_alike(lists: Lists, shrinkage: float = 10.0, n_links: int = 100) -> Lists:
    """Each item's nearest by `users of both / (sqrt(users of one * users of the other) + shrinkage)`.

    >>> fit_alike(Lists.of(np.array([0, 0]), np.array([0, 1]), np.ones(2), 1, 2), shrinkage=1)[0]
    (array([1], dtype=int32), array([0.5], dtype=float32))
    """
    if not 0 <= shrinkage < np.inf:
        raise InputError(f"shrinkage must be a number from 0 up, not {shrinkage!r}.")
    company = Company.of(lists)
    lengths = np.sqrt(np.diff(company.item_starts))
    return strongest(lists.n_members, n_links, partial(_fill, company, lengths, float(shrinkage)))


@kernel
def _fill(
    company: Company, lengths: Floats, shrinkage: float, tally: Tally, first: int, members: Members, values: Singles
) -> None:
    for row in range(len(members)):
        n_met = tally_company(company, first + row, tally)
        for other in tally.met[:n_met]:
            tally.sums[other] /= lengths[first + row] * lengths[other] + shrinkage
        keep_strongest(tally, n_met, first + row, members[row], values[row])
