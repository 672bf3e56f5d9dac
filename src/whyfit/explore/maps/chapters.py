"""What a map's report shows: the picture, the variance and the loadings."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.data.splits import at_most
from whyfit.diagnosis.chapter import Chapter
from whyfit.explore.maps.colours import Colours
from whyfit.explore.maps.linear import Fit, count_for
from whyfit.explore.maps.model import by_name
from whyfit.explore.source import Source
from whyfit.learners.pca.model import Projection
from whyfit.report.diagnosis import Finding
from whyfit.report.dots import scatter
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Table
from whyfit.report.text import short

TITLES = {"pca": "PCA", "ica": "ICA", "lda": "LDA", "isomap": "Isomap", "tsne": "t-SNE", "umap": "UMAP"}

_MOST_COLOURS, _MOST_BARS, _MOST_LISTED, _MOST_AXES = 17, 8, 30, 6
_MOST_LOADINGS = 20_000  # for programs
_SHARES = (0.9, 0.95, 0.99)
_HOW_TO_READ = {
    "pca": "Rows that lie far apart here do differ. Rows that lie close may still differ along later components.",
    "ica": "ICA turns the first principal components until they are as independent as can be, and gives each the "
    "same spread.",
    "lda": "The axes are chosen to part the colours, so these rows look better parted than new ones would.",
    "isomap": "A distance here stands for the length of a path that leads from neighbour to neighbour.",
    **dict.fromkeys(
        ["tsne", "umap"],
        "Only closeness has a meaning here. The sizes of clumps and the gaps between them have none, and even noise "
        "can come out in clumps.",
    ),
}


@dataclass(frozen=True)
class Drawn:
    method: str
    source: Source
    points: Floats  # (n_rows, width)
    names: list[str]  # of the points' columns
    spectrum: Projection
    colours: Colours | None
    coordinates: Floats  # (n_rows, n_axes)
    n_fitted: int = 0
    findings: tuple[Finding, ...] = ()
    fit: Fit | None = None  # this and the next, of a linear map
    variance: Estimate | None = None
    unseen: Ints | None = None  # for LDA: `guess_colours` for rows that it had not seen

    @property
    def picture(self) -> Floats:
        return self.coordinates[:, :2]

    @property
    def second_axis(self) -> str:
        """What it is, where that is not evident."""
        if self.coordinates.shape[1] == 1:
            return "There is one component, so the plot spreads the rows upwards at random."
        if self.fit and self.fit.n_discriminants == 1:
            return "The classes give one axis. The second is the first principal component of what that one leaves."
        return ""


def picture(drawn: Drawn) -> Chapter:
    places, colours = drawn.picture, drawn.colours
    x_label, y_label = [*map(_axis_label, [drawn] * 2, range(places.shape[1])), "at random"][:2]
    if places.shape[1] == 1:
        places = np.column_stack([places, np.random.default_rng(drawn.source.seed).random(len(places))])
    title = TITLES[drawn.method] + (f", by {short(colours.name)}" if colours else "")
    if colours:
        series = np.where(colours.codes < _MOST_COLOURS, colours.codes, -1)
        muted = "other" if len(colours.labels) > _MOST_COLOURS else "blank"
        labels = colours.labels[:_MOST_COLOURS]
        plot = scatter((title, x_label, y_label), places, series, labels, muted, is_ordered=colours.is_ordered)
    else:
        plot = scatter((title, x_label, y_label), places, np.zeros(len(places), np.int64), ["rows"])
    sampled = "The plot shows a sample of the rows." * (len(places) > 2_000)
    return Chapter((" ".join(filter(None, [_HOW_TO_READ[drawn.method], drawn.second_axis, sampled])),), (plot,))


def variance(drawn: Drawn) -> Chapter:
    """Of the principal components, whatever the method: it says how many dimensions the table has."""
    shares = drawn.spectrum.shares
    needed = {f"{share:.0%}": count_for(shares, share) if shares.sum() > share else None for share in _SHARES}
    counts = [f"over {len(shares)}" if count is None else str(count) for count in needed.values()]
    sentence = (
        f"Principal components needed for 90%, 95% and 99% of the variance: {counts[0]}, {counts[1]} and {counts[2]}, "
        f"from {counted(drawn.points.shape[1], 'prepared column')}."
    )
    shown = 100 * shares[: max(needed["99%"] or len(shares), 10)][:100]
    x = tuple(np.arange(1.0, len(shown) + 1).tolist())
    lines = Line("each", x, tuple(shown.tolist())), Line("together", x, tuple(shown.cumsum().tolist()))
    plot = LinePlot("Variance explained", "principal component", "% of the variance", lines, is_dial=len(x) <= 12)
    own = {"explained_variance_ratio": drawn.fit.shares.tolist()} if drawn.fit else {}
    return Chapter((sentence,), (plot,), figures=own | {"scree": shares.tolist(), "components_needed": needed})


def loadings(drawn: Drawn) -> tuple[Chapter, list[str]]:
    """With a line for each axis of the picture."""
    if drawn.fit and drawn.method == "pca":
        values, measure = drawn.fit.frame.axes, "weight"
        meaning = "A component is a weighted sum of the prepared columns. The squares of its weights add up to 1."
    else:
        values, measure = _correlations(drawn), "correlation"
        meaning = "These are the correlations of the prepared columns with each axis."
        meaning += " The map is curved, so a column may shape it and yet go with no axis." * (not drawn.fit)
    values = values[: max(_MOST_LOADINGS // len(drawn.names), 2)]
    plots, lines = [], []
    for axis, own in enumerate(values[:2], 1):
        strongest = np.argsort(-np.abs(own), kind="stable")[:_MOST_BARS]
        bars = tuple(Bar(drawn.names[column], float(own[column])) for column in strongest)
        plots.append(BarPlot(f"Component {axis}", measure, bars))
        lines.append(f"Its largest {measure}s: {', '.join(f'{bar.label} {bar.value:+z.2f}' for bar in bars[:3])}.")
    listed = np.argsort(-np.abs(values[:_MOST_AXES]).max(axis=0), kind="stable")[:_MOST_LISTED]
    rows = tuple((drawn.names[i], *(f"{value:+z.2f}" for value in values[:_MOST_AXES, i])) for i in listed)
    table = Table(("column", *(f"component {axis}" for axis in range(1, len(rows[0])))), rows)
    figures = {"column": drawn.names} | {name: own.tolist() for name, own in by_name(values.T).items()}
    return Chapter((meaning,), tuple(plots), (table,), figures={"loadings": figures}), lines


def _axis_label(drawn: Drawn, axis: int) -> str:
    if drawn.fit is None:
        return f"component {axis + 1}"
    kind = "discriminant" if axis < drawn.fit.n_discriminants else "component"
    return f"{kind} {axis + 1} ({drawn.fit.shares[axis]:.1%} of the variance)"


def _correlations(drawn: Drawn) -> Floats:
    """`(n_axes, width)`."""
    rows = at_most(np.arange(len(drawn.points)), 20_000, drawn.source.seed)
    centred = (own - own.mean(axis=0) for own in (drawn.coordinates[rows], drawn.points[rows]))
    axes, columns = (own / np.maximum(np.linalg.norm(own, axis=0), 1e-9) for own in centred)
    return np.asarray(axes.T @ columns)
