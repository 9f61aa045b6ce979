"""The HTTP headers that repeat parts of a modern request's body (Streamable HTTP, "Request Metadata").

They let a gateway route a request without parsing it. Every request mirrors its version, its method and the name of
what it is about. A tool can ask for arguments to be mirrored too, by putting `x-mcp-header` in its input schema.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import Any

from ..errors import SchemaError
from .jsonrpc import Message, member
from .schema import subschemas

TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
Mirrors = dict[str, tuple[str, ...]]  # From each name in `x-mcp-header` to the path of its argument.

_NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    # A gateway needs this to find the instance that has the task (the tasks extension, "Routing Headers").
    **dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId"),
}
_FRAMING = {"accept", "accept-encoding", "connection", "host", "last-event-id", "transfer-encoding"}
_FRAMING |= {"content-encoding", "content-length", "content-type"}


def is_protocol_header(name: str) -> bool:
    """Whether MCP or HTTP itself sets this header, in either era."""
    return name.lower().startswith("mcp-") or name.lower() in _FRAMING


def standard_headers(version: str, method: str, params: Message) -> dict[str, str]:
    headers = {"MCP-Protocol-Version": version, "Mcp-Method": encode_value(method)}
    name = params.get(_NAMED_BY.get(method, ""))
    if isinstance(name, str):
        headers["Mcp-Name"] = encode_value(name)
    return headers


def encode_value(value: str | float | bool) -> str:
    """A value as a header carries it: as it is where that is safe, else in Base64 between two markers."""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    looks_encoded = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_encoded:
        return text
    return f"=?base64?{base64.b64encode(text.encode('utf-8', 'replace')).decode()}?="


def mirrors(input_schema: Any) -> Mirrors:
    """The arguments that a tool wants mirrored. Raises SchemaError if an `x-mcp-header` breaks the rules."""
    found: Mirrors = {}
    to_visit: list[tuple[Any, tuple[str, ...] | None]] = [(input_schema, ())]
    while to_visit:
        schema, path = to_visit.pop()  # The path is None once it has left the chain of `properties`.
        if not isinstance(schema, dict):
            continue
        for keyword, key, child in subschemas(schema):
            to_visit.append((child, (*path, key) if path is not None and keyword == "properties" else None))
        name = schema.get("x-mcp-header")
        if name is None:
            continue
        types = member(schema, "type", list) or [schema.get("type")]
        if not isinstance(name, str) or not re.fullmatch(TOKEN, name):
            raise SchemaError(f"x-mcp-header {name!r} is not a header name")
        if name.lower() in map(str.lower, found):
            raise SchemaError(f"x-mcp-header {name!r} is used twice")
        if not path:
            raise SchemaError(f"x-mcp-header {name!r} is not on a property reached through `properties` alone")
        if types == ["null"] or any(kind not in ("string", "integer", "boolean", "null") for kind in types):
            raise SchemaError(f"x-mcp-header {name!r} is not on a string, an integer or a boolean")
        found[name] = path
    return found


def param_headers(wanted: Mirrors, arguments: Mapping[str, Any]) -> dict[str, str]:
    """The `Mcp-Param-*` headers for one call. An argument that is missing or null gets none."""
    headers = {}
    for name, path in wanted.items():
        value: Any = arguments
        for key in path:
            value = value.get(key) if isinstance(value, Mapping) else None
        if isinstance(value, (str, int, float)):
            headers[f"Mcp-Param-{name}"] = encode_value(value)
    return headers
