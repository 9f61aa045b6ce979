"""From the records of a trace to steps that a person can follow.

- A reply is paired with the request that has its id and went the other way: in the same HTTP exchange if there is one,
  and otherwise on the same connection. Records without those labels count as one connection of their server.
- Links go to the revision that was in use at that point.
- Nothing is assumed of a record: explaining a broken conversation is half the use of this.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ..wire.revisions import PROTOCOL_VERSION
from . import login, messages, transport
from .diagram import mermaid
from .sentences import Told, Topic, brief, link, member
from .step import Step
from .transport import Record

__all__ = ["Explainer", "Step", "explain", "mermaid"]

_Key = tuple[bool, str]  # Whether the client sent a request, and its id as JSON: 1 is not "1".


def explain(records: Iterable[Record]) -> list[Step]:
    """A step for each record, and for each message of a batch."""
    explainer = Explainer()
    explainer.add(records)
    return explainer.steps


class _Connection:
    def __init__(self, number: int | None, revision: str | None) -> None:
        self.number, self.revision = number, revision
        self.waiting: dict[_Key, Step] = {}
        self.progress: dict[_Key, Step] = {}  # The requests that carried each progress token.
        self.unlabelled = _Exchange(None)  # It stands for the latest exchange, where records do not name theirs.


class _Exchange:
    __slots__ = ("number", "group", "connection", "steps", "requests", "revision", "is_stream", "status", "stage")

    def __init__(self, number: int | None) -> None:
        self.number = self.group = number
        self.connection: _Connection | None = None
        self.steps: list[Step] = []  # Those that came before a record named the connection.
        self.requests: dict[_Key, Step] = {}  # The client's.
        self.revision: str | None = None  # Clients that share a connection may each speak another.
        self.is_stream = False  # Whether it is a GET, whose messages have nothing to do with each other.
        self.status = 0
        self.stage: login.Stage | None = None


class _Server:
    def __init__(self) -> None:
        self.revision: str | None = None
        self.connections: dict[str | None, _Connection] = {}
        self.exchanges: dict[str, _Exchange] = {}
        self.told: set[Topic] = set()


class Explainer:
    """Explains a recording piece by piece. A later record may complete an earlier step, as a reply does its request."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._servers: dict[str, _Server] = {}
        self._start: float | None = None
        self._records = self._connections = 0

    def add(self, records: Iterable[Record]) -> list[Step]:
        """The steps of these records, which follow those that were added before."""
        first = len(self.steps)
        for record in records:
            self._add(record)
            self._records += 1
        return self.steps[first:]

    def _add(self, record: Record) -> None:
        if self._start is None:
            self._start = record["time"]
        name, kind, message = str(record.get("server") or "server"), record["kind"], record.get("message")
        server = self._servers.get(name) or self._servers.setdefault(name, _Server())
        direction = record.get("direction", "receive" if kind == "sse" else None)
        direction = direction if direction in ("send", "receive") else None
        connection, exchange = self._place(record, server)
        for item in message if isinstance(message, list) and message else [message]:
            number, time = len(self.steps) + 1, round(record["time"] - self._start, 6)
            step = Step(number, time, name, kind, direction, record=self._records, connection=connection.number)
            stands_alone = exchange.is_stream and kind == "message"
            step.exchange, step.group = exchange.number, number if stands_alone else exchange.group or number
            self.steps.append(step)
            if exchange.number and exchange.connection is None:
                exchange.steps.append(step)
            if kind == "message":
                told = self._message(step, item, connection, exchange)
            else:
                told = _other(step, record, server, connection, exchange)
            if direction == "send" and exchange.number:
                exchange.group = step.group  # The POST of a reply or a cancellation goes with the request.
            server.revision = connection.revision
            step.title, step.sentence, topic, step.failed = told
            step.spec = link(topic, (exchange.number and exchange.revision) or connection.revision) if topic else None

    def _place(self, record: Record, server: _Server) -> tuple[_Connection, _Exchange]:
        label = str(record["connection"]) if "connection" in record else None
        connection = server.connections.get(label)
        if connection is None:
            self._connections += label is not None
            number = None if label is None else self._connections
            connection = server.connections[label] = _Connection(number, server.revision)
        if "exchange" not in record:
            return connection, connection.unlabelled
        exchange = server.exchanges.get(str(record["exchange"]))
        if exchange is None:
            exchange = server.exchanges[str(record["exchange"])] = _Exchange(len(self.steps) + 1)
        if label is not None and exchange.connection is None:
            # A tap learns whose `initialize` it saw only from the session id in the response.
            exchange.connection = connection
            for step in exchange.steps:
                step.connection = connection.number
            exchange.steps.clear()
        return exchange.connection or connection, exchange

    def _message(self, step: Step, message: Any, connection: _Connection, exchange: _Exchange) -> Told:
        step.detail = message
        if isinstance(member(message, "method"), str):
            return _request(step, message, connection, exchange)
        if isinstance(message, dict) and ("result" in message or "error" in message):
            return _reply(step, message, connection, exchange)
        step.kind = "invalid"
        return messages.invalid(message)


