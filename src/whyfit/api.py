"""The functions that `whyfit` exports."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Reading
from whyfit.data.reading import read_cells

if TYPE_CHECKING:
    from whyfit.tabular.labels import LabelsModel
    from whyfit.tabular.model import TableModel


def read_table(data: Any, *, type: Mapping[str, str] | None = None, **reading: Unpack[Reading]) -> pl.DataFrame:
    """Read a table and convert each column to its kind; `type` maps a column's name to another kind.

    Numbers become Int64 or Float64, dates Datetime, categories Categorical, and the rest stay as they are.
    `docs/reading.md` lists the formats and the `reading` options.

    >>> read_table([{"price": "$1,200.50", "day": "3 Jan 2024"}, {"price": "n/a", "day": "4 Jan 2024"}]).dtypes
    [Float64, Datetime(time_unit='us', time_zone=None)]
    """
    notes = Notes()
    columns, typed = schema.infer(read_cells(data, reading, notes), reading, notes, type)
    return pl.DataFrame(
        [
            values.cast(pl.Categorical) if column.kind == "category" and values.dtype == pl.String else values
            for column, values in zip(columns, typed, strict=True)
        ]
    )


def load(path: PathLike) -> "TableModel | LabelsModel":
    """Open a model file. Nothing in it is run; a damaged, foreign or newer file is refused."""
    from whyfit.core import modelfile

    jobs: dict[str, Callable[[], type[TableModel | LabelsModel]]] = {"table": _table_model, "labels": _labels_model}
    return modelfile.load(path, jobs)


def _table_model() -> type["TableModel"]:
    from whyfit.tabular.model import TableModel

    return TableModel


def _labels_model() -> type["LabelsModel"]:
    from whyfit.tabular.labels import LabelsModel

    return LabelsModel
