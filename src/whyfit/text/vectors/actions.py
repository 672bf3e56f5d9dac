"""What word vectors answer over HTTP."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from whyfit.core.actions import Action, BadRequest, Fault, Json, Request, array_of, object_of, request_of
from whyfit.core.errors import listing
from whyfit.core.notes import Notes
from whyfit.text.vectors.model import Neighbor, WordVectors

_MOST_VALUES, _QUICK_K = 1_000_000, 100  # in one answer; in a list that the event loop makes itself
_LONGEST_WORD = 200
_NUMBER: Json = {"type": "number"}
_NEIGHBORS = array_of(object_of({"word": {"type": "string"}, "similarity": _NUMBER}))


def declare(model: WordVectors) -> dict[str, Action]:
    """A row with a word that has no vector is answered with null and a warning, so that it costs no other row."""

    def action(summary: str, key: str, fields: tuple[str, ...], ask: Callable[..., Any], schema: Json) -> Action:
        has_k = schema is _NEIGHBORS

        def answer(request: Any, notes: Notes) -> Json:
            options = [request.k] if has_k else []
            each = 10 * min(request.k, len(model)) if has_k else model.size if schema["type"] == "array" else 1
            if len(request.rows) * each > _MOST_VALUES:
                raise BadRequest(Fault(f"The answer would be too long. Send fewer rows{', or a lower k' * has_k}."))
            rows = [_words(row, fields, position) for position, row in enumerate(request.rows)]
            unknown = {word: None for word in dict.fromkeys(w for row in rows for w in row) if model.find(word) is None}
            if unknown:
                notes.add(f"There is no vector for {listing([word[:40] for word in unknown], 5)}.")
            return {key: [None if unknown.keys() & row else ask(*row, *options) for row in rows]}

        def is_plain(request: Any) -> bool:
            words = (word for row in request.rows for word in row.values())
            return getattr(request, "k", 0) <= _QUICK_K and all(isinstance(w, str) and w in known for w in words)

        example = {field: model.words[place % len(model)] for place, field in enumerate(fields)}
        answers = {key: array_of(schema | {"type": [schema["type"], "null"]})}
        return Action(summary, _request(key, example, has_k), answer, answers, [{"rows": [example]}], is_plain)

    known = frozenset(model.words)
    return {
        "vector": action(
            "Give each word's vector", "vectors", ("word",), lambda word: model.vector(word).tolist(), array_of(_NUMBER)
        ),
        "neighbors": action(
            "List each word's nearest words", "neighbors", ("word",), _listed(model.neighbors), _NEIGHBORS
        ),
        "analogy": action(
            "a is to b as c is to what?", "analogies", ("a", "b", "c"), _listed(model.analogy), _NEIGHBORS
        ),
        "similarity": action("Give the cosine of each pair", "similarities", ("a", "b"), model.similarity, _NUMBER),
    }


def _listed(ask: Callable[..., list[Neighbor]]) -> Callable[..., list[Json]]:
    return lambda *given: [neighbor._asdict() for neighbor in ask(*given)]


def _request(name: str, example: Json, has_k: bool) -> type[Request]:
    properties = {field: {"type": "string", "maxLength": _LONGEST_WORD} for field in example}
    schema = object_of(properties, required=[*example], additionalProperties=False, examples=[example])
    options: Json = {"k": (int, Field(10, ge=1))} if has_k else {}
    return request_of(name.title(), schema, **options)


def _words(row: Json, fields: tuple[str, ...], position: int) -> list[str]:
    if row.keys() != {*fields} or not all(isinstance(w, str) and len(w) <= _LONGEST_WORD for w in row.values()):
        message = f"It must have just {listing(fields)}, with words of at most {_LONGEST_WORD} characters."
        raise BadRequest(Fault(message, position))
    return [row[field] for field in fields]
