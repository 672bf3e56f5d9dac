"""The scores that a history gets from links."""

import numpy as np

from whyfit.core.arrays import Array, Ints, Singles, require
from whyfit.core.kernel import kernel
from whyfit.learners.lists import Lists, Members


def add_scores(links: Lists, items: Array, weights: Array, out: Singles) -> None:
    """Add each of the items' links, times its weight, to the `(n_items,)` scores in `out`.

    >>> out = np.zeros(2, np.float32)
    >>> add_scores(Lists.of(np.array([0]), np.array([1]), np.array([3.0]), 2, 2), np.array([0]), np.array([2.0]), out)
    >>> out
    array([0., 6.], dtype=float32)
    """
    require(out, np.float32, links.n_members)
    items, weights = np.ascontiguousarray(items, np.int32), np.ascontiguousarray(weights, np.float32)
    if len(items) != len(weights) or not _add(links.starts, links.members, links.values, items, weights, out):
        raise ValueError(f"A history needs items from 0 to below {links.n_owners}, and a weight for each.")


@kernel
def _add(starts: Ints, members: Members, values: Singles, items: Members, weights: Singles, out: Singles) -> bool:
    for item in items:
        if not 0 <= item < len(starts) - 1:
            return False
    for place, item in enumerate(items):
        weight = weights[place]
        for link in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
            out[np.uint32(members[link])] += weight * values[link]
    return True
