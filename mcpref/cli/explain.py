"""`mcpref explain`: a recording, message by message."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress

from ..masking import printable
from ..recording import format as recording
from ..teach.explain import Step, mermaid
from ..teach.explain import explain as steps_of
from . import output
from .output import Paint
from .parser import Parser
from .steps import step_lines

_FORMATS = ("text", "json", "mermaid")


def explain(cli: Parser) -> int:
    cli.add_argument("file", metavar="FILE", help="a recording made with --record, or - for stdin")
    cli.add_examples("session.jsonl", "session.jsonl --format mermaid")
    args = cli.parse(formats=_FORMATS)
    records = recording.read(args.file)
    if args.tracer:
        for record in records:
            with suppress(LookupError, TypeError, AttributeError):  # a kind of record that the printer does not know
                args.tracer(record)
    steps = steps_of(records)
    if args.format == "json":
        output.say_json([vars(step) for step in steps])
    elif args.format == "mermaid":
        output.say(mermaid(steps))
    else:
        _narrate(steps)
    return 0


def _narrate(steps: Sequence[Step]) -> None:
    room = min(output.columns(sys.stdout), 120) if sys.stdout.isatty() else 100
    has_many = len({step.server for step in steps}) > 1
    cancelled = {step.pair: step.number for step in steps if step.kind == "notification" and step.pair}
    digits = len(str(len(steps)))
    for step in steps:
        margin = f"{f'#{step.number}':>{digits + 1}} {step.time:7.3f} "
        head, *rest = step_lines(step, room - len(margin))
        aside = f"  [{step.server}]" if has_many else ""
        if step.kind == "request":
            aside += f"  cancelled by #{cancelled[step.number]}" if step.number in cancelled else ""
            aside += (
                f"  answered by #{step.pair}" if step.pair else "" if step.number in cancelled else "  never answered"
            )
        elif step.pair:
            verb = "cancels" if step.kind == "notification" else "answers"
            aside += f"  {verb} #{step.pair}, after {(step.time - steps[step.pair - 1].time) * 1000:.0f} ms"
        rest += [Paint(f"   {step.spec}", "blue")] if step.spec else []
        below = [piece for line in rest for piece in ("\n" + " " * len(margin), line)]
        output.say(Paint(margin, "dim"), head, Paint(printable(aside).replace("\n", " "), "dim"), *below)
    if not steps:
        output.note("The recording is empty.")
