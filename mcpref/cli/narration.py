"""A recording as text on a terminal: in full or with one line for each step, all at once or as it grows."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from ..check.recorded import Remark
from ..teach.step import Places, Step, relation
from ..trace import takes_colour
from . import output
from .output import Paint
from .steps import colour_of, fitted, step_blocks

_STEPS_AT_ONCE = 500  # Each write to stdout has a cost of its own.
_STATUS_COLOURS = {"fail": "red", "error": "magenta", "warn": "yellow"}
_Piece = tuple[str, str]  # A text and its style. It is quicker to make than a `Paint`.
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Narrator:
    def __init__(self, steps: Sequence[Step], *, oneline: bool) -> None:
        """`steps` are all that the recording has so far, shown or not."""
        self._steps, self._oneline = steps, oneline
        self._places, self._placed = Places(), 0
        self._fixes: set[tuple[str, str]] = set()  # Those that have been given.
        is_terminal = sys.stdout.isatty()
        if oneline:
            self._room = output.columns(sys.stdout) if is_terminal else 160
        else:
            self._room = min(output.columns(sys.stdout), 120) if is_terminal else 100

    def tell(self, shown: Sequence[Step], *, is_over: bool) -> None:
        self._places.add(self._steps[self._placed :])
        self._placed = len(self._steps)
        digits = len(str(len(self._steps))) if is_over else 4
        for first in range(0, len(shown), _STEPS_AT_ONCE):
            pieces: list[_Piece] = []
            for step in shown[first : first + _STEPS_AT_ONCE]:
                margin = f"{f'#{step.number}':>{digits + 1}} {step.time:7.3f} "
                place, related = self._places.of(step), relation(step, self._steps, is_over=is_over)
                aside = _bracketed(place) + (f"  {related}" if related else "")
                pieces += (self._line if self._oneline else self._paragraph)(step, margin, aside)
            _say(pieces)

    def add_finding(self, step: Step, remark: Remark) -> None:
        """Tell what was found about a step after it was shown."""
        blocks = self._finding(remark, self._room, f"#{step.number}: ")
        _say([("\n" + line, style) for lines, style in blocks for line in lines])

    def _paragraph(self, step: Step, margin: str, aside: str) -> list[_Piece]:
        room, newline = self._room - len(margin), "\n" + " " * len(margin)
        ((head, *more), colour), *blocks = step_blocks(step, room)
        if more:
            blocks.insert(0, (more, colour))
        if step.spec:
            blocks.append(([f"   {step.spec}"], "blue"))
        for remark in step.findings:
            blocks += self._finding(remark, room)
        below = [(newline + newline.join(lines), style) for lines, style in blocks]
        return [("\n" + margin, "dim"), (head, colour), (aside, "dim"), *below]

    def _finding(self, remark: Remark, room: int, prefix: str = "") -> list[tuple[list[str], str]]:
        colour = _STATUS_COLOURS[remark.status]
        text = output.one_line(f"{prefix}{remark.status.upper()} {remark.id} ({remark.side}): {remark.text}")
        if self._oneline:
            return [([_clipped(text, room)], colour)]
        blocks = [(fitted("   " + text, room), f"bold {colour}")]
        if (remark.id, remark.fix) not in self._fixes:
            self._fixes.add((remark.id, remark.fix))
            blocks += [(fitted(f"   Fix: {remark.fix}", room), colour), ([f"   {remark.spec}"], "blue")]
        return blocks

    def _line(self, step: Step, margin: str, aside: str) -> list[_Piece]:
        if step.kind == "sse" and not (step.findings or "data: " in step.title):
            return []  # It only wraps the message that comes next.
        title = _clipped(step.title, max(self._room - len(margin) - 3, 30))
        pieces = [("\n" + margin, "dim"), (f"{step.mark} {title}", colour_of(step)), (aside, "dim")]
        pieces += [(f"  {each.status.upper()} {each.id}", _STATUS_COLOURS[each.status]) for each in step.findings]
        room = self._room - sum([output.width(text) for text, _ in pieces]) - 1
        if room >= 12 and (gist := _gist(step)):
            pieces.append(("  " + _clipped(gist, room), ""))
        return pieces


@lru_cache(maxsize=1000)
def _bracketed(place: str) -> str:
    return f"  [{output.one_line(place)}]" if place else ""


def _clipped(text: str, room: int) -> str:
    """Any text as one harmless line that fits the room."""
    text = text[: 2 * room]
    return output.shorten(text if text.isprintable() else output.one_line(text), room)


def _gist(step: Step) -> str:
    """What went wrong, or else what a message holds apart from its envelope."""
    if step.failed:
        return step.sentence
    if not (step.is_message and isinstance(step.detail, dict)):
        return ""
    body = step.detail.get("result" if step.kind == "result" else "params")
    if isinstance(body, dict):
        body = {key: value for key, value in body.items() if key not in ("_meta", "resultType")}
    with suppress(RecursionError):
        return _encode(body) if body else ""
    return ""


def _say(pieces: list[_Piece]) -> None:
    """Print lines, each of which starts with a newline."""
    if not pieces:
        return
    pieces[0] = (pieces[0][0][1:], pieces[0][1])
    if takes_colour(sys.stdout):
        output.say(*(Paint(*piece) for piece in pieces))
    else:
        output.say("".join([text for text, _ in pieces]))
