"""How long a call may take, and when it is tried again.

A failure is classified by its type, never by its words. A call that may have run is sent again only if that is harmless
or the policy says `replay`.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import AuthRequired, Error, RemoteError, Timeout, TransportError
from . import values

CLASSES = ("transient", "timeout", "5xx", "permanent")
VALIDATE = ("both", "in", "out", "none")


@dataclass(frozen=True)
class Policy:
    """The resolved policy of a server or a tool. The fields are the keys of `policy` in a config file."""

    timeout_ms: float = 30_000
    max_attempts: int = 4
    backoff_base_ms: float = 100
    backoff_mult: float = 2
    backoff_max_ms: float = 30_000
    retry_on: tuple[str, ...] = ("transient", "timeout", "5xx")
    validate: str = "both"
    replay: bool = False


def classify(error: Error) -> str:
    """Which of CLASSES a failure belongs to."""
    if isinstance(error, Timeout):
        return "timeout"
    if isinstance(error, AuthRequired) or not isinstance(error, (TransportError, RemoteError)):
        return "permanent"
    if error.status is None or error.status < 300:
        return "transient" if isinstance(error, TransportError) else "permanent"
    return "5xx" if error.status >= 500 else {408: "timeout", 429: "transient"}.get(error.status, "permanent")


def may_have_run(error: Error) -> bool:
    return getattr(error, "maybe_sent", classify(error) == "5xx")  # a server that answered 500 did get the request


def pause_before_retry(policy: Policy, attempt: int, error: Error, *, harmless: bool) -> float | None:
    """The seconds to wait after failed attempt number `attempt`, or None to give up."""
    kind = classify(error)
    if attempt >= policy.max_attempts or kind == "permanent" or kind not in policy.retry_on:
        return None
    if may_have_run(error) and not (harmless or policy.replay):
        return None
    longest = policy.backoff_max_ms / 1000
    asked = getattr(error, "retry_after", None) or 0.0
    if asked > longest:
        return None  # to come back early would be rude, and to wait would look like a hang
    try:
        step = min(longest, policy.backoff_base_ms / 1000 * policy.backoff_mult ** (attempt - 1))
    except OverflowError:
        step = longest
    return max(asked, step * random.uniform(0.5, 1))


def read_policy(given: Any, path: str) -> dict[str, Any]:
    """One layer of policy, checked: only the keys that it sets. A ValueError names the path of what is wrong."""
    found = {}
    where = path
    try:
        for key, value in values.mapping(given).items():
            where = f"{path}.{key}"
            if key not in _READERS:
                raise ValueError(f"is not a policy key{values.suggestion(key, _READERS) or _choices(_READERS)}")
            found[key] = _READERS[key](value)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
    return found


def _choices(words: Any) -> str:
    return f"; use one of {', '.join(words)}"


def _number(value: Any, least: float) -> float:
    found = values.number(value, least)
    return int(found) if found.is_integer() else found


def _milliseconds(value: Any, least: float = 0) -> float:
    return _number(values.seconds(value) * 1000 if values.has_units(value) else value, least)


def _attempts(value: Any) -> int:
    found = _number(value, 1)
    if not isinstance(found, int):
        raise ValueError("must be a whole number")
    return found


def _classes(value: Any) -> tuple[str, ...]:
    for word in values.texts(value):
        if word not in CLASSES:
            raise ValueError(f"{word!r} is not a retry class{_choices(CLASSES[:-1])}")
    return tuple(value)


def _validate(value: Any) -> str:
    if value not in VALIDATE:
        raise ValueError(f"is not a kind of validation{_choices(VALIDATE)}")
    return str(value)


_READERS: Mapping[str, Callable[[Any], Any]] = {
    "timeout_ms": lambda value: _milliseconds(value, 1),
    "max_attempts": _attempts,
    "backoff_base_ms": _milliseconds,
    "backoff_mult": lambda value: _number(value, 1),
    "backoff_max_ms": _milliseconds,
    "retry_on": _classes,
    "validate": _validate,
    "replay": values.flag,
}
