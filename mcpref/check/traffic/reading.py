"""From the records of a recording to its connections.

- A record's `connection` label says whose it is. Over HTTP a tap often cannot tell. A request without a label then goes
  with the modern ones of its server, or else with the latest `initialize`, and that connection counts as shared.
- A recording from before there were labels has one connection for each server, until a handshake starts another.
- The requests of an OAuth login are not MCP, and are left out.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...recording.format import AFTER_GAP
from ...wire.jsonrpc import member
from ...wire.sse import ServerSentEvent
from ..exchange import BATCH, NOT_JSON_RPC, NOT_UTF_8
from .model import End, HeaderMap, RecordedConnection, RecordedExchange
from .pairing import Pairing

Record = Mapping[str, Any]

HANDSHAKES = ("initialize", "server/discover")
# This stands for the data of an event or a body, which the recording has as a record of its own.
_HAD_A_MESSAGE = b'{"jsonrpc": ...}'


def connections(records: Sequence[Record]) -> list[RecordedConnection]:
    reader = _Reader(records)
    for index, record in enumerate(records):
        reader.take(index, record)
    return reader.finish()


class _Reader:
    def __init__(self, records: Sequence[Record]) -> None:
        self._all: list[Pairing] = []
        self._by_label: dict[tuple[str, object], Pairing] = {}
        self._latest_legacy: dict[str, Pairing] = {}  # For each server, the connection of its latest `initialize`.
        # For each `exchange` label, its connection and what it sent: several exchanges, if that was a batch.
        self._http: dict[object, tuple[Pairing, list[RecordedExchange]]] = {}
        # The message and the HTTP request of an exchange come in either order, and its connection depends on both.
        self._first_sent: dict[tuple[object, str], Record] = {}
        self._labelled_servers = set()
        for record in records:
            label = member(record, "exchange", str)
            if label or "connection" in record:
                self._labelled_servers.add(str(record.get("server")))
            if label and record.get("direction") == "send":
                self._first_sent.setdefault((label, record["kind"]), record)
        self._gaps = 0  # How many there have been so far.
        self._gaps_at_start: dict[Pairing, int] = {}
        self._is_an_excerpt = bool(records and records[0].get(AFTER_GAP))  # `grep` may have left holes anywhere.
        self._flawed: dict[tuple[Pairing, object], RecordedExchange] = {}  # A message may follow its flawed bytes.

    def take(self, index: int, record: Record) -> None:
        self._gaps += AFTER_GAP in record
        kind, is_sent = record["kind"], record.get("direction") == "send"
        if record.get("oauth") or kind not in ("message", "unparsed", "http", "body", "sse", "end", "stderr"):
            return
        label = member(record, "exchange", str)
        pairing, exchanges = self._http.get(label) or (self._pairing_for(record, label), [])
        if label:
            self._http[label] = pairing, exchanges
        connection = pairing.connection
        connection.has_gaps |= self._gaps > self._gaps_at_start[pairing] or record.get("problem") == "too long"
        if kind in ("http", "sse") and connection.transport == "stdio":
            connection.transport = "streamable_http"
        if kind == "sse" and record.get("event") == "endpoint":
            connection.transport = "sse"

        carrier = exchanges[0] if exchanges else None
        if kind == "stderr":
            connection.stderr = str(record.get("text"))
        elif kind == "end":
            self._take_end(index, record, connection, exchanges)
        elif kind in ("message", "unparsed") and is_sent:
            self._take_sent(index, record, pairing, exchanges)
        elif kind == "message":
            self._take_received(index, record, pairing, carrier)
        elif kind == "unparsed":
            self._take_flaw(index, record, pairing, carrier, _flaw_of(record), _bytes(record.get("data")))
        elif kind == "http" and is_sent and label:
            self._take_http_request(index, record, pairing, exchanges)
        elif not is_sent:
            for exchange in exchanges[:1] if kind == "sse" else exchanges:  # An event came once, even for a batch.
                _take_part_of_response(index, record, exchange)

    def finish(self) -> list[RecordedConnection]:
        for pairing in self._all:
            connection = pairing.connection
            for exchange in connection.recorded:
                if not exchange.request_line:  # Its HTTP request is missing, so nothing is known of its headers.
                    exchange.http_method = ""
            first = next((each for each in connection.recorded if each.sent is not None), None)
            is_opened = first is not None and first.method in HANDSHAKES
            began_earlier = first is not None and "Mcp-Session-Id" in first.request_headers and not first.is_modern
            may_lack_its_start = self._gaps_at_start[pairing] > 0 or began_earlier
            connection.has_gaps |= self._is_an_excerpt or (may_lack_its_start and not is_opened)
            connection.is_shared |= not connection.is_labelled and connection.transport != "stdio"
            if connection.has_gaps and any(each.id is not None and each.status == 202 for each in connection.recorded):
                connection.transport = "sse"  # Its `endpoint` event is among what is missing.
        return [pairing.connection for pairing in self._all]

    # Which connection a record belongs to

    def _pairing_for(self, record: Record, label: str | None) -> Pairing:
        server = str(record.get("server"))
        if (connection := member(record, "connection", str)) is not None:
            return self._by_label.get((server, connection)) or self._open(server, connection)
        if label:
            return self._pairing_without_label(server, record, label)
        pairing = self._by_label.get((server, None))
        message = record.get("message") if record.get("direction") == "send" else None
        if pairing and member(message, "method", str) in HANDSHAKES:
            starts_again = pairing.has_used(message.get("id"))  # type: ignore[union-attr]
            is_over_http = pairing.connection.transport != "stdio"
            if starts_again and not is_over_http:
                pairing = None
        return pairing or self._open(server, None)

    def _pairing_without_label(self, server: str, record: Record, label: str) -> Pairing:
        sample = RecordedExchange(0, None, "", http_method="POST")
        sample.set_sent(self._first_sent.get((label, "message"), {}).get("message"), 0)
        sample.request_headers = HeaderMap(self._first_sent.get((label, "http"), {}).get("headers"))
        if not sample.is_modern and server in self._latest_legacy:
            return self._latest_legacy[server]
        key = ("anyone", sample.is_modern)
        pairing = self._by_label.get((server, key)) or self._open(server, key)
        pairing.connection.is_shared = True
        return pairing

    def _open(self, server: str, label: object) -> Pairing:
        # A tap or a mock adds its process id to the name, which a baseline must not depend on.
        connection = RecordedConnection(len(self._all), re.sub(r"\[\d+\]$", "", server))
        connection.is_labelled = server in self._labelled_servers
        self._by_label[server, label] = pairing = Pairing(connection)
        self._all.append(pairing)
        self._gaps_at_start[pairing] = self._gaps
        return pairing

    def _note_initialize(self, server: str, pairing: Pairing) -> None:
        earlier = self._latest_legacy.get(server)
        self._latest_legacy[server] = pairing
        if earlier and earlier is not pairing and _is_served_without_a_session(earlier.connection):
            earlier.connection.is_shared = pairing.connection.is_shared = True

    # What the client sent

    def _take_http_request(
        self, index: int, record: Record, pairing: Pairing, exchanges: list[RecordedExchange]
    ) -> None:
        method = str(record.get("method"))
        if exchanges and exchanges[0].http_method not in ("", method):
            exchanges.clear()  # The client resumes a POST's stream with a GET.
        if not exchanges:
            exchanges.append(pairing.new_exchange(index, record["time"]))
        for exchange in exchanges:  # Of a request that was sent again, the last try counts.
            exchange.http_method, exchange.url = method, str(record.get("url"))
            exchange.request_line = f"{method} {exchange.url}"
            exchange.request_headers = HeaderMap(record.get("headers"))
            exchange.status, exchange.body, exchange.end, exchange.ended = 0, b"", None, False

    def _take_sent(self, index: int, record: Record, pairing: Pairing, exchanges: list[RecordedExchange]) -> None:
        if record.get("problem") == "too long":
            return
        is_unparsed, label = record["kind"] == "unparsed", record.get("exchange")
        value = _bytes(record.get("data")) if is_unparsed else record.get("message")
        is_batch = isinstance(value, list) and bool(value)
        flawed = self._flawed.pop((pairing, "send"), None)
        for sent in value if is_batch else [value]:  # type: ignore[union-attr]
            if flawed and flawed.record == index - 1 and not is_unparsed and _was_made_out_of(sent, flawed):
                exchange, flawed = flawed, None
            elif exchanges and exchanges[0].sent is None:
                exchange = exchanges[0]
            else:
                exchange = pairing.new_exchange(index, record["time"])
                if label:
                    _share_request(exchange, exchanges)
            exchange.set_sent(sent, index)
            exchange.in_batch = is_batch or record.get("batch") is True
            if is_unparsed:
                exchange.sent_flaw = _flaw_of(record)
                self._flawed[pairing, "send"] = exchange
            pairing.file_sent(exchange)
            if exchange.method == "initialize":
                self._note_initialize(str(record.get("server")), pairing)

    # What the server sent

    def _take_received(self, index: int, record: Record, pairing: Pairing, carrier: RecordedExchange | None) -> None:
        if carrier is None and record.get("exchange"):
            return  # Its request is in a part that is missing, and nothing says whose it was.
        value = record.get("message")
        is_batch = isinstance(value, list) and bool(value)
        _note_event_data(carrier)
        for message in value if is_batch else [value]:  # type: ignore[union-attr]
            if not isinstance(message, dict) or message.keys().isdisjoint(("jsonrpc", "method", "result", "error")):
                self._take_flaw(index, record, pairing, carrier, NOT_JSON_RPC, _bytes(message))
                continue
            exchange = pairing.file_received(message, carrier, index, record["time"]).exchange
            if is_batch or record.get("batch") is True:
                exchange.flaws.append((BATCH, b""))
            if carrier is not None and not carrier.streamed:
                carrier.body = carrier.body or _HAD_A_MESSAGE

    def _take_flaw(
        self, index: int, record: Record, pairing: Pairing, carrier: RecordedExchange | None, flaw: str, data: bytes
    ) -> None:
        if record.get("problem") == "too long":
            return
        _note_event_data(carrier)
        if carrier is not None and not carrier.streamed:
            carrier.body = data
            if carrier.status >= 300 or carrier.id is None:
                return  # Only a request has to be answered with a message, and not in an HTTP error.
        is_in_reply = carrier is not None and carrier.http_method == "POST"
        exchange = carrier if carrier and is_in_reply else pairing.new_exchange(index, record["time"])
        exchange.flaws.append((flaw, data))
        exchange.reply_record = index

    def _take_end(
        self, index: int, record: Record, connection: RecordedConnection, exchanges: list[RecordedExchange]
    ) -> None:
        end = End(str(record.get("by")), index, record["time"], str(record.get("text")), member(record, "code", int))
        if not record.get("exchange"):
            connection.ends.setdefault(end.by, end)
        for exchange in exchanges:
            exchange.end, exchange.ended = exchange.end or end, True
            if exchange.end.by == "server" and not exchange.answered:
                exchange.closed_early = exchange.streamed
                exchange.reply_record = index


def _take_part_of_response(index: int, record: Record, exchange: RecordedExchange) -> None:
    if record["kind"] == "http":
        exchange.status, exchange.headers = member(record, "status", int) or 0, HeaderMap(record.get("headers"))
        exchange.content_type = exchange.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if exchange.reply is None:
            exchange.reply_record = index
    elif record["kind"] == "body":
        exchange.body = _bytes(record.get("data"))
    elif record["kind"] == "sse":
        data = _bytes(record["data"]) if "data" in record else b""
        kind = member(record, "event", str) or "message"
        exchange.events.append(ServerSentEvent(kind, data, member(record, "id", str), member(record, "retry", int)))


def _note_event_data(carrier: RecordedExchange | None) -> None:
    if carrier is not None and carrier.events and not carrier.events[-1].data:
        carrier.events[-1] = carrier.events[-1]._replace(data=_HAD_A_MESSAGE)


def _share_request(exchange: RecordedExchange, exchanges: list[RecordedExchange]) -> None:
    """Add an exchange to those of one HTTP request. A client's own trace has the message before that request."""
    first = exchanges[0] if exchanges else None
    exchange.http_method = first.http_method if first else "POST"
    if first:
        exchange.url, exchange.request_line = first.url, first.request_line
        exchange.request_headers = first.request_headers
    exchanges.append(exchange)


def _was_made_out_of(message: Any, flawed: RecordedExchange) -> bool:
    """Whether a message is what a lenient reader made of the flawed bytes before it, and not the next line."""
    method = member(message, "method", str)
    return flawed.sent_flaw == NOT_UTF_8 or (method is not None and _bytes(method) in flawed.sent)


def _is_served_without_a_session(connection: RecordedConnection) -> bool:
    handshakes = (each for each in connection.recorded if each.method == "initialize" and each.result is not None)
    first = next(handshakes, None)
    return connection.transport == "streamable_http" and first is not None and "Mcp-Session-Id" not in first.headers


def _flaw_of(record: Record) -> str:
    return NOT_UTF_8 if record.get("problem") == NOT_UTF_8 else NOT_JSON_RPC


def _bytes(value: Any) -> bytes:
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode("utf-8", "backslashreplace")
