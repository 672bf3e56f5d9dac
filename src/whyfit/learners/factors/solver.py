"""Half a round of alternating least squares: each owner's vector moves to its best, given those of the members.

An owner takes a few conjugate-gradient steps, preconditioned by the diagonal, on the quadratic model of

    loss(rows @ own + offsets) + sum(weights @ doubts * own**2) / 2 + sum(precisions * (own - prior)**2) / 2

where `rows` are its members' vectors, `doubts` their variances and `weights` the curvature of the loss at each
pair. No matrix is formed, so a step costs one pass over the pairs, which it takes four at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Singles
from whyfit.core.elementary import exp
from whyfit.core.intrinsics import prefetch
from whyfit.core.kernel import helper, inlined, kernel
from whyfit.core.lanes import WIDTH, filled, load, store, total
from whyfit.learners.factors import tables
from whyfit.learners.factors.model import LONGEST_STEP
from whyfit.learners.lists import Lists, Members

RATINGS, LIKES, STRENGTHS = range(3)
NONE = np.empty((0, 0), np.float32)

_AHEAD = 12  # pairs whose rows are on their way to the cache
_CACHED_CELLS = 2**16  # the rows of a list up to this long are still there for the next step


class Problem(NamedTuple):
    """One side's task. Strengths have no offsets, doubts, features or noise."""

    loss: int
    vectors: Singles  # (n_members, width)
    precisions: Singles  # (1, width)
    confidence: float = 0.0
    offsets: Singles = NONE.reshape(-1)  # (n_members,)
    doubts: Singles = NONE  # (n_members, width)
    features: Singles = NONE  # (n_owners, n_features)
    slopes: Singles = NONE  # (n_features, width): the prior's mean is features @ slopes
    noise: float = 1.0  # the variance of a pair of weight 1
    stride: float = 1.0  # how far to go, where 1 is all the way to the best


def improve(lists: Lists, problem: Problem, owns: Singles, doubts: Singles, n_steps: int) -> float:
    """Update `owns`, and the `doubts` about them. For ratings, return the expected sum of squared errors before."""

    def work(first: int, stop: int) -> float:
        priors = NONE if problem.loss == STRENGTHS else problem.features[first:stop] @ problem.slopes
        weights, room = np.empty(lists.sizes[first:stop].max() + 4, np.float32), tables.zeros(5, owns.shape[1])
        pairs = lists.starts[first : stop + 1], lists.members, lists.values
        return _improve(*pairs, problem, priors, owns[first:stop], doubts[first:stop], n_steps, weights, room)

    return sum(tables.over_owners(work, lists))


@inlined
def fetch(table: Singles, row: int) -> None:
    for column in range(0, table.shape[1], 16):
        prefetch(table, row * table.shape[1] + column)


@inlined
def product(left: Singles, right: Singles) -> Any:
    lanes = filled(left, 0.0)
    for at in range(0, len(left), WIDTH):
        lanes = lanes + load(left, at) * load(right, at)
    return total(lanes)


@inlined
def _four(members: Members, pair: int, last: int, width: int) -> tuple[int, int, int, int]:
    """Where the rows of four pairs begin. The last pair stands for any beyond it."""
    a, b = members[np.uint64(pair)], members[np.uint64(min(pair + 1, last))]
    c, d = members[np.uint64(min(pair + 2, last))], members[np.uint64(min(pair + 3, last))]
    return a * width, b * width, c * width, d * width


@inlined
def _products(table: Singles, rows: Any, vector: Singles) -> Any:
    a = b = c = d = filled(table, 0.0)
    for at in range(0, len(vector), WIDTH):
        lanes = load(vector, at)
        a, b = a + lanes * load(table, rows[0] + at), b + lanes * load(table, rows[1] + at)
        c, d = c + lanes * load(table, rows[2] + at), d + lanes * load(table, rows[3] + at)
    return total(a), total(b), total(c), total(d)


@inlined
def _add(table: Singles, rows: Any, by: Any, squared: bool, out: Singles) -> None:
    for at in range(0, len(out), WIDTH):
        a, b = load(table, rows[0] + at), load(table, rows[1] + at)
        c, d = load(table, rows[2] + at), load(table, rows[3] + at)
        if squared:
            a, b, c, d = a * a, b * b, c * c, d * d
        store(out, at, load(out, at) + (a * by[0] + b * by[1] + c * by[2] + d * by[3]))


@inlined
def _pull_and_weight(problem: Problem, member: int, value: Any, score: Any) -> tuple[Any, Any]:
    """Minus the slope of the loss at a pair's score, and its curvature."""
    one = np.float32(1)
    if problem.loss == STRENGTHS:  # less the cost of a pair not seen, which is in the precisions
        weight = np.float32(problem.confidence) * value
        return one + weight * (one - score), weight
    score += problem.offsets[np.uint64(member)]
    if problem.loss == RATINGS:
        return value - score, one
    chance = one / (one + np.float32(exp(-score)))
    return value - chance, max(chance * (one - chance), abs(value - chance) / np.float32(LONGEST_STEP))


