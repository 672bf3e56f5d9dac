"""A fitted isolation forest: a row is strange if random cuts set it apart early."""

from dataclasses import dataclass

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Records, require
from whyfit.core.errors import InputError
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import kernel

# The right child follows the left. A leaf is its own left child, behind a threshold that no value passes.
NODE = np.dtype([("threshold", np.float64), ("column", np.uint32), ("left", np.uint32)])

_ABREAST = 16  # rows that go down a tree together, so that none waits for its loads
_CACHED_CELLS = 2**15  # of the rows, which visit all trees before the next are read


@dataclass(frozen=True)
class Isolation:
    """The nodes of all trees, one tree after another."""

    nodes: Records
    lengths: Floats  # of the path to each leaf, with the expected rest, over that of a typical row
    roots: Ints
    depth: int
    n_columns: int

    def __post_init__(self) -> None:
        require(self.nodes, NODE, None)
        require(self.lengths, np.float64, len(self.nodes))
        require(self.roots, np.int64, None)
        last_child = self.nodes["left"].astype(np.int64) + (self.nodes["threshold"] != np.inf)
        is_rooted = len(self.roots) and 0 <= self.roots.min() <= self.roots.max() < len(self.nodes)
        is_within = is_rooted and last_child.max() < len(self.nodes) and self.nodes["column"].max() < self.n_columns
        if not (is_within and 0 <= self.depth <= 32 and 0 <= self.lengths.min() <= self.lengths.max() < np.inf):
            raise ValueError("the isolation trees are not well formed")

    def strangeness(self, X: Array) -> Floats:
        """`2 ** -(mean path / typical path)` of finite rows: near 1 for an anomaly, and 0.5 or less for the rest."""
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise InputError(f"X has shape {X.shape}, but the forest was fitted on {self.n_columns} columns.")
        totals, size = np.zeros(len(X)), (_CACHED_CELLS // self.n_columns // _ABREAST + 2) * _ABREAST

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, size):
                own = slice(first, min(first + size, stop))
                rows = np.require(X[own], np.float64, ["C", "W", "A"])
                _add_lengths(self.nodes, self.lengths, self.roots, self.depth, rows, totals[own])

        threads.for_blocks(work, len(X), 0.5 * len(self.roots) * self.depth)
        return np.exp2(totals / -len(self.roots))


@kernel
def _add_lengths(nodes: Records, lengths: Floats, roots: Ints, depth: int, X: Floats, totals: Floats) -> None:
    at, last = stack_array(_ABREAST, np.uint32), len(X) - 1
    for root in roots:
        for first in range(0, len(X), _ABREAST):
            for lane in range(_ABREAST):
                at[lane] = root
            for _ in range(depth):
                for lane in range(_ABREAST):
                    node = nodes[at[lane]]
                    at[lane] = node.left + (X[np.uint64(min(first + lane, last)), node.column] > node.threshold)
            for lane in range(_ABREAST):
                if first + lane <= last:
                    totals[np.uint64(first + lane)] += lengths[at[lane]]
