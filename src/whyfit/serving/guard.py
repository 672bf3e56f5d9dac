"""Who may ask, and how much: the checks that come before any model sees a request."""

import hashlib
import hmac
import json
import re
from typing import TypeVar

from fastapi import HTTPException
from pydantic import ValidationError
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Incoming

from whyfit.core.actions import BadRequest, Fault, Request
from whyfit.serving.settings import KEY_VARIABLE, LOOPBACK

R = TypeVar("R", bound=Request)

_DECODER = json.JSONDecoder(object_hook=lambda row: row)  # a step in Python, where other threads get their turn


def check_caller(incoming: Incoming, key: str) -> None:
    """Without a key, web pages are kept out: they send an Origin, or a Host that they have pointed at loopback."""
    headers = incoming.headers
    if key:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        digests = (hashlib.sha256(own).digest() for own in (given.encode("latin-1"), key.encode(errors="replace")))
        if not hmac.compare_digest(*digests):
            raise HTTPException(401, "Send the API key as 'Authorization: Bearer KEY'.", {"WWW-Authenticate": "Bearer"})
    elif "origin" in headers or re.sub(r":\d+$", "", headers.get("host", "")).strip("[]").lower() not in LOOPBACK:
        raise HTTPException(403, f"Requests from web pages or for other hosts need a server with {KEY_VARIABLE} set.")


async def read_body(incoming: Incoming, max_bytes: int) -> bytearray:
    """It stops at the limit, whether or not the length was declared."""
    if incoming.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the header 'Content-Type: application/json'.")
    body, size = bytearray(), int(incoming.headers.get("content-length", 0))
    try:
        if size <= max_bytes:
            async for chunk in incoming.stream():
                body += chunk
                if (size := len(body)) > max_bytes:
                    break
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    if size > max_bytes:
        raise HTTPException(413, f"The body is over the limit of {max_bytes:,} bytes. Send fewer rows at a time.")
    return body


def parse(body: bytearray, kind: type[R], max_rows: int) -> R:
    try:
        given = _DECODER.decode(body.decode("utf-8-sig"))
    except RecursionError:
        raise BadRequest(Fault("The body is nested too deeply.")) from None
    except ValueError as error:
        raise BadRequest(Fault(f"The body is not JSON in UTF-8 ({error}).")) from None
    if not (isinstance(given, dict) and isinstance(given.get("rows"), list)):
        raise BadRequest(Fault('The body must be an object such as {"rows": [{...}]}.'))
    if (n_rows := len(given["rows"])) > max_rows:
        raise HTTPException(413, f"The request has {n_rows:,} rows; the limit is {max_rows:,}.")
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        found = error.errors(include_url=False, include_input=False)
        raise BadRequest(*(_fault(each["msg"], *each["loc"]) for each in found)) from None


def _fault(message: str, name: object = "body", row: object = None, column: object = None, *_: object) -> Fault:
    if name == "rows" and isinstance(row, int):
        return Fault(f"{message}.", row, None if column is None else str(column)[:60])
    return Fault(f"{str(name)[:60]!r}: {message}.")
