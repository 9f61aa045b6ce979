"""An Operation is one thing that the caller asked for, such as one `call_tool`.

It can take many requests: pages of a list, rounds of input, a resend after a lost connection, a hub's attempts, a
task's polls. The same object goes through all of them, so that one place knows how much time is left, whose call it is,
and whether the server may have run anything. It is used in a `with` block, at whose end it cancels what is unanswered
and completes any error.
"""

from __future__ import annotations

import contextvars
from collections.abc import Mapping
from typing import Callable, Protocol

from ..errors import Error, Interruption, NotConnected, Timeout, TransportError, with_output
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire.jsonrpc import Message
from .callbacks import CallbackFailed, OnProgress
from .inbox import Cancellation, Inbox

_NO_HEADERS: Mapping[str, str] = {}
_LONGEST_TASK_ID = 1000  # The characters of it that an error quotes. An id that is cut short is of no use.


class Request(Protocol):
    """What an Operation needs of its latest request, which is a Call."""

    outcome: Message | Error | None

    def cancel(self, reason: str) -> bool: ...
    def stderr(self) -> str: ...


class Operation:
    def __init__(
        self,
        tracer: Tracer,
        step: str,
        deadline: Deadline,
        on_progress: OnProgress = None,
        *,
        repeatable: bool = False,
        cancellation: Cancellation | None = None,
    ) -> None:
        self._tracer = tracer
        self.step = step  # What errors call this operation, as in "tools/call add".
        self.deadline = deadline
        self.inbox = Inbox(on_progress, cancellation)
        # The caller's `contextvars`, for an auth object or a handler. It is None if the client acts for itself.
        self.context: contextvars.Context | None = contextvars.copy_context()
        self.headers = _NO_HEADERS  # The caller's HTTP headers, which go with every request of this operation.
        self.param_headers = _NO_HEADERS  # The headers that mirror a tool's arguments.
        # Whether the caller may have given credentials for this operation alone. If they are refused, that says
        # nothing about the connection.
        self.has_own_credentials = False
        self.identity = ""  # What its `_meta` says about who is calling. Cookies are kept apart by this, too.
        self.request: Request | None = None  # The latest request, until the operation ends.
        self.method = ""  # The method of that request.
        self.task_id: str | None = None  # The task that the server has started for it.
        # Whether running it twice does no harm, as with a list or a read-only tool.
        self.repeatable = repeatable
        self.replay = False  # Whether the user accepts that it may run twice, as a hub's policy can say.
        # Whether the server may have run any of its requests. Once true, it stays true.
        self.maybe_sent = False
        # Whether its request may still be answered on a connection that has been given up for new requests.
        self.outlasts_connection = True
        # Whether an error's message may quote the server's output, which can hold other callers' data.
        self.quotes_output = True
        self.takes_any_result = False  # Whether the caller reads the result itself, whatever its `resultType`.
        self.needed_input = False  # Whether a modern server has answered any of its requests with `input_required`.
        self.used_cache = False  # Whether any of its results has come from the cache.
        self.on_exit: list[Callable[[Operation], object]] = []

    def give_credentials(self, headers: Mapping[str, str], meta: Message) -> None:
        """Send the caller's headers with each request, and mask the secrets in them and in its `_meta`."""
        secrets = self._tracer.secrets
        held = secrets.hold(headers, meta)
        self.on_exit.append(lambda operation: secrets.release(held))
        self.headers, self.has_own_credentials = headers, bool(headers or held)
        who = [(key, meta[key]) for key in ("tenant", "user", "session") if key in meta]  # A hub's Identity.
        self.identity = repr([who, held]) if who or held else ""

    def may_resend(self) -> bool:
        """Whether it is safe to start again. Every resend asks this, the client's and the hub's."""
        if self.task_id is not None:
            return False  # The task goes on without us, so starting again would do its work twice.
        return self.repeatable or self.replay or not self.maybe_sent

    def helper(self, step: str, seconds: float = float("inf")) -> Operation:
        """Another operation, for harmless requests that this one needs. They do not count towards its `maybe_sent`.

        What they bring is shared with other callers, so they go without this caller's headers and context.
        """
        helper = internal_operation(self._tracer, step, self.deadline.within(seconds), self.inbox.cancellation)
        helper.outlasts_connection, helper.has_own_credentials = self.outlasts_connection, self.has_own_credentials
        return helper

    @property
    def wants_progress(self) -> bool:
        """Progress is for the callback, and also ends a silence."""
        return self.inbox.on_progress is not None or self.deadline.total is not self.deadline

    def cancel_request(self) -> None:
        if self.request is not None and self.request.outcome is None:
            self.request.cancel("the caller stopped waiting")

    def wind_down(self, seconds: float) -> None:
        """Allow a little time for tidying up, although the operation has timed out or been cancelled."""
        self.deadline = Deadline(seconds)
        self.inbox.cancellation = self.inbox.on_progress = None

    def __enter__(self) -> Operation:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            if error is not None:
                self._fail(error)
        finally:
            self.request = None  # It refers back to us, and would keep its result until the garbage collector ran.
            while self.on_exit:
                self.on_exit.pop()(self)

    def _fail(self, error: object) -> None:
        self.cancel_request()
        if isinstance(error, CallbackFailed):
            # It is the user's own error, and keeps its words. But the server had the request, or it would not have
            # reported progress or asked a question.
            error.error.maybe_sent = True
            raise error.error from error.error.__cause__
        if isinstance(error, Error):
            self._complete(error)
        elif isinstance(error, Interruption) and self.task_id is not None:
            error.task_id = self._tracer.secrets.excerpt(self.task_id, _LONGEST_TASK_ID)

    def _complete(self, error: Error) -> None:
        """Make an error speak of the whole operation, and not of the request that happened to fail."""
        excerpt = self._tracer.secrets.excerpt
        error.at(self._tracer.server, excerpt(self.step))
        error.maybe_sent, error.task_id = self.maybe_sent, self.task_id
        if self.request is not None:
            error.stderr = error.stderr or self.request.stderr()
        outcome_is_unknown = isinstance(error, (TransportError, Timeout, NotConnected))
        if self.task_id is not None:
            error.cause += f"; the task's id is {excerpt(self.task_id, _LONGEST_TASK_ID)}"
        elif self.maybe_sent and outcome_is_unknown and self.step.startswith("tools/call"):
            error.cause += "; the call may have run"
        if self.quotes_output:
            error.cause, error.output = with_output(error), ""


def internal_operation(
    tracer: Tracer, step: str, deadline: Deadline, cancellation: Cancellation | None = None
) -> Operation:
    """An operation that the client starts for its own ends."""
    operation = Operation(tracer, step, deadline, repeatable=True, cancellation=cancellation)
    operation.context = None
    operation.quotes_output = False  # It is not known yet who will be shown its error.
    operation.outlasts_connection = False  # It may be holding up the very thread that has to reconnect.
    return operation
