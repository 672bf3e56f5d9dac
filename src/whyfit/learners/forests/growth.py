"""Growing one tree: each node draws columns and finds its split when it is made, and waits in a heap to be divided.

The heap gives the newest node first, whose rows are in the cache; or with a limit on the leaves, the best.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Record, Records
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import helper, inlined, kernel, spliced
from whyfit.core.lanes import WIDTH
from whyfit.learners.forests import splitting
from whyfit.learners.forests.criteria import Sample, Targets, describe, has_one_number
from whyfit.learners.forests.ranks import Ranks, gather, last_within, list_entries, threshold_between
from whyfit.learners.forests.splitting import BETTER, EVERY_RANK, Buckets, Limits

WAITING = np.dtype(
    [
        ("priority", np.float64),
        ("drawn", np.float64),  # a random threshold, or NaN
        *((name, np.int32) for name in ("node", "start", "stop", "depth", "column", "cut", "missing_right")),
    ],
    align=True,
)

_FEW_ROWS = 32  # the most that any machine takes at once; such a node is searched exactly on all
_FEWEST_BUCKETS, _MOST_BUCKETS = 64, 256  # of a search that is not exact


class Rules(NamedTuple):
    n_columns: int  # drawn for each split
    is_random: bool  # one random threshold for each column
    is_exact: bool
    max_depth: int
    max_leaves: int  # 0 for no limit
    min_split_rows: int
    min_rows: int
    min_weight: float
    min_gain: float  # in weighted impurity


class Workspace(NamedTuple):
    rows: Array  # uint32: those with any weight, ascending; each node owns a stretch
    spare_rows: Array
    codes: Array
    few_codes: Floats
    columns: Ints  # in any order
    constant_in: Ints  # (n_columns, 2): the stretch of rows in which each was last found constant
    heap: Records  # with one more place, for the node being made
    sample: Sample
    entries: Sample  # of one sparse column, with the totals of `sample`
    place_of: Array  # uint32, in a sparse table: each row's within the node
    buckets: Buckets


@kernel
def grow(
    ranks: Ranks, targets: Targets, rules: Rules, key: int, space: Workspace, nodes: Records, facts: Records,
    values: Floats,
) -> int:  # fmt: skip
    """Fill the arrays of a `Tree`, and return its number of nodes."""
    n_rows, heap = 0, space.heap
    for row in range(ranks.n_rows):
        space.rows[n_rows] = row
        n_rows += targets.weight[row] > 0
    for column in range(len(space.columns)):
        space.columns[column], space.constant_in[column, 1] = column, 0

    n_nodes, n_waiting, depth, n_new, borders = 0, 0, 0, 1, (0, n_rows, n_rows)
    while True:
        for child in range(n_new):
            new = heap[len(heap) - 1]
            new.node, new.start, new.stop, new.depth = n_nodes, borders[child], borders[child + 1], depth
            nodes[n_nodes].left, nodes[n_nodes].column, nodes[n_nodes].threshold = 0, 0, 0.0
            if _plan(ranks, targets, rules, random_bits(key, n_nodes), space, new, facts[n_nodes], values[n_nodes]):
                _push(heap, n_waiting)
                n_waiting += 1
            n_nodes += 1
        if not n_waiting or 0 < 2 * rules.max_leaves - 1 <= n_nodes:
            return n_nodes
        first = heap[0]
        middle = first.start + _divide(ranks, space, first, nodes[first.node])
        nodes[first.node].left, depth, n_new = n_nodes, first.depth + 1, 2
        borders = np.int64(first.start), middle, np.int64(first.stop)  # type: ignore[assignment]
        n_waiting -= 1
        _pop(heap, n_waiting)


@spliced
def _plan(
    ranks: Ranks, targets: Targets, rules: Rules, key: np.uint32, space: Workspace, new: Record, facts: Record,
    value: Floats,
) -> bool:  # fmt: skip
    """Describe a node and choose its split; say whether it has one."""
    rows, columns = space.rows[new.start : new.stop], space.columns
    n_slots, impurity, unit = describe(targets, rows, space.sample, value)
    facts.n_rows, facts.weight, facts.impurity = len(rows), space.sample.totals[0], impurity
    if not n_slots or new.depth >= rules.max_depth or len(rows) < max(rules.min_split_rows, 2 * rules.min_rows):
        return False

    _note_places(rows, space.place_of)
    best, perfect, n_varying = -1.0, impurity * facts.weight / (unit * BETTER), 0
    for n_drawn in range(len(columns)):
        if (n_drawn >= rules.n_columns and n_varying) or best >= perfect:
            break
        bits = np.uint64(random_bits(key, n_drawn))
        pick = n_drawn + np.int64((bits * np.uint64(len(columns) - n_drawn)) >> np.uint64(32))
        column = columns[pick]
        columns[pick], columns[n_drawn] = columns[n_drawn], column
        known = space.constant_in[column]
        if (known[0] <= new.start) & (new.stop <= known[1]):
            continue
        share = random_bits(bits, column) / 2**32 if rules.is_random else np.nan
        found = _try_column(ranks, targets.criterion, rules, space, new, column, n_slots, share, best)
        if found == found:
            best, n_varying = found, n_varying + 1
        else:
            known[0], known[1] = new.start, new.stop
    new.priority = best * unit if rules.max_leaves else new.node
    return bool(best > -1 and max(best, 0.0) * unit * BETTER >= rules.min_gain)


@spliced
def _try_column(
    ranks: Ranks, criterion: int, rules: Rules, space: Workspace, new: Record, column: int, n_slots: int,
    share: float, best: float,
) -> float:  # fmt: skip
    """Note the column's split in `new` if it beats `best`. Returns the best gain, or NaN for a constant column."""
    rows, buckets = space.rows[new.start : new.stop], space.buckets
    limits, is_sparse = Limits(rules.min_rows, rules.min_weight), len(ranks.entry_starts) > 0
    is_plain = not (is_sparse or rules.is_random or ranks.has_missing[column])
    if len(rows) <= WIDTH and is_plain and has_one_number(criterion, n_slots):
        gather(ranks, column, rows, space.few_codes)
        found, cut = splitting.best_of_few(space.few_codes, len(rows), space.sample, limits, best)
        if cut >= 0:
            new.column, new.drawn, new.cut, new.missing_right = column, np.nan, cut, False
        return found

    if is_sparse:
        codes, sample = space.codes[: _list_sparse(ranks, column, rows, space)], space.entries
    else:
        codes, sample = space.codes[: len(rows)], space.sample
        gather(ranks, column, rows, codes)
    least, greatest, has_missing = splitting.span(codes)
    if least + (not has_missing) > greatest:
        return np.nan

    drawn, cut = np.nan, least
    if rules.is_random and least < greatest:
        drawn, cut = _random_cut(ranks.levels[ranks.level_starts[column] :], codes, least, greatest, share)
    if (
        (drawn == drawn or least + 1 == greatest)
        and has_one_number(criterion, n_slots)
        and not (is_sparse or has_missing)
    ):
        found = splitting.gain_of_cut(codes, cut, sample, limits)
        if not found > best * BETTER:
            return best
        new.column, new.drawn, new.cut, new.missing_right = column, drawn, cut, False
        return found
    if drawn == drawn:
        n_buckets = splitting.fill_two(codes, cut, buckets, has_missing)
    else:
        most = _MOST_BUCKETS if len(rows) > 2 * _MOST_BUCKETS else _FEWEST_BUCKETS
        is_exact = rules.is_exact or (len(rows) <= _FEW_ROWS and has_one_number(criterion, n_slots))
        most = len(buckets.sizes) if is_exact else min(most, len(buckets.sizes))
        n_buckets = splitting.fill(codes, least, greatest, has_missing, most, buckets)

    found, border, missing_right = splitting.best_border(
        criterion, sample, len(codes) - is_sparse, len(rows), n_slots, buckets, n_buckets, has_missing, limits, best
    )
    if border < 0:
        return best
    last_left = np.uint16(0)
    for i in range(len(codes)):
        last_left = max(last_left, codes[i] if buckets.of_row[i] <= border else np.uint16(0))
    is_missing_alone = last_left == 0 or last_left == greatest
    new.column, new.drawn, new.cut = column, drawn, EVERY_RANK if is_missing_alone else last_left
    new.missing_right = missing_right or is_missing_alone
    return found