def _request(step: Step, message: dict[str, Any], connection: _Connection, exchange: _Exchange) -> Told:
    method, params, by_client = message["method"], message.get("params"), step.direction == "send"
    meta = member(params, "_meta")
    _adopt(
        connection,
        exchange,
        member(params, "protocolVersion") if method == "initialize" else member(meta, PROTOCOL_VERSION),
    )
    told = messages.request(message, _sender(step))
    step.kind = "notification"
    if "id" in message:
        step.kind, key = "request", (by_client, _as_json(message["id"]))
        connection.waiting[key] = step
        if by_client and exchange.number:
            exchange.requests[key] = step
        if (token := member(meta, "progressToken")) is not None:
            connection.progress[by_client, _as_json(token)] = step
        return Told(f"{told.title} (id {brief(key[1])})", *told[1:])
    if method == "notifications/cancelled":
        request = connection.waiting.get((by_client, _as_json(member(params, "requestId"))))
        if request and request.pair is None:
            step.pair, step.group, request.outcome = request.number, request.group, f"cancelled by #{step.number}"
    elif method == "notifications/progress" and not exchange.requests:
        request = connection.progress.get((not by_client, _as_json(member(params, "progressToken"))))
        step.group = request.group if request else step.group
    return told


def _reply(step: Step, message: dict[str, Any], connection: _Connection, exchange: _Exchange) -> Told:
    key = (step.direction != "send", _as_json(message.get("id")))
    step.kind = "result" if message.get("error") is None else "error"
    request = exchange.requests.get(key)
    # Where HTTP does not show who is calling, the same id in another exchange may well be another client's.
    is_anonymous = connection.number is None and key[0] and exchange.requests
    if request is None and not is_anonymous:
        request = connection.waiting.get(key)
    addition = ""
    if request is None and step.kind == "error" and key == (True, "null") and len(exchange.requests) == 1:
        (request,) = exchange.requests.values()
        addition = " It has no id, but came in the response to that request."
    if request is None or request.pair is not None:
        request, addition = None, " No request was waiting under this id."
    else:
        step.pair, step.group, request.pair = request.number, request.group, step.number
        if not request.outcome.startswith("cancelled"):
            request.outcome = ""  # What HTTP seemed to show was not the end: a login or a resumed stream came after.
    method = request.detail["method"] if request else None
    if method == "initialize":
        _adopt(connection, exchange, member(message, "result", "protocolVersion"))
    title, sentence, topic, failed = messages.reply(message, method, _sender(step))
    return Told(f"{title} (id {brief(key[1])})", (sentence + addition).lstrip(), topic, failed)


def _other(step: Step, record: Record, server: _Server, connection: _Connection, exchange: _Exchange) -> Told:
    if step.kind == "http":
        step.detail = record.get("headers")
        headers = transport.headers_of(record)
        exchange.status = transport.status_of(record)
        if step.direction == "send":
            exchange.is_stream = record.get("method") == "GET"
            exchange.stage = login.stage_of(record) if record.get("oauth") else None
        if exchange.stage and record.get("oauth"):
            step.peer = exchange.stage.peer
            return login.http(record, exchange.stage)
        _adopt(connection, exchange, headers.get("mcp-protocol-version"))
        if exchange.status >= 400:
            _settle(exchange, f"got HTTP {exchange.status} in #{step.number}")
        return transport.http(record, headers, server.told)
    if step.kind == "sse":
        return transport.sse(record, server.told)
    if step.kind == "note" and step.direction and record.get("oauth"):
        step.peer, step.detail = login.CONSENT.peer, record.get("data")
        return login.browser(record)
    if exchange.stage and record.get("oauth") and step.kind != "note":
        step.peer = exchange.stage.peer
    if step.kind == "body":
        step.detail = record.get("data")
        if exchange.stage and record.get("oauth"):
            return login.body(record, exchange.stage, exchange.status)
        return transport.body(record, exchange.status)
    if step.kind == "unparsed":
        step.detail = record.get("data")
        return transport.unparsed(record, _sender(step))
    if step.kind == "end":
        if record.get("complete") is False:
            by_server = "cut off" if exchange.status else "failed"
            how = "hung up on" if record.get("by") == "client" else by_server
            _settle(exchange, f"{how} in #{step.number}")
        return transport.end(record)
    return Told(str(record.get("text", "")))


def _settle(exchange: _Exchange, outcome: str) -> None:
    for request in exchange.requests.values():
        if request.pair is None and not request.outcome:
            request.outcome = outcome


def _adopt(connection: _Connection, exchange: _Exchange, revision: Any) -> None:
    if isinstance(revision, str):
        connection.revision = exchange.revision = revision


def _sender(step: Step) -> str:
    return "client" if step.direction == "send" else "server"


def _as_json(value: Any) -> str:
    return str(value) if type(value) is int else json.dumps(value)
