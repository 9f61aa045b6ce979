"""From the records of a recording to its connections, each with its exchanges.

- `sorting` says which connection a record belongs to, and `pairing` which exchange a message does.
- The requests of an OAuth login are not MCP, and are left out.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ...recording.format import AFTER_GAP
from ...wire.jsonrpc import member
from ...wire.sse import ServerSentEvent
from ..exchange import BATCH, NOT_JSON_RPC, NOT_UTF_8, UNFINISHED
from .model import End, HeaderMap, RecordedConnection, RecordedExchange
from .pairing import Pairing
from .sorting import Record, Sorter

_KINDS = ("message", "unparsed", "http", "body", "sse", "end", "stderr")
# This stands for the data of an event or a body, which the recording has as a record of its own.
_HAD_A_MESSAGE = b'{"jsonrpc": ...}'


def connections(records: Sequence[Record]) -> list[RecordedConnection]:
    sorter = Sorter(records)
    reader = _Reader(sorter)
    for index, record in enumerate(records):
        sorter.gaps += AFTER_GAP in record
        if record["kind"] in _KINDS and not record.get("oauth"):
            reader.take(index, record)
    found = sorter.finish()
    for exchange in (each for connection in found for each in connection.recorded):
        if not exchange.request_line:  # Its HTTP request is missing, so nothing is known of its headers.
            exchange.http_method = ""
    return found


class _Reader:
    def __init__(self, sorter: Sorter) -> None:
        self._sorter = sorter
        self._http: dict[str, list[RecordedExchange]] = {}  # By label. One request has several if it was a batch.
        self._flawed: dict[Pairing, RecordedExchange] = {}  # A message may follow the flawed bytes that it was in.
        self._deleted: set[RecordedConnection] = set()  # Those whose client has asked to end the session.

    def take(self, index: int, record: Record) -> None:
        kind, is_sent = record["kind"], record.get("direction") == "send"
        label = member(record, "exchange", str)
        pairing = self._sorter.pairing_for(record, label)
        connection = pairing.connection
        exchanges = self._http.setdefault(label, []) if label else []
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
        elif kind == "body" and is_sent and carrier:
            carrier.has_stray_message = "jsonrpc" in (member(record, "data", dict) or ())
        elif not is_sent:
            for exchange in exchanges[:1] if kind == "sse" else exchanges:  # An event came once, even for a batch.
                _take_part_of_response(index, record, exchange)

    # What the client sent

    def _take_http_request(
        self, index: int, record: Record, pairing: Pairing, exchanges: list[RecordedExchange]
    ) -> None:
        method = str(record.get("method"))
        if method == "DELETE":
            self._deleted.add(pairing.connection)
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
        messages, is_batch = ([_bytes(record.get("data"))], False) if is_unparsed else _messages(record)
        flawed = self._flawed.pop(pairing, None)
        for sent in messages:
            if flawed and flawed.record == index - 1 and not is_unparsed and _was_made_out_of(sent, flawed):
                exchange, flawed = flawed, None
            elif exchanges and exchanges[0].sent is None:
                exchange = exchanges[0]
            else:
                exchange = pairing.new_exchange(index, record["time"])
                if label:
                    _share_request(exchange, exchanges)
            exchange.set_sent(sent, index)
            exchange.in_batch = is_batch
            if is_unparsed:
                exchange.sent_flaw = _flaw_of(record)
                self._flawed[pairing] = exchange
            pairing.file_sent(exchange)
            if exchange.method == "initialize":
                self._sorter.note_initialize(str(record.get("server")), pairing)

    # What the server sent

    def _take_received(self, index: int, record: Record, pairing: Pairing, carrier: RecordedExchange | None) -> None:
        if carrier is None and record.get("exchange"):
            return  # Its request is in a part that is missing, and nothing says whose it was.
        messages, is_batch = _messages(record)
        _note_event_data(carrier)
        for message in messages:
            if not isinstance(message, dict) or message.keys().isdisjoint(("jsonrpc", "method", "result", "error")):
                self._take_flaw(index, record, pairing, carrier, NOT_JSON_RPC, _bytes(message))
                continue
            exchange = pairing.file_received(message, carrier, index, record["time"]).exchange
            if is_batch:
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
        elif connection in self._deleted:
            end = end._replace(by="client")  # The server only did as it was asked.
        for exchange in exchanges:
            exchange.end, exchange.ended = exchange.end or end, True
            # A DELETE excuses the end of a stream, but not a whole message that lacks its empty line.
            if record.get("unfinished") is True and record.get("by") == "server":
                exchange.flaws.append((UNFINISHED, _HAD_A_MESSAGE))
            if exchange.end.by == "server" and not exchange.answered:
                exchange.closed_early = exchange.streamed
                exchange.reply_record = index


def _messages(record: Record) -> tuple[list[Any], bool]:
    """What a record holds, and whether that was sent in a batch."""
    value = record.get("message")
    return (value, True) if isinstance(value, list) and value else ([value], record.get("batch") is True)


def _take_part_of_response(index: int, record: Record, exchange: RecordedExchange) -> None:
    if record["kind"] == "http":
        exchange.status, exchange.headers = member(record, "status", int) or 0, HeaderMap(record.get("headers"))
        exchange.content_type = exchange.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if exchange.reply is None:
            exchange.reply_record, exchange.seconds = index, record["time"] - exchange.started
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


def _flaw_of(record: Record) -> str:
    return NOT_UTF_8 if record.get("problem") == NOT_UTF_8 else NOT_JSON_RPC


def _bytes(value: Any) -> bytes:
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode("utf-8", "backslashreplace")
