"""One spelling for each JSON value, so that a snapshot differs only where the server's offer does."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import ProtocolError
from ..wire.schema import subschemas

Json = dict[str, Any]
Mask = Callable[[str], str]  # Returns a text without one server's secrets.

_WRITTEN_IN_FULL_BELOW = 1e21  # JavaScript, and so many a formatter, writes smaller whole numbers without an exponent.
_ENCODER = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False)


def spell(value: Any) -> str:
    """A text that is equal for equal values. Python's own `==` would take true for 1."""
    if type(value) is int:
        return str(value)  # An `enum` may have very many, and the encoder is slow to start.
    return _ENCODER.encode(value)


def copy(value: Any, mask: Mask = str) -> Any:
    """A copy in which each text has passed through `mask`, and each number has its one form."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, (list, tuple)):
        return [copy(item, mask) for item in value]
    if isinstance(value, dict):
        members = {mask(name): copy(item, mask) for name, item in value.items()}
        if len(members) < len(value):
            raise ProtocolError("two names differ only in a secret, so one would hide the other once they are masked")
        return members
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return json.dumps(value)  # Some servers send NaN or Infinity, which JSON can hold only as strings.
    return int(value) if value.is_integer() and abs(value) < _WRITTEN_IN_FULL_BELOW else value


def texts(value: Any) -> Iterator[str]:
    """Every string in a value, with the names of members."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value


def sort_sets(tool: Json) -> None:
    """Sort the lists in a tool's schemas that are sets. Servers often write those in another order at each start.

    The alternatives of `anyOf` and the like stay where they are, because a `$ref` may point to one by its position.
    """
    pending = [tool.get("inputSchema"), tool.get("outputSchema")]
    while pending:
        schema = pending.pop()
        if isinstance(schema, dict):
            for keyword in ("enum", "required", "type"):
                if isinstance(schema.get(keyword), list):
                    schema[keyword].sort(key=spell)
            pending += [child for _, _, child in subschemas(schema)]
