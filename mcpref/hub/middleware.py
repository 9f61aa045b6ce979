"""A call through the hub as middleware sees it, and the chain that it passes along."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..client import params as build
from ..client.base import total_deadline
from ..errors import InvalidArguments
from ..masking import mask_url
from ..protocol.callbacks import OnProgress
from ..protocol.inbox import Cancellation
from ..system.deadline import Deadline
from ..wire.content import ToolResult
from .descriptor import Descriptor
from .identity import Identity


@dataclass(frozen=True)
class HubCall:
    """What middleware is given. To change a call, pass `dataclasses.replace(call, ...)` to `proceed`."""

    descriptor: Descriptor
    arguments: Mapping[str, Any] = field(repr=False)
    identity: Identity | None
    meta: Mapping[str, Any] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)


Proceed = Callable[[HubCall], ToolResult]
Middleware = Callable[[HubCall, Proceed], ToolResult]


class Waiting(NamedTuple):
    """How the caller wants to wait for a call, which is not for middleware to change."""

    timeout: float | None
    total: Deadline | None
    on_progress: OnProgress
    raise_on_error: bool
    cancellation: Cancellation | None = None


def read_options(
    descriptor: Descriptor,
    arguments: Mapping[str, Any] | None,
    *,
    identity: Identity | None = None,
    timeout: float | None = None,
    total_timeout: float | None = None,
    on_progress: OnProgress = None,
    meta: Mapping[str, Any] | None = None,
    headers: Mapping[str, str] | None = None,
    raise_on_error: bool = True,
) -> tuple[HubCall, Waiting]:
    """The mappings are copied, so that a key which a middleware adds does not reach the caller's next call."""
    try:
        arguments = build.mapping("arguments", arguments)
        call = HubCall(descriptor, arguments, identity, build.mapping("meta", meta), build.mapping("headers", headers))
    except InvalidArguments as error:
        raise error.at(descriptor.server, step_of(descriptor)) from None
    return call, Waiting(timeout, total_deadline(total_timeout), on_progress, raise_on_error)


def step_of(descriptor: Descriptor) -> str:
    """What errors call it."""
    if descriptor.kind == "resource":
        return f"resources/read {mask_url(descriptor.remote_name)}"
    return f"{'tools/call' if descriptor.kind == 'tool' else 'prompts/get'} {descriptor.remote_name}"


def through(chain: Sequence[Middleware], call: HubCall, send: Proceed) -> ToolResult:
    """Pass a call through each middleware in turn, and then to `send`. The first is the outermost."""
    if not chain:
        return send(call)
    name = getattr(chain[0], "__name__", type(chain[0]).__name__)

    def proceed(changed: HubCall) -> ToolResult:
        if not isinstance(changed, HubCall):
            raise InvalidArguments(f"the middleware {name} must pass a HubCall to proceed")
        return through(chain[1:], changed, send)

    result = chain[0](call, proceed)
    if not isinstance(result, ToolResult):
        error = InvalidArguments(f"the middleware {name} must return a ToolResult, as in `return proceed(call)`")
        error.maybe_sent = True  # It may have proceeded.
        raise error
    return result
