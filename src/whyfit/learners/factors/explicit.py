"""Factors for ratings and for likes, by variational Bayes (Ilin and Raiko 2010).

A round updates the users, the items, the noise and the priors. It ends by changing basis so that both priors are
diagonal, which saves many rounds, and by dropping the directions that the data do not support.
"""

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Array
from whyfit.core.errors import InputError
from whyfit.learners.factors import solver, tables
from whyfit.learners.factors.beliefs import Beliefs, learn_priors
from whyfit.learners.factors.model import Explicit, Factors, check_likes
from whyfit.learners.factors.traits import traits_of
from whyfit.learners.lists import Lists

_N_ROUNDS, _N_ROUNDS_FROM_START = 14, 7
_N_TRUSTING = 2  # first rounds, without doubts: these would wipe out random directions before they found a use
_OF_BIASES, _OF_VECTORS, _OF_NOISE = 0.2, 0.4, 0.6  # first guesses at variances, where that of the ratings is 1


def fit_ratings(
    lists: Lists,
    size: int = 31,
    penalty: float = 1.0,
    *,
    n_rounds: int | None = None,
    seed: int = 0,
    start: Factors | None = None,
) -> Factors:
    """Factors for a squared loss, the same on any scale of ratings. `size` is the most directions that may be used.

    The noise and the priors are learned; `penalty` weighs the priors against the ratings, and 1 is Bayes's rule.
    """
    return _fit(solver.RATINGS, lists, size, penalty, n_rounds, seed, start)


def fit_likes(
    lists: Lists,
    size: int = 31,
    penalty: float = 0.9,
    *,
    n_rounds: int | None = None,
    seed: int = 0,
    start: Factors | None = None,
) -> Factors:
    """As `fit_ratings`, for a logistic loss on values of 0 and 1."""
    return _fit(solver.LIKES, lists, size, penalty, n_rounds, seed, start)


def _fit(
    loss: int, lists: Lists, size: int, penalty: float, n_rounds: int | None, seed: int, start: Factors | None
) -> Factors:
    n_rounds = (_N_ROUNDS_FROM_START if start else _N_ROUNDS) if n_rounds is None else n_rounds
    tables.check_problem(lists, size, penalty, n_rounds, start)
    are_likes, scale = loss == solver.LIKES, (float(lists.values.min()), float(lists.values.max()))
    origin, unit = _origin_and_unit(lists.values, are_likes)
    if not are_likes:
        scaled = ((lists.values - np.float64(origin)) / unit).astype(np.float32)
        lists = Lists(lists.starts, lists.members, scaled, lists.n_members)
    origin, mean, noise = (0.0, origin, 1.0) if are_likes else (origin, 0.0, _OF_NOISE)
    with blas.one_thread():
        users, items = _first_beliefs(lists, size, unit, np.random.default_rng(seed), start)
        for done in range(n_rounds):
            is_trusting = not start and done < min(_N_TRUSTING, n_rounds // 2)
            for own, other in (users, items), (items, users):
                error = own.improve(other, loss, mean, penalty * noise)
                if is_trusting:
                    own.doubts[:] = 0
            if not is_trusting:
                noise = 1.0 if are_likes else min(max(error, 1e-3), 1.0)
                mean += learn_priors(users, items)
        users.improve(items, loss, mean, penalty * noise)  # last, so that each is where `fold_in` would put it
        hints, trend = users.traits.in_members(users.slopes * unit)
    items.means[items.lists.sizes == 0] = 0

    def vectors(table: Array, first: int = 1) -> Array:
        return np.pad(table[:, first : len(users.variances)], [(0, 0), (0, 1 + size - len(users.variances))])

    precisions = np.pad(penalty * noise / users.variances, (0, 1 + size - len(users.variances)), "edge")
    return Factors(
        "likes" if are_likes else "ratings",
        vectors(users.means * np.float32(unit)),
        vectors(items.means),
        users.means[:, 0] * unit,
        items.means[:, 0] * unit,
        origin + mean * unit,
        Explicit(are_likes, precisions, vectors(items.doubts), vectors(hints, 0), vectors(trend, 0)),
        *scale,
    )


def _origin_and_unit(values: Array, are_likes: bool) -> tuple[float, float]:
    if are_likes:
        check_likes(values)
        n_likes = np.count_nonzero(values)
        return float(np.log((n_likes + 0.5) / (len(values) - n_likes + 0.5))), 1.0
    unit = float(values.std(dtype=np.float64)) or 1.0
    if not 1e-15 < unit < 1e15:
        raise InputError(f"The ratings vary by about {unit:.0e}. Rescale them to vary by 1e-15 to 1e15.")
    return float(values.mean(dtype=np.float64)), unit


def _first_beliefs(
    lists: Lists, size: int, unit: float, rng: np.random.Generator, start: Factors | None
) -> tuple[Beliefs, Beliefs]:
    of_users, of_items = traits_of(lists, rng)
    users, (items, doubts) = (
        np.zeros((*shape, 1 + size), np.float32) for shape in ([lists.n_owners], [2, lists.n_members])
    )
    variances = np.append(_OF_BIASES, np.full(size, _OF_VECTORS / size))
    items[:, 1:] = rng.standard_normal((lists.n_members, size), np.float32) * variances[1] ** 0.5
    if start:
        if not isinstance(start.newcomers, Explicit):
            raise InputError("start was fitted to clicks, not to ratings or likes. Leave it out.")
        is_used, has_pairs = start.items.any(axis=0), lists.transposed.sizes > 0
        users[:, 0], users[:, 1:] = start.user_biases / unit, start.users / unit
        items[:, 0], doubts[:, 1:] = start.item_biases / unit, start.newcomers.doubts
        items[:, 1:] = np.where(is_used, start.items, 0.5 * items[:, 1:])
        variances[1:] = np.maximum((items**2 + doubts)[has_pairs, 1:].mean(axis=0), 1e-8)
    return (
        Beliefs.of(lists, of_users, users, np.zeros_like(users), np.append(_OF_BIASES, np.ones(size))),
        Beliefs.of(lists.transposed, of_items, items, doubts, variances),
    )
