"""The rounds of gradient boosting, and the fitted model."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Bytes, Floats, Ints, require
from whyfit.core.convergence import Plateau
from whyfit.core.errors import InputError
from whyfit.core.losses import Link, Loss, Quantile, classes_of, from_raw
from whyfit.learners.boosting.quantile_leaves import grow_quantile_tree
from whyfit.learners.trees.binning import Binned, Bins
from whyfit.learners.trees.grower import Grower, Objective, TreeRules, useful_threads
from whyfit.learners.trees.predictor import Tree, Trees
from whyfit.learners.trees.symmetric import SymmetricGrower

MAX_TARGET = 1e30  # gradients are float32

_MANY_CELLS = 150_000  # from this many rows x outputs, the derivatives are worth a thread's waking
_LARGE_TABLE = 2_000_000  # cells; threads then share each tree at little loss, and need no buffers of their own


@dataclass(frozen=True)
class Settings:
    """How to boost. With validation rows, boosting stops after `patience` rounds that gain under `tolerance`."""

    n_rounds: int = 100
    rules: TreeRules = field(default_factory=TreeRules)
    patience: int = 10
    tolerance: float = 1e-7  # relative to the loss
    seed: int = 0


@dataclass(frozen=True)
class Booster:
    """A constant plus a sum of trees, one tree for each output in each round."""

    bins: Bins
    trees: Trees
    constant: Floats  # (n_outputs,)
    link: Link
    validation_loss: Floats  # before the first round and after each one, kept or not; empty without validation

    def __post_init__(self) -> None:
        self.trees.check(len(self.bins.edges))
        require(self.constant, np.float64, None)
        if not len(self.constant) or not np.isfinite(self.constant).all():
            raise ValueError("the booster's constant is not a list of numbers")

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // len(self.constant)

    @property
    def n_columns(self) -> int:
        return self.bins.n_columns

    @property
    def n_classes(self) -> int:
        return classes_of(self.link, len(self.constant))

    def predict(self, X: Array) -> Floats:
        """`(n_rows,)` numbers, or `(n_rows, n_classes)` probabilities."""
        return from_raw(self.link, self.raw(X))

    def raw(self, X: Array) -> Floats:
        """The sums before the link: `(n_outputs, n_rows)`."""
        return next(self.stages(self.bins.apply(X), [self.n_rounds]))

    def stages(self, columns: Bytes, rounds: Sequence[int]) -> Iterator[Floats]:
        """The sums for binned rows after each of an ascending list of rounds, in one array that is reused."""
        if len(columns) != len(self.bins.edges) or not all(0 <= count <= self.n_rounds for count in rounds):
            raise ValueError("These columns or rounds are not the booster's.")
        raw, n_added = np.repeat(self.constant[:, None], columns.shape[1], axis=1), 0
        for count in rounds:
            self.trees.add_to(raw, columns, n_added, count * len(raw))
            n_added = count * len(raw)
            yield raw

    def gain_by_column(self) -> Floats:
        """The fall in training loss that each column's splits brought."""
        splits = self.trees.splits
        gains = np.bincount(self.bins.source[splits["column"]], splits["gain"], self.bins.n_columns)
        return gains.astype(np.float64)


