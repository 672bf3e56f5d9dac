"""Factors that rank a user's items above others drawn at random: a sampled softmax, which with one rival is BPR.

A step takes a few of one user's items and sets each against the same drawn rivals, so it makes many comparisons for
each row that it touches. Users and items are each dealt into groups; steps on different groups of both share no
row, so they run side by side and give one result on any number of threads.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from whyfit.core import blas, threads
from whyfit.core.arrays import Floats, Ints, Singles
from whyfit.core.elementary import exp, random_bits
from whyfit.core.intrinsics import prefetch
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, load, store
from whyfit.learners.factors import solver, tables
from whyfit.learners.factors.implicit import fit_implicit
from whyfit.learners.factors.model import Factors, Ranked
from whyfit.learners.lists import Lists, Members

_N_RIVALS, _N_OWN = 8, 8  # in one step, at most
_N_GROUPS = 4
_ITEMS_IN_GROUP = 500  # at least, since rivals come from an item's own group
_RATE = 0.1  # at first; it falls to zero
_RIDGE = 0.33  # for each pair, over the fourth root of the number of pairs that its user or item has


class _State(NamedTuple):
    users: Singles
    items: Singles
    biases: Singles
    user_ridges: Floats  # for each pair
    item_ridges: Floats
    handicaps: Floats  # the log of how often an item is drawn, which its score is lowered by


def fit_ranking(
    lists: Lists,
    size: int = 64,
    penalty: float = 1.0,
    *,
    n_rounds: int = 12,
    seed: int = 0,
    start: Factors | None = None,
) -> Factors:
    """Minimise the sum over pairs of `log(1 + sum(exp(rival's score - score)))`, with a ridge. Values are ignored.

    Rivals are drawn by popularity, which their scores are corrected for, and are never the user's own items.
    Without a `start`, it begins from a few rounds of least squares.
    """
    tables.check_problem(lists, size, penalty, n_rounds, start)
    rng, counts = np.random.default_rng(seed), lists.transposed.sizes
    if start is None:
        seen = Lists(lists.starts, lists.members, np.ones_like(lists.values), lists.n_members)
        start = fit_implicit(seen, size, 0.3, n_rounds=4, seed=seed, n_steps=1)
    scale = 1.0 if start.kind == "ranking" else 3.0
    users, items = (tables.padded(vectors * np.float32(scale)) for vectors in (start.users, start.items))
    biases = np.array(start.item_biases if start.kind == "ranking" else np.log1p(counts) / 2, np.float32)
    ridges = (_RIDGE * penalty * np.maximum(sizes, 1) ** -0.25 for sizes in (lists.sizes, counts))
    state = _State(users, items, biases, next(ridges), next(ridges), np.log(np.maximum(counts, 1)))
    rivals, cells, blocks = _dealt(lists)

    def work(turn: int, rate: float, key: int, group: int) -> None:
        block = blocks[(group + turn) % len(rivals) * len(rivals) + group]
        steps = np.take(block, np.random.default_rng([key, group]).permutation(len(block)), axis=0)
        room = np.empty(_N_OWN + _N_RIVALS, np.int32), np.empty(_N_OWN + _N_RIVALS), tables.zeros(1, size)[0]
        _descend(steps, cells.members, rivals[group], state, rate, key + group, *room)

    for turn in range(n_rounds * len(rivals)):
        rate = _RATE * (1 - turn / (n_rounds * len(rivals)))
        threads.each(partial(work, turn, rate, int(rng.integers(2**31))), range(len(rivals)))
    biases[counts == 0] = biases.min()
    newcomers, no_biases = _newcomers(lists, users, items, size), np.zeros(len(users), np.float32)
    return Factors("ranking", users[:, :size].copy(), items[:, :size].copy(), no_biases, biases, 0.0, newcomers)


def _dealt(lists: Lists) -> tuple[list[Members], Lists, list[Ints]]:
    """Each group's rivals to draw from; each user's items in each group, rising; and each pair of groups' steps.

    A step is a user, where that list begins and ends, and which of every how many items it takes.
    """
    by_item = lists.transposed
    by_count = np.argsort(-by_item.sizes, kind="stable")[: np.count_nonzero(by_item.sizes)].astype(np.int32)
    n_groups = _N_GROUPS if len(by_count) >= _N_GROUPS * _ITEMS_IN_GROUP else 1
    groups, members = np.zeros(lists.n_members, np.int32), by_item.owners
    groups[by_count] = np.arange(len(by_count)) % n_groups
    rivals = [members[groups[members] == group] for group in range(n_groups)]
    owners = by_item.members * n_groups + groups[members]
    cells = Lists.of(owners, members, by_item.values, lists.n_owners * n_groups, lists.n_members)
    strides = -(-cells.sizes // _N_OWN)
    cell = np.repeat(np.arange(cells.n_owners), strides)
    phases = np.arange(len(cell)) - (np.cumsum(strides) - strides)[cell]
    steps = np.column_stack([cell // n_groups, cells.starts[cell], cells.starts[cell + 1], phases, strides[cell]])
    return rivals, cells, [steps[cell % n_groups**2 == block] for block in range(n_groups**2)]


def _newcomers(lists: Lists, users: Singles, items: Singles, size: int) -> Ranked:
    means = solver.summed(lists, items, 1 / np.maximum(lists.sizes, 1))[:, :size]
    means = np.column_stack([means, lists.sizes > 0])
    with blas.one_thread():
        moments, targets = tables.cross(means, means), tables.cross(means, users)[:, :size]
        return Ranked(np.linalg.solve(moments + np.diag(1e-3 * np.diag(moments) + 1e-9), targets).astype(np.float64))


@inlined
def _holds(rising: Members, item: int) -> bool:
    first, count = 0, len(rising)
    while count > 1:
        first += (count >> 1) * (rising[np.uint64(first + (count >> 1))] <= item)
        count -= count >> 1
    return bool(rising[np.uint64(first)] == item)


@inlined
def _pulls(scores: Floats, n_own: int) -> None:
    """Turn the scores of the user's items, and then of the rivals, into minus the slopes of the loss."""
    against, shares = 0.0, 0.0
    for place in range(len(scores)):
        scores[place] = exp(min(max(scores[place], -100.0), 100.0))
    for place in range(n_own, len(scores)):
        against += scores[place]
    for place in range(n_own):
        share = 1 / (scores[place] + against)
        scores[place], shares = against * share, shares + share
    for place in range(n_own, len(scores)):
        scores[place] *= -shares


