"""The three things that a server may ask of a client: the user's input, a model's reply, and the roots.

The questions and answers are the same in both eras; only the way they travel differs. A capability is advertised
only when its handler is given. The extensions that the user declares are advertised with them.
"""

from __future__ import annotations

import contextvars
import copy
import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Callable, Optional, Union

from ..errors import ConfigError, InvalidArguments, ProtocolError, Timeout
from ..masking import Secrets
from ..system.threads import start_thread
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from . import sampling
from .callbacks import run_callback
from .operation import Operation

# An extension's id is a `_meta` key that has a prefix (base protocol, "_meta").
_LABEL = r"[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?"
_EXTENSION_ID = rf"{_LABEL}(\.{_LABEL})*/[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?"

Extensions = Optional[Mapping[str, Mapping[str, Any]]]
Handler = Optional[Callable[[Message], Mapping[str, Any]]]
Roots = Union["os.PathLike[str]", Iterable[Union[str, "os.PathLike[str]"]], None]


class Handlers:
    def __init__(
        self,
        on_elicit: Handler,
        on_sample: Handler,
        roots: Roots,
        extensions: Extensions = None,
        sampling_tools: bool = False,
    ) -> None:
        if not isinstance(sampling_tools, bool) or (sampling_tools and on_sample is None):
            raise ConfigError("sampling_tools must be True or False, and True needs on_sample")
        self._extensions, self._sampling_tools = _extensions(extensions), sampling_tools
        self.by_method: dict[str, Callable[[Message], Message]] = {}
        if on_elicit is not None:
            self.by_method["elicitation/create"] = lambda params: _elicit(on_elicit, params)
        if on_sample is not None:
            self.by_method["sampling/createMessage"] = lambda params: _sample(on_sample, params)
        if roots is not None:
            paths = roots if isinstance(roots, Iterable) and not isinstance(roots, str) else [roots]
            listed = [_root(path) for path in paths]
            self.by_method["roots/list"] = lambda params: {"roots": listed}

    def capabilities(self, version: str) -> Message:
        """What the client declares in this revision. Revisions are dates, so they compare as text."""
        offered: Message = {method.partition("/")[0]: {} for method in self.by_method}
        if version < "2025-06-18":
            offered.pop("elicitation", None)  # It did not exist yet.
        elif version >= "2025-11-25" and "elicitation" in offered:
            offered["elicitation"] = {"form": {}, "url": {}}
        if self._offers_sampling_tools(version):
            offered["sampling"] = {"tools": {}}
        if self._extensions:
            offered["extensions"] = self._extensions
        return offered

    def answer(self, operation: Operation, question: object, version: str, secrets: Secrets) -> Message:
        """The answer to one of the `inputRequests` of the modern era."""
        method, params = member(question, "method", str) or "", member(question, "params", dict) or {}
        if method not in self.by_method:
            advice = "give on_elicit, on_sample or roots"
            raise ProtocolError(f"the server asks for {secrets.excerpt(repr(method))}, which was not offered; {advice}")
        if what := self.not_offered(method, params, version):
            raise ProtocolError(f"the server asks for {what}, which was not offered")
        if fault := self.fault(method, params):
            raise ProtocolError(f"the server's {method} is invalid: {fault}")
        return run_handler(operation, lambda params: self.run(method, params, version), params)

    def run(self, method: str, params: Message, version: str) -> Message:
        """Call the handler for a question, and return its answer as it is to be sent."""
        handler = self.by_method[method]
        if method == "sampling/createMessage" and self._sampling_tools:
            # The handler gets a copy, since it may pop `tools` on the way to its model.
            return sampling.checked_answer(params, handler(copy.deepcopy(params)), version)
        return handler(params)

    def fault(self, method: str, params: Message) -> str | None:
        """What is wrong with a question of a kind that was offered."""
        return sampling.request_fault(params) if method == "sampling/createMessage" and self._sampling_tools else None

    def not_offered(self, method: str, params: Message, version: str) -> str | None:
        """The part of a question that goes beyond the capability of its handler."""
        mode = params.get("mode") or "form"
        modes = ("form", "url") if version >= "2025-11-25" else ("form",)
        if method == "elicitation/create" and mode not in modes:
            return "this mode of elicitation"
        if method == "sampling/createMessage" and (params.get("tools") or params.get("toolChoice")):
            return None if self._offers_sampling_tools(version) else "sampling with tools"
        return None

    def _offers_sampling_tools(self, version: str) -> bool:
        return self._sampling_tools and version >= sampling.FIRST_REVISION


def run_handler(operation: Operation, handler: Callable[[Message], Message], params: Message) -> Message:
    """Have a question answered that came in a response, in a copy of the caller's `contextvars`."""
    deadline, inbox, context = operation.deadline, operation.inbox, contextvars.copy_context()
    if inbox.cancellation is None and deadline.total is deadline:
        return context.run(handler, params)

    # A person may take longer than the caller will wait, and a handler cannot be interrupted. So it gets a thread.
    answer: Future[Message] = Future()

    def work() -> None:
        try:
            answer.set_result(handler(params))
        except BaseException as error:
            answer.set_exception(error)
        inbox.wake()

    with deadline.our_turn():
        start_thread("handler", work, context)
        inbox.wait(deadline.total, until=answer.done)
    if not answer.done():
        raise Timeout(f"the handler gave no answer within {deadline}")
    return answer.result()


def _elicit(on_elicit: Callable[[Message], Mapping[str, Any]], params: Message) -> Message:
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


def _sample(on_sample: Callable[[Message], Mapping[str, Any]], params: Message) -> Message:
    answer = run_callback(on_sample, params)
    if not isinstance(answer, dict) or not answer.keys() >= {"content", "model"}:
        raise InvalidArguments('on_sample must return {"role": "assistant", "content": {...}, "model": "..."}')
    return {"role": "assistant", **answer}


def _extensions(extensions: object) -> Message:
    if not isinstance(extensions, (Mapping, type(None))):
        raise ConfigError('extensions must be a mapping from id to settings, such as {"com.example/x": {}}')
    declared = {}
    for name, settings in (extensions or {}).items():
        if not isinstance(name, str) or not re.fullmatch(_EXTENSION_ID, name):
            raise ConfigError(f"{name!r} is not the id of an extension, which has a prefix, as in com.example/x")
        if not isinstance(settings, Mapping):
            raise ConfigError(f"the settings of the extension {name} must be a mapping, which may be empty")
        declared[name] = dict(settings)
    try:
        jsonrpc.encode(declared)
    except InvalidArguments as error:
        raise ConfigError(f"extensions: {error.cause}") from None
    return declared


def _root(root: object) -> Message:
    if not isinstance(root, (str, os.PathLike)) or ("://" in str(root) and not str(root).startswith("file://")):
        raise ConfigError("each root must be a path or a file:// URI")
    if isinstance(root, str) and root.startswith("file://"):
        return {"uri": root}
    path = Path(root).expanduser().resolve()
    return {"uri": path.as_uri(), "name": path.name or str(path)}
