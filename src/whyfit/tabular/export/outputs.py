"""From the members' predictions, through their vote, to the columns that `predict` writes."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from whyfit.learners.calibration import Calibration, Rescaling
from whyfit.tabular.ensemble import LEAST_CHANCE, Ensemble, Learned
from whyfit.tabular.export import views
from whyfit.tabular.export.graph import Value
from whyfit.tabular.export.learners import PREDICTIONS
from whyfit.tabular.model import TableModel
from whyfit.tabular.warps import Warp


def outputs(model: TableModel, X: Value) -> list[tuple[str, Value]]:
    """Each with its type, in the order of `TableModel.output_columns`."""
    predicted = voted(model.predictor, X)
    if model.bands is not None:
        slices = (predicted > np.append(model.bands.edges, np.inf)).cast(np.int64).then("ReduceSum", [1])
        low, high = (predicted + slices.pick(margins) for margins in model.bands.margins.T)
        return [
            ("float64", each) for each in (predicted, low.at_least(0.0) if model.predictor.is_positive else low, high)
        ]
    odds, threshold = predicted, model.threshold
    if threshold is not None:
        odds = predicted / np.roll([1 - threshold, threshold], model.target.positive - 1)
    chances = [("float64", predicted.columns([k])) for k in range(len(model.classes_))]
    return [(model.target.label_type, odds.then("ArgMax", axis=1).pick(model.classes_)), *chances]


def voted(ensemble: Ensemble, X: Value) -> Value:
    seen, votes = [views.seen(view, X) for view in ensemble.views], []
    for voter in ensemble.voters:
        own = [_answer(fit, seen[view], ensemble.n_classes) for view, fit in zip(voter.views, voter.fits, strict=True)]
        vote = _adjusted(_sum(own) / float(len(own)), voter.adjustment)
        votes.append((_logarithm(vote, LEAST_CHANCE) if ensemble.pools_logarithms else vote) * float(voter.weight))
    pooled = _adjusted(_sum(votes).then("Softmax") if ensemble.pools_logarithms else _sum(votes), ensemble.adjustment)
    return pooled.at_least(0.0) if ensemble.is_positive else pooled


def _answer(fit: Learned, seen: Value, n_classes: int) -> Value:
    predicted = PREDICTIONS[type(fit.learner)](fit.learner, seen)
    if not n_classes:
        return _unwarped(predicted, fit.warp)
    return predicted if len(fit.classes) == n_classes else predicted.then("Gemm", np.eye(n_classes)[list(fit.classes)])


def _unwarped(predicted: Value, warp: Warp) -> Value:
    warped = predicted * warp.spread + warp.centre
    if warp.power == "plain":
        return warped
    warped = warped.at_most(warp.highest)
    return warped.at_least(0.0) * warped.at_least(0.0) if warp.power == "root" else warped.then("Exp") - warp.shift


def _adjusted(predicted: Value, adjustment: Calibration | Rescaling | None) -> Value:
    if isinstance(adjustment, Calibration):
        return (_logarithm(predicted, adjustment.floor) * adjustment.power + adjustment.offsets).then("Softmax")
    return predicted * adjustment.factor + adjustment.offset if adjustment else predicted


def _logarithm(chances: Value, floor: float) -> Value:
    return (chances.then("Abs") + floor).then("Log")


def _sum(values: Sequence[Value]) -> Value:
    return reduce(Value.__add__, values)
