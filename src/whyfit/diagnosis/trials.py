"""Trials: a way of making a model, run on shared folds and scored on their validation rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.data.splits import Layout, split
from whyfit.diagnosis.truth import Truth
from whyfit.learners.calibration import Calibration, Rescaling, adjustment_for
from whyfit.report.diagnosis import Curve

MORE_CAPACITY, LESS_CAPACITY = "more capacity", "less capacity"
QUARTER = 1 / 4  # of the rows, from which a forecast looks forward

_TRAINING_SAMPLE = 4_000  # rows on which a training loss is measured
_SHARES = (1 / 8, QUARTER, 1 / 2)
_WORTH_GROWING = 0.002  # of the loss


class Predictor(Protocol):
    def __call__(self, rows: Ints) -> Floats: ...


class Recipe(Protocol):
    """A way of making a model from some of a table's rows."""

    def fit(self, training: Ints, validation: Ints) -> Predictor:
        """`validation` may serve for stopping early, and for nothing else."""


class Sizable(Recipe, Protocol):
    def variants(self) -> Mapping[str, Self]:
        """Itself with `MORE_CAPACITY` and with `LESS_CAPACITY`, where it can be had so."""


R = TypeVar("R", bound=Recipe)
S = TypeVar("S", bound=Sizable)


@dataclass(frozen=True)
class Trial(Generic[R]):
    recipe: R
    predictors: list[Any]  # what its `fit` gave, one for each fold
    predicted: Floats  # for the folds' validation rows, end to end
    loss: float
    training_loss: float
    n_training: float  # rows, in a mean fold
    adjustment: Calibration | Rescaling | None = None  # one for all folds; `predicted` has had it

    def adjusted(self, predicted: Floats) -> Floats:
        return self.adjustment.apply(predicted) if self.adjustment else predicted


@dataclass(frozen=True)
class Bench:
    """The folds on which all trials run, so that any two can be compared row by row."""

    truth: Truth
    layout: Layout
    folds: Sequence[tuple[Ints, Ints]]
    adjusts: bool = False  # calibrates each trial
    scores_training: bool = True

    @cached_property
    def validation_rows(self) -> Ints:
        return np.concatenate([validation for _, validation in self.folds])

    @cached_property
    def validation(self) -> Truth:
        return self.truth.take(self.validation_rows)

    def run(self, recipe: R, share: float = 1.0, on_fold: Callable[[], None] = lambda: None) -> Trial[R]:
        """Fit `recipe` on each fold, or on a `share` of each fold's training rows."""

        def run_fold(fold: tuple[Ints, Ints]) -> tuple[Predictor, Floats, Ints, Floats | None]:
            training, validation = fold
            if share < 1:
                layout = replace(self.layout.take(training), time=None)
                training = training[split(layout, [share, 1 - share], self.truth.seed)[0]]
            predictor = recipe.fit(training, validation)
            on_fold()
            return (
                predictor,
                predictor(validation),
                training,
                predictor(thinned(training)) if self.scores_training else None,
            )

        predictors, parts, trainings, of_trainings = zip(*threads.each(run_fold, self.folds), strict=True)
        predicted, truth = np.concatenate(parts), self.validation
        trial = Trial(recipe, list(predictors), predicted, np.nan, np.nan, float(np.mean([*map(len, trainings)])))
        if self.adjusts:
            adjustment = adjustment_for(predicted, truth.y, truth.weight, truth.loss == "mae", self.layout.time is None)
            trial = replace(trial, adjustment=adjustment, predicted=adjustment.apply(predicted))
        pairs = zip(trainings, of_trainings, strict=True) if self.scores_training else ()
        losses = [self.truth.take(thinned(rows)).loss_of(trial.adjusted(own)) for rows, own in pairs]
        return replace(trial, loss=truth.loss_of(trial.predicted), training_loss=float(np.mean(losses or np.nan)))

    def gain(self, before: Trial[Any], after: Trial[Any]) -> Estimate:
        return self.validation.gain(before.predicted, after.predicted)


def thinned(rows: Ints) -> Ints:
    return rows[:: len(rows) // _TRAINING_SAMPLE + 1]


def climb(bench: Bench, recipe: S, on_fold: Callable[[], None]) -> tuple[list[Trial[S]], Trial[S]]:
    """Add capacity, or else take it away, while that helps. Return all trials, small to large, and the best."""
    best = bench.run(recipe, on_fold=on_fold)
    trials = [best]
    for remedy, needed in [(MORE_CAPACITY, _WORTH_GROWING), (LESS_CAPACITY, 0.0)]:
        while (variant := best.recipe.variants().get(remedy)) is not None:
            trial = bench.run(variant, on_fold=on_fold)
            trials.insert(len(trials) if remedy == MORE_CAPACITY else 0, trial)
            if trial.loss >= best.loss * (1 - needed):
                break
            best = trial
        if best.recipe is not recipe:
            break
    return trials, best


def last_step_up(bench: Bench, by_size: Sequence[Trial[R]], best: Trial[R]) -> Estimate:
    """What the next size after the best gained; or where the best is the largest, what the step to it did."""
    position = next(position for position, trial in enumerate(by_size) if trial is best)
    pair = by_size[min(position, len(by_size) - 2) :][:2]
    return bench.gain(pair[0], pair[-1])


def by_rows(bench: Bench, best: Trial[R], on_fold: Callable[[], None] = lambda: None) -> list[Trial[R]]:
    """Trials on an eighth, a quarter and a half of the rows, and then `best` on all."""
    return [*(bench.run(best.recipe, share, on_fold) for share in _SHARES), best]


def curve(bench: Bench, x: Sequence[float], trials: Sequence[Trial[Any]]) -> Curve:
    training, validation = zip(*((trial.training_loss, trial.loss) for trial in trials), strict=True)
    return Curve(bench.truth.loss, tuple(map(float, x)), training, validation)
