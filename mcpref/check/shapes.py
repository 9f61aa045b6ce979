"""The shape of everything that a server sends, in all five revisions.

- A shape is a Python type, a literal, `[shape]`, a tuple of alternatives, or a dict of members.
- A member is written "name", then "?" if it is optional, then the revisions that have it: "title? 3+", "tasks? 4".
  "*" stands for every member. Revisions are numbered from 1 (2024-11-05) to 5 (2026-07-28).
- Members that a revision does not name are allowed, as in the official schemas, with which a test compares these.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..wire.revisions import LOG_LEVELS, REVISIONS, SERVER_INFO, SUBSCRIPTION_ID
from .turn import brief


@dataclass(frozen=True)
class In:
    """An alternative that only some revisions have."""

    revisions: str
    shape: Any


@dataclass(frozen=True)
class Between:
    kind: type
    low: float
    high: float = float("inf")


@dataclass(frozen=True)
class AtMost:
    count: int
    shape: Any


ID = (str, int)
ROLE = ("user", "assistant")
FRACTION = Between(float, 0, 1)

ICONS = {"icons? 4+": [{"src": str, "mimeType?": str, "sizes?": [str], "theme?": ("dark", "light")}]}
NAMED = {"name": str, "title? 3+": str}
META = {"_meta? 3+": dict}
ANNOTATED = {**META, "annotations?": {"audience?": [ROLE], "priority?": FRACTION, "lastModified? 3+": str}}
IMPLEMENTATION = {**NAMED, **ICONS, "version": str, "description? 4+": str, "websiteUrl? 4+": str}
CAPABILITIES = {
    "experimental?": {"*": dict},
    "extensions? 5": {"*": dict},
    "logging?": dict,
    "completions? 2+": dict,
    "prompts?": {"listChanged?": bool},
    "resources?": {"listChanged?": bool, "subscribe?": bool},
    "tools?": {"listChanged?": bool},
    "tasks? 4": {"cancel?": dict, "list?": dict, "requests?": {"tools?": {"call?": dict}}},
}

DESCRIBED = {**NAMED, **ICONS, **ANNOTATED, "description?": str, "mimeType?": str}
RESOURCE = {**DESCRIBED, "uri": str, "size?": int}
CONTENTS = tuple({**META, "uri": str, "mimeType?": str, body: str} for body in ("text", "blob"))
MEDIA = {**ANNOTATED, "data": str, "mimeType": str}
PLAIN = ({"type": "text", **ANNOTATED, "text": str}, {"type": "image", **MEDIA}, In("2+", {"type": "audio", **MEDIA}))
BLOCK = (
    *PLAIN,
    In("3+", {"type": "resource_link", **RESOURCE}),
    {"type": "resource", **ANNOTATED, "resource": CONTENTS},
)
OUTCOME = {"content": [BLOCK], "isError?": bool, "structuredContent? 3-4": dict}

SCHEMA = {"$schema? 4+": str, "properties? 1-4": {"*": dict}, "required? 1-4": [str]}
HINTS = {f"{hint}Hint?": bool for hint in ("readOnly", "destructive", "idempotent", "openWorld")}
TOOL = {
    **NAMED,
    **ICONS,
    **META,
    "description?": str,
    "inputSchema": {**SCHEMA, "type": "object"},
    "outputSchema? 3+": {**SCHEMA, "type 3-4": "object"},
    "annotations? 2+": {**HINTS, "title?": str},
    "execution? 4": {"taskSupport?": ("forbidden", "optional", "required")},
}
ARGUMENT = {**NAMED, "description?": str, "required?": bool}
PROMPT = {**NAMED, **ICONS, **META, "description?": str, "arguments?": [ARGUMENT]}
TASK = {
    **dict.fromkeys(("taskId", "createdAt", "lastUpdatedAt"), str),
    "status": ("working", "input_required", "completed", "failed", "cancelled"),
    "statusMessage?": str,
    "ttl": (int, None),
    "pollInterval?": int,
}

# What a server asks of a client: by a request before 2026-07-28, and inside a result since.
SAMPLED = (
    *PLAIN,
    In("4+", {"type": "tool_use", **META, "id": str, "name": str, "input": dict}),
    In("4+", {"type": "tool_result", **META, **OUTCOME, "toolUseId": str}),
)
PREFERENCES = {f"{what}Priority?": FRACTION for what in ("cost", "speed", "intelligence")}
LABELLED = {"title?": str, "description?": str}
TEXT_FIELD = {"type": "string", **LABELLED, "default? 4+": str}
OPTIONS = [{"const": str, "title": str}]
CHOICES = {"type": "array", **LABELLED, "default?": [str], "minItems?": int, "maxItems?": int}
FIELD = (
    {**TEXT_FIELD, "format?": ("date", "date-time", "email", "uri"), "minLength?": int, "maxLength?": int},
    {**TEXT_FIELD, "enum": [str], "enumNames? 3": [str]},
    In("4+", {**TEXT_FIELD, "oneOf": OPTIONS}),
    {"type": ("integer", "number"), **LABELLED, "default? 4+": float, "minimum?": float, "maximum?": float},
    {"type": "boolean", **LABELLED, "default?": bool},
    In("4+", {**CHOICES, "items": ({"type": "string", "enum": [str]}, {"anyOf": OPTIONS})}),
)
FORM = {"type": "object", "$schema? 4+": str, "properties": {"*": FIELD}, "required?": [str]}
ASKING = {"_meta? 4": {"progressToken?": ID}, "task? 4": {"ttl?": int}}
SAMPLING = {
    **ASKING,
    "messages": [{"role": ROLE, "content": (*SAMPLED, In("4+", [SAMPLED])), "_meta? 4+": dict}],
    "maxTokens": int,
    "includeContext?": ("none", "thisServer", "allServers"),
    "metadata?": dict,
    "modelPreferences?": {**PREFERENCES, "hints?": [{"name?": str}]},
    "stopSequences?": [str],
    "systemPrompt?": str,
    "temperature?": float,
    "tools? 4+": [TOOL],
    "toolChoice? 4+": {"mode?": ("auto", "none", "required")},
}
URL_ELICITATION = {**ASKING, "mode": "url", "message": str, "url": str, "elicitationId 4": str}
ELICITATION = ({**ASKING, "mode? 4+": "form", "message": str, "requestedSchema": FORM}, In("4+", URL_ELICITATION))
BARE = {"params?": {"_meta?": {"progressToken? 1-4": ID}}}
INPUT_REQUESTS: dict[str, dict[str, Any]] = {
    "sampling/createMessage": {"params": SAMPLING},
    "elicitation/create 3+": {"params": ELICITATION},
    "roots/list": BARE,
}

NOTE = {"_meta? 4+": {f"{SUBSCRIPTION_ID}? 5": ID}}
CHANGED = {"params?": {"_meta?": {f"{SUBSCRIPTION_ID}? 5": ID}}}
FILTER = {f"{kind}ListChanged?": bool for kind in ("tools", "prompts", "resources")}
# The server's own requests and notifications, by method.
CALLS = {
    **INPUT_REQUESTS,
    "ping 1-4": BARE,
    "notifications/cancelled": {
        "params": {**NOTE, "requestId 1-3": ID, "requestId? 4": ID, "requestId 5": ID, "reason?": str}
    },
    "notifications/progress": {
        "params": {**NOTE, "progressToken": ID, "progress": float, "total?": float, "message? 2+": str}
    },
    "notifications/message": {"params": {**NOTE, "level": LOG_LEVELS, "data": object, "logger?": str}},
    "notifications/resources/updated": {"params": {**NOTE, "uri": str}},
    "notifications/resources/list_changed": CHANGED,
    "notifications/prompts/list_changed": CHANGED,
    "notifications/tools/list_changed": CHANGED,
    "notifications/tasks/status 4": {"params": {**NOTE, **TASK}},
    "notifications/elicitation/complete 4": {"params": {"elicitationId": str}},
    "notifications/subscriptions/acknowledged 5": {
        "params": {**NOTE, "notifications": {**FILTER, "resourceSubscriptions?": [str]}}
    },
}

RESULT = {"resultType 5": str, "_meta?": {f"{SERVER_INFO}? 5": IMPLEMENTATION}}
CACHING = {"ttlMs 5": Between(int, 0), "cacheScope 5": ("public", "private")}
CACHEABLE = {**RESULT, **CACHING}
PAGE = {**CACHEABLE, "nextCursor?": str}
OPENING = {"capabilities": CAPABILITIES, "instructions?": str}
COMPLETION = {"values 1-4": [str], "values 5": AtMost(100, [str]), "total?": int, "hasMore?": bool}
INPUT_REQUEST = tuple({"method": key.split()[0], **shape} for key, shape in INPUT_REQUESTS.items())
# Results, by the method of their request; and the one result that is known by its resultType.
RESULTS = {
    "initialize 1-4": {**RESULT, **OPENING, "protocolVersion": str, "serverInfo": IMPLEMENTATION},
    "server/discover 5": {**CACHEABLE, **OPENING, "supportedVersions": [str]},
    "tools/list": {**PAGE, "tools": [TOOL]},
    "tools/call": {**RESULT, **OUTCOME},
    "resources/list": {**PAGE, "resources": [RESOURCE]},
    "resources/templates/list": {**PAGE, "resourceTemplates": [{**DESCRIBED, "uriTemplate": str}]},
    "resources/read": {**CACHEABLE, "contents": [CONTENTS]},
    "prompts/list": {**PAGE, "prompts": [PROMPT]},
    "prompts/get": {**RESULT, "description?": str, "messages": [{"role": ROLE, "content": BLOCK}]},
    "completion/complete": {**RESULT, "completion": COMPLETION},
    "tasks/list 4": {**PAGE, "tasks": [TASK]},
    "subscriptions/listen 5": {"resultType": str, "_meta": {f"{SERVER_INFO}?": IMPLEMENTATION, SUBSCRIPTION_ID: ID}},
    "input_required 5": {**RESULT, "requestState?": str, "inputRequests?": {"*": INPUT_REQUEST}},
}

ERROR = {"code": int, "message": str}
# Each kind of message is known by one member. JSON-RPC prescribes a null id for an error about an unreadable request,
# where MCP's schemas want a real id or none, so all three are allowed.
ENVELOPES = {
    "method": {"jsonrpc": "2.0", "method": str, "id?": ID, "params?": dict},
    "result": {"jsonrpc": "2.0", "id": ID, "result": dict},
    "error": {"jsonrpc": "2.0", "id?": (*ID, None), "error": ERROR},
}

_KINDS = {str: "a string", int: "an integer", float: "a number", bool: "a boolean", dict: "an object", list: "an array"}


@cache
def _member(key: str, revision: str) -> tuple[str, bool] | None:
    """The member's name and whether it is required, or None if this revision does not have it."""
    match = re.fullmatch(r"([^? ]*)(\??)(?: (\d)(\+|-\d)?)?", key)
    assert match, key
    name, optional, first, rest = match.groups()
    last = len(REVISIONS) if not first or rest == "+" else int((rest or first)[-1])
    return (name, not optional) if int(first or 1) <= REVISIONS.index(revision) + 1 <= last else None


