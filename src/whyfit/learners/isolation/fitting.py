"""Growing isolation trees (Liu, Ting and Zhou 2008).

Each tree takes a sample of the rows. A node cuts a random column that still varies, at a uniform point between its
least and greatest value there. Values and thresholds stay float64. Every draw is a hash of the tree's key.
"""

import math
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Mask, Records, Words
from whyfit.core.elementary import random_bits
from whyfit.core.errors import InputError
from whyfit.core.intrinsics import as_rows, stack_array
from whyfit.core.kernel import inlined, kernel, spliced
from whyfit.learners.isolation.model import NODE, Isolation

_SAMPLES_AT_ONCE = 2**14  # over the trees of a batch
_MOST_SAMPLES = 2**31  # over all trees, so that a node's number fits 32 bits
_ROWS, _COLUMNS, _CUTS = range(3)  # a tree's keys


class _Plan(NamedTuple):
    cells: Array  # X, flat
    row_step: int
    column_step: int
    n_samples: int
    n_features: int
    bootstrap: bool
    depth: int


class _Room(NamedTuple):
    is_drawn: Mask  # (n_rows,), all False between trees
    rows: Ints  # (n_samples,), where each starts in `cells`
    values: Floats  # (n_samples,), of the column on trial
    columns: Ints  # (n_columns,): those constant in the node, then the tree's others, then the rest


def fit_isolation(
    X: Array, *, n_trees: int = 100, n_samples: int = 256, seed: int = 0, n_features: int | None = None,
    bootstrap: bool = False,
) -> Isolation:  # fmt: skip
    """A forest on finite rows. Each tree draws `n_samples` rows and `n_features` columns, or all if there are fewer."""
    n_rows, n_columns = X.shape
    n_samples, n_features = min(n_samples, n_rows), n_columns if n_features is None else min(n_features, n_columns)
    if min(n_trees, n_samples, n_features) < 1:
        raise InputError("An isolation forest needs at least one tree, and a row and a column for each.")
    if n_trees * n_samples > _MOST_SAMPLES:
        raise InputError(f"{n_trees:,} trees of {n_samples:,} rows are too many. Use fewer trees or smaller samples.")
    is_by_column = X.flags.f_contiguous or n_trees * n_samples > 4 * X.size  # then a copy by column pays
    X = np.require(X, np.float32 if X.dtype == np.float32 else np.float64, ["F" if is_by_column else "C", "W", "A"])
    row_step, column_step = (1, n_rows) if is_by_column else (n_columns, 1)
    depth = int(n_samples - 1).bit_length()
    plan = _Plan(X.ravel("K"), row_step, column_step, int(n_samples), int(n_features), bool(bootstrap), depth)
    keys = np.random.SeedSequence(seed).generate_state(3 * n_trees).reshape(n_trees, 3)

    def grow(keys: Array) -> tuple[Words, Floats, Ints]:
        room = _Room(np.zeros(n_rows, bool), np.empty(n_samples, np.int64), np.empty(n_samples), np.arange(n_columns))
        nodes, roots = np.empty(2 * n_samples * len(keys), NODE), np.empty(len(keys), np.int64)
        lengths = np.empty(len(nodes))
        n_nodes = _grow_trees(plan, room, keys, nodes, lengths, roots)
        if n_nodes < 0:
            raise InputError("An isolation forest cannot take NaN or infinity. Fill or remove such cells.")
        return nodes[:n_nodes].view(np.uint64).copy(), lengths[:n_nodes].copy(), roots  # records copy slowly

    size = _SAMPLES_AT_ONCE // n_samples + 1
    batches = threads.each(grow, [keys[first : first + size] for first in range(0, n_trees, size)])
    n_before = 0
    for words, lengths, roots in batches:
        words.view(NODE)["left"] += n_before
        roots += n_before
        n_before += len(lengths)
    words, lengths, roots = map(np.concatenate, zip(*batches, strict=True))
    return Isolation(words.view(NODE), lengths, roots, depth, n_columns)


