"""With labels: fit on normal rows, choose the threshold on validation rows, and score on test rows."""

from typing import NamedTuple

import numpy as np
import polars as pl

from whyfit.core import losses
from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, counted
from whyfit.core.intervals import Estimate, from_draws, resampled
from whyfit.core.metrics import precision_recall_curve, roc_curve
from whyfit.data.copies import units_of
from whyfit.data.splits import Layout, at_most, split
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.anomalies.blame import Blame
from whyfit.explore.anomalies.flagged import Found
from whyfit.explore.anomalies.labels import ANOMALY, NORMAL, UNLABELLED, Labels, of_flags, of_ranks, thinned
from whyfit.explore.anomalies.panel import METHODS
from whyfit.explore.anomalies.scorer import Scorer, sample_of
from whyfit.explore.model import Usual
from whyfit.explore.source import Source
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.sections import Line, LinePlot, Plot, Table
from whyfit.report.text import percent, with_interval

_SHARES = 0.5, 0.2, 0.3
_FEWEST_NORMAL, _FEWEST_ANOMALIES, _FEW_IN_TEST = 20, 4, 10
_OURS, _BOOSTER = "this model", "booster"
_TRIAL = Settings(60, TreeRules(learning_rate=0.15, max_leaves=12, min_rows=5, l2_strength=2.0))
_N_CURVE_POINTS = 100


class _Part(NamedTuple):
    rows: Ints
    weight: Floats


class _Trial(NamedTuple):
    """On the test rows."""

    metrics: dict[str, dict[str, Estimate]]  # by rival
    booster_lead: Estimate  # in average precision
    n_taught: int  # the anomalies from which the booster learned


def detect(source: Source, methods: tuple[str, ...], labels: Labels, train_command: str) -> Found:
    X, y, seed = source.X, labels.of(source.cells)[source.rows], source.seed
    units = units_of(pl.DataFrame(X, orient="row"), y.astype(np.float64))
    training, validation, test = _split(y, units, labels, seed)
    normal = training[y[training] == NORMAL]
    sample = sample_of(normal, X.shape[1], seed)
    scorer = Scorer.fit(X, source.encoder, normal, sample, methods, True, seed)
    scores, *alone = scorer.by_team(X, [methods, *([method] for method in METHODS)]).T

    # The detectors have no use for the training part's anomalies, so those help to choose the threshold.
    seen = np.concatenate([training, validation])
    rows, weight = thinned(y, np.setdiff1d(seen, normal), seed)
    weight[y[rows] == NORMAL] *= np.sum(y[seen] == NORMAL) / np.sum(y[validation] == NORMAL)
    rivals = {_OURS: scores} | {name: own for name, own in zip(METHODS, alone, strict=True) if (name,) != methods}
    thresholds = {name: best_threshold(y[rows], own[rows], weight) for name, own in rivals.items()}

    tested = _Part(*thinned(y, test, seed))
    rivals = {name: own[tested.rows] for name, own in rivals.items()}
    rivals[_BOOSTER], n_taught = _boosted(source, y, seen, tested.rows)
    trial = _Trial(*_measured(y[tested.rows], rivals, thresholds, tested.weight, units[tested.rows], seed), n_taught)
    ours, threshold, n_anomalies = trial.metrics[_OURS], thresholds[_OURS], int(np.sum(y[test] == ANOMALY))
    singles = {name: own["f1"] for name, own in trial.metrics.items() if name in METHODS}
    by_chance = of_flags(y[tested.rows] == ANOMALY, tested.rows >= 0, tested.weight, units[tested.rows])["f1"]
    n_flagged, best = int(np.sum(scores > threshold)), max(singles, key=lambda name: singles[name].value)
    meaning = f"{labels.column} = {labels.anomaly} marks {np.sum(y == ANOMALY):,} of {np.sum(y != UNLABELLED):,} labelled rows as anomalies"
    lines = [
        ("Labels", meaning),
        (
            "Score",
            f"F1 {with_interval(ours['f1'])} on {counted(len(test), 'test row')}, {n_anomalies:,} of them anomalies",
        ),
        (
            "",
            f"precision {percent(ours['precision'], 0)}, recall {percent(ours['recall'], 0)}, AUC {with_interval(ours['roc_auc'])}",
        ),
        (
            "Against",
            f"{with_interval(singles[best])} for the best single detector ({best}); {by_chance.value:.3f} for flagging every row",
        ),
        ("Flagged", f"{counted(n_flagged, 'row')} ({n_flagged / len(X):.1%}), with scores above {threshold:.2f}"),
    ]
    chapter = Chapter(
        (
            f"The detectors were fitted on {counted(len(sample), 'normal row')}. Each threshold gives the best F1 on "
            "other normal rows and on the anomalies outside the test rows, weighted to their true share. The booster "
            "is a quick one, which learned from the labels outside the test rows. All figures are from the test rows.",
        ),
        _curves(y[tested.rows], {name: rivals[name] for name in (_OURS, _BOOSTER)}, tested.weight),
        (_table(trial),),
        _doubts(y, labels, n_anomalies),
        figures={"booster_lead": trial.booster_lead, "rivals": trial.metrics},
    )
    unseen = scores[np.concatenate([validation, test])]
    return Found(
        scorer, Blame.fit(scorer, X[sample]), scores, threshold, Usual.of(unseen, (unseen > threshold).astype(np.int64), 2),
        ours, singles | {"flag every row": by_chance}, _judge(trial, n_anomalies, train_command), lines,
        {"How good is it?": chapter},
        {"fitted": len(sample), "validation": len(rows), "test": len(test), "flagged": n_flagged},
    )  # fmt: skip


