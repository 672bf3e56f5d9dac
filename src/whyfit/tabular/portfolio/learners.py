"""The portfolio's learners. Each knows roughly what it costs, in seconds on one core, and reports that as it fits."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from whyfit.core import losses
from whyfit.core.optimisers import Optimiser
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.fitted import Model, best_step
from whyfit.learners.forests import fitting as trees
from whyfit.learners.forests.ranks import rank_table
from whyfit.learners.linear.many import fit_many
from whyfit.learners.network import settings as network
from whyfit.learners.network.activations import Activation
from whyfit.learners.network.training import fit_perceptron
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules
from whyfit.tabular.families import fit_linear
from whyfit.tabular.workshop import Rows

_FOREST_BYTES = 32 * 2**20


class Shape(NamedTuple):
    """Of a fold's training rows, in a candidate's view."""

    n_rows: int
    width: int  # or, for text, the entries in a row
    n_outputs: int

    @staticmethod
    def of(rows: Rows) -> "Shape":
        return Shape(len(rows.y), rows.X.size // len(rows.y) + 1, rows.n_classes if rows.n_classes > 2 else 1)


@dataclass(frozen=True)
class Boosting:
    family: ClassVar[str] = "boosting"

    leaves: int
    min_rows: int = 20
    l2_strength: float = 1.0
    column_share: float = 0.6
    row_share: float = 0.8
    is_random: bool = False
    is_symmetric: bool = False
    rate: float = 0.1
    n_steps: int = 100

    @staticmethod
    def quick(n_rows: int) -> "Boosting":
        return Boosting(int(np.clip(n_rows**0.5 / 10, 5, 16)), column_share=0.8)

    def within(self, n_rounds: int) -> "Boosting":
        """With a learning rate that gets somewhere in so few rounds."""
        return replace(self, rate=float(np.clip(8 / n_rounds, 0.12, 0.5)), n_steps=n_rounds)

    def step_seconds(self, shape: Shape) -> float:
        depth, width = math.log2(self.leaves), shape.width * self.column_share
        if self.is_symmetric:
            return shape.n_outputs * 1e-9 * (20_000 + shape.n_rows * (12 + 1.3 * depth * width) + 1500 * depth * width)
        by_rows = shape.n_rows * (8 + (0.11 * width + 1) * depth) * (1.5 if shape.n_rows > 100_000 else 1)
        return shape.n_outputs * 1e-9 * (45_000 + by_rows + 170 * self.leaves * width)

    def __call__(self, rows: Rows) -> Model:
        loss = losses.AbsoluteError() if rows.wants_median else losses.SquaredError()
        rules = TreeRules(
            learning_rate=self.rate,
            max_leaves=self.leaves,
            max_depth=int(math.log2(self.leaves)) if self.is_symmetric else None,
            min_rows=max(min(self.min_rows, len(rows.y) // 25), 2),
            l2_strength=self.l2_strength,
            row_share=self.row_share,
            column_share=self.column_share if rows.X.shape[1] > 4 else 1.0,
            is_random=self.is_random,
            is_symmetric=self.is_symmetric and not rows.wants_median,
        )
        n_rounds = round(1.15 * best_step(rows.earlier)) if rows.earlier else self.n_steps
        settings = Settings(n_rounds, rules, max(round(1.5 / self.rate), 10), 1e-4, rows.seed)
        X, y, weight, validation = _with_held_out(rows)
        table, seconds = bin_table(X, rows.is_category, np.arange(len(rows.y))), self.step_seconds(Shape.of(rows))
        loss_of_task = losses.for_classes(rows.n_classes) if rows.n_classes else loss
        return fit_booster(table, y, loss_of_task, settings, weight, validation, lambda: rows.spend(seconds))


@dataclass(frozen=True)
class Network:
    family: ClassVar[str] = "network"

    hidden: tuple[int, ...]
    activation: Activation = "relu"
    dropout: float = 0.1
    decay: float = 0.1
    rate: float = 3e-3
    n_steps: int = 12  # epochs

    def step_seconds(self, shape: Shape) -> float:
        widths = np.array([shape.width, *self.hidden, shape.n_outputs])
        per_unit = 0.6 if self.activation == "relu" else 1.6
        per_row = (widths[:-1] @ widths[1:]) * (0.026 + 0.4 / _batch_rows(shape.n_rows)) + per_unit * widths.sum()
        return float(1e-9 * shape.n_rows * (per_row + 40) + 2e-4)

    def __call__(self, rows: Rows) -> Model:
        n_epochs = min(round(1.3 * (best_step(rows.earlier) + 1)), self.n_steps) if rows.earlier else self.n_steps
        settings = network.Settings(
            hidden=self.hidden,
            activation=self.activation,
            rescale=False,
            l2_strength=0.0,
            decay=self.decay,
            dropout=self.dropout,
            optimiser=Optimiser.named("adamw", memory=0.97),
            rate=self.rate,
            schedule="cosine",
            batch_rows=_batch_rows(len(rows.y)),
            n_epochs=n_epochs,
            tolerance=0.0,
            patience=max(n_epochs // 2, 4),
            is_single=True,
            seed=rows.seed,
        )
        (X, y, weight, validation), seconds = _with_held_out(rows), self.step_seconds(Shape.of(rows))
        return fit_perceptron(X, y, rows.n_classes, settings, weight, validation, lambda: rows.spend(seconds))


@dataclass(frozen=True)
class Trees:
    family: ClassVar[str] = "forest"

    is_random: bool
    min_rows: int = 1
    column_share: float = 0.5
    n_steps: int = 150

    def step_seconds(self, shape: Shape) -> float:
        per_column = 1.6 * math.log2(shape.n_rows + 1) + 25 / self.min_rows + shape.n_outputs
        return 1e-9 * (40_000 + shape.n_rows * (120 + self._n_drawn(shape.width) * per_column))

    def __call__(self, rows: Rows) -> Model:
        n_rows, seconds = len(rows.y), self.step_seconds(Shape.of(rows))
        most_leaves = _FOREST_BYTES // (self.n_steps * 16 * (2 + max(rows.n_classes, 1)))
        settings = trees.Settings(
            "gini" if rows.n_classes else "squared_error",
            self._n_drawn(rows.X.shape[1]),
            self.is_random,
            is_exact=False,
            max_leaves=max(most_leaves, 2) if n_rows > most_leaves * self.min_rows else None,
            min_rows=self.min_rows,
        )
        bag, keys = trees.Bag(rows.weight, None if self.is_random else n_rows), trees.tree_keys(rows.seed, self.n_steps)

        def weights(key: int) -> Any:
            rows.spend(seconds)
            return bag.weights(key)

        return trees.fit_forest(rank_table(rows.X), rows.y, rows.n_classes, settings, weights, keys).bare()

    def _n_drawn(self, width: int) -> int:
        return max(round(max(width**0.5, self.column_share * min(width, 60))), 1)


@dataclass(frozen=True)
class Line:
    """A linear model. The penalty is on the summed loss, so it suits any number of rows."""

    family: ClassVar[str] = "linear"
    n_steps: ClassVar[int] = 1

    penalty: float
    l1_ratio: float = 0.0

    def step_seconds(self, shape: Shape) -> float:
        return 1e-3 + 1e-9 * shape.n_rows * shape.n_outputs * (300 + shape.width * (12 + min(shape.width, 500) / 12))

    def __call__(self, rows: Rows) -> Model:
        rows.spend(self.step_seconds(Shape.of(rows)))
        return fit_linear(self.l1_ratio, "usual", rows, self.penalty / len(rows.y))


@dataclass(frozen=True)
class Words:
    """A linear machine on the terms of the text."""

    family: ClassVar[str] = "text"
    n_steps: ClassVar[int] = 8

    C: float

    def step_seconds(self, shape: Shape) -> float:
        return 1e-9 * shape.n_rows * shape.width * (3 + shape.n_outputs / 6) + 2e-3

    def __call__(self, rows: Rows) -> Model:
        seconds = self.step_seconds(Shape.of(rows))
        return fit_many(rows.X, rows.y, rows.n_classes, self.C * rows.weight, rows.seed, lambda: rows.spend(seconds))


Learner = Boosting | Network | Trees | Line | Words


def _batch_rows(n_rows: int) -> int:
    return min(max(n_rows // 40, 32), 256)


def _with_held_out(rows: Rows) -> tuple[Any, Any, Any, Any]:
    if rows.held_out is None:
        return rows.X, rows.y, rows.weight, None
    X, y, weight = (np.concatenate(pair) for pair in zip(rows[:3], rows.held_out, strict=True))
    return X, y, weight, np.arange(len(rows.y), len(y))
