"""The training rows, laid out once for all starts and iterations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Singles, aligned
from whyfit.core.floats import LARGEST_SQUARES, NotFinite
from whyfit.core.kernel import kernel
from whyfit.core.lanes import WIDTH
from whyfit.core.team import Team
from whyfit.learners.kmeans.nearest import Frame, distance, lay_out

_SAMPLE = 1024  # rows that place the frame
_WORTH_A_TEAM_NS = 15_000  # for one step
_BETWEEN_RETURNS_NS = 1e8  # to Python, which notices Ctrl-C


class Table(NamedTuple):
    """The rows twice: as given, and as float32 panels in a frame."""

    X: Array
    weight: Floats  # all positive
    frame: Frame
    panels: Singles  # (n_panels, n_columns, WIDTH)
    norms: Floats  # (n_panels, WIDTH)
    spread: float  # the columns' summed variance, with their mean taken from a sample

    @staticmethod
    def of(X: Array, weight: Floats) -> "Table":
        (n_rows, n_columns), stride = X.shape, len(X) // _SAMPLE + 1
        frame, n_panels = Frame.around(X[::stride]), -(-n_rows // WIDTH)
        panels, norms = aligned(np.float32, n_panels, n_columns, WIDTH), np.empty((n_panels, WIDTH))
        threads.for_blocks(
            lambda start, stop: _lay_out(X[start * WIDTH :], *frame, panels[start:stop], norms[start:stop]),
            n_panels,
            WIDTH * n_columns,
        )
        spread = weighted_sum(norms.ravel()[:n_rows], weight) / float(weight.sum()) / frame.scale / frame.scale
        if not spread < LARGEST_SQUARES:
            raise NotFinite
        offset = np.einsum("i,ij->j", weight[::stride] / weight[::stride].sum(), X[::stride] - frame.origin)
        return Table(X, weight, frame, panels, norms, max(spread - weighted_sum(offset, offset), 0.0))

    def distances(self, centres: Floats, labels: Ints) -> Floats:
        """Each row's squared distance from the centre that it is labelled with."""
        out = np.empty(len(labels))
        threads.for_blocks(
            lambda start, stop: _distances(self.X[start:stop], centres, labels[start:stop], out[start:stop]),
            len(labels),
            2 + self.X.shape[1] / 4,
        )
        return out


def weighted_sum(values: Floats, weight: Floats) -> float:
    """Without BLAS, whose sum depends on its threads."""
    return float(np.einsum("i,i", values, weight))


@contextmanager
def teamwork(work: Callable[..., int], step_ns: float, most_parts: int) -> Iterator[Callable[[], int]]:
    """Yields a function that leads a few steps. `work(mailboxes, n_parts, part, n_steps)` leads as part 0."""
    team = Team(max(1, min(threads.count(), most_parts, int(step_ns / _WORTH_A_TEAM_NS))))
    try:
        team.summon(lambda part: work(team.mailboxes, team.n_parts, part, 0))
        yield lambda: work(team.mailboxes, team.n_parts, 0, int(_BETWEEN_RETURNS_NS / step_ns) + 1)
    finally:
        team.dismiss()


@kernel
def _lay_out(X: Array, origin: Floats, scale: float, panels: Singles, norms: Floats) -> None:
    for panel in range(len(panels)):
        lay_out(X[panel * WIDTH : (panel + 1) * WIDTH], origin, scale, panels[panel], norms[panel])


@kernel
def _distances(X: Array, centres: Floats, labels: Ints, out: Floats) -> None:
    for row in range(len(X)):
        out[row] = distance(X[row], centres[labels[row]])
