"""A k-means model, which is its centres."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Singles, aligned, require
from whyfit.core.floats import NotFinite, float_rows
from whyfit.core.kernel import kernel
from whyfit.core.lanes import WIDTH, store
from whyfit.learners.kmeans.nearest import Frame, assign_rows, search_ns
from whyfit.learners.pairwise import SQUARES, TILE, as_panels, centred, tile

MOST_CENTRES = 2**24  # their numbers pass through float32


@dataclass(frozen=True)
class Centres:
    """Each row belongs to the nearest.

    >>> Centres(np.array([[0.0], [10.0]])).assign(np.array([[1.0], [7.0]]))
    (array([0, 1]), array([1., 9.]))
    """

    centres: Floats  # (k, n_columns)

    def __post_init__(self) -> None:
        require(self.centres, np.float64, None, None)
        if not (self.centres.size and len(self.centres) <= MOST_CENTRES and np.isfinite(self.centres).all()):
            raise ValueError("the centres are not well formed")

    @property
    def n_columns(self) -> int:
        return int(self.centres.shape[1])

    def assign(self, X: Array) -> tuple[Ints, Floats]:
        """Each row's nearest centre, and its squared distance from it."""
        self._check_width(X)
        labels, distances, search = np.empty(len(X), np.int64), np.empty(len(X)), self._search

        def of_block(start: int, stop: int) -> None:
            panel = aligned(np.float32, self.n_columns, WIDTH)
            assign_rows(float_rows(X[start:stop]), *search, panel, labels[start:stop], distances[start:stop])

        threads.for_blocks(of_block, len(X), search_ns(*self.centres.shape) + self.n_columns)
        if not distances.max(initial=0) < np.inf:
            raise NotFinite
        return labels, distances

    def distances(self, X: Array) -> Floats:
        """`(n_rows, k)`: each row's distance from each centre, not squared."""
        self._check_width(X)
        panels, out = as_panels(self.centres), np.empty((len(X), len(self.centres)))
        threads.for_blocks(
            lambda start, stop: _measure(float_rows(X[start:stop]), panels, np.empty((TILE, WIDTH)), out[start:stop]),
            len(X),
            2 * search_ns(len(panels) * WIDTH, self.n_columns) + len(self.centres),
        )
        return out

    def _check_width(self, X: Array) -> None:
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"The centres have {self.n_columns} columns, but X has the shape {X.shape}.")

    def __getstate__(self) -> dict[str, Any]:
        return {"centres": self.centres}

    @cached_property
    def _search(self) -> tuple[Floats, Singles, Floats, float]:
        origin, scale = Frame.around(self.centres)
        return float_rows(self.centres), centred(self.centres, origin, np.float32, scale), origin, scale


@kernel
def _measure(X: Array, panels: Floats, squares: Floats, out: Floats) -> None:
    for first in range(0, len(X), TILE):
        for panel in range(len(panels)):
            for place, lanes in enumerate(tile(SQUARES, panels[panel], X, first)):
                store(squares, place * WIDTH, lanes)
            for place in range(min(TILE, len(X) - first)):
                own = out[first + place, panel * WIDTH : (panel + 1) * WIDTH]
                for lane in range(len(own)):
                    own[lane] = np.sqrt(squares[place, lane])
