"""Sloppy JSON, and sloppy JSON-RPC envelopes."""

from __future__ import annotations

import json
import re
from typing import Any

from ...errors import Error, ProtocolError
from ...masking import Secrets
from .. import jsonrpc
from ..jsonrpc import Message
from . import Warn

_PADDING = re.compile(r"[\s\ufeff\x00]*")
_lenient_json = json.JSONDecoder(strict=False).raw_decode


def text_of(data: bytes, warn: Warn) -> str:
    """Messages must be UTF-8. Bytes of a Windows code page cannot be told apart, so they are replaced.

    Faults: `code-page`.
    """
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        warn("the server sends bytes that are not UTF-8, so some of its text is damaged", error.reason)
        return data.decode("utf-8", "replace")


def decode(data: bytes | str, nesting: int, warn: Warn) -> list[Message]:
    """The messages in `data`, which may be none. Raises ProtocolError if it holds anything else.

    Faults: `blank-lines`, `bom`, `batched-replies`, `run-together`, `no-jsonrpc-member`.
    """
    text = data if isinstance(data, str) else text_of(data, warn)
    try:
        return [jsonrpc.decode(text, nesting)]
    except ValueError:
        pass
    pieces = _json_values(text, nesting)
    # A list is a batch, which 2025-03-26 allows.
    messages = [item for piece in pieces for item in (piece if isinstance(piece, list) else [piece])]
    jsonrpc.check_nesting(messages, nesting)
    if not all(map(_is_message, messages)):
        raise ProtocolError("the server sent JSON that is not a JSON-RPC message")
    if len(pieces) > 1:
        warn("the server runs several messages together")
    if not all("jsonrpc" in message for message in messages):
        warn('the server leaves "jsonrpc" out of its messages')
    if len(pieces) == 1 and not _is_strict_json(text):
        warn("the server sends what JSON does not have, such as NaN or a raw tab in a string")
    return messages


def _json_values(text: str, nesting: int) -> list[Any]:
    """Each JSON value in `text`, as hand-written encoders and Python's write them.

    Faults: `raw-tabs`, `nan-and-infinity`.
    """
    values, position = [], 0
    try:
        while (position := _skip_padding(text, position)) < len(text):
            value, position = _lenient_json(text, position)
            values.append(value)
    except RecursionError:
        raise jsonrpc.too_deep(nesting) from None
    except ValueError as error:
        raise ProtocolError(f"the server sent invalid JSON ({error})") from None
    return values


def _skip_padding(text: str, position: int) -> int:
    padding = _PADDING.match(text, position)
    return padding.end() if padding else position


def _is_strict_json(text: str) -> bool:
    try:
        json.loads(text[_skip_padding(text, 0) :], parse_constant=int)  # `int` refuses NaN and Infinity.
    except ValueError:
        return False
    return True


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    # A line of a JSON log may have a "method" or an "error" too, so without "jsonrpc" only a bare response counts.
    is_bare_response = "id" in value and len(value) > 1 and value.keys() <= {"id", "result", "error"}
    return "jsonrpc" in value or is_bare_response


def echoed_id(value: Any) -> int | None:
    """One of our own ids or progress tokens, which are integers, even when it comes back as "7" or 7.0.

    Faults: `string-id`, `float-id`.
    """
    if type(value) is int:  # `isinstance` would let True pass for 1.
        return value
    if type(value) is float and value.is_integer():
        return int(value)
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}", value):
        return int(value)
    return None


def tidy_response(message: Message, warn: Warn) -> Message:
    """A response in the specification's form, as far as it can be. Its "id" is one of ours, or None.

    Faults: `null-members`, `php-json`, `error-as-text`.
    """
    sent_id, result, error = message.get("id"), message.get("result"), message.get("error")
    if type(sent_id) is int and type(result) is dict and len(message) == 3 and error is None:
        return message
    tidy: Message = {"id": echoed_id(sent_id)}
    if tidy["id"] is not None and type(sent_id) is not int:
        warn("the server changes the type of request ids")
    if "method" in message or ("result" in message and "error" in message):
        warn("the server's responses have members that do not apply")
    if error or (error is not None and result is None):
        if not isinstance(error, dict):
            warn("the server sends an error that is not an object")
            error = {"message": error}
        tidy["error"] = {**error, "code": echoed_id(error.get("code")), "message": str(error.get("message") or "")}
    elif result in (None, []) and "result" in message:
        warn("the server sends an empty result that is not an object")
        tidy["result"] = {}
    elif "result" in message:
        tidy["result"] = result
    return tidy


def tidy_request(message: Message, warn: Warn) -> Message | None:
    """The server's request or notification, with params that are an object or absent. None if it has no method name.

    Faults: `malformed-notifications`.
    """
    if not isinstance(message["method"], str):
        warn("ignoring a message whose method is not a string")
        return None
    if isinstance(message.get("params", {}), dict):
        return message
    warn("the server sends params that are not an object", message["method"])
    return {name: value for name, value in message.items() if name != "params"}


def explain_stray(timeout: Error, stray: Message, request_id: int, secrets: Secrets) -> None:
    """Add to a timeout that a response came meanwhile which matched no request. It may have been meant for this one.

    Faults: `stray-error`, `fixed-id`.
    """
    if stray["id"] is None and stray["error"]:
        timeout.cause += "; meanwhile the server sent an error without an id"
        timeout.output += f"; that error was: {jsonrpc.outcome(stray, secrets)}"
    else:
        shown = "no id" if stray["id"] is None else f"the id {secrets.excerpt(repr(stray['id']), 40)}"
        timeout.cause += f"; a response came with {shown}, but it must repeat the request's id, which was {request_id}"


def id_of_unreadable_response(data: bytes) -> int | None:
    """The id of a response that could not be decoded, so that its call fails now and not at its deadline.

    Faults: `invalid-json`, `deep-nesting`.
    """
    version = rb'(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?'
    number = rb'"id"\s*:\s*"?(\d{1,18})"?\s*'
    payload = rb'"(?:result|error)"'
    found = re.match(rb"\s*\{\s*" + version + number + rb",\s*" + version + payload, data[:200])
    # In a message that was cut off, the last id could be one inside the result.
    if not found and re.match(rb"\s*\{\s*" + version + payload, data[:200]) and not is_cut_off(data):
        found = re.search(number + rb"\}\s*$", data[-200:])
    return int(found[1]) if found else None


def is_cut_off(data: bytes) -> bool:
    """Whether invalid JSON looks like the start of an object whose end never came.

    Faults: `cut-off-reply`.
    """
    return data.count(b"{") > data.count(b"}")
