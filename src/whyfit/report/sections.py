"""The parts from which a job describes its report. They are data: nothing here knows HTML or Matplotlib."""

from dataclasses import dataclass
from typing import Literal

from whyfit.core.intervals import Estimate

GRID = 200


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    title: str = ""
    type: Literal["table"] = "table"


@dataclass(frozen=True)
class Line:
    label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    is_reference: bool = False  # drawn dashed and grey
    band: tuple[tuple[float, float], ...] = ()  # each point's interval


@dataclass(frozen=True)
class LinePlot:
    title: str
    x_label: str
    y_label: str
    lines: tuple[Line, ...]
    is_dial: bool = False  # x grows by factors, and each of its values gets a tick
    type: Literal["lines"] = "lines"


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    interval: tuple[float, float] | None = None
    is_muted: bool = False

    @staticmethod
    def of(label: str, estimate: Estimate, is_muted: bool = False) -> "Bar":
        return Bar(label, estimate.value, (estimate.low, estimate.high), is_muted)


@dataclass(frozen=True)
class BarPlot:
    title: str
    x_label: str
    bars: tuple[Bar, ...]  # from the top
    type: Literal["bars"] = "bars"


@dataclass(frozen=True)
class MatrixPlot:
    title: str
    x_label: str
    y_label: str
    labels: tuple[str, ...]
    counts: tuple[tuple[float, ...], ...]
    type: Literal["matrix"] = "matrix"


@dataclass(frozen=True)
class Dots:
    label: str
    x: tuple[int, ...]  # from 0 to `GRID`
    y: tuple[int, ...]
    is_muted: bool = False


@dataclass(frozen=True)
class ScatterPlot:
    """Dots lie on a coarse grid and have no order, since a model file holds this and is not to give rows away."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Dots, ...]
    extent: tuple[float, float, float, float] | None = None  # x's ends, then y's; without it there are no ticks
    is_ordered: bool = False  # the colours run from the first series to the last
    type: Literal["scatter"] = "scatter"


@dataclass(frozen=True)
class WordPlot:
    """Words at points. One that would cover an earlier one is moved a little, or else left out."""

    title: str
    x_label: str
    words: tuple[str, ...]
    x: tuple[float, ...]
    y: tuple[float, ...]
    type: Literal["words"] = "words"


Plot = LinePlot | BarPlot | MatrixPlot | ScatterPlot | WordPlot


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: tuple[str, ...] = ()
    plots: tuple[Plot, ...] = ()
    tables: tuple[Table, ...] = ()
    code: str = ""
