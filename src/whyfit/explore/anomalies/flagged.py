"""What a report says of the flagged rows, with labels or without: who they are, and pictures. It shows no cell."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.data.splits import at_most
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.anomalies.blame import Blame
from whyfit.explore.anomalies.scorer import Scorer
from whyfit.explore.model import Usual
from whyfit.explore.source import Source
from whyfit.learners.pca.fitting import fit_pca
from whyfit.report.dots import scatter
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Plot, Table
from whyfit.report.text import joined

_IN_SUMMARY, _IN_REPORT, _MOST_BLAMED, _MOST_BARS = 5, 20, 2_000, 12
_N_BINS, _MOST_DRAWN, _MAP_EDGE = 40, 1_500, 4.0


@dataclass(frozen=True)
class Found:
    """A scorer with its threshold, and how far they can be trusted."""

    scorer: Scorer
    blame: Blame
    scores: Floats  # of all rows
    threshold: float
    usual: Usual
    metrics: dict[str, Estimate]
    baselines: dict[str, Estimate]
    judgement: Judgement
    lines: list[tuple[str, str]]
    chapters: dict[str, Chapter]
    rows: dict[str, int]

    @property
    def flagged(self) -> Ints:
        return np.flatnonzero(self.scores > self.threshold)


def describe(source: Source, found: Found) -> tuple[list[tuple[str, str]], Chapter]:
    """The summary's lines on the strangest rows, and the report's chapter."""

    def blamed(rows: Ints) -> list[list[str]]:
        owners, names = found.blame.columns(found.scorer, source.encoder.owners, source.X[rows]), source.names
        return [[names[owner] for owner in own] for own in owners]

    top = np.argsort(-found.scores, kind="stable")[: min(max(len(found.flagged), _IN_SUMMARY), _IN_REPORT)]
    cells, listed, records = source.cells, [], []
    for row, score, columns in zip(source.rows[top].tolist(), found.scores[top].tolist(), blamed(top), strict=True):
        listed.append((cells.place(row), f"{score:.1f}", joined(columns)))
        line = None if cells.lines is None else int(cells.lines[row])
        records.append({"row": row, "line": line, "score": score, "columns": columns})
    lines = [
        ("Strangest" * (rank == 0), f"{place}, score {score}: {columns}")
        for rank, (place, score, columns) in enumerate(listed[:_IN_SUMMARY])
    ]

    some = blamed(at_most(found.flagged, _MOST_BLAMED, source.seed))
    counts = Counter(name for own in some for name in own).most_common(_MOST_BARS)
    bars = tuple(Bar(name, 100 * count / len(some)) for name, count in counts)
    columns_plot = BarPlot("Columns most often responsible", "% of the flagged rows", bars)
    return lines, Chapter(
        (
            "A typical row scores about 0, and about one row in ten scores over 1. "
            f"Rows above {found.threshold:.2f} are flagged. A column is responsible if its value is extreme or rare, "
            "or does not go with the rest of the row. The map shows two directions only, so a flagged row may seem "
            "to lie among the others.",
        ),
        (_distribution(found), _map(source, found), *[columns_plot] * bool(bars)),
        (Table(("where", "score", "columns responsible"), tuple(listed), "The strangest rows"),),
        figures={
            "methods": [*found.scorer.methods],
            "threshold": found.threshold,
            "strangest": records,
            "responsible": {name: count / len(some) for name, count in counts},
        },
    )


def _distribution(found: Found) -> Plot:
    low, high = found.scores.min(), found.scores.max()
    end = max(min(high, 3 * found.threshold - 2 * low), found.threshold)
    counts, edges = np.histogram(found.scores.clip(None, end), _N_BINS, (low, end))
    steps = Line("rows", tuple(np.repeat(edges, 2)[1:-1].tolist()), tuple(np.repeat(counts, 2).astype(float).tolist()))
    cut = Line("threshold", (found.threshold,) * 2, (0.0, float(counts.max())), is_reference=True)
    return LinePlot(
        "Scores", "score" + f" (the last step holds all up to {high:.1f})" * bool(high > end), "rows", (steps, cut)
    )


def _map(source: Source, found: Found) -> Plot:
    others = at_most(np.flatnonzero(found.scores <= found.threshold), _MOST_DRAWN, source.seed)
    rows = np.concatenate([others, at_most(found.flagged, _MOST_DRAWN // 5, source.seed)])
    points = _MAP_EDGE * np.arcsinh(found.scorer.axes.apply(source.X[rows]) / _MAP_EDGE)  # far rows are drawn in
    places = fit_pca(points, min(2, *points.shape), source.seed).apply(points)
    words = "Where the flagged rows lie", "first principal component", "second" if places.shape[1] > 1 else "score"
    places = np.column_stack([places, found.scores[rows]])[:, :2]
    return scatter(words, places, np.where(np.arange(len(rows)) < len(others), -1, 0), ["flagged"], "others")