@kernel
def _descend(
    steps: Ints,
    members: Members,
    rivals: Members,
    state: _State,
    rate: float,
    key: int,
    chosen: Members,
    scores: Floats,
    moved: Singles,
) -> None:
    for step in range(len(steps)):
        user, cell, later = steps[step, 0], members[steps[step, 1] : steps[step, 2]], min(step + 2, len(steps) - 1)
        solver.fetch(state.users, steps[later, 0])
        prefetch(members, steps[later, 1])
        own, n_own = state.users[user], 0
        for place in range(steps[step, 3], len(cell), steps[step, 4]):
            chosen[n_own], n_own = cell[place], n_own + 1
            solver.fetch(state.items, cell[place])
        count = n_own
        for draw in range(_N_RIVALS):
            chosen[count] = rivals[np.int64(random_bits(key, step * _N_RIVALS + draw)) * len(rivals) >> 32]
            solver.fetch(state.items, chosen[count])
            count += not _holds(cell, chosen[count])
        for place in range(count):
            item = chosen[place]
            scores[place] = solver.product(own, state.items[item]) + state.biases[item] - state.handicaps[item]
        _pulls(scores[:count], n_own)
        for at in range(0, len(own), WIDTH):
            store(moved, at, load(own, at))
        for place in range(count):
            item, pull = chosen[place], rate * scores[place]
            row, kept = state.items[item], 1 / (1 + rate * state.item_ridges[item]) if place < n_own else 1.0
            state.biases[item] += pull
            for at in range(0, len(own), WIDTH):
                store(moved, at, load(moved, at) + load(row, at) * pull)
                store(row, at, (load(row, at) + load(own, at) * pull) * kept)
        for at in range(0, len(own), WIDTH):
            store(own, at, load(moved, at) * (1 / (1 + rate * n_own * state.user_ridges[user])))
