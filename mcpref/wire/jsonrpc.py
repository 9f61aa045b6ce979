"""JSON-RPC 2.0, in which all of MCP is spoken (base protocol, "Messages"). Messages stay plain dicts.

- A request has a method and an id.
- A notification has a method and no id. It gets no response.
- A response has the id of its request, and either a result or an error.

This file reads and writes what the specification says. What real servers send instead is in `quirks`.
"""

from __future__ import annotations

import json
from typing import Any, TypeVar

from ..errors import Error, InvalidArguments, ProtocolError, RemoteError, over_limit
from ..masking import Secrets

Message = dict[str, Any]
T = TypeVar("T")

# JSON-RPC's own error codes.
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

# The legacy era only. The modern one uses INVALID_PARAMS.
RESOURCE_NOT_FOUND = -32002

# 2025-11-25 only: the user must visit a URL before the request can go on.
URL_ELICITATION_REQUIRED = -32042

# The codes that 2026-07-28 adds. A server that sends one of them is of the modern era.
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
MODERN_ERRORS = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)


def request(request_id: int, method: str, params: Message | None) -> Message:
    message: Message = {"jsonrpc": "2.0", "id": request_id, "method": method}
    if params is not None:
        message["params"] = params
    return message


def notification(method: str, params: Message | None = None) -> Message:
    message = {"jsonrpc": "2.0", "method": method}
    return message if params is None else {**message, "params": params}


def response(request_id: Any, result: Message) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def error_response(request_id: Any, code: int, message: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def with_meta(params: Message, meta: Message | None) -> Message:
    """Params with `_meta`, which is MCP's place for whatever is not an argument of the method."""
    return {**params, "_meta": meta} if meta else params


def is_request(message: Message) -> bool:
    return message.get("id") is not None and not is_response(message)


def is_response(message: Message) -> bool:
    return not message.get("method") or message.get("result") is not None or message.get("error") is not None


def outcome(message: Message, secrets: Secrets, status: int | None = None) -> Message | Error:
    """The result in a response, or the error to raise for it. `status` is the HTTP error that it came with, if any."""
    if "error" in message:
        error = message["error"]
        code, text = member(error, "code", int), member(error, "message", str) or ""
        facts = "no error code" if code is None else f"error {code}"
        if status:
            facts += f", HTTP {status}"
        cause = f"{secrets.excerpt(text, 1000) or 'the server gave no reason'} ({facts})"
        return RemoteError(cause, code=code, message=text, data=error.get("data"), status=status)
    result = message.get("result")
    if isinstance(result, dict):
        return result
    return ProtocolError(f"the response has no result object: {secrets.excerpt(repr(message))}")


def demands_extension(error: RemoteError, extension: str) -> bool:
    """Whether the server cannot serve the request unless the client declares this extension."""
    required = member(member(error.data, "requiredCapabilities", dict), "extensions", dict) or {}
    return error.code == MISSING_CAPABILITY and extension in required


def member(container: Any, name: str, kind: type[T]) -> T | None:
    """An optional member of an object. Null, or a value of the wrong type, counts as absent."""
    value = container.get(name) if isinstance(container, dict) else None
    return value if isinstance(value, kind) else None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


# The output is ASCII, so it holds no newline of any kind. A value that contains itself ends in RecursionError.
_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_from_json = json.JSONDecoder(parse_constant=_refuse_constant).raw_decode


def encode(message: Message) -> bytes:
    try:
        return _to_json(message).encode("ascii")
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArguments(f"this cannot be sent as JSON: {error}") from None


def decode(text: str, nesting: int) -> Message:
    """The one message in `text`. Raises ValueError for anything else, and ProtocolError past `nesting` levels."""
    try:
        message, end = _from_json(text)
    except RecursionError:
        raise too_deep(nesting) from None
    if text[end:].strip() or not isinstance(message, dict) or "jsonrpc" not in message:
        raise ValueError("this is not one JSON-RPC message")
    # Each level takes two brackets, so a short text cannot be too deep.
    if len(text) > 2 * nesting:
        check_nesting([message], nesting)
    return message


def check_nesting(values: list[Any], nesting: int) -> None:
    """Refuse values so deep that code which walks them, ours or the user's, would run out of stack."""
    containers = [value for value in values if type(value) in (dict, list)]
    for _ in range(nesting):
        contents = (each.values() if type(each) is dict else each for each in containers)
        containers = [item for items in contents for item in items if type(item) in (dict, list)]
        if not containers:
            return
    raise too_deep(nesting)


def too_deep(nesting: int) -> ProtocolError:
    return over_limit("the server sent JSON nested too deeply", "nesting", nesting)
