"""The stdio transport: one message a line, and an end when stdin ends."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Any

from .context import Context, Session
from .server import Server, parse


def write(descriptor: int, data: bytes) -> None:
    """Unbuffered, so that a thread caught writing at exit holds no lock that the interpreter needs."""
    view = memoryview(data)
    with contextlib.suppress(OSError):  # the client has gone, and stdin will say so
        while view:
            view = view[os.write(descriptor, view) :]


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


def serve(server: Server) -> None:
    server.journal.add("started", os.getpid())
    server.life("start")
    session = Session(_Stdout())
    with open(0, "rb", closefd=False) as stdin:
        for line in stdin:
            if line.strip():
                server.take(Context(server, session, session.channel, parse(line)))
    server.life("eof")
    server.join(0.2)  # a call piped in just before the end still gets its reply
    server.close()
