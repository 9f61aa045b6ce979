"""The `mock` command."""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import sys
import time
from collections.abc import Sequence
from typing import Any, Callable

from . import stdio
from .handle import PAGE_SIZE, REPLIES, MockServer
from .hooks import FAULTS
from .observers import HttpObserver, StdioObserver, Unobserved
from .revisions import REVISIONS, TRANSPORTS


class _MockInThisProcess(MockServer):
    """A test's stdio mock only names a command. This one is what that command runs."""

    def report_to(self, watch: Callable[[str, Any], object] | None, observer: HttpObserver) -> None:
        self._journal.watch, self._observer = watch, observer

    def serve_stdio(self, journal_path: str | None, observer: StdioObserver) -> None:
        self._journal.move_to(journal_path)
        stdio.serve(self._new_server(), observer)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcpref mock",
        description="Run a mock MCP server. Over HTTP it listens on loopback and prints its URL as its first line.",
        epilog="--trace shows each message on stderr, and --record FILE saves them.",
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=100),  # asking the terminal slows the start
    )
    add = parser.add_argument
    add(
        "--transport",
        choices=(*TRANSPORTS, "http"),
        default="stdio",
        metavar="T",
        help="stdio (default), streamable_http (or http), sse",
    )
    add("--revision", choices=REVISIONS, metavar="R", help="serve only this one of %(choices)s")
    add("--fault", action="append", default=[], metavar="NAME", help="misbehave in this way; may be repeated")
    add("--list-faults", action="store_true", help="list the faults and exit")
    add("--reply", choices=REPLIES, default="json", help="how Streamable HTTP answers (default: json)")
    add("--page-size", type=int, default=PAGE_SIZE, metavar="N", help="items in a page (default: %(default)s)")
    add("--tasks", action="store_true", help="also offer the tools report and draft, which run as tasks")
    add("--fixtures", action="store_true", help="also offer extensions, and the official suite's tools for them")
    add("--replay", metavar="FILE", help="stand in for the server in this recording")
    add("--replay-server", metavar="NAME", help="which one, if the recording holds several")
    add("--port", type=int, default=0, help="the loopback port (default: any free one)")
    add("--oauth", action="store_true", help="require a token from the mock's own authorization server")
    add("--format", choices=("text", "json"), default="text", help="of the list of faults, or of the URL")
    add("--json", action="store_const", const="json", dest="format", help="the same as --format json")
    add("--journal", help=argparse.SUPPRESS)
    return parser


def main(argv: Sequence[str] | None = None, *, watch: Callable[[str, Any], object] | None = None) -> int:
    """Run the `mock` command with these arguments, and return its exit code.

    `watch` is called with "received" or "sent" and each message, and with "http" and each HTTP request.
    """
    return run(argv, watch, Unobserved(), Unobserved())


def run(
    argv: Sequence[str] | None,
    watch: Callable[[str, Any], object] | None,
    stdio_observer: StdioObserver,
    http_observer: HttpObserver,
) -> int:
    """`main`, with observers of the bytes."""
    parser = _parser()
    try:
        options = parser.parse_args(argv)
        if options.list_faults:
            return _list_faults(options.format)
        try:
            mock = _MockInThisProcess(
                transport="streamable_http" if options.transport == "http" else options.transport,
                revision=options.revision,
                faults=options.fault,
                reply=options.reply,
                page_size=options.page_size,
                tasks=options.tasks,
                fixtures=options.fixtures,
                port=options.port,
                oauth=options.oauth,
                replay=options.replay,
                replay_server=options.replay_server,
                record=bool(options.journal),
            )
        except ValueError as error:
            parser.error(str(error))
        mock.report_to(watch, http_observer)
        if options.transport != "stdio":
            return _serve_http(mock, options)
        mock.serve_stdio(options.journal, stdio_observer)
        return 0
    except SystemExit as leaving:  # from argparse
        return int(leaving.code or 0)
    except KeyboardInterrupt:
        return 0


def _list_faults(form: str) -> int:
    if form == "json":
        print(json.dumps([fault._asdict() for fault in FAULTS.values()], indent=2))
    else:
        width = max(map(len, FAULTS))
        print("\n".join(f"{fault.name:{width}}  {fault.description}" for fault in FAULTS.values()))
    return 0


def _serve_http(mock: MockServer, options: argparse.Namespace) -> int:
    try:
        mock.start()
    except OSError as error:
        print(f"mcpref mock: cannot listen on port {options.port}: {error.strerror}", file=sys.stderr)
        return 1
    with mock, contextlib.ExitStack() as undo:
        with contextlib.suppress(ValueError):  # only the main thread may handle signals
            undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        print(json.dumps({"url": mock.target}) if options.format == "json" else mock.target, flush=True)
        while True:
            time.sleep(0.5)  # A signal that another thread takes is handled only once this one wakes.
