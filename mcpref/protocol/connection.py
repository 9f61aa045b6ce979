"""A Connection pairs requests with their responses, over one transport.

A call waits on one mailbox. Its progress, its response, a failed send and a lost connection all arrive there, so
there is one wait and it has a deadline. A lost Connection is never revived: another is built.
"""

from __future__ import annotations

import copy
import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Callable, Optional

from ..errors import Error, NotConnected, ProtocolError, RemoteError, Timeout, TransportError, shielded
from ..limits import Limits
from ..system.deadline import Deadline
from ..system.mailbox import Mailbox
from ..trace import Tracer
from ..transports.base import Transport, Withdraw
from ..wire import jsonrpc
from ..wire.jsonrpc import Message, member


@dataclass(frozen=True)
class Progress:
    """How far a request has come. `total` is None when the server does not know."""

    progress: float
    total: float | None
    message: str | None
    raw: Message = field(repr=False)


OnProgress = Optional[Callable[[Progress], object]]


class Call:
    """One request, from its id to its outcome."""

    def __init__(self, request_id: int, mailbox: Mailbox[Message | None] | None) -> None:
        self.id = request_id
        # It holds the params of progress notifications, and None as a sign to look at the call again.
        self.mailbox: Mailbox[Message | None] = mailbox or Mailbox()
        self.outcome: Message | Error | None = None  # the result, or why there is none
        self.stranded = False  # by the loss of the connection, whose error it shares with others
        self.clue = ""  # to why it has no outcome
        self.withdraw: Withdraw = lambda: True  # until the transport has said, assume the worst
        self.on_end: Callable[[], None] | None = None  # set on a request that stays open with nobody waiting

    def wait(
        self, deadline: Deadline, until: Callable[[], object] | None = None, on_progress: OnProgress = None
    ) -> None:
        """Return at the outcome, at the deadline, or when `until()` holds."""
        while (self.outcome is None or self.mailbox.items) and not (until and until()):
            try:
                params = self.mailbox.get(timeout=deadline.left())
            except queue.Empty:
                return
            if params and on_progress:
                done, total = (
                    params.get(key) if type(params.get(key)) in (int, float) else None for key in ("progress", "total")
                )
                shielded(on_progress)(Progress(done or 0, total, member(params, "message", str), params))
                if deadline.expired:  # progress does not put the deadline off
                    return


