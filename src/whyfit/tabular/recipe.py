"""Boosting as a recipe that the diagnosis can run trials on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whyfit.core import losses
from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.diagnosis.trials import LESS_CAPACITY, MORE_CAPACITY
from whyfit.diagnosis.truth import Truth
from whyfit.learners.boosting.booster import Booster, Settings, fit_booster
from whyfit.learners.trees.binning import Binned, bin_table
from whyfit.learners.trees.grower import TreeRules

_SIZES = (2, 4, 10, 31, 100, 256)  # leaves
_PACES = (
    (100_000, 0.05, 1500),
    (200_000, 0.1, 800),
    (np.inf, 0.15, 400),
)  # up to so many rows times trees: rate, rounds


@dataclass(frozen=True)
class Fitted:
    """A booster that predicts rows of the table by their positions."""

    booster: Booster
    X: Floats

    def __call__(self, rows: Ints) -> Floats:
        return self.booster.predict(self.X[rows])


@dataclass(frozen=True)
class BoostingRecipe:
    X: Floats
    table: Binned  # all of X, binned by edges that the test rows had no part in
    truth: Truth
    n_leaves: int
    learning_rate: float
    max_rounds: int

    @classmethod
    def plan(cls, X: Floats, is_category: Mask, truth: Truth, development: Ints) -> Self:
        """A starting point that depends on the table's size alone."""
        pace = next(pace[1:] for pace in _PACES if len(development) * truth.n_outputs <= pace[0])
        n_leaves = 10 if len(development) < 10_000 else 31
        return cls(X, bin_table(X, is_category, development), truth, n_leaves, *pace)

    def fit(self, training: Ints, validation: Ints) -> Fitted:
        held_out = len(training) + np.arange(len(validation))
        return self._fit(np.concatenate([training, validation]), len(training), self.max_rounds, held_out, lambda: None)

    def refit(self, rows: Ints, n_rounds: int, on_round: Callable[[], None] = lambda: None) -> Fitted:
        """Fit on all of `rows`, for a number of rounds that validation has found."""
        return self._fit(rows, len(rows), n_rounds, None, on_round)

    def variants(self) -> Mapping[str, Self]:
        size = _SIZES.index(self.n_leaves)
        steps = {MORE_CAPACITY: size + 1, LESS_CAPACITY: size - 1}
        return {name: replace(self, n_leaves=_SIZES[step]) for name, step in steps.items() if 0 <= step < len(_SIZES)}

    def on_columns(self, columns: Ints, rows: Ints) -> Self:
        """The same on a few columns, with bins from `rows`."""
        X = self.X[:, columns]
        table = bin_table(X, self.table.bins.is_category[columns], rows)
        return replace(self, X=X, table=table, n_leaves=min(self.n_leaves, 10))

    def _fit(
        self,
        rows: Ints,
        n_training: int,
        n_rounds: int,
        validation: Ints | None,
        on_round: Callable[[], None],
    ) -> Fitted:
        learning_rate = self.learning_rate * max(1.0, 10 / self.n_leaves) ** 0.7  # a small tree learns less
        is_wide = self.X.shape[1] > 4
        rules = TreeRules(
            learning_rate=learning_rate,
            max_leaves=self.n_leaves,
            min_rows=max(2, min(n_training // 25, 20 if self.truth.classes else 5)),
            l2_strength=1.0,
            row_share=0.8 if is_wide else 1.0,
            column_share=0.7 if is_wide else 1.0,
        )
        settings = Settings(
            n_rounds, rules, max(round(2 / self.learning_rate), 10), tolerance=1e-4, seed=self.truth.seed
        )
        y, weight = self.truth.y[rows], self.truth.weight[rows]
        return Fitted(
            fit_booster(self.table.take(rows), y, loss_for(self.truth), settings, weight, validation, on_round), self.X
        )


def loss_for(truth: Truth) -> losses.Loss:
    if truth.classes:
        return losses.for_classes(len(truth.classes))
    return losses.AbsoluteError() if truth.loss == "mae" else losses.SquaredError()
