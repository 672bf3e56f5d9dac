"""The functions that `whyfit` exports."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Reading
from whyfit.data.reading import read_cells

_JOBS = {  # the class that each job's file holds
    "table": "whyfit.tabular.model:TableModel",
    "labels": "whyfit.tabular.labels:LabelsModel",
    "clusters": "whyfit.explore.clusters.model:ClusterModel",
    "anomalies": "whyfit.explore.anomalies.model:AnomalyModel",
    "components": "whyfit.explore.maps.model:ComponentModel",
    "recommendations": "whyfit.recommend.model:Recommender",
    "tags": "whyfit.text.tagging.model:Tagger",
    "topics": "whyfit.text.topics.model:TopicModel",
    "vectors": "whyfit.text.vectors.model:WordVectors",
    "ngrams": "whyfit.text.ngrams.model:NgramModel",
    "states": "whyfit.explore.states.model:StateModel",
}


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


def load(path: PathLike) -> Any:
    """Open a model file of any job. Nothing in it is run; a damaged, foreign or newer file is refused."""
    from whyfit.core import modelfile

    if str(path).removesuffix(".gz").endswith((".vec", ".txt")):  # word vectors as text
        from whyfit.text.vectors.files import is_model_file, load_vectors

        if Path(path).expanduser().is_file() and not is_model_file(Path(path).expanduser()):
            return load_vectors(path)
    return modelfile.load(path, _JOBS)
