"""With labels: fit on normal rows, choose the threshold on validation rows, and score on test rows."""

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, counted
from whyfit.core.metrics import precision_recall_curve
from whyfit.data.copies import units_of
from whyfit.data.splits import Layout, split
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.anomalies.blame import Blame
from whyfit.explore.anomalies.flagged import Found
from whyfit.explore.anomalies.labels import ANOMALY, NORMAL, UNLABELLED, Labels, thinned
from whyfit.explore.anomalies.panel import METHODS
from whyfit.explore.anomalies.scorer import Scorer, sample_of
from whyfit.explore.anomalies.trial import BOOSTER, EVERY_ROW, OURS, Trial
from whyfit.explore.model import Usual
from whyfit.explore.source import Source
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.text import percent, with_interval

_SHARES = 0.5, 0.2, 0.3
_FEWEST_NORMAL, _FEWEST_ANOMALIES, _FEW_IN_TEST = 20, 4, 10
_HOW = (
    "The detectors were fitted on normal rows. Each threshold gives the best F1 on other normal rows and on the "
    "anomalies outside the test rows, weighted to their true share. The booster is a quick one, which learned from the "
    "labels outside the test rows."
)


def detect(source: Source, methods: tuple[str, ...], labels: Labels, train_command: str) -> Found:
    X, y, seed = source.X, labels.of(source.cells)[source.rows], source.seed
    units = units_of(pl.DataFrame(X, orient="row"), y.astype(np.float64))
    training, validation, test = _split(y, units, labels, seed)
    seen, normal = np.concatenate([training, validation]), np.flatnonzero(y[training] == NORMAL)  # places in `seen`
    sample = sample_of(normal, X.shape[1], seed)
    scorer = Scorer.fit(X[seen], source.encoder, normal, sample, methods, True, seed)
    teams = {OURS: methods} | {name: (name,) for name in METHODS if (name,) != methods}
    scores = dict(zip(teams, scorer.by_team(X, [*teams.values()]).T, strict=True))

    # The detectors have no use for the training part's anomalies, so those help to choose the threshold.
    rows, weight = thinned(y, np.delete(seen, normal), seed)
    weight[y[rows] == NORMAL] *= np.sum(y[seen] == NORMAL) / np.sum(y[validation] == NORMAL)
    rivals = {name: (own, best_threshold(y[rows], own[rows], weight)) for name, own in scores.items()}
    trial = Trial.run(source, y, units, seen, test, rivals)

    own, threshold = rivals[OURS]
    is_flagged, unseen = own > threshold, np.concatenate([validation, test])
    n_flagged, figures = int(is_flagged.sum()), {"booster_lead": trial.booster_lead, "rivals": trial.metrics}
    flagged = f"{counted(n_flagged, 'row')} ({n_flagged / len(X):.1%}), with scores above {threshold:.2f}"
    chapter = Chapter((_HOW,), trial.curves, (trial.table,), _doubts(y, labels, trial.n_tested), figures=figures)
    return Found(
        scorer=scorer,
        blame=Blame.fit(scorer, X[seen[sample]]),
        scores=own,
        threshold=threshold,
        usual=Usual.of(own[unseen], is_flagged[unseen].astype(np.int64), 2),
        metrics=trial.metrics[OURS],
        baselines={name: its["f1"] for name, its in trial.metrics.items() if name not in (OURS, BOOSTER)},
        judgement=_judge(trial, train_command),
        lines=[*_lines(y, labels, trial, len(test)), ("Flagged", flagged)],
        chapters={"How good is it?": chapter},
        rows={"fitted": len(sample), "validation": len(rows), "test": len(test), "flagged": n_flagged},
    )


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
        f"and test it takes at least {_FEWEST_NORMAL} and {_FEWEST_ANOMALIES}. "
        "Label more, or --drop the column and give --rate."
    )


def _lines(y: Ints, labels: Labels, trial: Trial, n_test: int) -> list[tuple[str, str]]:
    ours, f1s = trial.metrics[OURS], {name: own["f1"] for name, own in trial.metrics.items() if name in METHODS}
    best, counts = max(f1s, key=lambda name: f1s[name].value), f"{np.sum(y == ANOMALY):,} of {np.sum(y >= NORMAL):,}"
    rates = f"precision {percent(ours['precision'], 0)}, recall {percent(ours['recall'], 0)}"
    every_row = f"{trial.metrics[EVERY_ROW]['f1'].value:.3f} for flagging every row"
    return [
        ("Labels", f"{labels.column} = {labels.anomaly} marks {counts} labelled rows as anomalies"),
        ("Score", f"F1 {with_interval(ours['f1'])} on {n_test:,} test rows, {trial.n_tested:,} of them anomalies"),
        ("", f"{rates}, AUC {with_interval(ours['roc_auc'])}"),
        ("Against", f"{with_interval(f1s[best])} for the best rival detector alone ({best}); {every_row}"),
    ]


def _judge(trial: Trial, train_command: str) -> Judgement:
    ours, more = trial.metrics[OURS], Advice("Label more anomalies, and run this again.", None, "more labels")
    result = (
        f"a quick booster that learned from {trial.n_taught:,} anomalies has an average precision of "
        f"{trial.metrics[BOOSTER]['average_precision'].value:.3f}, against {ours['average_precision'].value:.3f}."
    )
    if trial.n_tested < _FEW_IN_TEST:
        return Judgement("cannot_tell", f"Too few anomalies to tell whether `train` would do better: {result}", (more,))
    if trial.booster_lead.low > 0:
        train = Advice(f"Run `{train_command}`.", None, train_command)
        keep = Advice("Keep this model too, for kinds of anomaly that the labels do not have.", None, "whyfit predict")
        return Judgement("high_bias", f"There are enough anomalies for `train` to do better: {result}", (train, keep))
    if ours["roc_auc"].low <= 0.5:
        other = Advice("Add columns that would show what is wrong with these rows.", None, "more columns")
        return Judgement("no_signal", f"The anomalies look no stranger than other rows, and {result}", (other, more))
    sentence = f"The anomalies are stranger than other rows, and `train` is not clearly better: {result}"
    return Judgement("good", sentence, (Advice("Use this model, with `whyfit predict`.", None, "whyfit predict"),))


def _doubts(y: Ints, labels: Labels, n_in_test: int) -> tuple[Finding, ...]:
    few = f"The test rows have only {n_in_test} of the anomalies, so every figure is rough."
    most = f"Most labelled rows are anomalies. Check that {labels.anomaly!r} in {labels.column!r} means that."
    doubts = [("few_anomalies", few)] * (n_in_test < _FEW_IN_TEST)
    doubts += [("mostly_anomalies", most)] * bool(np.sum(y == ANOMALY) > np.sum(y == NORMAL))
    return tuple(Finding(kind, "warning", (labels.column,), message, {}) for kind, message in doubts)
