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
from whyfit.core.arrays import Floats, Ints, Record, Records
from whyfit.core.errors import InputError
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, filled, load, store, where

NODE = np.dtype(
    [
        ("share", np.float64),  # of its parent's training rows
        ("left", np.uint32),  # the right child follows it; 0 in a leaf
        ("column", np.uint32),
        ("player", np.uint32),
        ("missing_side", np.uint32),
        ("borders", np.uint32, 2),  # a span of them: a value goes right if it exceeds an odd number
    ]
)

# Where the lanes are among those kept for each step down a tree
_ODDS = 0  # t * agrees / share
_INVERSE = WIDTH  # share / factor; the integrand's last term is (1 - this) / t
_REACH = 2 * WIDTH  # the product of all factors, and the point's weight over t
_RIGHT = 3 * WIDTH  # what is left of the odds of the next split's player, on its right
_BELOW = 4 * WIDTH  # for each output, the sum of value * reach over the leaves below

_BLOCKS_AT_ONCE, _CELLS_AT_ONCE = 15, 2**14
_CACHE_LINE = 8  # floats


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
    rule: Floats  # (2, n_points): the points, and their weights over them
    base: Floats  # (n_outputs,): the mean over the training rows

    @staticmethod
    def of(layout: Layout, covers: Floats, constant: Floats, n_players: int) -> "Quadrature":
        """Set the nodes' shares from `covers`, the training weight of those that are leaves."""
        if not np.all((covers >= 0) & (covers < 1e100)):
            raise InputError("The model is damaged: a leaf's weight is not a usable number.")
        nodes, (levels, most_players) = layout.nodes, _survey(layout.nodes, len(layout.outputs))
        covers, means = covers + 1e-200, layout.values.copy()  # a share is divided by, even that of an empty leaf
        for splits in reversed(levels):
            children = nodes["left"][splits] + np.arange(2)[:, None]
            covers[splits] = covers[children].sum(axis=0)
            nodes["share"][children] = shares = covers[children] / covers[splits]
            means[splits] = (shares[..., None] * means[children]).sum(axis=0)
        outputs = layout.outputs[:, None] + np.arange(means.shape[1])
        base = constant + np.bincount(outputs.ravel(), means[: len(outputs)].ravel(), len(constant))
        points, weights = np.polynomial.legendre.leggauss((min(most_players, n_players) + 1) // 2)
        return Quadrature(layout, n_players, len(levels), np.array([(points + 1) / 2, weights / (points + 1)]), base)

    def values(self, columns: Floats) -> Floats:
        """`(n_players, n_outputs, n_rows)`, from a contiguous `(n_columns, n_rows)` with all that the nodes name."""
        (n_columns, n_rows), n_points = columns.shape, self.rule.shape[1]
        values = np.zeros((self.n_players, len(self.base), n_rows))
        n_lists = 2 + n_columns + self.n_players * len(self.base)
        n_lanes = WIDTH * min(_BLOCKS_AT_ONCE, _CELLS_AT_ONCE // n_lists + 1, n_rows * n_points // WIDTH + 1)
        size = n_lists * n_lanes + self.depth * (_BELOW + WIDTH * self.layout.values.shape[1]) + _CACHE_LINE

        def work(start: int, stop: int) -> None:
            room, marks = np.empty(size), np.zeros(self.n_players + 2 * self.depth, np.int64)
            _integrate(*self.layout, self.rule, columns, room, n_lanes, marks, values, start, stop)

        threads.for_blocks(work, n_rows, len(self.layout.nodes) * n_points / 2 * (n_rows * n_points > WIDTH))
        return values


def _survey(nodes: Records, n_trees: int) -> tuple[list[Ints], int]:
    """The splits at each depth, and the most players on a path. Those past the 64th count each time they are met."""
    level, levels, n_seen, most_met = np.arange(n_trees), list[Ints](), 0, 1
    met, n_met = np.zeros(n_trees, np.uint64), np.zeros(n_trees, np.int64)
    while len(level) or not levels:
        if (n_seen := n_seen + len(level)) > len(nodes):
            raise InputError("The model is damaged: branches of a tree grow together.")
        own = np.flatnonzero(nodes["left"][level])
        levels.append(splits := level[own])
        flags = np.uint64(1) << nodes["player"][splits].astype(np.uint64)
        met, n_met = (met[own] | flags).repeat(2), (n_met[own] + (met[own] & flags == 0)).repeat(2)
        level, most_met = (nodes["left"][splits, None] + np.arange(2)).ravel(), int(n_met.max(initial=most_met))
    return levels, most_met


@kernel
def _integrate(
    nodes: Records, borders: Floats, leaves: Floats, outputs: Ints, rule: Floats, columns: Floats, room: Floats,
    n_lanes: int, marks: Ints, values: Floats, start: int, stop: int,
) -> None:  # fmt: skip
    """Add to `values`. `room` takes `n_lanes` points, weights, cells of each column and sums of each value."""
    n_points, n_outputs, n_values = rule.shape[1], values.shape[1], values.shape[0] * values.shape[1]
    points = room[-np.int64(room.ctypes.data) // 8 % _CACHE_LINE :]
    weights, cells = points[n_lanes:], points[2 * n_lanes :]
    sums, kept = cells[len(columns) * n_lanes :], cells[(len(columns) + n_values) * n_lanes :]
    latest, path = marks, marks[len(values) :]
    for first in range(start * n_points, stop * n_points, n_lanes):
        n_used = min(n_lanes, stop * n_points - first)
        for cell in range(0, (2 + len(columns) + n_values) * n_lanes, WIDTH):
            store(points, cell, filled(points, 0))
        for lane in range(n_used):
            row, point = divmod(first + lane, n_points)
            points[lane], weights[lane] = rule[0, point], rule[1, point]
            for column in range(len(columns)):
                cells[column * n_lanes + lane] = columns[column, row]
        for tree in range(len(outputs)):
            for lane in range(0, n_used, WIDTH):
                store(kept, _ODDS, load(points, lane))
                store(kept, _INVERSE, filled(kept, 1))
                store(kept, _REACH, load(weights, lane))
                unknown = 1 - load(points, lane)
                lists = cells[lane:], sums[outputs[tree] * n_lanes + lane :], n_lanes, n_outputs
                if leaves.shape[1] == 1:  # a copy without the loops over outputs
                    _tour(nodes, borders, leaves, 1, tree, unknown, lists, latest, path, kept)
                else:
                    _tour(nodes, borders, leaves, leaves.shape[1], tree, unknown, lists, latest, path, kept)
        for lane in range(n_used):
            row = (first + lane) // n_points
            for player in range(len(values)):
                for output in range(n_outputs):
                    values[player, output, row] += sums[(player * n_outputs + output) * n_lanes + lane]


@inlined
def _tour(
    nodes: Records, borders: Floats, leaves: Floats, width: int, root: int, unknown: Lanes,
    lists: tuple[Floats, Floats, int, int], latest: Ints, path: Ints, kept: Floats,
) -> None:  # fmt: skip
    """Depth first. A step credits its player with all below it, less what that player's earlier step will credit.

    `latest` is where each player's last step is in `kept`. `path` has each step's node and side, and its earlier one.
    """
    cells, sums, n_lanes, n_outputs = lists
    number, side, depth, stride = root, 0, 0, _BELOW + WIDTH * width
    while nodes[np.uint64(number)].left:
        node, here = nodes[np.uint64(number)], depth * stride
        earlier, child = latest[node.player], np.uint64(node.left + side)
        if side:
            odds = load(kept, here + _RIGHT)
        else:
            odds = load(kept, earlier + _ODDS)
            right = _of_right(odds, load(cells, node.column * n_lanes), node, borders)
            store(kept, here + _RIGHT, right)
            odds = odds - right
        share, inverse = nodes[child].share, load(kept, earlier + _INVERSE)
        others, factor = load(kept, here + _REACH) * inverse, odds + unknown * share
        reach = others * factor
        if nodes[child].left:
            below = here + stride
            store(kept, below + _ODDS, odds * (1 / share))
            store(kept, below + _INVERSE, share / factor)
            store(kept, below + _REACH, reach)
            for output in range(width):
                store(kept, below + _BELOW + output * WIDTH, filled(kept, leaves[child, output]))  # 0, without memset
            path[2 * depth], path[2 * depth + 1], latest[node.player] = 2 * number + side, earlier, below
            number, side, depth = node.left + side, 0, depth + 1
            continue
        credit = reach * inverse - others * share
        for output in range(width):
            _add(sums, (node.player * n_outputs + output) * n_lanes, credit * leaves[child, output])
            _add(kept, here + _BELOW + output * WIDTH, reach * leaves[child, output])
        while side:
            if not depth:
                return
            below, depth, here = here, depth - 1, here - stride
            number, side, earlier = path[2 * depth] >> 1, path[2 * depth] & 1, path[2 * depth + 1]
            player = nodes[np.uint64(number)].player
            slope, latest[player] = load(kept, earlier + _INVERSE) - load(kept, below + _INVERSE), earlier
            for output in range(width):
                total = load(kept, below + _BELOW + output * WIDTH)
                _add(sums, (player * n_outputs + output) * n_lanes, slope * total)
                _add(kept, here + _BELOW + output * WIDTH, total)
        side = 1


@inlined
def _of_right(odds: Lanes, cell: Lanes, node: Record, borders: Floats) -> Lanes:
    """The odds in the lanes that go right, and 0 in the others."""
    right = where(cell <= np.inf, filled(odds, 0), odds) if node.missing_side else filled(odds, 0)
    for border in range(node.borders[0], node.borders[1]):
        right = where(cell > borders[border], odds - right, right)
    return right


@inlined
def _add(array: Floats, index: int, lanes: Lanes) -> None:
    store(array, index, load(array, index) + lanes)
