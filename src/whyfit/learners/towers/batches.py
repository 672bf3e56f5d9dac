"""Batches for the towers, and their cost and gradient."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Ints, Mask, Singles
from whyfit.learners.lists import Lists
from whyfit.learners.network.network import Network
from whyfit.learners.towers.inputs import LONG_HISTORY, Histories
from whyfit.learners.towers.model import ITEMS_ONE, USERS_ONE, Loss

_N_USERS, _N_TARGETS, _N_STRANGERS = 128, 4, 128  # in a batch; targets are for each user, and strangers for ranking
_SHORTENED, _ANONYMOUS = 0.3, 0.15  # the shares of users seen with little or no history, and without their columns
_LEAST_LOGIT = -30.0  # below the best; a smaller chance would turn subnormal on its way back, which is slow


class Batch(NamedTuple):
    user_X: Singles
    item_X: Singles
    users: Ints  # of each target: a row of `user_X`
    items: Ints  # and one of `item_X`
    values: Singles
    offsets: Singles  # added to the scores of each row of `item_X`


class Sampler:
    """Draws some of the `is_target` pairs. A user's history in a batch never holds the items to predict."""

    def __init__(
        self, lists: Lists, is_target: Mask, histories: Histories, own_X: Singles, loss: Loss, offset: float
    ) -> None:
        self._histories, self._own_X, self._loss, self._offset = histories, own_X, loss, offset
        self._values = histories.values if loss == "ratings" else lists.values
        self._pairs, self._sizes = np.flatnonzero(is_target), lists.sizes
        self._starts = np.searchsorted(self._pairs, lists.starts)
        self._counts = np.diff(self._starts)
        self._n_targets = np.minimum(-(-self._counts // _N_TARGETS), _N_TARGETS)
        chances = np.sqrt(self._counts) / np.sqrt(self._counts).sum()  # heavy users count for more, but not in full
        self._borders = chances.cumsum() / chances.cumsum()[-1]
        by_pair = np.repeat(_N_USERS * chances * self._n_targets / np.maximum(self._counts, 1), self._counts)
        draws = np.bincount(lists.members[self._pairs], by_pair, lists.n_members)  # expected in a batch
        self._pool = np.flatnonzero(draws)
        self._log_presence = np.log(-np.expm1(-draws - _N_STRANGERS / len(self._pool))).astype(np.float32)

    def draw(self, random: np.random.Generator) -> Batch:
        users = self._borders.searchsorted(random.random(_N_USERS), side="right")
        places = (random.random((_N_USERS, _N_TARGETS)) * self._counts[users, None]).astype(np.int64)
        pairs = self._pairs[self._starts[users, None] + places]
        is_used = np.arange(_N_TARGETS) < self._n_targets[users, None]
        targets = np.where(is_used, self._histories.items[pairs], np.int32(-1))

        phases, shortening, lengths, hiding = random.random((4, _N_USERS))
        most = np.where(shortening < _SHORTENED, (LONG_HISTORY ** (lengths**2)).astype(np.int64) - 1, LONG_HISTORY)
        summaries = self._histories.summarise(users, np.minimum(self._sizes[users], most), phases, targets)
        user_X = np.hstack([summaries, self._own_X[users] * (hiding >= _ANONYMOUS)[:, None]])

        n_strangers = _N_STRANGERS * (self._loss == "ranking")
        strangers = self._pool[random.integers(len(self._pool), size=n_strangers)]
        items, rows = np.unique(np.append(strangers, targets[is_used]), return_inverse=True)
        # An item that is seldom in a batch stands for many others there.
        offsets = -self._log_presence[items] if n_strangers else np.full(len(items), self._offset, np.float32)
        item_X, values = self._histories.item_X[items], self._values[pairs[is_used]]
        return Batch(user_X, item_X, is_used.nonzero()[0], rows[n_strangers:], values, offsets)


def cost(
    users: Network, items: Network, batch: Batch, loss: Loss, dropout: float = 0.0, seed: int = 0, learns: bool = False
) -> float:
    """The mean loss of the targets. If it `learns`, both networks are left with its gradient."""
    user_vectors = users.forward(batch.user_X, None, dropout, 2 * seed)
    item_vectors = items.forward(batch.item_X, None, dropout, 2 * seed + 1)
    user_vectors[:, USERS_ONE] = item_vectors[:, ITEMS_ONE] = 1
    scores = user_vectors @ item_vectors.T
    scores += batch.offsets
    losses, slopes = _softmax(scores, batch) if loss == "ranking" else _pointwise(scores, batch, loss)
    if learns:
        by_user, by_item = slopes @ item_vectors / len(losses), slopes.T @ user_vectors / len(losses)
        by_user[:, USERS_ONE] = by_item[:, ITEMS_ONE] = 0
        users.backward(by_user)
        items.backward(by_item)
    return float(losses.mean())


def _softmax(scores: Array, batch: Batch) -> tuple[Array, Array]:
    """Each target's surprise among the batch's items, and the gradient of their sum by the scores."""
    scores -= scores.max(axis=1, keepdims=True)
    slopes = np.exp(np.maximum(scores, _LEAST_LOGIT))
    totals = slopes.sum(axis=1)
    slopes *= (np.bincount(batch.users, minlength=len(scores)) / totals).astype(scores.dtype)[:, None]
    np.subtract.at(slopes, (batch.users, batch.items), 1)
    return np.log(totals)[batch.users] - scores[batch.users, batch.items], slopes


def _pointwise(scores: Array, batch: Batch, loss: Loss) -> tuple[Array, Array]:
    raw, slopes = scores[batch.users, batch.items], np.zeros_like(scores)
    if loss == "ratings":
        predicted, losses = raw, (raw - batch.values) ** 2 / 2
    else:
        predicted, losses = (1 + np.tanh(raw / 2)) / 2, np.logaddexp(0, raw) - batch.values * raw
    np.add.at(slopes, (batch.users, batch.items), predicted - batch.values)
    return losses, slopes
