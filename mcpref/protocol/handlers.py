"""The three things that a server may ask of a client: the user's input, a model's reply, and the roots.

The questions and answers are the same in both eras; only the way they travel differs. A capability is advertised
only when its handler is given.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Callable, Optional, Union

from ..errors import ConfigError, InvalidArguments
from ..wire.jsonrpc import Message, member
from .operation import run_callback

Handler = Optional[Callable[[Message], Message]]
Roots = Optional[Iterable[Union[str, "os.PathLike[str]"]]]


class Handlers:
    def __init__(self, on_elicit: Handler, on_sample: Handler, roots: Roots) -> None:
        self.by_method: dict[str, Callable[[Message], Message]] = {}
        if on_elicit is not None:
            self.by_method["elicitation/create"] = lambda params: _elicit(on_elicit, params)
        if on_sample is not None:
            self.by_method["sampling/createMessage"] = lambda params: _sample(on_sample, params)
        if roots is not None:
            is_one_path = isinstance(roots, str) or not isinstance(roots, Iterable)
            listed = [_root(roots)] if is_one_path else [_root(root) for root in roots]
            self.by_method["roots/list"] = lambda params: {"roots": listed}

    def capabilities(self, version: str) -> Message:
        """What the client declares in this revision. Revisions are dates, so they compare as text."""
        offered: Message = {method.partition("/")[0]: {} for method in self.by_method}
        if version < "2025-06-18":
            offered.pop("elicitation", None)  # It did not exist yet.
        elif version >= "2025-11-25" and "elicitation" in offered:
            offered["elicitation"] = {"form": {}, "url": {}}
        return offered

    @staticmethod
    def not_offered(method: str, params: Message, version: str) -> str | None:
        """The part of a question that goes beyond the capability of its handler."""
        mode = params.get("mode") or "form"
        modes = ("form", "url") if version >= "2025-11-25" else ("form",)
        if method == "elicitation/create" and mode not in modes:
            return "this mode of elicitation"
        if method == "sampling/createMessage" and (params.get("tools") or params.get("toolChoice")):
            return "sampling with tools"
        return None


def _elicit(on_elicit: Callable[[Message], Message], params: Message) -> Message:
    mode = params.get("mode") or "form"
    answer = run_callback(on_elicit, {**params, "mode": mode})
    action = member(answer, "action", str)
    if action not in ("accept", "decline", "cancel"):
        raise InvalidArguments(
            'on_elicit must return {"action": "accept", "content": {...}}, or "decline" or "cancel" as the action'
        )
    if action != "accept" or mode != "form":
        return {"action": action}
    # A field that the user left empty gets its default (elicitation, "Requested Schema").
    fields = member(params.get("requestedSchema"), "properties", dict) or {}
    defaults = {name: field.get("default") for name, field in fields.items() if isinstance(field, dict)}
    given = member(answer, "content", dict) or {}
    content = {name: value for values in (defaults, given) for name, value in values.items() if value is not None}
    return {**answer, "content": content}


def _sample(on_sample: Callable[[Message], Message], params: Message) -> Message:
    answer = run_callback(on_sample, params)
    if not isinstance(answer, dict) or not answer.keys() >= {"content", "model"}:
        raise InvalidArguments('on_sample must return {"role": "assistant", "content": {...}, "model": "..."}')
    return {"role": "assistant", **answer}


def _root(root: object) -> Message:
    if not isinstance(root, (str, os.PathLike)) or ("://" in str(root) and not str(root).startswith("file://")):
        raise ConfigError("each root must be a path or a file:// URI")
    if isinstance(root, str) and root.startswith("file://"):
        return {"uri": root}
    path = Path(root).expanduser().resolve()
    return {"uri": path.as_uri(), "name": path.name or str(path)}