class Connection:
    def __init__(self, transport: Transport, tracer: Tracer, limits: Limits, on_lost: Callable[[], None]) -> None:
        self.transport = transport
        self.on_message: Callable[[Message], None] = lambda message: None  # a dialect takes the server's own messages
        self.lost: Error | None = None  # the first failure stays the cause
        self.heard_at = time.monotonic()
        self._tracer, self._limits, self._on_lost = tracer, limits, on_lost
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._pending: dict[int, Call] = {}
        self._abandoned: deque[int] = deque(maxlen=1000)  # cancelled or failed, so their responses may still come

    def request(
        self,
        method: str,
        params: Message | None,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
        on_progress: OnProgress = None,
    ) -> Message:
        """Send a request and return its result."""
        call = self.new_call()
        if on_progress:  # the id is unique, so it serves as the token
            params = {**(params or {}), "_meta": {**(member(params, "_meta", dict) or {}), "progressToken": call.id}}
        try:
            self.begin(call, method, params, deadline, headers)
            call.wait(deadline, on_progress=on_progress)
            return self.result(call, deadline)
        finally:  # also on Ctrl-C, and when `on_progress` raises
            if call.outcome is None:
                self.cancel(call, "the caller stopped waiting")

    def new_call(self, mailbox: Mailbox[Message | None] | None = None) -> Call:
        return Call(next(self._ids), mailbox)

    def begin(
        self,
        call: Call,
        method: str,
        params: Message | None,
        deadline: Deadline,
        headers: Mapping[str, str] | None = None,
    ) -> Call:
        """Send a request without waiting for it."""
        if deadline.expired:
            raise Timeout(f"the {deadline.seconds:g} s were up before {method} could be sent")
        with self._lock:
            if self.lost is not None:
                raise _copy(self.lost, maybe_sent=False)
            self._pending[call.id] = call
        try:
            message = jsonrpc.request(call.id, method, params)
            call.withdraw = self._send(message, headers, deadline, lambda error: self.end(call.id, error))
        except Error:  # it never left, so there is nothing to cancel
            self._pending.pop(call.id, None)
            raise
        return call

    def result(self, call: Call, deadline: Deadline, *, cancellable: bool = True) -> Message:
        """The result of a call that has been waited for. If it has none yet, it is cancelled."""
        outcome = call.outcome
        if outcome is None:
            reason = f"no answer within {deadline.seconds:g} s"
            maybe_sent = self.cancel(call, reason if cancellable else None)
            raise Timeout(reason + call.clue + self.transport.clue(), maybe_sent=maybe_sent)
        if isinstance(outcome, Error):
            raise _copy(outcome, maybe_sent=call.withdraw()) if call.stranded else outcome
        return outcome

    def cancel(self, call: Call, reason: str | None) -> bool:
        """Give a call up, telling the server if there is a `reason`. Returns whether it may have reached the server."""
        self._abandoned.append(call.id)
        unanswered = self._pending.pop(call.id, None) is not None
        maybe_sent = call.withdraw()
        if unanswered and maybe_sent and self.transport.hangs_up_to_cancel:
            self._tracer.note(f"hanging up, which cancels request {call.id}")
        elif unanswered and maybe_sent and reason:
            self.post(jsonrpc.notification("notifications/cancelled", {"requestId": call.id, "reason": reason}))
        return maybe_sent

    def notify(self, method: str, deadline: Deadline) -> None:
        """Send a notification, and wait until it is delivered so that the next message cannot overtake it."""
        delivered: Mailbox[Error | None] = Mailbox()
        self._send(jsonrpc.notification(method), None, deadline, delivered.put)
        with suppress(queue.Empty):  # some servers never answer a notification's POST
            if error := delivered.get(timeout=min(2, deadline.left() / 2)):
                raise error

    def post(self, message: Message) -> None:
        """Send a response or a notification, and forget it. A server that is gone has no use for it."""
        with suppress(TransportError):
            self._send(message, None, Deadline(5), lambda error: None)

    def is_pending(self, request_id: int) -> bool:
        return request_id in self._pending

    def waiting(self) -> set[int]:
        """The ids of the calls that someone waits for."""
        return {call.id for call in self._pending.copy().values() if call.on_end is None}

    def close(self, grace: float) -> None:
        self.lose(NotConnected("the client was closed"))
        self.transport.close(grace)

    # The transport calls the rest.

    def receive(self, message: Message) -> None:
        self.heard_at = time.monotonic()
        if self._tracer.on:
            self._tracer.record("message", direction="receive", message=message)
        if jsonrpc.is_response(message):
            self._respond(message)
        elif message["method"] == "notifications/progress":
            params = member(message, "params", dict) or {}
            call = self._pending.get(jsonrpc.own_id(params.get("progressToken")) or 0)
            if call is not None and len(call.mailbox.items) < self._limits.queued_events:
                call.mailbox.put(params)
        elif isinstance(message["method"], str):
            self.on_message(message)

    def end(self, request_id: int, outcome: Message | Error | None) -> bool:
        """Give a call its outcome. Returns whether it was still pending."""
        call = self._pending.pop(request_id, None) if outcome is not None else None
        if call is None:
            return False
        if isinstance(outcome, Error):
            self._abandoned.append(request_id)
        call.outcome = outcome
        call.mailbox.put(None)
        if call.on_end is not None:
            call.on_end()
        return True

    def lose(self, error: Error, *, pending_too: bool = True) -> None:
        with self._lock:
            self.lost = self.lost or copy.copy(error)
        for call in self._pending.copy().values() if pending_too else ():
            call.stranded = True
            self.end(call.id, error)
        self._on_lost()

    def _respond(self, message: Message) -> None:
        request_id, result, error = jsonrpc.own_id(message.get("id")), message.get("result"), message.get("error")
        outcome: Message | Error
        if error or (error is not None and result is None):
            outcome = jsonrpc.remote_error(error, self._tracer.secrets)
        elif isinstance(result, dict):
            outcome = result
        elif result in (None, []) and "result" in message:
            self._tracer.warn("the server sends an empty result that is not an object")
            outcome = {}
        else:
            outcome = ProtocolError(f"the response has no result object: {self._tracer.secrets.excerpt(repr(message))}")
        if request_id is not None and type(message["id"]) is not int:
            self._tracer.warn("the server changes the type of request ids")
        if isinstance(outcome, RemoteError) and message.get("id") is None:
            for call in self._pending.copy().values():  # it may be meant for any of them, or for none
                call.clue = f"; meanwhile the server sent an error without an id: {outcome.cause}"
        if not self.end(request_id or 0, outcome) and request_id not in self._abandoned and self.lost is None:
            detail = outcome.cause if isinstance(outcome, Error) else f"id {message.get('id')!r}"
            self._tracer.warn("ignoring a response that no request waits for", detail)

    def _send(
        self,
        message: Message,
        headers: Mapping[str, str] | None,
        deadline: Deadline,
        done: Callable[[Error | None], object],
    ) -> Withdraw:
        if self._tracer.on:
            self._tracer.record("message", direction="send", message=message)
        return self.transport.send(message, headers or {}, deadline, done)


def _copy(error: Error, maybe_sent: bool) -> Error:
    """One cause can fail many calls, and each gets an exception of its own."""
    error = copy.copy(error)
    if isinstance(error, (TransportError, Timeout)):
        error.maybe_sent = maybe_sent
    return error
