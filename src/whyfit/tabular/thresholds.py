"""The probability from which the positive class is predicted, chosen on validation rows."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.diagnosis.truth import Truth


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


def choose_threshold(truth: Truth, predicted: Floats, aim: Aim, notes: Notes) -> float | None:
    """None where the most probable class is what is wanted."""
    if len(truth.classes) != 2 or not (aim or truth.metric.startswith("f1")):
        return None
    order = np.argsort(-predicted[:, truth.positive], kind="stable")
    chance, weight, is_positive = (
        predicted[order, truth.positive],
        truth.weight[order],
        truth.y[order] == truth.positive,
    )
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
        best = np.argmin((aim.miss_cost or 1) * misses + (aim.alarm_cost or 1) * alarms)
    else:
        f1, f1_of_other = (2 * right / (2 * right + misses + alarms + 1e-300) for right in (hits, alarms[-1] - alarms))
        share = {"f1": 1.0, "f1_macro": 0.5}.get(truth.metric, hits[-1] / called[-1])
        best = np.argmax(share * f1 + (1 - share) * f1_of_other)
    return float(np.clip(thresholds[best], 1e-12, 1 - 1e-12))
