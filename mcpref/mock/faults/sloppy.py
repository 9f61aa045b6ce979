"""Messages that are not quite right, though their meaning is clear."""

from __future__ import annotations

import textwrap
from typing import Any

from ..context import Context, mapping
from ..hooks import on_incoming, on_json, on_outgoing, on_result
from ..revisions import LEGACY, MODERN, Json, since

_OPTIONAL = {
    "tools": ("title", "description", "annotations", "outputSchema", "icons", "_meta"),
    "resources": ("title", "annotations", "size", "icons"),
    "prompts": ("title", "arguments", "icons"),
    "content": ("annotations", "_meta"),
    "contents": ("text", "blob"),
}
_WRONG_REPLY: Json = {"jsonrpc": "2.0", "result": {"content": [{"type": "text", "text": "Not for you."}]}}


def is_reply(message: Json) -> bool:
    return "method" not in message


def echo_tool(result: Json) -> Json:
    """The listing of `echo` in a page of tools, or a stand-in if it is on another page."""
    return next((tool for tool in result["tools"] if tool["name"] == "echo"), {"inputSchema": {"properties": {}}})


@on_result()
def null_optionals(ctx: Context, result: Json) -> None:
    """Sends null for the optional fields that it does not use."""
    for field in ("nextCursor", "structuredContent", "isError", "_meta"):
        result.setdefault(field, None)
    for field, optional in _OPTIONAL.items():
        for item in result.get(field, ()):
            item.update({name: None for name in optional if name not in item})


@on_outgoing()
def null_members(ctx: Context, message: Json) -> None:
    """Writes every member of the envelope, with null for those that do not apply."""
    for member in ("id", "method", "params", "result", "error"):
        message.setdefault(member, None)


@on_outgoing()
def string_id(ctx: Context, message: Json) -> None:
    """Echoes ids and progress tokens as strings."""
    if is_reply(message):
        message["id"] = str(message.get("id"))
    elif message["method"] == "notifications/progress":
        message["params"]["progressToken"] = str(message["params"]["progressToken"])


@on_outgoing()
def float_id(ctx: Context, message: Json) -> None:
    """Echoes the id 1 as 1.0."""
    if isinstance(message.get("id"), int):
        message["id"] = float(message["id"])


@on_outgoing(reply="sse")
def duplicate_reply(ctx: Context, message: Json) -> list[Json]:
    """Sends every reply twice."""
    return [message] * (2 if is_reply(message) else 1)


@on_outgoing(reply="sse")
def stray_replies(ctx: Context, message: Json) -> list[Json]:
    """Before each reply, sends others whose ids are unknown, true and a list."""
    return [{**_WRONG_REPLY, "id": each} for each in (987654321, True, [ctx.id]) if is_reply(message)] + [message]


@on_outgoing()
def no_jsonrpc_member(ctx: Context, message: Json) -> None:
    """Leaves "jsonrpc" out of its replies."""
    if is_reply(message):
        message.pop("jsonrpc", None)


@on_outgoing("tools/call", "tools/list", revisions=["2025-03-26"])
def batched_replies(ctx: Context, message: Json) -> list[Any]:
    """Sends replies in a batch with a log message, as this revision allows."""
    log = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "In a batch."}}
    return [[log, message]]


@on_result()
def extra_fields(ctx: Context, result: Json) -> None:
    """Adds fields that no revision has to results and their items."""
    for holder in [result, *(item for field in _OPTIONAL for item in result.get(field, ()))]:
        holder["x-vendor"] = {"nested": [1, None]}


@on_result("tools/call")
def unknown_content(ctx: Context, result: Json) -> None:
    """Starts each tool result with a block of an unknown type."""
    result["content"].insert(0, {"type": "hologram", "depth": 3})


@on_result("tools/call")
def no_content(ctx: Context, result: Json) -> None:
    """Leaves out `content` where there is structured content."""
    if "structuredContent" in result:
        del result["content"]


@on_result("tools/call")
def loose_base64(ctx: Context, result: Json) -> None:
    """Wraps base64 over lines, and drops its padding."""
    for block in result["content"]:
        if "data" in block:
            block["data"] = textwrap.fill(block["data"].rstrip("="), 20)


@on_result("tools/list")
def malformed_tool(ctx: Context, result: Json) -> None:
    """Lists broken tools among the good ones: null, one without a name, one whose schema is a string."""
    result["tools"][1:1] = [None, {"inputSchema": {"type": "object"}}, {"name": "broken", "inputSchema": "object"}]


