"""The many legal spellings of server-sent events, and streams that behave oddly."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Iterable, Iterator

from ..context import Context
from ..hooks import on_frame, on_response, once
from ..revisions import HTTP, LEGACY, SSE, STREAMABLE
from ..web import HangUp, Request, Response


def pieces_of(response: Response) -> Iterable[bytes]:
    return [response.body] if isinstance(response.body, bytes) else response.body


def is_stream(response: Response) -> bool:
    return response.headers.get("Content-Type", "").startswith("text/event-stream")


@on_response(reply="sse")
def sse_no_charset(request: Request, response: Response) -> None:
    """Names no charset for its streams, which are UTF-8 all the same."""
    if is_stream(response):
        response.headers["Content-Type"] = "text/event-stream"


@on_frame(over=HTTP, reply="sse")
def sse_cr(ctx: Context, event: bytes) -> bytes:
    """Ends the lines of its events with CR alone."""
    return event.replace(b"\n", b"\r")


@on_frame(over=HTTP, reply="sse")
def sse_crlf(ctx: Context, event: bytes) -> list[bytes]:
    """Ends the lines of its events with CRLF, and writes the CR and the LF apart."""
    return re.split(rb"(?<=\r)", event.replace(b"\n", b"\r\n"))


@on_frame(over=HTTP, reply="sse")
def sse_multiline_data(ctx: Context, event: bytes) -> bytes:
    """Spreads a message over several data lines."""
    return event.replace(b'data: {"jsonrpc":"2.0",', b'data: {\ndata\ndata:"jsonrpc":"2.0",\ndata: ')


@on_frame(over=HTTP, reply="sse")
def sse_comments(ctx: Context, event: bytes) -> bytes:
    """Sends comments before and inside its events."""
    return b": keep-alive\n\n:\n" + event.replace(b"\ndata:", b"\n: data: not this\ndata:")


@on_frame(over=HTTP, reply="sse")
def sse_empty_events(ctx: Context, event: bytes) -> bytes:
    """Sends an event with empty data, as for priming, before every other."""
    return b"retry: 100\ndata:\n\n" + event


@on_frame(over=HTTP, reply="sse")
def sse_terse(ctx: Context, event: bytes) -> bytes:
    """Leaves out the name of message events, and the space after each colon."""
    return re.sub(rb"(?m)^(\w+): ", rb"\1:", event.replace(b"event: message\n", b""))


@on_frame(over=HTTP, reply="sse")
def sse_foreign_events(ctx: Context, event: bytes) -> bytes:
    """Sends events of other types, unknown fields and a retry that is no number."""
    return b"event: ping\ndata: 12:00\n\nretry: soon\ncolour: blue\n" + event


@on_frame("tools/call", over=STREAMABLE, reply="sse")
def sse_unfinished_event(ctx: Context, event: bytes) -> bytes:
    """Ends a call's stream without the blank line after the reply."""
    return event[:-1] if b'"result":' in event else event


@on_response("POST", over=STREAMABLE, reply="sse")
def sse_left_open(request: Request, response: Response) -> None:
    """Leaves each stream open after the reply."""

    def linger(body: Iterable[bytes]) -> Iterator[bytes]:
        yield from body
        request.gone.wait()

    if is_stream(response):
        response.body = linger(pieces_of(response))


@on_response(reply="sse")
def sse_unchunked(request: Request, response: Response) -> None:
    """Sends streams without chunks, ended by closing the connection."""
    if is_stream(response):
        response.headers["Connection"] = "close"


def compress(response: Response, encoding: str) -> None:
    def compressed(body: Iterable[bytes]) -> Iterator[bytes]:
        packer = zlib.compressobj(wbits={"gzip": 31, "deflate": 15}[encoding])
        for piece in body:
            yield packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH)
        yield packer.flush()

    if response.body:
        response.headers["Content-Encoding"] = encoding
        packed = compressed(pieces_of(response))
        response.body = b"".join(packed) if isinstance(response.body, bytes) else packed


@on_response()
def gzip(request: Request, response: Response) -> None:
    """Compresses bodies and streams with gzip."""
    compress(response, "gzip")


@on_response()
def deflate(request: Request, response: Response) -> None:
    """Compresses bodies and streams with deflate."""
    compress(response, "deflate")


@on_response("tools/call", over=STREAMABLE, revisions=["2025-11-25"], reply="sse")
def sse_polling(request: Request, response: Response) -> None:
    """Closes a call's connection after the priming event, and has the client resume in 200 ms."""
    response.body = itertools.chain([b"retry: 200\n"], itertools.islice(pieces_of(response), 1))


@on_response("tools/call", over=STREAMABLE, revisions=LEGACY, reply="sse")
def sse_breaks_resumably(request: Request, response: Response) -> None:
    """Drops a call's connection in the middle of its second event; the stream can be resumed."""

    def break_off(body: Iterable[bytes]) -> Iterator[bytes]:
        for number, event in enumerate(body):
            yield event[: len(event) // 2] if number else b"retry: 10\n" + event
            if number:
                raise HangUp

    response.body = break_off(pieces_of(response))


@on_response("GET", over=STREAMABLE, revisions=LEGACY)
@once
def get_stream_ends(request: Request, response: Response) -> None:
    """Ends the first GET stream at once."""
    response.body = [b"retry: 10\n\n"]


@on_frame(over=SSE)
def absolute_endpoint(ctx: Context, event: bytes) -> bytes:
    """Gives a whole URL in the endpoint event."""
    return event.replace(b"data: /", f"data: {ctx.http and ctx.http.origin}/".encode())


@on_frame(over=SSE)
def foreign_endpoint(ctx: Context, event: bytes) -> bytes:
    """Gives a URL of another origin in the endpoint event: its own, under the name localhost."""
    return event.replace(
        b"data: /", f"data: {ctx.http and ctx.http.origin}/".replace("127.0.0.1", "localhost").encode()
    )


@on_frame(over=SSE)
def no_endpoint(ctx: Context, event: bytes) -> bytes:
    """Opens the stream but never sends the endpoint event."""
    return b": welcome\n\n"
