"""The rows of an HTTP request, as any model of a table describes and reads them."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from whyfit.core.actions import BadRequest, Fault, Json, Request, object_of, request_of
from whyfit.core.errors import listing
from whyfit.core.notes import Notes
from whyfit.data import lone
from whyfit.data.keys import Keys
from whyfit.features.encoding import Encoder, Feature
from whyfit.features.samples import Inputs

Typed = pl.DataFrame | Inputs

SCALAR: Json = {"type": ["string", "number", "boolean"]}
_LISTED_LEVELS = 20


class Requests:
    def __init__(self, encoders: Sequence[Encoder], unused: Collection[str]) -> None:
        """`unused` are the training table's other columns."""
        features = {feature.column.name: feature for encoder in encoders for feature in encoder.features}
        self._encoders, self._names, self._keys = encoders, [*features], Keys(features, unused)
        self.example = {name: _example(feature) for name, feature in features.items()}
        odd = self.example | {
            name: "\N{REPLACEMENT CHARACTER}" for name, feature in features.items() if feature.column.kind == "category"
        }
        self.examples = [{"rows": rows} for rows in ([self.example], [self.example] * 2, [odd], [odd] * 2)]
        row = object_of({name: _cell_schema(feature) for name, feature in features.items()}, examples=[self.example])
        self.kind = request_of("Rows", row)

    def is_plain(self, request: Request) -> bool:
        return all(encoder.plainly(request.rows) is not None for encoder in self._encoders)

    def read(self, request: Request, notes: Notes) -> list[Typed]:
        """For each encoder."""
        rows = self._keys.matched(request.rows, notes)
        each = [lone.read(encoder.columns, rows) for encoder in self._encoders]
        if blank := [row for row, own in enumerate(zip(*each, strict=True)) if all(map(lone.is_blank, own))]:
            message = f"There is no value in any of the model's columns: {listing(self._names)}."
            raise BadRequest(*(Fault(message, row) for row in blank))
        return [*map(_typed, self._encoders, each)]


def _typed(encoder: Encoder, rows: list[Json]) -> Typed:
    X = encoder.plainly(rows)
    return lone.as_table(encoder.columns, rows) if X is None else Inputs(X)


def _example(feature: Feature) -> Any:
    words = " ".join(feature.levels[: 1 if feature.column.kind == "category" else 5]) or "some words"
    return {"number": 1, "date": "2024-01-31"}.get(feature.column.kind, words)


def _cell_schema(feature: Feature) -> Json:
    kind, first = feature.column.kind, "number" if feature.column.kind == "number" else "string"
    schema = {"type": [*dict.fromkeys([first, *SCALAR["type"], "null"])], "description": f"A {kind}."}
    return schema | {"examples": [*feature.levels[:_LISTED_LEVELS]] if kind == "category" else [_example(feature)]}
