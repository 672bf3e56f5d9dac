"""An explanation as a terminal shows it: the strongest columns of the first rows."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from whyfit.core.errors import counted
from whyfit.report.text import figure, short

_N_ROWS, _N_COLUMNS, _BAR = 5, 6, 24


def lines(explained: pl.DataFrame, n_kept: int, targets: list[str]) -> Iterator[str]:
    """`targets` is empty for a model that has only one, whose name is then not in the columns'."""
    for number, row in enumerate(explained.head(_N_ROWS).iter_rows(), 1):
        cells = list(zip(explained.columns, row, strict=True))
        kept = "".join(f", {short(name)} {short(str(value))}" for name, value in cells[:n_kept])
        starts = [i for i, (name, _) in enumerate(cells) if i >= n_kept and name.startswith("prediction")]
        for target, start, stop in zip(targets or [""], starts, [*starts[1:], None], strict=True):
            yield from _one_prediction(
                f"Row {number}{kept}: {short(target) or 'prediction'}", cells[start:stop], target
            )
    shown = f"{min(len(explained), _N_ROWS)} of {counted(len(explained), 'row')}"
    yield f"The strongest columns for {shown}. --out FILE writes every value."


def _one_prediction(title: str, cells: list[tuple[str, Any]], target: str) -> Iterator[str]:
    prefix = f"shap_{target}_" if target else "shap_"
    values = [(short(name.removeprefix(prefix), 30), value) for name, value in cells if name.startswith(prefix)]
    prediction, *of_class, base = (value for _, value in cells[: -len(values)])
    values.sort(key=lambda pair: -abs(pair[1]))
    if len(rest := values[_N_COLUMNS:]) > 1:
        values[_N_COLUMNS:] = [(f"{len(rest):,} other columns", sum(value for _, value in rest))]
    largest, width = max(abs(value) for _, value in values) or 1.0, max(len(name) for name, _ in [*values, ("base", 0)])
    like = 0.5 if of_class else largest
    if of_class:
        yield f"{title} {short(str(prediction))}; probability of {short(str(of_class[0]))} {figure(of_class[1], like)}"
    else:
        yield f"{title} {figure(prediction, like)}"
    yield f"  {'base':<{width}} {figure(base, like):>10}"
    for name, value in values:
        sign = "-" if value < 0 else "+"
        bar = sign * round(_BAR * (abs(value) / largest))
        yield f"  {name:<{width}} {sign + figure(abs(value), like):>10}  {bar}".rstrip()
    yield ""
