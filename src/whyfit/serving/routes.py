"""The FastAPI app of one model version. A request that has entered it is answered by that version alone."""

import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi import Request as Incoming
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json

from whyfit.core.actions import Action, BadRequest, Fault, Json, Labels, Request, array_of, object_of
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.serving import guard, problems
from whyfit.serving.lanes import SMALL_BYTES, Lanes
from whyfit.serving.live import Live
from whyfit.serving.metrics import Metrics
from whyfit.serving.recorder import Recorder
from whyfit.serving.settings import Settings
from whyfit.serving.warming import warm

_ON_THE_LOOP_SECONDS = 0.002  # for less work than this, a thread costs more than it spares the others
_TEXT = {"type": "string"}


@dataclass(frozen=True)
class Shared:
    """What outlasts a version."""

    settings: Settings
    metrics: Metrics
    lanes: Lanes
    recorder: Recorder | None


def build(live: Live, shared: Shared) -> FastAPI:
    """The model is warmed first. FastAPI's documentation pages are left out, since they load scripts from a CDN."""
    app = FastAPI(title="whyfit", version=live.version, docs_url=None, redoc_url=None, redirect_slashes=False)
    for kind in (InputError, problems.Refusal):
        app.add_exception_handler(kind, problems.respond)
    routes, seconds = _Routes(live.version, shared), warm(live.model)
    wrong = _described("What is wrong", problems.SCHEMA)

    def post(name: str, summary: str, answer: Callable[[Incoming], Awaitable[Json]], asks: Json, gives: Json) -> None:
        async def endpoint(incoming: Incoming) -> Response:
            return Response(to_json(await answer(incoming), inf_nan_mode="null"), media_type="application/json")

        asks["properties"]["rows"]["maxItems"] = shared.settings.max_rows
        responses = {"200": _described("The answer", object_of(gives)), "4XX": wrong, "503": wrong}
        described = {"requestBody": _described("", asks) | {"required": True}, "responses": responses}
        app.post(f"/{name}", summary=summary, operation_id=name, openapi_extra=described)(endpoint)

    for name, action in live.model.actions.items():
        gives = action.answer_schemas | {"warnings": array_of(_TEXT), "version": _TEXT}
        if action.logged and shared.recorder:
            gives["ids"] = array_of(_TEXT) | {"type": ["array", "null"]}
        if action.labels and shared.recorder:
            row = object_of({"id": _TEXT, "label": action.labels.schema}, required=["id", "label"])
            asks = object_of({"rows": array_of(row)}, required=["rows"], additionalProperties=False)
            feedback = partial(routes.feedback, action.labels, shared.recorder)
            post("feedback", "Add true labels to logged rows", feedback, asks, {"stored": {"type": "integer"}})
        elif action.labels:
            app.post("/feedback", include_in_schema=False)(_no_log)
        act = partial(routes.act, name, action, seconds[name])
        post(name, action.summary, act, action.request.model_json_schema(), gives)

    @app.get("/health", operation_id="health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "version": live.version}

    @app.get("/metrics", operation_id="metrics", response_class=Response, responses={"4XX": wrong})
    def metrics() -> Response:
        return Response(shared.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    if shared.settings.key:
        app.openapi().setdefault("components", {})["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        app.openapi()["security"], app.openapi()["paths"]["/health"]["get"]["security"] = [{"key": []}], []
    return app


def _described(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


async def _no_log() -> None:
    raise HTTPException(404, "Feedback needs a log. Start the server with --log FILE.")


@dataclass(frozen=True)
class _Routes:
    version: str
    shared: Shared

    async def act(self, name: str, action: Action, seconds: float, incoming: Incoming) -> Json:
        shared, notes = self.shared, Notes(is_silent=True)
        request, n_bytes = await self._read(name, action.request, incoming)
        if len(request.rows) * seconds < _ON_THE_LOOP_SECONDS and n_bytes <= SMALL_BYTES and action.is_plain(request):
            answer = action.answer(request, notes)
        else:
            answer = await shared.lanes.run(name, n_bytes, partial(action.answer, request, notes))
        if action.logged and shared.recorder:
            try:
                answer["ids"] = await shared.recorder.add_rows(request.rows, answer[action.logged], self.version)
            except sqlite3.Error as error:  # a full disk must not stop the predictions
                answer["ids"] = None
                notes.add(self._log_failed(error))
        shared.metrics.rows.labels(f"/{name}", self.version).inc(len(request.rows))
        if warnings := [*dict.fromkeys(notes.messages)]:
            shared.metrics.warnings.inc(len(warnings))
        return answer | {"warnings": warnings, "version": self.version}

    async def feedback(self, labels: Labels, recorder: Recorder, incoming: Incoming) -> Json:
        request, n_bytes = await self._read("feedback", Request, incoming)
        for position, row in enumerate(request.rows):
            if row.keys() != {"id", "label"} or not isinstance(row["id"], str):
                raise BadRequest(Fault("It must have an 'id', as the prediction gave it, and a 'label'.", position))
        read = partial(labels.read, [row["label"] for row in request.rows])
        values = await self.shared.lanes.run("feedback", n_bytes, read)
        try:
            await recorder.add_labels([row["id"] for row in request.rows], values)
        except sqlite3.Error as error:
            raise HTTPException(503, self._log_failed(error), {"Retry-After": "1"}) from None
        return {"stored": len(values)}

    async def _read(self, name: str, kind: type[Request], incoming: Incoming) -> tuple[Any, int]:
        body = await guard.read_body(incoming, self.shared.settings.max_bytes)
        parse = partial(guard.parse, body, kind, self.shared.settings.max_rows)
        return parse() if len(body) <= SMALL_BYTES else await self.shared.lanes.run(name, len(body), parse), len(body)

    def _log_failed(self, error: sqlite3.Error) -> str:
        self.shared.metrics.log_failures.inc()
        return f"This request could not be written to the log ({error})."
