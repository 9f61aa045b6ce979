"""The verbs that another program starts as its server: mock and tap. Their stdout belongs to the protocol."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from typing import Any

from ..trace import Tracer
from .parser import Parser


def tap(cli: Parser) -> int:
    from ..recording.tap import tap

    cli.usage = "%(prog)s [--record FILE] [--trace] -- COMMAND ..."
    cli.add_command()
    cli.add_examples("--record /tmp/notes.jsonl -- python server.py      (as the command in the host's config)")
    args = cli.parse(append_record=True)  # hosts restart their servers, and run several at once
    if not args.command or not args.tracer:
        cli.error("tap needs --record FILE or --trace, and '-- COMMAND ...'")
    code = tap(args.command, args.tracer)
    if code < 0:  # the host is to see the same death
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code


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