@inlined
def _random_cut(levels: Floats, codes: Array, least: int, greatest: int, share: float) -> tuple[float, int]:
    """A threshold at that share of the way between the extremes, and the last rank within it."""
    drawn, cut = (1 - share) * levels[least] + share * levels[greatest], least
    drawn = drawn if levels[least] <= drawn < levels[greatest] else levels[least]  # rounding, or infinity
    if len(codes) > _FEW_ROWS:
        return drawn, least + int(np.int64(last_within(levels[least:greatest], drawn)))
    for code in codes:  # these loads do not wait for each other, as those of a search would
        cut = max(cut, code * (levels[code] <= drawn))
    return drawn, cut


@helper
def _list_sparse(ranks: Ranks, column: int, rows: Array, space: Workspace) -> int:
    """Fill `codes` and `entries` with a column's entries in the node, and last, one code that stands for all zeros."""
    places, sample, entries = space.spare_rows, space.sample, space.entries
    n_found = list_entries(ranks, column, rows, space.place_of, places, space.codes)
    for i in range(n_found):
        entries.weights[i] = sample.weights[places[i]]
        for target in range(len(sample.amounts)):
            entries.amounts[target, i] = sample.amounts[target, places[i]]
            entries.slots[target, i] = sample.slots[target, places[i]]
    space.codes[n_found] = ranks.zero_codes[column] if n_found < len(rows) else space.codes[0]
    return n_found + 1


