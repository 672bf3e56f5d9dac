"""Over HTTP, a request's rows are whole sequences: the server remembers nothing between requests."""

from dataclasses import replace

import numpy as np
import polars as pl

from whyfit.core.actions import Action, Json, Request
from whyfit.core.notes import Notes
from whyfit.explore import actions
from whyfit.explore.states.model import StateModel
from whyfit.features.encoding import Encoder, Feature
from whyfit.features.requests import Requests
from whyfit.features.samples import Inputs


def declare(model: StateModel) -> dict[str, Action]:
    plain = replace(actions.declare(model)["predict"], summary="Find the state of each row of a sequence")
    if not model.order.columns:
        return {"predict": plain}
    ordering = Encoder(tuple(map(Feature, model.order.columns)), False)
    requests = Requests([model.encoder, ordering], model.diagnosis.left_out)

    def predict(request: Request, notes: Notes) -> Json:
        rows, keys = requests.read(request, notes)
        X = rows.X if isinstance(rows, Inputs) else model.from_typed(rows, notes)
        if isinstance(keys, Inputs):
            keys = pl.DataFrame(keys.X, [column.name for column in ordering.columns], orient="row").fill_nan(None)
        return model.served(np.column_stack([X, model.order.keys(keys, len(X), notes)]))

    examples = [*requests.examples, {"rows": [requests.example] * len(plain.examples[-1]["rows"])}]
    own = replace(plain, request=requests.kind, answer=predict, examples=examples, is_plain=requests.is_plain)
    return {"predict": own}
