"""`mcpref shell`: many subcommands over one connection, typed at a prompt or piped in as a script.

- A line is a command line without ``mcpref`` and SERVER. It runs the very function that the command line runs.
- At a prompt, an error or Ctrl-C ends only the line. A script stops at its first failure, with that line's exit code,
  since the later lines may count on it.
- A script's stdin is the script, so nothing else reads from it.
"""

from __future__ import annotations

import io
import itertools
import shlex
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from ..errors import ConfigError
from ..wire.revisions import LOG_LEVELS
from . import output, subcommands
from .completion import completions
from .line_editor import LineEditor
from .output import Paint
from .parser import Args, Parser, seconds, split_subcommand, suggestion
from .shared_connection import SharedConnection
from .signals import signal_behind

_SUBCOMMANDS = "info tools resources prompts skills call task read prompt send ping watch snapshot diff".split()
_OWN_COMMANDS = {
    "unwatch": ("[URI]", "stop following a resource, or all of them"),
    "trace": ("on|off", "show every message on stderr, or stop that"),
    "log-level": ("LEVEL", "show the server's log messages from this level up"),
    "help": ("[SUBCOMMAND]", "show this list, or a subcommand's arguments"),
    "exit": ("", f"leave, as quit and {output.EOF_KEY} do"),
}
_NAMES = [*_SUBCOMMANDS, *_OWN_COMMANDS, "quit"]
_CHOICES = {"trace": ("on", "off"), "log-level": LOG_LEVELS, "help": _SUBCOMMANDS}
_LONGEST_LINE = 100_000  # Characters. The time that `shlex` takes grows with the square of a word's length.


def shell(cli: Parser) -> int:
    cli.add_server("one")
    cli.add_argument("--history", metavar="FILE", help="keep the typed lines in this file (default: only in memory)")
    cli.add_examples("demo", "docs --json < script.txt", "-- python server.py")
    args = cli.parse()
    if isinstance(sys.stdin, io.TextIOWrapper):
        # A byte that is not text then spoils only the argument that has it.
        sys.stdin.reconfigure(encoding=None if sys.stdin.isatty() else "utf-8-sig", errors="surrogateescape")
    if not sys.stdin.isatty():
        return _run_script(SharedConnection(args))

    editor = args.cleanup.enter_context(LineEditor(args.history))  # A bad file is reported before a server starts.
    shared = SharedConnection(args)
    client = shared.client
    server = output.one_line(f"{client.server.name} {client.server.version}")
    output.note(f"Connected to {server}: {client.protocol_version} over {client.transport}.")
    output.note(Paint(f"Type help. Ctrl-C cancels a call, {output.EOF_KEY} leaves.", "dim"))
    _run_interactively(shared, editor)
    return 0


def _run_interactively(shared: SharedConnection, editor: LineEditor) -> None:
    prompt = output.shorten(output.one_line(shared.client.name), 24) + "> "
    editor.complete_with(lambda before: _completions(shared, before))
    with _CtrlC() as ctrl_c:
        while True:
            line = None
            try:
                try:
                    ctrl_c.is_armed = True
                    line = editor.read(prompt)
                    _run_line(shared, line)
                finally:
                    ctrl_c.is_armed = False
            except EOFError:
                return
            except (KeyboardInterrupt, Exception) as error:
                ctrl_c.is_armed = False  # The interruption may have come just before the `finally` did this.
                interruption = signal_behind(error)
                if isinstance(interruption, SystemExit):
                    raise interruption from None
                if line is None and interruption:
                    output.note()  # What was being typed is dropped.
                elif line is None or output.is_broken_pipe(error):
                    raise  # The terminal or the reader of the results has gone.
                else:
                    subcommands.report(interruption or error)


class _CtrlC:
    """Handles Ctrl-C in place of `main`, which takes a second one as the order to kill the server.

    It is ignored while an earlier one is being handled, so the call is cancelled in full however often the key is
    pressed. An earlier one that Python has swallowed, as it does in a finalizer or a completion, does not count.
    """

    is_armed = False

    def __enter__(self) -> _CtrlC:
        self._previous = signal.signal(signal.SIGINT, self._interrupt)
        return self

    def __exit__(self, *exc_info: object) -> None:
        signal.signal(signal.SIGINT, self._previous)

    def _interrupt(self, number: int, frame: object) -> None:
        if self.is_armed and not signal_behind(sys.exc_info()[1]):
            raise KeyboardInterrupt


