"""Path-dependent TreeSHAP (Lundberg et al. 2020), as an integral.

Let each player be known with chance `t`. A known player's splits send the row its own way, and an unknown one's share
it out as they did the training rows. So a player lets the row reach a leaf with the factor

    factor(t) = t * agrees + (1 - t) * share

where `agrees` is 1 if the row follows all of that player's splits on the way, and `share` is the product of their
shares. The player's Shapley value is the integral from 0 to 1 of the sum over the leaves of

    value * (the product of all players' factors) * (agrees - share) / factor

That is a polynomial in `t`, which Gauss-Legendre quadrature integrates exactly with half as many points as a path has
players. No factor is negative and the products are chances, so depth costs no precision. One tour of a tree serves
`WIDTH` lanes, each of which is one row at one point.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints, Record, Records, aligned
from whyfit.core.errors import InputError
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, filled, load, store, where

NODE = np.dtype(
    [
        ("share", np.float64),  # of its parent's training rows
        ("left", np.int32),  # the right child follows it; 0 in a leaf
        ("column", np.int32),
        ("player", np.int32),
        ("missing_side", np.int32),
        ("borders", np.int32, 2),  # a span of them: a value goes right if it exceeds an odd number
    ]
)
_STEP = np.dtype([(name, np.int64) for name in ("node", "n_visited", "player", "earlier")] + [("share", np.float64)])

# The lanes kept for each depth. The last is followed by one more for each further output.
_AGREES, _INVERSE, _SLOPE, _REACH, _RIGHT, _BELOW = range(0, 6 * WIDTH, WIDTH)
_LEAST_SHARE = 1e-100  # of a node that no training row reached: a factor is divided by
_LANES_AT_ONCE, _CELLS_AT_ONCE = 31 * WIDTH, 2**19


class Layout(NamedTuple):
    """Any sum of trees. Node `t` is the root of tree `t`."""

    nodes: Records
    borders: Floats
    values: Floats  # (n_nodes, width); zeros except in leaves
    outputs: Ints  # for each tree, the first of the `width` outputs that it adds to


@dataclass(frozen=True)
class Quadrature:
    layout: Layout
    n_players: int
    depth: int
    points: Floats
    weights: Floats
    base: Floats  # (n_outputs,): the mean over the training rows

    @staticmethod
    def of(layout: Layout, covers: Floats, constant: Floats, n_players: int) -> "Quadrature":
        """Set the nodes' shares from their counts of training rows, and find how many points the trees need."""
        if not np.all((covers >= 0) & (covers < np.inf)):
            raise InputError("The model is damaged: a node's weight is not a usable number.")
        nodes, base, covers = layout.nodes, constant.copy(), covers + 1e-300
        level, outputs = np.arange(len(layout.outputs)), layout.outputs
        reach, n_met, met = np.ones(len(level)), np.zeros(len(level), np.int64), np.zeros(len(level), np.uint64)
        depth, n_seen, most_met = 0, 0, 1
        while len(level):
            depth, n_seen, most_met = depth + 1, n_seen + len(level), max(most_met, n_met.max())
            if n_seen > len(nodes):
                raise InputError("The model is damaged: branches of a tree grow together.")
            for offset, values in enumerate(layout.values[level].T):
                base += np.bincount(outputs + offset, reach * values, len(base))
            splits = np.flatnonzero(nodes["left"][level]).repeat(2)
            flags = np.uint64(1) << nodes["player"][level[splits]].astype(np.uint64)  # past 64, a player is always new
            n_met, met = n_met[splits] + (met[splits] & flags == 0), met[splits] | flags
            level, outputs = nodes["left"][level[splits]] + np.arange(len(splits)) % 2, outputs[splits]
            nodes["share"][level] = shares = covers[level] / (covers[level[::2]] + covers[level[1::2]]).repeat(2)
            reach = reach[splits] * shares
        points, weights = np.polynomial.legendre.leggauss((min(most_met, n_players) + 1) // 2)
        return Quadrature(layout, n_players, depth, (points + 1) / 2, weights / 2, base)

    def values(self, columns: Floats) -> Floats:
        """`(n_players, n_outputs, n_rows)`, from `(n_columns, n_rows)` with every column that a node names."""
        n_points, n_results = len(self.points), self.n_players * len(self.base)
        size = max(min(_LANES_AT_ONCE, _CELLS_AT_ONCE // (n_results + len(columns)) + WIDTH) // n_points, 1)
        values = np.empty((self.n_players, len(self.base), columns.shape[1]))

        def work(start: int, stop: int) -> None:
            for rows in (slice(first, min(first + size, stop)) for first in range(start, stop, size)):
                values[..., rows] = self._integrate(columns[:, rows])

        threads.for_blocks(work, columns.shape[1], len(self.layout.nodes) * n_points / 4 * (columns.shape[1] > 3))
        return values

    def _integrate(self, columns: Floats) -> Floats:
        n_rows, n_points = columns.shape[1], len(self.points)
        point, row = np.divmod(np.arange(-(-n_rows * n_points // WIDTH) * WIDTH) % (n_rows * n_points), n_rows)
        sums = aligned(np.float64, self.n_players, len(self.base), len(row))
        sums[:] = 0
        _tour(
            self.layout,
            columns.take(row, axis=1),
            self.points[point],
            self.weights[point],
            np.zeros(self.depth, _STEP),
            np.zeros(self.n_players, np.int64),
            aligned(np.float64, self.depth, _BELOW + WIDTH * self.layout.values.shape[1]),
            sums,
        )
        return np.asarray(sum(sums[..., k * n_rows : (k + 1) * n_rows] for k in range(n_points)))


@kernel
def _tour(
    layout: Layout, cells: Floats, points: Floats, weights: Floats, path: Records, latest: Ints, kept: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    """Add the integrand to `sums`, depth first. `latest` is the depth that each player's last split led to, or 0.

    A step down credits its player for all leaves below it, and takes back what that player's earlier step will credit.
    """
    nodes, values, n_lanes, stride = layout.nodes, layout.values, len(points), kept.shape[1]
    for turn in range(len(layout.outputs) * (n_lanes // WIDTH)):
        tree, lane = turn // (n_lanes // WIDTH), turn % (n_lanes // WIDTH) * WIDTH
        store(kept, _AGREES, filled(kept, 1))
        store(kept, _INVERSE, filled(kept, 1))
        store(kept, _SLOPE, filled(kept, 0))
        store(kept, _REACH, load(weights, lane))
        for output in range(values.shape[1]):
            store(kept, _BELOW + output * WIDTH, filled(kept, 0))
        path[0].node, path[0].n_visited, path[0].share, depth = tree, 0, 1.0, 0
        while True:
            step, here = path[depth], depth * stride
            node = nodes[step.node]
            if node.left and step.n_visited < 2:
                if not step.n_visited:
                    cell = load(cells, node.column * n_lanes + lane)
                    store(kept, here + _RIGHT, _goes_right(cell, node, layout.borders))
                child, earlier, below = node.left + step.n_visited, latest[node.player], here + stride
                share = max(path[earlier].share * nodes[child].share, _LEAST_SHARE)
                follows = load(kept, here + _RIGHT) * (2 * step.n_visited - 1) + (1 - step.n_visited)
                agrees = load(kept, earlier * stride + _AGREES) * follows
                factor = agrees * load(points, lane) + (1 - load(points, lane)) * share
                inverse, reach = (
                    1 / factor,
                    load(kept, here + _REACH) * (factor * load(kept, earlier * stride + _INVERSE)),
                )
                store(kept, below + _AGREES, agrees)
                store(kept, below + _INVERSE, inverse)
                store(kept, below + _SLOPE, (agrees - share) * inverse)
                store(kept, below + _REACH, reach)
                for output in range(values.shape[1]):
                    store(kept, below + _BELOW + output * WIDTH, reach * values[child, output])
                step.n_visited, depth = step.n_visited + 1, depth + 1
                new, latest[node.player] = path[depth], depth
                new.node, new.n_visited, new.player, new.earlier, new.share = child, 0, node.player, earlier, share
            elif depth:
                slope = load(kept, here + _SLOPE) - load(kept, step.earlier * stride + _SLOPE)
                for output in range(values.shape[1]):
                    own, place = here + _BELOW + output * WIDTH, step.player * sums.shape[1] + layout.outputs[tree]
                    place = (place + output) * n_lanes + lane
                    store(sums, place, load(sums, place) + slope * load(kept, own))
                    store(kept, own - stride, load(kept, own - stride) + load(kept, own))
                latest[step.player], depth = step.earlier, depth - 1
            else:
                break


@inlined
def _goes_right(cell: Lanes, node: Record, borders: Floats) -> Lanes:
    side = where(cell <= np.inf, filled(cell, 0), filled(cell, node.missing_side))
    for border in range(node.borders[0], node.borders[1]):
        side = where(cell > borders[border], 1 - side, side)
    return side
