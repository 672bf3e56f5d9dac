"""How good predictions are.

`y` holds numbers, or class numbers with -1 for a class that the model lacks; `predicted` holds numbers, or
`(n_rows, n_classes)` probabilities. A metric is prepared once and then takes the rows' weights, so that a bootstrap
does not sort again for each resample. With two classes, precision, recall, specificity, F1 and the curves are those
of the class `positive`; with more, they are means over the classes, each against the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Mask
from whyfit.core.intervals import Statistic

PROBABILITY_FLOOR = 1e-15

_Rate: TypeAlias = Callable[[Floats, Floats, Floats, float], Floats]
_Area: TypeAlias = Callable[[Floats, Floats], float]


@dataclass(frozen=True)
class Metric:
    title: str
    prepare: Callable[[Array, Floats, int], Statistic]  # from y, predicted and positive
    for_classes: bool = True
    is_loss: bool = False  # less is better, down to 0; the others rise to 1

    def __call__(self, y: Array, predicted: Floats, weight: Floats | None = None, positive: int = 1) -> float:
        """The metric's value.

        >>> METRICS["rmse"](np.array([0.0, 0.0]), np.array([1.0, 7.0]))
        5.0
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(self.prepare(y, predicted, positive)(np.ones(len(y)) if weight is None else weight))


def confusion_matrix(y: Array, predicted: Floats, weight: Floats | None = None) -> Array:
    """The weight of each true class (rows) that was given each most probable class (columns)."""
    n_classes = predicted.shape[1]
    cells = (y.astype(np.int64) + 1) * n_classes + predicted.argmax(axis=1)
    return np.bincount(cells, weight, (n_classes + 1) * n_classes).reshape(-1, n_classes)[1:]


def roc_curve(is_positive: Mask, score: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The false and true positive rates as the threshold falls, from (0, 0) to (1, 1)."""
    hits, alarms = _sweep(is_positive, score)(weight)
    return np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1])


def precision_recall_curve(is_positive: Mask, score: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The recall and precision as the threshold falls."""
    hits, alarms = _sweep(is_positive, score)(weight)
    return hits / hits[-1], _share(hits, hits + alarms)


def _mean(values: Array) -> Statistic:
    return lambda weight: (values * weight).sum() / weight.sum()


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0))


def surprise(y: Array, predicted: Floats, floor: float = PROBABILITY_FLOOR) -> Floats:
    """Each row's log loss."""
    return np.asarray(-np.log(np.maximum(predicted[np.arange(len(y)), y.astype(np.int64)] * (y >= 0), floor)))


def _log_loss(y: Array, predicted: Floats, positive: int) -> Statistic:
    return _mean(surprise(y, predicted))


def _rmse(y: Array, predicted: Floats, positive: int) -> Statistic:
    squared = _mean((y - predicted) ** 2)
    return lambda weight: squared(weight) ** 0.5


def _r2(y: Array, predicted: Floats, positive: int) -> Statistic:
    centred = y - y.mean()
    unexplained, mean, square = _mean((y - predicted) ** 2), _mean(centred), _mean(centred**2)

    def r2(weight: Floats) -> float:
        variance = square(weight) - mean(weight) ** 2
        return 1 - unexplained(weight) / variance if variance > 1e-12 * square(weight) else np.nan

    return r2


def _by_class(rate: _Rate, average: str, y: Array, predicted: Floats, positive: int) -> Statistic:
    """`rate` takes each class's hits, true weight and predicted weight, and the total weight."""
    guess, n_classes = predicted.argmax(axis=1), predicted.shape[1]
    truth = np.where(y < 0, n_classes, y).astype(np.int64)

    def statistic(weight: Floats) -> float:
        hits, actual, called = (
            np.bincount(classes, amounts, n_classes + 1).astype(np.float64)
            for classes, amounts in [(truth, weight * (truth == guess)), (truth, weight), (guess, weight)]
        )
        rates = rate(hits, actual, called, float(actual.sum()))
        if average == "weighted":
            return float((rates * actual).sum() / actual.sum())
        return float(rates[positive] if n_classes == 2 and average == "usual" else rates[actual + called > 0].mean())

    return statistic


def _precision(hits: Floats, actual: Floats, called: Floats, total: float) -> Floats:
    return _share(hits, called)


def _recall(hits: Floats, actual: Floats, called: Floats, total: float) -> Floats:
    return _share(hits, actual)


def _specificity(hits: Floats, actual: Floats, called: Floats, total: float) -> Floats:
    return 1 - _share(called - hits, total - actual)


def _f1(hits: Floats, actual: Floats, called: Floats, total: float) -> Floats:
    return _share(2 * hits, actual + called)


def _sweep(is_positive: Mask, score: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """A function from weights to the weight of the positives, and of the negatives, at or above each threshold."""
    order = np.argsort(-score, kind="stable")
    ends: Ints = np.append(np.flatnonzero(np.diff(score[order])), len(score) - 1)
    is_hit = is_positive[order]

    def totals(weight: Floats) -> tuple[Floats, Floats]:
        ordered = weight[order]
        return np.cumsum(ordered * is_hit)[ends], np.cumsum(ordered * ~is_hit)[ends]

    return totals


def _area(area: _Area, y: Array, predicted: Floats, positive: int) -> Statistic:
    classes = [positive] if predicted.shape[1] == 2 else np.unique(y[y >= 0]).astype(np.int64).tolist()
    sweeps = [_sweep(y == k, predicted[:, k]) for k in classes]

    def statistic(weight: Floats) -> float:
        totals = (sweep(weight) for sweep in sweeps)
        areas = [area(hits, alarms) for hits, alarms in totals if hits[-1] > 0 and alarms[-1] > 0]
        return sum(areas) / len(areas) if areas else np.nan

    return statistic


def _under_roc(hits: Floats, alarms: Floats) -> float:
    twice = hits[0] * alarms[0] + ((hits[1:] + hits[:-1]) * (alarms[1:] - alarms[:-1])).sum()
    return float(twice / (2 * hits[-1] * alarms[-1]))


def _average_precision(hits: Floats, alarms: Floats) -> float:
    return float((np.diff(hits, prepend=0) * _share(hits, hits + alarms)).sum() / hits[-1])


METRICS = {
    "log_loss": Metric("log loss", _log_loss, is_loss=True),
    "accuracy": Metric("accuracy", lambda y, predicted, _: _mean(predicted.argmax(axis=1) == y)),
    "precision": Metric("precision", partial(_by_class, _precision, "usual")),
    "recall": Metric("recall", partial(_by_class, _recall, "usual")),
    "specificity": Metric("specificity", partial(_by_class, _specificity, "usual")),
    "f1": Metric("F1", partial(_by_class, _f1, "usual")),
    "f1_macro": Metric("macro F1", partial(_by_class, _f1, "macro")),
    "f1_weighted": Metric("weighted F1", partial(_by_class, _f1, "weighted")),
    "roc_auc": Metric("AUC", partial(_area, _under_roc)),
    "average_precision": Metric("average precision", partial(_area, _average_precision)),
    "rmse": Metric("RMSE", _rmse, for_classes=False, is_loss=True),
    "mae": Metric("MAE", lambda y, predicted, _: _mean(np.abs(y - predicted)), for_classes=False, is_loss=True),
    "r2": Metric("R²", _r2, for_classes=False),
}
