"""What a tagger answers over HTTP."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from whyfit.core.actions import Action, BadRequest, Fault, Json, Request, array_of, object_of
from whyfit.core.notes import Notes
from whyfit.text.tagging.model import Tagger

_EXAMPLE = {"text": "Ada Lovelace didn't write to London."}
_ROW = object_of({"text": {"type": "string"}}, required=["text"], examples=[_EXAMPLE])
_SPAN = object_of(
    {"start": {"type": "integer"}, "end": {"type": "integer"}, "label": {"type": "string"}, "text": {"type": "string"}}
)


class Texts(Request):
    rows: list[Annotated[dict[str, Any], WithJsonSchema(_ROW)]] = Field(min_length=1)


def declare(tagger: Tagger) -> dict[str, Action]:
    def predict(request: Texts, notes: Notes) -> Json:
        texts = [row.get("text") for row in request.rows]
        if wrong := [row for row, text in enumerate(texts) if not isinstance(text, str)]:
            raise BadRequest(*(Fault("It needs a string.", row, "text") for row in wrong))
        return {"predictions": [[*map(asdict, spans)] for spans in tagger.predict(texts)]}

    summary, answer = "Find the spans in each text", {"predictions": array_of(array_of(_SPAN))}
    return {"predict": Action(summary, Texts, predict, answer, [{"rows": [_EXAMPLE]}])}
