"""A trained table model: what `train` returns and `load` reads."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError, counted, unknown
from whyfit.core.files import PathLike
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Cells, Reading, with_kept
from whyfit.data.reading import read_cells
from whyfit.diagnosis.drift.expectations import Expectations
from whyfit.diagnosis.drift.profile import Profile
from whyfit.diagnosis.evaluation import Evaluation, evaluate
from whyfit.diagnosis.truth import Scored, Truth, tilted
from whyfit.features.encoding import Encoder
from whyfit.features.samples import Inputs
from whyfit.report.diagnosis import Diagnosis
from whyfit.tabular import labelled
from whyfit.tabular.background import Background
from whyfit.tabular.bands import Bands
from whyfit.tabular.ensemble import Ensemble
from whyfit.tabular.leaderboard import Standing
from whyfit.tabular.target import Target

if TYPE_CHECKING:
    from whyfit.core.actions import Action
    from whyfit.tabular.explaining import Explainer


@dataclass(frozen=True, repr=False, eq=False)
class TableModel:
    """`rows` is always a path, a Polars or pandas frame, or a list of dicts; columns are matched by name."""

    job: ClassVar[str] = "table"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    target: Target
    encoder: Encoder
    predictor: Ensemble
    background: Background
    profile: Profile
    expectations: Expectations
    title: str
    bands: Bands | None  # for a regression
    weight: str | None  # the columns that `evaluate` uses where they are present
    group: str | None
    threshold: float | None  # the chance from which the positive class is predicted, unless it is a half
    standings: tuple[Standing, ...]
    was_interrupted: bool
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        n_classes = len(self.target.classes)
        if (
            (self.predictor.n_columns, self.predictor.n_classes) != (len(self.encoder.owners), n_classes)
            or not self.background.suits(self.predictor)
            or self.profile.columns.max() >= len(self.encoder.owners)
            or (len(self.expectations.means), len(self.profile.priors))
            not in [(n_classes or 1, n) for n in (1, n_classes)]
            or (self.predictor.reads_terms and all(column.kind != "text" for column in self.encoder.columns))
            or not (self.threshold is None or (n_classes == 2 and 0 < self.threshold < 1))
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

    @property
    def targets(self) -> list[str]:
        return [self.target.column.name]

    @property
    def leaderboard(self) -> pl.DataFrame:
        """Each candidate of the portfolio, best first, with its validation loss and its weight in the model."""
        schema = {
            "candidate": pl.String,
            **dict.fromkeys(["loss", "weight", "seconds"], pl.Float64),
            "remark": pl.String,
        }
        return pl.DataFrame([astuple(standing) for standing in self.standings], schema, orient="row")

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Array:
        """The most probable label (or the one that the threshold picks), or the predicted number, of each row."""
        predicted = self._read_and_predict(rows, reading)
        return self.classes_[self.choices(predicted)] if self.target.labels else predicted

    def predict_proba(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """`(n_rows, n_classes)` probabilities, in the order of `classes_`."""
        if not self.target.labels:
            raise InputError("This model predicts a number, so it has no probabilities. Call predict.")
        return self._read_and_predict(rows, reading)

    def predict_table(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """What `whyfit predict` writes: the `keep` columns, `prediction`, then the probabilities or a range."""
        notes = Notes()
        cells = read_cells(rows, reading, notes)
        return with_kept(cells, keep, self.output_columns(cells, reading, notes))

    def output_columns(self, cells: Cells, reading: Reading, notes: Notes) -> dict[str, Any]:
        return self._columns_of(self._predict(cells, reading, notes))

    def _columns_of(self, predicted: Floats) -> dict[str, Any]:
        if not self.target.labels:
            return {"prediction": predicted} | self.ends(predicted)
        columns = {"prediction": pl.Series(self.target.labels).gather(self.choices(predicted))}
        return columns | {f"probability_{name}": predicted[:, k] for k, name in enumerate(self.target.names)}

    def ends(self, predicted: Floats) -> dict[str, Floats]:
        """`low` and `high` for predicted numbers."""
        low, high = self.bands.around(predicted) if self.bands else (predicted, predicted)
        return {"low": np.maximum(low, 0) if self.predictor.is_positive else low, "high": high}

    def explain(
        self, rows: Any, keep: Sequence[str] | str = (), label: object = None, **reading: Unpack[Reading]
    ) -> pl.DataFrame:
        """What `whyfit explain` writes. `base` and a row's `shap_<column>` values add up to its number or probability.

        That is the probability of `label`: by default the positive one of two classes, or else the predicted one.
        """
        if not (keep or reading) and (X := self.encoder.plainly(rows)) is not None:
            return pl.DataFrame(self.explain_typed(Inputs(X), label, Notes()))
        notes = Notes()
        cells = read_cells(rows, reading, notes)
        typed = schema.apply(self.encoder.columns, cells, reading, notes)
        return with_kept(cells, keep, self.explain_typed(typed, label, notes))

    def position_of(self, label: object) -> int | None:
        """Among the classes, by its value or as it is written."""
        found = [k for k, own in enumerate(self.target.labels) if own == label or str(own) == str(label)]
        found += [k for k, name in enumerate(self.target.names) if name.lower() == str(label).lower()]
        return found[0] if found and label is not None else None

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Evaluation:
        """Every metric, with its interval, on rows that have the target."""
        notes = Notes()
        scored = self.scored(read_cells(rows, reading, notes), seed, reading, notes)
        return evaluate(scored.truth, scored.predicted)

    def scored(self, cells: Cells, seed: int, reading: Reading, notes: Notes) -> Scored:
        """The rows that have a target."""
        new = labelled.read(cells, self.target, self.encoder.columns, self.weight, self.group, reading, notes)
        return Scored(new.rows, self.truth_of(new.y, new.weight, new.units, seed), self.predict_typed(new.typed, notes))

    def truth_of(self, y: Floats, weight: Floats, units: Ints, seed: int = 0) -> Truth:
        target = self.target
        return Truth(y, weight, units, target.names, target.positive, self.diagnosis.metric, seed, self.threshold)

    def monitor(self, rows: Any, time: str | None = None, **reading: Unpack[Reading]) -> Diagnosis:
        """What has changed since training, in rows with or without the target. `time` is a column, for the plots."""
        from whyfit.tabular import monitoring

        notes = Notes()
        return monitoring.monitor(self, read_cells(rows, reading, notes), time, reading, notes)

    def predict_corrected(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """As `predict_table`, corrected for the shares that the classes seem to have among all of these rows."""
        from whyfit.tabular import monitoring

        notes = Notes()
        cells = read_cells(rows, reading, notes)
        return with_kept(
            cells, keep, self._columns_of(monitoring.corrected(self, self._predict(cells, reading, notes)))
        )

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is complete."""
        modelfile.save(path, self.job, self)

    def __repr__(self) -> str:
        columns = counted(len(self.encoder.features), "column")
        return f"<whyfit model: {self.target.column.name!r} from {columns}, {self.title}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.tabular.actions import declare

        return declare([self], lambda each, label, notes: self.explain_typed(each[0], label, notes))

    @cached_property
    def _explainer(self) -> "Explainer":
        from whyfit.tabular.explaining import Explainer

        return Explainer(self.predictor, self.encoder, self.background)

    def explain_typed(self, rows: pl.DataFrame | Inputs, label: object, notes: Notes) -> dict[str, Any]:
        asked, labels = self.position_of(label), self.target.labels
        if label is not None and not labels:
            raise InputError(f"{self.target.column.name!r} is a number, so there is no class {label!r} to explain.")
        if label is not None and asked is None:
            raise unknown("class", label, self.target.names)
        asked = self.target.positive if asked is None and len(labels) == 2 else asked
        found = self._explainer.explain(rows, self.choices, asked, notes)
        columns: dict[str, Any] = {"prediction": found.total}
        if labels:
            chosen, explained = (pl.Series(labels).gather(each) for each in (found.chosen, found.output))
            columns = {"prediction": chosen, "label": explained, "probability": found.total}
        names = (f"shap_{column.name}" for column in self.encoder.columns)
        return columns | {"base": found.base} | dict(zip(names, found.values, strict=True))

    def choices(self, predicted: Floats) -> Array:
        return np.asarray(tilted(predicted, self.target.positive, self.threshold).argmax(axis=1))

    def _read_and_predict(self, rows: Any, reading: Reading) -> Floats:
        if not reading and (X := self.encoder.plainly(rows)) is not None:
            return self.predictor.predict(Inputs(X))
        notes = Notes()
        return self._predict(read_cells(rows, reading, notes), reading, notes)

    def _predict(self, cells: Cells, reading: Reading, notes: Notes) -> Floats:
        return self.predict_typed(schema.apply(self.encoder.columns, cells, reading, notes), notes)

    def predict_typed(self, typed: pl.DataFrame, notes: Notes) -> Floats:
        batches = self.encoder.in_batches(typed, self.predictor.reads_terms, notes)
        return np.concatenate([self.predictor.predict(inputs) for inputs in batches])


def single(model: object) -> TableModel:
    """For the functions that take a model of one target."""
    if isinstance(model, TableModel):
        return model
    if hasattr(model, "models"):
        raise InputError("This model has several targets. In Python, give one of its `models`.")
    if job := getattr(model, "job", None):
        raise InputError(f"This needs a model that predicts a target, from `whyfit train`, not one of {job}.")
    raise InputError(f"This needs a model from `whyfit.train` or `whyfit.load`, not a {type(model).__name__}.")
