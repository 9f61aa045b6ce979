"""The options that all subcommands share, and the shape of a command line.

- Everything after the first ``--`` is a server's command, and is never parsed.
- Options may stand anywhere before that, even before the subcommand. They are never abbreviated, so that a new option
  cannot break an old script.
- A mistake is a `ConfigError`. Its message does not repeat a header or a variable, which may be secret.
"""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Literal, NoReturn

from ..errors import ConfigError
from ..wire.revisions import LOG_LEVELS, REVISIONS
from . import output, report_file

TRANSPORTS = ("auto", "stdio", "streamable_http", "sse")
_REPORTS = ("check", "snapshot", "diff", "explain", "tour")  # These subcommands take -o FILE.
_TAKE_A_VALUE = "-c --config -H --header --env --timeout --transport --revision --log-level".split()
_TAKE_A_VALUE += "--format -o --output --record --call --only --skip --allow --save --with".split()
_ID_WITH_A_DASH = re.compile(r"-[\w-]{15,}={0,2}")  # No option has so long a name.


class Args(argparse.Namespace):
    """A parsed command line: the attributes below, and the subcommand's own."""

    server: str | None = None  # SERVER as typed
    command: list[str]  # what follows "--"
    config: str | None = None
    headers: dict[str, str]
    env: dict[str, str]
    timeout: float | None = None
    transport: str | None = None
    revision: str | None = None
    log_level: str | None = None
    format: str
    output: str | None = None
    trace: bool
    record: str | None
    tracer: Callable[[dict[str, Any]], None] | None  # --trace and --record together, ready for ``trace=``
    recorder: Callable[[dict[str, Any]], None] | None = None  # --record alone
    shell: Any = None  # On a line of the shell, its SharedConnection.
    cleanup: ExitStack  # unwound when the subcommand ends


