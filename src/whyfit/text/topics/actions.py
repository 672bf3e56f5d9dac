"""What a topic model answers over HTTP."""

from whyfit.core.actions import Action, BadRequest, Fault, Json, Request, array_of, object_of, request_of
from whyfit.core.notes import Notes
from whyfit.data.documents import Documents
from whyfit.text.topics.model import TopicModel

_SHORT = 500  # characters


def declare(model: TopicModel) -> dict[str, Action]:
    """A row has its text under the name of the training table's column, or under `text`."""
    key = model.column or "text"
    example = {key: " ".join(model.top_words()[0])}

    def text_of(position: int, row: Json) -> str | None:
        if not isinstance(text := row.get(key, row.get("text", ...)), str | None):
            raise BadRequest(Fault(f"It needs a text for {key!r}.", position))
        return text

    def predict(request: Request, notes: Notes) -> Json:
        texts = [text_of(*each) for each in enumerate(request.rows)]
        shares, is_blank = model.shares(Documents.open(texts), notes)
        main = [None if blank else int(own.argmax()) for own, blank in zip(shares, is_blank, strict=True)]
        return {"predictions": main, "shares": shares.tolist()}

    def is_plain(request: Request) -> bool:
        return all(isinstance(cell, str) and len(cell) <= _SHORT for row in request.rows for cell in row.values())

    schema = object_of({key: {"type": ["string", "null"]}}, examples=[example])
    return {
        "predict": Action(
            "Give each document's main topic, and its share of every topic",
            request_of("Documents", schema),
            predict,
            {"predictions": array_of({"type": ["integer", "null"]}), "shares": array_of(array_of({"type": "number"}))},
            [{"rows": [example]}],
            is_plain,
        )
    }
