"""`mcpref mock`. Over stdio, its stdout belongs to the protocol."""

from __future__ import annotations

import os
from typing import Any

from ..trace import Tracer
from .parser import Parser


def mock(cli: Parser) -> int:
    from ..mock import main

    args, rest = cli.parse_tracing()
    tracer = Tracer(f"mock[{os.getpid()}]", args.tracer)

    def watch(kind: str, entry: Any) -> None:
        if kind == "http":
            tracer.http("send", entry.method, entry.origin + entry.path, entry.headers)
        else:  # directions are the client's, as in every trace
            tracer.record("message", direction="send" if kind == "received" else "receive", message=entry)

    return main(rest, watch=watch if tracer.on else None)
