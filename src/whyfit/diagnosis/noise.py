"""Labels that are likely wrong, by confident learning (Northcutt, Jiang and Chuang 2021)."""

from typing import Any

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate, share_of
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.trials import Trial
from whyfit.diagnosis.truth import Scored, Truth
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.text import percent

MOST_LISTED = 10_000

_SUREST = 0.2  # of the rows
_NOISY, _SURELY_NOISY, _HOPELESS = 0.05, 0.045, 0.22  # shares of the labels
_LEVEL = 0.55  # of the error rate in the next surest rows: that of hard rows goes on falling
_MOST_CLASSES = 12  # with more, the surest rows say enough
_FEWEST_DISPUTED = 0.002  # of the rows


def wrong_share(scored: Scored) -> Estimate | None:
    """The share of labels that look wrong by chance, if it is large enough to tell from rows that are merely hard.

    Hard rows are not among those where the model is surest, and do not get the classes that it finds least likely.
    """
    predicted, truth, n_classes = scored.predicted, scored.truth, scored.predicted.shape[1]
    surest, next_surest, *_ = np.array_split(np.argsort(-predicted.max(axis=1), kind="stable"), round(1 / _SUREST))
    is_error = predicted.argmax(axis=1) != truth.y
    is_level = len(next_surest) and is_error[surest].mean() >= _LEVEL * is_error[next_surest].mean()
    shares = [share_of(is_error[surest], np.ones(len(surest)), truth.units[surest])] if is_level else []
    if 2 < n_classes <= _MOST_CLASSES:
        rows, classes = np.nonzero(predicted <= np.quantile(predicted, 1.5 * _SUREST))
        units = truth.units[rows] * n_classes + classes
        shares.insert(0, share_of(truth.y[rows] == classes, np.ones(len(rows)), units).times(n_classes - 1))
    return next((each for each in shares if _NOISY <= each.value <= _HOPELESS and each.low >= _SURELY_NOISY), None)


def completed(scored: Scored, truth: Truth, n_rows: int, judge: Trial[Any]) -> Scored:
    """With predictions for the other rows too: each half of them by a model of all the rest."""
    everything = np.arange(n_rows)
    missing = np.setdiff1d(everything, scored.rows)
    halves = [half for side in (0, 1) if len(half := missing[truth.halves()[missing] == side])]
    parts = threads.each(
        lambda half: judge.adjusted(judge.recipe.fit(np.setdiff1d(everything, half), half)(half)), halves
    )
    rows = np.concatenate([scored.rows, *halves])
    return Scored(rows, truth.take(rows), np.concatenate([scored.predicted, *parts]))


def disputed(y: Ints, predicted: Floats) -> Ints:
    """Rows whose likeliest class is not their label, and is as likely as it is on average in rows that have it."""
    own, n_classes = predicted[np.arange(len(y)), y], predicted.shape[1]
    usual = np.bincount(y, own, n_classes) / np.maximum(np.bincount(y, minlength=n_classes), 1)
    likeliest = predicted.argmax(axis=1)
    return np.flatnonzero((likeliest != y) & (predicted.max(axis=1) >= usual[likeliest]))


def doubtful_labels(scored: Scored, sources: Ints, wrong: Estimate | None) -> Chapter:
    """`sources` are the table's rows' positions in the input. The figure `doubtful` has positions in the table."""
    y, is_noisy = scored.truth.y.astype(np.int64), wrong is not None
    n_disputed = len(disputed(y, scored.predicted))
    if not is_noisy and n_disputed <= _FEWEST_DISPUTED * len(y):
        return Chapter(("The model confidently disputes next to no label.",))
    order = np.argsort(scored.predicted[np.arange(len(y)), y], kind="stable")
    doubtful = scored.rows[order[: max(n_disputed, round(1.3 * wrong.high * len(y)) if wrong else 0)]]
    listed = sources[doubtful[:MOST_LISTED]].tolist()
    message = f"The model confidently disputes {n_disputed:,} of {counted(len(y), 'label')}; some may just be hard."
    advice = Advice(
        "Check the doubtful labels, and correct the wrong ones.", None, "whyfit mistakes MODEL FILE --labels"
    )
    if wrong:
        message = f"Up to {percent(wrong, 0)} of the labels may be wrong: so many defy the model where it is surest."
    evidence = {"rows": listed, "n_disputed": n_disputed, "n_checked": len(y), "share_wrong": wrong and wrong.value}
    return Chapter(
        (f"The most doubtful labels are in rows {', '.join(f'{row + 1}' for row in listed[:10])}, counted from 1.",),
        findings=(Finding("label_noise", "warning" if is_noisy else "note", (), message, evidence),),
        advice=(advice,) * is_noisy,
        figures={"doubtful": doubtful[: max(n_disputed, 1)]},
    )
