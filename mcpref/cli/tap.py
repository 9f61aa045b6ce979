"""`mcpref tap`. In front of a stdio server, its stdout belongs to the protocol."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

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
