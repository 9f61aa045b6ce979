"""The shape of everything that a client sends, in all five revisions. shape_matching.py explains the notation.

A test compares these with the official schemas.
"""

from __future__ import annotations

from typing import Any

from ..wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, LOG_LEVEL, LOG_LEVELS, PROTOCOL_VERSION, SUBSCRIPTION_ID
from .shape_matching import In
from .shapes import FILTER, ID, IMPLEMENTATION, META, ROLE, SAMPLING_BLOCK, TASK

CAPABILITIES = {
    "experimental?": {"*": dict},
    "extensions? 5": {"*": dict},
    "roots?": {"listChanged? 1-4": bool},
    "sampling?": {"context? 4+": dict, "tools? 4+": dict},
    "elicitation? 3+": {"form? 4+": dict, "url? 4+": dict},
    "tasks? 4": {
        "cancel?": dict,
        "list?": dict,
        "requests?": {"elicitation?": {"create?": dict}, "sampling?": {"createMessage?": dict}},
    },
}

# What a client answers, by the method of the question: in a response before 2026-07-28, and inside a request since.
ANSWERS: dict[str, dict[str, Any]] = {
    "sampling/createMessage": {
        "_meta?": dict,
        "role": ROLE,
        "content": (*SAMPLING_BLOCK, In("4+", [SAMPLING_BLOCK])),
        "model": str,
        "stopReason?": str,
    },
    "elicitation/create 3+": {
        "_meta? 3-4": dict,
        "action": ("accept", "decline", "cancel"),
        "content?": {"*": (str, float, bool, In("4+", [str]))},
    },
    "roots/list": {"_meta? 1-4": dict, "roots": [{**META, "uri": str, "name?": str}]},
}

REQUEST = {
    "_meta? 1-4": {"progressToken?": ID},
    "_meta 5": {
        PROTOCOL_VERSION: str,
        CLIENT_CAPABILITIES: CAPABILITIES,
        f"{CLIENT_INFO}?": IMPLEMENTATION,
        f"{LOG_LEVEL}?": LOG_LEVELS,
        "progressToken?": ID,
    },
}
PAGED = {"params? 1-4": {**REQUEST, "cursor?": str}, "params 5": {**REQUEST, "cursor?": str}}
# Only the question says which of ANSWERS an input response has to be, so those are compared where it is known.
RETRY = {**REQUEST, "requestState? 5": str, "inputResponses? 5": {"*": dict}}
REFERENCE = ({"type": "ref/prompt", "name": str, "title? 3+": str}, {"type": "ref/resource", "uri": str})
COMPLETE = {"ref": REFERENCE, "argument": {"name": str, "value": str}, "context? 3+": {"arguments?": {"*": str}}}
NOTIFICATION = {"_meta?": {f"{SUBSCRIPTION_ID}? 5": ID}}

# The client's requests and notifications, by method.
CLIENT_MESSAGES: dict[str, dict[str, Any]] = {
    "initialize 1-4": {
        "params": {**REQUEST, "protocolVersion": str, "capabilities": CAPABILITIES, "clientInfo": IMPLEMENTATION}
    },
    "server/discover 5": {"params": REQUEST},
    "ping 1-4": {"params?": REQUEST},
    "tools/list": PAGED,
    "tools/call": {"params": {**RETRY, "name": str, "arguments?": dict, "task? 4": {"ttl?": int}}},
    "resources/list": PAGED,
    "resources/templates/list": PAGED,
    "resources/read": {"params": {**RETRY, "uri": str}},
    "resources/subscribe 1-4": {"params": {**REQUEST, "uri": str}},
    "resources/unsubscribe 1-4": {"params": {**REQUEST, "uri": str}},
    "prompts/list": PAGED,
    "prompts/get": {"params": {**RETRY, "name": str, "arguments?": {"*": str}}},
    "completion/complete": {"params": {**REQUEST, **COMPLETE}},
    "logging/setLevel 1-4": {"params": {**REQUEST, "level": LOG_LEVELS}},
    "subscriptions/listen 5": {"params": {**REQUEST, "notifications": {**FILTER, "resourceSubscriptions?": [str]}}},
    "tasks/list 4": PAGED,
    **{f"tasks/{verb} 4": {"params": {"taskId": str}} for verb in ("get", "result", "cancel")},
    "notifications/initialized 1-4": {"params?": NOTIFICATION},
    "notifications/cancelled": {
        "params": {**NOTIFICATION, "requestId 1-3": ID, "requestId? 4": ID, "requestId 5": ID, "reason?": str}
    },
    "notifications/progress 1-4": {
        "params": {**NOTIFICATION, "progressToken": ID, "progress": float, "total?": float, "message? 2+": str}
    },
    "notifications/roots/list_changed 1-4": {"params?": NOTIFICATION},
    "notifications/tasks/status 4": {"params": {**NOTIFICATION, **TASK}},
}
CLIENT_METHODS = frozenset(key.split()[0] for key in CLIENT_MESSAGES)  # Those of any revision.
