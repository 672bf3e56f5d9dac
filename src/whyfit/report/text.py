"""Figures and tables as terminal text."""

import math
import textwrap
from collections.abc import Iterable

from whyfit.core.intervals import Estimate
from whyfit.core.printable import printable
from whyfit.report.sections import Table

WIDTH = 110


def short(text: str, most: int = 40) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def figure(value: float, like: float | None = None) -> str:
    """About three significant digits, or as many decimals as `like` would get.

    >>> figure(0.41234), figure(26711.2), figure(0.0987, like=0.41)
    ('0.412', '26,711', '0.099')
    """
    size = abs(like or value)
    if size and not 1e-5 <= size < 1e12:
        return f"{value:.2e}"
    return f"{value:z,.{max(0, 2 - math.floor(math.log10(size))) if size else 0}f}"


def with_interval(estimate: Estimate) -> str:
    like = estimate.value or estimate.high
    return f"{figure(estimate.value, like)} ({figure(estimate.low, like)} to {figure(estimate.high, like)})"


def percent(share: Estimate, decimals: int = 1) -> str:
    return "{0:z,.{3}%} ({1:z,.{3}%} to {2:z,.{3}%})".format(share.value, share.low, share.high, decimals)


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def joined(names: Iterable[str]) -> str:
    """
    >>> joined(["a", "b", "c"])
    'a, b and c'
    """
    *others, last = map(short, names)
    return " and ".join(filter(None, [", ".join(others), last]))


def effect(gain: Estimate) -> str:
    """A gain in words.

    >>> effect(Estimate(-0.02, -0.03, 0.01))
    'raised the loss by 2.0% (-1.0% to 3.0%)'
    """
    if gain.value >= 0:
        return f"cut the loss by {percent(gain)}"
    return f"raised the loss by {percent(gain.times(-1))}"


def labelled(heading: str, lines: Iterable[tuple[str, str]]) -> str:
    """A heading, then each text wrapped beside its label."""
    wrapped = [
        textwrap.fill(
            printable(text),
            WIDTH,
            initial_indent=label.ljust(10),
            subsequent_indent=" " * 10,
            break_on_hyphens=False,
        )
        for label, text in lines
    ]
    return "\n".join([textwrap.fill(printable(heading), WIDTH), "", *wrapped])


def aligned(table: Table) -> str:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
