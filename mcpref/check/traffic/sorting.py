"""Which connection each record of a recording belongs to, and what may be missing from it.

- A record's `connection` label says whose it is. Over HTTP a tap often cannot tell. A request without a label then goes
  with the modern ones of its server, or else with the latest `initialize`, and that connection counts as shared.
- A recording from before there were labels has one connection for each server, until a handshake starts another.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...recording.format import AFTER_GAP
from ...wire.jsonrpc import member
from ..exchange import HANDSHAKES
from .model import HeaderMap, RecordedConnection, RecordedExchange
from .pairing import Pairing

Record = Mapping[str, Any]


class Sorter:
    def __init__(self, records: Sequence[Record]) -> None:
        self.gaps = 0  # How many there have been so far.
        self._gaps_at_start: dict[Pairing, int] = {}  # This has every connection, in order.
        self._is_an_excerpt = bool(records and records[0].get(AFTER_GAP))  # `grep` may have left holes anywhere.
        self._by_label: dict[tuple[str, object], Pairing] = {}
        self._by_exchange: dict[str, Pairing] = {}
        self._latest_legacy: dict[str, Pairing] = {}  # For each server, the connection of its latest `initialize`.
        self._initializing: dict[RecordedConnection, str] = {}  # All that had one, in order, with their servers.
        self._unlabelled: dict[str, list[RecordedConnection]] = {}  # By server.
        # The message and the HTTP request of an exchange come in either order, and its connection depends on both.
        self._first_sent: dict[tuple[str, str], Record] = {}
        self._labelled_servers = set()
        for record in records:
            if "connection" in record:
                self._labelled_servers.add(str(record.get("server")))
            elif label := member(record, "exchange", str):
                self._labelled_servers.add(str(record.get("server")))
                if record.get("direction") == "send":
                    self._first_sent.setdefault((label, record["kind"]), record)

    def pairing_for(self, record: Record, label: str | None) -> Pairing:
        """`label` is that of the record's HTTP exchange, if it has one."""
        server, connection = str(record.get("server")), record.get("connection")
        if label in self._by_exchange:
            pairing = self._by_exchange[label]
        elif isinstance(connection, str):
            pairing = self._by_label.get((server, connection)) or self._open(server, connection)
        else:
            pairing = self._of_unknown_caller(server, label) if label else self._of_old_record(server, record)
        if label:
            self._by_exchange[label] = pairing
        if self.gaps > self._gaps_at_start[pairing] or record.get("problem") == "too long":
            pairing.connection.has_gaps = True
        return pairing

    def note_initialize(self, server: str, pairing: Pairing) -> None:
        self._latest_legacy[server] = pairing
        self._initializing[pairing.connection] = server

    def finish(self) -> list[RecordedConnection]:
        # Once a client has been served without a session, its requests cannot be told from those of later ones. Its own
        # connection has nothing of theirs, and merely stops early.
        without_sessions = set()
        for connection, server in self._initializing.items():
            connection.is_shared |= server in without_sessions
            if _is_served_without_a_session(connection):
                without_sessions.add(server)
        for connections in self._unlabelled.values():
            _mark_from_the_second_client(connections)
        for pairing, gaps_before in self._gaps_at_start.items():
            connection = pairing.connection
            first = next((each for each in connection.recorded if each.sent is not None), None)
            is_opened = first is not None and first.method in HANDSHAKES
            began_earlier = first is not None and "Mcp-Session-Id" in first.request_headers and not first.is_modern
            connection.has_gaps |= self._is_an_excerpt or ((gaps_before > 0 or began_earlier) and not is_opened)
            connection.is_shared |= not connection.is_labelled and connection.transport != "stdio"
            if connection.has_gaps and any(each.id is not None and each.status == 202 for each in connection.recorded):
                connection.transport = "sse"  # Its `endpoint` event is among what is missing.
        return [pairing.connection for pairing in self._gaps_at_start]

    def _of_old_record(self, server: str, record: Record) -> Pairing:
        pairing = self._by_label.get((server, None))
        if pairing is None:
            return self._open(server, None)
        sent = member(record, "message", dict) if record.get("direction") == "send" else None
        starts_again = sent is not None and sent.get("method") in HANDSHAKES and pairing.has_used(sent.get("id"))
        # Over HTTP the earlier client may well go on, and so may one that still waits for a reply.
        has_left = pairing.connection.transport == "stdio" and not pairing.is_waiting
        return self._open(server, None) if starts_again and has_left else pairing

    def _of_unknown_caller(self, server: str, label: str) -> Pairing:
        request = RecordedExchange(0, None, "", http_method="POST")
        request.set_sent(self._first_sent.get((label, "message"), {}).get("message"), 0)
        request.request_headers = HeaderMap(self._first_sent.get((label, "http"), {}).get("headers"))
        if not request.is_modern and server in self._latest_legacy:
            return self._latest_legacy[server]
        key = ("anyone", request.is_modern)
        pairing = self._by_label.get((server, key)) or self._open(server, key)
        pairing.connection.is_shared = True
        return pairing

    def _open(self, server: str, label: object) -> Pairing:
        # A tap or a mock adds its process id to the name, which a baseline must not depend on.
        connection = RecordedConnection(len(self._gaps_at_start), re.sub(r"\[\d+\]$", "", server))
        connection.is_labelled = server in self._labelled_servers
        if not connection.is_labelled:
            self._unlabelled.setdefault(server, []).append(connection)
        self._by_label[server, label] = pairing = Pairing(connection)
        self._gaps_at_start[pairing] = self.gaps
        return pairing


def _is_served_without_a_session(connection: RecordedConnection) -> bool:
    handshakes = (each for each in connection.recorded if each.method == "initialize" and each.result is not None)
    first = next(handshakes, None)
    return connection.transport == "streamable_http" and first is not None and "Mcp-Session-Id" not in first.headers


def _mark_from_the_second_client(connections: list[RecordedConnection]) -> None:
    """Without labels, the messages of an earlier client may be among those of a later one, far from their requests."""
    clients = 0
    for connection in connections:
        handshakes = [each for each in connection.recorded if each.method in HANDSHAKES]
        clients += sum(each.result is not None or each.is_ambiguous for each in handshakes)
        if clients > 1:
            connection.is_shared = connection.has_gaps = True
