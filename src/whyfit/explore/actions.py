"""What a model without labels answers over HTTP."""

from typing import Any

import numpy as np

from whyfit.core.actions import Action, Json, Request, array_of
from whyfit.core.notes import Notes
from whyfit.explore.model import Explorer
from whyfit.features.encoding import FEW_ROWS
from whyfit.features.requests import Requests
from whyfit.features.samples import Inputs

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def declare(model: Explorer) -> dict[str, Action]:
    requests = Requests([model.encoder], model.diagnosis.left_out)

    def predict(request: Request, notes: Notes) -> Json:
        (rows,) = requests.read(request, notes)
        return model.served(rows.X if isinstance(rows, Inputs) else model.from_typed(rows, notes))

    schemas = {key: _schema(values) for key, values in model.served(np.zeros((1, len(model.encoder.owners)))).items()}
    examples = [*requests.examples, {"rows": [requests.example] * (FEW_ROWS + 1)}]
    summary = f"Apply the model of {model.job} to each row"
    return {
        "predict": Action(summary, requests.kind, predict, schemas, examples, requests.is_plain, logged="predictions")
    }


def _schema(value: Any) -> Json:
    return array_of(_schema(value[0])) if isinstance(value, list) else {"type": _TYPES[type(value)]}
