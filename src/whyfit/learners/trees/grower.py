"""The Python side of growing trees: it owns the buffers and the threads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Singles
from whyfit.core.team import Team
from whyfit.learners.trees import growth
from whyfit.learners.trees.binning import MIN_CATEGORY_ROWS, Binned
from whyfit.learners.trees.histogram import AHEAD, TALLY_SIZE
from whyfit.learners.trees.packing import BLOCK, count_bits
from whyfit.learners.trees.predictor import SPLIT, Tree
from whyfit.learners.trees.workspace import COLUMN, LEAF, PLAN, SHARE, Workspace

_STRIPES = 8  # for each part; with one, a sorted table would leave whole leaves to one thread


@dataclass(frozen=True)
class TreeRules:
    """How large a tree may grow, and how its leaves are valued."""

    learning_rate: float = 0.1
    max_step: float = np.inf  # bounds a leaf's value, before the learning rate
    max_leaves: int | None = 31
    max_depth: int | None = None
    min_rows: int = 20
    l1_strength: float = 0.0
    l2_strength: float = 0.0
    row_share: float = 1.0
    column_share: float = 1.0
    directions: tuple[int, ...] | None = None  # a monotonic constraint per column: -1, 0 or 1
    is_random: bool = False  # a number gets one random threshold in each leaf
    is_symmetric: bool = False  # see `symmetric`


class Objective(NamedTuple):
    """The arrays that a grower shares with its caller, who refills the first two before each tree."""

    gradient: Singles  # (n_outputs, n_rows)
    curvature: Singles  # (n_outputs, n_rows), not negative
    weight: Singles  # (n_rows,); a row with none takes no part in growing
    raw: Floats  # (n_outputs, n_rows): the sum of the trees so far, for every row


def useful_threads(table: Binned) -> int:
    """How many threads one tree can keep busy: a part of a step must outlast the exchange of its results."""
    return max(1, int(table.bins.n_bins.sum() + table.words.size / 2) // 1_500)


class Grower:
    """Grows one tree after another on the same table. `rest()` must follow the last."""

    def __init__(self, table: Binned, rules: TreeRules, objective: Objective, n_parts: int) -> None:
        n_rows, n_bins = table.n_rows, table.bins.n_bins
        min_rows = min(rules.min_rows, n_rows)
        max_depth = min(rules.max_depth or n_rows, n_rows)
        max_leaves = max(2, min(rules.max_leaves or n_rows, n_rows // min_rows, 2 ** min(max_depth, 32)))
        widths = (n_bins + 7) & -8

        columns = np.zeros(len(n_bins), COLUMN)
        columns["stop"], columns["n_bins"] = np.cumsum(widths), n_bins
        columns["start"], columns["is_category"] = columns["stop"] - widths, table.bins.is_category
        columns["direction"][: table.bins.n_columns] = rules.directions or 0
        columns["is_overflow"][table.bins.n_columns :] = True

        plan = np.zeros(1, PLAN)
        plan["n_parts"], plan["max_depth"], plan["min_rows"] = n_parts, max_depth, min_rows
        plan["count_bits"] = min(count_bits(n_rows, max(min_rows, MIN_CATEGORY_ROWS)), 31)
        plan["count_mask"] = (1 << plan["count_bits"]) - 1
        plan["many_rows"] = 500 + widths.sum() // 2 if n_parts > 1 else n_rows + 1
        plan["learning_rate"], plan["max_step"] = rules.learning_rate, rules.max_step
        plan["l1_strength"], plan["l2_strength"] = rules.l1_strength, rules.l2_strength
        plan["min_category_rows"] = min(min_rows, MIN_CATEGORY_ROWS)
        plan["row_limit"] = int(rules.row_share * (2**32 - 1))
        plan["is_random"] = rules.is_random
        plan["is_constrained"] = rules.l1_strength > 0 or any(rules.directions or ())

        n_blocks = -(-n_rows // BLOCK)
        plan["stripe"] = stripe = -(-n_blocks // (_STRIPES * n_parts))
        self.team = Team(n_parts)
        self.space = Workspace(
            plan,
            self.team.mailboxes,
            columns,
            table.columns,
            table.words,
            table.word_starts,
            *objective,
            sizes=np.zeros((n_blocks, 3)),
            packed=np.empty(n_rows, np.int64),
            rows=np.zeros((n_parts, 2, -(-n_blocks // (stripe * n_parts)) * stripe * BLOCK + AHEAD), np.uint32),
            tallies=_aligned_zeros(n_parts, TALLY_SIZE),
            histograms=_aligned_zeros(n_parts + max_leaves, int(widths.sum())),
            leaves=np.zeros(max_leaves, LEAF),
            shares=np.zeros((n_parts, max_leaves), SHARE),
            splits=np.zeros(max_leaves - 1, SPLIT),
            values=np.zeros(max_leaves),
        )
        self._costs = np.where(n_bins > 2, widths + 64, 64)
        self._bins = table.bins
        self._n_sampled = max(1, round(rules.column_share * table.bins.n_columns))
        self._deal(np.arange(len(columns)))

    def grow(self, output: int, key: int, add: bool = True) -> Tree:
        """A new tree, whose random choices follow from `key`; by default it is also added to `raw`."""
        if self._n_sampled < self._bins.n_columns:
            ranks = np.random.default_rng(key).permutation(self._bins.n_columns)
            self._deal(np.flatnonzero(ranks[self._bins.source] < self._n_sampled))
        self.team.summon(self._assist)
        n_splits = growth.run(self.space, growth.GROW | growth.ADD * add, 0, output, key)
        sizes = self.space.leaves["n_rows"][: n_splits + 1].astype(np.uint32)
        return Tree(self.space.splits[:n_splits].tobytes(), self.space.values[: n_splits + 1].copy(), sizes)

    def add(self, values: Floats) -> None:
        """Add the last tree to `raw`, with these values in its leaves."""
        self.space.values[: len(values)] = values
        growth.run(self.space, growth.ADD, 0, 0, 0)

    def rest(self) -> None:
        """Give its threads back to the pool."""
        self.team.dismiss()

    def _assist(self, part: int) -> None:
        growth.run(self.space, growth.ASSIST, part, 0, 0)

    def _deal(self, used: Ints) -> None:
        """Give each part a run of the used columns, of about equal cost."""
        costs, parts = self._costs[used], self.space.columns["part"]
        parts[:] = -1
        parts[used] = (np.cumsum(costs) - costs / 2) * self.team.n_parts // costs.sum()


def _aligned_zeros(n_rows: int, width: int) -> Ints:
    """An array that begins on a cache line."""
    room = np.zeros(n_rows * width + 8, np.int64)
    start = -room.ctypes.data // 8 % 8
    return room[start : start + n_rows * width].reshape(n_rows, width)
