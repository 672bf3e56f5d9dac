"""Trees as arrays, and their sums on binned rows.

A tree is its splits in the order in which they were made. All rows begin in leaf 0. Split `s` divides leaf
`leaf`: rows whose bin is in the set `goes_right` move to the new leaf `s + 1`, and the others stay. One set
describes a threshold, a side for missing values and a group of categories alike.

That gives two ways to find a row's leaf. Many rows replay every split, 32 or 64 rows to an instruction, on a
byte per row. A few rows, or a tree with too many leaves for a byte, walk from the root along `following`.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Bytes, Floats, Ints, Record, Records, Words, require
from whyfit.core.intrinsics import stack_array, trailing_zeros
from whyfit.core.kernel import helper, inlined, kernel
from whyfit.learners.trees.binning import N_BINS

SPLIT = np.dtype(
    [
        ("goes_right", np.uint64, 4),  # a bit per bin
        ("following", np.int32, 2),  # the next split of the left and of the right child; 0 where it is a leaf
        ("column", np.int32),
        ("leaf", np.int32),
        ("gain", np.float64),  # the fall in the loss's quadratic model
    ]
)

_BLOCK = 2048
_FEW_ROWS = 64


class Tree(NamedTuple):
    """One tree as it comes from the grower."""

    split_bytes: bytes  # NumPy copies records field by field, which takes as long as growing a small tree
    values: Floats
    sizes: Array


@dataclass(frozen=True)
class Trees:
    """Trees laid end to end. Tree `t` adds to output `t % n_outputs`."""

    splits: Records
    values: Floats  # each tree's leaves: one more than it has splits
    sizes: Array  # uint32: each leaf's training rows
    starts: Ints  # (n_trees + 1,): where each tree's splits begin

    def __len__(self) -> int:
        return len(self.starts) - 1

    @staticmethod
    def join(trees: list[Tree]) -> "Trees":
        splits = np.frombuffer(bytearray().join(tree.split_bytes for tree in trees), SPLIT)
        starts = np.cumsum([0] + [len(tree.values) - 1 for tree in trees], dtype=np.int64)
        values = np.concatenate([np.empty(0)] + [tree.values for tree in trees])
        return Trees(splits, values, np.concatenate([np.empty(0, np.uint32)] + [tree.sizes for tree in trees]), starts)

    def check(self, n_columns: int) -> None:
        """Refuse arrays that would lead a kernel out of bounds or in circles."""
        for array, dtype in [(self.splits, SPLIT), (self.values, np.float64), (self.starts, np.int64)]:
            require(array, dtype, None)
        require(self.sizes, np.uint32, len(self.values))
        lengths = np.diff(self.starts)
        if (
            list(self.starts[:1]) != [0]
            or np.any((self.starts < 0) | (self.starts > len(self.splits)))
            or np.any(lengths < 0)
            or (self.starts[-1], len(self.values)) != (len(self.splits), len(self.splits) + len(self))
        ):
            raise ValueError("the trees' arrays do not fit together")
        own = np.arange(len(self.splits)) - np.repeat(self.starts[:-1], lengths)
        column, leaf, following = self.splits["column"], self.splits["leaf"], self.splits["following"].T
        is_sound = (column >= 0) & (column < n_columns) & (leaf >= 0) & (leaf <= own)
        leads_on = (following == 0) | ((following > own) & (following < np.repeat(lengths, lengths)))
        if not (is_sound.all() and leads_on.all() and np.isfinite(self.values).all()):
            raise ValueError("a tree is not well formed")

    def add_to(self, raw: Floats, columns: Bytes, first: int, last: int) -> None:
        """Add trees `first` to `last` to `raw`, `(n_outputs, n_rows)`. A row's sum is made in tree order."""
        work = partial(_add_trees, self.splits, self.values, self.starts, first, last, columns, raw)
        threads.for_blocks(work, raw.shape[1], last - first)


@kernel
def _add_trees(
    splits: Records,
    values: Floats,
    starts: Ints,
    first: int,
    last: int,
    columns: Bytes,
    raw: Floats,
    start: int,
    stop: int,
) -> None:
    for block in range(start, stop, _BLOCK):  # the block's bins stay in the cache for all trees
        for tree in range(first, last):
            own_splits, own_values = splits[starts[tree] : starts[tree + 1]], values[starts[tree] + tree :]
            add_tree(own_splits, own_values, columns, raw[tree % len(raw)], block, min(block + _BLOCK, stop))


@helper
def add_tree(splits: Records, values: Floats, columns: Bytes, raw: Floats, start: int, stop: int) -> None:
    """Add one tree's values to `raw`, for the rows from `start` to `stop`."""
    if stop - start < _FEW_ROWS or len(splits) > 255:
        for row in range(start, stop):
            raw[row] += values[_walk(splits, columns, row)]
        return
    leaves = stack_array(_BLOCK, np.uint8)
    for first in range(start, stop, _BLOCK):
        sums = raw[first : min(first + _BLOCK, stop)]
        for i in range(len(sums)):
            leaves[i] = 0
        for s in range(len(splits)):
            _replay(splits[s], s + 1, columns[splits[s].column, first : first + len(sums)], leaves)
        for i in range(len(sums)):
            sums[i] += values[leaves[i]]


@inlined
def _walk(splits: Records, columns: Bytes, row: int) -> int:
    leaf = s = 0
    while s < len(splits):
        bin_ = np.int64(columns[splits[s].column, row])
        side = np.int64(splits[s].goes_right[bin_ >> 6] >> np.uint64(bin_ & 63)) & 1
        leaf = s + 1 if side else leaf
        s = splits[s].following[side] or len(splits)
    return leaf


@inlined
def _replay(split: Record, new_leaf: int, bins: Bytes, leaves: Bytes) -> None:
    """Move rows to the new leaf, with one pass for each run of bins in the set; a run may wrap past 255."""
    borders = stack_array(N_BINS, np.uint8)
    n_borders = _find_borders(split.goes_right, borders)
    old, new = np.uint8(split.leaf), np.uint8(new_leaf)
    wraps = np.int64(split.goes_right[3] >> np.uint64(63))
    for border in range(wraps, n_borders, 2):
        low = borders[border]
        width = np.uint8(borders[border + 1 if border + 1 < n_borders else 0] - low)
        for i in range(len(bins)):
            moves = (leaves[i] == old) & (np.uint8(bins[i] - low) < width)
            leaves[i] = np.uint8(leaves[i] ^ (np.uint8(old ^ new) if moves else np.uint8(0)))


@inlined
def _find_borders(bits: Words, borders: Bytes) -> int:
    """List the bins that are on another side than the bin before them, with 255 before 0."""
    n_borders = 0
    for word in range(4):
        changes = bits[word] ^ ((bits[word] << np.uint64(1)) | (bits[(word + 3) & 3] >> np.uint64(63)))
        while changes:
            borders[n_borders] = 64 * word + trailing_zeros(changes)
            n_borders += 1
            changes &= changes - np.uint64(1)
    return n_borders
