"""Fitted towers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from whyfit.core.arrays import Array, Singles, require
from whyfit.core.errors import InputError
from whyfit.learners.lists import Lists
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.network import Network
from whyfit.learners.towers.inputs import N_SUMMARIES, Histories, Scale

Loss = Literal["ranking", "ratings", "likes"]

USERS_ONE, ITEMS_ONE = 0, 1  # each side holds a 1 in this place, which makes the other side's number there a bias

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Tower:
    scale: Scale
    architecture: Architecture
    parameters: Singles

    def __post_init__(self) -> None:
        require(self.parameters, np.float32, self.architecture.n_parameters)
        if self.architecture.embeddings or not np.isfinite(self.parameters).all():
            raise ValueError("the tower is not well formed")

    def embed(self, inputs: Singles, one: int) -> Singles:
        vectors: Singles = Network(self.architecture, self.parameters, np.float32).forward(inputs)
        vectors[:, one] = 1
        return vectors


@dataclass(frozen=True)
class Towers:
    """A user's vector times an item's is the rating, the log odds of a like, or a score to rank by."""

    loss: Loss
    items: Tower
    users: Tower
    mean: float  # of the values in training
    deviation: float

    def __post_init__(self) -> None:
        n_item_columns, n_user_columns = len(self.items.scale.units), len(self.users.scale.units)
        wanted = n_item_columns, n_item_columns + N_SUMMARIES + n_user_columns + 1
        has_inputs = (self.items.architecture.n_columns, self.users.architecture.n_columns) == wanted
        has_outputs = self.size == self.users.architecture.widths[-1] > ITEMS_ONE
        if not (has_inputs and has_outputs and np.isfinite(self.mean) and 0 < self.deviation < np.inf):
            raise ValueError("the towers are not well formed")

    @property
    def size(self) -> int:
        return self.items.architecture.widths[-1]

    def embed_items(self, item_X: Array) -> Singles:
        """`(n_items, size)`."""
        vectors = np.empty((len(item_X), self.size), np.float32)
        for first in range(0, len(item_X), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            vectors[rows] = self.items.embed(self.items.scale.apply(item_X[rows], "item"), ITEMS_ONE)
        return vectors

    def embed_user(self, user_x: Array | None, history_X: Array, values: Array) -> Singles:
        """`(size,)`, from the user's columns, if any, and the columns and the value of each item in the history."""
        n_items = len(history_X)
        history = Lists(np.array([0, n_items]), np.arange(n_items, dtype=np.int32), np.array(values, "f4"), n_items)
        history_X = history_X if n_items else np.empty((0, len(self.items.scale.units)))
        return np.asarray(self.embed_users(history, history_X, None if user_x is None else user_x[None])[0])

    def embed_users(self, lists: Lists, item_X: Array, user_X: Array | None = None) -> Singles:
        """`(n_users, size)`. A user without columns has a row of NaN."""
        check_rows(lists, item_X, user_X)
        if user_X is None:
            user_X = np.broadcast_to(np.nan, (lists.n_owners, len(self.users.scale.units)))
        histories = histories_of(lists, self.items.scale.apply(item_X, "item"), self.loss, self.mean, self.deviation)
        vectors = np.empty((lists.n_owners, self.size), np.float32)
        for first in range(0, lists.n_owners, _ROWS_AT_ONCE):
            users = np.arange(first, min(first + _ROWS_AT_ONCE, lists.n_owners))
            rows = histories.summarise(users, lists.sizes[users], np.zeros(len(users)), np.empty((len(users), 0), "i4"))
            inputs = np.hstack([rows, self.users.scale.with_presence(user_X[users])])
            vectors[users] = self.users.embed(inputs, USERS_ONE)
        if self.loss == "ratings":
            vectors *= self.deviation
        vectors[:, ITEMS_ONE] += base_score(self.loss, self.mean)
        return vectors


def base_score(loss: Loss, mean: float) -> float:
    """That of towers which have learned nothing."""
    if loss == "likes":
        share = min(max(mean, 1e-4), 1 - 1e-4)
        return float(np.log(share / (1 - share)))
    return mean if loss == "ratings" else 0.0


def histories_of(lists: Lists, scaled_X: Singles, loss: Loss, mean: float, deviation: float) -> Histories:
    if not np.isfinite(lists.values).all():
        raise InputError("The values of the pairs must be finite. Drop those that are missing.")
    values = (lists.values - np.float32(mean)) / np.float32(deviation)
    return Histories(lists.starts, lists.members, values, loss != "ranking", scaled_X)


def check_rows(lists: Lists, item_X: Array, user_X: Array | None) -> None:
    for what, X, n_rows in ("item", item_X, lists.n_members), ("user", user_X, lists.n_owners):
        if X is not None and (X.ndim != 2 or len(X) != n_rows):
            raise InputError(f"{what}_X needs a row for each of the {n_rows:,} {what}s, but has the shape {X.shape}.")
