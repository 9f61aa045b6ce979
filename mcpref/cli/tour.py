"""`mcpref tour`: the lessons on a terminal."""

from __future__ import annotations

import re
import sys
import textwrap
from itertools import zip_longest

from .. import layout
from ..teach.explain import Step, mermaid
from ..teach.explain import explain as steps_of
from ..wire import revisions
from . import output
from .output import Paint
from .parser import Parser, suggestion
from .steps import step_lines

_FORMATS = ("text", "json", "mermaid")
_RECURRING = (revisions.PROTOCOL_VERSION, revisions.CLIENT_INFO, revisions.CLIENT_CAPABILITIES, revisions.SERVER_INFO)
_TELLING_HEADERS = r"(?i)mcp-|content-type|accept$"
_SIDE_BY_SIDE = 120  # columns that a terminal needs for it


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
    columns = [
        [[Paint(f"== {title} ==", "bold")], *(step_lines(step, each) for step in steps)] for title, steps in scenes
    ]
    for first in range(0, len(columns), abreast):
        output.say()
        for cells in zip_longest(*columns[first : first + abreast], fillvalue=()):
            for left, *right in zip_longest(*cells, fillvalue=Paint("", "")):
                gap = " " * (each + 3 - output.width(left.text)) if right and right[0].text else ""
                output.say(left, gap, *right)
