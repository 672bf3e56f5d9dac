"""The probability from which the positive class is predicted, chosen on validation rows."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.diagnosis.truth import Truth
from whyfit.features.statistics import keys_of

_CLEARLY = 0.95


@dataclass(frozen=True)
class Aim:
    """What the user wants of the decisions, beside a `--metric` of F1."""

    miss_cost: float | None = None
    alarm_cost: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            highest = np.inf if name.endswith("cost") else 1
            if value is not None and not (isinstance(value, int | float) and 0 < value <= highest and value < np.inf):
                within = "above 0" + " and up to 1" * (highest == 1)
                raise InputError(f"--{name.replace('_', '-')} needs a number {within}, not {value!r}.")
        if bool(self.miss_cost or self.alarm_cost) + bool(self.min_precision) + bool(self.min_recall) > 1:
            raise InputError("One threshold serves one aim: give the costs, --min-precision or --min-recall.")

    def __bool__(self) -> bool:
        return any(vars(self).values())


def choose_threshold(truth: Truth, predicted: Floats, X: Floats, aim: Aim, notes: Notes) -> float | None:
    """None where the most probable class is what is wanted. `X` has the rows' inputs."""
    if len(truth.classes) != 2 or not (aim or truth.metric.startswith("f1")):
        return None
    # Equal rows differ only by their folds, and the final model will put them all on one side.
    kinds = np.unique(keys_of(X, tuple(range(X.shape[1]))), return_inverse=True)[1]
    chance = (np.bincount(kinds, predicted[:, truth.positive]) / np.bincount(kinds))[kinds]
    order = np.argsort(-chance, kind="stable")
    chance, weight, is_positive = chance[order], truth.weight[order], truth.y[order] == truth.positive
    ends = np.append(np.flatnonzero(np.diff(chance)), len(chance) - 1)
    thresholds = (chance[ends] + np.append(chance[ends[1:]], 0.0)) / 2
    # A peak of the labels' own curve is partly luck, so for a best value each label is averaged with its probability.
    credit = is_positive if aim.min_precision or aim.min_recall else (is_positive + chance) / 2
    hits, called = np.cumsum(weight * credit)[ends], np.cumsum(weight)[ends]
    misses, alarms = hits[-1] - hits, called - hits
    if aim.min_recall:
        best = np.argmax(hits >= aim.min_recall * hits[-1])
    elif aim.min_precision:
        is_met = hits >= aim.min_precision * called
        best = np.flatnonzero(is_met)[-1] if is_met.any() else np.argmax(hits / (called + weight.mean()))
        if not is_met.any():
            notes.add(
                f"No threshold gave a precision of {aim.min_precision:g}; the best was {hits[best] / called[best]:.2f}."
            )
    elif aim:
        miss, alarm = aim.miss_cost or 1, aim.alarm_cost or 1
        costs, even = np.append(miss * misses + alarm * alarms, miss * hits[-1]), alarm / (alarm + miss)
        best = costs.argmin()  # the last is for flagging no row
        if costs[best] >= _CLEARLY * costs[np.count_nonzero(chance[ends] >= even) - 1]:
            return even  # right for calibrated chances, and free of the validation rows' luck
        thresholds = np.append(thresholds, (chance[0] + 1) / 2)
    else:
        f1, f1_of_other = (2 * right / (2 * right + misses + alarms + 1e-300) for right in (hits, alarms[-1] - alarms))
        share = {"f1": 1.0, "f1_macro": 0.5}.get(truth.metric, hits[-1] / called[-1])
        best = np.argmax(share * f1 + (1 - share) * f1_of_other)
    return float(np.clip(thresholds[best], 1e-12, 1 - 1e-12))
