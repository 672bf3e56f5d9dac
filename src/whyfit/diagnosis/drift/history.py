"""The new rows over time: a few measures in each of a few stretches."""

from collections.abc import Sequence

import numpy as np

from whyfit.core.arrays import Array, Ints
from whyfit.core.metrics import METRICS
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.drift import columns
from whyfit.diagnosis.drift.profile import N_BINS, shares_of
from whyfit.diagnosis.drift.watching import FEWEST_LABELS, Watch
from whyfit.report.sections import Line, LinePlot, Table
from whyfit.report.text import short

_MOST_STRETCHES, _FEWEST_ROWS, _N_COLUMNS = 10, 50, 3


def over_time(watch: Watch, times: Array, by: str, of_interest: Sequence[int], trained_score: float) -> Chapter:
    """`times` are numbers or NumPy dates, and `by` says what they are. `of_interest` are among the user's columns."""
    order, truth = np.argsort(times, kind="stable"), watch.labelled.truth
    if (n_stretches := min(len(order) // _FEWEST_ROWS, _MOST_STRETCHES)) < 2:
        return Chapter()
    stretches, profile, x_label = (
        np.array_split(order, n_stretches),
        watch.profile,
        f"stretch of the rows, by {short(by)}",
    )
    steps, before = tuple(np.arange(n_stretches) + 1.0), profile.expected()

    def plot(title: str, y_label: str, lines: dict[str, Sequence[float]], reference: tuple[str, float]) -> LinePlot:
        drawn = (_line(label, steps, y) for label, y in lines.items())
        return LinePlot(
            title, x_label, y_label, (*drawn, Line(reference[0], steps, (reference[1],) * n_stretches, True))
        )

    outputs = watch.predicted.reshape(len(order), -1)
    output = (
        truth.positive if len(truth.classes) == 2 else int(np.abs(outputs.mean(axis=0) - watch.expected.means).argmax())
    )
    what = f"mean chance of {short(truth.classes[output], 20)}" if truth.classes else "mean prediction"
    means, shares = (
        [outputs[rows, output].mean() for rows in stretches],
        [shares_of(watch.bins[:, rows]) for rows in stretches],
    )
    sizes = np.array([columns.distances(profile, watch.encoder, own, before, len(stretches[0]))[0] for own in shares])
    owners = watch.encoder.owners[profile.columns]
    shown = [*dict.fromkeys([*of_interest, *owners[np.argsort(-sizes.max(axis=0), kind="stable")].tolist()])][
        :_N_COLUMNS
    ]
    moved = {
        short(watch.encoder.columns[owner].name, 20): 100 * sizes[:, owners == owner].max(axis=1) for owner in shown
    }
    blanks = [100 * own[:, N_BINS].mean() for own in shares]
    plots = [
        plot("The predictions", what, {"now": means}, ("training", float(watch.expected.means[output]))),
        plot(
            "The columns that moved most",
            "% of the rows moved",
            moved,
            ("least that counts", 100 * columns.LEAST_SHIFT),
        ),
        plot("Blank cells", "% of the cells", {"now": blanks}, ("training", 100 * float(before[:, N_BINS].mean()))),
    ]
    if np.isfinite(scores := [_score(watch, rows) for rows in stretches]).any():
        plots.insert(0, plot("The score", METRICS[truth.metric].title, {"now": scores}, ("training", trained_score)))
    rows = tuple(
        (f"{i}", *(_shown(times[own[end]]) for end in (0, -1)), f"{len(own):,}") for i, own in enumerate(stretches, 1)
    )
    return Chapter((), tuple(plots), (Table(("stretch", "from", "to", "rows"), rows),))


def _score(watch: Watch, rows: Ints) -> float:
    own = watch.labelled.take(np.flatnonzero(np.isin(watch.labelled.rows, rows)))
    if len(own.rows) < FEWEST_LABELS:
        return np.nan
    with np.errstate(all="ignore"):
        return own.truth.statistic(own.truth.metric, own.predicted)(own.truth.weight)


def _line(label: str, x: Sequence[float], y: Sequence[float]) -> Line:
    xs, ys = np.array([x, y])[:, np.isfinite(y)].tolist()
    return Line(label, tuple(xs), tuple(ys))


def _shown(time: np.generic) -> str:
    return (
        str(time)[:19].replace("T", " ").removesuffix(" 00:00:00")
        if isinstance(time, np.datetime64)
        else f"{time:,.10g}"
    )
