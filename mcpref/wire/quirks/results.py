"""Results and listed items whose members are missing, misspelled or of the wrong type."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from typing import Any

from ...errors import ProtocolError
from ..jsonrpc import Message, member
from . import Warn

# Members that a result may have besides its payload.
_BOOKKEEPING = {"_meta", "resultType", "ttlMs", "cacheScope", "nextCursor", "isError", "description"}


def payload(result: Message, name: str, warn: Warn) -> list[Any]:
    """The list that a result is for, such as the `content` of a tool's result or the `tools` of a page.

    Go writes an empty list as null, and Lua as {}. But a result that holds something else in its place was not
    understood, and must not pass for an empty one.

    Faults: `null-optionals`, `content-as-text`, `bare-result`, `task-handle`.
    """
    value = result.get(name)
    if isinstance(value, list):
        if None in (result.get("_meta", {}), result.get("nextCursor", ""), result.get("isError", False)):
            warn("the server sends null for members that it should leave out")
        return value
    if value in (None, {}, ""):
        others = [key for key, item in result.items() if key not in (name, *_BOOKKEEPING) and item is not None]
        if others:
            raise ProtocolError(f"the result has no {name!r}, but {_quoted(others)}")
        warn(f"a result has no {name!r} list, so it is taken as empty")
        return []
    warn(f"a result's {name!r} is not a list")
    return [value]


def page_items(page: Message, name: str, warn: Warn) -> list[Any]:
    """The items on one page of a list, which may be empty in any of the ways that `payload` knows.

    Faults: `null-optionals`.
    """
    if page.get(name) and not isinstance(page[name], list):
        raise ProtocolError(f"{name} is not a list")
    return payload(page, name, warn)


def required_payload(result: Message, name: str, warn: Warn) -> list[Any]:
    """Like `payload`, for a result that says nothing at all without it: a tool's, a resource's or a prompt's.

    Faults: `empty-result`.
    """
    if result.keys() <= _BOOKKEEPING - {"isError"}:
        raise ProtocolError(f"the result is empty: it has no {name!r}")
    items = payload(result, name, warn)
    if None in items:
        warn(f"a result's {name!r} has null among its items")
    return [as_block(item, warn) for item in items if item is not None]


def tool_content(result: Message, warn: Warn) -> list[Any]:
    """The blocks of a tool's result.

    Faults: `no-content`, `task-handle`.
    """
    content: Any = result.get("content")
    has_task = "task" in result and bool(member(result["task"], "taskId", str))
    if has_task or result.get("resultType") in ("task", "input_required"):
        raise ProtocolError("the server answered with a task or a question, unasked, in place of the tool's result")
    is_one_block = type(content) is list and len(content) == 1 and type(content[0]) is dict
    if is_one_block and None not in result.values():
        return [content[0]]  # Nearly every result is like this, and has nothing to forgive.
    if content:
        return required_payload(result, "content", warn)
    if result.get("error") and not is_error(result, warn):
        raise ProtocolError(
            "the result has no content, but an 'error'; a tool reports a failure with \"isError\": true"
        )
    if content is None and result.get("structuredContent") is not None:
        warn("a tool's result has structured content and no 'content' list")
        return []
    if is_error(result, warn):
        return []
    return required_payload(result, "content", warn)


def prompt_content(message: Any, warn: Warn) -> list[Any]:
    """The one block of a prompt's message. Some servers send a list of blocks, as model providers' APIs take.

    Faults: `content-as-text`.
    """
    if not isinstance(message, dict) or "content" not in message:
        return [message]
    content = message["content"]
    if isinstance(content, list):
        warn("a prompt's message has a list of blocks where one block is due")
        return [as_block(item, warn) for item in content]
    return [as_block(content, warn)]


def completion_values(result: Message, warn: Warn) -> list[Any]:
    """The suggestions in a completion, which may be empty in any of the ways that `payload` knows.

    Faults: `bare-result`.
    """
    body = member(result, "completion", dict)
    if body is None:
        return payload(result, "completion", warn)
    return payload({key: value for key, value in body.items() if key not in ("total", "hasMore")}, "values", warn)


def as_block(item: Any, warn: Warn) -> Any:
    """A content block, for which some servers send bare text.

    Faults: `content-as-text`.
    """
    if not isinstance(item, str):
        return item
    warn("the server sends bare text where a content block is due")
    return {"type": "text", "text": item}


def is_error(result: Message, warn: Warn) -> bool:
    """Whether a tool has failed. A misspelled flag must not turn a failure into a success.

    Faults: `snake-case`.
    """
    flag = result.get("isError")
    if flag is None:
        flag = result.get("is_error")
    elif isinstance(flag, bool):
        return flag
    if flag is None:
        return False
    warn('the server does not write whether a tool has failed as "isError": true or false')
    return bool(flag) and str(flag).lower() not in ("false", "no", "0")


def input_schema(tool: Message, warn: Warn) -> Any:
    """The schema of a tool's arguments, even under the name that a model provider's API has for it.

    Faults: `snake-case`.
    """
    if tool.get("inputSchema"):
        return tool["inputSchema"]
    for name in ("input_schema", "parameters"):
        if member(tool.get(name), "type", str) == "object":
            warn(f"a tool has {name!r} where 'inputSchema' is due", tool["name"])
            return tool[name]
    warn("a tool has no inputSchema, so the types of its arguments are unknown", tool["name"])
    return {"type": "object"}


def binary(encoded: Any, warn: Warn) -> bytes | None:
    """The bytes in Base64 that may be wrapped, unpadded, URL-safe or a data: URI. None if it is not Base64.

    Faults: `loose-base64`.
    """
    if not isinstance(encoded, str):
        return None
    with suppress(ValueError):
        return base64.b64decode(encoded, validate=True)
    plain = "".join(re.sub(r"^data:[^,]*;base64,", "", encoded[:200]).split() + encoded[200:].split())
    with suppress(ValueError):
        data = base64.b64decode(plain + "=" * (-len(plain) % 4), altchars=b"-_", validate=True)
        warn("the server's binary data is not plain Base64")
        return data
    return None


def _quoted(names: list[str]) -> str:
    return ", ".join(ascii(name[:40]) for name in names[:5])
