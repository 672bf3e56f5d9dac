"""How the model's predictions and errors were spread on held-out rows, and so what to expect of new ones."""

import math
from dataclasses import dataclass, replace

import numpy as np

from whyfit.core.arrays import Floats, require
from whyfit.core.intervals import Estimate, Z, mean_of
from whyfit.data.splits import slices_of
from whyfit.diagnosis.truth import Scored, Truth

_MOST_SLICES, _ROWS_IN_SLICE = 12, 60
_LEAST_CHANCE = 0.01  # so that a few great surprises do not decide
_PRECISION = 0.1  # of the loss, that enough labels give
_MOST_CELLS = 200_000


@dataclass(frozen=True)
class Expectations:
    n_rows: int
    means: Floats  # of each class's chance, or of the predicted number
    spreads: Floats  # their standard deviations
    hardness: Floats  # ascending: the mean entropy, or the mean prediction, in each slice of the rows
    errors: Floats  # the mean capped error in each
    losses: Floats  # and the mean loss
    cap: float
    doubt: float  # the reach of the interval of the mean error, as a share of it
    variation: float  # a row's loss's standard deviation, over its mean
    unweighted: Estimate | None  # the test score with all rows alike, if training had weights

    def __post_init__(self) -> None:
        require(self.means, np.float64, None)
        require(self.spreads, np.float64, len(self.means))
        for array in (self.hardness, self.errors, self.losses):
            require(array, np.float64, len(self.hardness))
        if not (self.n_rows > 0 and len(self.hardness) and math.isfinite(self.cap + self.doubt + self.variation)):
            raise ValueError("the expectations are not well formed")

    @staticmethod
    def fit(held_out: Scored, like_new: Scored, unweighted: Estimate | None) -> "Expectations":
        """`like_new` are those of the held-out rows whose errors new rows will share."""
        truth, outputs = like_new.truth, held_out.predicted.reshape(len(held_out.rows), -1)
        hardness, losses = _hardness(like_new.predicted), truth.row_losses(like_new.predicted, 1e-6)
        cap = float(np.quantile(errors := _errors(truth, like_new.predicted), 1 if truth.classes else 0.995))
        errors = np.minimum(errors, cap)
        slices = np.unique(
            slices_of(hardness, min(len(errors) // _ROWS_IN_SLICE + 1, _MOST_SLICES)), return_inverse=True
        )[1]
        middles, *means = (np.bincount(slices, own) / np.bincount(slices) for own in (hardness, errors, losses))
        scaled = [
            own * all_.mean() / (np.interp(hardness, middles, own).mean() or 1.0)
            for own, all_ in zip(means, (errors, losses), strict=True)
        ]
        gap = mean_of(errors - np.interp(hardness, middles, scaled[0]), np.ones(len(errors)), truth.units)
        doubt, variation = (gap.high - gap.value) / (errors.mean() or 1.0), losses.std() / (losses.mean() or 1.0)
        return Expectations(
            len(outputs),
            outputs.mean(axis=0),
            outputs.std(axis=0),
            middles,
            scaled[0],
            scaled[1],
            cap,
            float(doubt),
            float(variation),
            unweighted,
        )

    def excess(self, truth: Truth, predicted: Floats) -> Estimate:
        """By what share the errors exceed those that such predictions had in training."""
        expected = np.interp(_hardness(predicted), self.hardness, self.errors)
        errors, usual = (
            np.minimum(_errors(truth, predicted), self.cap * (1 if truth.classes else 2)),
            expected.mean() + 1e-9 * self.cap,
        )
        gap = mean_of(errors - expected, np.ones(len(errors)), truth.units).times(1 / (usual or 1e-300))
        reach = math.hypot(gap.high - gap.value, self.doubt)
        return Estimate(gap.value, gap.value - reach, gap.value + reach)

    def guess(self, like: Truth, predicted: Floats, truer: Floats | None = None) -> float:
        """The metric, if the model is as right about these rows as about like ones; or by `truer` chances."""
        some = slice(None, None, predicted.size * max(len(like.classes), 1) // _MOST_CELLS + 1)
        loss = float(np.interp(_hardness(predicted), self.hardness, self.losses).mean())
        if like.metric == like.loss and truer is None:
            return float(loss ** (1 / like.power))
        if not like.classes:
            return float(1 - loss / (predicted.var() + loss or 1.0))
        chances = (predicted if truer is None else truer)[some]  # each row counts once for each class, by its chance
        imagined = replace(like, y=np.tile(np.arange(len(like.classes), dtype=np.float64), len(chances)))
        with np.errstate(all="ignore"):
            return imagined.statistic(like.metric, predicted[some].repeat(len(like.classes), axis=0))(chances.ravel())

    def labels_needed(self, power: int) -> int:
        """To know the loss to within a tenth of itself."""
        return int(float(f"{max((Z * self.variation / power / _PRECISION) ** 2, 50):.2g}"))


def _hardness(predicted: Floats) -> Floats:
    return predicted if predicted.ndim == 1 else np.asarray(-(predicted * np.log(predicted + 1e-300)).sum(axis=1))


def _errors(truth: Truth, predicted: Floats) -> Floats:
    return np.asarray(truth.row_losses(predicted, _LEAST_CHANCE / max(len(truth.classes) - 1, 1)) ** (1 / truth.power))
