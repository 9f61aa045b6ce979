"""The verbs that show the protocol: tour and explain."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

from ..masking import printable
from ..recording import format as recording
from ..teach import layout
from ..teach.explain import Step, mermaid
from ..teach.explain import explain as steps_of
from ..trace import shorten
from ..wire import revisions
from . import output
from .output import Paint
from .parser import Parser, suggestion

_FORMATS = ("text", "json", "mermaid")
_RECURRING = (revisions.PROTOCOL_VERSION, revisions.CLIENT_INFO, revisions.CLIENT_CAPABILITIES, revisions.SERVER_INFO)
_TELLING_HEADERS = r"(?i)mcp-|content-type|accept$"
_SIDE_BY_SIDE = 120  # columns that a terminal needs for it
_MOST_LINES = 30  # of one message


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
        head, *rest = _lines(step, room - len(margin))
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


def tour(cli: Parser) -> int:
    from ..teach.tour import LESSONS, perform

    cli.add_argument("lesson", metavar="LESSON", nargs="?", help=f"{', '.join(LESSONS)}, or its number (default: all)")
    args = cli.parse(formats=_FORMATS)
    numbers = {name: str(number) for number, name in enumerate(LESSONS, 1)}
    chosen = [lesson for name, lesson in LESSONS.items() if args.lesson in (None, name, numbers[name])]
    if not chosen:
        cli.error(f"unknown lesson {args.lesson!r}{suggestion(args.lesson, LESSONS) or '; try ' + ', '.join(LESSONS)}")

    if args.format == "mermaid":
        output.say(mermaid([step for lesson in chosen for step in steps_of(perform(lesson, args.tracer))]))
        return 0
    if args.format == "json":
        told = []
        for lesson in chosen:
            steps = [vars(step) for step in steps_of(perform(lesson, args.tracer))]
            told.append({key: getattr(lesson, key) for key in ("name", "title", "text", "sources")} | {"steps": steps})
        output.say_json(told)
        return 0
    for lesson in chosen:
        if lesson is not chosen[0] and not _go_on(lesson.title):
            break
        room = output.columns(sys.stdout) if sys.stdout.isatty() else 100
        output.say(Paint(f"{numbers[lesson.name]}. {lesson.title}", "bold"), "\n")
        output.say(textwrap.fill(lesson.text, min(room, 100)))
        steps_by_scene: dict[str, list[Step]] = {}
        for step in steps_of(perform(lesson, args.tracer)):
            if step.kind == "http":
                step.detail = {name: value for name, value in step.detail.items() if re.match(_TELLING_HEADERS, name)}
            elif step.is_message and lesson.bodies:
                step.detail = layout.folded(step.detail, ("icons", *(() if lesson.probes else _RECURRING)))
            elif step.is_message:
                step.detail, step.sentence = None, ""
            steps_by_scene.setdefault(step.server, []).append(step)
        _compare([(f"{s.label} ({s.revision})", steps_by_scene[s.label]) for s in lesson.scenes], room)
        sources = ", ".join(f"mcpref/{source}" for source in lesson.sources)
        output.say("\n", "\n".join(output.wrap(f"In the source: {sources}", min(room, 100))))
        output.say("Try it: ", Paint(lesson.command, "bold"))
    return 0


def _go_on(title: str) -> bool:
    output.say()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return True
    output.note(Paint(f"Next: {title}. Enter goes on, q quits. ", "yellow"), end="")
    answer = sys.stdin.readline()
    output.note()
    return bool(answer) and not answer.strip().lower().startswith("q")


def _compare(scenes: list[tuple[str, list[Step]]], room: int) -> None:
    """Print scenes two abreast and step by step where there is room, and otherwise one after another."""
    abreast = 2 if room >= _SIDE_BY_SIDE else 1
    each = (room - 4) // 2 if abreast == 2 else min(room, 100)
    columns = [[[Paint(f"== {title} ==", "bold")], *(_lines(step, each) for step in steps)] for title, steps in scenes]
    for first in range(0, len(columns), abreast):
        output.say()
        for cells in zip_longest(*columns[first : first + abreast], fillvalue=()):
            for left, *right in zip_longest(*cells, fillvalue=Paint("", "")):
                gap = " " * (each + 3 - output.width(left.text)) if right and right[0].text else ""
                output.say(left, gap, *right)


def _lines(step: Step, room: int) -> list[Paint]:
    """A step's title, what it means, and what was on the wire."""
    mark = {"send": "->", "receive": "<-"}.get(step.direction or "", " !" if step.kind == "stderr" else " *")
    colour = {"->": "cyan", "<-": "green", " !": "magenta", " *": "yellow"}[mark]
    parts = [(f"{mark} {shorten(step.title, 2000)}", f"bold {colour}" if step.is_message else colour)]
    parts += [("   " + step.sentence, "")] if step.sentence else []
    if step.is_message and step.sentence:
        parts += [("   " + line, "dim") for line in _json(step.detail, room - 3)]
    elif isinstance(step.detail, dict):
        parts += [(f"   {name}: {shorten(value)}", "dim") for name, value in step.detail.items()]
    return [Paint(line, style) for text, style in parts for line in _fitted(printable(text), max(room, 30))]


def _fitted(text: str, room: int) -> list[str]:
    if len(text) <= room and "\n" not in text:
        return [text]
    indent = " " * min(max(3, len(text) - len(text.lstrip())), room // 2)
    return textwrap.wrap(text, room, subsequent_indent=indent, break_on_hyphens=False)


def _json(message: Any, room: int) -> list[str]:
    try:
        lines = list(islice(layout.lines(shorten(message, 80), room), _MOST_LINES + 1))
    except RecursionError:
        return ["(nested too deeply to show)"]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 :] = ["(cut short; --format json has all of it)"]
    return [shorten(line, 400) for line in lines]