def fit_booster(
    table: Binned,
    y: Floats,
    loss: Loss,
    settings: Settings,
    weight: Floats | None = None,
    validation: Ints | None = None,
    on_round: Callable[[], object] = lambda: None,
) -> Booster:
    """Boost on the rows of `table` that are not in `validation`, and keep the rounds up to the best on those.

    Only the ratios of the weights matter: they are scaled to a mean of 1.
    """
    y = np.require(y, np.float64, ["C", "W"])
    training_weight = _training_weight(table, y, weight, validation)
    constant = loss.best_constant(y, training_weight)
    raw = np.repeat(constant[:, None], len(y), axis=1)
    objective = Objective(np.empty(raw.shape, np.float32), np.empty(raw.shape, np.float32), training_weight, raw)

    trees: list[Tree] = []
    watch = _Watch(y, weight, validation, loss, settings, raw)
    with closing(_rounds(table, y, loss, settings, objective)) as rounds:
        for new_trees in rounds:
            trees += new_trees
            on_round()
            if watch.has_stalled():
                break
    if validation is not None:
        del trees[watch.plateau.best_step * len(constant) :]
    if not np.abs(raw[:, :: len(y) // 1000 + 1]).max() < 1e3 * MAX_TARGET:
        raise InputError(f"Boosting diverged at a learning rate of {settings.rules.learning_rate}. Lower it.")
    return Booster(table.bins, Trees.join(trees), constant, loss.link, np.array(watch.plateau.history, np.float64))


def _training_weight(table: Binned, y: Floats, weight: Floats | None, validation: Ints | None) -> Array:
    if y.shape != (table.n_rows,) or (weight is not None and weight.shape != y.shape):
        raise ValueError(f"The table has {table.n_rows} rows, so y and the weights need one value for each.")
    if not -MAX_TARGET <= y.min() <= y.max() <= MAX_TARGET:
        raise InputError(f"The target has values beyond {MAX_TARGET:g}. Correct them, or use larger units.")
    scaled = np.ones(len(y), np.float32) if weight is None else (weight / weight.max()).astype(np.float32)
    if validation is not None:
        scaled[validation] = 0
    if not scaled.any():
        raise InputError("Every training row has a weight of zero.")
    scaled *= np.count_nonzero(scaled) / scaled.sum(dtype=np.float64)
    return np.asarray(scaled)


def _rounds(
    table: Binned, y: Floats, loss: Loss, settings: Settings, objective: Objective
) -> Generator[list[Tree], None, None]:
    """Each round's trees. Threads take a class each where they can, and otherwise share every tree."""
    n_outputs, rules = len(objective.raw), replace(settings.rules, max_step=loss.max_step)
    n_growers = min(threads.count(), n_outputs) if 8 * table.words.size < _LARGE_TABLE else 1
    n_parts = min(threads.count() // n_growers, useful_threads(table))
    growers: list[Any] = [
        SymmetricGrower(table, rules, objective) if rules.is_symmetric else Grower(table, rules, objective, n_parts)
        for _ in range(n_growers)
    ]
    random = np.random.default_rng(settings.seed)

    def grow_some(waiting: Iterator[tuple[int, int]], grower: Grower) -> list[tuple[int, Tree]]:
        if isinstance(loss, Quantile):
            return [(output, grow_quantile_tree(grower, rules, y, loss.level, key)) for output, key in waiting]
        return [(output, grower.grow(output, key)) for output, key in waiting]

    pool_is_needed = n_growers > 1 or objective.raw.size >= _MANY_CELLS
    try:
        for _ in range(settings.n_rounds):
            with threads.limit(None if pool_is_needed else 1):
                loss.derivatives(y, objective.raw, objective.gradient, objective.curvature)
            waiting = enumerate((random.bit_generator.random_raw(n_outputs) >> 32).tolist())
            grown = dict(chain.from_iterable(threads.each(partial(grow_some, waiting), growers)))
            for grower in growers if pool_is_needed else ():
                grower.rest()
            yield [grown[output] for output in range(n_outputs)]
    finally:
        for grower in growers:
            grower.rest()


class _Watch:
    """Early stopping: follows the loss on the validation rows, whose sums the grower keeps up to date."""

    def __init__(
        self, y: Floats, weight: Floats | None, rows: Ints | None, loss: Loss, settings: Settings, raw: Floats
    ) -> None:
        self.plateau = Plateau(settings.patience, settings.tolerance)
        self._rows, self._loss, self._raw = rows, loss, raw
        if rows is not None:
            self._y, self._share = y[rows], np.ones(len(rows)) if weight is None else weight[rows]
            if not self._share.any():
                raise InputError("No validation row has any weight, so there is nothing to stop early by.")
            self._share = self._share / self._share.sum()
            self.has_stalled()

    def has_stalled(self) -> bool:
        """Record the present loss, and say whether patience has run out."""
        if self._rows is None:
            return False
        losses = self._loss.per_row(self._y, self._raw.take(self._rows, axis=1))
        return self.plateau.is_reached(float((losses * self._share).sum()))
