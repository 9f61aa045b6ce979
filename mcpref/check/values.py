"""Reading and quoting the JSON values that a server sent.

- A server may send any value in any place, so no function here raises on one of the wrong type.
- A value is masked before it is cut short. Otherwise the cut could leave half a secret, which no mask would match.
"""

from __future__ import annotations

import json
from contextvars import ContextVar
from typing import Any

from ..masking import Secrets
from ..wire.jsonrpc import Message, member

# The secrets of the server that is being checked. The runner sets this, so that no check has to pass them around.
SECRETS: ContextVar[Secrets] = ContextVar("secrets")
_NO_SECRETS = Secrets()  # A recording has none, since it was masked as it was made.


def masked(value: Any) -> Any:
    """The value without secrets. Bytes become text."""
    if isinstance(value, bytes):
        value = value.decode("utf-8", "backslashreplace")
    return SECRETS.get(_NO_SECRETS).mask(value)


def brief(value: Any, size: int = 80) -> str:
    """The value as JSON that can stand in a sentence: masked, cut to `size` and without control characters."""
    text = json.dumps(masked(value), ensure_ascii=False)
    shown = "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text[:size])
    return f"{shown}..." if len(text) > size else shown


def dig(value: Any, *names: str) -> Any:
    """A member of nested objects, or None if any step is missing."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def objects(container: Any, name: str) -> list[Message]:
    """The objects in an array member. Its other items are left for the check `schema.results` to report."""
    return [item for item in member(container, name, list) or () if isinstance(item, dict)]
