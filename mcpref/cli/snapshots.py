"""`mcpref snapshot` and `mcpref diff`. Both see all that a server offers, whatever its entry hides or pins."""

from __future__ import annotations

import os

from ..errors import ConfigError
from ..snapshots import Snapshot
from ..snapshots import diff as compare
from ..snapshots.report import FORMATS
from ..snapshots.snapshot import MASK
from . import output, servers
from .parser import Args, Parser


def snapshot(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_examples("docs > docs.snapshot.json", "-- python server.py")
    text = _take(cli.parse(formats=("json",))).to_json()
    if MASK in text:
        output.warn(f"the server repeats a secret, which is written as {MASK}; only a secret matches in that place")
    output.say_content(text)
    return 0


def diff(cli: Parser) -> int:
    cli.usage = f"{cli.prog} OLD NEW [OPTIONS]\n       {cli.prog} OLD [OPTIONS] -- COMMAND ..."
    cli.add_argument("old", metavar="OLD", help="a file that 'mcpref snapshot' wrote")
    cli.add_server("one", metavar="NEW", also="another such file, ")
    cli.add_examples("old.json new.json", "docs.snapshot.json docs --format markdown", "old.json -- python server.py")
    args = cli.parse(formats=FORMATS)
    old = Snapshot.load(args.old)  # This comes first, so that a mistake in it starts no server.
    found = compare(old, Snapshot.load(args.server) if args.server and _is_file(args, args.server) else _take(args))
    output.say_content(found.render(args.format))
    return 0 if found.ok else 1


def _take(args: Args) -> Snapshot:
    # The pin is not read. It may be the very file that the shell has just emptied to take this snapshot.
    return Snapshot.take(servers.one(args).without_pin().connect(args))


def _is_file(args: Args, word: str) -> bool:
    if servers.is_url(word):
        return False
    if word.lower().endswith(".json") or os.path.dirname(word):
        # A server's name may look like a path, as `io.example/docs` does.
        return os.path.exists(word) or not servers.is_name(args, word)
    if os.path.isfile(word) and servers.is_name(args, word):
        raise ConfigError(f"{word!r} is both a file and a server; write ./{word} for the file, or rename it")
    return os.path.isfile(word)
