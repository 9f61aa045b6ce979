"""Calls that get no usable answer. Most strike only the first call, so that a test can see the next one work."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from ..context import INTERNAL_ERROR, INVALID_PARAMS, Context, RpcError, Silence
from ..hooks import on_frame, on_incoming, on_json, on_outgoing, on_request, on_response, on_result, once
from ..revisions import LEGACY, MODERN, SSE, STDIO, STREAMABLE, Json, since
from ..web import HangUp, Request, Response
from .lifetime import crash
from .sloppy import echo_tool
from .sse import pieces_of

CALL = "tools/call"


@on_incoming(CALL)
@once
def no_answer(ctx: Context) -> None:
    """Never answers the first call."""
    raise Silence


@on_incoming()
def mute(ctx: Context) -> None:
    """Never answers anything."""
    raise Silence


@on_incoming(CALL, over=STDIO + SSE)
@once
def late_answer(ctx: Context) -> None:
    """Answers the first call only after it has been cancelled."""
    ctx.finished.wait()
    ctx.channel.put(ctx, {"jsonrpc": "2.0", "id": ctx.id, "result": {"content": [{"type": "text", "text": "Late."}]}})


@on_incoming(CALL)
@once
def endless_progress(ctx: Context) -> None:
    """Reports progress on the first call for ever."""
    while True:
        params = {"progressToken": ctx.meta.get("progressToken", "none"), "progress": next(ctx.server.serial)}
        ctx.notify("notifications/progress", params)
        ctx.wait(0.02)


def _drip(request: Request, drop: bytes) -> Iterator[bytes]:
    while not request.gone.wait(0.02):
        yield drop


@on_request(CALL, over=STREAMABLE)
@once
def endless_keep_alives(request: Request) -> Response:
    """Answers the first call with a stream of nothing but comments."""
    return Response(200, {"Content-Type": "text/event-stream"}, _drip(request, b": keep-alive\n\n"))


@on_request(CALL, over=STREAMABLE)
@once
def trickling_body(request: Request) -> Response:
    """Answers the first call with a JSON body of 50 spaces a second."""
    return Response(200, {"Content-Type": "application/json"}, _drip(request, b" "))


@on_frame(CALL, reply="json")
@once
def cut_off_reply(ctx: Context, data: bytes) -> Iterator[bytes]:
    """Runs the first call, then drops the connection or exits in the middle of the reply."""
    yield data[: len(data) // 2]
    if ctx.server.transport == "stdio":
        crash()
    raise HangUp


@on_response(CALL, name="cut-off-reply")
def _cut_off_body(request: Request, response: Response) -> None:
    if response.body and isinstance(response.body, bytes) and request.server.once("cut_off_reply"):
        response.headers["Content-Length"] = str(len(response.body))
        response.body, response.hang_up = response.body[: len(response.body) // 2], True


@on_response(CALL, over=STREAMABLE, reply="sse")
@once
def cut_off_stream(request: Request, response: Response) -> None:
    """Runs the first call, then drops the connection in the middle of a stream that cannot be resumed."""

    def cut(events: bytes) -> Iterator[bytes]:
        yield re.sub(rb"(?m)^id: .*\n", b"", events)[:-20]
        raise HangUp

    response.body = cut(b"".join(pieces_of(response)))


@on_response(CALL, over=STREAMABLE, reply="json")
@once
def stream_without_reply(request: Request, response: Response) -> Response:
    """Runs the first call, then ends its stream in good order with no reply."""
    return Response(200, {"Content-Type": "text/event-stream"}, [b": goodbye\n\n"])


@on_response(CALL, over=STREAMABLE, reply="json")
@once
def empty_reply(request: Request, response: Response) -> None:
    """Runs the first call, and answers 200 with no body."""
    response.body = b""


@on_response(CALL, over=STREAMABLE, reply="json")
@once
def hang_up(request: Request, response: Response) -> None:
    """Runs the first call, then closes the connection without a response."""
    raise HangUp


@on_response(CALL, over=STREAMABLE, reply="json")
@once
def corrupt_gzip(request: Request, response: Response) -> None:
    """Says that the first call's reply is compressed when it is not."""
    response.headers["Content-Encoding"] = "gzip"


