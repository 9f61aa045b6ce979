"""The stdio transport: one message a line, and an end when stdin ends."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Any, NoReturn

from .context import Context, Session
from .observers import StdioObserver, Unobserved
from .server import Server, parse

_DIRECTIONS = {1: "receive", 2: "stderr"}
_observer: StdioObserver = Unobserved()  # A process has one stdout, and faults write to it from anywhere.


def write(descriptor: int, data: bytes) -> None:
    """Unbuffered, so that a thread caught writing at exit holds no lock that the interpreter needs."""
    _observer.data(_DIRECTIONS[descriptor], data)
    view = memoryview(data)
    with contextlib.suppress(OSError):  # the client has gone, and stdin will say so
        while view:
            view = view[os.write(descriptor, view) :]


def note_end(text: str, **fields: Any) -> None:
    """For a fault that is about to end the process or its stdout, after which nothing can be recorded."""
    _observer.end("server", text, **fields)


def exit_at_once(code: int) -> NoReturn:
    note_end(f"the server exited with code {code}", code=code)
    os._exit(code)


class _Stdout:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    def put(self, ctx: Context, message: Any) -> None:
        line = ctx.server.encode(ctx, message) + b"\n"
        with self._lock:
            for piece in ctx.server.pieces(ctx, line):
                write(1, piece)

    def done(self) -> None:
        pass


def serve(server: Server, observer: StdioObserver) -> None:
    global _observer
    _observer = observer
    server.journal.add("started", os.getpid())
    server.life("start")
    session = Session(_Stdout())
    with open(0, "rb", closefd=False) as stdin:
        for line in stdin:
            observer.data("send", line)
            if line.strip():
                server.take(Context(server, session, session.channel, parse(line)))
    observer.end("client", "the client closed the server's stdin")
    server.life("eof")
    server.join(0.2)  # a call piped in just before the end still gets its reply
    server.close()
    note_end("the server exited with code 0", code=0)
