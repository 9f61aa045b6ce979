"""When two requests are the same, and which recorded one is nearest to a new one.

- `_meta`, the order of keys, and the difference between 1 and 1.0 do not count. Nor does a param that is null, or
  `arguments` that are empty.
- A recording has `***` in place of each secret. That matches any value, or inside a string, any text.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ..context import mapping
from ..revisions import Json

MASK = "***"
_COMPARED = 2000  # Characters of a request that count towards being near.


def essentials(params: object) -> Json:
    """The part of a request's params, or of a client's result, that counts."""
    kept = {name: value for name, value in mapping(params).items() if name != "_meta" and value is not None}
    if kept.get("arguments") == {}:
        del kept["arguments"]
    if isinstance(kept.get("inputResponses"), dict):
        kept["inputResponses"] = {name: essentials(answer) for name, answer in kept["inputResponses"].items()}
    return kept


def canonical(value: Any) -> str:
    """Text that is the same for values that are equal as JSON."""
    return json.dumps(json.loads(json.dumps(value), parse_float=_number), sort_keys=True)


def _number(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)


def difference(recorded: Any, actual: Any, path: str = "params") -> str | None:
    """The path of the first place where `actual` does not match, or None if it does."""
    if recorded == MASK:
        return None
    if isinstance(recorded, dict) and isinstance(actual, dict):
        if unshared := recorded.keys() ^ actual.keys():
            return f"{path}.{min(unshared)}"
        inside = (difference(value, actual[name], f"{path}.{name}") for name, value in recorded.items())
        return next(filter(None, inside), None)
    if isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        inside = (difference(value, actual[index], f"{path}[{index}]") for index, value in enumerate(recorded))
        return next(filter(None, inside), None)
    if isinstance(recorded, str) and isinstance(actual, str) and MASK in recorded:
        return None if _fits(recorded, actual) else path
    # In Python, True equals 1.
    is_same = recorded == actual and isinstance(recorded, bool) == isinstance(actual, bool)
    return None if is_same else path


def _fits(masked: str, text: str) -> bool:
    """A regular expression would do this too, but could take exponential time."""
    first, *middle, last = masked.split(MASK)
    position = len(first)
    for piece in middle:
        found = text.find(piece, position)
        if found < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text.endswith(last, position)


def nearest(method: str, params: Json, recorded: Iterable[tuple[str, Json]]) -> tuple[str, Json] | None:
    """The same method counts most, then the same tool or prompt, then the amount of text in common."""
    own_text = _trigrams(method, params)

    def likeness(other: tuple[str, Json]) -> tuple[bool, bool, float]:
        text = _trigrams(*other)
        has_same_name = "name" in params and other[1].get("name") == params["name"]
        return other[0] == method, has_same_name, len(text & own_text) / len(text | own_text)

    return max(recorded, key=likeness, default=None)


def _trigrams(method: str, params: Json) -> set[str]:
    text = f"{method} {json.dumps(params, sort_keys=True)}"[:_COMPARED]
    return {text[start : start + 3] for start in range(len(text) - 2)}
