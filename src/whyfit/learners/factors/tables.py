"""Vectors as the fitting kernels hold them, in rows of whole lanes, and dense algebra on all rows of such a table.

Blocks do not depend on the number of threads, so neither do sums.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Singles, aligned
from whyfit.core.errors import InputError, check_whole
from whyfit.core.lanes import WIDTH
from whyfit.learners.factors.model import Factors
from whyfit.learners.lists import Lists

R = TypeVar("R")

LARGEST_SIZE = 1024
_BLOCK_ROWS, _BLOCK_PAIRS = 2048, 2**15


def check_problem(lists: Lists, size: int, penalty: float, n_rounds: int, start: Factors | None) -> None:
    check_whole("size", size, 1)
    check_whole("n_rounds", n_rounds, 1)
    if size > LARGEST_SIZE:
        raise InputError(f"size is {size:,}, and the limit is {LARGEST_SIZE:,}. Few data sets gain from more than 128.")
    if not 1e-6 <= penalty <= 1e6:
        raise InputError(f"penalty must be from 1e-6 to 1e6, not {penalty!r}. Try a value near 1.")
    if not len(lists.values):
        raise InputError("There are no pairs to learn from. Give at least one user with an item.")
    if not np.isfinite(lists.values).all():
        raise InputError("Some pairs have a missing or infinite value. Leave them out.")
    if start and (len(start.users), *start.items.shape) != (lists.n_owners, lists.n_members, size):
        raise InputError("start has other users, other items or another size. Leave it out.")


def zeros(n_rows: int, n_columns: int) -> Singles:
    """With more columns if that fills the last lanes."""
    table = aligned(np.float32, n_rows, math.ceil(n_columns / WIDTH) * WIDTH)
    table[:] = 0
    return table


def padded(rows: Array) -> Singles:
    table = zeros(*rows.shape)
    table[:, : rows.shape[1]] = rows
    return table


def over_rows(work: Callable[[slice], R], n_rows: int) -> list[R]:
    return threads.each(work, [slice(first, first + _BLOCK_ROWS) for first in range(0, n_rows, _BLOCK_ROWS)])


def over_owners(work: Callable[[int, int], R], lists: Lists) -> list[R]:
    """`work(first, stop)` on runs of owners with about equal numbers of pairs."""
    cuts = np.searchsorted(lists.starts, np.arange(_BLOCK_PAIRS, len(lists.members), _BLOCK_PAIRS))
    return threads.each(lambda run: work(*run), list(pairwise(sorted({0, *cuts.tolist(), lists.n_owners}))))


def cross(left: Singles, right: Singles) -> Floats:
    """`left.T @ right`"""
    parts: list[Array] = over_rows(lambda rows: left[rows].T @ right[rows], len(left))
    return sum(parts, np.zeros((left.shape[1], right.shape[1])))


def times(table: Singles, matrix: Array, shift: Array | None = None) -> Singles:
    """`table @ matrix + shift`, padded. It overwrites `table` if that has the right width."""
    matrix = padded(np.pad(matrix, [(0, table.shape[1] - len(matrix)), (0, 0)]))
    out = table if table.shape[1] == matrix.shape[1] else aligned(np.float32, len(table), matrix.shape[1])
    added = None if shift is None else padded(shift[None])

    def work(rows: slice) -> None:
        out[rows] = table[rows] @ matrix
        if added is not None:
            out[rows] += added

    over_rows(work, len(table))
    return out
