"""JSON laid out for reading: as few lines as fit the room, broken between members and indented by depth."""

from __future__ import annotations

import json
import string
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

_ELLIPSIS = {"...": "..."}
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode

# Where a text breaks depends only on its punctuation and its lengths, and a long recording has few such outlines. So
# each outline is laid out once. A line is then its indentation and opening brackets, and a slice of the text.
_ALIKE = bytes.maketrans((string.ascii_letters + string.digits).encode(), b"x" * 62)
_MOST_OUTLINES, _LONGEST_OUTLINE = 4000, 2000
_outlines: dict[tuple[object, ...], list[tuple[str, int, int]]] = {}


def lines(value: Any, room: int, head: str = "", *, shorten: Callable[[Any], Any] | None = None) -> list[str]:
    """`value` after `head`. Only a line that holds one long string is wider than `room`.

    `shorten` may give a smaller value to show. Whether it does must depend only on lengths.
    """
    text = head + _flat(value)
    is_short = len(text) <= _LONGEST_OUTLINE
    outline = (text.encode("utf-8", "surrogatepass").translate(_ALIKE), room, head, shorten) if is_short else ()
    if slices := _outlines.get(outline):
        return [start + text[first:last] for start, first, last in slices]
    shown = shorten(value) if shorten else value
    laid_out = _lines(shown, _flat(shown), room, head, "", "")
    if is_short and shown == value:
        if len(_outlines) >= _MOST_OUTLINES:
            _outlines.clear()
        with suppress(ValueError):  # A line may spell out an ellipsis that the text folds, and is then no slice of it.
            _outlines[outline] = list(_slices(laid_out, text))
    return laid_out


def _slices(laid_out: list[str], text: str) -> Iterator[tuple[str, int, int]]:
    last = 0
    for line in laid_out:
        rest = line.lstrip(" [{")
        first = text.index(rest, last)
        last = first + len(rest)
        yield line[: len(line) - len(rest)], first, last


def _lines(value: Any, text: str, room: int, head: str, indent: str, tail: str) -> list[str]:
    """`text` is `value` on one line."""
    whole = f"{indent}{head}{text}{tail}"
    if len(whole) <= room or not _holds_more(value):
        return [whole]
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