def best_threshold(y: Ints, scores: Floats, weight: Floats) -> float:
    """Halfway between the two scores whose parting gives the best F1.

    >>> best_threshold(np.array([0, 0, 1, 1]), np.array([0.0, 1.0, 3.0, 7.0]), np.ones(4))
    2.0
    """
    recall, precision = precision_recall_curve(y == ANOMALY, scores, weight)
    best = int(np.argmax(recall * precision / np.maximum(recall + precision, 1e-300)))
    falling = np.unique(scores)[::-1]
    return float(np.append(falling, falling[-1] - 1)[best : best + 2].mean())


def _split(y: Ints, units: Ints, labels: Labels, seed: int) -> list[Ints]:
    rows = np.flatnonzero(y != UNLABELLED)
    n_normal, n_anomalies = np.bincount(y[rows], minlength=2)
    if n_normal >= _FEWEST_NORMAL and n_anomalies >= _FEWEST_ANOMALIES:
        for together in (units[rows], None):  # a class that is all copies cannot be kept together
            parts = [rows[part] for part in split(Layout(len(rows), y[rows], together), _SHARES, seed)]
            counts = np.array([np.bincount(y[part], minlength=2) for part in parts])
            if counts[:, NORMAL].min() > 1 and 0 < counts[-1, ANOMALY] < n_anomalies:
                return parts
    raise InputError(
        f"{labels.column!r} marks {n_normal:,} rows as normal and {n_anomalies:,} as anomalies. To choose a threshold "
        f"and test it takes at least {_FEWEST_NORMAL} and {_FEWEST_ANOMALIES}. Label more, or --drop the column and give --rate."
    )


def _boosted(source: Source, y: Ints, seen: Ints, test: Ints) -> tuple[Floats, int]:
    """A supervised model's scores for the test rows, and how many anomalies it had to learn from."""
    normal, anomalies = (sample_of(seen[y[seen] == code], source.X.shape[1], source.seed) for code in (NORMAL, ANOMALY))
    rows = np.concatenate([normal, at_most(anomalies, len(normal), source.seed)])
    table = bin_table(source.X[rows], source.encoder.is_category)
    booster = fit_booster(table, y[rows].astype(np.float64), losses.for_classes(2), _TRIAL)
    return booster.raw(source.X[test])[0], len(rows) - len(normal)


