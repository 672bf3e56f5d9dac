"""Training the towers: until they stop improving on items and users that are held back, then briefly on all."""

from collections.abc import Iterable
from functools import partial
from typing import get_args

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Array, Mask, Singles
from whyfit.core.errors import InputError, check_choice, check_whole
from whyfit.core.optimisers import Optimiser, update
from whyfit.core.products import gemm_for
from whyfit.learners.lists import Lists
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.network import Network
from whyfit.learners.towers.batches import Batch, Sampler, cost
from whyfit.learners.towers.inputs import N_SUMMARIES, Scale
from whyfit.learners.towers.model import Loss, Tower, Towers, base_score, check_rows, histories_of

_ADAMW = Optimiser.named("adamw", memory=0.99)
_N_HIDDEN, _RATE, _DECAY, _DROPOUT = 64, 0.007, 0.1, 0.3
_QUIET_START = 0.3  # of the last layer's usual weights
_FEWEST_STEPS, _MOST_STEPS, _USUAL_WIDTH = 400, 3000, 200
_N_CHECKS, _PATIENCE, _CHECKED_BATCHES = 20, 6, 6
_HELD, _ENOUGH = 0.1, 100  # the share held back, if there are so many items or users


def fit_towers(
    lists: Lists,
    item_X: Array,
    user_X: Array | None = None,
    *,
    loss: Loss = "ranking",
    size: int = 32,
    n_steps: int | None = None,
    seed: int = 0,
) -> Towers:
    """Towers for each user's list of items. `user_X` has a row of NaN for a user without columns.

    "ranking" ignores the lists' values and learns which items a user has, by a sampled softmax. "ratings" has the
    squared error, and "likes" the logistic loss for values from 0 to 1. `n_steps` is the most before the finish.
    """
    user_X = np.empty((lists.n_owners, 0)) if user_X is None else user_X
    _check(lists, item_X, user_X, loss, size)
    if n_steps is None:
        most = _MOST_STEPS * min(1, _USUAL_WIDTH / (item_X.shape[1] + user_X.shape[1]))
        n_steps = int(max(min(2.5 * len(lists.members) ** 0.5, most), _FEWEST_STEPS))
    check_whole("n_steps", n_steps, 1)
    item_scale, user_scale, random = Scale.fit(item_X), Scale.fit(user_X), np.random.default_rng(seed)
    with np.errstate(invalid="ignore"):
        mean, deviation = float(lists.values.mean(dtype=np.float64)), float(lists.values.std(dtype=np.float64)) or 1.0
    histories = histories_of(lists, item_scale.apply(item_X, "item"), loss, mean, deviation)
    own_X, offset = user_scale.with_presence(user_X), base_score(loss, mean) * (loss == "likes")
    sampler = partial(Sampler, lists, histories=histories, own_X=own_X, loss=loss, offset=offset)

    trainer = _Trainer(item_X.shape[1] + N_SUMMARIES + own_X.shape[1], item_X.shape[1], size, loss, random)
    held = _hold_back(lists, own_X[:, -1] > 0, random)
    is_taught = ~np.logical_or.reduce(held)
    gemm_for(np.dtype(np.float32))  # loads the BLAS that is limited next
    with blas.one_thread():
        if is_taught.any() and not is_taught.all():
            n_batches = _CHECKED_BATCHES * max(1, n_steps // _FEWEST_STEPS // 2)
            checks = [each.draw(random) for each in map(sampler, filter(np.any, held)) for _ in range(n_batches)]
            n_steps = trainer.train_while_better(sampler(is_taught), checks, n_steps)
        trainer.train(sampler(np.ones_like(is_taught)), np.linspace(_RATE / 2, 0, n_steps // 3, endpoint=False))
    users, items = (
        Tower(scale, network.architecture, network.parameters.copy())
        for scale, network in zip((user_scale, item_scale), trainer.networks, strict=True)
    )
    return Towers(loss, items, users, mean, deviation)


class _Trainer:
    def __init__(self, n_user_inputs: int, n_item_inputs: int, size: int, loss: Loss, random: np.random.Generator):
        self.networks = _network(n_user_inputs, size, random), _network(n_item_inputs, size, random)
        self._moments = [np.zeros((2, len(network.parameters)), np.float32) for network in self.networks]
        self._loss, self._random, self._n_steps = loss, random, 0

    def train(self, sampler: Sampler, rates: Iterable[float]) -> None:
        for rate in rates:
            self._n_steps += 1
            cost(*self.networks, sampler.draw(self._random), self._loss, _DROPOUT, self._n_steps, learns=True)
            for network, (m, v) in zip(self.networks, self._moments, strict=True):
                update(_ADAMW, float(rate), self._n_steps, _DECAY, network.parameters, network.gradient, m, v)

    def train_while_better(self, sampler: Sampler, checks: list[Batch], n_steps: int) -> int:
        """Go back to the parameters with the least cost on `checks`, and return how many steps they took."""
        best: list[Singles] = []
        least, best_steps, n_worse = np.inf, 0, 0
        for rates in np.array_split(np.linspace(_RATE, _RATE / 4, n_steps), min(_N_CHECKS, n_steps)):
            self.train(sampler, rates)
            n_worse += 1
            if (now := sum(cost(*self.networks, batch, self._loss) for batch in checks)) < least:
                best = [network.parameters.copy() for network in self.networks]
                least, best_steps, n_worse = now, self._n_steps, 0
            if n_worse == _PATIENCE:
                break
        for network, parameters in zip(self.networks, best, strict=True):
            network.parameters[:] = parameters
        return best_steps


def _network(n_inputs: int, size: int, random: np.random.Generator) -> Network:
    architecture = Architecture(n_inputs, (_N_HIDDEN, size))
    parameters = architecture.initial_parameters(seed=int(random.integers(2**31)))
    parts = architecture.split(parameters)
    parts.weights[-1] *= _QUIET_START
    parts.biases[-1][:] = 0
    return Network(architecture, parameters, np.float32)


def _hold_back(lists: Lists, has_columns: Mask, random: np.random.Generator) -> list[Mask]:
    """The pairs of some items, and those of some users with columns: either tower could learn its rows by heart."""
    held = []
    if np.count_nonzero(np.bincount(lists.members)) >= _ENOUGH:
        held.append((random.random(lists.n_members) < _HELD)[lists.members])
    if np.count_nonzero(lists.sizes[has_columns]) >= _ENOUGH:
        held.append(np.repeat(has_columns & (random.random(lists.n_owners) < _HELD), lists.sizes))
    return held or [random.random(len(lists.members)) < _HELD]


def _check(lists: Lists, item_X: Array, user_X: Array, loss: Loss, size: int) -> None:
    check_choice("loss", loss, get_args(Loss))
    check_whole("size", size, 3)
    check_rows(lists, item_X, user_X)
    if not (len(lists.members) and item_X.shape[1]):
        raise InputError("Towers need at least one pair of a user and an item, and one column about the items.")
    if loss == "likes" and (lists.values.min() < 0 or lists.values.max() > 1):
        raise InputError("loss='likes' needs values from 0 to 1. For others, pass loss='ratings'.")
