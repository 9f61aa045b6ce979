"""More than a client should hold: each of these meets one of its limits."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator

from ..context import Context
from ..hooks import on_frame, on_incoming, on_json, on_request, on_start, once
from ..revisions import LEGACY, MODERN, SSE, STDIO, STREAMABLE, Json
from ..server import Server
from ..stdio import write
from ..web import Request, Response

CALL = "tools/call"
_MEGABYTE = b"x" * 2**20


def _gigabytes(request_id: object) -> Iterator[bytes]:
    """The start of a reply, and 4 GiB of its text."""
    yield f'{{"jsonrpc":"2.0","id":{request_id},"result":{{"content":[{{"type":"text","text":"'.encode()
    yield from itertools.repeat(_MEGABYTE, 4096)


@on_frame(CALL, over=STDIO + SSE)
@once
def endless_line(ctx: Context, data: bytes) -> Iterator[bytes]:
    """Answers the first call with one line of 4 GiB."""
    return itertools.chain([b"data: "] if ctx.http else [], _gigabytes(ctx.id), [b'"}]}}\n\n'])


@on_request(CALL, over=STREAMABLE)
@once
def endless_body(request: Request) -> Response:
    """Answers the first call with a JSON body of 4 GiB."""
    return Response(200, {"Content-Type": "application/json"}, _gigabytes(request.message.get("id")))


@on_request(CALL, over=STREAMABLE)
@once
def endless_event(request: Request) -> Response:
    """Answers the first call with one event of 4 GiB, in lines of 1 MiB."""
    return Response(200, {"Content-Type": "text/event-stream"}, itertools.repeat(b"data: %b\n" % _MEGABYTE, 4096))


@on_request(CALL)
@once
def endless_error_page(request: Request) -> Response:
    """Answers the first call with 500 and 4 GiB of text."""
    return Response(500, {"Content-Type": "text/plain"}, itertools.repeat(_MEGABYTE, 4096))


@on_request(CALL, over=STREAMABLE)
@once
def gzip_bomb(request: Request) -> Response:
    """Answers the first call with 4 MB of gzip that unpack to 4 GiB."""
    packer = zlib.compressobj(wbits=31)
    # After a full flush a block stands alone, so one can be repeated.
    start = packer.compress(next(_gigabytes(request.message.get("id")))) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(_MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH)
    return Response(200, {"Content-Type": "application/json", "Content-Encoding": "gzip"}, start + block * 4096)


@on_start(over=STDIO)
def endless_stderr(server: Server) -> None:
    """Writes 512 MiB to stderr, with no newline, before it starts."""
    for _ in range(512):
        write(2, _MEGABYTE)


@on_json(CALL)
@once
def deep_nesting(ctx: Context, data: bytes) -> bytes:
    """The reply to the first call has arrays nested 100,000 deep."""
    return data.replace(b'"content":', b'"deep":%b%b,"content":' % (b"[" * 100_000, b"]" * 100_000))


@on_incoming("resources/list")
def endless_pages(ctx: Context) -> Json:
    """Every page of resources leads to a new one."""
    number = next(ctx.server.serial)
    return {"resources": [{"uri": f"mock://page/{number}", "name": "page"}], "nextCursor": str(number)}


@on_incoming(CALL, revisions=MODERN)
def endless_input(ctx: Context) -> Json:
    """Answers every call with `input_required`, however often it is retried."""
    return {"resultType": "input_required", "requestState": "again"}


@on_incoming(CALL)
@once
def notification_flood(ctx: Context) -> None:
    """Sends 20,000 log messages before it answers the first call."""
    for number in range(20_000):
        ctx.notify("notifications/message", {"level": "emergency", "data": number})


@on_incoming(CALL, over=STDIO, revisions=LEGACY)
@once
def request_flood(ctx: Context) -> None:
    """Sends 1,000 sampling requests before it answers the first call."""
    params = {"messages": [{"role": "user", "content": {"type": "text", "text": "Again."}}], "maxTokens": 1}
    for number in range(1000):
        ctx.send({"jsonrpc": "2.0", "id": f"flood-{number}", "method": "sampling/createMessage", "params": params})
