"""Growing one tree, best leaf first. The leader decides; the team does the steps."""

import numpy as np

from whyfit.core.arrays import Record, Records
from whyfit.core.intrinsics import reinterpret
from whyfit.core.kernel import helper, inlined, kernel, spliced
from whyfit.core.team import DISMISSED, next_step, post, report_done, take_back, wait_for_assistants
from whyfit.learners.trees.packing import choose_scales, unpack
from whyfit.learners.trees.splitting import side_value
from whyfit.learners.trees.steps import MEASURE, PACK, PARTITION, SEARCH, SUM_ROWS, UPDATE, do_part
from whyfit.learners.trees.workspace import Workspace

GROW, ADD, ASSIST = 1, 2, 4

_GROUP_L2 = 10.0
_FEW_ROWS = 1000  # the leader partitions these sooner than it hears from an assistant


@kernel
def run(space: Workspace, duty: int, part: int, output: int, key: int) -> int:
    """`GROW` a tree for `output`, `ADD` it to the raw predictions, or both; or `ASSIST` until dismissed.

    One kernel has all three duties so that the steps are compiled once. It returns the number of splits.
    """
    plan = space.plan[0]
    while duty == ASSIST:
        step = next_step(space.mailboxes, part)
        if step == DISMISSED:
            return 0
        do_part(space, step, part)
        report_done(space.mailboxes, part)
    if duty & GROW:
        plan.output, plan.key = output, key
        _grow(space, plan)
    if duty & ADD:
        _share(space, UPDATE, False)
    return int(plan.n_splits)


@helper
def _share(space: Workspace, step: int, is_small: bool) -> None:
    if not is_small:
        post(space.mailboxes, step)
    for part in range(space.plan[0].n_parts):
        if part == 0 or is_small or take_back(space.mailboxes, part, step):
            do_part(space, step, part)
    wait_for_assistants(space.mailboxes)


@spliced
def _grow(space: Workspace, plan: Record) -> None:
    _share(space, MEASURE, False)
    choose_scales(space.sizes, plan)
    plan.l1 = min(plan.l1_strength * plan.gradient_scale, 1e18)
    plan.l2 = min(plan.l2_strength * plan.curvature_scale, 1e18)
    plan.group_l2 = min(_GROUP_L2 * plan.curvature_scale, 1e18)
    _share(space, PACK, False)

    root = space.leaves[0]
    root.total, root.depth, root.parent, root.histogram = 0, 0, -1, plan.n_parts
    root.lowest, root.highest = -np.inf, np.inf
    for part in range(plan.n_parts):
        root.total += space.shares[part, 0].total
    plan.n_splits, left, right = 0, 0, -1
    while plan.n_splits < len(space.splits):
        _find_splits(space, plan, left, right)
        left = 0
        for leaf in range(1, plan.n_splits + 1):
            if space.leaves[leaf].gain_bits > space.leaves[left].gain_bits:
                left = leaf
        if not space.leaves[left].gain_bits:
            break
        right = _split(space, plan, left)
        _share(space, PARTITION, space.leaves[left].n_rows < _FEW_ROWS)

    unit = plan.curvature_scale / plan.gradient_scale
    for leaf in range(plan.n_splits + 1):
        step = unit * _value(space.leaves[leaf].total, space.leaves[leaf], plan)
        space.values[leaf] = plan.learning_rate * min(max(step, -plan.max_step), plan.max_step)
        space.leaves[leaf].n_rows = _count_rows(space.shares, leaf)
    if not plan.n_splits and unpack(root.total, plan)[0] ** 2.0 <= 4 * root.n_rows:  # nothing but rounding is left
        space.values[0] = 0.0


@spliced
def _find_splits(space: Workspace, plan: Record, left: int, right: int) -> None:
    """Find the best split of two new siblings, or of the root, whose `right` is -1."""
    leaves, any_can_split = space.leaves, False
    for number in (left, max(right, 0)):
        leaf = leaves[number]
        leaf.n_rows, leaf.gain_bits = _count_rows(space.shares, number), 0
        leaf.can_split = leaf.n_rows >= 2 * plan.min_rows and leaf.depth < plan.max_depth
        any_can_split |= leaf.can_split
    if not any_can_split:
        return
    plan.smaller, plan.larger = left, right
    if right >= 0:
        if leaves[right].n_rows < leaves[left].n_rows:
            plan.smaller, plan.larger = right, left
        leaves[plan.larger].histogram = leaves[left].histogram  # the parent's, which becomes the difference
        leaves[plan.smaller].histogram = plan.n_parts + right
    plan.by_rows = leaves[plan.smaller].n_rows >= plan.many_rows
    for step in range(SUM_ROWS if plan.by_rows else SEARCH, SEARCH + 1):
        _share(space, step, False)
    for number in (left, max(right, 0)):
        for part in range(plan.n_parts):  # parts hold the columns in order, so the first column wins a tie
            if space.shares[part, number].gain_bits >> 8 > leaves[number].gain_bits:
                leaves[number].gain_bits = space.shares[part, number].gain_bits >> 8
                leaves[number].best_part = part


@inlined
def _split(space: Workspace, plan: Record, number: int) -> int:
    """Record the best split of a leaf, which becomes its own left child. Return the right child's number."""
    left, right = space.leaves[number], space.leaves[plan.n_splits + 1]
    best, split = space.shares[left.best_part, number], space.splits[plan.n_splits]
    split.column, split.leaf, split.following[0], split.following[1] = best.column, number, 0, 0
    twice_gain = reinterpret(np.int32(left.gain_bits << 8), np.float32)
    split.gain = twice_gain / 2 * plan.curvature_scale / plan.gradient_scale / plan.gradient_scale
    for word in range(4):
        split.goes_right[word] = best.goes_right[word]
    if left.parent >= 0:
        space.splits[left.parent].following[left.side] = plan.n_splits

    left.total, right.total = best.left, left.total - best.left
    left.depth = right.depth = left.depth + 1
    left.parent, left.side, right.parent, right.side = plan.n_splits, 0, plan.n_splits, 1
    right.lowest, right.highest = left.lowest, left.highest
    middle = (_value(left.total, left, plan) + _value(right.total, right, plan)) / 2
    if space.columns[best.column].direction > 0:  # no leaf below one child may ever cross one below the other
        left.highest = right.lowest = middle
    elif space.columns[best.column].direction < 0:
        left.lowest = right.highest = middle
    plan.n_splits += 1
    return int(plan.n_splits)


@helper
def _count_rows(shares: Records, leaf: int) -> int:
    n_rows = 0
    for part in range(len(shares)):
        n_rows += shares[part, leaf].stop - shares[part, leaf].start
    return n_rows


@helper
def _value(total: int, leaf: Record, plan: Record) -> float:
    gradient, curvature, _ = unpack(total, plan)
    return float(side_value(gradient, max(curvature, np.int32(1)), plan.l2, leaf, plan)[0])
