"""A Connection pairs requests with their responses, over one transport. A Call is one of those requests.

    call = connection.start(operation, "tools/list", None)
    result = call.result()

A caller waits in its operation's inbox and nowhere else. Progress, the response, a failed send and a lost connection
all wake it there, so there is one wait and it has a deadline. A lost Connection is never revived: another is built.

There is no lock here, so `close` is safe in a signal handler. Whoever pops a call from `_pending` decides its end.
"""

from __future__ import annotations

import contextvars
import copy
import functools
import itertools
import math
import queue
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Callable, Protocol

from ..errors import Error, NotConnected, Timeout, TransportError
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.mailbox import Mailbox
from ..trace import Tracer
from ..transports.base import OnSent, Transport, Withdraw
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member
from ..wire.quirks.messages import echoed_id, explain_stray, tidy_request, tidy_response
from .operation import Operation

# A legacy server must get no cancellation of `initialize`, and no notification before it (cancellation, "Behavior
# Requirements"). `server/discover` may be sent to a legacy server too, and is no work to cancel.
_NEVER_CANCELLED = ("initialize", "server/discover")
_ASK_NOTHING = (*_NEVER_CANCELLED, "ping", "tools/list", "prompts/list", "resources/list", "resources/templates/list")


class Listener(Protocol):
    """Follows a request that stays open with nobody waiting for it, as a subscription does."""

    def on_notification(self, call: Call, message: Message) -> None:
        """A notification has named this request as its subscription."""

    def on_end(self) -> None:
        """The request has ended, and not because we cancelled it."""


class Call:
    """One request, from its id to its outcome."""

    def __init__(self, connection: Connection, request_id: int, method: str, operation: Operation) -> None:
        self._connection, self._deadline = connection, operation.deadline
        self.id, self.method, self.operation = request_id, method, operation
        self.outcome: Message | Error | None = None  # The result, or why there will be none.
        self.connection_lost = False  # Whether the outcome is the connection's error, which other calls share.
        self.creates_task = False  # Whether it asks for a task of 2025-11-25.
        self.listener: Listener | None = None
        self.withdraw: Withdraw = _assume_sent  # The transport replaces this.

    @property
    def may_ask(self) -> bool:
        """Whether a server may put a question to the user in order to answer this."""
        return self.method not in _ASK_NOTHING

    def result(self) -> Message:
        """Wait for the result until the operation's deadline. If it has not come by then, cancel the call."""
        self.wait(self._deadline)
        outcome = self.outcome
        if outcome is None:
            raise self._connection.time_out(self, self._deadline)
        if not isinstance(outcome, Error):
            self._deadline.restart()
            return outcome
        if self.connection_lost:
            outcome = copy.copy(outcome)
            outcome.maybe_sent = self.withdraw()
        raise outcome

    def wait(self, deadline: Deadline, until: Callable[[], object] | None = None) -> None:
        """Return at the outcome, at the deadline, or when `until()` holds. Progress is reported meanwhile."""
        self.operation.inbox.wait(deadline, lambda: self.outcome is not None or (until and until()))

    def cancel(self, reason: str) -> bool:
        """Give the call up, unless it has ended, and tell the server. Returns whether the server may have it."""
        return self._connection.abandon(self, reason)

    def stderr(self) -> str:
        return self._connection.transport.stderr()