@kernel
def _grow_trees(plan: _Plan, room: _Room, keys: Array, nodes: Records, lengths: Floats, roots: Ints) -> int:
    """Returns the number of nodes, or -1 on meeting a value that is not finite."""
    pending = as_rows(stack_array(200, np.int64), 40, 5)
    n_nodes, typical = 0, _expected_path(plan.n_samples)
    for tree in range(len(keys)):
        _draw_columns(plan, room.columns, keys[tree, _COLUMNS])
        _note(pending[0], n_nodes, 0, _draw_rows(plan, room, keys[tree, _ROWS]), 0, 0)
        roots[tree], n_nodes, n_pending, n_draws = n_nodes, n_nodes + 1, 1, 0
        while n_pending:
            n_pending -= 1
            place, start, stop, depth, n_constant = pending[n_pending]
            node, rows = nodes[place], room.rows[start:stop]
            low, high, column = 0.0, 0.0, 0
            while len(rows) > 1 and depth < plan.depth and n_constant < plan.n_features and not low < high:
                chosen = n_constant + _below(plan.n_features - n_constant, keys[tree, _CUTS], n_draws)
                column, n_draws = room.columns[chosen], n_draws + 1
                low, high = _gather(plan.cells[column * plan.column_step :], rows, room.values)
                if not (math.isfinite(low) and math.isfinite(high)):
                    return -1
                if not low < high:
                    room.columns[chosen], room.columns[n_constant] = room.columns[n_constant], column
                    n_constant += 1
            if not low < high:
                node.threshold, node.column, node.left = np.inf, 0, place
                lengths[place] = (depth + _expected_path(len(rows))) / typical if typical else 1.0
                continue
            node.threshold = _between(low, high, random_bits(keys[tree, _CUTS], n_draws) * 2.0**-32)
            node.column, node.left, lengths[place] = column, n_nodes, 0.0
            middle = start + _partition(rows, room.values, node.threshold)
            _note(pending[n_pending], n_nodes + 1, middle, stop, depth + 1, n_constant)
            _note(pending[n_pending + 1], n_nodes, start, middle, depth + 1, n_constant)
            n_nodes, n_pending, n_draws = n_nodes + 2, n_pending + 2, n_draws + 1
    return n_nodes


@inlined
def _note(entry: Ints, place: int, start: int, stop: int, depth: int, n_constant: int) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4] = place, start, stop, depth, n_constant


@inlined
def _below(bound: int, key: int, counter: int) -> int:
    return int(np.int64((np.uint64(random_bits(key, counter)) * np.uint64(bound)) >> np.uint64(32)))


@spliced
def _draw_rows(plan: _Plan, room: _Room, key: int) -> int:
    """By Floyd's method, or with replacement. Returns how many differ: as in scikit-learn, a repeat counts once."""
    n_rows, n_drawn = len(room.is_drawn), 0
    for last in range(n_rows - plan.n_samples, n_rows):
        row = _below(n_rows if plan.bootstrap else last + 1, key, last)
        row = last if room.is_drawn[row] and not plan.bootstrap else row
        room.rows[n_drawn] = row
        n_drawn += not room.is_drawn[row]
        room.is_drawn[row] = True
    for place in range(n_drawn):
        room.is_drawn[room.rows[place]] = False
        room.rows[place] *= plan.row_step
    return n_drawn


@spliced
def _draw_columns(plan: _Plan, columns: Ints, key: int) -> None:
    for place in range(len(columns)):
        columns[place] = place
    for place in range(plan.n_features if plan.n_features < len(columns) else 0):
        other = place + _below(len(columns) - place, key, place)
        columns[place], columns[other] = columns[other], columns[place]


@inlined
def _gather(cells: Array, rows: Ints, values: Floats) -> tuple[float, float]:
    """Fill `values`, and return the least and the greatest; NaN if any is NaN."""
    low, high, has_nan = np.inf, -np.inf, False
    for place in range(len(rows)):
        value = values[place] = cells[np.uint64(rows[place])]
        low, high = value if value < low else low, value if value > high else high
        has_nan |= math.isnan(value)
    return np.nan if has_nan else low, high


@inlined
def _between(low: float, high: float, share: float) -> float:
    """From `low` up to but not including `high`, however close or far apart they are."""
    threshold = low + share * (high - low) if high - low < np.inf else (1 - share) * low + share * high
    return threshold if low <= threshold < high else low


@inlined
def _partition(rows: Ints, values: Floats, threshold: float) -> int:
    """Move the rows that go left to the front, without branches, and count them."""
    n_left = np.uint64(0)
    for place in range(len(rows)):
        rows[place], rows[n_left] = rows[n_left], rows[place]
        n_left += np.uint64(not values[place] > threshold)
    return int(np.int64(n_left))


@inlined
def _expected_path(n_rows: int) -> float:
    """The mean depth at which random cuts would isolate one of so many rows."""
    return n_rows - 1.0 if n_rows <= 2 else 2 * (math.log(n_rows - 1) + np.euler_gamma) - 2 * (n_rows - 1) / n_rows
