"""The mistakes of a server that was written by hand, without an SDK."""

from __future__ import annotations

import json

from ..context import Context
from ..hooks import on_frame, on_json, on_outgoing, on_response, on_result, once
from ..revisions import LEGACY, SSE, STDIO, STREAMABLE, Json
from ..web import Request, Response
from .sloppy import is_reply
from .sse import is_stream

CALL = "tools/call"


@on_frame(over=STDIO)
def never_flushes(ctx: Context, line: bytes) -> list[bytes]:
    """Leaves its replies in a buffer, so that nothing reaches stdout."""
    return []


@on_frame(over=STDIO)
def no_newline(ctx: Context, line: bytes) -> bytes:
    """Does not end its messages with a newline."""
    return line.rstrip()


@on_frame(over=STDIO)
def lsp_framing(ctx: Context, line: bytes) -> bytes:
    """Frames its messages with Content-Length, as a language server does."""
    return b"Content-Length: %d\r\n\r\n%b" % (len(line.rstrip()), line.rstrip())


@on_outgoing(over=STDIO, revisions=LEGACY)
def fixed_id(ctx: Context, message: Json) -> None:
    """Gives every reply the id 1."""
    if is_reply(message):
        message["id"] = 1


@on_frame(over=SSE)
def endpoint_without_prefix(ctx: Context, event: bytes) -> bytes:
    """Names an endpoint where nothing is served, as a server does that does not know the path prefix of its proxy."""
    return event.replace(b"data: /", b"data: /internal/")


@on_json(CALL)
def code_page(ctx: Context, data: bytes) -> bytes:
    """Writes the results of calls in Windows-1252, as Python on Windows does by default."""
    return json.dumps(json.loads(data), ensure_ascii=False).encode("cp1252", "replace")


@on_response(CALL, over=STREAMABLE, reply="sse")
def events_as_json(request: Request, response: Response) -> None:
    """Labels the event stream of a call application/json."""
    if is_stream(response):
        response.headers["Content-Type"] = "application/json"


@on_result(CALL)
def content_as_text(ctx: Context, result: Json) -> None:
    """Sends a string where a list with one text block is due."""
    if [block["type"] for block in result["content"]] == ["text"]:
        result["content"] = result["content"][0]["text"]


@on_result("tools/list", CALL)
def snake_case(ctx: Context, result: Json) -> None:
    """Writes `input_schema` and `is_error`, as the Python SDK names its attributes."""
    for tool in result.get("tools", ()):
        tool["input_schema"] = tool.pop("inputSchema")
    if "isError" in result:
        result["is_error"] = result.pop("isError")


@on_result(CALL)
@once
def bare_result(ctx: Context, result: Json) -> None:
    """Answers the first call with the tool's own value, and no `content`."""
    del result["content"]
    result["sum"] = 3


@on_result(CALL)
@once
def empty_result(ctx: Context, result: Json) -> None:
    """Answers the first call with an empty result."""
    for member in ("content", "structuredContent", "isError"):
        result.pop(member, None)


@on_result(CALL, revisions=["2025-11-25"])
@once
def task_handle(ctx: Context, result: Json) -> None:
    """Answers the first call with a task that is still working, though none was asked for."""
    result.clear()
    result["task"] = {"taskId": "1", "status": "working"}
