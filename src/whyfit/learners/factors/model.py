"""Fitted factors: a pair's score is `mean + user's bias + item's bias + user's vector @ item's vector`."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Singles, require
from whyfit.core.errors import InputError
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import inlined, kernel

LONGEST_STEP = 4.0  # in log odds: a like is given the curvature that keeps its Newton step this short


@dataclass(frozen=True)
class Explicit:
    """What ratings or likes taught about users at large. A row is a bias and then a vector."""

    are_likes: bool
    precisions: Floats  # (1 + size,) of the prior, in units of one rating's
    doubts: Singles  # (n_items, size) the variances of the items' vectors
    hints: Singles  # (n_items, 1 + size) what having rated an item, however well, adds to the prior's mean
    trend: Floats  # (2, 1 + size) the rest of that mean: a constant, and a slope on the log of the number rated

    def check(self, n_items: int, size: int) -> None:
        _require_finite(self.precisions, np.float64, 1 + size)
        _require_finite(self.doubts, np.float32, n_items, size)
        _require_finite(self.hints, np.float32, n_items, 1 + size)
        _require_finite(self.trend, np.float64, 2, 1 + size)
        if self.precisions.min() <= 0 or self.doubts.min(initial=0) < 0:
            raise ValueError("the factors have a negative variance")

    def place(self, items: Ints, vectors: Floats, offsets: Floats, values: Floats) -> Floats:
        rows = np.column_stack([np.ones(len(items)), vectors])
        prior = self.hints[items].sum(axis=0) / math.sqrt(len(items)) + [1, math.log(len(items))] @ self.trend
        own, weights = prior, np.ones(len(items))
        for _ in range(12 if self.are_likes else 1):
            errors = values - (_sigmoid if self.are_likes else np.asarray)(rows @ own + offsets)
            if self.are_likes:
                weights = np.maximum((values - errors) * (1 - values + errors), np.abs(errors) / LONGEST_STEP)
            doubt = np.append(0, weights @ self.doubts[items])
            slope = errors @ rows - doubt * own - self.precisions * (own - prior)
            own = own + np.linalg.solve(rows.T * weights @ rows + np.diag(doubt + self.precisions), slope)
        return np.asarray(own)


@dataclass(frozen=True)
class Implicit:
    """The cost of a user's scores for all items, which is diagonal in the basis of the vectors."""

    precisions: Floats  # (size,)
    confidence: float

    def check(self, n_items: int, size: int) -> None:
        _require_finite(self.precisions, np.float64, size)
        if not (self.precisions.min() > 0 and 0 <= self.confidence < math.inf):
            raise ValueError("the factors have a negative weight")

    def place(self, items: Ints, vectors: Floats, offsets: Floats, values: Floats) -> Floats:
        check_strengths(values)
        weights = self.confidence * values
        curvature = vectors.T * weights @ vectors + np.diag(self.precisions)
        return np.append(0, np.linalg.solve(curvature, (1 + weights) @ vectors))


@dataclass(frozen=True)
class Ranked:
    """The users' vectors as a linear function of their items' mean vector."""

    slopes: Floats  # (size + 1, size), with the constant last

    def check(self, n_items: int, size: int) -> None:
        _require_finite(self.slopes, np.float64, size + 1, size)

    def place(self, items: Ints, vectors: Floats, offsets: Floats, values: Floats) -> Floats:
        return np.append(0, np.append(vectors.mean(axis=0), 1) @ self.slopes)


