"""A trained table model: what `train` returns and `load` reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError, counted
from whyfit.core.files import PathLike
from whyfit.core.metrics import METRICS
from whyfit.core.modelfile import one_of
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Cells, Reading
from whyfit.data.reading import read_cells
from whyfit.diagnosis.evaluation import Evaluation, evaluate
from whyfit.diagnosis.truth import Truth
from whyfit.features.encoding import Encoder
from whyfit.learners.fitted import LEARNERS, Model
from whyfit.report.diagnosis import Diagnosis
from whyfit.tabular import labelled
from whyfit.tabular.bands import Bands
from whyfit.tabular.target import Target


@dataclass(frozen=True, repr=False, eq=False)
class TableModel:
    """`rows` is always a path, a Polars or pandas frame, or a list of dicts; columns are matched by name."""

    job: ClassVar[str] = "table"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    target: Target
    encoder: Encoder
    predictor: Annotated[Model, one_of(LEARNERS | {"Pipeline": "whyfit.tabular.pipeline"})]
    title: str
    bands: Bands | None  # for a regression
    weight: str | None  # the columns that `evaluate` uses where they are present
    group: str | None
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        n_classes = len(self.target.classes)
        if (
            (self.predictor.n_columns, self.predictor.n_classes) != (len(self.encoder.owners), n_classes)
            or (self.bands is None) != bool(n_classes)
            or METRICS[self.diagnosis.metric].for_classes != bool(n_classes)
        ):
            raise ValueError("the model's parts do not fit together")

    @property
    def classes_(self) -> Array:
        """The labels, sorted, in the user's own values and type."""
        if not self.target.labels:
            raise AttributeError("A regression has no classes.")
        return self.target.classes

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Array:
        """The most probable label, or the predicted number, of each row."""
        predicted = self._read_and_predict(rows, reading)
        return self.classes_[predicted.argmax(axis=1)] if self.target.labels else predicted

    def predict_proba(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """`(n_rows, n_classes)` probabilities, in the order of `classes_`."""
        if not self.target.labels:
            raise InputError("This model predicts a number, so it has no probabilities. Call predict.")
        return self._read_and_predict(rows, reading)

    def predict_table(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """What `whyfit predict` writes: the `keep` columns, `prediction`, then the probabilities or a 90% range."""
        notes = Notes()
        cells = read_cells(rows, reading, notes)
        kept = [cells.frame[cells.find(name)] for name in dict.fromkeys([keep] if isinstance(keep, str) else keep)]
        predicted = self._predict(cells, reading, notes)
        if self.bands is not None:
            low, high = self.bands.around(predicted)
            columns: dict[str, Any] = {"prediction": predicted, "low": low, "high": high}
        else:
            columns = {"prediction": pl.Series(self.target.labels).gather(predicted.argmax(axis=1))}
            columns |= {f"probability_{name}": predicted[:, k] for k, name in enumerate(self.target.names)}
        if clashes := [column.name for column in kept if column.name in columns]:
            raise InputError(f"Cannot keep {clashes[0]!r}: the output has a column of that name.")
        return pl.DataFrame({column.name: column for column in kept} | columns)

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Evaluation:
        """Every metric, with its interval, on rows that have the target."""
        notes = Notes()
        cells = read_cells(rows, reading, notes)
        new = labelled.read(cells, self.target, self.encoder.columns, self.weight, self.group, reading, notes)
        truth = Truth(
            new.y, new.weight, new.units, self.target.names, self.target.positive, self.diagnosis.metric, seed
        )
        return evaluate(truth, self._apply(new.typed, notes))

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is complete."""
        modelfile.save(path, self.job, self)

    def __repr__(self) -> str:
        columns = counted(len(self.encoder.features), "column")
        return f"<whyfit model: {self.target.column.name!r} from {columns}, {self.title}>"

    def _read_and_predict(self, rows: Any, reading: Reading) -> Floats:
        notes = Notes()
        return self._predict(read_cells(rows, reading, notes), reading, notes)

    def _predict(self, cells: Cells, reading: Reading, notes: Notes) -> Floats:
        return self._apply(schema.apply(self.encoder.columns, cells, reading, notes), notes)

    def _apply(self, typed: pl.DataFrame, notes: Notes) -> Floats:
        return np.concatenate([self.predictor.predict(X) for X in self.encoder.in_batches(typed, notes)])