class Connection:
    def __init__(self, transport: Transport, tracer: Tracer, limits: Limits, on_lost: Callable[[], None]) -> None:
        self.transport = transport
        self.tracer, self._limits, self._on_lost = tracer, limits, on_lost
        self._own_context = contextvars.copy_context()  # For the messages that belong to no caller.
        # A dialect sets this, to get the server's own requests and notifications, with the id of the request in whose
        # reply each came.
        self.on_message: Callable[[Message, int | None], None] = lambda message, in_reply_to: None
        self.lost: Error | None = None  # Why nothing more can be sent. The first failure stays the cause.
        self.heard_at = time.monotonic()
        self._ids = itertools.count(1)
        self._newest_id = 0
        # The latest response that matched no request, and the newest id when it came. It may explain a timeout.
        self._stray: tuple[Message, int] = ({}, 0)
        self._pending: dict[int, Call] = {}
        self._abandoned: deque[int] = deque(maxlen=1000)  # Responses to these may still come, and are no fault.
        self.gave_up_at = -math.inf  # When a call that may still ask a question was last given up.
        # A task of 2025-11-25 goes on after its request has been answered. Its progress comes under that request's id,
        # and its questions under the task's id. Either leads to the operation that is following it.
        self.task_operations: dict[int | str, Operation] = {}

    def start(
        self,
        operation: Operation,
        method: str,
        params: Message | None,
        headers: Mapping[str, str] | None = None,
        listener: Listener | None = None,
    ) -> Call:
        """Send a request without waiting for its response."""
        deadline = operation.deadline
        operation.inbox.raise_if_cancelled()
        if deadline.expired:
            again = " again" if operation.maybe_sent else ""
            raise Timeout(f"the {deadline} were up before {method} could be sent{again}")
        request_id = self._newest_id = next(self._ids)
        call = operation.request = Call(self, request_id, method, operation)
        call.listener, operation.method = listener, method
        call.creates_task = params is not None and "task" in params and method == "tools/call"
        if operation.headers:
            headers = {**operation.headers, **(headers or {})}
        if operation.wants_progress:
            # A server reports progress only if the request has a token. The id is unique, so it serves as one.
            params = {**(params or {}), "_meta": {**(member(params, "_meta", dict) or {}), "progressToken": request_id}}
            if call.creates_task:
                self.watch_task(request_id, operation)
        message = jsonrpc.request(request_id, method, params)
        # `mark_lost` sets `lost` and then fails what is pending. We do the reverse, so one of us sees the other.
        self._pending[request_id] = call
        try:
            if self.lost is not None:
                raise copy.copy(self.lost)
            on_sent = functools.partial(self._on_sent, request_id)
            call.withdraw = self._context(operation).run(
                self.transport.send, message, headers or {}, deadline, on_sent, operation.identity
            )
        except Error as error:
            self._pending.pop(request_id, None)
            error.maybe_sent = False
            raise
        return call

    def notify(self, method: str, deadline: Deadline) -> None:
        """Send a notification, and wait until it is delivered, so that the next message cannot overtake it."""
        delivered: Mailbox[Error | None] = Mailbox()
        self._send(jsonrpc.notification(method), None, deadline, delivered.put)
        with suppress(queue.Empty):  # Some servers never answer a notification's POST.
            if error := delivered.get(timeout=min(2, deadline.left() / 2)):
                raise error

    def send_one_way(self, message: Message, operation: Operation | None = None) -> None:
        """Send a response or a notification, and forget it. A server that is gone has no use for it."""
        with suppress(TransportError, NotConnected):
            self._send(message, operation, Deadline(5), lambda error: None)

    def watch_task(self, key: int | str, operation: Operation) -> None:
        """Enter an operation in `task_operations`, until it ends."""
        if self.task_operations.get(key) is not operation:
            self.task_operations[key] = operation
            operation.on_exit.append(lambda operation: self.task_operations.pop(key, None))

    def pending(self, request_id: object) -> Call | None:
        """The unanswered call that the server means by this id."""
        return self._pending.get(echoed_id(request_id) or 0)  # Our ids start at 1, so 0 matches nothing.

    def awaited(self) -> set[Call]:
        """The calls that someone is waiting for."""
        return {call for call in self._pending.copy().values() if call.listener is None}

    def close(self, grace: float) -> None:
        self.mark_lost(NotConnected("the client was closed"))
        self.transport.close(grace)

    # A Call uses these two.

    def abandon(self, call: Call, reason: str) -> bool:
        if call.id in self._pending:
            self._abandoned.append(call.id)
            self._note_given_up(call)
        was_pending = self._pending.pop(call.id, None) is not None
        maybe_sent = call.withdraw()
        # Only `tasks/cancel` may stop a request for a task (cancellation, "Behavior Requirements").
        may_cancel = call.method not in _NEVER_CANCELLED and not call.creates_task
        if was_pending and maybe_sent and may_cancel and not self.transport.hangs_up_to_cancel:
            params = {"requestId": call.id, "reason": reason}
            self.send_one_way(jsonrpc.notification("notifications/cancelled", params), call.operation)
        return maybe_sent

    def time_out(self, call: Call, deadline: Deadline) -> Timeout:
        """Cancel a call. The error names whatever has been seen that may explain the silence."""
        reason = f"no answer within {deadline}"
        error = Timeout(reason, maybe_sent=call.cancel(reason))
        stray, newest_id = self._stray
        if call.id <= newest_id:
            explain_stray(error, stray, call.id, self.tracer.secrets)
        self.transport.explain_silence(error)
        return error

    # The transport uses these four.

    def receive(self, message: Message, in_reply_to: int | None = None) -> None:
        self.heard_at = time.monotonic()
        if jsonrpc.is_response(message):
            self._receive_response(message)
        elif (tidy := tidy_request(message, self.tracer.forgive)) is None:
            pass
        elif tidy["method"] != "notifications/progress":
            self.on_message(tidy, in_reply_to)
        else:
            self._receive_progress(tidy.get("params", {}))

    def resolve(self, request_id: int, outcome: Error) -> None:
        outcome.maybe_sent = True  # The server has answered, so it had the request.
        self._fail(request_id, outcome)

    def refuse_credentials(self, request_id: int, error: Error) -> None:
        call = self._pending.get(request_id)
        if call is not None and not call.operation.has_own_credentials:
            self.mark_lost(error, fail_pending=False)  # They are the client's, so every request would be refused.

    def mark_lost(self, error: Error, *, fail_pending: bool = True) -> None:
        self.lost = self.lost or copy.copy(error)
        for call in self._pending.copy().values():
            if fail_pending or not call.operation.outlasts_connection:
                self._end(call.id, error, connection_lost=True)
        self._on_lost()

    def _receive_progress(self, params: Message) -> None:
        token = echoed_id(params.get("progressToken")) or 0
        call = self._pending.get(token)
        if operation := call.operation if call else self.task_operations.get(token):
            operation.deadline.restart()
            operation.inbox.add_progress(params, self._limits)

    def _receive_response(self, message: Message) -> None:
        response = tidy_response(message, self.tracer.forgive)
        outcome = jsonrpc.outcome(response, self.tracer.secrets)
        if isinstance(outcome, Error):
            outcome.maybe_sent = True
        if self._end(response["id"], outcome) or response["id"] in self._abandoned or self.lost is not None:
            return
        detail = outcome.cause if isinstance(outcome, Error) else f"id {message.get('id')!r}"
        self.tracer.forgive("ignoring a response that no request waits for", detail)
        self._stray = {"id": message.get("id"), "error": response.get("error")}, self._newest_id

    def _on_sent(self, request_id: int, error: Error | None) -> None:
        if error is None:
            return
        if error.maybe_sent and (call := self._pending.get(request_id)):
            self._note_given_up(call)  # A gateway may have tired of waiting, while the tool goes on.
        self._fail(request_id, error)

    def _note_given_up(self, call: Call) -> None:
        if call.may_ask:
            self.gave_up_at = time.monotonic()

    def _fail(self, request_id: int, error: Error) -> None:
        self._abandoned.append(request_id)
        self._end(request_id, error)

    def _end(self, request_id: int, outcome: Message | Error, *, connection_lost: bool = False) -> bool:
        """Give a call its outcome. Returns whether it was still pending."""
        call = self._pending.pop(request_id, None)
        if call is None:
            return False
        if call.creates_task and (task_id := member(member(outcome, "task", dict), "taskId", str)):
            self.watch_task(task_id, call.operation)  # The very next message may be the task's first question.
        call.connection_lost = connection_lost
        call.outcome = outcome
        call.operation.inbox.wake()
        if call.listener is not None:
            call.listener.on_end()
        return True

    def _send(self, message: Message, operation: Operation | None, deadline: Deadline, on_sent: OnSent) -> None:
        headers, identity = (operation.headers, operation.identity) if operation else ({}, "")
        self._context(operation).run(self.transport.send, message, headers, deadline, on_sent, identity)

    def _context(self, operation: Operation | None) -> contextvars.Context:
        """The `contextvars` in which a message is sent, by which an auth object can tell whose it is."""
        return (self._own_context if operation is None or operation.context is None else operation.context).copy()


def _assume_sent() -> bool:
    return True