@dataclass(frozen=True)
class Factors:
    """A user or item without pairs has a zero vector."""

    kind: Literal["ratings", "likes", "implicit", "ranking"]
    users: Singles  # (n_users, size)
    items: Singles  # (n_items, size)
    user_biases: Singles
    item_biases: Singles
    mean: float
    newcomers: Explicit | Implicit | Ranked
    lowest: float = 0.0  # of the ratings, which predictions stay within
    highest: float = 1.0

    def __post_init__(self) -> None:
        _require_finite(self.items, np.float32, None, None)
        _require_finite(self.users, np.float32, None, self.size)
        _require_finite(self.user_biases, np.float32, len(self.users))
        _require_finite(self.item_biases, np.float32, len(self.items))
        self.newcomers.check(*self.items.shape)
        if not (math.isfinite(self.mean) and self.lowest <= self.highest):
            raise ValueError("the factors are not well formed")

    @property
    def size(self) -> int:
        return int(self.items.shape[1])

    def predict(self, users: ArrayLike, items: ArrayLike) -> Floats:
        """For each pair a rating, the probability of a like, or a score. -1 stands for an unknown user or item."""
        users, items = _numbers("user", users, len(self.users)), _numbers("item", items, len(self.items))
        if len(users) != len(items):
            raise InputError(f"There are {len(users):,} users for {len(items):,} items. Give one of each for a pair.")
        scores, sides = np.full(len(users), self.mean), (self.users, self.items, self.user_biases, self.item_biases)
        threads.for_blocks(lambda a, b: _add_scores(*sides, users[a:b], items[a:b], scores[a:b]), len(users), 20)
        return self.outcomes(scores)

    def outcomes(self, scores: Floats) -> Floats:
        """Whole scores, with the mean and both biases in them, as `predict` gives them."""
        if self.kind == "ratings":
            return np.clip(scores, self.lowest, self.highest)
        return _sigmoid(scores) if self.kind == "likes" else scores

    def fold_in(self, items: ArrayLike, values: ArrayLike) -> tuple[Singles, float]:
        """The vector and bias of a new user. Unknown items (-1) are passed over, and no items give zeros."""
        items, values = _numbers("item", items, len(self.items)), np.asarray(values, np.float64)
        if values.shape != items.shape or not (np.abs(values) < 1e30).all():
            raise InputError("Each item of a history needs one finite value.")
        items, values = items[items >= 0], values[items >= 0]
        if not len(items):
            return np.zeros(self.size, np.float32), 0.0
        if self.kind == "likes":
            check_likes(values)
        offsets = self.item_biases[items].astype(np.float64) + self.mean
        own = self.newcomers.place(items, self.items[items].astype(np.float64), offsets, values)
        return own[1:].astype(np.float32), float(own[0])


def check_likes(values: Array) -> None:
    if not ((values == 0) | (values == 1)).all():
        raise InputError("A like must be 0 or 1. Fit other values as ratings.")


def check_strengths(values: Array) -> None:
    if not 0 <= values.min() <= values.max() <= 1e9:
        raise InputError("A strength must be from 0 to a billion. Take the logarithm of large counts.")


def _sigmoid(scores: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -scores))


def _require_finite(array: Array, dtype: type, *shape: int | None) -> None:
    require(array, dtype, *shape)
    if not np.isfinite(array).all():
        raise ValueError("the factors are not finite")


def _numbers(what: str, given: ArrayLike, count: int) -> Ints:
    numbers = np.asarray(given)
    is_whole = numbers.dtype.kind in "iu"
    if numbers.ndim != 1 or (len(numbers) and not (is_whole and -1 <= numbers.min() <= numbers.max() < count)):
        raise InputError(f"Give each {what} as a number below {count:,}, or as -1 if it is unknown.")
    return np.require(numbers, np.int64, ["C", "W", "A"])


@inlined
def exact_product(left: Singles, right: Singles) -> float:
    product = 0.0
    for column in range(len(left)):
        product = add_in_any_order(product, np.float64(left[column]) * np.float64(right[column]))
    return product


@kernel
def _add_scores(
    of_users: Singles, of_items: Singles, user_biases: Singles, biases: Singles, users: Ints, items: Ints, out: Floats
) -> None:
    for pair in range(len(out)):
        user, item = users[pair], items[pair]
        if user >= 0:
            out[pair] += user_biases[user]
        if item >= 0:
            out[pair] += biases[item]
        if user >= 0 and item >= 0:
            out[pair] += exact_product(of_users[user], of_items[item])
