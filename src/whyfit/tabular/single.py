"""The search for a model of one family: its dial is turned while that helps, and boosting is tried beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.progress import stage
from whyfit.diagnosis import trials
from whyfit.diagnosis.trials import LESS_CAPACITY, MORE_CAPACITY, Bench, Trial
from whyfit.diagnosis.truth import Truth
from whyfit.features.dense import Dense, Ordered
from whyfit.features.encoding import Encoder
from whyfit.learners.calibration import Calibration
from whyfit.learners.fitted import Model
from whyfit.learners.linear.model import Linear
from whyfit.tabular.families import Family, Rows
from whyfit.tabular.pipeline import Pipeline
from whyfit.tabular.recipe import BoostingRecipe
from whyfit.tabular.search import Found

_SHUFFLED_COLUMNS, _SHUFFLED_ROWS = 24, 2_000


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    X: Floats
    uncalibrated: Floats  # for the validation rows

    def __call__(self, rows: Ints) -> Floats:
        return self.pipeline.predict(self.X[rows])


@dataclass(frozen=True)
class FamilyRecipe:
    X: Floats
    is_category: Mask
    truth: Truth
    family: Family
    step: int  # on the dial

    @property
    def setting(self) -> float:
        return self.family.settings[self.step]

    def fit(self, training: Ints, validation: Ints) -> Fitted:
        pipeline = self.refit(training)
        predicted = pipeline.predict(self.X[validation]) if self.truth.classes else np.empty(0)
        return Fitted(_calibrated(pipeline, predicted, self.truth.take(validation)), self.X, predicted)

    def refit(self, rows: Ints) -> Pipeline:
        """The preparation and the learner, from these rows alone."""
        X, truth, n_classes = np.asfortranarray(self.X[rows]), self.truth.take(rows), len(self.truth.classes)
        style = self.family.style
        preparation = (
            Ordered.fit(X, self.is_category, truth.y, n_classes)
            if style == "ordered"
            else Dense.fit(X, self.is_category, style)
        )
        centre, spread, learned = 0.0, 1.0, np.unique(truth.y).astype(int).tolist() if n_classes else []
        if n_classes:
            y = np.searchsorted(learned, truth.y).astype(np.float64)
        else:
            centre, spread = float(truth.y.mean()), float(truth.y.std()) or 1.0
            y = (truth.y - centre) / spread
        if len(learned) == 1:  # there is nothing to tell apart
            learned += [int(not learned[0])]
            learner: Model = Linear(np.zeros((1, preparation.width)), np.array([-np.log(len(y) + 1)]), "logit")
        else:
            own = Rows(preparation.apply(X), y, truth.weight / truth.weight.mean(), len(learned), truth.seed % 2**32)
            learner = self.family.fit(own, self.setting)
        return Pipeline(preparation, learner, n_classes, tuple(learned), None, centre, spread)

    def variants(self) -> Mapping[str, Self]:
        steps = {MORE_CAPACITY: self.step + 1, LESS_CAPACITY: self.step - 1}
        return {name: replace(self, step=step) for name, step in steps.items() if 0 <= step < len(self.family.settings)}


def search(family: Family, bench: Bench, boosting: BoostingRecipe, encoder: Encoder, development: Ints) -> Found:
    start = FamilyRecipe(boosting.X, encoder.is_category, bench.truth, family, len(family.settings) // 2)
    with stage(f"Choosing the {family.dial}") as on_fold:
        by_size, best = trials.climb(bench, start, on_fold)
    with stage("Trying fewer rows", 3 * len(bench.folds)) as on_fold:
        by_rows, from_rows = trials.by_rows(bench, best, on_fold)
    with stage("Trying boosting", len(bench.folds)) as on_fold:
        boosted = bench.run(boosting, on_fold=on_fold)
        gains = np.bincount(encoder.owners, boosted.predictors[0].booster.gain_by_column()).astype(np.float64)
    with stage("Training on all rows"):
        uncalibrated = np.concatenate([fitted.uncalibrated for fitted in best.predictors])
        model = _calibrated(best.recipe.refit(development), uncalibrated, bench.validation)
        rises = _rises_when_shuffled(bench, best, encoder.owners, gains)
    by_dial = trials.curve(bench, [trial.recipe.setting for trial in by_size], by_size)
    return Found(
        model=model,
        title=f"{family.title} ({family.dial}: {best.recipe.setting:g})",
        best=best,
        boosted=boosted,
        gains=gains,
        leaning=("% rise in validation loss when shuffled", 100 * rises),
        curves={"rows": by_rows} | ({family.dial: by_dial} if len(by_size) > 1 else {}),
        from_rows=from_rows,
        from_capacity=trials.last_step_up(bench, by_size, best),
        from_boosting=bench.validation.gain(best.predicted, boosted.predicted),
    )


def _calibrated(pipeline: Pipeline, predicted: Floats, truth: Truth) -> Pipeline:
    return (
        replace(pipeline, calibration=Calibration.fit(predicted, truth.y, truth.weight)) if truth.classes else pipeline
    )


def _rises_when_shuffled(bench: Bench, best: Trial[FamilyRecipe], owners: Ints, gains: Floats) -> Floats:
    """As shares of the first fold's loss. Only the columns from which boosting gains most are tried."""
    pipeline, rows = best.predictors[0].pipeline, bench.folds[0][1]
    rows = rows[:: len(rows) // _SHUFFLED_ROWS + 1]
    X, truth, rises = best.recipe.X[rows], bench.truth.take(rows), np.zeros(len(gains))
    loss, order = truth.loss_of(pipeline.predict(X)), np.random.default_rng(truth.seed).permutation(len(rows))
    for owner in np.argsort(-gains, kind="stable")[:_SHUFFLED_COLUMNS]:
        rises[owner] = truth.loss_of(pipeline.predict(np.where(owners == owner, X[order], X))) - loss
    return np.maximum(rises, 0) / (loss or 1.0)