class Parser(argparse.ArgumentParser):
    """One subcommand's parser. A subcommand calls `add_server`, then adds arguments of its own, then calls `parse`."""

    def __init__(self, subcommand: str, summary: str, words: Sequence[str]) -> None:
        super().__init__(
            prog=f"mcpref {subcommand}",
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.subcommand, self.words = subcommand, list(words)
        self.cleanup = ExitStack()
        self._own, self._command = _cut(self.words)
        self._takes_command = False
        self._outputs = self.add_argument_group("output")

    def add_server(
        self,
        need: Literal["one", "any"],
        *,
        revisions: Sequence[str] = REVISIONS,
        timeout: float = 30,
        metavar: str = "SERVER",
        also: str = "",
    ) -> None:
        """Declare SERVER and how to reach it. With "any" it may be left out, and then means every configured one.

        `timeout` is what the subcommand waits for an answer by default, for the help to say. `metavar` and `also` are
        for a subcommand that takes something else in the same place.
        """
        self.add_command()
        if not self._command:
            which = f"{also}a URL, a configured name or demo; or end the line with '-- COMMAND ...'"
            if need == "any":
                self.add_argument("server", metavar=metavar, nargs="?", help=f"{which} (default: all configured)")
            else:
                self.add_argument("server", metavar=metavar, help=which)
        self._add_reaching(revisions, timeout)
        if self.subcommand != "check":  # Its checks choose the levels that they need.
            self.add_log_level()

    def add_log_level(self) -> None:
        meaning = f"show the server's log messages from this level up: {', '.join(LOG_LEVELS)}"
        self._outputs.add_argument("--log-level", choices=LOG_LEVELS, metavar="LEVEL", help=meaning)

    def add_url(self, *, connects: bool) -> None:
        """Declare SERVER for a subcommand that is only for HTTP. Unless it `connects`, it needs only the config."""
        self.add_argument("server", metavar="SERVER", help="a URL or a configured name")
        self._add_reaching(REVISIONS if connects else ())

    def _add_reaching(self, revisions: Sequence[str], timeout: float = 30) -> None:
        add = self.add_argument_group("reaching the server").add_argument
        add("-c", "--config", metavar="FILE", help="the config file (default: $MCP_CONFIG_PATH, or mcp.json here)")
        if not revisions:
            return
        add("-H", "--header", dest="headers", action="append", metavar="'NAME: VALUE'", help="add an HTTP header")
        if self._takes_command:
            add("--env", action="append", metavar="NAME[=VALUE]", help="set a variable for a command, or pass ours on")
        add(
            "--timeout", type=seconds, metavar="SECONDS", help=f"wait for the start (60), and each answer ({timeout:g})"
        )
        names = "auto, stdio, streamable_http (or http), sse"
        add("--transport", type=_transport, choices=TRANSPORTS, metavar="NAME", help=f"one of {names}")
        add("--revision", choices=revisions, metavar="DATE", help=f"one of {', '.join(revisions)}")

    def add_command(self) -> None:
        """Accept ``-- COMMAND ...``."""
        self._takes_command = True

    def add_id(self, help: str) -> None:
        """Declare ID, which a server made up. One random id in 64 starts with "-", and must not pass for an option."""
        mark = "\0"  # No command line can contain it.
        self._own = [mark + word if _ID_WITH_A_DASH.fullmatch(word) else word for word in self._own]
        self.add_argument("id", metavar="ID", type=lambda word: word.removeprefix(mark), help=help)

    def add_examples(self, *examples: str) -> None:
        """End the help with command lines, each given from after the subcommand."""
        self.epilog = "examples:\n" + "\n".join(f"  {self.prog} {example}".rstrip() for example in examples)

    def parse(self, *, formats: Sequence[str] = ("text", "json"), append_record: bool = False) -> Args:
        """Add the output options and parse. The first of `formats` is the default."""
        self._action_groups.sort(key=lambda group: group is self._outputs)  # The help shows them last.
        add = self._outputs.add_argument
        add("--format", choices=formats, default=formats[0], help=f"default: {formats[0]}")
        if "json" in formats:
            add("--json", dest="format", action="store_const", const="json", help="the same as --format json")
        if self.subcommand in _REPORTS:
            add("-o", "--output", type=_file_or_stdout, metavar="FILE", help="write the report to this file")
        _add_tracing(add)
        if self._command is not None and not self._takes_command:
            self.error("this subcommand takes no '-- COMMAND'")
        if self._command == []:
            self.error("'--' must be followed by the server's command")

        self.usage = self.usage or self._usage()
        args = Args()
        _, extra = self.parse_known_intermixed_args(self._own, args)
        if extra:
            self.error(self._unexpected(extra))
        given = vars(args)
        args.headers = dict(map(_header, given.get("headers") or ()))
        args.env = dict(map(_variable, given.get("env") or ()))
        args.command, args.cleanup = self._command or [], self.cleanup
        if args.record:
            others = self._named(args, "record", "FILE") + _replayed(args.command)
            report_file.refuse_overwriting(args.record, others, "recording")
        if args.output is not None:
            # A server's script is among the words of its command.
            others = self._named(args, "output", "FILE", "OLD", "NEW") + args.command
            report_file.refuse_overwriting(args.output, others)
            self.cleanup.enter_context(report_file.as_stdout(args.output))
        args.tracer = _tracer(args, append_record)
        self.cleanup.enter_context(output.showing_warnings())
        return args

    def parse_tracing(self) -> tuple[Args, list[str]]:
        """For a subcommand with a parser of its own: take only --trace and --record, and return the rest."""
        parser = argparse.ArgumentParser(self.prog, add_help=False, allow_abbrev=False, exit_on_error=False)
        _add_tracing(parser.add_argument)
        try:
            args, rest = parser.parse_known_args(self.words, Args())
        except argparse.ArgumentError as error:
            self.error(str(error))
        if args.record:
            report_file.refuse_overwriting(args.record, _replayed(rest), "recording")
        args.cleanup = self.cleanup
        args.tracer = _tracer(args, append=True)
        return args, rest

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see '{self.prog} --help')")

    def _named(self, args: Args, apart_from: str, *metavars: str) -> list[str]:
        """The values of the arguments with these metavars."""
        actions = [each for each in self._actions if each.metavar in metavars and each.dest != apart_from]
        words = [getattr(args, action.dest) for action in actions]
        return [word for word in words if isinstance(word, str)]

    def _usage(self) -> str:
        """The shapes of the line. argparse's own would bury them in options, and knows nothing of ``--``."""
        shapes = {"?": "[{}]", "*": "[{} ...]"}
        words = [shapes.get(str(a.nargs), "{}").format(a.metavar) for a in self._get_positional_actions()]
        lines = [[*words, "[OPTIONS]"]] if not self._command else []
        if self._takes_command:
            lines.append([*(word for word in words if "SERVER" not in word), "[OPTIONS] -- COMMAND ..."])
        return "\n       ".join(" ".join([self.prog, *line]) for line in lines)

    def _unexpected(self, words: list[str]) -> str:
        hint = "; a server's command goes after '--'" if self._takes_command else ""
        for word in words:
            if word.startswith("-"):
                option = word.partition("=")[0] if word.startswith("--") else word[:2]  # the rest may be a secret
                if any(action.metavar == "ARGUMENT" for action in self._actions):
                    hint = "; an argument is written key=value"
                return f"unknown option {option}{suggestion(option, self._option_string_actions) or hint}"
        return "too many arguments" + ("; name a SERVER or give a command, not both" if self._command else hint)


