"""The table of subcommands, how one is run, and how its failure is reported. The command line and the shell share it.

- A subcommand is one function. It is given a `Parser`, declares its arguments, parses and works. It returns the
  exit code.
- Only the chosen one's module is imported, so that start-up stays quick.
- A failure is one message, never a traceback.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import NamedTuple

from ..errors import ConfigError, Error, InvalidArguments, NotFound
from . import output
from .parser import Parser

READER_LEFT = 141  # The exit code that SIGPIPE would give.
_USERS_MISTAKES = (ConfigError, InvalidArguments, NotFound)


class Subcommand(NamedTuple):
    module: str
    function: str
    summary: str


SUBCOMMANDS = {
    "info": Subcommand("listing", "info", "show a server's name, revision and capabilities"),
    "tools": Subcommand("listing", "tools", "list tools"),
    "resources": Subcommand("listing", "resources", "list resources and resource templates"),
    "prompts": Subcommand("listing", "prompts", "list prompts"),
    "skills": Subcommand("skills", "skills", "list skills, or show, read or save one"),
    "call": Subcommand("calling", "call", "call a tool"),
    "task": Subcommand("calling", "task", "wait for a detached call, or cancel it"),
    "read": Subcommand("calling", "read", "read a resource"),
    "prompt": Subcommand("calling", "prompt", "get a prompt"),
    "send": Subcommand("calling", "send", "send any request and print the raw reply"),
    "shell": Subcommand("shell", "shell", "keep one connection, for a prompt or a script"),
    "ping": Subcommand("hub", "ping", "see which servers answer, and how fast"),
    "status": Subcommand("hub", "status", "show the state of each server"),
    "watch": Subcommand("hub", "watch", "follow changes to a resource"),
    "check": Subcommand("check", "check", "check a server against the specification"),
    "snapshot": Subcommand("snapshots", "snapshot", "write down all that a server offers"),
    "diff": Subcommand("snapshots", "diff", "show what has changed since a snapshot"),
    "login": Subcommand("login", "login", "sign in to a server with OAuth"),
    "logout": Subcommand("login", "logout", "forget a stored login"),
    "tour": Subcommand("tour", "tour", "learn the protocol from live lessons"),
    "explain": Subcommand("explain", "explain", "explain a recording, message by message"),
    "tap": Subcommand("tap", "tap", "record what any host says to a server"),
    "mock": Subcommand("mock", "mock", "run a mock server"),
    "vendor": Subcommand("vendor", "vendor", "copy mcpref, or parts of it, into your project"),
}


def run(parser: Parser) -> int:
    module, function, _ = SUBCOMMANDS[parser.subcommand]
    with parser.cleanup:
        return int(getattr(import_module(f".{module}", __package__), function)(parser))


def report(error: BaseException) -> int:
    """Say what has ended a subcommand, and return the exit code for that."""
    if isinstance(error, KeyboardInterrupt):
        if output.is_screen(sys.stderr):
            output.note()  # The terminal has echoed ^C.
        return _fail("; ".join(["interrupted", *error.args]), 130)  # A subcommand may have added advice.
    if output.is_broken_pipe(error):  # As in `| head`, the reader has all that it wants.
        output.abandon(sys.stdout)
        return READER_LEFT
    if isinstance(error, Error):
        return _fail(str(error), 2 if isinstance(error, _USERS_MISTAKES) else 1)
    if isinstance(error, OSError):
        output.abandon(sys.stdout)
        return _fail(str(error), 1)
    if sys.flags.dev_mode:
        raise error
    return _fail(f"internal error: {error!r} (set PYTHONDEVMODE=1 to see where)", 1)


def _fail(message: str, code: int) -> int:
    output.complain(message)
    return code
