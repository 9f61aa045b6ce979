"""What a raw connection is on every transport: it sends, and files whatever arrives under an exchange.

- Reader threads only queue work. It is done on the checker's thread, inside `wait`, so exchanges need no locks.
- Everything is kept for the checks to look at. A server that sends too much therefore loses its connection.
"""

from __future__ import annotations

import itertools
import json
import queue
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ...errors import ProtocolError
from ...system.deadline import Deadline
from ...system.mailbox import Mailbox
from ...trace import new_label
from ...wire import jsonrpc
from ...wire.jsonrpc import Message
from ...wire.revisions import SUBSCRIPTION_ID
from ..exchange import Exchange, Received
from ..settings import Settings
from ..values import dig
from .decoding import LIMITS, decode

MAX_MESSAGES = 20_000
MAX_BYTES = 4 * LIMITS.message_size
Headers = Mapping[str, "str | None"]  # None leaves out a header that would usually be sent.

_ids = itertools.count(1)


class RawConnection:
    def __init__(self, settings: Settings) -> None:
        self.id = next(_ids)
        self.settings, self.tracer = settings, settings.tracer.labelled(connection=new_label())
        self.exchanges: list[Exchange] = []
        self.received: list[Received] = []
        self.lost_reason = ""  # Once this is set, nothing more can be sent.
        self.session_id: str | None = None
        self.client_capabilities: Message = {}  # Those that the checker declares on this connection.
        self.on_request: Callable[[Message], None] = lambda message: None
        self._inbox: Mailbox[Callable[[], None]] = Mailbox()
        self._messages_kept = self._bytes_kept = 0
        self._closed = False

    def send(self, sent: Any, check_id: str, headers: Headers | None = None) -> Exchange:
        """Send a message, a batch or bytes, without waiting."""
        exchange = self._new_exchange(sent, check_id)
        data = sent if isinstance(sent, bytes) else json.dumps(sent).encode()
        self._write(exchange, data, headers or {})
        return exchange

    def wait(self, until: Callable[[], object], seconds: float) -> bool:
        """Handle what arrives until the condition holds, time is up or the connection is lost. Returns if it holds."""
        deadline = Deadline(seconds)
        while not until():
            try:
                work = self._inbox.get(timeout=0 if self.lost_reason else deadline.left())
            except queue.Empty:
                return False
            work()
            if deadline.expired:
                break
        return bool(until())

    def close_stream(self, exchange: Exchange) -> None:
        """Stop reading the exchange's HTTP response, if it has one."""

    def close(self) -> None:
        """A subclass stops its readers first. What they have queued is still filed, for the passive checks."""
        self._mark_lost("the checker closed the connection")
        self.on_request, self._closed = lambda message: None, True
        self.wait(lambda: False, self.settings.timeout)

    def _write(self, exchange: Exchange, data: bytes, headers: Headers) -> None:
        raise NotImplementedError

    def _new_exchange(self, sent: Any, check_id: str) -> Exchange:
        exchange = Exchange(self.id, sent, check_id)
        self.exchanges.append(exchange)
        return exchange

    # These two are called by reader threads.

    def _queue(self, work: Callable[..., None], *args: Any) -> None:
        self._inbox.put(partial(work, *args))

    def _count_against_limits(self, data: bytes) -> None:
        self._messages_kept += 1
        self._bytes_kept += len(data)
        if self._messages_kept > MAX_MESSAGES or self._bytes_kept > MAX_BYTES:
            raise ProtocolError(f"the server sent more than the checker keeps ({self._messages_kept} messages so far)")

    # The rest runs on the checker's thread.

    def _mark_lost(self, reason: str) -> None:
        self.lost_reason = self.lost_reason or reason

    def _receive(self, data: bytes, carrier: Exchange | None = None) -> None:
        """File a line, an event or a body. Over Streamable HTTP, `carrier` is the exchange whose response had it."""
        if not data.strip():
            return
        try:
            messages, flaws = decode(data)
        except ProtocolError as error:
            self._mark_lost(error.cause)
            return
        # The body of an HTTP error need not be a message.
        if carrier is None or carrier.status < 300:
            (carrier or self.exchanges[-1]).flaws.extend((flaw, data) for flaw in flaws)
        for message in messages:
            self._receive_message(message, carrier)

    def _receive_message(self, message: Message, carrier: Exchange | None) -> None:
        exchange = carrier or self._exchange_for(message)
        received = Received(message, exchange, after_reply=exchange.reply is not None, time=time.monotonic())
        self.received.append(received)
        exchange.received.append(received)
        if jsonrpc.is_request(message):
            self.on_request(message)
        elif jsonrpc.is_response(message) and exchange.reply is None:
            # A response that is a whole HTTP body can answer nothing else, however wrong its id is.
            is_whole_body = bool(carrier and carrier.body)
            if not (is_whole_body or message.get("id") is None or _sent_id(exchange, message["id"])):
                return
            if self._closed and exchange.no_reply_reason:
                exchange.late_reply = message  # No client would have had it, so it must not pass for an answer.
            else:
                exchange.reply, exchange.seconds = message, time.monotonic() - exchange.started

    def _exchange_for(self, message: Message) -> Exchange:
        """The exchange that a message on a shared channel refers to, by an id or a progress token; else the latest."""
        is_response = jsonrpc.is_response(message)
        params = message.get("params")
        request_id = message.get("id") if is_response else dig(params, "_meta", SUBSCRIPTION_ID)
        token = dig(params, "progressToken")
        latest = self.exchanges[-1]
        for exchange in reversed(self.exchanges):
            if _sent_id(exchange, request_id) or (token and token == dig(exchange.params, "_meta", "progressToken")):
                # A new answer under a used id is most likely meant for the request that is waiting.
                was_answered = exchange.id is not None and dig(exchange.reply, "id") == request_id
                reuses_id = is_response and was_answered and exchange.reply != message
                is_waiting = latest.id is not None and latest.reply is None
                return latest if reuses_id and is_waiting else exchange
        if is_response and request_id is None:
            # It most likely answers something that had no id, even if a request has been sent since.
            for exchange in reversed(self.exchanges[-2:]):
                if exchange.id is None and exchange.reply is None:
                    return exchange
        return latest


def _sent_id(exchange: Exchange, request_id: Any) -> bool:
    """An id that comes back as another type, such as "7" for 7, still matches. `jsonrpc.same-id` reports that."""
    return any(request_id == each or str(request_id) == str(each) for each in exchange.ids)
