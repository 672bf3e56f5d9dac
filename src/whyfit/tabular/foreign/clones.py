"""Clones of a user's estimator as recipes, and the forms in which it may take the table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.losses import from_raw
from whyfit.data.cells import Cells
from whyfit.features.dense import Dense
from whyfit.tabular.job import Job

# The estimator's input for some rows; with these of the user's columns, if any, taken from other rows.
Take = Callable[[Ints, Sequence[int], Ints], Any]


class Feed(NamedTuple):
    take: Take
    is_prepared: bool = False  # by whyfit


def feeds(estimator: Any, data: Any, cells: Cells, job: Job) -> Iterator[Feed]:
    """The table as the user has it; as whyfit has read it; its one text column; and as numbers alone."""
    prepared, typed, names = job.prepared, job.prepared.table.typed, job.names
    if isinstance(data, pl.DataFrame) or hasattr(data, "iloc"):
        known = dict(zip(cells.match([str(label) for label in data.columns]), data.columns, strict=True))
        spare = [name for name, why in prepared.left_out.items() if why in ("an identifier", "constant", "empty")]
        is_chain, labels = _has_pipeline(estimator), [known.get(name) for name in names]
        for wanted in [names + spare, names][not (spare and is_chain) :]:  # a pipeline may name them
            if set(wanted) <= set(known):
                yield Feed(
                    _of_frame(data[[known[name] for name in known if name in wanted]], prepared.table.rows, labels)
                )
        held = [known[name] for name in prepared.left_out if name in known and name not in spare]
        if is_chain and held and None not in labels:  # or those that are left out, which then hold one value
            frame = data[[known[name] for name in known if name not in (None, prepared.roles.target)]]
            yield Feed(_of_frame(frame, prepared.table.rows, labels, held))
    everything = np.arange(len(typed))
    yield Feed(_of_frame(typed.to_pandas() if find_spec("pandas") else typed, everything, names))
    if [column.kind for column in job.encoder.columns] == ["text"] and _has_pipeline(estimator):
        texts = typed[names[0]].fill_null("")
        yield Feed(lambda rows, owners, donors: texts.gather(donors if owners else rows).to_list())
    X = job.workshop.inputs.X
    dense = Dense.fit(X[job.development], job.encoder.is_category, "scaled")
    yield Feed(lambda rows, owners, donors: dense.apply(job.mixed(rows, owners, donors)), True)


def _has_pipeline(estimator: Any) -> bool:
    return any(isinstance(each, Pipeline) for each in [estimator, *estimator.get_params().values()])


def _of_frame(frame: Any, sources: Ints, labels: list[Any], held: Sequence[Any] = ()) -> Take:
    def take(rows: Ints, owners: Sequence[int], donors: Ints) -> Any:
        changed = {labels[owner]: sources[donors] for owner in owners} | dict.fromkeys(
            held, np.full(len(rows), sources[0])
        )
        if isinstance(frame, pl.DataFrame):
            return frame[sources[rows]].with_columns(frame[label].gather(own) for label, own in changed.items())
        taken = frame.take(sources[rows]).reset_index(drop=True)
        for label, own in changed.items():
            taken[label] = frame[label].take(own).reset_index(drop=True)
        return taken

    return take


@dataclass(frozen=True)
class Clone:
    estimator: Any
    feed: Feed
    job: Job
    takes_codes: bool = False  # for the classes, from 0, as XGBoost does
    idle: Sequence[int] = ()  # columns that are left out, by holding them at one value: a pipeline may name them

    @property
    def labels(self) -> Array:
        classes = self.job.prepared.target.classes
        return np.arange(len(classes)) if self.takes_codes else classes

    def fit(self, training: Ints, validation: Ints) -> "FittedClone":
        estimator, truth = clone(self.estimator), self.job.bench.truth
        unseeded = [
            name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, truth.seed % 2**32))
        y = self.labels[truth.y[training].astype(np.intp)] if truth.classes else truth.y[training]
        name = self.job.prepared.roles.weight and weight_keyword(estimator)
        estimator.fit(self.input(training), y, **({name: truth.weight[training]} if name else {}))
        return FittedClone(self, estimator)

    def input(self, rows: Ints) -> Any:
        return self.feed.take(rows, self.idle, np.full(len(rows), self.job.development[0]))


class FittedClone(NamedTuple):
    recipe: Clone
    estimator: Any

    def __call__(self, rows: Ints) -> Floats:
        return self.predict(self.recipe.input(rows))

    def predict(self, X: Any) -> Floats:
        """What stands in for chances where it has none must be calibrated."""
        estimator, target = self.estimator, self.recipe.job.prepared.target
        if not target.labels:
            return np.asarray(estimator.predict(X), np.float64).ravel()
        if hasattr(estimator, "predict_proba"):
            own = estimator.predict_proba(X)
        elif hasattr(estimator, "decision_function"):
            margins = np.array(estimator.decision_function(X), np.float64)
            own = from_raw("logit", margins[None]) if margins.ndim == 1 else from_raw("softmax", margins.T.copy())
        else:
            own = np.asarray(estimator.predict(X))[:, None] == estimator.classes_
        chances = np.zeros((len(own), len(target.labels)))
        chances[:, [*map(self.recipe.labels.tolist().index, np.asarray(estimator.classes_).tolist())]] = own
        return chances


def weight_keyword(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := weight_keyword(last)) and f"{name}__{inner}"
    if hasattr(estimator, "regressor") or hasattr(estimator, "refit"):  # these hand their keywords on
        return weight_keyword(estimator.regressor if hasattr(estimator, "regressor") else estimator.estimator)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
