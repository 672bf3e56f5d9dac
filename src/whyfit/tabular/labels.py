"""Several targets at once: a model for each, behind one file and one diagnosis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.files import PathLike
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Reading, with_kept
from whyfit.data.reading import read_cells
from whyfit.diagnosis.evaluation import Evaluation
from whyfit.features.samples import Inputs
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.text import short, with_interval
from whyfit.tabular.model import TableModel

if TYPE_CHECKING:
    from whyfit.core.actions import Action

_WORST_FIRST = ("suspect", "no_signal", "both", "high_bias", "high_variance", "cannot_tell", "at_limit", "good")


class Evaluations(dict[str, Evaluation]):
    """By target."""

    def to_dict(self) -> dict[str, Any]:
        return {name: evaluation.to_dict() for name, evaluation in self.items()}

    def __repr__(self) -> str:
        return "\n\n".join(f"{short(name)}: {evaluation}" for name, evaluation in self.items())


@dataclass(frozen=True, repr=False, eq=False)
class LabelsModel:
    """Its methods are those of a table model, with a column for each target."""

    job: ClassVar[str] = "labels"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    models: tuple[TableModel, ...]

    def __post_init__(self) -> None:
        if len(self.models) < 2 or len(set(self.targets)) < len(self.models):
            raise ValueError("the model does not have several targets")

    @property
    def targets(self) -> list[str]:
        return [model.target.column.name for model in self.models]

    @property
    def was_interrupted(self) -> bool:
        return any(model.was_interrupted for model in self.models)

    @property
    def leaderboard(self) -> pl.DataFrame:
        boards = (
            model.leaderboard.insert_column(0, pl.lit(model.target.column.name).alias("target"))
            for model in self.models
        )
        return pl.concat(boards)

    @property
    def diagnosis(self) -> Diagnosis:
        """The score and the baselines are means over the targets, and the verdict is the worst one's."""
        each = [model.diagnosis for model in self.models]
        return self._together(each, f"Predicting {listing(self.targets)}, each by a model of its own.")

    def monitor(self, rows: Any, time: str | None = None, **reading: Unpack[Reading]) -> Diagnosis:
        cells = read_cells(rows, reading, Notes())
        each = [model.monitor(cells, time, **reading) for model in self.models]
        return self._together(each, f"{counted(len(cells.frame), 'new row')}, for {listing(self.targets)}.")

    def _together(self, diagnoses: list[Diagnosis], subject: str) -> Diagnosis:
        each = dict(zip(self.targets, diagnoses, strict=True))
        worst = min(each.values(), key=lambda diagnosis: _WORST_FIRST.index(diagnosis.verdict))
        alike = [diagnosis for diagnosis in each.values() if diagnosis.metric == worst.metric]
        score = _mean([diagnosis.score for diagnosis in alike])
        summary = [("Score", f"mean {METRICS[worst.metric].title} {with_interval(score)}")]
        for name, diagnosis in each.items():
            lines = [
                text
                for label, text in diagnosis.summary
                if label in ("Score", "Verdict", "Fault", "Warning", "Threshold")
            ]
            summary += [(short(name, 9) * (not i), text) for i, text in enumerate(lines)]
        summary += [(label, text) for label, text in worst.summary if label in ("Next", "")]
        return replace(
            worst,
            subject=subject,
            score=score,
            metrics={worst.metric: score},
            baselines={
                name: _mean([own.baselines[name] for own in alike])
                for name in worst.baselines
                if all(name in own.baselines for own in alike)
            },
            findings=tuple(finding for diagnosis in each.values() for finding in diagnosis.findings),
            notes=tuple(dict.fromkeys(note for diagnosis in each.values() for note in diagnosis.notes)),
            summary=tuple(summary),
            sections=tuple(
                replace(section, title=f"{short(name)}: {section.title}")
                for name, diagnosis in list(each.items())[:4]
                for section in diagnosis.sections[: 12 // len(each) + 1]
            ),
        )

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Array:
        """`(n_rows, n_targets)`; of objects, unless the targets have one type."""
        cells = read_cells(rows, reading, Notes())
        columns = [model.predict(cells, **reading) for model in self.models]
        return np.array(columns, object if len({column.dtype for column in columns}) > 1 else None).T

    def predict_proba(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """`(n_rows, n_targets)`: the chance of each target's positive class. All must have two."""
        if any(len(model.target.labels) != 2 for model in self.models):
            raise InputError("Not every target has two classes. Call predict_table.")
        cells = read_cells(rows, reading, Notes())
        return np.array([model.predict_proba(cells, **reading)[:, model.target.positive] for model in self.models]).T

    def predict_table(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """Each column's name has its target's after the first word: `prediction_spam`, `probability_spam_yes`."""
        notes = Notes()
        cells = read_cells(rows, reading, notes)
        return with_kept(
            cells, keep, self._joined(model.output_columns(cells, reading, notes) for model in self.models)
        )

    def explain(
        self, rows: Any, keep: Sequence[str] | str = (), label: object = None, **reading: Unpack[Reading]
    ) -> pl.DataFrame:
        """Named likewise: `base_spam`, `shap_spam_subject`. `label` applies to the targets that have such a class."""
        notes = Notes()
        cells = read_cells(rows, reading, notes)
        each = (schema.apply(model.encoder.columns, cells, reading, notes) for model in self.models)
        return with_kept(cells, keep, self._explain(each, label, notes))

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Evaluations:
        cells = read_cells(rows, reading, Notes())
        return Evaluations({model.target.column.name: model.evaluate(cells, seed, **reading) for model in self.models})

    def save(self, path: PathLike) -> None:
        modelfile.save(path, self.job, self)

    def __repr__(self) -> str:
        return f"<whyfit model: {listing(self.targets)}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.tabular.actions import declare

        return declare(self.models, self._explain)

    def _explain(self, each: Iterable[pl.DataFrame | Inputs], label: object, notes: Notes) -> dict[str, Any]:
        labels = [None if model.position_of(label) is None else label for model in self.models]
        if label is not None and all(own is None for own in labels):
            raise InputError(f"None of the targets {listing(self.targets)} has a class {label!r}.")
        triples = zip(self.models, each, labels, strict=True)
        return self._joined(model.explain_typed(rows, own, notes) for model, rows, own in triples)

    def _joined(self, by_target: Iterable[dict[str, Any]]) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for target, own in zip(self.targets, by_target, strict=True):
            for name, values in own.items():
                first, _, rest = name.partition("_")
                if (name := "_".join(filter(None, [first, target, rest]))) in columns:
                    raise InputError(f"Two targets would both write {name!r}. Rename {target!r}, and train again.")
                columns[name] = values
        return columns


def _mean(estimates: list[Estimate]) -> Estimate:
    return Estimate(*np.mean([(each.value, each.low, each.high) for each in estimates], axis=0).tolist())
