"""Comparing a JSON value with a shape, which is a compact way to write what the specification's schemas say.

- A shape is a Python type, a literal, `[shape]`, a tuple of alternatives, a dict of members, or a class below.
- A member is written "name", then "?" if it is optional, then the revisions that have it: "title? 3+", "tasks? 4".
  "*" stands for every member. Revisions are numbered from 1 (2024-11-05) to 5 (2026-07-28).
- Members that a revision does not name are allowed, as they are in the official schemas.
- A shape is turned into a function once, since a recording may have many thousands of values to compare with it.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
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


class _Identity:
    """A shape as the key of a cache. A dict or a list has no hash of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


Matcher = Callable[[Any], Sequence[str]]  # Gives a value's problems, each as a sentence without the start of its path.

_KEPT = 1000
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


def find(table: dict[str, Any], name: str | None, revision: str) -> Any:
    """The shape that a table of shapes.py has under this name in this revision, or None."""
    return _shapes_by_name(_Identity(table), revision).get(name)


@lru_cache(maxsize=_KEPT)
def _shapes_by_name(table: _Identity, revision: str) -> dict[str | None, Any]:
    return {name: shape for name, _, shape in _members(table.value, revision)}


def _members(shape: dict[str, Any], revision: str) -> list[tuple[str, bool, Any]]:
    """The members that this revision has: each one's name, whether it is required, and its shape."""
    return [(*parsed, inner) for key, inner in shape.items() if (parsed := _parse_member(key, revision))]


def is_a(value: Any, kind: type) -> bool:
    """JSON's types, in which true is no number and 1.0 is an integer."""
    if kind in (int, float):
        return type(value) is int or (type(value) is float and (kind is float or value.is_integer()))
    return isinstance(value, kind)


def problems(value: Any, shape: Any, revision: str, path: str) -> list[str]:
    """Each way in which the value departs from the shape, as a sentence that begins with its path."""
    return [path + text for text in matcher(shape, revision)(value)]


def matcher(shape: Any, revision: str, *, spelling: bool = False) -> Matcher:
    """What `problems` uses, for a caller with many values of one shape.

    With `spelling` it finds something else: each optional member that is there under another spelling, which no schema
    forbids and no client reads.
    """
    return _cached_matcher(_Identity(shape), revision, spelling)


@lru_cache(maxsize=_KEPT)
def _cached_matcher(shape: _Identity, revision: str, spelling: bool) -> Matcher:
    return (_spelling_matcher if spelling else _matcher)(shape.value, revision)


def _matcher(shape: Any, revision: str) -> Matcher:
    if isinstance(shape, dict):
        return _object_matcher(shape, revision)
    if isinstance(shape, list):
        match_items = _each_item(_matcher(shape[0], revision))
        return lambda value: match_items(value) if isinstance(value, list) else _is_not(value, _KINDS[list])
    if isinstance(shape, AtMost):
        match = _matcher(shape.shape, revision)

        def match_length(value: Any) -> list[str]:
            is_too_long = isinstance(value, list) and len(value) > shape.count
            return [*match(value), *([f" has {len(value)} items, more than {shape.count}"] if is_too_long else ())]

        return match_length
    options = _alternatives(shape, revision) if isinstance(shape, tuple) else [shape]
    if any(isinstance(each, (dict, list)) for each in options):
        return partial(_problems_of_nearest, [_matcher(each, revision) for each in options], revision)
    types = {each for each in options if isinstance(each, type)}  # Most values are settled by these alone.

    def match_scalar(value: Any) -> Sequence[str]:
        if type(value) in types or value in options or any(_fits(value, each) for each in options):
            return ()
        return _is_not(value, " or ".join(map(_describe, options)))

    return match_scalar


def _object_matcher(shape: dict[str, Any], revision: str) -> Matcher:
    members = [(name, required, _matcher(inner, revision)) for name, required, inner in _members(shape, revision)]

    def match_object(value: Any) -> Sequence[str]:
        if not isinstance(value, dict):
            return _is_not(value, _KINDS[dict])
        found: list[str] = []
        for name, required, match in members:
            if name == "*":
                found += (f".{key}{text}" for key in value for text in match(value[key]))
            elif name in value:
                for text in match(value[name]):
                    found.append(f".{name}{text}")
            elif required:
                found.append(f".{name} is missing{_stand_in(value, name)}")
        return found

    return match_object


def _spelling_matcher(shape: Any, revision: str) -> Matcher:
    if isinstance(shape, list):
        match_items = _each_item(_spelling_matcher(shape[0], revision))
        return lambda value: match_items(value) if isinstance(value, list) else ()
    if isinstance(shape, tuple):
        pairs = [
            (_matcher(each, revision), _spelling_matcher(each, revision)) for each in _alternatives(shape, revision)
        ]

        def match_alternatives(value: Any) -> Sequence[str]:
            for match, spell in pairs:
                if not match(value):
                    return spell(value)
            return ()

        return match_alternatives
    members = _members(shape, revision) if isinstance(shape, dict) else []
    known = {name for name, _, _ in members}
    optional = [name for name, required, _ in members if not required and not name.islower()]
    nested = [
        (name, _spelling_matcher(inner, revision))
        for name, _, inner in members
        if isinstance(inner, (dict, list, tuple))
    ]

    def match_object(value: Any) -> Sequence[str]:
        if not isinstance(value, dict):
            return ()
        found = []
        for name, match in nested:
            if name in value:
                for text in match(value[name]):
                    found.append(f".{name}{text}")
        for name in () if known.issuperset(value) else optional:
            if name not in value and (stand_in := _stand_in(value, name)):
                found.append(f".{name} is missing{stand_in}")
        return found

    return match_object


def _each_item(match: Matcher) -> Matcher:
    return lambda items: [f"[{index}]{text}" for index, item in enumerate(items) for text in match(item)]


def _alternatives(shapes: tuple[Any, ...], revision: str) -> list[Any]:
    available = (each for each in shapes if not isinstance(each, In) or _includes(each.revisions, revision))
    flat = (each.shape if isinstance(each, In) else each for each in available)
    return [one for each in flat for one in (_alternatives(each, revision) if isinstance(each, tuple) else [each])]


def _is_not(value: Any, expected: str) -> list[str]:
    return [f" is {brief(value)}, not {expected}"]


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


def _problems_of_nearest(matchers: list[Matcher], revision: str, value: Any) -> Sequence[str]:
    """Nothing if one alternative fits; otherwise the problems of the one that the sender seems to have meant."""
    found = []
    for match in matchers:
        found.append(match(value))
        if not found[-1]:
            return ()
    # An alternative whose `type` or `method` matches is the one that was meant, however much else is wrong.
    for tag in ("type", "method"):
        meant = [each for each in found if not any(text.startswith(f".{tag} is") for text in each)]
        if not meant and isinstance(value, dict) and tag in value:
            return [f".{tag} is {brief(value[tag])}, which {revision} does not have here"]
        found = meant or found
    return min(found, key=len)
