"""JSON laid out for reading: as few lines as fit the room, broken between members and indented by depth."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

_ELLIPSIS = {"...": "..."}
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_LONGEST_REMEMBERED = 1000
_remembered: dict[tuple[str, int, int, int], list[str]] = {}


def lines(value: Any, room: int, head: str = "") -> list[str]:
    """`value` after `head`. Only a line that holds one long string is wider than `room`."""
    return _lines(value, _flat(value), room, head, "", "")


def _lines(value: Any, text: str, room: int, head: str, indent: str, tail: str) -> list[str]:
    """`text` is `value` on one line."""
    whole = f"{indent}{head}{text}{tail}"
    if len(whole) <= room or not _holds_more(value):
        return [whole]
    if len(whole) > _LONGEST_REMEMBERED or not head:
        return _broken(value, room, head, indent, tail)
    # The same parts, such as `_meta`, come in message after message.
    key = (whole, room, len(head), len(tail))
    found = _remembered.get(key)
    if found is None:
        if len(_remembered) > 1000:
            _remembered.clear()
        found = _remembered[key] = _broken(value, room, head, indent, tail)
    return list(found)


def _broken(value: Any, room: int, head: str, indent: str, tail: str) -> list[str]:
    if isinstance(value, dict):
        opening, tail = "{", "}" + tail
        members = [(f"{_flat(key)}: ", item, _flat(item)) for key, item in value.items()]
    else:
        opening, tail = "[", "]" + tail
        members = [("", item, _flat(item)) for item in value]

    # An envelope stays on one line with the name of what it holds: {"id": 1, "result": {
    *before, (last_key, last, last_text) = members
    saves_a_line = not (head or indent) or len(f"{indent}  {last_key}{last_text}{tail}") > room
    if saves_a_line and _holds_more(last) and not any(_holds_more(item) for _, item, _ in before):
        envelope = head + opening + "".join([f"{key}{text}, " for key, _, text in before]) + last_key
        if len(indent + envelope) < room:
            return _lines(last, last_text, room, envelope, indent, tail)

    inside = _packed(members, room, indent + "  ", tail)
    if head:
        return [indent + head + opening, *inside]
    return [f"{indent}{opening} {inside[0].lstrip()}", *inside[1:]]  # A bracket gets no line of its own.


def _packed(members: list[tuple[str, Any, str]], room: int, indent: str, tail: str) -> list[str]:
    done, line = [], ""
    for number, (key, item, text) in enumerate(members, 1):
        end = tail if number == len(members) else ","
        piece = _unquoted(key + text) + end
        if line and (len(line) + 1 + len(piece) > room or (not key and isinstance(item, dict))):
            done.append(line)
            line = ""
        if len(indent) + len(piece) > room:
            done += _lines(item, text, room, key, indent, end)
        else:
            line = f"{line} {piece}" if line else indent + piece
    return [*done, line] if line else done


def _holds_more(value: Any) -> bool:
    return isinstance(value, (dict, list)) and bool(value)


def folded(value: Any, dull: Sequence[str]) -> Any:
    """A message with an ellipsis in place of the members that would distract."""
    if not isinstance(value, dict):
        return [folded(item, dull) for item in value] if isinstance(value, list) else value
    kept = {key: folded(item, dull) for key, item in value.items() if key not in dull}
    return kept if len(kept) == len(value) else {**kept, **_ELLIPSIS}


def _flat(value: Any) -> str:
    if isinstance(value, str):
        return _encode(value)
    return str(value) if type(value) is int else _unquoted(_encode(value))


def _unquoted(text: str) -> str:
    return text.replace('"...": "..."', "...")
