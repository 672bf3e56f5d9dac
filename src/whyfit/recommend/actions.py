"""What a recommender answers over HTTP."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import Field

from whyfit.core.actions import Action, BadRequest, Fault, Json, Request, array_of, object_of, request_of
from whyfit.core.errors import InputError, listing
from whyfit.core.notes import Notes
from whyfit.recommend.model import Hit, Recommender

_MOST_HITS, _QUICK_K = 100_000, 100  # in one answer; in a list that the event loop makes itself
_ID: Json = {"type": ["string", "number"]}
_HIT = object_of(
    {
        "item": _ID,
        "score": {"type": "number"},
        "basis": {"enum": ["history", "columns", "popular"]},
        "title": {"type": ["string", "null"]},
    }
)


def declare(model: Recommender) -> dict[str, Action]:
    """A row names its user and its item as the training table did, or as `user` and `item`."""
    user, item = model.names.user, model.names.item
    users, items = (
        (own, usual) if usual not in (user, item) else (own,) for own, usual in [(user, "user"), (item, "item")]
    )
    a_user, an_item = (
        model.users[[int(model.sources.histories.sizes.argmax())]][0],
        model.items[[int(model.sources.counts.argmax())]][0],
    )

    def lists(
        key: str, allowed: set[str], make: Callable[[Json, int, Notes], list[Hit]]
    ) -> Callable[[Any, Notes], Json]:
        def answer(request: Any, notes: Notes) -> Json:
            if len(request.rows) * min(request.k, len(model.items)) > _MOST_HITS:
                raise BadRequest(
                    Fault(f"The answer would have over {_MOST_HITS:,} items. Send fewer rows, or a lower k.")
                )
            return {key: _each(request, allowed, lambda row: [*map(asdict, make(row, request.k, notes))])}

        return answer

    def for_user(row: Json, k: int, notes: Notes) -> list[Hit]:
        row[user] = _id(row, users, is_needed=False)  # the log is read by this name
        return model.list_for(row[user], k, row.get("history"), _columns(row), notes)

    def like_item(row: Json, k: int, notes: Notes) -> list[Hit]:
        return model.list_like(_columns(row) or _id(row, items), k, notes)

    def predict(request: Request, notes: Notes) -> Json:
        pairs = _each(
            request, None, lambda row: (model.users.position(_id(row, users)), model.items.position(_id(row, items)))
        )
        places = np.array(pairs, np.int64)
        return {"predictions": model.rate(places[:, 0], places[:, 1], notes).tolist()}

    def is_plain(request: Any) -> bool:
        return request.k <= _QUICK_K and all(len(row) == 1 and row.keys() <= {*users, *items} for row in request.rows)

    history = {"type": ["array", "object"], "description": "Items from first to last, or each item with its rating."}
    columns, hits = (
        {"type": "object", "description": "A new one's row for the table that describes them."},
        array_of(array_of(_HIT)),
    )
    return {
        "recommend": Action(
            "List the best unseen items for each user",
            _request("Users", {user: _ID, "history": history, "columns": columns}, {user: a_user}, True),
            lists("recommendations", {*users, "history", "columns"}, for_user),
            {"recommendations": hits},
            [{"rows": [row]} for row in ({user: a_user}, {"history": [an_item]}, {})],
            is_plain,
            logged="recommendations",
        ),
        "similar": Action(
            "List the items that are most like each item",
            _request("Items", {item: _ID, "columns": columns}, {item: an_item}, True),
            lists("similar", {*items, "columns"}, like_item),
            {"similar": hits},
            [{"rows": [{item: an_item}]}],
            is_plain,
        ),
        "predict": Action(
            "Predict the rating, or the chance, for each user and item",
            _request("Pairs", {user: _ID, item: _ID}, pair := {user: a_user, item: an_item}, False),
            predict,
            {"predictions": array_of({"type": "number"})},
            [{"rows": [pair]}, {"rows": [pair] * 100}],
            lambda request: True,
        ),
    }


def _request(name: str, properties: Json, example: Json, has_k: bool) -> type[Request]:
    options: Json = {"k": (int, Field(10, ge=1))} if has_k else {}
    return request_of(name, object_of(properties, examples=[example]), **options)


def _each(request: Request, allowed: set[str] | None, answer: Callable[[Json], Any]) -> list[Any]:
    """A misspelt key is refused, or its user would quietly get the popular items."""
    answers = []
    for position, row in enumerate(request.rows):
        try:
            if allowed and (others := [key[:60] for key in row if key not in allowed]):
                raise InputError(f"It has {listing(others)}, but a row may only have {listing(sorted(allowed))}.")
            answers.append(answer(row))
        except InputError as error:
            raise BadRequest(Fault(str(error), position)) from None
    return answers


def _id(row: Json, names: tuple[str, ...], is_needed: bool = True) -> Any:
    given = next((row[name] for name in names if row.get(name) is not None), None)
    if isinstance(given, list | dict) or (given is None and is_needed):
        raise InputError(f"It needs a text or a number for {names[0]!r}.")
    return given


def _columns(row: Json) -> Json | None:
    if not isinstance(columns := row.get("columns"), dict | None):
        raise InputError("'columns' must be an object.")
    return columns
