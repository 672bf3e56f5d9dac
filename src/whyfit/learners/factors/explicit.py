"""Factors for ratings and for likes, by variational Bayes (Ilin and Raiko 2010).

Each bias and each entry of a vector has a mean and a variance, its *doubt*. A round updates the users, then the
items, then the priors, whose means are linear in `traits`. It ends by changing basis so that both priors are
diagonal, which saves many rounds, and by dropping the directions that the data do not support.
"""

from dataclasses import dataclass

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Singles
from whyfit.core.errors import InputError
from whyfit.learners.factors import solver, tables
from whyfit.learners.factors.model import Explicit, Factors, check_likes
from whyfit.learners.factors.traits import Traits, traits_of
from whyfit.learners.lists import Lists

K = dict(steps=2, warm=2, init=0.3, noise=0.6, dead=1e-3, js=1.0, uv=1.0)


def fit_ratings(
    lists: Lists,
    size: int = 30,
    penalty: float = 0.8,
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
    size: int = 30,
    penalty: float = 0.8,
    *,
    n_rounds: int | None = None,
    seed: int = 0,
    start: Factors | None = None,
) -> Factors:
    """As `fit_ratings`, for a logistic loss on values of 0 and 1."""
    return _fit(solver.LIKES, lists, size, penalty, n_rounds, seed, start)


@dataclass
class _Side:
    """The users or the items. A row is a bias and then a vector."""

    lists: Lists
    traits: Traits
    means: Singles
    doubts: Singles
    variances: Floats  # (1 + size,) of the prior
    slopes: Floats  # (n_traits, 1 + size) of its mean

    @staticmethod
    def of(lists: Lists, traits: Traits, rows: Singles, variance: float) -> "_Side":
        variances = np.append(0.2, np.full(rows.shape[1] - 1, variance))
        slopes = np.zeros((traits.columns.shape[1], rows.shape[1]))
        return _Side(lists, traits, tables.padded(rows), tables.zeros(*rows.shape), variances, slopes)

    def improve(self, other: "_Side", loss: int, mean: float, noise: float) -> float:
        """Return the mean squared error that was expected before."""
        biases, their_doubts = other.means[:, 0].copy(), other.doubts[:, 0].copy()
        other.means[:, 0], other.doubts[:, 0] = 1, 0  # what our biases are multiplied by
        precisions = np.pad(noise / self.variances, (0, self.means.shape[1] - len(self.variances)), "maximum")
        known = biases + np.float32(mean), other.doubts, self.traits.columns, tables.padded(self.slopes)
        problem = solver.Problem(loss, other.means, tables.padded(precisions[None]), 0.0, *known, noise)
        squares = solver.improve(self.lists, problem, self.means, self.doubts, K["steps"])
        other.means[:, 0], other.doubts[:, 0] = biases, their_doubts
        self.doubts[:, len(self.variances) :] = 0
        return float(squares + their_doubts @ other.lists.sizes) / len(self.lists.values)

    def learn_prior(self) -> tuple[Floats, Floats, Floats]:
        """Set the slopes. Return the mean row, the covariance of the rows, and that of the prior."""
        count, used = np.count_nonzero(self.lists.sizes), slice(len(self.variances))
        ones = np.ones((len(self.means), 1), np.float32)
        centre, doubt = (tables.cross(ones, table)[0, used] / count for table in (self.means, self.doubts))
        signal = tables.cross(self.means, self.means)[used, used] / count - np.outer(centre, centre)
        slopes = tables.cross(self.traits.columns, self.means)[:, used] / count
        chance = K["js"] * self.variances / count  # the square of a slope on a trait that says nothing
        trust = (slopes**2).mean(axis=0) / ((slopes**2).mean(axis=0) + chance)
        self.slopes = slopes * trust
        explained = slopes.T @ self.slopes
        unsure = doubt + K["uv"] * len(slopes) * trust * self.variances / max(count, 4 * len(slopes))
        spread = signal - explained - explained.T + self.slopes.T @ self.slopes
        return centre, signal, spread + np.diag(unsure + 1e-5 * np.diag(signal) + 1e-8)

    def move(self, centre: Floats, other_centre: Floats, basis: Floats, variances: Floats) -> None:
        """Centre the rows, give the biases what the other side's centre added, and turn the vectors."""
        turn = np.pad(basis, [(1, 0), (1, 0)])
        turn[0, 0] = 1
        self.doubts = tables.times(self.doubts, turn**2)
        turn[1:, 0] = other_centre[1:]
        self.means = tables.times(self.means, turn, -centre @ turn)
        self.slopes, self.variances = self.slopes @ turn, variances


