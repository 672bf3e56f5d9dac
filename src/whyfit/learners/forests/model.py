"""Fitted trees, and their mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Matrix, Records, require
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import kernel
from whyfit.core.products import Rows

NODE = np.dtype(
    [
        ("threshold", np.float64),  # greater values go right
        ("column", np.uint32),  # twice the column, plus 1 if missing values go right
        ("left", np.uint32),  # the right child follows it; 0 in a leaf
    ]
)
FACTS = np.dtype([("n_rows", np.int64), ("weight", np.float64), ("impurity", np.float64)])
BARE_FACTS = np.dtype([("weight", np.float32)])  # all that SHAP values need

_FEW_ROWS, _ROOT = 4, np.zeros(1, np.int64)
_BLOCK = 256  # rows that step down together
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root, and children come after their parent."""

    nodes: Records
    values: Floats  # (n_nodes, n_outputs): each class's share, or each target's mean
    facts: Records  # of the training rows in each node

    def __post_init__(self) -> None:
        require(self.nodes, NODE, None)
        require(self.values, np.float64, len(self.nodes), None)
        require(self.facts, FACTS if self.facts.dtype == FACTS else BARE_FACTS, len(self.nodes))
        vars(self)["_width"] = _width(self.nodes, self.values.ravel())
        if not self.width:
            raise ValueError("a tree is not well formed")

    @property
    def width(self) -> int:
        """The columns that a row needs."""
        return int(vars(self)["_width"])

    @property
    def splits(self) -> Ints:
        return np.flatnonzero(self.nodes["left"])

    def gains(self) -> Floats:
        """The fall in impurity at each of `splits`, weighted by its share of the training rows."""
        cost, splits = self.facts["weight"] / self.facts["weight"][0] * self.facts["impurity"], self.splits
        left = self.nodes["left"][splits]
        return np.asarray(np.maximum(cost[splits] - cost[left] - cost[left + 1], 0))

    def importances(self, n_columns: int) -> Floats:
        """Each column's share of the gains."""
        gains = np.bincount(self.nodes["column"][self.splits] >> 1, self.gains(), n_columns)
        return np.asarray(gains / (gains.sum() or 1.0))

    def bare(self) -> "Tree":
        """Only its leaves' values and weights, the latter scaled by a power of two."""
        is_leaf, weights = self.nodes["left"] == 0, self.facts["weight"]
        weights = np.ldexp(weights * is_leaf, -np.frexp(weights.max())[1]).astype(np.float32)
        return Tree(self.nodes, self.values * is_leaf[:, None], weights.view(BARE_FACTS))

    def depth(self) -> int:
        depth, level = 0, self.nodes["left"][:1]
        while len(level := level[level > 0]):
            depth, level = depth + 1, self.nodes["left"][np.concatenate([level, level + 1])]
        return depth


@dataclass(frozen=True)
class Forest:
    """One tree or many, which predict the mean of their values."""

    trees: tuple[Tree, ...]
    n_columns: int
    n_classes: int  # of all targets together

    def __post_init__(self) -> None:
        if not self.trees or self.n_classes not in (0, self.n_outputs):
            raise ValueError("the forest has no trees, or not a value for each class")
        if any(tree.width > self.n_columns or tree.values.shape[1] != self.n_outputs for tree in self.trees):
            raise ValueError("the forest's trees do not fit together")

    @property
    def n_outputs(self) -> int:
        return int(self.trees[0].values.shape[-1])

    def predict(self, X: Matrix) -> Floats:
        """`(n_rows,)` numbers or `(n_rows, n_classes)` probabilities; or more columns, for several targets."""
        sums = np.zeros((X.shape[0], self.n_outputs))
        self._descend(X, sums, np.empty((len(self.trees), 0), np.int64))
        sums /= len(self.trees)
        return sums if self.n_classes or self.n_outputs > 1 else sums[:, 0]

    def leaves(self, X: Matrix) -> Ints:
        """`(n_trees, n_rows)`: the node in which each row ends."""
        leaves = np.empty((len(self.trees), X.shape[0]), np.int64)
        self._descend(X, np.empty((0, self.n_outputs)), leaves)
        return leaves

    def bare(self) -> "Forest":
        """The same predictions and SHAP values from a smaller file."""
        return replace(self, trees=tuple(tree.bare() for tree in self.trees))

    def _descend(self, X: Matrix, sums: Floats, leaves: Ints) -> None:
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"X has shape {X.shape}, but the model takes {self.n_columns} columns.")

        if 0 < len(sums) <= _FEW_ROWS < len(self.trees):  # a call for each tree would take longer than the walks
            for rows, block in _dense_blocks(X, 0, len(sums)):
                _walk(*self._joined, block, sums[rows], leaves[0])
            return

        def work(start: int, stop: int) -> None:
            for rows, block in _dense_blocks(X, start, stop):
                own_sums = sums[rows]
                for tree, own_leaves in zip(self.trees, leaves, strict=True):
                    _walk(tree.nodes, tree.values, _ROOT, block, own_sums, own_leaves[rows])

        threads.for_blocks(work, X.shape[0], 12 * len(self.trees) * (X.shape[0] > 1000))

    @cached_property
    def _joined(self) -> tuple[Records, Floats, Ints]:
        nodes, values = zip(*((tree.nodes, tree.values) for tree in self.trees), strict=True)
        return np.concatenate(nodes), np.concatenate(values), np.cumsum([0, *map(len, nodes[:-1])])


