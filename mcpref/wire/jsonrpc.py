"""JSON-RPC 2.0 messages, which stay dicts.

A request has a method and an id. A notification has a method alone. A response has the id of its request, and a
result or an error. What is sent is strict JSON; what is received is read as kindly as its meaning allows.
"""

from __future__ import annotations

import json
import re
from typing import Any, TypeVar

from ..errors import InvalidArguments, ProtocolError, RemoteError
from ..masking import Secrets

Message = dict[str, Any]
T = TypeVar("T")

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
URL_ELICITATION_REQUIRED = -32042
MODERN_ERRORS = (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)

# ASCII output holds no newline of any kind, and can carry a lone surrogate. A cycle ends in RecursionError.
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
# Not strict: hand-written encoders leave raw tabs in strings.
_decode = json.JSONDecoder(strict=False).raw_decode
_space = re.compile(r"[\s\ufeff\x00]+").match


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


def is_request(message: Message) -> bool:
    return message.get("id") is not None and not is_response(message)


def is_response(message: Message) -> bool:
    # Encoders of structs write every member, so a response can have a null method, and a request a null result.
    return not message.get("method") or message.get("result") is not None or message.get("error") is not None


def encode(message: Message) -> bytes:
    try:
        return _encode(message).encode("ascii")
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArguments(f"this cannot be sent as JSON: {error}") from None


def decode(data: bytes | str, nesting: int) -> list[Message]:
    """The messages in `data`: one, a batch, or several run together. Raises ProtocolError for anything else."""
    text = data if isinstance(data, str) else data.decode("utf-8", "replace")
    values: list[Any] = []
    position, end = 0, len(text)
    try:
        while position < end:
            if text[position] != "{" and (space := _space(text, position)):
                position = space.end()
                continue
            value, position = _decode(text, position)
            values += value if isinstance(value, list) else [value]
        too_deep = len(data) > 2 * nesting and _deeper(values, nesting)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        raise ProtocolError(f"the server sent invalid JSON ({error})") from None
    if too_deep:
        raise ProtocolError(f"the server sent JSON nested too deeply (Limits.nesting is {nesting})")
    if not all(map(_is_message, values)):
        raise ProtocolError("the server sent JSON that is not a JSON-RPC message")
    return values


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    # A forgotten "jsonrpc" member is forgiven. A line of a JSON log that has a "method" or an "error" is no message.
    return "jsonrpc" in value or ("id" in value and value.keys() <= {"id", "result", "error"} and len(value) > 1)


def _deeper(values: list[Any], nesting: int) -> bool:
    for _ in range(nesting):
        containers = (
            value.values() if type(value) is dict else value for value in values if type(value) in (dict, list)
        )
        values = [item for container in containers for item in container if type(item) in (dict, list)]
        if not values:
            return False
    return True


def own_id(value: Any) -> int | None:
    """One of the client's own ids or progress tokens, which are integers, even when echoed as "7" or 7.0."""
    if type(value) is int:  # not isinstance: True equals 1
        return value
    if type(value) is float and value.is_integer():
        return int(value)
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}", value) else None


def response_id(data: bytes) -> int | None:
    """The id of a response that could not be decoded, if it can be read from the start or the end."""
    version = rb'(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?'
    number = rb'"id"\s*:\s*"?(\d{1,18})"?\s*'
    found = re.match(rb"\s*\{\s*" + version + number + rb",\s*" + version + rb'"(?:result|error)"', data[:200])
    if not found and re.match(rb"\s*\{\s*" + version + rb'"(?:result|error)"', data[:200]):
        # In a message that was cut off, the last id could be one inside the result.
        found = re.search(number + rb"\}\s*$", data[-200:]) if data.count(b"{") == data.count(b"}") else None
    return int(found[1]) if found else None


def remote_error(error: Any, secrets: Secrets, status: int | None = None) -> RemoteError:
    """The `error` member of a response, as an exception."""
    body = error if isinstance(error, dict) else {"message": error}
    code, message = own_id(body.get("code")), str(body.get("message") or "")
    facts = ("no error code" if code is None else f"error {code}") + (f", HTTP {status}" if status else "")
    cause = f"{secrets.excerpt(message, 1000) or 'the server gave no reason'} ({facts})"
    return RemoteError(cause, code=code, message=message, data=body.get("data"), status=status)


def member(container: Any, name: str, kind: type[T]) -> T | None:
    """An optional member of an object. Null, or a value of the wrong type, counts as absent."""
    value = container.get(name) if isinstance(container, dict) else None
    return value if isinstance(value, kind) else None
