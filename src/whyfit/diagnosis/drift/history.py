"""The new rows over time: a few measures in each of a few stretches."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Ints
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.drift import columns
from whyfit.diagnosis.drift.feed import Feed
from whyfit.diagnosis.drift.profile import N_BINS, shares_of
from whyfit.report.diagnosis import Finding
from whyfit.report.sections import Line, LinePlot, Table
from whyfit.report.text import short

_MOST_STRETCHES, _FEWEST_ROWS, _N_COLUMNS = 10, 50, 3


class Gauge(NamedTuple):
    """One of the model's own measures."""

    title: str
    y_label: str
    of_rows: Callable[[Ints], float]  # NaN where they cannot tell
    in_training: float


def over_time(feed: Feed, times: Array, by: str, findings: Iterable[Finding], gauges: Iterable[Gauge]) -> Chapter:
    """`times` are numbers or NumPy dates, and `by` says what they are. The findings' columns are drawn first."""
    order, profile = np.argsort(times, kind="stable"), feed.profile
    if (n_stretches := min(len(order) // _FEWEST_ROWS, _MOST_STRETCHES)) < 2:
        return Chapter()
    stretches, x_label = np.array_split(order, n_stretches), f"stretch of the rows, by {short(by)}"
    steps, before = tuple(np.arange(n_stretches) + 1.0), profile.expected()

    def plot(title: str, y_label: str, lines: dict[str, Sequence[float]], reference: tuple[str, float]) -> LinePlot:
        drawn = (_line(label, steps, y) for label, y in lines.items())
        return LinePlot(
            title, x_label, y_label, (*drawn, Line(reference[0], steps, (reference[1],) * n_stretches, True))
        )

    plots = [
        plot(gauge.title, gauge.y_label, {"now": values}, ("training", gauge.in_training))
        for gauge in gauges
        if np.isfinite(values := [*map(gauge.of_rows, stretches)]).any()
    ]
    shares = [shares_of(feed.bins[:, rows]) for rows in stretches]
    sizes = np.array([columns.distances(profile, feed.encoder, own, before, len(stretches[0]))[0] for own in shares])
    owners, names = feed.encoder.owners[profile.columns], [column.name for column in feed.encoder.columns]
    named = [names.index(name) for finding in findings for name in finding.columns]
    shown = [*dict.fromkeys([*named, *owners[np.argsort(-sizes.max(axis=0), kind="stable")].tolist()])][:_N_COLUMNS]
    moved = {short(names[owner], 20): 100 * sizes[:, owners == owner].max(axis=1) for owner in shown}
    blanks = [100 * own[:, N_BINS].mean() for own in shares]
    least = "least that counts", 100 * columns.LEAST_SHIFT
    plots += [
        plot("The columns that moved most", "% of the rows moved", moved, least),
        plot("Blank cells", "% of the cells", {"now": blanks}, ("training", 100 * float(before[:, N_BINS].mean()))),
    ]
    rows = tuple(
        (f"{i}", *(_shown(times[own[end]]) for end in (0, -1)), f"{len(own):,}") for i, own in enumerate(stretches, 1)
    )
    return Chapter((), tuple(plots), (Table(("stretch", "from", "to", "rows"), rows),))


def _line(label: str, x: Sequence[float], y: Sequence[float]) -> Line:
    xs, ys = np.array([x, y])[:, np.isfinite(y)].tolist()
    return Line(label, tuple(xs), tuple(ys))


def _shown(time: np.generic) -> str:
    return (
        str(time)[:19].replace("T", " ").removesuffix(" 00:00:00")
        if isinstance(time, np.datetime64)
        else f"{time:,.10g}"
    )