def _dense_blocks(X: Matrix, start: int, stop: int) -> Iterator[tuple[slice, Floats]]:
    """Sparse rows are written into zeros, and wiped after use."""
    size = _CELLS_AT_ONCE // X.shape[1] + 1
    zeros = np.zeros((0 if isinstance(X, np.ndarray) else min(size, stop - start), X.shape[1]))
    for first in range(start, stop, size):
        rows = slice(first, min(first + size, stop))
        if isinstance(X, np.ndarray):
            yield rows, np.require(X[rows], np.float64, ["C", "W", "A"])
            continue
        values, columns, starts = Rows.of(X, np.float64, rows)
        cells = X.shape[1] * np.arange(len(starts) - 1).repeat(np.diff(starts)) + columns
        np.add.at(zeros.ravel(), cells, values)
        yield rows, zeros[: len(starts) - 1]
        zeros.ravel()[cells] = 0


@kernel
def _width(nodes: Records, values: Floats) -> int:
    """0 if a walk could go out of bounds or in circles, or end in a value that is no number."""
    is_sound, width = len(nodes) > 0 and len(values) > 0, 0
    for i in range(len(nodes)):
        left, width = np.int64(nodes[i].left), max(width, 1 + (nodes[i].column >> 1))
        is_sound &= (left == 0) | (left > i) & (left + 1 < len(nodes))
    for i in range(len(values)):
        is_sound &= abs(values[i]) < np.inf
    return width * is_sound


@kernel
def _walk(all_nodes: Records, all_values: Floats, roots: Ints, X: Array, sums: Floats, leaves: Ints) -> None:
    """For the tree at each root, add each row's leaf's values to `sums` and note it in `leaves`; either may be empty.

    A block of rows goes down one level at a time, so that no step waits for the one before.
    """
    places, moving = stack_array(_BLOCK, np.uint32), stack_array(_BLOCK, np.uint32)
    for turn in range(len(roots) * ((len(X) + _BLOCK - 1) // _BLOCK)):
        first, root = turn // len(roots) * _BLOCK, roots[turn % len(roots)]
        block, nodes, values = X[first : first + _BLOCK], all_nodes[root:], all_values[root:]
        for i in range(len(block)):
            places[i], moving[i] = 0, i
        n_moving = np.uint64(len(block))
        while n_moving:
            n_before, n_moving = n_moving, np.uint64(0)
            for i in range(n_before):
                row = moving[i]
                node = nodes[places[row]]
                value = block[row, node.column >> np.uint32(1)]
                goes_right = np.uint32(value > node.threshold) | (np.uint32(value != value) & node.column)
                is_split = np.uint32(node.left != 0)
                places[row] += (node.left + goes_right - places[row]) * is_split
                moving[n_moving] = row
                n_moving += is_split
        for output in range(values.shape[1] if len(sums) else 0):
            for i in range(len(block)):
                sums[np.uint64(first + i), output] += values[places[i], output]
        for i in range(len(block) if len(leaves) else 0):
            leaves[np.uint64(first + i)] = places[i]
