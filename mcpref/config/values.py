"""The kinds of value in a config file, each read as people write it.

A reader returns the value in its one form or raises ValueError. The caller knows the key and adds it. No message
repeats a value, which may be a secret in the wrong place.
"""

from __future__ import annotations

import difflib
import heapq
import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|h) ?")
_CLOSELY_COMPARED = 200  # This is more than the keys of a config file, so each of those is compared.


def text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, (str, int, float, os.PathLike)):
        raise ValueError("must be text")
    return str(value)


def texts(value: Any) -> list[str]:
    if not isinstance(value, (list, tuple)):
        raise ValueError('must be a list, such as ["a", "b"]')
    try:
        return [text(item) for item in value]
    except ValueError:
        raise ValueError("every item must be text; put it in quotes") from None


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError('must be a map, such as {"name": "value"}')
    return {key: item for key, item in value.items() if item is not None}


def text_map(value: Any) -> dict[str, str]:
    found = {}
    for key, item in mapping(value if value != [] else {}).items():  # PHP and Lua write an empty map as []
        try:
            found[text(key)] = text(item)
        except ValueError:
            raise ValueError(f"{key} must be text") from None
    return found


def flag(value: Any) -> bool:
    found = _FLAGS.get(str(value).strip().lower())
    if found is None:
        raise ValueError("must be true or false")
    return found


def number(value: Any, least: float = 0) -> float:
    try:
        found = float(text(value))
    except ValueError:
        found = math.nan
    if not least <= found < 1e12:  # This is far above any use, and below what the platform's timers refuse.
        raise ValueError(f"must be a number, {least:g} or more")
    return found


def has_units(value: Any) -> bool:
    """Whether this is a duration such as `1m30s`."""
    return isinstance(value, str) and 0 < len(value.strip()) < 40 and not _PART.sub("", value.strip())


def seconds(value: Any, unit: float = 1) -> float:
    """A duration, or a bare number of `unit` seconds."""
    if has_units(value):
        return number(sum(float(amount) * _UNITS[name] for amount, name in _PART.findall(value)))
    try:
        return round(number(value) * unit, 6)
    except ValueError:
        raise ValueError("must be a number that is not negative, or a duration such as 1m30s") from None


def fold(word: str) -> str:
    """A word without what people vary: case, `-`, `_` and spaces."""
    return re.sub(r"[-_\s]", "", word).lower()


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The known word that was probably meant."""
    word = fold(word[:200])
    folded = {fold(each): each for each in sorted(known, reverse=True)}

    def shared_ends(other: str) -> int:
        return len(os.path.commonprefix([word, other])) + len(os.path.commonprefix([word[::-1], other[::-1]]))

    # difflib is too slow for a server's thousands of tools, so it gets those that begin and end most like the word.
    candidates = heapq.nlargest(_CLOSELY_COMPARED, folded, key=shared_ends)
    close = difflib.get_close_matches(word, candidates, n=1, cutoff=0.82)
    # In a short word, two swapped letters are too big a change for difflib.
    letters = sorted(word)
    swapped = [each for each in folded if len(each) == len(word) and sorted(each) == letters]
    return next((folded[each] for each in close + swapped), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    meant = near_miss(word, known)
    return f"; did you mean {meant!r}?" if meant else ""


def dig(document: Any, dotted: str) -> Any:
    """What stands at `a.b`, whether the maps are nested or the key holds the dot; None if nothing does."""
    if not isinstance(document, dict):
        return None
    first, _, rest = dotted.partition(".")
    return document.get(dotted) if dotted in document or not rest else dig(document.get(first), rest)


def items(value: Any) -> list[tuple[str, Any]]:
    """The keys and values of a map, and nothing for any other value."""
    return list(value.items()) if isinstance(value, dict) else []


def dig_all(document: Any, dotted: str) -> list[Any]:
    """Everything that stands at `a.*.b`, where `*` is each member of a map or a list."""
    outer, wildcard, inner = dotted.partition(".*.")
    found = dig(document, outer)
    if not wildcard:
        return [] if found is None else [found]
    members = found if isinstance(found, list) else [member for _, member in items(found)]
    return [each for member in members for each in dig_all(member, inner)]
