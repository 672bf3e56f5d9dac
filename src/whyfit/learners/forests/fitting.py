"""From ranked rows to one tree, or to a forest of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Matrix
from whyfit.core.elementary import random_bits
from whyfit.core.errors import InputError
from whyfit.core.kernel import kernel
from whyfit.core.lanes import WIDTH
from whyfit.learners.forests.criteria import Criterion, Sample, Targets
from whyfit.learners.forests.growth import WAITING, Rules, Workspace, grow
from whyfit.learners.forests.model import FACTS, NODE, Forest, Tree
from whyfit.learners.forests.pruning import pruned
from whyfit.learners.forests.ranks import N_RANKS, Ranks, last_within
from whyfit.learners.forests.splitting import Buckets

_MOST_SUMS = 2**22  # buckets times classes
_LARGEST_TARGET = 1e100
_MOST_ROWS = 2**30


@dataclass(frozen=True)
class Settings:
    """How to grow one tree. `min_gain` and `alpha` are in impurity, weighted by a node's share of the rows."""

    criterion: Criterion
    n_columns: int | None = None  # drawn for each split; by default all
    is_random: bool = False
    is_exact: bool = True
    max_depth: int | None = None
    max_leaves: int | None = None
    min_split_rows: int = 2
    min_rows: int = 1
    min_weight_share: float = 0.0
    min_gain: float = 0.0
    alpha: float = 0.0


@dataclass(frozen=True)
class Bag:
    """The rows of each tree: `n_draws` with replacement, by `weight`; or without `n_draws`, all, weighted."""

    weight: Floats
    n_draws: int | None = None

    def weights(self, key: int) -> Floats:
        if self.n_draws is None:
            return self.weight
        counts = np.zeros(len(self.weight))
        _draw(self._weight_before, int(self.n_draws), key ^ 0x5BD1E995, counts)
        return counts

    @cached_property
    def _weight_before(self) -> Floats:
        """As shares; empty if all rows weigh the same."""
        return np.append(0, self.weight.cumsum()[:-1] / self.weight.sum()) if np.ptp(self.weight) else np.empty(0)


@kernel
def _draw(weight_before: Floats, n_draws: int, key: int, counts: Floats) -> None:
    for draw in range(n_draws):
        share = random_bits(key, draw) / 2**32
        counts[last_within(weight_before, share) if len(weight_before) else np.uint64(share * len(counts))] += 1