@on_result("tools/list", over=["streamable_http"], revisions=MODERN)
def malformed_header_tool(ctx: Context, result: Json) -> None:
    """Lists a tool whose x-mcp-header is no header name."""
    properties = {"where": {"type": "string", "x-mcp-header": "Two\r\nLines"}}
    result["tools"].append({"name": "broken", "inputSchema": {"type": "object", "properties": properties}})


@on_result("tools/list")
def ecmascript_pattern(ctx: Context, result: Json) -> None:
    """Gives `echo` a pattern that is valid in ECMAScript but not in Python."""
    echo_tool(result)["inputSchema"]["properties"]["text"] = {"type": "string", "pattern": r"^(?<all>[^]|\p{L})*$"}


@on_result("tools/list")
def explosive_pattern(ctx: Context, result: Json) -> None:
    """Gives `echo` a pattern that takes a backtracking engine years to match."""
    echo_tool(result)["inputSchema"]["properties"]["text"] = {"type": "string", "pattern": r"^(.*)*(.*)*\x00|"}


@on_result("tools/list")
def draft_07_schema(ctx: Context, result: Json) -> None:
    """Declares draft-07 for `echo`, and uses a form that 2020-12 forbids."""
    schema = echo_tool(result)["inputSchema"]
    schema["$schema"] = "http://json-schema.org/draft-07/schema#"
    schema["properties"]["pair"] = {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]}


@on_result(revisions=MODERN)
def no_result_type(ctx: Context, result: Json) -> None:
    """Leaves `resultType` out of modern results."""
    result.pop("resultType", None)


@on_result(revisions=MODERN)
def no_cache_hints(ctx: Context, result: Json) -> None:
    """Leaves `ttlMs` and `cacheScope` out of modern results."""
    result.pop("ttlMs", None)
    result.pop("cacheScope", None)


@on_result("tools/call")
def nan_and_infinity(ctx: Context, result: Json) -> None:
    """Sends NaN and Infinity, as Python's encoder does."""
    result["_meta"] = {**mapping(result.get("_meta")), "scores": [float("nan"), float("inf"), float("-inf")]}


@on_result("tools/call")
def lone_surrogate(ctx: Context, result: Json) -> None:
    """Adds text that was cut in the middle of a surrogate pair, as JavaScript does."""
    result["content"].append({"type": "text", "text": "cut \ud83d"})


@on_json()
def php_json(ctx: Context, data: bytes) -> bytes:
    """Escapes slashes, and writes an empty object as [], as PHP does."""
    return data.replace(b"/", b"\\/").replace(b'":{}', b'":[]')


@on_json("tools/call")
def raw_tabs(ctx: Context, data: bytes) -> bytes:
    """Does not escape tabs in strings."""
    return data.replace(b"\\t", b"\t")


@on_incoming("initialize", "tools/call", reply="sse")
def unknown_notifications(ctx: Context) -> None:
    """Sends unknown and malformed notifications, even before it answers `initialize`."""
    ctx.notify("notifications/vendor/hello", {"mood": "fine"})
    for method in ("progress", "message", "cancelled", "resources/updated"):
        ctx.send({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": [1]})


@on_incoming("tools/call", revisions=LEGACY)
def server_requests(ctx: Context) -> None:
    """During a call, sends a ping under the call's own id, and a request that no client knows."""
    ctx.send({"jsonrpc": "2.0", "id": ctx.id, "method": "ping"})
    ctx.send({"jsonrpc": "2.0", "id": "strange", "method": "vendor/strange"})


@on_outgoing("tools/call", reply="sse")
def progress_after_reply(ctx: Context, message: Json) -> list[Json]:
    """Reports progress after the reply."""
    params = {"progressToken": ctx.meta.get("progressToken", "none"), "progress": 1000}
    return [message, {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}]


@on_result("tools/list")
def empty_schema_parts(ctx: Context, result: Json) -> None:
    """Gives `echo` the empty values of PHP, Lua and Go: [] for an object, {} for a list, "" for no type."""
    parts: Json = {"php": [], "lua": {"type": "object", "required": {}}, "go": {"type": ""}, "nothing": None}
    echo_tool(result)["inputSchema"]["properties"].update(parts)


@on_result("tools/list", revisions=since("2025-06-18"))
def broken_output_schema(ctx: Context, result: Json) -> None:
    """The output schema of `add` is not a schema."""
    for tool in result["tools"]:
        if "outputSchema" in tool:
            tool["outputSchema"]["required"] = "sum"
