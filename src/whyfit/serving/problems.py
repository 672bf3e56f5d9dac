"""Errors as responses, all of one shape; and as lines for the console, which hold nothing that a client sent."""

import json
import logging
import traceback
from pathlib import Path

from fastapi import Request, Response
from starlette.exceptions import HTTPException as Refusal

from whyfit.core.actions import BadRequest, Fault, array_of, object_of
from whyfit.core.printable import printable

__all__ = ["SCHEMA", "Refusal", "report", "respond"]

_FAULT = {"message": {"type": "string"}, "row": {"type": ["integer", "null"]}, "column": {"type": ["string", "null"]}}
SCHEMA = object_of({"detail": array_of(object_of(_FAULT, required=[*_FAULT]))}, required=["detail"])


async def respond(_: Request, error: Exception) -> Response:
    """To a refusal, or to bad input."""
    status, headers, faults = 422, None, error.faults if isinstance(error, BadRequest) else [Fault(str(error))]
    if isinstance(error, Refusal):
        status, headers, faults = error.status_code, error.headers, [Fault(error.detail)]
    detail = [fault._asdict() | {"message": printable(str(fault))} for fault in faults]
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


def report(outcome: str, error: BaseException) -> None:
    """A fault of our own, by its type and place. Its message is left out, since it may quote a cell."""
    frames = traceback.extract_tb(error.__traceback__)[::-1]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[:6])
    logging.getLogger("whyfit").error("%s: %s in %s", outcome, type(error).__name__, places)
