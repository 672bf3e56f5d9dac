"""On the test rows: the model against each single detector, and against a booster that learns from the labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whyfit.core import losses
from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.intervals import Estimate, from_draws, resampled
from whyfit.core.metrics import precision_recall_curve, roc_curve
from whyfit.data.splits import at_most
from whyfit.explore.anomalies.labels import ANOMALY, NORMAL, of_flags, of_ranks, thinned
from whyfit.explore.anomalies.scorer import sample_of
from whyfit.explore.source import Source
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules
from whyfit.report.sections import Line, LinePlot, Table
from whyfit.report.text import with_interval

OURS, BOOSTER, EVERY_ROW = "this model", "booster", "flag every row"

_SETTINGS = Settings(60, TreeRules(learning_rate=0.15, max_leaves=12, min_rows=5, l2_strength=2.0))
_TITLES = {"f1": "F1", "average_precision": "average precision", "roc_auc": "AUC"}
_N_CURVE_POINTS = 100


@dataclass(frozen=True)
class Trial:
    metrics: dict[str, dict[str, Estimate]]  # by rival
    booster_lead: Estimate  # in average precision
    n_taught: int  # the anomalies from which the booster learned
    n_tested: int  # anomalies
    curves: tuple[LinePlot, ...]

    @staticmethod
    def run(
        source: Source, y: Ints, units: Ints, seen: Ints, test: Ints, rivals: dict[str, tuple[Floats, float]]
    ) -> "Trial":
        """Each rival has scores for all rows, and a threshold. The booster learns from the rows that were `seen`."""
        rows, weight = thinned(y, test, source.seed)
        truth, units, scores = y[rows], units[rows], {name: own[rows] for name, (own, _) in rivals.items()}
        flags = {name: scores[name] > threshold for name, (_, threshold) in rivals.items()} | {EVERY_ROW: rows >= 0}
        metrics = {name: of_flags(truth == ANOMALY, own, weight, units) for name, own in flags.items()}
        scores[BOOSTER], n_taught = _boosted(source, y, seen, rows)
        statistics = {f"{rival}/{key}": own for rival in scores for key, own in of_ranks(truth, scores[rival]).items()}
        draws = resampled(statistics, weight, units, source.seed)
        for key, drawn in draws.items():
            rival, name = key.split("/")
            metrics.setdefault(rival, {})[name] = from_draws(drawn)
        lead = from_draws(draws[f"{BOOSTER}/average_precision"] - draws[f"{OURS}/average_precision"])
        curves = _curves(truth == ANOMALY, scores, weight)
        return Trial(metrics, lead, n_taught, int(np.sum(y[test] == ANOMALY)), curves)

    @property
    def table(self) -> Table:
        rows = (
            (rival, *(with_interval(own[name]) if name in own else "" for name in _TITLES))
            for rival, own in self.metrics.items()
        )
        return Table(("", *_TITLES.values()), tuple(rows), "On the test rows, with 95% intervals")


def _boosted(source: Source, y: Ints, seen: Ints, test: Ints) -> tuple[Floats, int]:
    """Its scores for the test rows, and how many anomalies it had to learn from."""
    normal, anomalies = (sample_of(seen[y[seen] == code], source.X.shape[1], source.seed) for code in (NORMAL, ANOMALY))
    rows = np.concatenate([normal, at_most(anomalies, len(normal), source.seed)])
    table = bin_table(source.X[rows], source.encoder.is_category)
    booster = fit_booster(table, y[rows].astype(np.float64), losses.for_classes(2), _SETTINGS)
    return booster.raw(source.X[test])[0], len(rows) - len(normal)


def _curves(is_anomaly: Mask, scores: dict[str, Floats], weight: Floats) -> tuple[LinePlot, ...]:
    def lines(curve: Callable[[Mask, Floats, Floats], tuple[Floats, Floats]], *chance: float) -> tuple[Line, ...]:
        drawn = (_line(name, *curve(is_anomaly, scores[name], weight)) for name in (OURS, BOOSTER))
        return (*drawn, Line("chance", (0.0, 1.0), chance, is_reference=True))

    share = float(np.average(is_anomaly, weights=weight))
    return (
        LinePlot("Precision and recall", "recall", "precision", lines(precision_recall_curve, share, share)),
        LinePlot("ROC curve", "share of normal rows flagged", "recall", lines(roc_curve, 0.0, 1.0)),
    )


def _line(name: str, x: Floats, y: Floats) -> Line:
    """Through points that are evenly spaced along the way."""
    way = np.cumsum(np.abs(np.diff(x, prepend=0)) + np.abs(np.diff(y, prepend=0)))
    kept = np.unique(np.searchsorted(way, np.linspace(0, way[-1], _N_CURVE_POINTS)))
    return Line(name, tuple(x[kept].tolist()), tuple(y[kept].tolist()))
