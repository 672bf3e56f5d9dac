"""What a table model answers over HTTP. With several targets, each value in an answer is an object by target."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field, create_model

from whyfit.core.actions import Action, BadRequest, Fault, Json, Labels, Request, array_of, object_of
from whyfit.core.errors import listing
from whyfit.core.notes import Notes
from whyfit.data import lone
from whyfit.features.encoding import FEW_ROWS
from whyfit.features.requests import SCALAR, Requests, Typed
from whyfit.features.samples import Inputs
from whyfit.tabular.model import TableModel
from whyfit.tabular.target import Target

_NUMBER: Json = {"type": "number"}


def declare(models: Sequence[TableModel], explain: Callable[[list[Typed], object, Notes], Json]) -> dict[str, Action]:
    """`explain` gives the columns of an explanation from each model's rows."""
    targets = {model.target.column.name: model.target for model in models}
    unused = {*targets, *(name for model in models for name in model.diagnosis.left_out)}
    requests = Requests([model.encoder for model in models], unused)
    read = requests.read

    def predict(request: Request, notes: Notes) -> Json:
        each = [_predicted(model, rows, notes) for model, rows in zip(models, read(request, notes), strict=True)]
        return each[0] if len(models) == 1 else _by_target(dict(zip(targets, each, strict=True)))

    def explanations(request: Any, notes: Notes) -> Json:
        return {"explanations": pl.DataFrame(explain(read(request, notes), request.label, notes)).to_dicts()}

    label = Field(None, description="The class to explain; by default the positive one of two, or the predicted one.")
    truth = _for_targets(targets, lambda target: {"enum": [*target.labels]} if target.labels else _NUMBER)
    return {
        "predict": Action(
            f"Predict {listing([*targets])} for each row",
            requests.kind,
            predict,
            _prediction_schemas(targets, truth),
            [*requests.examples, {"rows": [requests.example] * (FEW_ROWS + 1)}],
            requests.is_plain,
            Labels(truth, lambda labels: _read_labels(targets, labels)),
            logged="predictions",
        ),
        "explain": Action(
            "Say how much each column adds to each row's prediction",
            create_model("Explain", __base__=requests.kind, label=(str | bool | int | float | None, label)),
            explanations,
            {"explanations": array_of({"type": "object", "additionalProperties": SCALAR})},
            requests.examples,
        ),
    }


def _predicted(model: TableModel, rows: Typed, notes: Notes) -> Json:
    predicted = model.predictor.predict(rows) if isinstance(rows, Inputs) else model.predict_typed(rows, notes)
    if labels := model.target.labels:
        chosen = [labels[k] for k in model.choices(predicted).tolist()]
        return {"predictions": chosen, "probabilities": predicted.tolist(), "classes": labels}
    ends = {name: values.tolist() for name, values in model.ends(predicted).items()}
    return {"predictions": predicted.tolist(), "probabilities": None, **ends}


def _by_target(answers: dict[str, Json]) -> Json:
    joined: Json = {"probabilities": None}
    for key in ("predictions", "probabilities", "classes", "low", "high"):
        if own := {target: answer[key] for target, answer in answers.items() if answer.get(key)}:
            by_row = (dict(zip(own, values, strict=True)) for values in zip(*own.values(), strict=True))
            joined[key] = own if key == "classes" else [*by_row]
    return joined


def _read_labels(targets: dict[str, Target], labels: list[Any]) -> list[Any]:
    """With several targets, a label is an object that has any of them."""
    given = [dict.fromkeys(targets, label) for label in labels] if len(targets) == 1 else labels
    for row, label in enumerate(given):
        if not (isinstance(label, dict) and label and label.keys() <= targets.keys()):
            raise BadRequest(Fault(f"The label must be an object with any of {listing([*targets])}.", row, "label"))
    read: list[Json] = [{} for _ in given]
    for name, target in targets.items():
        typed = lone.read([target.column], [{name: label.get(name)} for label in given])
        for row, y in enumerate(target.encode(lone.as_table([target.column], typed).to_series()).tolist()):
            if name not in given[row]:
                continue
            if np.isnan(y) or (target.labels and y < 0):
                wanted = f"one of {listing(target.labels)}" if target.labels else "a number"
                raise BadRequest(Fault(f"The label must be {wanted}.", row, name))
            read[row][name] = target.labels[int(y)] if target.labels else y
    return read if len(targets) > 1 else [label.popitem()[1] for label in read]


def _for_targets(targets: dict[str, Target], schema: Callable[[Target], Json]) -> Json:
    each = {name: schema(target) for name, target in targets.items()}
    return object_of(each, additionalProperties=False) if len(each) > 1 else each.popitem()[1]


def _prediction_schemas(targets: dict[str, Target], truth: Json) -> Json:
    schemas = {"predictions": array_of(truth), "probabilities": {"type": "null"}}
    if any(target.labels for target in targets.values()):
        schemas["probabilities"] = array_of(_for_targets(targets, lambda _: array_of(_NUMBER)))
        schemas["classes"] = _for_targets(targets, lambda _: array_of(SCALAR))
    if not all(target.labels for target in targets.values()):
        schemas["low"] = schemas["high"] = array_of(_for_targets(targets, lambda _: _NUMBER))
    return schemas