def _fit(
    loss: int, lists: Lists, size: int, penalty: float, n_rounds: int | None, seed: int, start: Factors | None
) -> Factors:
    n_rounds = (12 if start else 20) if n_rounds is None else n_rounds
    tables.check_problem(lists, size, penalty, n_rounds, start)
    values, rng = lists.values, np.random.default_rng(seed)
    if loss == solver.LIKES:
        check_likes(values)
        origin, unit, mean = 0.0, 1.0, float(np.log((values.sum() + 0.5) / ((1 - values).sum() + 0.5)))
    else:
        origin, unit, mean = float(values.mean(dtype=np.float64)), float(values.std(dtype=np.float64)) or 1.0, 0.0
        if not 1e-15 < unit < 1e15:
            raise InputError(f"The ratings vary by about {unit:.0e}. Rescale them to vary by 1e-15 to 1e15.")
        scaled = ((values - np.float64(origin)) / unit).astype(np.float32)
        lists = Lists(lists.starts, lists.members, scaled, lists.n_members)
    variance, noise = K["init"] / size, K["noise"] if loss == solver.RATINGS else 1.0
    rows = np.zeros((lists.n_owners, 1 + size), np.float32), np.zeros((lists.n_members, 1 + size), np.float32)
    rows[1][:, 1:] = rng.standard_normal((lists.n_members, size), np.float32) * variance**0.5
    with blas.one_thread():
        of_users, of_items = traits_of(lists, rng)
        users, items = _Side.of(lists, of_users, rows[0], 1.0), _Side.of(lists.transposed, of_items, rows[1], variance)
        for done in range(n_rounds):
            users.improve(items, loss, mean, penalty * noise)
            if done < K["warm"]:
                users.doubts[:] = 0
            error = items.improve(users, loss, mean, penalty * noise)
            if done < K["warm"]:
                items.doubts[:] = 0
                continue
            noise = max(error, 1e-3) if loss == solver.RATINGS else 1.0
            mean += _learn_priors(users, items)
        users.improve(items, loss, mean, penalty * noise)
        items.means[items.lists.sizes == 0] = 0
        hints, trend = users.traits.in_members(users.slopes * unit)
    unused = size + 1 - len(users.variances)
    widened = [(0, 0), (0, unused)]
    user_rows, item_rows, doubts = (
        np.pad(table[:, : len(users.variances)], widened) for table in (users.means * unit, items.means, items.doubts)
    )
    precisions = np.pad(penalty * noise / users.variances, (0, unused), constant_values=1)
    newcomers = Explicit(
        loss == solver.LIKES, precisions, doubts[:, 1:].copy(), np.pad(hints, widened), np.pad(trend, widened)
    )
    parts = user_rows[:, 1:].copy(), item_rows[:, 1:].copy(), user_rows[:, 0].copy(), item_rows[:, 0] * unit
    scale = float(values.min()), float(values.max())
    return Factors("likes" if loss == solver.LIKES else "ratings", *parts, origin + mean * unit, newcomers, *scale)


def _learn_priors(users: _Side, items: _Side) -> float:
    """Choose the basis in which the users' prior is white and the items' diagonal. Return what the mean gains."""
    (user_centre, user_signal, of_users), (item_centre, item_signal, of_items) = (
        users.learn_prior(),
        items.learn_prior(),
    )
    root = np.linalg.cholesky(of_users[1:, 1:])
    variances, basis = np.linalg.eigh(root.T @ of_items[1:, 1:] @ root)
    for_users, for_items = np.linalg.solve(root.T, basis), root @ basis
    strengths = np.diag(for_users.T @ user_signal[1:, 1:] @ for_users) * np.diag(
        for_items.T @ item_signal[1:, 1:] @ for_items
    )
    kept = np.argsort(-strengths)[: max(1, np.count_nonzero(strengths > K["dead"] * variances + 1e-7))]
    users.move(user_centre, item_centre, for_users[:, kept], np.append(of_users[0, 0], np.ones(len(kept))))
    items.move(item_centre, user_centre, for_items[:, kept], np.append(of_items[0, 0], variances[kept].clip(1e-8)))
    return float(user_centre[0] + item_centre[0] + user_centre[1:] @ item_centre[1:])
