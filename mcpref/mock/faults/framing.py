"""Noise around messages, and unusual bytes within them."""

from __future__ import annotations

import json
import queue
from collections.abc import Iterator

from ..context import Context, key
from ..hooks import on_frame, on_incoming, on_json, on_response, on_result, on_start
from ..revisions import LEGACY, STDIO, Json
from ..server import Server
from ..stdio import write
from ..web import Request, Response

BOM = b"\xef\xbb\xbf"


@on_start(over=STDIO)
def banner(server: Server) -> None:
    """Prints a banner on stdout before its first message."""
    write(1, b"\x1b[1mMock server 1.0\x1b[0m\n{ starting }\n[ok] listening on stdio\n")


@on_frame(over=STDIO)
def stdout_logs(ctx: Context, line: bytes) -> bytes:
    """Prints log lines between its messages: text, JSON, a number and invalid UTF-8."""
    return b'INFO handling\n{"level":"info","method":"GET","error":null}\n42\ncaf\xe9\n' + line


@on_frame(over=STDIO)
def unterminated_noise(ctx: Context, line: bytes) -> bytes:
    """Prints text without a newline, so that each message starts in the middle of a line."""
    return b"Loading... " + line


@on_frame(over=STDIO)
def blank_lines(ctx: Context, line: bytes) -> bytes:
    """Puts empty lines and spaces around its messages."""
    return b"\n  \n " + line + b"\n"


@on_frame(over=STDIO)
def crlf(ctx: Context, line: bytes) -> bytes:
    """Ends its lines with CRLF."""
    return line[:-1] + b"\r\n"


@on_frame("tools/call", over=STDIO)
def run_together(ctx: Context, line: bytes) -> bytes:
    """Writes a notification and a call's reply with no newline between them."""
    return b'{"jsonrpc":"2.0","method":"notifications/prompts/list_changed"}' + line


@on_start()
def bom(server: Server) -> None:
    """Starts its stdout, or each HTTP body, with a byte order mark."""
    if server.transport == "stdio":
        write(1, BOM)


@on_response(name="bom")
def _bom_in_body(request: Request, response: Response) -> None:
    body = response.body
    if not isinstance(body, bytes):
        response.body = (piece for pieces in ([BOM], body) for piece in pieces)
    elif body:
        response.body = BOM + body


def _singly(data: bytes) -> Iterator[bytes]:
    return (data[at : at + 1] for at in range(len(data)))


@on_frame()
def byte_by_byte(ctx: Context, data: bytes) -> Iterator[bytes]:
    """Writes one byte at a time."""
    return _singly(data)


@on_response(name="byte-by-byte")
def _body_byte_by_byte(request: Request, response: Response) -> None:
    if isinstance(response.body, bytes):
        response.headers["Content-Length"] = str(len(response.body))
        response.body = _singly(response.body)


@on_json()
def raw_unicode(ctx: Context, data: bytes) -> bytes:
    """Does not escape what is not ASCII, so U+2028 and U+0085 stand raw in strings."""
    return json.dumps(json.loads(data), ensure_ascii=False).encode(errors="backslashreplace")


@on_json()
def pretty_json(ctx: Context, data: bytes) -> bytes:
    """Indents each message over many lines."""
    return json.dumps(json.loads(data), indent=2).encode()


@on_incoming(over=STDIO)
def stderr_flood(ctx: Context) -> None:
    """Writes 2 MB to stderr before each answer, half of it as one line."""
    write(2, b"a line of a log\n" * 65536 + b"x" * 2**20 + b"\n")


@on_incoming(over=STDIO)
def stderr_invalid_utf8(ctx: Context) -> None:
    """Writes bytes that are not UTF-8 to stderr."""
    write(2, b"caf\xe9 \xff\xfe\x00\x80\n")


@on_result("tools/call")
def large_result(ctx: Context, result: Json) -> None:
    """Adds 8 MB of text to each tool result."""
    result["content"].append({"type": "text", "text": "x" * 8_000_000})


@on_incoming("tools/call", over=STDIO, revisions=LEGACY)
def logs_what_it_receives(ctx: Context) -> None:
    """During a call, pings under the call's own id, and prints the client's reply on stdout."""
    replies: queue.SimpleQueue[Json] = queue.SimpleQueue()
    ctx.session.asked[key(ctx.id)] = replies.put
    ctx.send({"jsonrpc": "2.0", "id": ctx.id, "method": "ping"})
    write(1, f"received: {json.dumps(replies.get(timeout=60))}\n".encode())
