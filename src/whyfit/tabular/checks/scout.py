"""A quick booster on a sample of the folds: the model on which the checks make their many trials."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.data.splits import at_most
from whyfit.diagnosis.trials import Bench, Trial, thinned
from whyfit.features.views import Plan
from whyfit.tabular.portfolio.learners import Boosting, Shape
from whyfit.tabular.workshop import Candidate, CandidateRecipe, Workshop

_SHARE_OF_TIME, _SECONDS = 0.002, (0.02, 0.12)  # of one fit
_FEWEST_ROWS, _FEW_ROWS = 1_500, 2_500
_ROUNDS = 10, 60, 150  # at least, if rows are to be added, and at most


@dataclass(frozen=True)
class Scout:
    workshop: Workshop
    bench: Bench
    learner: Boosting
    owners: Ints
    test: Ints

    @staticmethod
    def plan(workshop: Workshop, bench: Bench, owners: Ints, test: Ints, seconds: float) -> "Scout":
        """For a job of so many seconds."""
        effort, truth = float(np.clip(_SHARE_OF_TIME * seconds, *_SECONDS)), bench.truth
        n_rows = len(bench.folds[-1][0])
        learner = Boosting.quick(n_rows)

        def n_rounds() -> float:
            return effort / learner.step_seconds(Shape(n_rows, len(owners), truth.n_outputs))

        while n_rows > max(_FEWEST_ROWS, 40 * truth.n_outputs) and n_rounds() < _ROUNDS[1]:
            n_rows = n_rows * 4 // 5
        folds = [
            (at_most(training, n_rows, truth.seed), at_most(validation, max(n_rows // 2, _FEWEST_ROWS), truth.seed))
            for training, validation in bench.folds[-4 if bench.layout.n_rows < _FEW_ROWS else -2 :]
        ]
        learner = learner.within(int(np.clip(n_rounds(), _ROUNDS[0], _ROUNDS[2])))
        return Scout(workshop, replace(bench, folds=folds, adjusts=False), learner, owners, thinned(test))

    @cached_property
    def base(self) -> Trial[CandidateRecipe]:
        return self.bench.run(self.recipe())

    def recipe(self, without: Collection[int] = (), learner: Boosting | None = None) -> CandidateRecipe:
        """`without` are among the user's columns."""
        plan = Plan(without=tuple(np.flatnonzero(np.isin(self.owners, list(without))).tolist()))
        return CandidateRecipe(self.workshop, Candidate("a quick booster", plan, learner or self.learner))

    def run(self, without: Collection[int], learner: Boosting | None = None) -> Trial[CandidateRecipe]:
        return replace(self.bench, scores_training=False).run(self.recipe(without, learner))

    def on_test(self, trial: Trial[CandidateRecipe]) -> Floats:
        return np.asarray(np.mean([predictor(self.test) for predictor in trial.predictors], axis=0))
