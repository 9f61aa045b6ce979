"""Whether a change to a keyword lets fewer values through, or more. These keywords hold no further schema.

A value must satisfy all the keywords of a schema. So if no keyword narrows, the schema has not narrowed, and each can
be judged by itself. The reverse does not hold: a keyword may narrow where another has already ruled those values out.
"""

from __future__ import annotations

import enum
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .canonical import Json, spell, texts
from .changes import describe, differing


class Effect(enum.Flag):
    NONE = 0
    NARROWS = enum.auto()  # A value that was allowed may now be refused.
    WIDENS = enum.auto()  # A value that was refused may now be allowed.
    UNKNOWN = enum.auto()
    REWORDS = enum.auto()  # A model reads other words.


class Edit(NamedTuple):
    keyword: str
    effect: Effect
    message: str


_LOWER_COUNTS = ("minLength", "minItems", "minProperties")
_UPPER_COUNTS = ("maxLength", "maxItems", "maxProperties")
_LOWER_BOUND, _UPPER_BOUND = ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")
# The effect of a change to these depends on other keywords.
_NOT_JUDGED = ("minContains", "maxContains", "dependentRequired")

WORDLESS = {*_LOWER_COUNTS, *_UPPER_COUNTS, *_LOWER_BOUND, *_UPPER_BOUND, "type", "multipleOf", "uniqueItems"}
CONSTRAINTS = {*WORDLESS, *_NOT_JUDGED, "enum", "const", "required", "pattern"}

_PLAIN_CHOICE, _MOST_PLAIN_CHOICES = re.compile(r"[A-Za-z0-9_./-]{1,16}"), 3

# "number" stands here for the numbers that are not integers, so that no two types overlap.
_TYPE_OF = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
_ALL_TYPES = {*_TYPE_OF.values(), "object"}


def compare_constraints(old: Json, new: Json) -> Iterator[Edit]:
    before, after = ({name: value for name, value in each.items() if name in CONSTRAINTS} for each in (old, new))
    changed = differing(before, after)
    if "enum" in changed or "const" in changed:
        yield from _choices(old, new)
    for keyword in changed:
        if keyword == "required":
            yield from _required(old, new)
        elif keyword not in ("enum", "const") and (effect := _effect(keyword, old, new)):
            yield Edit(keyword, effect, describe(old, new, keyword))


def has_words(value: Any) -> bool:
    return any(True for _ in texts(value))


def _effect(keyword: str, old: Json, new: Json) -> Effect:
    if keyword == "type":
        narrows = _possible_types(old) - _declared_types(new)
        widens = _possible_types(new) - _declared_types(old)
        return (Effect.NARROWS if narrows else Effect.NONE) | (Effect.WIDENS if widens else Effect.NONE)
    if keyword in _NOT_JUDGED:
        return Effect.UNKNOWN
    if keyword in ("pattern", "multipleOf"):
        return _rule(old.get(keyword), new.get(keyword))
    before, after = _strictness(keyword, old), _strictness(keyword, new)
    if before == after:
        return Effect.NONE
    return Effect.NARROWS if after > before else Effect.WIDENS


def _strictness(keyword: str, schema: Json) -> tuple[float, bool]:
    """A bound, in a form that is greater where it lets less through."""
    if keyword in _UPPER_COUNTS:
        return -schema.get(keyword, math.inf), False
    if keyword in (*_LOWER_COUNTS, "uniqueItems"):
        return schema.get(keyword, 0), False
    sign, bounds = (1, _LOWER_BOUND) if keyword in _LOWER_BOUND else (-1, _UPPER_BOUND)
    given = [(sign * schema[bound], bound.startswith("exclusive")) for bound in bounds if bound in schema]
    return max(given, default=(-math.inf, False))


def _rule(old: Any, new: Any) -> Effect:
    """The effect of another `pattern` or `multipleOf`. A server's regular expressions are never run."""
    if new is None:
        return Effect.WIDENS
    if old is None:
        return Effect.NARROWS | (Effect.REWORDS if has_words(new) else Effect.NONE)
    if not (isinstance(old, int) and isinstance(new, int)):
        return Effect.UNKNOWN  # Validators also disagree about the multiples of a fraction.
    return (Effect.NARROWS if old % new else Effect.NONE) | (Effect.WIDENS if new % old else Effect.NONE)


def _declared_types(schema: Json) -> set[str]:
    declared = schema.get("type", _ALL_TYPES)
    types = {declared} if isinstance(declared, str) else set(declared)
    return types | {"integer"} if "number" in types else types


def _possible_types(schema: Json) -> set[str]:
    """An `enum` of strings allows only strings, whether or not `type` says so."""
    choices = _choices_of(schema)
    if choices is None:
        return _declared_types(schema)
    types = {_TYPE_OF.get(type(choice), "object") for choice in choices.values()}
    # A huge whole number stays a float, and is an integer all the same.
    return _declared_types(schema) & (types | {"integer"} if "number" in types else types)


def _choices_of(schema: Json) -> dict[str, Any] | None:
    """The only values that are allowed, by their spelling. None if the schema does not list them."""
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    return None if choices is None else {spell(choice): choice for choice in choices}


def _choices(old: Json, new: Json) -> Iterator[Edit]:
    before, after = _choices_of(old), _choices_of(new)
    keyword = "enum" if "enum" in old or "enum" in new else "const"
    if after is None:
        yield Edit(keyword, Effect.WIDENS, describe(old, new, keyword))
        return
    added = [after[name] for name in after if name not in (before or ())]
    rewords = Effect.NONE if _are_mere_values(added) else Effect.REWORDS
    if before is None:
        yield Edit(keyword, Effect.NARROWS | rewords, describe(old, new, keyword))
        return
    if added:
        yield Edit(keyword, Effect.WIDENS | rewords, f"now allows {_listed(added)}")
    if removed := [before[name] for name in before if name not in after]:
        yield Edit(keyword, Effect.NARROWS, f"no longer allows {_listed(removed)}")


def _are_mere_values(choices: list[Any]) -> bool:
    """A model reads the choices too. A few short words, such as "csv", are values; more could spell an instruction."""
    words = list(texts(choices))
    return len(words) <= _MOST_PLAIN_CHOICES and all(map(_PLAIN_CHOICE.fullmatch, words))


def _required(old: Json, new: Json) -> Iterator[Edit]:
    before, after = set(old.get("required", ())), set(new.get("required", ()))
    if added := sorted(after - before):
        names_are_known = all(name in new.get("properties", ()) for name in added)
        rewords = Effect.NONE if names_are_known else Effect.REWORDS
        yield Edit("required", Effect.NARROWS | rewords, f"now requires {_listed(added)}")
    if removed := sorted(before - after):
        yield Edit("required", Effect.WIDENS, f"no longer requires {_listed(removed)}")


def _listed(values: list[Any]) -> str:
    return ", ".join(map(spell, values))
