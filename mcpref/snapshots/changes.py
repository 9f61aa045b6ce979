"""One change, and how its place and its values are put into words.

A server wrote most of those words, and a model reads characters that a person cannot see. So both the path and the
message are one line with such characters spelled out. New text is never cut short, or its end could hide something.
"""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

from ..masking import visible
from .canonical import spell

ChangeKind = Literal["breaking", "review", "compatible"]
KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)
BREAKING, REVIEW, COMPATIBLE = KINDS

_LONGEST_PATH = 500  # Otherwise one huge name would be repeated for each change below it.
_CONTEXT = 30  # How many unchanged characters are shown on either side of an edit.


@dataclass(frozen=True)
class Change:
    """One difference. `kind` is "breaking", "review" or "compatible", and `path` is like `tools.echo.description`."""

    kind: ChangeKind
    path: str
    message: str


def change(kind: ChangeKind, path: str, message: str) -> Change:
    return Change(kind, visible(path), visible(message))


def below(path: str, *names: str | int) -> str:
    """The path of a member or an item, as JavaScript would write it."""
    for name in names:
        is_plain = isinstance(name, str) and re.fullmatch(r"[\w$-]+", name, re.ASCII)
        path += f".{name}" if is_plain else f"[{spell(name)}]"
    return path if len(path) <= _LONGEST_PATH else path[:_LONGEST_PATH] + "..."


def differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """The names of the members that only one side has, or that have another value."""
    names = sorted({*old, *new})
    return [name for name in names if name not in old or name not in new or spell(old[name]) != spell(new[name])]


def describe(old: dict[str, Any], new: dict[str, Any], name: str) -> str:
    """What has become of one member."""
    if name not in old:
        return f"added: {spell(new[name])}"
    if name not in new:
        return f"removed: {spell(old[name])}"
    before, after = old[name], new[name]
    if isinstance(before, str) and isinstance(after, str):
        before, after = _around_the_edit(before, after)
        if _may_look_alike(before, after):
            return f"changed from {json.dumps(before)} to {json.dumps(after)}"
    return f"changed from {spell(before)} to {spell(after)}"


def edits(old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[tuple[str, str]]:
    """The path and the description of each difference between two objects, at whatever depth it is."""
    for name in differing(old, new):
        if isinstance(old.get(name), dict) and isinstance(new.get(name), dict):
            yield from edits(old[name], new[name], below(path, name))
        else:
            yield below(path, name), describe(old, new, name)


def _may_look_alike(old: str, new: str) -> bool:
    """Whether an accent was only encoded in another way, or a Latin letter perhaps exchanged for its double."""
    has_doubles = len(old) == len(new) and old.isascii() != new.isascii()
    return has_doubles or unicodedata.normalize("NFKC", old) == unicodedata.normalize("NFKC", new)


def _around_the_edit(old: str, new: str) -> tuple[str, str]:
    """Both texts without most of the start and the end that they share."""
    same_start = len(os.path.commonprefix([old, new]))
    same_end = len(os.path.commonprefix([old[same_start:][::-1], new[same_start:][::-1]]))
    # Leaving out only a few characters would gain nothing.
    start, end = (same - _CONTEXT if same > 2 * _CONTEXT else 0 for same in (same_start, same_end))

    def cut(text: str) -> str:
        return ("..." if start else "") + text[start : len(text) - end] + ("..." if end else "")

    return cut(old), cut(new)
