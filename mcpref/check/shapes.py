"""The shape of everything that a server sends, in all five revisions. shape_matching.py explains the notation.

In short, "title? 3+" is an optional member from the third revision on. A test compares these with the official schemas.
"""

from __future__ import annotations

from typing import Any

from ..wire.revisions import LOG_LEVELS, SERVER_INFO, SUBSCRIPTION_ID
from .shape_matching import AtMost, Between, In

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
BASIC_BLOCKS = (
    {"type": "text", **ANNOTATED, "text": str},
    {"type": "image", **MEDIA},
    In("2+", {"type": "audio", **MEDIA}),
)
BLOCK = (
    *BASIC_BLOCKS,
    In("3+", {"type": "resource_link", **RESOURCE}),
    {"type": "resource", **ANNOTATED, "resource": CONTENTS},
)
TOOL_RESULT = {"content": [BLOCK], "isError?": bool, "structuredContent? 3-4": dict}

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
SAMPLING_BLOCK = (
    *BASIC_BLOCKS,
    In("4+", {"type": "tool_use", **META, "id": str, "name": str, "input": dict}),
    In("4+", {"type": "tool_result", **META, **TOOL_RESULT, "toolUseId": str}),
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
REQUEST_PARAMS = {"_meta? 4": {"progressToken?": ID}, "task? 4": {"ttl?": int}}
SAMPLING = {
    **REQUEST_PARAMS,
    "messages": [{"role": ROLE, "content": (*SAMPLING_BLOCK, In("4+", [SAMPLING_BLOCK])), "_meta? 4+": dict}],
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
URL_ELICITATION = {**REQUEST_PARAMS, "mode": "url", "message": str, "url": str, "elicitationId 4": str}
ELICITATION = (
    {**REQUEST_PARAMS, "mode? 4+": "form", "message": str, "requestedSchema": FORM},
    In("4+", URL_ELICITATION),
)
NO_PARAMS = {"params?": {"_meta?": {"progressToken? 1-4": ID}}}
INPUT_REQUESTS: dict[str, dict[str, Any]] = {
    "sampling/createMessage": {"params": SAMPLING},
    "elicitation/create 3+": {"params": ELICITATION},
    "roots/list": NO_PARAMS,
}

NOTIFICATION_META = {"_meta? 4+": {f"{SUBSCRIPTION_ID}? 5": ID}}
LIST_CHANGED = {"params?": {"_meta?": {f"{SUBSCRIPTION_ID}? 5": ID}}}
FILTER = {f"{kind}ListChanged?": bool for kind in ("tools", "prompts", "resources")}
# The server's own requests and notifications, by method.
SERVER_MESSAGES = {
    **INPUT_REQUESTS,
    "ping 1-4": NO_PARAMS,
    "notifications/cancelled": {
        "params": {**NOTIFICATION_META, "requestId 1-3": ID, "requestId? 4": ID, "requestId 5": ID, "reason?": str}
    },
    "notifications/progress": {
        "params": {**NOTIFICATION_META, "progressToken": ID, "progress": float, "total?": float, "message? 2+": str}
    },
    "notifications/message": {"params": {**NOTIFICATION_META, "level": LOG_LEVELS, "data": object, "logger?": str}},
    "notifications/resources/updated": {"params": {**NOTIFICATION_META, "uri": str}},
    "notifications/resources/list_changed": LIST_CHANGED,
    "notifications/prompts/list_changed": LIST_CHANGED,
    "notifications/tools/list_changed": LIST_CHANGED,
    "notifications/tasks/status 4": {"params": {**NOTIFICATION_META, **TASK}},
    "notifications/elicitation/complete 4": {"params": {"elicitationId": str}},
    "notifications/subscriptions/acknowledged 5": {
        "params": {**NOTIFICATION_META, "notifications": {**FILTER, "resourceSubscriptions?": [str]}}
    },
}

RESULT = {"resultType 5": str, "_meta?": {f"{SERVER_INFO}? 5": IMPLEMENTATION}}
CACHING = {"ttlMs 5": Between(int, 0), "cacheScope 5": ("public", "private")}
CACHEABLE = {**RESULT, **CACHING}
PAGE = {**CACHEABLE, "nextCursor?": str}
HANDSHAKE = {"capabilities": CAPABILITIES, "instructions?": str}
COMPLETION = {"values 1-4": [str], "values 5": AtMost(100, [str]), "total?": int, "hasMore?": bool}
INPUT_REQUEST = tuple({"method": key.split()[0], **shape} for key, shape in INPUT_REQUESTS.items())
# Results, by the method of their request; and the one result that is known by its resultType.
RESULTS = {
    "initialize 1-4": {**RESULT, **HANDSHAKE, "protocolVersion": str, "serverInfo": IMPLEMENTATION},
    "server/discover 5": {**CACHEABLE, **HANDSHAKE, "supportedVersions": [str]},
    "tools/list": {**PAGE, "tools": [TOOL]},
    "tools/call": {**RESULT, **TOOL_RESULT},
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