def _measured(
    y: Ints, rivals: dict[str, Floats], thresholds: dict[str, float], weight: Floats, units: Ints, seed: int
) -> tuple[dict[str, dict[str, Estimate]], Estimate]:
    statistics = {f"{rival}/{name}": own for rival in rivals for name, own in of_ranks(y, rivals[rival]).items()}
    draws = resampled(statistics, weight, units, seed)
    metrics = {name: of_flags(y == ANOMALY, rivals[name] > cut, weight, units) for name, cut in thresholds.items()}
    for key, drawn in draws.items():
        rival, name = key.split("/")
        metrics.setdefault(rival, {})[name] = from_draws(drawn)
    return metrics, from_draws(draws[f"{_BOOSTER}/average_precision"] - draws[f"{_OURS}/average_precision"])


def _judge(trial: _Trial, n_anomalies: int, train_command: str) -> Judgement:
    ours, lead = trial.metrics[_OURS], trial.booster_lead
    result = (
        f"a quick booster that learned from {trial.n_taught:,} anomalies has an average precision of "
        f"{trial.metrics[_BOOSTER]['average_precision'].value:.3f}, against {ours['average_precision'].value:.3f}"
    )
    more = Advice("Label more anomalies, and run this again.", None, "more labels")
    if lead.low > 0 and n_anomalies >= _FEW_IN_TEST:
        train = Advice(f"Run `{train_command}`.", None, train_command)
        keep = Advice("Keep this model too, for kinds of anomaly that the labels do not have.", None, "whyfit predict")
        return Judgement("high_bias", f"There are enough anomalies for `train` to do better: {result}.", (train, keep))
    if n_anomalies < _FEW_IN_TEST:
        return Judgement(
            "cannot_tell", f"Too few anomalies to tell whether `train` would do better: {result}.", (more,)
        )
    if ours["roc_auc"].low <= 0.5:
        other = Advice("Add columns that would show what is wrong with these rows.", None, "more columns")
        return Judgement("no_signal", f"The anomalies look no stranger than other rows, and {result}.", (other, more))
    use = Advice("Use this model, with `whyfit predict` or `serve`.", None, "whyfit predict")
    return Judgement(
        "good", f"The anomalies are stranger than other rows, and `train` is not clearly better: {result}.", (use,)
    )


def _doubts(y: Ints, labels: Labels, n_in_test: int) -> tuple[Finding, ...]:
    few = f"The test rows have only {n_in_test} of the anomalies, so every figure is rough."
    most = f"Most labelled rows are anomalies. Check that {labels.anomaly!r} in {labels.column!r} means that."
    doubts = [("few_anomalies", few)] * (n_in_test < _FEW_IN_TEST)
    doubts += [("mostly_anomalies", most)] * bool(np.sum(y == ANOMALY) > np.sum(y == NORMAL))
    return tuple(Finding(kind, "warning", (labels.column,), message, {}) for kind, message in doubts)


def _table(trial: _Trial) -> Table:
    names = {"f1": "F1", "average_precision": "average precision", "roc_auc": "AUC"}
    rows = (
        (rival, *(with_interval(own[name]) if name in own else "" for name in names))
        for rival, own in trial.metrics.items()
    )
    return Table(("", *names.values()), tuple(rows), "On the test rows, with 95% intervals")


def _curves(y: Ints, rivals: dict[str, Floats], weight: Floats) -> tuple[Plot, ...]:
    def line(name: str, x: Floats, heights: Floats) -> Line:
        way = np.cumsum(np.abs(np.diff(x, prepend=0)) + np.abs(np.diff(heights, prepend=0)))
        kept = np.unique(np.searchsorted(way, np.linspace(0, way[-1], _N_CURVE_POINTS)))
        return Line(name, tuple(x[kept].tolist()), tuple(heights[kept].tolist()))

    share = float(np.average(y, weights=weight))
    return tuple(
        LinePlot(
            *words,
            (
                *(line(name, *curve(y == ANOMALY, own, weight)) for name, own in rivals.items()),
                Line("chance", (0.0, 1.0), ends, True),
            ),
        )
        for words, curve, ends in [
            (("Precision and recall", "recall", "precision"), precision_recall_curve, (share, share)),
            (("ROC curve", "share of normal rows flagged", "recall"), roc_curve, (0.0, 1.0)),
        ]
    )
