"""Symmetric trees: all leaves of a level share one split, which makes a tree too plain to overfit by much."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Bytes, Floats, Ints, Records, Singles, aligned
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import kernel, spliced
from whyfit.core.lanes import WIDTH, filled, load, store, total
from whyfit.learners.trees.binning import N_BINS, Binned
from whyfit.learners.trees.grower import Objective, TreeRules
from whyfit.learners.trees.predictor import SPLIT, Tree

MAX_DEPTH = 7


class _Space(NamedTuple):
    bins: Bytes
    n_bins: Ints
    weight: Singles
    gradient: Singles  # these two weighted, and zero for rows that the tree has not drawn
    curvature: Singles
    leaves: Bytes
    sums: Singles  # for each bin, each leaf's gradient and then each leaf's curvature
    splits: Records
    values: Floats
    sizes: Ints


class SymmetricGrower:
    """As `Grower`, on one thread. Categories count as ordered, and missing values go left.

    `column_share` is drawn for each level; `min_rows` and the L1 penalty do not apply.
    """

    def __init__(self, table: Binned, rules: TreeRules, objective: Objective) -> None:
        self._rules, self._objective, n_leaves = rules, objective, 2 ** min(rules.max_depth or MAX_DEPTH, MAX_DEPTH)
        self._space = _Space(
            table.columns,
            table.bins.n_bins,
            objective.weight,
            np.empty(table.n_rows, np.float32),
            np.empty(table.n_rows, np.float32),
            np.empty(table.n_rows, np.uint8),
            aligned(np.float32, N_BINS * 2 * max(n_leaves, WIDTH)),
            np.zeros(n_leaves - 1, SPLIT),
            np.empty(n_leaves),
            np.empty(n_leaves, np.int64),
        )
        self._space.sums[:] = 0

    def grow(self, output: int, key: int) -> Tree:
        rules, (gradient, curvature, _, raw) = self._rules, self._objective
        settings = (
            rules.learning_rate,
            rules.max_step,
            max(rules.l2_strength, 1e-3),
            rules.row_share,
            rules.column_share,
        )
        n_splits = _grow(
            self._space, gradient[output], curvature[output], raw[output], tuple(map(float, settings)), key
        )
        sizes = self._space.sizes[: n_splits + 1].astype(np.uint32)
        return Tree(self._space.splits[:n_splits].tobytes(), self._space.values[: n_splits + 1].copy(), sizes)

    def rest(self) -> None:
        """It holds no threads."""


@kernel
def _grow(
    space: _Space, gradient: Singles, curvature: Singles, raw: Floats, settings: tuple[float, ...], key: int
) -> int:
    rate, max_step, l2, row_share, column_share = settings
    leaves, n_leaves, n_columns = space.leaves, 1, len(space.n_bins)
    for row in range(len(leaves)):
        weight = space.weight[row] * np.float32(random_bits(key, row) < row_share * 2**32)
        space.gradient[row], space.curvature[row], leaves[row] = weight * gradient[row], weight * curvature[row], 0

    while n_leaves < len(space.values):
        best, best_column, best_bin = -1.0, -1, 0
        for column in range(n_columns):
            is_drawn = random_bits(~key, n_leaves * n_columns + column) < column_share * 2**32
            if space.n_bins[column] > 1 and (is_drawn or (column == n_columns - 1 and best_column < 0)):
                score, bin_ = _best_cut(space, column, n_leaves, l2)
                if score > best:
                    best, best_column, best_bin = score, column, bin_
        if best_column < 0:
            break
        for leaf in range(n_leaves):
            split = space.splits[n_leaves - 1 + leaf]
            split.column, split.leaf, split.following[0], split.following[1] = best_column, leaf, 0, 0
            for word in range(4):
                n_left = best_bin + 1 - 64 * word
                split.goes_right[word] = ~np.uint64(0) << np.uint64(max(n_left, 0)) if n_left < 64 else np.uint64(0)
            if n_leaves > 1:
                space.splits[n_leaves // 2 - 1 + leaf % (n_leaves // 2)].following[2 * leaf // n_leaves] = (
                    n_leaves - 1 + leaf
                )
        bins = space.bins[best_column]
        for row in range(len(leaves)):
            leaves[row] |= np.uint8(n_leaves) if bins[row] > np.uint8(best_bin) else np.uint8(0)
        n_leaves *= 2

    sums = space.sums
    for row in range(len(leaves)):
        sums[2 * leaves[row]] += space.gradient[row]
        sums[2 * leaves[row] + 1] += space.curvature[row]
    for leaf in range(n_leaves):
        space.values[leaf] = rate * min(max(-sums[2 * leaf] / (sums[2 * leaf + 1] + l2), -max_step), max_step)
        sums[2 * leaf] = sums[2 * leaf + 1] = space.sizes[leaf] = 0
    for row in range(len(leaves)):
        raw[row] += space.values[leaves[row]]
        space.sizes[leaves[row]] += space.weight[row] > 0
    return n_leaves - 1


@spliced
def _best_cut(space: _Space, column: int, n_leaves: int, l2: float) -> tuple[float, int]:
    """The best sum, over all children, of `gradient**2 / (curvature + l2)`, and the last bin on the left for it."""
    sums, bins, n_bins, width = space.sums, space.bins[column], space.n_bins[column], max(n_leaves, WIDTH)
    for row in range(len(bins)):
        place = np.uint64(bins[row]) * np.uint64(2 * width) + np.uint64(space.leaves[row])
        sums[place] += space.gradient[row]
        sums[place + np.uint64(width)] += space.curvature[row]
    for cell in range(2 * width, 2 * width * n_bins, WIDTH):
        store(sums, cell, load(sums, cell) + load(sums, cell - 2 * width))

    best, best_bin, last = -1.0, 0, 2 * width * (n_bins - 1)
    for bin_ in range(n_bins - 1):
        scores = filled(sums, 0.0)
        for leaf in range(0, width, WIDTH):
            left, left_bend = load(sums, 2 * width * bin_ + leaf), load(sums, 2 * width * bin_ + width + leaf)
            right, right_bend = load(sums, last + leaf) - left, load(sums, last + width + leaf) - left_bend
            scores = scores + left * left / (left_bend + l2) + right * right / (right_bend + l2)
        score = total(scores)
        best, best_bin = max(best, score), bin_ if score > best else best_bin
    for cell in range(0, 2 * width * n_bins, WIDTH):
        store(sums, cell, filled(sums, 0.0))
    return best, best_bin
