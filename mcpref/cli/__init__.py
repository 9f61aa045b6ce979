"""The command line: the table of verbs, and how a run ends.

- A verb is one function. It is given a `Parser`, declares its arguments, parses, works, and returns the exit code.
- Only the chosen verb's module is imported, so that start-up stays quick.
- Results go to stdout and all else to stderr. A failure is one message, never a traceback.
- However a run ends, by Ctrl-C and SIGTERM too, it unwinds: requests are cancelled and children are stopped.
"""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from types import FrameType

from ..errors import ConfigError, Error, InvalidArguments, NotFound
from ..system.process import kill_all
from ..version import __version__
from . import output
from .parser import Parser, split_verb, suggestion

# verb: (module, function, summary)
VERBS = {
    "info": ("listing", "info", "show a server's name, revision and capabilities"),
    "tools": ("listing", "tools", "list tools"),
    "resources": ("listing", "resources", "list resources and resource templates"),
    "prompts": ("listing", "prompts", "list prompts"),
    "call": ("calling", "call", "call a tool"),
    "task": ("calling", "task", "wait for a detached call, or cancel it"),
    "read": ("calling", "read", "read a resource"),
    "prompt": ("calling", "prompt", "get a prompt"),
    "send": ("calling", "send", "send any request and print the raw reply"),
    "ping": ("hub", "ping", "see which servers answer, and how fast"),
    "status": ("hub", "status", "show the state of each server"),
    "watch": ("hub", "watch", "follow changes to a resource"),
    "check": ("check", "check", "check a server against the specification"),
    "snapshot": ("snapshots", "snapshot", "write down all that a server offers"),
    "diff": ("snapshots", "diff", "show what has changed since a snapshot"),
    "login": ("login", "login", "sign in to a server with OAuth"),
    "logout": ("login", "logout", "forget a stored login"),
    "tour": ("tour", "tour", "learn the protocol from live lessons"),
    "explain": ("explain", "explain", "explain a recording, message by message"),
    "tap": ("tap", "tap", "record what any host says to a server"),
    "mock": ("mock", "mock", "run a mock server"),
}

_USAGE = """\
usage: mcpref VERB [SERVER] [ARGS] [OPTIONS] [-- COMMAND ...]

A client, checker and tutor for the Model Context Protocol.

verbs:
{verbs}

SERVER is a URL, a name from the config file, or demo (the built-in mock).
'-- COMMAND ...' starts a stdio server in its place.

examples:
  mcpref tour
  mcpref call demo echo text=hello --trace
  mcpref tools -- python server.py
  mcpref check https://example.com/mcp

'mcpref VERB --help' lists a verb's options; 'mcpref -V' prints the version."""

_USERS_MISTAKES = (ConfigError, InvalidArguments, NotFound)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit code."""
    output.prepare_streams()
    try:
        with _signals_unwind():
            try:
                return _dispatch(list(sys.argv[1:] if argv is None else argv))
            finally:
                sys.stdout.flush()  # here a full disk can still be reported
    except SystemExit as stop:  # argparse after --help, or a signal
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt as interrupt:  # A verb may have added advice to it.
        if output.is_screen(sys.stderr):
            output.note()  # the terminal has echoed ^C
        return _fail("; ".join(["interrupted", *interrupt.args]), 130)
    except BrokenPipeError:  # as in `| head`: the reader has all that it wants
        output.abandon(sys.stdout)
        return 141
    except Error as error:
        return _fail(str(error), 2 if isinstance(error, _USERS_MISTAKES) else 1)
    except OSError as error:
        output.abandon(sys.stdout)
        return _fail(str(error), 1)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _fail(f"internal error: {error!r} (set PYTHONDEVMODE=1 to see where)", 1)


def _dispatch(words: list[str]) -> int:
    verb, rest = split_verb(words, [*VERBS, "help"])
    if verb == "help":
        verb, rest = (rest[0] if rest else None), ["--help"]
    if verb is None:
        if "--version" in rest or "-V" in rest:
            output.say(f"mcpref {__version__}")
            return 0
        asked = "--help" in rest or "-h" in rest
        verbs = "\n".join(f"  {name:<11}{summary}" for name, (_, _, summary) in VERBS.items())
        (output.say if asked else output.note)(_USAGE.format(verbs=verbs))
        return 0 if asked else 2
    if verb not in VERBS:
        raise ConfigError(f"unknown verb {verb!r}{suggestion(verb, VERBS) or '; see mcpref --help'}")
    module, function, summary = VERBS[verb]
    parser = Parser(verb, summary, rest)
    with parser.cleanup:
        return int(getattr(import_module(f".{module}", __name__), function)(parser))


@contextmanager
def _signals_unwind() -> Iterator[None]:
    """Turn the signals that end a program into exceptions. Servers lead their own process groups, and would outlive us.

    The first signal lets them exit politely. Another one may cut that short at any point, so it kills them first.
    """
    received: list[int] = []

    def unwind(number: int, frame: FrameType | None) -> None:
        if received:
            kill_all()
        received.append(number)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    defaults = {"SIGINT": signal.default_int_handler, "SIGTERM": signal.SIG_DFL, "SIGHUP": signal.SIG_DFL}
    with ExitStack() as restore:
        with suppress(ValueError):  # Only the main thread may handle signals.
            for name, default in defaults.items():
                number = getattr(signal, name, None)
                if number is not None and signal.getsignal(number) is default:  # The choice of `nohup` stands.
                    restore.callback(signal.signal, number, signal.signal(number, unwind))
        try:
            yield
        finally:
            if received:
                kill_all()  # From here on, a signal ends us without any cleanup.


def _fail(message: str, code: int) -> int:
    output.complain(message)
    return code
