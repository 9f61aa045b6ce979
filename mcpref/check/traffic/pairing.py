"""Filing the messages of one recorded connection under their exchanges.

- A message in the response to a POST belongs to that POST. Anywhere else it belongs to the request that it names, by an
  id or a progress token.
- Either side may have broken any rule, so nothing is assumed of a message.
"""

from __future__ import annotations

from collections import deque
from typing import Any

from ...wire import jsonrpc
from ...wire.jsonrpc import Message
from ...wire.revisions import LOG_LEVEL, LOG_LEVELS, SUBSCRIPTION_ID
from ..exchange import Received
from ..values import dig
from .model import RecordedConnection, RecordedExchange, id_key


class Pairing:
    def __init__(self, connection: RecordedConnection) -> None:
        self.connection = connection
        self._waiting: dict[str, deque[RecordedExchange]] = {}  # The requests without a reply, by id.
        self._by_id: dict[str, RecordedExchange] = {}  # The latest request with each id.
        self._by_token: dict[str, RecordedExchange] = {}
        self._wanting_logs: dict[str, list[RecordedExchange]] = {level: [] for level in LOG_LEVELS}
        self._malformed: deque[RecordedExchange] = deque()  # An error without an id most likely answers these.
        self._questions: dict[str, Received] = {}  # The server's own requests that have no response, by id.
        self._latest: deque[RecordedExchange] = deque(maxlen=2)

    def has_used(self, request_id: Any) -> bool:
        return id_key(request_id) in self._by_id

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def new_exchange(self, record: int, time: float) -> RecordedExchange:
        exchange = RecordedExchange(self.connection.id, None, "", started=time, record=record, params={}, meta={})
        self.connection.recorded.append(exchange)
        return exchange

    def file_sent(self, exchange: RecordedExchange) -> None:
        """Remember what the server's messages may refer to."""
        sent = exchange.sent
        self._latest.append(exchange)
        if exchange.in_batch or exchange.sent_flaw or not exchange.is_well_formed:
            self._malformed.append(exchange)
        if exchange.id is not None:
            self._file_request(exchange)
        elif exchange.method == "notifications/cancelled":
            exchange.cancels = self._by_id.get(id_key(exchange.params.get("requestId")))
            if exchange.cancels:
                exchange.cancels.is_cancelled = True
        elif isinstance(sent, dict) and not exchange.method:
            exchange.answers = self._questions.pop(id_key(sent.get("id")), None)

    def _file_request(self, request: RecordedExchange) -> None:
        key = id_key(request.id)
        self._by_id[key] = request
        if "progressToken" in request.meta:
            self._by_token[id_key(request.meta["progressToken"])] = request
        if request.meta.get(LOG_LEVEL) in LOG_LEVELS and request.method != "subscriptions/listen":
            self._wanting_logs[request.meta[LOG_LEVEL]].append(request)
        if request.http_method and self.connection.transport != "sse":
            return  # Its reply comes in the response to its own POST, whatever other requests have its id.
        rivals = self._waiting.setdefault(key, deque())
        while rivals and rivals[0].status >= 300:  # It was refused, so its id is free to be sent again.
            rivals.popleft()
        if rivals:
            rivals[-1].is_ambiguous = request.is_ambiguous = True
        rivals.append(request)

    def file_received(self, message: Message, carrier: RecordedExchange | None, record: int, time: float) -> Received:
        """`carrier` is the HTTP request in whose response the message came."""
        is_response = jsonrpc.is_response(message)
        came_with_its_post = carrier is not None and carrier.http_method == "POST"
        if carrier is not None and (came_with_its_post or carrier.status >= 300):
            exchange = self._member_of_batch(carrier, message) if carrier.in_batch else carrier
            answered = exchange if is_response and _can_answer(message, exchange) else None
        elif is_response:
            exchange, answered = self._request_for(message, carrier, record, time)
        else:
            exchange, answered = self._subject_of(message) or self.new_exchange(record, time), None
        # Only within one stream is it certain which of two messages came first.
        is_in_order = came_with_its_post or self.connection.transport != "streamable_http"
        received = Received(message, exchange, exchange.reply is not None and is_in_order, time, record)
        exchange.received.append(received)
        self.connection.received.append(received)
        if answered is not None and answered.reply is None and not answered.is_ambiguous:
            answered.set_reply(message, record, time)
        if not is_response and message.get("id") is not None:
            self._questions[id_key(message["id"])] = received
        return received

    def _member_of_batch(self, first: RecordedExchange, message: Message) -> RecordedExchange:
        named = self._by_id.get(id_key(message.get("id"))) if jsonrpc.is_response(message) else None
        return named or self._subject_of(message) or first

    def _request_for(
        self, response: Message, stream: RecordedExchange | None, record: int, time: float
    ) -> tuple[RecordedExchange, RecordedExchange | None]:
        """The exchange to file a response under, and the one that it answers."""
        key = id_key(response.get("id"))
        if stream is not None and self.connection.transport != "sse":
            # A GET may carry a response only where it resumes a stream, and may then repeat one that has come.
            request = self._by_id.get(key)
            is_resumed = "Last-Event-ID" in stream.request_headers
            return request if is_resumed and request and request.reply is None else stream, request
        if response.get("id") is None:
            while self._malformed and self._malformed[0].answered:
                self._malformed.popleft()
            without_id = [each for each in self._latest if each.id is None and each.reply is None]
            likely = [self._malformed[0]] if self._malformed else without_id or list(self._latest)
            exchange = likely[-1] if likely else self.new_exchange(record, time)
            return exchange, exchange
        if key in self._waiting:
            request = self._waiting[key].popleft()
            if not self._waiting[key]:
                del self._waiting[key]
            return request, request
        # It is a second answer, or has a wrong id. Then it is most likely meant for the request that is waiting.
        if self._latest and self._latest[-1].id is not None and self._latest[-1].reply is None:
            repeated = self._by_id.get(key)
            return repeated if repeated and repeated.reply == response else self._latest[-1], None
        if key in self._by_id:
            return self._by_id[key], None
        return self._latest[-1] if self._latest else self.new_exchange(record, time), None

    def _subject_of(self, message: Message) -> RecordedExchange | None:
        """The request that a notification is about."""
        params = message.get("params")
        if message.get("method") == "notifications/progress":
            return self._by_token.get(id_key(dig(params, "progressToken")))
        if (subscription := dig(params, "_meta", SUBSCRIPTION_ID)) is not None:
            return self._by_id.get(id_key(subscription))
        if message.get("method") == "notifications/message":
            # A log message names no request. The one that asked for the most is the one that excuses it best.
            for requests in self._wanting_logs.values():
                while requests and requests[-1].reply is not None:
                    requests.pop()
                if requests:
                    return requests[-1]
        return None


def _can_answer(response: Message, post: RecordedExchange) -> bool:
    """A response that is a whole HTTP body can answer nothing else, however wrong its id is."""
    return not post.streamed or response.get("id") is None or id_key(response["id"]) == id_key(post.id)
