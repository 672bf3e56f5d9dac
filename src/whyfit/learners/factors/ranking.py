"""Factors that rank a user's items above items drawn at random: a sampled softmax, which with one rival is BPR.

A step takes a few of one user's items and sets each against the same `N_RIVALS` drawn ones, so it makes many
comparisons for each row that it touches. Users and items are each dealt into `_N_GROUPS`; steps on different
groups of both share no row, so they run side by side and give one result on any number of threads.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from whyfit.core import blas, threads
from whyfit.core.arrays import Ints, Singles
from whyfit.core.elementary import exp, random_bits
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, load, store
from whyfit.learners.factors import solver, tables
from whyfit.learners.factors.model import Factors, Ranked
from whyfit.learners.lists import Lists, Members

N_RIVALS = 8
_N_OWN = 8  # the most of a user's items in one step
_N_GROUPS = 4
_ITEMS_IN_GROUP = 500  # at least, since rivals come from an item's own group
K = dict(rate=0.1, power=0.0, ridge=0.1)


def fit_ranking(
    lists: Lists,
    size: int = 64,
    penalty: float = 1.0,
    *,
    n_rounds: int | None = None,
    seed: int = 0,
    start: Factors | None = None,
) -> Factors:
    """Minimise the sum over pairs of `log(1 + sum(exp(rival's score - score)))`, with a ridge. Values are ignored.

    There are 20 passes by default, or 10 from a `start`.
    """
    n_rounds = (10 if start else 20) if n_rounds is None else n_rounds
    tables.check_problem(lists, size, penalty, n_rounds, start)
    rng, counts = np.random.default_rng(seed), lists.transposed.sizes
    users, items = (
        tables.padded(
            0.1 / math.sqrt(size) * rng.standard_normal((len(sizes), size), np.float32) * (sizes > 0)[:, None]
        )
        for sizes in (lists.sizes, counts)
    )
    biases = np.log((counts + 0.5) / (counts.mean() + 0.5)).astype(np.float32)
    if start:
        users[:, :size], items[:, :size] = start.users + 0.1 * users[:, :size], start.items + 0.1 * items[:, :size]
    n_groups = _N_GROUPS if np.count_nonzero(counts) >= _N_GROUPS * _ITEMS_IN_GROUP else 1
    by_count = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].astype(np.int32)
    rivals = [by_count[group::n_groups].copy() for group in range(n_groups)]
    groups = np.zeros(lists.n_members, np.int32)
    groups[by_count] = np.arange(len(by_count)) % n_groups
    order = rng.permutation(len(lists.members))
    owners, members = lists.owners[order], lists.members[order]
    split = Lists.of(owners * n_groups + groups[members], members, lists.values, len(users) * n_groups, len(items))
    n_steps = -(-split.sizes // _N_OWN)
    cells = np.repeat(np.arange(split.n_owners), n_steps)
    firsts = split.starts[cells] + _N_OWN * (np.arange(len(cells)) - (np.cumsum(n_steps) - n_steps)[cells])
    steps = np.column_stack([cells // n_groups, firsts, np.minimum(firsts + _N_OWN, split.starts[cells + 1])])
    blocks = [steps[cells % n_groups**2 == block] for block in range(n_groups**2)]
    ridges = [
        (K["ridge"] * penalty * np.maximum(n, 1) ** -K["power"]).astype(np.float32) for n in (lists.sizes, counts)
    ]

    def work(turn: int, rate: float, key: int, group: int) -> None:
        block = blocks[(group + turn) % n_groups * n_groups + group]
        block = block[np.random.default_rng([key, group]).permutation(len(block))]
        room = np.empty(_N_OWN + N_RIVALS, np.int32), np.empty(_N_OWN + N_RIVALS), tables.zeros(1, size)[0]
        _descend(block, split.members, rivals[group], users, items, biases, *ridges, rate, key + group, *room)

    for done in range(n_rounds * n_groups):
        rate = K["rate"] * (1 - done / (n_rounds * n_groups))
        threads.each(partial(work, done, rate, int(rng.integers(2**31))), range(n_groups))
    biases[counts == 0] = biases.min()
    with blas.one_thread():
        means = solver.summed(lists, items, 1 / np.maximum(lists.sizes, 1))[:, :size]
        means = np.column_stack([means, lists.sizes > 0])
        moments = tables.cross(means, means)
        slopes = np.linalg.solve(
            moments + np.diag(1e-3 * np.diag(moments) + 1e-9), tables.cross(means, users)[:, :size]
        )
    users, items = users[:, :size].copy(), items[:, :size].copy()
    return Factors("ranking", users, items, np.zeros(len(users), np.float32), biases, 0.0, Ranked(slopes))


@inlined
def _pulls(scores: Any, n_own: int) -> None:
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
    users: Singles,
    items: Singles,
    biases: Singles,
    user_ridges: Singles,
    item_ridges: Singles,
    rate: float,
    key: int,
    chosen: Members,
    scores: Any,
    change: Singles,
) -> None:
    for step in range(len(steps)):
        user, first, n_own = steps[step, 0], steps[step, 1], steps[step, 2] - steps[step, 1]
        own, count = users[user], n_own + N_RIVALS
        later = min(step + 2, len(steps) - 1)
        solver.fetch(users, steps[later, 0])
        for place in range(count):
            drawn = np.int64(random_bits(key, step * N_RIVALS + place - n_own)) * len(rivals) >> 32
            chosen[place] = members[first + place] if place < n_own else rivals[drawn]
            solver.fetch(items, chosen[place])
        for place in range(count):
            scores[place] = solver.product(own, items[chosen[place]]) + biases[chosen[place]]
        _pulls(scores[:count], n_own)
        for at in range(0, len(own), WIDTH):
            store(change, at, load(own, at))
        for place in range(count):
            item, pull = chosen[place], rate * scores[place]
            row, kept = items[item], 1 / (1 + rate * item_ridges[item]) if place < n_own else 1.0
            biases[item] += pull
            for at in range(0, len(own), WIDTH):
                store(change, at, load(change, at) + load(row, at) * pull)
                store(row, at, (load(row, at) + load(own, at) * pull) * kept)
        for at in range(0, len(own), WIDTH):
            store(own, at, load(change, at) * (1 / (1 + rate * n_own * user_ridges[user])))