def find(table: dict[str, Any], name: object, revision: str) -> Any:
    """The shape that CALLS or RESULTS has under this name in this revision, or None."""
    return next((shape for key, shape in table.items() if _member(key, revision) == (name, True)), None)


def is_a(value: Any, kind: type) -> bool:
    """JSON's types, in which true is no number and 1.0 is an integer."""
    if kind in (int, float):
        return type(value) is int or (type(value) is float and (kind is float or value.is_integer()))
    return isinstance(value, kind)


def problems(value: Any, shape: Any, revision: str, path: str) -> Iterator[str]:
    """Each way in which the value departs from the shape, as a sentence that begins with its path."""
    if isinstance(shape, tuple):
        yield from _nearest(value, shape, revision, path)
    elif isinstance(shape, (dict, list)) and not isinstance(value, type(shape)):
        yield f"{path} is {brief(value)}, not {_KINDS[type(shape)]}"
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            name, required = _member(key, revision) or (None, False)
            for each in value if name == "*" else [name]:
                if each in value:
                    yield from problems(value[each], inner, revision, f"{path}.{each}")
                elif required:
                    yield f"{path}.{each} is missing"
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from problems(item, shape[0], revision, f"{path}[{index}]")
    elif isinstance(shape, AtMost):
        yield from problems(value, shape.shape, revision, path)
        if isinstance(value, list) and len(value) > shape.count:
            yield f"{path} has {len(value)} items, more than {shape.count}"
    elif not _fits(value, shape):
        yield f"{path} is {brief(value)}, not {_describe(shape)}"


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, Between):
        return is_a(value, shape.kind) and bool(shape.low <= value <= shape.high)
    return is_a(value, shape) if isinstance(shape, type) else bool(value == shape)


def _describe(shape: Any) -> str:
    if isinstance(shape, Between):
        return f"{_KINDS[shape.kind]} from {shape.low}" + (f" to {shape.high}" if shape.high < float("inf") else " up")
    return _KINDS[shape] if isinstance(shape, type) else json.dumps(shape)


def _nearest(value: Any, shapes: tuple[Any, ...], revision: str, path: str) -> list[str]:
    """Nothing if one alternative fits; otherwise the problems of the one that the server seems to have meant."""
    shapes = tuple(
        s.shape if isinstance(s, In) else s
        for s in shapes
        if not isinstance(s, In) or _member(f" {s.revisions}", revision)
    )
    found = [list(problems(value, shape, revision, path)) for shape in shapes]
    if not all(found):
        return []
    if not any(isinstance(shape, (dict, list)) for shape in shapes):
        return [f"{path} is {brief(value)}, not {' or '.join(map(_describe, shapes))}"]
    for tag in ("type", "method"):
        meant = [each for each in found if not any(text.startswith(f"{path}.{tag} is") for text in each)]
        if not meant and isinstance(value, dict) and tag in value:
            return [f"{path}.{tag} is {brief(value[tag])}, which {revision} does not have here"]
        found = meant or found
    return min(found, key=len)
