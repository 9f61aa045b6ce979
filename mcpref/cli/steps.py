"""One step of a conversation as lines of a terminal, for `explain` and `tour`."""

from __future__ import annotations

import textwrap
from itertools import islice
from typing import Any

from .. import layout
from ..masking import printable
from ..teach.explain import Step
from ..trace import shorten
from .output import Paint

_MOST_LINES = 30  # of one message


def step_lines(step: Step, room: int) -> list[Paint]:
    """A step's title, what it means, and what was on the wire."""
    mark = {"send": "->", "receive": "<-"}.get(step.direction or "", " !" if step.kind == "stderr" else " *")
    colour = {"->": "cyan", "<-": "green", " !": "magenta", " *": "yellow"}[mark]
    colour = "red" if step.failed else colour
    parts = [(f"{mark} {shorten(step.title, 2000)}", f"bold {colour}" if step.is_message else colour)]
    parts += [("   " + step.sentence, "")] if step.sentence else []
    if step.kind in ("body", "unparsed") and isinstance(step.detail, str):
        parts += [("   " + shorten(step.detail, 600), "dim")]
    elif (step.is_message and step.sentence) or (step.kind == "body" and step.detail is not None):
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
