"""The steps of growing a tree that threads share. Each is given a part: some of the rows, or some columns."""

import numpy as np

from whyfit.core.arrays import Ints, Record
from whyfit.core.kernel import helper, inlined, spliced
from whyfit.learners.trees.histogram import accumulate, add, copy, move_tally, subtract
from whyfit.learners.trees.packing import BLOCK, measure, pack
from whyfit.learners.trees.partition import partition
from whyfit.learners.trees.predictor import add_tree
from whyfit.learners.trees.splitting import search_category, search_number
from whyfit.learners.trees.workspace import Workspace

MEASURE, PACK, PARTITION, SUM_ROWS, SEARCH, UPDATE = range(1, 7)


@helper
def do_part(space: Workspace, step: int, part: int) -> None:
    """Do one part of one step."""
    plan = space.plan[0]
    if step <= PACK:
        _prepare_rows(space, plan, step, part)
    elif step == PARTITION:
        split, own = space.splits[plan.n_splits - 1], space.shares[part]
        left, right, parity = own[split.leaf], own[plan.n_splits], space.leaves[split.leaf].depth & 1
        source, target = space.rows[part, 1 - parity], space.rows[part, parity]
        start, stop = left.start, left.stop
        n_left = partition(space.bins[split.column], split.goes_right, source[start:stop], target[start:stop])
        left.stop, right.start, right.stop = start + n_left, start + n_left, stop
    elif step == UPDATE:
        n_rows, raw = len(space.weight), space.raw[plan.output]
        start, stop = n_rows * part // plan.n_parts, n_rows * (part + 1) // plan.n_parts
        add_tree(space.splits[: plan.n_splits], space.values, space.bins, raw, start, stop)
    else:
        _sum_and_search(space, plan, step, part)


@inlined
def _prepare_rows(space: Workspace, plan: Record, step: int, part: int) -> None:
    """Measure this part's blocks; or, once the scales are known, pack them and list the root's rows."""
    rows, n_listed, total = space.rows[part, 0], np.uint64(0), 0
    for block in range(len(space.sizes)):
        if block // plan.stripe % plan.n_parts != part:
            continue
        start, stop = block * BLOCK, (block + 1) * BLOCK
        gradient, curvature = (
            space.gradient[plan.output, start:stop],
            space.curvature[plan.output, start:stop],
        )
        weight, packed = space.weight[start:stop], space.packed[start:stop]
        if step == MEASURE:
            measure(gradient, curvature, weight, space.sizes[block])
            continue
        total += pack(gradient, curvature, weight, start, plan, packed)
        for i in range(len(packed)):
            rows[n_listed] = start + i
            n_listed += np.uint64(packed[i] & 1)
    root = space.shares[part, 0]
    root.start, root.stop, root.total = 0, n_listed, total


@spliced
def _sum_and_search(space: Workspace, plan: Record, step: int, part: int) -> None:
    """Make the histograms of two siblings and find their best splits, a word's columns at a time.

    A large leaf is first summed by rows (`SUM_ROWS`: this part's rows, all columns), and `SEARCH` adds up the
    parts. For a small one that would cost more than it saves, so `SEARCH` sums all rows for its own columns.
    """
    smaller, tally = space.leaves[plan.smaller], space.tallies[part]
    histogram = space.histograms[part if step == SUM_ROWS else smaller.histogram]
    if step == SEARCH:
        space.shares[part, plan.smaller].gain_bits = space.shares[part, max(plan.larger, 0)].gain_bits = 0
    for word in range(len(space.words)):
        first = space.word_starts[word]
        columns, lanes = space.columns[first : space.word_starts[word + 1]], 0
        for lane in range(len(columns)):
            lanes |= (columns[lane].part >= 0 if step == SUM_ROWS else columns[lane].part == part) << lane
        if lanes and (step == SUM_ROWS or not plan.by_rows):
            for owner in range(plan.n_parts):
                if step == SEARCH or owner == part:
                    share = space.shares[owner, plan.smaller]
                    rows = space.rows[owner, smaller.depth & 1, share.start :]
                    n_rows, is_overflow = share.stop - share.start, columns[0].is_overflow
                    accumulate(space.words[word], lanes, is_overflow, rows, n_rows, space.packed, tally)
            move_tally(tally, lanes, columns, histogram)
        if step == SEARCH:
            for lane in range(len(columns)):
                if lanes & (1 << lane):
                    _search_column(space, plan, first + lane, part, histogram)


@spliced
def _search_column(space: Workspace, plan: Record, index: int, part: int, histogram: Ints) -> None:
    column = space.columns[index]
    start, stop = column.start, column.stop
    sums = histogram[start:stop]
    if plan.by_rows:
        copy(space.histograms[0, start:stop], sums)
        for owner in range(1, plan.n_parts):
            add(space.histograms[owner, start:stop], sums)
    for sibling in range(1 if plan.larger < 0 else 2):
        number = plan.larger if sibling else plan.smaller
        leaf, best = space.leaves[number], space.shares[part, number]
        if not leaf.can_split:
            continue
        if sibling:
            of_parent = space.histograms[leaf.histogram, start:stop]
            subtract(sums, of_parent)
            sums = of_parent
        if column.is_category:
            search_category(sums, index, column, leaf, plan, best)
        else:
            search_number(sums, index, column, leaf, plan, best)
