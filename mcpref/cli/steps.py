"""One step of a conversation as lines of a terminal, for `explain` and `tour`."""

from __future__ import annotations

import textwrap
from functools import lru_cache
from typing import Any

from .. import layout
from ..masking import printable
from ..teach.step import Step
from ..trace import shorten
from .output import Paint

_MOST_LINES = 30  # Of one message.
_COLOURS = {"->": "cyan", "<-": "green", " !": "magenta", " *": "yellow"}


def step_lines(step: Step, room: int) -> list[Paint]:
    """A step's title, what it means, and what was on the wire."""
    return [Paint(line, style) for lines, style in step_blocks(step, room) for line in lines]


def step_blocks(step: Step, room: int) -> list[tuple[list[str], str]]:
    """The same, as runs of lines that share a style."""
    blocks = [(fitted(f"{step.mark} {shorten(step.title, 2000)}", room), colour_of(step))]
    if step.sentence:
        blocks.append((fitted("   " + step.sentence, room), ""))
    if wire := _wire(step, room - 3):
        lines = ["   " + text for text in wire]
        if max(map(len, lines)) > room or not "".join(lines).isprintable():
            lines = [line for text in lines for line in fitted(shorten(text, 600), room)]
        blocks.append((lines, "dim"))
    return blocks


def colour_of(step: Step) -> str:
    colour = "red" if step.failed else _COLOURS[step.mark]
    return f"bold {colour}" if step.is_message else colour


def fitted(text: str, room: int) -> list[str]:
    """Any text, as harmless lines that fit the room."""
    if len(text) <= room and text.isprintable():
        return [text]
    return _wrapped(printable(text), max(room, 30))


@lru_cache(maxsize=1000)  # Wrapping is slow, and a recording repeats itself.
def _wrapped(text: str, room: int) -> list[str]:
    if len(text) <= room and "\n" not in text:
        return [text]
    indent = " " * min(max(3, len(text) - len(text.lstrip())), room // 2)
    has_url = "://" in text  # It runs over the edge, so that it can still be clicked and copied.
    return textwrap.wrap(text, room, subsequent_indent=indent, break_on_hyphens=False, break_long_words=not has_url)


def _wire(step: Step, room: int) -> list[str]:
    if step.is_message:
        return _json(step.detail, room) if step.sentence else []
    if isinstance(step.detail, str):
        return [step.detail]
    if step.kind == "http" and isinstance(step.detail, dict):
        return [f"{name}: {value}" for name, value in step.detail.items()]
    return [] if step.detail is None else _json(step.detail, room)


def _shortened(value: Any) -> Any:
    return shorten(value, 80)


def _json(message: Any, room: int) -> list[str]:
    try:
        lines = layout.lines(message, room, shorten=_shortened)
    except RecursionError:
        return ["(nested too deeply to show)"]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 :] = ["(cut short; --format json has all of it)"]
    return lines
