"""Trees for the absolute and quantile losses, whose gradient has a sign but no size.

The signs choose the splits; each leaf then takes the quantile of its rows' residuals (Friedman 2001).
"""

import numpy as np

from whyfit.core.arrays import Array, Floats, Records, Singles
from whyfit.core.kernel import kernel
from whyfit.core.quantiles import select_quantile
from whyfit.learners.trees.grower import Grower, TreeRules
from whyfit.learners.trees.predictor import SPLIT, Tree


def grow_quantile_tree(grower: Grower, rules: TreeRules, y: Floats, level: float, key: int) -> Tree:
    """Grow a tree and add it to the grower's raw predictions."""
    tree, space = grower.grow(0, key, add=False), grower.space
    buffers = np.empty((2, len(y)))
    residual = y - space.raw[0]
    _set_quantiles(space.leaves, space.shares, space.rows, residual, space.weight, level, buffers, tree.values)
    values = rules.learning_rate * tree.values
    if rules.directions is not None:
        splits = np.frombuffer(tree.split_bytes, SPLIT)
        values = _keep_monotonic(splits["leaf"], space.columns["direction"][splits["column"]], values)
    grower.add(values)
    return tree._replace(values=values)


@kernel
def _set_quantiles(
    leaves: Records,
    shares: Records,
    rows: Array,
    residual: Floats,
    weight: Singles,
    level: float,
    buffers: Floats,
    values: Floats,
) -> None:
    for leaf in range(len(values)):
        n_rows = 0
        for part in range(len(shares)):
            for row in rows[part, leaves[leaf].depth & 1, shares[part, leaf].start : shares[part, leaf].stop]:
                buffers[0, n_rows], buffers[1, n_rows] = residual[row], weight[row]
                n_rows += 1
        values[leaf] = select_quantile(buffers[0, :n_rows], buffers[1, :n_rows], level) if n_rows else 0.0


def _keep_monotonic(parents: Array, directions: Array, values: Floats) -> Floats:
    """Clip the values so that, at each constrained split, neither side's leaves cross the middle of the two."""
    means, middles = values.copy(), np.empty(len(parents))
    for s in reversed(range(len(parents))):
        middles[s] = means[parents[s]] = (means[parents[s]] + means[s + 1]) / 2
    lowest, highest = np.full(len(values), -np.inf), np.full(len(values), np.inf)
    for s, (left, direction) in enumerate(zip(parents, directions, strict=True)):
        lowest[s + 1], highest[s + 1] = lowest[left], highest[left]
        if direction:
            lower, upper = (left, s + 1)[::direction]
            highest[lower] = lowest[upper] = min(max(middles[s], lowest[left]), highest[left])
    return np.clip(values, lowest, highest)
