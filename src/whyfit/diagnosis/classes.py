"""How a classifier's chances and decisions behave: skew, thresholds, costs, calibration and confused pairs."""

import numpy as np

from whyfit.core import metrics
from whyfit.core.arrays import Floats
from whyfit.core.intervals import share_of
from whyfit.data.splits import slices_of
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.truth import Scored
from whyfit.learners.calibration import Calibration
from whyfit.report.diagnosis import Finding
from whyfit.report.sections import Line, LinePlot, Table
from whyfit.report.text import percent, short

_RARE = 0.2  # of an even share
_MOSTLY_MISSED = 0.5
_WORTH_CALIBRATING = 0.03  # of the loss
_THRESHOLDS = np.linspace(0.01, 0.99, 50)
_N_PAIRS = 5


def skew(scored: Scored) -> Chapter:
    truth = scored.truth
    counts = metrics.confusion_matrix(truth.y, truth.tilted(scored.predicted), truth.weight)
    shares = counts.sum(axis=1) / counts.sum()
    rarest = int(np.where(shares > 0, shares, 1).argmin())
    if shares[rarest] >= _RARE / len(shares):
        return Chapter()
    name, recall = short(truth.classes[rarest]), float(counts[rarest, rarest] / counts[rarest].sum())
    message = f"Only {shares[rarest]:.1%} of the rows are {name}, and the model finds {recall:.0%} of them."
    needs_threshold = len(shares) == 2 and truth.threshold is None and recall < _MOSTLY_MISSED
    message += " If a miss costs more than a false alarm, lower the threshold." * needs_threshold
    evidence = {"label": truth.classes[rarest], "share": float(shares[rarest]), "recall": recall}
    return Chapter(findings=(Finding("skew", "warning" if needs_threshold else "note", (), message, evidence),))


def thresholds(scored: Scored, miss_cost: float | None, alarm_cost: float | None) -> Chapter:
    """Without the user's costs, a miss is drawn at one false alarm and at five."""
    truth, chance = scored.truth, scored.predicted[:, scored.truth.positive]
    places, is_positive = np.searchsorted(_THRESHOLDS, chance, "right"), truth.y == truth.positive
    hits, alarms = (
        np.cumsum(np.bincount(places, truth.weight * own, len(_THRESHOLDS) + 1)[::-1])[::-1] / truth.weight.sum()
        for own in (is_positive, ~is_positive)
    )
    positives, hits, alarms = hits[0], hits[1:], alarms[1:]
    if not (positives and (is_called := hits + alarms > 0).any()):
        return Chapter()
    rates = (
        _line("precision", _THRESHOLDS[is_called], hits[is_called] / (hits + alarms)[is_called]),
        _line("recall", _THRESHOLDS, hits / positives),
    )
    prices = [(miss_cost or 1, alarm_cost or 1)] if miss_cost or alarm_cost else [(1, 1), (5, 1)]
    costs = tuple(
        _line(f"a miss costs {miss:g}, an alarm {alarm:g}", _THRESHOLDS, miss * (positives - hits) + alarm * alarms)
        for miss, alarm in prices
    )
    x_label = f"chance from which {short(truth.classes[truth.positive], 20)} is predicted"
    return Chapter(
        plots=(
            LinePlot("Precision and recall against the threshold", x_label, "", rates),
            LinePlot("Cost against the threshold", x_label, "cost per row", costs),
        )
    )


def calibration(validation: Scored, test: Scored, both: Scored) -> Chapter:
    """A calibration from the validation rows is tried on the test rows."""
    truth, is_binary = both.truth, len(both.truth.classes) == 2
    classes = np.full(len(truth.y), truth.positive) if is_binary else both.predicted.argmax(axis=1)
    chance, points = both.predicted[np.arange(len(classes)), classes], []
    slices = slices_of(chance, min(len(chance) // 30 + 1, 10))
    for rows in (np.flatnonzero(slices == number) for number in np.unique(slices)):
        seen = share_of(truth.y[rows] == classes[rows], truth.weight[rows], truth.units[rows])
        points.append((float(np.average(chance[rows], weights=truth.weight[rows])), seen.value, (seen.low, seen.high)))
    x, y, band = zip(*points, strict=True)
    lines = Line("model", x, y, band=band), Line("ideal", (x[0], x[-1]), (x[0], x[-1]), is_reference=True)
    about = short(truth.classes[truth.positive], 20) if is_binary else "the likeliest class"
    plot = LinePlot("Reliability", f"predicted chance of {about}", "how often it was so", lines)

    mend = Calibration.fit(validation.predicted, validation.truth.y, validation.truth.weight)
    gain = test.truth.gain(test.predicted, mend.apply(test.predicted))
    if gain.low <= 0 or gain.value < _WORTH_CALIBRATING:
        return Chapter(("Calibrating the chances afresh brought no clear gain on the test rows.",), (plot,))
    message = f"The chances cannot be taken at their word: calibrating them removes {percent(gain, 0)} of the loss."
    return Chapter((), (plot,), findings=(Finding("miscalibrated", "warning", (), message, {"gain": gain.value}),))


def confused_pairs(scored: Scored) -> Chapter:
    truth = scored.truth
    counts = metrics.confusion_matrix(truth.y, scored.predicted, truth.weight)
    pairs = np.triu(counts + counts.T, 1)
    worst = np.argsort(-pairs.ravel(), kind="stable")[: min(_N_PAIRS, np.count_nonzero(pairs))]
    named = [
        ((truth.classes[a], truth.classes[b]), float(pairs[a, b] / pairs.sum()))
        for a, b in zip(*np.unravel_index(worst, pairs.shape), strict=True)
    ]
    if not named:
        return Chapter()
    rows = tuple((" and ".join(map(short, pair)), f"{share:.0%}") for pair, share in named)
    message = f"The classes that it confuses most are {rows[0][0]}, with {rows[0][1]} of its errors."
    evidence = {"pairs": [{"labels": list(pair), "share_of_errors": share} for pair, share in named]}
    return Chapter(
        tables=(Table(("classes", "share of the errors"), rows, "Confused pairs"),),
        findings=(Finding("confused_classes", "note", (), message, evidence),),
    )


def _line(label: str, x: Floats, y: Floats) -> Line:
    return Line(label, tuple(x.tolist()), tuple(y.tolist()))
