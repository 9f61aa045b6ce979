"""Comparing a JSON value with a shape, which is a compact way to write what the specification's schemas say.

- A shape is a Python type, a literal, `[shape]`, a tuple of alternatives, a dict of members, or a class below.
- A member is written "name", then "?" if it is optional, then the revisions that have it: "title? 3+", "tasks? 4".
  "*" stands for every member. Revisions are numbered from 1 (2024-11-05) to 5 (2026-07-28).
- Members that a revision does not name are allowed, as they are in the official schemas.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..wire.revisions import REVISIONS
from .values import brief


@dataclass(frozen=True)
class In:
    """An alternative that only some revisions have."""

    revisions: str
    shape: Any


@dataclass(frozen=True)
class Between:
    """A number of this type, from `low` to `high` inclusive."""

    kind: type
    low: float
    high: float = float("inf")


@dataclass(frozen=True)
class AtMost:
    """An array of this shape, with no more than `count` items."""

    count: int
    shape: Any


_KINDS = {str: "a string", int: "an integer", float: "a number", bool: "a boolean", dict: "an object", list: "an array"}


@cache
def _parse_member(key: str, revision: str) -> tuple[str, bool] | None:
    """The member's name and whether it is required, or None if this revision does not have it."""
    name, _, revisions = key.partition(" ")
    if revisions and not _includes(revisions, revision):
        return None
    return name.removesuffix("?"), not name.endswith("?")


def _includes(revisions: str, revision: str) -> bool:
    """Whether a range such as "4", "3+" or "1-4" has this revision."""
    first = int(revisions[0])
    last = len(REVISIONS) if revisions.endswith("+") else int(revisions[-1])
    return first <= REVISIONS.index(revision) + 1 <= last


def find(table: dict[str, Any], name: object, revision: str) -> Any:
    """The shape that a table of shapes.py has under this name in this revision, or None."""
    return next((shape for key, shape in table.items() if _parse_member(key, revision) == (name, True)), None)


def is_a(value: Any, kind: type) -> bool:
    """JSON's types, in which true is no number and 1.0 is an integer."""
    if kind in (int, float):
        return type(value) is int or (type(value) is float and (kind is float or value.is_integer()))
    return isinstance(value, kind)


def problems(value: Any, shape: Any, revision: str, path: str) -> Iterator[str]:
    """Each way in which the value departs from the shape, as a sentence that begins with its path."""
    if isinstance(shape, tuple):
        yield from _problems_of_nearest(value, shape, revision, path)
    elif isinstance(shape, (dict, list)) and not isinstance(value, type(shape)):
        yield f"{path} is {brief(value)}, not {_KINDS[type(shape)]}"
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            name, required = _parse_member(key, revision) or (None, False)
            for each in value if name == "*" else [name]:
                if each in value:
                    yield from problems(value[each], inner, revision, f"{path}.{each}")
                elif required:
                    yield f"{path}.{each} is missing" + _stand_in(value, str(each))
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from problems(item, shape[0], revision, f"{path}[{index}]")
    elif isinstance(shape, AtMost):
        yield from problems(value, shape.shape, revision, path)
        if isinstance(value, list) and len(value) > shape.count:
            yield f"{path} has {len(value)} items, more than {shape.count}"
    elif not _fits(value, shape):
        yield f"{path} is {brief(value)}, not {_describe(shape)}"


def misspellings(value: Any, shape: Any, revision: str, path: str) -> Iterator[str]:
    """Each optional member that is there under another spelling, which no schema forbids and no client reads."""
    if isinstance(shape, In):
        yield from misspellings(value, shape.shape, revision, path)
    elif isinstance(shape, tuple):
        for alternative in shape:
            if not any(problems(value, getattr(alternative, "shape", alternative), revision, path)):
                yield from misspellings(value, alternative, revision, path)
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from misspellings(item, shape[0], revision, f"{path}[{index}]")
    elif isinstance(shape, dict) and isinstance(value, dict):
        for key, inner in shape.items():
            name, required = _parse_member(key, revision) or ("*", True)
            if name in value:
                yield from misspellings(value[name], inner, revision, f"{path}.{name}")
            elif not required and not name.islower() and (stand_in := _stand_in(value, name)):
                yield f"{path}.{name} is missing{stand_in}"


def _stand_in(value: dict[str, Any], name: str) -> str:
    """Words to add to "is missing", if the server seems to have sent the member under another name."""
    # `parameters` is what the APIs of several models call a tool's input schema.
    meant = (name.lower(), "parameters") if name == "inputSchema" else (name.lower(),)
    found = [key for key in value if key.replace("_", "").replace("-", "").lower() in meant]
    return f", and {brief(found[0])} stands in its place" if found else ""


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, Between):
        return is_a(value, shape.kind) and bool(shape.low <= value <= shape.high)
    return is_a(value, shape) if isinstance(shape, type) else bool(value == shape)


def _describe(shape: Any) -> str:
    if isinstance(shape, Between):
        return f"{_KINDS[shape.kind]} from {shape.low}" + (f" to {shape.high}" if shape.high < float("inf") else " up")
    return _KINDS[shape] if isinstance(shape, type) else json.dumps(shape)


def _problems_of_nearest(value: Any, shapes: tuple[Any, ...], revision: str, path: str) -> list[str]:
    """Nothing if one alternative fits; otherwise the problems of the one that the server seems to have meant."""
    available = [each for each in shapes if not isinstance(each, In) or _includes(each.revisions, revision)]
    shapes = tuple(each.shape if isinstance(each, In) else each for each in available)
    found = [list(problems(value, shape, revision, path)) for shape in shapes]
    if not all(found):
        return []
    if not any(isinstance(shape, (dict, list)) for shape in shapes):
        return [f"{path} is {brief(value)}, not {' or '.join(map(_describe, shapes))}"]
    # An alternative whose `type` or `method` matches is the one that was meant, however much else is wrong.
    for tag in ("type", "method"):
        meant = [each for each in found if not any(text.startswith(f"{path}.{tag} is") for text in each)]
        if not meant and isinstance(value, dict) and tag in value:
            return [f"{path}.{tag} is {brief(value[tag])}, which {revision} does not have here"]
        found = meant or found
    return min(found, key=len)
