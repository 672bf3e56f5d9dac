"""What an n-gram model answers over HTTP."""

from typing import Any

from pydantic import Field

from whyfit.core.actions import Action, BadRequest, Fault, Json, Request, array_of, object_of, request_of
from whyfit.core.errors import listing
from whyfit.core.notes import Notes
from whyfit.text.ngrams.model import MOST_WORDS, NgramModel

_NUMBERS, _TEXT = array_of({"type": "number"}), {"type": "string"}


def declare(model: NgramModel) -> dict[str, Action]:
    """A row has its text under the training table's name for it, or as `text`."""
    keys, example = [*dict.fromkeys([model.column or "text", "text"])], " ".join(model.vocabulary.words[:3])

    def predict(request: Request, notes: Notes) -> Json:
        table = model.predict_table([_text(row, position, keys) for position, row in enumerate(request.rows)])
        return {"predictions": table["prediction"].to_list(), "perplexities": table["perplexity"].to_list()}

    def sample(request: Any, notes: Notes) -> Json:
        if len(request.rows) * request.max_words > MOST_WORDS:
            raise BadRequest(Fault(f"That could take over {MOST_WORDS:,} words. Send fewer rows, or lower max_words."))
        return {
            "samples": [
                model.sample(
                    _text(row or {"prompt": ""}, position, ["prompt"]),
                    request.temperature,
                    request.seed + position,
                    request.max_words,
                )
                for position, row in enumerate(request.rows)
            ]
        }

    options: Json = {
        "temperature": (float, Field(1.0, ge=0, allow_inf_nan=False)),
        "seed": (int, Field(0, ge=0)),
        "max_words": (int, Field(100, ge=1, le=MOST_WORDS)),
    }
    return {
        "predict": Action(
            "Give each text's natural log probability and perplexity",
            _request("Texts", keys[0], example, {}),
            predict,
            {"predictions": _NUMBERS, "perplexities": array_of({"type": ["number", "null"]})},
            [{"rows": [{keys[0]: example}]}],
        ),
        "sample": Action(
            "Continue each prompt to the end of a sentence",
            _request("Prompts", "prompt", example, options),
            sample,
            {"samples": array_of(_TEXT)},
            [{"rows": [{"prompt": example}]}],
        ),
    }


def _request(name: str, key: str, example: str, options: Json) -> type[Request]:
    return request_of(name, object_of({key: _TEXT}, examples=[{key: example}]), **options)


def _text(row: Json, position: int, keys: list[str]) -> str:
    text = next((row[key] for key in keys if key in row), None)
    if not isinstance(text, str):
        raise BadRequest(Fault(f"It needs a string for {listing(keys[:1])}.", position))
    return text
