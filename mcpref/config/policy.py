"""The settings for how long a call may take and when it is retried: reading them, and layering them.

A layer holds only the keys that someone set, so that it can be laid over another key by key. hub/retry.py applies them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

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


class PolicyLayers:
    """One server's policies. The hub's keys lie under the server's `timeout` and keys, which lie under a tool's."""

    def __init__(
        self,
        hub: Mapping[str, Any],
        timeout: float | None,
        server: Mapping[str, Any],
        tools: Mapping[str, Mapping[str, Any]],
    ) -> None:
        timeout_layer = read_policy({"timeout_ms": timeout and round(timeout * 1000, 3)}, "policy")
        self._keys, self._tools = {**hub, **timeout_layer, **server}, tools
        self.default = Policy(**self._keys)

    def of_tool(self, name: str) -> Policy:
        return Policy(**{**self._keys, **self._tools[name]}) if name in self._tools else self.default

    def validate(self, name: str) -> str | None:
        """The tool's `validate` if some layer sets it, and None if it is only the default."""
        is_set = "validate" in self._keys or "validate" in self._tools.get(name, ())
        return self.of_tool(name).validate if is_set else None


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
