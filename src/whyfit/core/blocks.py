"""A table's rows in blocks that fit the cache. The borders depend on the table alone, never on the threads."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from whyfit.core import blas, threads
from whyfit.core.arrays import Array, Floats, Matrix

R = TypeVar("R")

_BLOCK_CELLS = 2**16
_FEWEST_ROWS = 64  # or a product would do little but read its other factor
_MOST_PARTS = 16
_PART_CELLS = 2**18  # worth a thread's waking


def cells_per_row(X: Matrix) -> int:
    """Stored values only, if `X` is sparse."""
    return int(X.size // max(X.shape[0], 1) + 1)


def by_parts(work: Callable[[list[slice]], R], n_rows: int, row_cells: int, result_cells: int = 0) -> list[R]:
    """`work(blocks)` for a few runs of blocks, side by side. The results together stay smaller than the rows."""
    size = max(_BLOCK_CELLS // row_cells, _FEWEST_ROWS)
    blocks = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
    n_parts = min(n_rows * row_cells // max(_PART_CELLS, 4 * result_cells), len(blocks), _MOST_PARTS)
    if n_parts <= 1:
        return [work(blocks)]
    parts = [blocks[len(blocks) * i // n_parts : len(blocks) * (i + 1) // n_parts] for i in range(n_parts)]
    with blas.one_thread():
        return threads.each(work, parts)


def fill_rows(fill: Callable[[slice, Array], object], n_rows: int, row_cells: int, width: int) -> Floats:
    """An `(n_rows, width)` array, each block of which is written by `fill(rows, block)`."""
    out = np.empty((n_rows, width))
    by_parts(lambda blocks: [fill(rows, out[rows]) is None for rows in blocks], n_rows, row_cells + width)
    return out