@helper
def _expand(
    members: Members, values: Singles, count: int, problem: Problem, own: Singles, weights: Singles, room: Singles
) -> float:
    """Sum the pulls, the curvature's diagonal and the doubts into `room`. `members` runs on into the next lists."""
    vectors, has_doubts, pulls, squares = problem.vectors, problem.loss != STRENGTHS, room[3], 0.0
    for pair in range(0, count, 4):
        for later in range(pair + _AHEAD, min(pair + _AHEAD + min(4, count - pair), len(members))):
            fetch(vectors, members[np.uint64(later)])
            if has_doubts:
                fetch(problem.doubts, members[np.uint64(later)])
        rows = _four(members, pair, count - 1, len(own))
        scores = _products(vectors, rows, own)
        for each in range(4):
            at, is_real = np.uint64(min(pair + each, count - 1)), np.float32(pair + each < count)
            pull, weight = _pull_and_weight(problem, members[at], values[at], scores[each])
            pulls[each], weights[np.uint64(pair + each)] = pull * is_real, weight * is_real
        by, curving = _next_four(pulls, 0), _next_four(weights, pair)
        squares += by[0] * by[0] + by[1] * by[1] + by[2] * by[2] + by[3] * by[3]
        _add(vectors, rows, by, False, room[0])
        _add(vectors, rows, curving, True, room[1])
        if has_doubts:
            _add(problem.doubts, rows, curving, False, room[2])
    return squares


@inlined
def _next_four(values: Singles, first: int) -> Any:
    a, b = values[np.uint64(first)], values[np.uint64(first + 1)]
    return a, b, values[np.uint64(first + 2)], values[np.uint64(first + 3)]


@helper
def _descend(
    members: Members, vectors: Singles, weights: Singles, own: Singles, n_steps: int, room: Singles, stride: float
) -> None:
    residual, scales, diagonal, direction, bent = room[0], room[1], room[2], room[3], room[4]
    count, width, before = len(members), len(own), np.float32(np.inf)
    for _ in range(n_steps):
        for at in range(0, width, WIDTH):
            store(bent, at, load(residual, at) * load(scales, at))
        left = product(bent, residual)
        if not left > 1e-20:
            return
        for at in range(0, width, WIDTH):
            store(direction, at, load(bent, at) + load(direction, at) * (left / before))
            store(bent, at, load(direction, at) * load(diagonal, at))
        for pair in range(0, count, 4):
            if count * width > _CACHED_CELLS:
                for later in range(pair + _AHEAD, min(pair + _AHEAD + 4, count)):
                    fetch(vectors, members[np.uint64(later)])
            rows, by = _four(members, pair, count - 1, width), _next_four(weights, pair)
            a, b, c, d = _products(vectors, rows, direction)
            _add(vectors, rows, (a * by[0], b * by[1], c * by[2], d * by[3]), False, bent)
        length, before = left / product(direction, bent), left
        for at in range(0, width, WIDTH):
            store(own, at, load(own, at) + load(direction, at) * (length * stride))
            store(residual, at, load(residual, at) - load(bent, at) * length)


@kernel
def _improve(
    starts: Ints,
    members: Members,
    values: Singles,
    problem: Problem,
    priors: Singles,
    owns: Singles,
    doubts: Singles,
    n_steps: int,
    weights: Singles,
    room: Singles,
) -> float:
    width, zero, squares = owns.shape[1], filled(owns, 0.0), 0.0
    for owner in range(len(owns)):
        first, stop, own = starts[owner], starts[owner + 1], owns[owner]
        for at in range(0, room.size, WIDTH):
            store(room, at, zero)
        squares += _expand(members[first:], values[first:], stop - first, problem, own, weights, room)
        for at in range(0, width, WIDTH):
            mean = load(own, at) * min(stop - first, 1)
            precision, curvature, doubt = load(problem.precisions, at), load(room[1], at), load(room[2], at)
            residual, scale = load(room[0], at) - (doubt + precision) * mean, 1 / (curvature + doubt + precision)
            if problem.loss != STRENGTHS:
                variance = scale * (problem.noise * (stop > first))
                residual = residual + precision * load(priors[owner], at)
                squares += total(variance * (curvature + doubt) + mean * mean * doubt)
                store(doubts[owner], at, variance)
            store(own, at, mean)
            store(room[0], at, residual)
            store(room[1], at, scale)
            store(room[2], at, doubt + precision)
        _descend(members[first:stop], problem.vectors, weights, own, n_steps * (stop > first), room, problem.stride)
    return squares


def summed(lists: Lists, table: Singles, scales: Floats) -> Singles:
    """For each owner, the sum of its members' rows times its own scale."""
    out = tables.zeros(lists.n_owners, table.shape[1])
    tables.over_owners(lambda a, b: _sum(lists.starts[a : b + 1], lists.members, table, scales[a:b], out[a:b]), lists)
    return out


@kernel
def _sum(starts: Ints, members: Members, table: Singles, scales: Floats, out: Singles) -> None:
    for owner in range(len(out)):
        for at in range(0, out.shape[1], WIDTH):
            lanes = filled(out, 0.0)
            for member in members[starts[owner] : starts[owner + 1]]:
                lanes = lanes + load(table, member * out.shape[1] + at)
            store(out[owner], at, lanes * scales[owner])
