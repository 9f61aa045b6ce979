"""`mcpref explain`: a recording, message by message."""

from __future__ import annotations

import atexit
import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..recording import format as recording
from ..teach.diagram import mermaid
from ..teach.findings import Judge, tally
from ..teach.page import page
from ..teach.selection import Selection, Test, is_problem, mentions
from ..teach.step import Step
from . import output
from .narration import Narrator
from .output import Paint
from .parser import Args, Parser

_FORMATS = ("text", "json", "mermaid", "html")


def explain(cli: Parser) -> int:
    cli.add_argument("file", metavar="FILE", help="a recording made with --record, or - for stdin")
    cli.add_argument("--oneline", action="store_true", help="give each step one line")
    cli.add_argument("-f", "--follow", action="store_true", help="go on as the recording grows, until Ctrl-C")
    cli.add_argument("--no-findings", action="store_true", help="only explain, which is faster")
    add = cli.add_argument_group("showing only some requests, each with its reply").add_argument
    add("--match", metavar="TEXT", action="append", default=[], help="those with this method, or any other text")
    add("--server", metavar="NAME", help="those of this server")
    add("--connection", metavar="NUMBER", type=int, help="those of this connection")
    add("--problems", action="store_true", help="those that failed, got no reply or broke a rule")
    cli.add_examples(
        "session.jsonl",
        "session.jsonl --problems",
        "session.jsonl --follow --oneline --match tools/call",
        "session.jsonl --format html -o session.html",
    )
    args = cli.parse(formats=_FORMATS)
    if args.format != "text" and (args.oneline or args.follow):
        cli.error(f"--{'follow' if args.follow else 'oneline'} works only with --format text")
    if args.follow and args.output:
        cli.error("--follow has no end, so it takes no -o; redirect its output instead")
    args.cleanup.enter_context(_without_garbage_searches(is_endless=args.follow))
    if args.follow:
        _follow(args)
        return 0
    view = _View(args)
    view.show(recording.read(args.file), is_over=True)
    view.finish()
    return 0


@contextmanager
def _without_garbage_searches(*, is_endless: bool) -> Iterator[None]:
    """All that is read is needed to the end. Searching it for garbage as usual would nearly double the time."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000 if is_endless else 0, 500)
    try:
        yield
    finally:
        gc.freeze()  # With the next line this makes all objects old, so that no search of them is due at once.
        gc.unfreeze()
        gc.set_threshold(*usual)
        atexit.register(gc.freeze)  # The end of the process frees them faster than Python would.


def _follow(args: Args) -> None:
    if args.file != "-" and not os.path.exists(args.file):
        output.note(f"Waiting for {args.file} to appear.")
    view = None
    with suppress(KeyboardInterrupt):
        for growth in recording.follow(args.file):
            if view:
                view.finish()
                output.note(f"{args.file} was replaced, so this starts again.")
            view = _View(args)
            for records in growth:
                view.show(records, is_over=False)
    if view:
        view.finish()


class _View:
    """Shows one recording in the format, and through the filters, that were asked for."""

    def __init__(self, args: Args) -> None:
        self._args, self._judge = args, Judge()
        self._narrator = Narrator(self._judge.steps, oneline=args.oneline)
        self._is_over, self._shown = False, 0
        tests: list[Test] = [mentions(text) for text in args.match]
        if args.server is not None:
            tests.append(lambda step: step.server == args.server)
        if args.connection is not None:
            tests.append(lambda step: step.connection == args.connection)
        if args.problems:
            tests.append(lambda step: is_problem(step, is_over=self._is_over))
        self._selection = Selection(tests)

    def show(self, records: list[dict[str, Any]], *, is_over: bool) -> None:
        """Show what these records add. Only text can be shown before the recording `is_over`."""
        self._is_over, steps = is_over, self._judge.steps
        if self._args.tracer:
            _trace(records, self._args.tracer)
        known = len(steps)
        new = self._judge.add(records)
        found = [] if self._args.no_findings else self._judge.judge(is_over=is_over)
        late = [(step, remark) for step, remark in found if step.number <= known]
        for step, remark in late:
            if self._selection.has_passed(step):
                self._narrator.add_finding(step, remark)
        shown = self._selection.take(new, steps[:known] if is_over else [step for step, _ in late])
        self._shown += len(shown)
        if self._args.format == "text":
            self._narrator.tell(shown, is_over=is_over)
        elif self._args.format == "json":
            _say_json(shown)
        elif self._args.format == "mermaid":
            output.say(mermaid(shown))
        else:
            name = "stdin" if self._args.file == "-" else os.path.basename(self._args.file)
            for piece in page(shown, steps, name, self._tally()):
                output.say_content(piece)

    def finish(self) -> None:
        if not self._is_over:
            self.show([], is_over=True)
        steps = self._judge.steps
        if not steps:
            return output.note("The recording is empty.")
        if not self._shown:
            servers = ", ".join(dict.fromkeys(step.server for step in steps))
            output.note("No step matches." + ("" if self._args.server is None else f" The servers are: {servers}"))
        if self._args.format == "text":
            output.say(Paint(self._tally(), "bold"))

    def _tally(self) -> str:
        return "Nothing was checked." if self._args.no_findings else tally(self._judge.steps, self._args.file)


def _trace(records: list[dict[str, Any]], tracer: Callable[[dict[str, Any]], None]) -> None:
    for record in records:
        with suppress(LookupError, TypeError, AttributeError):  # It is a kind of record that the printer does not know.
            tracer(record)


def _say_json(steps: Sequence[Step]) -> None:
    """A list with one step on each line, printed in pieces so that it is never all in memory."""
    output.say("[")
    for first in range(0, len(steps), 500):
        lines = [recording.as_line(step.as_json()) for step in steps[first : first + 500]]
        output.say_content(",\n".join(lines) + "," * (first + 500 < len(steps)))
    output.say("]")