def _run_script(shared: SharedConnection) -> int:
    script, sys.stdin = sys.stdin, _TakenByTheScript()
    try:
        for number in itertools.count(1):
            try:
                code = _run_line(shared, script.readline(_LONGEST_LINE + 1) or "exit")
            except EOFError:
                break
            except Exception as error:
                code = subcommands.report(error)
            if code:
                if code != subcommands.READER_LEFT:
                    output.complain(f"the script stops at line {number}")
                return code
    finally:
        sys.stdin = script
    shared.await_counted_watches()
    return 0


class _TakenByTheScript(io.StringIO):
    """Stands in for stdin while a script runs."""

    @property
    def buffer(self) -> NoReturn:
        raise ConfigError("stdin holds the script, so no argument can come from it")


def _run_line(shared: SharedConnection, line: str) -> int:
    """Returns the line's exit code. The wish to leave is an EOFError."""
    name, words = split_subcommand(_split(line), _NAMES)
    if name is None:
        if words:
            raise ConfigError("the line has no subcommand; see 'help'")
        return 0
    if name == "help" and words and words[0] in _SUBCOMMANDS:
        name, words = words[0], ["--help"]
    if name in _SUBCOMMANDS:
        try:
            return subcommands.run(_LineParser(shared, name, words))
        except SystemExit as stop:
            if stop.code:  # This is a signal, and not argparse after --help.
                raise
            return 0

    if name in ("exit", "quit") and not words:
        raise EOFError
    if name == "help":
        rows = [(each, subcommands.SUBCOMMANDS[each].summary) for each in _SUBCOMMANDS]
        rows += [(f"{each} {arguments}", summary) for each, (arguments, summary) in _OWN_COMMANDS.items()]
        output.table((Paint(usage, "bold"), summary) for usage, summary in rows)
    elif name == "trace" and words in (["on"], ["off"]):
        shared.shows_trace = words == ["on"]
    elif name == "log-level" and len(words) == 1:
        shared.set_log_level(words[0])
    elif name == "unwatch" and len(words) <= 1:
        shared.unwatch(*words)
    elif name in _NAMES:
        raise ConfigError(f"usage: {name} {_OWN_COMMANDS.get(name, [''])[0]}")
    elif name in subcommands.SUBCOMMANDS:
        raise ConfigError(f"'{name}' is not available in the shell; run 'mcpref {name}' outside it")
    elif name == "mcpref":
        raise ConfigError("leave out 'mcpref' and the server here, as in 'call TOOL key=value'")
    else:
        raise ConfigError(f"unknown subcommand {name!r}{suggestion(name, _NAMES) or '; help lists them'}")
    return 0


def _split(line: str) -> list[str]:
    """The words, quoted as in a POSIX shell. A comment starts only where a word would, so ``a=#fff`` is a word."""
    if len(line) > _LONGEST_LINE:
        raise ConfigError(f"the line is longer than {_LONGEST_LINE} characters; give a long value as key=@file")
    if "\0" in line:
        raise ConfigError("the line has a NUL character; a script must be UTF-8 text")
    rest = io.StringIO(line)
    lexer = shlex.shlex(rest, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = []
    try:
        while not line[rest.tell() :].lstrip().startswith("#") and (word := lexer.get_token()) is not None:
            words.append(word)
    except ValueError as error:
        raise ConfigError(f"the line is unfinished: {str(error).lower()}") from None
    return words


def _completions(shared: SharedConnection, before: str) -> Sequence[str]:
    """What may follow the whole words in `before`."""
    words = _split(before)
    if not words:
        return [f"{name} " for name in _NAMES]
    if words[0] in _CHOICES:
        return [f"{choice} " for choice in _CHOICES[words[0]] if len(words) == 1]
    return completions(shared, words)


class _LineParser(Parser):
    """The parser of one line. The server is the shell's, and so are the defaults of the options."""

    def __init__(self, shared: SharedConnection, subcommand: str, words: Sequence[str]) -> None:
        super().__init__(subcommand, subcommands.SUBCOMMANDS[subcommand].summary, words)
        self.prog, self._shared = subcommand, shared

    def add_server(self, *_: Any, **__: Any) -> None:
        self.usage = None  # One that was written for the command line would name a server.
        self.add_argument("--timeout", type=seconds, metavar="SECONDS", help="wait so long for each answer")
        self.add_log_level()

    def add_examples(self, *examples: str) -> None:
        """They are for the command line, and name servers."""

    def parse(self, *, formats: Sequence[str] = ("text", "json"), append_record: bool = False) -> Args:
        shells_format_first = sorted(formats, key=lambda name: name != self._shared.args.format)
        args = super().parse(formats=shells_format_first)
        self._shared.adopt(args)
        return args
