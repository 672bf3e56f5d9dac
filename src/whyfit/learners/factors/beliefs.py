"""What variational Bayes believes of the users or of the items, and the steps that revise it.

Each bias and each entry of a vector has a mean and a variance, its *doubt*. The prior's mean is linear in `traits`.
"""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Singles
from whyfit.learners.factors import solver, tables
from whyfit.learners.factors.traits import Traits
from whyfit.learners.lists import Lists

_N_STEPS = 2
_ROWS_FOR_TRAIT = 3  # a ridge on the slopes: with this many rows for each trait, they are halved
_LEAST_STRENGTH = 1e-3  # a direction goes when its means hold less than this share of its prior's variance
_POOLING = 0.25  # the directions' variances move this far to their mean, or weak ones would be lost too early


@dataclass
class Beliefs:
    """The users or the items. A row is a bias and then a vector."""

    lists: Lists
    traits: Traits
    means: Singles
    doubts: Singles
    variances: Floats  # (1 + size,) of the prior
    slopes: Floats  # (n_traits, 1 + size) of its mean

    @staticmethod
    def of(lists: Lists, traits: Traits, means: Singles, doubts: Singles, variances: Floats) -> "Beliefs":
        slopes = np.zeros((traits.columns.shape[1], len(variances)))
        return Beliefs(lists, traits, tables.padded(means), tables.padded(doubts), variances, slopes)

    def improve(self, other: "Beliefs", loss: int, mean: float, noise: float) -> float:
        """Return the mean squared error that was expected before."""
        biases, their_doubts = other.means[:, 0].copy(), other.doubts[:, 0].copy()
        other.means[:, 0], other.doubts[:, 0] = 1, 0  # what our biases are multiplied by
        precisions = np.pad(noise / self.variances, (0, self.means.shape[1] - len(self.variances)), "maximum")
        known = biases + np.float32(mean), other.doubts, self.traits.columns, tables.padded(self.slopes)
        problem = solver.Problem(loss, other.means, tables.padded(precisions[None]), 0.0, *known, noise)
        squares = solver.improve(self.lists, problem, self.means, self.doubts, _N_STEPS)
        other.means[:, 0], other.doubts[:, 0] = biases, their_doubts
        self.doubts[:, len(self.variances) :] = 0
        return float(squares + their_doubts @ other.lists.sizes) / len(self.lists.values)

    def learn_prior(self) -> tuple[Floats, Floats, Floats]:
        """Set the slopes. Return the mean row, the covariance of the rows, and that of the prior."""
        count, used = int(np.count_nonzero(self.lists.sizes)), slice(len(self.variances))
        ones = np.ones((len(self.means), 1), np.float32)
        centre, doubt = (tables.cross(ones, table)[0, used] / count for table in (self.means, self.doubts))
        signal = tables.cross(self.means, self.means)[used, used] / count - np.outer(centre, centre)
        slopes = tables.cross(self.traits.columns, self.means)[:, used] / count
        trust = count / (count + _ROWS_FOR_TRAIT * len(slopes))
        self.slopes = trust * slopes
        spread = signal - trust * (2 - trust) * slopes.T @ slopes
        unsure = doubt + len(slopes) * self.variances / max(count, 4 * len(slopes))
        return centre, signal, spread + np.diag(unsure + 1e-5 * np.diag(signal) + 1e-8)

    def move(self, centre: Floats, other_centre: Floats, basis: Floats, variances: Floats) -> None:
        """Centre the rows, give the biases what the other side's centre added, and turn the vectors."""
        turn = np.pad(basis, [(1, 0), (1, 0)])
        turn[0, 0] = 1
        self.doubts = tables.times(self.doubts, turn**2)
        turn[1:, 0] = other_centre[1:]
        self.means = tables.times(self.means, turn, -centre @ turn)
        self.slopes, self.variances = self.slopes @ turn, variances


def learn_priors(users: Beliefs, items: Beliefs) -> float:
    """Choose the basis in which the users' prior is white and the items' diagonal. Return what the mean gains."""
    user_centre, user_signal, of_users = users.learn_prior()
    item_centre, item_signal, of_items = items.learn_prior()
    root = np.linalg.cholesky(of_users[1:, 1:])
    variances, basis = np.linalg.eigh(root.T @ of_items[1:, 1:] @ root)
    for_users, for_items = np.linalg.solve(root.T, basis), root @ basis
    strengths = np.diag(for_users.T @ user_signal[1:, 1:] @ for_users)
    strengths = strengths * np.diag(for_items.T @ item_signal[1:, 1:] @ for_items)
    kept = np.argsort(-strengths)[: max(1, np.count_nonzero(strengths > _LEAST_STRENGTH * variances + 1e-7))]
    variances = np.maximum((1 - _POOLING) * variances[kept] + _POOLING * variances[kept].mean(), 1e-8)
    users.move(user_centre, item_centre, for_users[:, kept], np.append(of_users[0, 0], np.ones(len(kept))))
    items.move(item_centre, user_centre, for_items[:, kept], np.append(of_items[0, 0], variances))
    return float(user_centre[0] + item_centre[0] + user_centre[1:] @ item_centre[1:])
