"""`mcpref mock`. Over stdio, its stdout belongs to the protocol."""

from __future__ import annotations

import os

from ..mock.command import main, run
from ..trace import Tracer
from .parser import Parser


def mock(cli: Parser) -> int:
    args, rest = cli.parse_tracing()
    if not args.tracer:
        return main(rest)
    from ..recording.observer import HttpObserver, StdioObserver  # Importing this late keeps the start quick.

    tracer = Tracer(f"mock[{os.getpid()}]", args.tracer)
    return run(rest, None, StdioObserver(tracer), HttpObserver(tracer))