@inlined
def _note_places(rows: Array, place_of: Array) -> None:
    for i in range(len(rows) if len(place_of) else 0):
        place_of[rows[i]] = i


@helper
def _divide(ranks: Ranks, space: Workspace, split: Record, node: Record) -> int:
    """Move the left child's rows to the front, in order, and count them; and give the node its threshold."""
    rows, spare = space.rows[split.start : split.stop], space.spare_rows
    codes, cut = space.codes[: len(rows)], np.uint16(split.cut)
    if len(ranks.entry_starts):
        _note_places(rows, space.place_of)
        n_found = list_entries(ranks, split.column, rows, space.place_of, spare, space.buckets.of_row)
        for i in range(len(rows)):
            codes[i] = ranks.zero_codes[split.column]
        for i in range(n_found):
            codes[spare[i]] = space.buckets.of_row[i]
    else:
        gather(ranks, split.column, rows, codes)
    last_left, first_right, has_missing = np.uint16(0), np.uint16(EVERY_RANK), False
    for i in range(len(rows)):
        first_right = min(first_right, codes[i] if codes[i] > cut else np.uint16(EVERY_RANK))
        last_left = max(last_left, codes[i] if codes[i] <= cut else np.uint16(0))
        has_missing |= codes[i] == 0

    wrap, n_left = np.uint16(split.missing_right), np.uint64(0)  # less 1, rank 0 becomes the greatest
    for i in range(len(rows)):
        rows[n_left] = spare[np.uint64(i) - n_left] = rows[i]
        n_left += np.uint64(np.uint16(codes[i] - wrap) <= np.uint16(cut - wrap))
    right = rows[np.int64(n_left) :]
    for i in range(len(right)):
        right[i] = spare[i]

    missing_right = split.missing_right != 0 if has_missing else 2 * len(right) >= len(rows)
    node.column = 2 * split.column + missing_right
    node.threshold = np.inf
    if cut != EVERY_RANK:
        node.threshold = threshold_between(ranks, split.column, int(last_left), int(first_right), split.drawn)
    return len(rows) - len(right)


@inlined
def _push(heap: Records, place: int) -> None:
    """Add the record in the last place to a heap that ends before `place`."""
    while place and heap[(place - 1) >> 1].priority < heap[len(heap) - 1].priority:
        heap[place], place = heap[(place - 1) >> 1], (place - 1) >> 1
    heap[place] = heap[len(heap) - 1]


@inlined
def _pop(heap: Records, end: int) -> None:
    """Drop the first record of a heap whose last is at `end`."""
    place = 0
    while 2 * place + 1 < end:
        child = 2 * place + 1
        child += child + 1 < end and heap[child + 1].priority > heap[child].priority
        if heap[child].priority <= heap[end].priority:
            break
        heap[place], place = heap[child], child
    heap[place] = heap[end]
