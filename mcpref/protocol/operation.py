"""An Operation is one thing that the caller asked for, such as one `call_tool`.

It can take many requests: pages of a list, rounds of input, a resend after a lost connection, a hub's attempts. The
same object goes through all of them, so that one place knows how much time is left, and whether the server may have
run anything. It is used in a `with` block, at whose end it cancels what is unanswered and completes any error.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Callable, Optional, Protocol, TypeVar

from ..errors import Error, NotConnected, Timeout, TransportError, with_output
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire.jsonrpc import Message

T = TypeVar("T")

_NO_HEADERS: Mapping[str, str] = {}


@dataclass(frozen=True)
class Progress:
    """How far a request has come. `total` is None when the server does not know."""

    progress: float
    total: float | None
    message: str | None
    raw: Message = field(repr=False)


OnProgress = Optional[Callable[[Progress], object]]


class Request(Protocol):
    """What an Operation needs of its latest request, which is a Call."""

    method: str
    outcome: Message | Error | None

    def cancel(self, reason: str) -> bool: ...
    def stderr(self) -> str: ...


class Operation:
    def __init__(
        self, tracer: Tracer, step: str, deadline: Deadline, on_progress: OnProgress = None, *, repeatable: bool = False
    ) -> None:
        self._tracer = tracer
        self.step = step  # What errors call this operation, as in "tools/call add".
        self.deadline = deadline
        self.on_progress = on_progress
        self.headers = _NO_HEADERS  # HTTP headers for this operation's requests alone.
        self.request: Request | None = None
        # Whether running it twice does no harm, as with a list or a read-only tool.
        self.repeatable = repeatable
        self.replay = False  # Whether the user accepts that it may run twice, as a hub's policy can say.
        # Whether the server may have run any of its requests. Once true, it stays true.
        self.maybe_sent = False
        # Whether an error's message may quote the server's output, which can hold other callers' data.
        self.quotes_output = True

    def may_resend(self) -> bool:
        """Whether it is safe to start again. Every resend asks this, the client's and the hub's."""
        return self.repeatable or self.replay or not self.maybe_sent

    def on_the_side(self, step: str, seconds: float = float("inf")) -> Operation:
        """Another operation, for harmless requests that this one needs. They do not count towards its `maybe_sent`."""
        return internal_operation(self._tracer, step, self.deadline.within(seconds))

    def __enter__(self) -> Operation:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if error is None:
            return
        if self.request is not None and self.request.outcome is None:
            self.request.cancel("the caller stopped waiting")
        if isinstance(error, CallbackFailed):
            # It is the user's own error, and keeps its words. But the server had the request, or it would not have
            # reported progress or asked a question.
            error.error.maybe_sent = True
            raise error.error from error.error.__cause__
        if isinstance(error, Error):
            self._complete(error)

    def _complete(self, error: Error) -> None:
        """Make an error speak of the whole operation, and not of the request that happened to fail."""
        error.at(self._tracer.server, self._tracer.secrets.excerpt(self.step))
        error.maybe_sent = self.maybe_sent
        if self.request is not None:
            error.stderr = error.stderr or self.request.stderr()
        outcome_is_unknown = isinstance(error, (TransportError, Timeout, NotConnected))
        if self.maybe_sent and outcome_is_unknown and self.step.startswith("tools/call"):
            error.cause += "; the call may have run"
        if self.quotes_output:
            error.cause, error.output = with_output(error), ""


def internal_operation(tracer: Tracer, step: str, deadline: Deadline) -> Operation:
    """An operation that the client starts for its own ends. It is not known yet who will be shown its error."""
    operation = Operation(tracer, step, deadline, repeatable=True)
    operation.quotes_output = False
    return operation


class CallbackFailed(Exception):
    """Carries an Error from the user's callback out to the Operation.

    The callback may have called another server. Unwrapped, its error could be taken for this request's, and get the
    request sent again.
    """

    def __init__(self, error: Error) -> None:
        super().__init__(error)
        self.error = error


def run_callback(callback: Callable[[Any], T], argument: Any) -> T:
    """Call the user's code in the middle of an operation."""
    try:
        return callback(argument)
    except Error as error:
        raise CallbackFailed(error) from error