def split_subcommand(words: list[str], known: Collection[str]) -> tuple[str | None, list[str]]:
    """The subcommand, and the other words in their order.

    Only a subcommand's parser knows all of its options. So a word that follows an option is passed over as a value,
    unless it is `known`. `_TAKE_A_VALUE` has the shared options, and those whose value may well be such a name.
    """
    unknown = []
    for index, (before, word) in enumerate(zip(["", *words], _cut(words)[0])):
        if word.startswith("-") or before in _TAKE_A_VALUE:
            continue
        if word in known:
            return word, words[:index] + words[index + 1 :]
        unknown.append(word)
        if not before.startswith("-"):
            break
    return (unknown[0] if unknown else None), words


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause that names the nearest of `known`, to end a message with; empty if none is near."""
    from difflib import get_close_matches

    folded = {name.lower(): name for name in known}
    near = get_close_matches(word.lower(), folded, n=1, cutoff=0.7)
    return f"; did you mean {folded[near[0]]!r}?" if near else ""


def seconds(text: str) -> float:
    """An argparse type: a positive, finite time."""
    try:
        if 0 < float(text) <= 1e6:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected seconds, above 0 and up to 1000000, not {text!r}")


def _transport(name: str) -> str:
    return "streamable_http" if name == "http" else name


def _file_or_stdout(path: str) -> str | None:
    return None if path == "-" else path


def _add_tracing(add: Callable[..., object]) -> None:
    add("--trace", action="store_true", help="show every message on stderr")
    add("--record", metavar="FILE", help="save the trace, for 'mcpref explain'")


def _replayed(words: list[str]) -> list[str]:
    """The recordings that a mock's command line replays."""
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [part for before, part in zip(parts, parts[1:]) if before == "--replay"]


def _cut(words: list[str]) -> tuple[list[str], list[str] | None]:
    if "--" not in words:
        return words, None
    return words[: words.index("--")], words[words.index("--") + 1 :]


def _header(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+):([^\r\n]*)", text.strip(), re.ASCII)
    if not match:
        raise ConfigError("-H takes 'Name: value', on one line and in quotes")
    return match[1], match[2].strip()


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not (equals or name in os.environ):
        raise ConfigError("--env takes NAME=VALUE, or the NAME of a variable that is set")
    return name, value if equals else os.environ[name]


def _tracer(args: Args, append: bool) -> Callable[[dict[str, Any]], None] | None:
    sinks: list[Callable[[dict[str, Any]], None]] = []
    if args.record == "-":
        raise ConfigError("--record takes a file; --trace shows the same on stderr")
    if args.record is not None:
        from ..recording.format import Recorder

        args.recorder = args.cleanup.enter_context(Recorder(args.record, append=append))
        sinks.append(args.recorder)
    if args.trace:  # last, so that a closed stderr does not cost the recording
        sinks.append(output.trace_printer())

    def to_all(record: dict[str, Any]) -> None:
        for sink in sinks:
            sink(record)

    return to_all if sinks else None
