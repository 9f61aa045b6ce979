"""`mcpref tap`. In front of a stdio server, its stdout belongs to the protocol."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from ..errors import ConfigError
from . import output
from .parser import Args, Parser


def tap(cli: Parser) -> int:
    cli.usage = "%(prog)s URL [--port N] [--record FILE] [--trace]\n"
    cli.usage += "       %(prog)s [--record FILE] [--trace] -- COMMAND ..."
    cli.add_command()
    cli.add_argument("server", metavar="URL", nargs="?", help="the server's URL, a configured name or demo")
    cli.add_argument("--port", type=int, metavar="N", help="the loopback port to listen on (default: any free one)")
    cli.add_argument("-c", "--config", metavar="FILE", help="the config file that has the name")
    cli.add_examples(
        "https://example.com/mcp --record talk.jsonl        (prints the URL to give to the client)",
        "--record /tmp/notes.jsonl -- python server.py      (as the command in the host's config)",
    )
    args = cli.parse(append_record=True)  # Hosts restart their servers, and run several at once.
    if bool(args.server) == bool(args.command) or not args.tracer:
        cli.error("tap needs --record FILE or --trace, and either a URL or '-- COMMAND ...'")
    if args.command and args.port is not None:
        cli.error("--port goes with a URL, since a command is tapped on its stdin and stdout")
    return _tap_command(args) if args.command else _tap_url(args)


def _tap_command(args: Args) -> int:
    from ..recording.tap import tap

    code = tap(args.command, args.tracer)
    if code < 0:  # The host is to see the same death.
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    # Windows reports a crash with a code such as 0xC0000005, which Python can exit with only as a signed number.
    return code - 2**32 if code >= 2**31 else code


def _tap_url(args: Args) -> int:
    from ..recording.http_tap import HttpTap
    from ..transports.target import ServerTarget
    from . import servers

    if args.server == "demo":
        args.transport = "streamable_http"
    server = servers.one(args)
    if not isinstance(server.target, str):
        raise ConfigError(f"{server.label} is a stdio server; put 'mcpref tap --record FILE --' before its command")
    target = ServerTarget(server.target)
    # Ctrl-C and SIGTERM are how a tap is meant to end.
    with HttpTap(target, args.tracer, args.port or 0) as proxy, suppress(KeyboardInterrupt, SystemExit):
        if args.format == "json":
            output.say_json({"url": proxy.url}, indent=None)
        else:
            output.say(proxy.url)
        if server.options.get("headers") or proxy.pool.auth:
            output.warn("the tap adds no header and no login, so the client has to send those of this server itself")
        proxy.serve_forever()
    return 0
