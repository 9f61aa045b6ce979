"""The verbs that show the protocol: tour and explain."""

from __future__ import annotations

import json
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from ..masking import printable
from ..teach import recording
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


def explain(cli: Parser) -> int:
    cli.add_argument("file", metavar="FILE", help="a recording made with --record")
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
    for step in steps:
        head, *rest = _lines(step, room - 13)
        aside = f"  [{step.server}]" if has_many else ""
        if step.kind == "request":
            aside += f"  answered in {step.pair}" if step.pair else "  never answered"
        elif step.pair:
            aside += f"  answers {step.pair}, after {(step.time - steps[step.pair - 1].time) * 1000:.0f} ms"
        output.say(Paint(f"{step.number:4} {step.time:7.3f} ", "dim"), head, Paint(aside, "dim"))
        for line in rest + ([Paint(f"   {step.spec}", "blue")] if step.spec else []):
            output.say(" " * 13, line)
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
            elif lesson.bodies:
                step.detail = _folded(step.detail, ("icons",) if lesson.probes else _RECURRING)
            else:
                step.detail, step.sentence = None, ""
            steps_by_scene.setdefault(step.server, []).append(step)
        _compare([(f"{s.label} ({s.revision})", steps_by_scene[s.label]) for s in lesson.scenes], room)
        output.say("\n", textwrap.fill(f"In the source: {', '.join(lesson.sources)}", min(room, 100)))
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
    """Print scenes two abreast where there is room, and otherwise one after another."""
    abreast = 2 if room >= _SIDE_BY_SIDE else 1
    each = (room - 4) // 2 if abreast == 2 else room
    columns = [
        [Paint(f"== {title} ==", "bold"), *(line for step in steps for line in _lines(step, each))]
        for title, steps in scenes
    ]
    for first in range(0, len(columns), abreast):
        output.say()
        for left, *right in zip_longest(*columns[first : first + abreast], fillvalue=Paint("", "")):
            gap = " " * (each + 3 - output.width(left.text)) if right and right[0].text else ""
            output.say(left, gap, *right)


def _lines(step: Step, room: int) -> Iterator[Paint]:
    """A step's title, what was on the wire, and what it means."""
    mark = {"send": "->", "receive": "<-"}.get(step.direction or "", " !" if step.kind == "stderr" else " *")
    colour = {"->": "cyan", "<-": "green", " !": "magenta", " *": "yellow"}[mark]
    parts = [(f"{mark} {shorten(step.title, 2000)}", f"bold {colour}" if step.is_message else colour)]
    if step.is_message:
        parts += [("   " + step.sentence, ""), ("   " + _json(step.detail), "dim")] if step.sentence else []
    elif isinstance(step.detail, dict):
        parts += [(f"   {name}: {shorten(value)}", "dim") for name, value in step.detail.items()]
    for text, style in parts:
        for line in textwrap.wrap(printable(text), max(room, 30), subsequent_indent="   ", break_on_hyphens=False):
            yield Paint(line, style)


def _json(message: Any) -> str:
    try:
        text = json.dumps(shorten(message, 80), ensure_ascii=False)
        return str(shorten(text.replace('"...": "..."', "..."), 1600))
    except RecursionError:
        return "(nested too deeply to show)"


def _folded(value: Any, dull: Sequence[str]) -> Any:
    """A message with an ellipsis in place of the members that would distract."""
    if not isinstance(value, dict):
        return value
    kept = {key: _folded(item, dull) for key, item in value.items() if key not in dull}
    return kept if len(kept) == len(value) else {**kept, "...": "..."}
