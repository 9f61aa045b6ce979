"""`mcpref tour`: the lessons on a terminal.

- On a terminal it waits after a lesson's text, and after each exchange. If a stream is redirected, it never waits.
- Scenes stand two abreast where there is room, so that the eras can be compared exchange by exchange.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from .. import layout
from ..teach.explain import Step, mermaid
from ..teach.explain import explain as steps_of
from ..teach.lessons import LESSONS
from ..teach.tour import Lesson, exchanges, perform
from . import output
from .output import Paint
from .parser import Parser, suggestion
from .steps import step_lines

_FORMATS = ("text", "json", "mermaid")
_TELLING_HEADERS = r"(?i)mcp-|content-type|accept$"
_OAUTH_HEADERS = r"(?i)authorization|www-authenticate"
_SIDE_BY_SIDE = 120  # columns that a terminal needs for it
_WIDEST = 100  # columns of one scene, or of a paragraph


def tour(cli: Parser) -> int:
    cli.add_argument("lesson", metavar="LESSON", nargs="?", help=f"{', '.join(LESSONS)}, or its number (default: all)")
    args = cli.parse(formats=_FORMATS)
    numbers = {name: str(number) for number, name in enumerate(LESSONS, 1)}
    chosen = [lesson for name, lesson in LESSONS.items() if args.lesson in (None, name, numbers[name])]
    if not chosen:
        hint = suggestion(str(args.lesson), LESSONS) or "; try " + ", ".join(LESSONS)
        cli.error(f"unknown lesson {args.lesson!r}{hint}")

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

    reader = _Reader()
    for lesson in chosen:
        if lesson is not chosen[0] and not reader.wants_lesson(lesson.title):
            break
        room = output.columns(sys.stdout) if sys.stdout.isatty() else _WIDEST
        output.say(Paint(f"{numbers[lesson.name]}. {lesson.title}", "bold"), "\n")
        _say_paragraph(lesson.text, room)
        for rows in _screens(lesson, steps_of(perform(lesson, args.tracer)), room):
            if not reader.wants_exchange():
                return 0
            for row in rows:
                output.say(*row)
        output.say()
        _say_paragraph("In the source: " + ", ".join(f"mcpref/{source}" for source in lesson.sources), room)
        output.say("Try it: ", Paint(lesson.command, "bold"))
        for paragraph in lesson.hint.splitlines():
            _say_paragraph(paragraph, room)
    return 0


class _Reader:
    """The person at the terminal, if there is one. Each method returns False if they want to quit."""

    def __init__(self) -> None:
        self._is_there = all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
        self._runs_on = False  # to the end of this lesson

    def wants_exchange(self) -> bool:
        return self._runs_on or self._ask(Paint("[Enter: next exchange, r: rest of the lesson, q: quit] ", "dim"))

    def wants_lesson(self, title: str) -> bool:
        output.say()
        goes_on = self._ask(Paint(f"Next: {title}. Enter goes on, q quits. ", "yellow"))
        if self._is_there and goes_on:
            output.say()
        return goes_on

    def _ask(self, prompt: Paint) -> bool:
        if not self._is_there:
            return True
        output.note(prompt, end="")
        line = sys.stdin.readline()
        if not line:  # Ctrl-D, which leaves the cursor after the prompt.
            output.note()
            return False
        answer = line.strip().lower()
        self._runs_on = answer.startswith("r")
        return not answer.startswith("q")


def _say_paragraph(text: str, room: int) -> None:
    for line in output.wrap(text, min(room, _WIDEST)):
        output.say(line)


def _screens(lesson: Lesson, steps: Sequence[Step], room: int) -> Iterator[list[list[output.Piece]]]:
    """The rows to print between two pauses: one exchange, of one scene or of two abreast."""
    abreast = 2 if room >= _SIDE_BY_SIDE and len(lesson.scenes) > 1 else 1
    each = (room - 4) // 2 if abreast == 2 else min(room, _WIDEST)
    columns = []
    for scene in lesson.scenes:
        groups = exchanges([_trimmed(lesson, step) for step in steps if step.server == scene.label])
        column = [[line for step in group for line in step_lines(step, each)] for group in groups]
        column[0][:0] = [Paint("", ""), Paint(f"== {scene.label} ({scene.revision}) ==", "bold")]
        columns.append(column)
    for first in range(0, len(columns), abreast):
        for cells in zip_longest(*columns[first : first + abreast], fillvalue=()):
            rows: list[list[output.Piece]] = []
            for left, *right in zip_longest(*cells, fillvalue=Paint("", "")):
                gap = " " * max(each + 3 - output.width(left.text), 1) if right and right[0].text else ""
                rows.append([left, gap, *right])
            yield rows


def _trimmed(lesson: Lesson, step: Step) -> Step:
    """The step, without what would distract from the lesson."""
    if step.kind == "http":
        telling = _OAUTH_HEADERS if lesson.oauth else _TELLING_HEADERS
        step.detail = {name: value for name, value in step.detail.items() if re.match(telling, name)}
    elif step.is_message and lesson.bodies:
        step.detail = layout.folded(step.detail, lesson.folds)
    elif step.is_message:
        step.detail, step.sentence = None, ""
    return step