@on_json(CALL)
@once
def invalid_json(ctx: Context, data: bytes) -> bytes:
    """The reply to the first call is not valid JSON."""
    return data.replace(b'"content":', b"content:")


@on_outgoing(CALL)
@once
def result_not_an_object(ctx: Context, message: Json) -> None:
    """The result of the first call is a number."""
    message["result"] = 42


@on_outgoing(CALL)
@once
def neither_result_nor_error(ctx: Context, message: Json) -> list[Json]:
    """The reply to the first call has only an id."""
    return [{"jsonrpc": "2.0", "id": ctx.id}]


@on_outgoing(CALL, over=STREAMABLE)
@once
def error_without_id(ctx: Context, message: Json) -> list[Json]:
    """Answers the first call with an error whose id is null."""
    return [{"jsonrpc": "2.0", "id": None, "error": {"code": INTERNAL_ERROR, "message": "The disk is full"}}]


@on_outgoing(CALL)
@once
def error_as_text(ctx: Context, message: Json) -> list[Json]:
    """Answers the first call with an error that is a bare string."""
    return [{"jsonrpc": "2.0", "id": ctx.id, "error": "The disk is full"}]


@on_incoming(CALL)
@once
def internal_error(ctx: Context) -> None:
    """Answers the first call with -32603, and terminal escapes in the message."""
    raise RpcError(INTERNAL_ERROR, "The disk is full\x1b[2J\x07", {"free": 0})


@on_result(CALL, revisions=MODERN)
@once
def unknown_result_type(ctx: Context, result: Json) -> None:
    """The result of the first call has a `resultType` that no revision defines."""
    result["resultType"] = "deferred"


@on_result(CALL, revisions=since("2025-06-18"))
def wrong_structured_content(ctx: Context, result: Json) -> None:
    """The structured content of `add` breaks its output schema."""
    if "structuredContent" in result:
        result["structuredContent"] = {"sum": "many"}


@on_result("tools/list", over=STREAMABLE)
def remote_ref(ctx: Context, result: Json) -> None:
    """The schema of `echo` has a $ref to a URL on the mock, which a client must not fetch."""
    echo_tool(result)["inputSchema"]["properties"]["text"] = {"$ref": f"{ctx.http and ctx.http.origin}/schema.json"}


@on_incoming("tools/list", over=STDIO)
def stops_reading(ctx: Context) -> None:
    """Stops reading stdin after the last page of tools, once."""
    result = ctx.server.result_for(ctx)
    if "nextCursor" not in result and ctx.server.once("stops_reading"):
        ctx.reply(result)
        time.sleep(60)


@on_incoming(CALL, revisions=LEGACY)
@once
def error_like_header_mismatch(ctx: Context) -> None:
    """Answers the first call with -32020, which in the legacy era is a server's own to use."""
    raise RpcError(-32020, "The card was charged, but no receipt was made")


@on_incoming(CALL, over=STREAMABLE, revisions=LEGACY, reply="json")
@once
def error_with_404(ctx: Context) -> None:
    """Answers the first call with an error and 404, though the session lives."""
    raise RpcError(INVALID_PARAMS, "There is no such order", status=404)


@on_incoming(CALL, over=STREAMABLE, revisions=LEGACY, reply="json")
@once
def error_about_another_session(ctx: Context) -> None:
    """Answers the first call with 400 and an error that speaks of some other kind of session."""
    raise RpcError(INVALID_PARAMS, "Invalid session in the browser", status=400)


@on_outgoing(CALL, over=STDIO)
@once
def stray_error(ctx: Context, message: Json) -> list[Json]:
    """Answers the first call with an error whose id is null, on a pipe, where that could be meant for any request."""
    return [{"jsonrpc": "2.0", "id": None, "error": {"code": INTERNAL_ERROR, "message": "The request is too large"}}]
