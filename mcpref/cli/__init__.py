"""The command line: choosing the subcommand, and how a run ends.

- Results go to stdout and all else to stderr.
- However a run ends, by Ctrl-C and SIGTERM too, it unwinds: requests are cancelled and children are stopped.
"""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

from ..errors import ConfigError
from ..system.process import kill_all
from ..version import __version__
from . import output, subcommands
from .parser import Parser, split_subcommand, suggestion
from .signals import signals_unwrapped, signals_wake_main_thread
from .subcommands import SUBCOMMANDS

_USAGE = """\
usage: mcpref SUBCOMMAND [SERVER] [ARGS] [OPTIONS] [-- COMMAND ...]

A client, checker and tutor for the Model Context Protocol.

subcommands:
{table}

SERVER is a URL, a name from the config file, or demo (the built-in mock).
'-- COMMAND ...' starts a stdio server in its place.

examples:
  mcpref tour
  mcpref call demo echo text=hello --trace
  mcpref shell demo
  mcpref tools -- python server.py
  mcpref check https://example.com/mcp

'mcpref SUBCOMMAND --help' lists its options; 'mcpref -V' prints the version."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit code."""
    output.prepare_streams()
    try:
        with _signals_unwind(), signals_wake_main_thread(), signals_unwrapped():
            try:
                return _dispatch(list(sys.argv[1:] if argv is None else argv))
            finally:
                sys.stdout.flush()  # here a full disk can still be reported
    except SystemExit as stop:  # argparse after --help, or a signal
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except (KeyboardInterrupt, Exception) as error:
        return subcommands.report(error)


def _dispatch(words: list[str]) -> int:
    subcommand, rest = split_subcommand(words, [*SUBCOMMANDS, "help"])
    if subcommand == "help":
        subcommand, rest = (rest[0] if rest else None), ["--help"]
    if subcommand is None:
        if "--version" in rest or "-V" in rest:
            output.say(f"mcpref {__version__}")
            return 0
        asked = "--help" in rest or "-h" in rest
        table = "\n".join(f"  {name:<11}{summary}" for name, (_, _, summary) in SUBCOMMANDS.items())
        (output.say if asked else output.note)(_USAGE.format(table=table))
        return 0 if asked else 2
    if subcommand not in SUBCOMMANDS:
        hint = suggestion(subcommand, SUBCOMMANDS) or "; see mcpref --help"
        raise ConfigError(f"unknown subcommand {subcommand!r}{hint}")
    return subcommands.run(Parser(subcommand, SUBCOMMANDS[subcommand].summary, rest))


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
    defaults["SIGBREAK"] = signal.SIG_DFL  # Ctrl-Break, which is how one program asks another to end on Windows.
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
