"""Plot specifications as inline SVG."""

import io
import warnings
from itertools import cycle, product

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from whyfit.core.printable import printable
from whyfit.report.sections import GRID, BarPlot, LinePlot, MatrixPlot, Plot, ScatterPlot, WordPlot
from whyfit.report.text import figure, short

_BLUE, _ORANGE, _GREEN, _GREY = "#2563a8", "#d9772b", "#2f8f5b", "#8a919a"
_PALETTE = [_BLUE, _ORANGE, _GREEN, "#c23b4a", "#8559b5", "#8c613c", "#dc7ec0", "#b3a52a", "#3db4c9", "#1d232a"]
_STEPS, _MOST_KEYS = [1, 2, 5, 10], 18
_TICKS = FuncFormatter(lambda value, _: f"{value:,.10g}")


def as_svg(plot: Plot) -> str:
    """An `<svg>` element. Text stays text, which Matplotlib escapes and the browser sets in its own fonts."""
    style = {
        "svg.fonttype": "none",
        "svg.hashsalt": plot.title,  # ids are unique within the page, and the same in every run
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 9.5,
        "font.family": "sans-serif",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": _GREY,
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Figure(figsize=(4.6, 3.1))
        axes = canvas.subplots()
        match plot:
            case LinePlot():
                _lines(axes, plot)
            case BarPlot():
                canvas.set_figheight(0.9 + 0.3 * len(plot.bars))
                _bars(axes, plot)
            case MatrixPlot():
                canvas.set_figheight(3.1 if len(plot.labels) < 10 else 4.6)
                _matrix(axes, plot)
            case ScatterPlot():
                canvas.set_size_inches(7.2, 4.6)
                _scatter(axes, plot)
            case WordPlot():
                canvas.set_size_inches(7.2, 5.6)
                _words(axes, plot)
        axes.set_xlabel(printable(plot.x_label))
        _set_margins(canvas, axes)
        document = io.StringIO()
        canvas.savefig(document, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return "<svg" + document.getvalue().partition("<svg")[2]


def _set_margins(canvas: Figure, axes: Axes) -> None:
    """From the labels' lengths. Measuring them takes as long as drawing, and the browser has other fonts."""
    (width, height), below = canvas.get_size_inches(), axes.get_xticklabels()
    left, bottom = (
        max((_inches(label.get_text()) for label in own), default=0) for own in (axes.get_yticklabels(), below)
    )
    is_upright = bool(below) and below[0].get_rotation() == 90
    left, bottom = (
        min(left + 0.15 + 0.25 * bool(axes.get_ylabel()), 0.6 * width),
        min(0.35 + (bottom if is_upright else 0.17), 0.5 * height),
    )
    keys = canvas.legends[0].get_texts() if canvas.legends else []
    right = 0.45 + max(_inches(key.get_text()) for key in keys) if keys else 0.25
    canvas.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - 0.1 / height)


def _inches(text: str) -> float:
    return 0.08 * sum(2 if ord(letter) > 0x2E80 else 1.2 if letter.isupper() else 1 for letter in text)


def _lines(axes: Axes, plot: LinePlot) -> None:
    colours = cycle([_BLUE, _ORANGE, _GREEN])
    for line in plot.lines:
        x, label = range(len(line.x)) if plot.is_dial else line.x, f" {printable(line.label)}"  # "_" would hide it
        if line.is_reference:
            axes.plot(x, line.y, "--", color=_GREY, linewidth=1, label=label)
            continue
        axes.plot(x, line.y, "o-" if len(x) <= 20 else "-", color=(colour := next(colours)), markersize=4, label=label)
        if line.band:
            lows, highs = np.transpose(line.band)
            axes.fill_between(x, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.set_ylabel(printable(plot.y_label))
    if plot.is_dial:
        ticks = [f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}" for value in plot.lines[0].x]
        axes.set_xticks(range(len(ticks)), ticks)
    else:
        axes.xaxis.set(major_formatter=_TICKS, major_locator=MaxNLocator(4, steps=_STEPS))
    axes.yaxis.set(major_formatter=_TICKS, major_locator=MaxNLocator(5, steps=_STEPS))
    axes.grid(alpha=0.2)
    if len(plot.lines) > 1:
        axes.legend()


def _bars(axes: Axes, plot: BarPlot) -> None:
    largest = max((abs(bar.value) for bar in plot.bars), default=1.0)
    for position, bar in enumerate(plot.bars):
        axes.barh(position, bar.value, 0.6, color=_GREY if bar.is_muted else _BLUE)
        if bar.interval:
            axes.plot(bar.interval, [position] * 2, color="black", linewidth=1.2)
        end = max(0, bar.value, *bar.interval or ())
        axes.annotate(
            figure(bar.value, max(abs(bar.value), largest / 10)),
            (end, position),
            (4, 0),
            textcoords="offset points",
            va="center",
        )
    axes.set_yticks(range(len(plot.bars)), [short(printable(bar.label), 24) for bar in plot.bars])
    axes.xaxis.set(major_formatter=_TICKS, major_locator=MaxNLocator(4, steps=_STEPS))
    axes.margins(x=0.2)
    axes.invert_yaxis()


def _matrix(axes: Axes, plot: MatrixPlot) -> None:
    counts, labels = np.array(plot.counts), [short(printable(label), 14) for label in plot.labels]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    middles = np.arange(len(labels))
    axes.pcolormesh(middles, middles, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        if count or len(labels) <= 10:
            colour, size = "white" if shares[row, column] > 0.6 else "black", 9.5 if len(labels) <= 10 else 5
            axes.text(column, row, f"{count:,.0f}", ha="center", va="center", color=colour, fontsize=size)
    axes.set_xticks(middles, labels, rotation=90 if len(labels) * max(map(len, labels)) > 45 else 0)
    axes.set_yticks(middles, labels)
    axes.set_ylabel(plot.y_label)
    axes.invert_yaxis()


def _scatter(axes: Axes, plot: ScatterPlot) -> None:
    left, right, bottom, top = plot.extent or (0, 1, 0, 1)
    shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.92, sum(not dots.is_muted for dots in plot.series)))
    styles = cycle(product("o^s", [*map(to_hex, shades)] if plot.is_ordered and len(shades) else _PALETTE))
    size = 3.0 if sum(len(dots.x) for dots in plot.series) > 500 else 4.5
    for dots in plot.series:
        marker, colour = ("o", "#b4bac2") if dots.is_muted else next(styles)
        x, y = np.interp(dots.x, [0, GRID], [left, right]), np.interp(dots.y, [0, GRID], [bottom, top])
        label, depth = f" {short(printable(dots.label), 16)}", 1 if dots.is_muted else 2
        axes.plot(x, y, marker, color=colour, markersize=size, markeredgewidth=0, alpha=0.8, label=label, zorder=depth)
    axes.set_ylabel(printable(plot.y_label))
    if plot.extent:
        axes.xaxis.set(major_formatter=_TICKS, major_locator=MaxNLocator(3, steps=_STEPS))
        axes.yaxis.set(major_formatter=_TICKS, major_locator=MaxNLocator(5, steps=_STEPS))
    else:
        axes.set(xticks=[], yticks=[])
    if len(plot.series) > 1:
        marks = axes.lines[:_MOST_KEYS]
        axes.figure.legend(handles=marks, loc="upper right", markerscale=6 / size, handletextpad=0, handlelength=1)


def _words(axes: Axes, plot: WordPlot) -> None:
    width, height, line = 6.8, 5.0, 0.125  # inches
    xs, ys = (
        np.interp(own, [min(own), max(own)], [0.3, end - 0.3]) for own, end in [(plot.x, width), (plot.y, height)]
    )
    placed = list[tuple[float, float, float]]()
    for word, x, y in zip(plot.words, xs, ys, strict=True):
        reach = 0.42 * _inches(label := short(printable(word), 16)) + 0.02
        for shift in (0, 0.5, -0.5, 1, -1, 1.5, -1.5, 2, -2):
            if all(abs(x - a) > reach + own or abs(y + shift * line - b) > line for a, b, own in placed):
                placed.append((x, y + shift * line, reach))
                axes.text(x, y + shift * line, label, ha="center", va="center", color=_BLUE, fontsize=8)
                break
    axes.set(xlim=(0, width), ylim=(0, height), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
