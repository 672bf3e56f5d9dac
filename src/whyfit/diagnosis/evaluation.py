"""Every metric for one set of predictions, with its curves."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from whyfit.core import metrics
from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError, counted
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.data.splits import slices_of
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.truth import Truth
from whyfit.report import text
from whyfit.report.diagnosis import as_json
from whyfit.report.scores import as_table
from whyfit.report.sections import Line, LinePlot, MatrixPlot, Plot, Table

_CURVE_POINTS = 100
_MOST_CLASSES_DRAWN = 30
_AREA_CELLS = 100_000  # rows x classes; past this, the areas for many classes are measured only when asked for


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The score of a model on labelled rows. It prints as a table."""

    n_rows: int
    metric: str
    score: Estimate
    metrics: dict[str, Estimate]
    classes: tuple[str, ...]
    positive: str | None
    confusion_matrix: tuple[tuple[float, ...], ...]  # true classes down, predicted classes across
    curves: dict[str, Line]  # "roc" and "precision_recall" for two classes; "calibration" for numbers

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        curves = {name: {"x": line.x, "y": line.y} for name, line in self.curves.items()}
        return as_json(asdict(self) | {"curves": curves})

    def chapter(self, rows: str = "the test rows") -> Chapter:
        plots: list[Plot] = []
        if line := self.curves.get("roc"):
            chance = Line("chance", (0, 1), (0, 1), is_reference=True)
            plots.append(LinePlot("ROC curve", "false positive rate", "recall", (line, chance)))
        if line := self.curves.get("precision_recall"):
            chance = Line("chance", (0, 1), line.y[-1:] * 2, is_reference=True)
            plots.append(LinePlot("Precision against recall", "recall", "precision", (line, chance)))
        if line := self.curves.get("calibration"):
            ideal = Line("ideal", (line.x[0], line.x[-1]), (line.x[0], line.x[-1]), is_reference=True)
            plots.append(LinePlot("True against predicted", "mean prediction", "mean true value", (line, ideal)))
        if 0 < len(self.classes) <= _MOST_CLASSES_DRAWN:
            plots.append(MatrixPlot("Confusion matrix", "predicted", "true", self.classes, self.confusion_matrix))
        return Chapter((f"On {rows}: {self._heading()}",), tuple(plots), (as_table(self.metrics),))

    def _heading(self) -> str:
        about = f"are for {self.positive!r}" if self.positive is not None else "are means over the classes"
        rates = f" Precision, recall, specificity, F1 and the areas {about}." * bool(self.classes)
        return f"{counted(self.n_rows, 'row')}.{rates}"

    def __repr__(self) -> str:
        parts = [self._heading(), text.aligned(as_table(self.metrics))]
        if 0 < len(self.classes) <= 10:
            names = [text.short(name, 16) for name in self.classes]
            rows = ((name, *(f"{n:,.0f}" for n in row)) for name, row in zip(names, self.confusion_matrix, strict=True))
            parts.append(text.aligned(Table(("true \\ predicted", *names), tuple(rows))))
        return "\n\n".join(parts)


def metrics_for(truth: Truth) -> list[str]:
    """The headline metric, and then the others that suit the task."""
    names = [name for name, metric in METRICS.items() if metric.for_classes == bool(truth.classes)]
    if (n_classes := len(truth.classes)) > 2:
        costly = ["roc_auc", "average_precision"] * (len(truth.y) * n_classes > _AREA_CELLS or n_classes > 10)
        names = [name for name in names if name not in ["f1", *costly]]
    return list(dict.fromkeys([truth.metric, *names]))


def evaluate(truth: Truth, predicted: Floats) -> Evaluation:
    estimates = truth.estimate({name: truth.statistic(name, predicted) for name in metrics_for(truth)})
    if truth.metric not in estimates:
        raise InputError(f"{METRICS[truth.metric].title} has no value here: every row scored has the same target.")
    confusion = (
        metrics.confusion_matrix(truth.y, truth.tilted(predicted), truth.weight).tolist() if truth.classes else []
    )
    return Evaluation(
        n_rows=len(predicted),
        metric=truth.metric,
        score=estimates[truth.metric],
        metrics=estimates,
        classes=truth.classes,
        positive=truth.classes[truth.positive] if len(truth.classes) == 2 else None,
        confusion_matrix=tuple(map(tuple, confusion)),
        curves=_curves(truth, predicted),
    )


def _curves(truth: Truth, predicted: Floats) -> dict[str, Line]:
    if not truth.classes:  # means of slices, since a scatter plot would put the user's rows in the model file
        slices = np.unique(slices_of(predicted, min(20, len(predicted) // 10 + 1)), return_inverse=True)[1]
        means = (
            np.bincount(slices, truth.weight * v) / np.bincount(slices, truth.weight) for v in (predicted, truth.y)
        )
        return {"calibration": _line(*means)}
    is_positive = truth.y == truth.positive
    if len(truth.classes) > 2 or is_positive.all() or not is_positive.any():
        return {}
    arguments = is_positive, predicted[:, truth.positive], truth.weight
    return {
        "roc": _line(*metrics.roc_curve(*arguments)),
        "precision_recall": _line(*metrics.precision_recall_curve(*arguments)),
    }


def _line(x: Floats, y: Floats) -> Line:
    """Points spread evenly along the curve's length, so that a steep start is not lost."""
    length = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    kept = np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)) if len(x) > _CURVE_POINTS else slice(None)
    return Line("model", tuple(x[kept].tolist()), tuple(y[kept].tolist()))
