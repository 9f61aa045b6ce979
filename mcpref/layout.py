"""JSON laid out for reading: as few lines as fit the room, broken between members and indented by depth."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

_ELLIPSIS = {"...": "..."}
_encode = json.JSONEncoder(ensure_ascii=False).encode


def lines(value: Any, room: int, head: str = "", indent: str = "", tail: str = "") -> Iterator[str]:
    """`value` between `head` and `tail`. Only a line that holds one long string is wider than `room`."""
    whole = f"{indent}{head}{_flat(value)}{tail}"
    if len(whole) <= room or not value or not isinstance(value, (dict, list)):
        yield whole
        return
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    members = [(f"{_flat(k)}: ", v) for k, v in value.items()] if isinstance(value, dict) else [("", v) for v in value]

    # An envelope stays on one line with the name of what it holds: {"id": 1, "result": {
    *before, (last_key, last) = members
    envelope = head + opening + "".join(f"{key}{_flat(item)}, " for key, item in before) + last_key
    holds = [bool(item) and isinstance(item, (dict, list)) for _, item in members]
    saves_a_line = not (head or indent) or len(f"{indent}  {last_key}{_flat(last)}{closing}{tail}") > room
    if holds[-1] and not any(holds[:-1]) and saves_a_line and len(indent + envelope) < room:
        yield from lines(last, room, envelope, indent, closing + tail)
        return

    inside = _packed(members, room, indent + "  ", closing + tail)
    yield indent + head + opening + ("" if head else " " + next(inside).lstrip())  # a bracket gets no line of its own
    yield from inside


def _packed(members: list[tuple[str, Any]], room: int, indent: str, tail: str) -> Iterator[str]:
    line = ""
    for number, (key, item) in enumerate(members, 1):
        end = tail if number == len(members) else ","
        piece = _unquoted(key + _flat(item)) + end
        if line and (len(f"{line} {piece}") > room or (not key and isinstance(item, dict))):
            yield line
            line = ""
        if len(indent + piece) > room:
            yield from lines(item, room, key, indent, end)
        else:
            line = f"{line} {piece}" if line else indent + piece
    if line:
        yield line


def folded(value: Any, dull: Sequence[str]) -> Any:
    """A message with an ellipsis in place of the members that would distract."""
    if not isinstance(value, dict):
        return [folded(item, dull) for item in value] if isinstance(value, list) else value
    kept = {key: folded(item, dull) for key, item in value.items() if key not in dull}
    return kept if len(kept) == len(value) else {**kept, **_ELLIPSIS}


def _flat(value: Any) -> str:
    return _unquoted(_encode(value))


def _unquoted(text: str) -> str:
    return text.replace('"...": "..."', "...")
