"""What a client tells `on_event`: the server's notifications, and changes to its own state."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from ..wire.jsonrpc import Message

# Only a hub sends the last of these.
EventKind = Literal[
    "mcp.state", "mcp.log", "mcp.list_changed", "mcp.resource_updated", "mcp.notification", "mcp.catalog_changed"
]

_KINDS: dict[str, EventKind] = {
    "notifications/message": "mcp.log",
    "notifications/resources/updated": "mcp.resource_updated",
}
_LISTS = {f"notifications/{name}/list_changed": name for name in ("tools", "resources", "prompts")}


@dataclass(frozen=True)
class Event:
    """Something that happened without being asked for. `time` is seconds since the epoch.

    | kind                 | data                                               |
    | mcp.state            | state, error (text, or None)                       |
    | mcp.log              | level, logger, data                                |
    | mcp.list_changed     | list: "tools", "resources" or "prompts"            |
    | mcp.resource_updated | uri                                                |
    | mcp.notification     | the params of any other; its method is in `raw`    |
    """

    kind: EventKind
    server: str
    time: float
    data: dict[str, Any]
    raw: Message | None = field(default=None, repr=False)


def from_notification(server: str, message: Message) -> Event:
    method = message["method"]
    if method in _LISTS:
        return Event("mcp.list_changed", server, time.time(), {"list": _LISTS[method]}, message)
    data = {key: value for key, value in message.get("params", {}).items() if key != "_meta"}
    return Event(_KINDS.get(method, "mcp.notification"), server, time.time(), data, message)


def from_state(server: str, state: str, reason: str | None) -> Event:
    return Event("mcp.state", server, time.time(), {"state": state, "error": reason})