class Grower:
    """Grows one tree after another in the same buffers.

    `y` has a row for each target. Classes are numbered on from one target to the next, and `n_classes` counts all.
    """

    def __init__(self, ranks: Ranks, y: Floats, n_classes: int, settings: Settings) -> None:
        self.ranks, self.settings, self.y = ranks, settings, _checked(ranks, y, n_classes, settings.criterion)
        n_rows, n_columns, n_outputs = ranks.n_rows, len(ranks.is_rounded), n_classes or len(self.y)
        n_leaves = min(n_rows, settings.max_leaves or n_rows, 2 ** min(settings.max_depth or 62, 62))
        self._tree: tuple[Array, Array, Array] = (
            np.empty(2 * n_leaves, NODE),
            np.empty(2 * n_leaves, FACTS),
            np.empty((2 * n_leaves, n_outputs)),
        )
        n_buckets = min(N_RANKS, max(2 ** (_MOST_SUMS // (n_outputs + 1)).bit_length() // 2, 8))
        totals, slot_of_class = np.empty(n_outputs + 2), np.empty(n_outputs, np.int64)
        n_if_sparse = n_rows * bool(len(ranks.entry_starts))

        def sample(size: int) -> Sample:
            shape = len(self.y), size
            return Sample(np.empty(size), np.empty(shape), np.empty(shape, np.uint32), totals, slot_of_class)

        self._space = Workspace(
            np.empty(n_rows + 1, np.uint32),
            np.empty(n_rows + 1, np.uint32),
            np.empty(n_rows + 1, np.uint16),
            np.zeros(WIDTH),
            np.empty(n_columns, np.int64),
            np.zeros((n_columns, 2), np.int64),
            np.empty(n_leaves + 2, WAITING),
            sample(n_rows),
            sample(n_if_sparse),
            np.zeros(n_if_sparse, np.uint32),
            Buckets(
                np.empty(n_rows + 1, np.uint32),
                np.empty(n_buckets * (n_outputs + 1)),
                np.empty(n_buckets, np.int64),
                np.empty(n_outputs + 1),
                np.empty(N_RANKS // 64, np.uint64),
                np.empty(N_RANKS // 64, np.int64),
            ),
        )

    def grow(self, weight: Floats, key: int) -> Tree:
        """A tree on the rows that have some weight. `key`, below 2**32, settles its random choices."""
        settings, weight = self.settings, np.require(weight, np.float64, ["C", "W"])
        if weight.shape != (self.ranks.n_rows,) or not 0 < (total := float(weight.sum())) < _LARGEST_TARGET:
            raise InputError("Each row needs a weight, and their sum must be above zero and below 1e100.")
        rules = Rules(
            int(settings.n_columns or len(self.ranks.is_rounded)),
            bool(settings.is_random),
            bool(settings.is_exact),
            int(min(settings.max_depth or _MOST_ROWS, _MOST_ROWS)),
            int(min(settings.max_leaves or 0, _MOST_ROWS)),
            int(min(settings.min_split_rows, _MOST_ROWS)),
            int(min(settings.min_rows, _MOST_ROWS)),
            settings.min_weight_share * total,
            settings.min_gain * total,
        )
        targets = Targets(get_args(Criterion).index(settings.criterion), self.y, weight)
        n_nodes = grow(self.ranks, targets, rules, key, self._space, *self._tree)
        nodes, facts, values = (array[:n_nodes].view(np.uint8).copy().view(array.dtype) for array in self._tree)
        return pruned(Tree(nodes, values, facts), settings.alpha) if settings.alpha else Tree(nodes, values, facts)


def fit_forest(
    ranks: Ranks, y: Floats, n_classes: int, settings: Settings, weights: Callable[[int], Floats], keys: Sequence[int]
) -> Forest:
    """A tree for each key, on the rows as `weights(key)` weighs them. It does not depend on the threads."""
    trees: dict[int, Tree] = {}
    waiting = enumerate(keys)

    def grow_some(_: int) -> None:
        grower = Grower(ranks, y, n_classes, settings)
        try:
            for position, key in waiting:
                trees[position] = grower.grow(weights(key), key)
        finally:
            list(waiting)  # after an error or Ctrl-C, nobody starts another tree

    threads.each(grow_some, range(min(threads.count(), len(keys))))
    return Forest(tuple(trees[position] for position in range(len(keys))), len(ranks.is_rounded), n_classes)


def tree_keys(seed: int, n_trees: int) -> list[int]:
    """More trees from the same seed begin with the same keys."""
    return [int(key) for key in np.random.PCG64(seed).random_raw(n_trees) >> 32]


def out_of_bag(forest: Forest, X: Matrix, bag: Bag, keys: Sequence[int]) -> tuple[Floats, Ints]:
    """Each row's `(n_outputs,)` mean from the trees that did not draw it, or zeros; and how many those are."""
    sums, counts = np.zeros((X.shape[0], forest.n_outputs)), np.zeros(X.shape[0], np.int64)
    for tree, key in zip(forest.trees, keys, strict=True):
        rows = np.flatnonzero(bag.weights(key) == 0)
        sums[rows] += tree.values[Forest((tree,), forest.n_columns, forest.n_classes).leaves(X[rows])[0]]
        counts[rows] += 1
    return sums / np.maximum(counts, 1)[:, None], counts


def _checked(ranks: Ranks, y: Floats, n_classes: int, criterion: Criterion) -> Floats:
    y = np.require(np.atleast_2d(y), np.float64, ["C", "W"])
    if y.shape[1] != ranks.n_rows or ranks.n_rows > _MOST_ROWS or bool(n_classes) != (criterion in ("gini", "entropy")):
        raise InputError(f"Trees take up to {_MOST_ROWS:,} rows, each with a target that suits the criterion.")
    least, greatest = y.min(), y.max()
    if not (0 <= least <= greatest < n_classes if n_classes else max(-least, greatest) < _LARGEST_TARGET):
        raise InputError("The target has values too large to square. Correct them, or use larger units.")
    if criterion == "poisson" and (least < 0 or not y.any(axis=1).all()):
        raise InputError("criterion='poisson' models counts, but y has negative values or is all zeros.")
    return y
