"""One client's traffic with one server in one revision. To a check it looks like the server under test.

- A connection gives up to two conversations, one for each era: a client may probe with `server/discover` and then
  fall back to `initialize`.
- Where a live check would send something, it gets the requests of that kind which the client happened to make.
- A server that refuses a client is not blamed for it once that client has broken a rule.
- What the recording cannot show ends the check as a skip.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NoReturn

from ...wire import revisions
from ...wire.jsonrpc import MODERN_ERRORS, URL_ELICITATION_REQUIRED, Message, member
from ..exchange import Exchange, Received
from ..outcomes import NOT_SENT, skip, some
from ..server_under_test import Like, ServerUnderTest
from ..values import dig
from .model import STOPPED, RecordedConnection, RecordedExchange, has_mask
from .sample import RecordedSample

ASKS_FOR_MORE = (*MODERN_ERRORS, URL_ELICITATION_REQUIRED)  # These errors tell a client what it has to do first.


class Conversation(ServerUnderTest):
    is_live = False

    def __init__(self, connection: RecordedConnection, revision: str | None) -> None:
        """A live server's constructor is not called, since all that it sets up is for sending."""
        self._recorded = connection
        self.name, self.transport = connection.server, connection.transport
        self.knows_revision = revision is not None  # If it is not known, the latest legacy one stands in.
        self.revision = revision or revisions.LEGACY[-1]
        self.modern = self.revision in revisions.MODERN
        self.streamable_http = self.transport == "streamable_http"
        self.noop_method = "server/discover" if self.modern else "ping"
        self.connections = {connection.id: connection}
        self.sample: RecordedSample = RecordedSample(self)
        self._remembered = {}
        # The record at which the client first broke a requirement. The judge sets it before the server's checks run.
        self.first_client_fault = float("inf")
        self.is_only_a_probe = False  # The client asked whether the server has this era, and it has not.
        self.later: list[Conversation] = []  # The next conversation with the same server, if there is one.

        self._by_method: dict[str, list[RecordedExchange]] = {}
        for exchange in connection.recorded:
            self._by_method.setdefault(exchange.method, []).append(exchange)
        handshakes = self.exchanges("server/discover" if self.modern else "initialize")
        self.first_handshake = next((each for each in handshakes if each.result is not None), None)
        if handshakes and not self.modern:
            opening = self.first_handshake or handshakes[0]
            connection.session_id = opening.headers.get("Mcp-Session-Id")
            connection.client_capabilities = member(opening.params, "capabilities", dict) or {}

    @property
    def connection(self) -> RecordedConnection:
        return self._recorded

    def exchanges(self, *methods: str) -> list[RecordedExchange]:  # type: ignore[override]
        """Every exchange, or those with one of these methods, in order."""
        if len(methods) == 1:
            return self._by_method.get(methods[0], [])
        if not methods:
            return self._recorded.recorded
        return sorted((each for name in methods for each in self.exchanges(name)), key=lambda each: each.record)

    @cached_property
    def _received(self) -> list[Received]:
        return super().received()

    @cached_property
    def _received_with_method(self) -> list[Received]:
        return [each for each in self._received if "method" in each.message]

    def received(self, *methods: str) -> list[Received]:
        return [each for each in self._received_with_method if each.method in methods] if methods else self._received

    @cached_property
    def _with_results(self) -> list[Exchange]:
        return super().with_results()

    def with_results(self) -> list[Exchange]:
        return self._with_results

    @cached_property
    def sent(self) -> list[RecordedExchange]:
        """The exchanges in which the client sent a JSON object."""
        return [each for each in self.exchanges() if isinstance(each.sent, dict)]

    @cached_property
    def sent_requests(self) -> list[RecordedExchange]:
        return [each for each in self.sent if each.id is not None]

    # What the recording may not show

    def needs_all_traffic(self) -> None:
        if self._recorded.has_gaps:
            skip("a part of the conversation is missing from the recording")

    def needs_one_client(self) -> None:
        if self._recorded.is_shared:
            skip("the recording does not tell its clients apart")

    def needs_one_session(self) -> None:
        self.needs_one_client()
        if sum(each.result is not None for each in self.exchanges("initialize")) > 1:
            skip("the client began a second session on the same connection")

    def is_masked(self, value: Any) -> bool:
        return has_mask(value)

    def handshake(self) -> Exchange:
        if self.first_handshake:
            return self.first_handshake
        refused = [each for each in self.exchanges("server/discover") if self.is_servers_doing(each)]
        return refused[0] if refused else skip("no handshake that worked was recorded")

    def declares(self, *path: str) -> bool:
        if self.first_handshake is None:
            skip("the server's capabilities were not recorded")
        return super().declares(*path)

    def may_declare(self, *path: str) -> bool:
        return self.first_handshake is None or self.declares(*path)

    # In place of sending

    def is_servers_doing(self, exchange: Exchange) -> bool:
        assert isinstance(exchange, RecordedExchange)
        if exchange.result is not None:
            return True
        has_outcome = exchange.answered or bool(exchange.no_reply_reason)
        # A lost session, a redirect, a login and a gateway's failure say nothing about the request itself. Only the
        # modern era gives the error of a method an HTTP status too.
        is_methods_error = self.modern and dig(exchange.reply, "id") == exchange.id
        is_turned_away = exchange.denied or (exchange.status >= 300 and not is_methods_error)
        is_excused = exchange.is_cancelled or exchange.code in ASKS_FOR_MORE or is_turned_away
        return has_outcome and not is_excused and not self.client_erred_by(exchange)

    def client_erred_by(self, exchange: Exchange) -> bool:
        assert isinstance(exchange, RecordedExchange)
        return self.first_client_fault <= exchange.record

    def fair(self, method: str) -> list[Exchange]:
        return [each for each in self.exchanges(method) if each.result is not None or self.is_servers_doing(each)]

    def requests(self, method: str, params: Message | None = None) -> list[Exchange]:
        return some(self.fair(method), f"no {method} with an outcome was recorded")

    def provoke(self, send: Callable[[], Exchange], *methods: str, like: Like = bool) -> list[Exchange]:
        found = (each for each in self.exchanges(*methods) if like(each) and _has_a_response(each))
        return some(found, NOT_SENT)

    def provoke_unlisted(self, send: Callable[[], Exchange], method: str, list_method: str) -> list[Exchange]:
        is_unlisted = self.sample.lacks(list_method)
        return self.provoke(send, method, like=lambda each: is_unlisted(each) and self.is_servers_doing(each))

    def send(self, *args: Any, **options: Any) -> NoReturn:
        raise RuntimeError("a check that is marked for recordings tried to send")


def _has_a_response(exchange: RecordedExchange) -> bool:
    is_only_accepted = exchange.sent is not None and not exchange.answered
    return (exchange.answered or exchange.status > 0) and not is_only_accepted and not exchange.denied


def conversations(connections: list[RecordedConnection]) -> list[Conversation]:
    agreed: dict[str, set[str]] = {}  # The legacy revisions of each server.
    for connection in connections:
        openings = (each for each in connection.recorded if each.method == "initialize" and each.answered)
        versions = (member(each.result, "protocolVersion", str) for each in openings)
        agreed.setdefault(connection.server, set()).update(filter(None, versions))
    every = [
        each
        for connection in connections
        for each in _by_era(connection, mixes_revisions=connection.is_shared and len(agreed[connection.server]) > 1)
    ]
    latest: dict[str, Conversation] = {}
    for each in every:
        if each.name in latest:
            latest[each.name].later.append(each)
        latest[each.name] = each
    return every


def _by_era(connection: RecordedConnection, *, mixes_revisions: bool) -> Iterator[Conversation]:
    _explain_silences(connection)
    modern, legacy = _split(connection)
    speaks_modern = _speaks_modern(modern)
    if legacy and not speaks_modern:  # What the server sent unasked, it sent as the legacy server that it is.
        unasked = [each for each in modern if each.sent is None and not each.http_method]
        modern = [each for each in modern if each.sent is not None or each.http_method]
        legacy = sorted([*unasked, *legacy], key=lambda each: each.record)
    if modern:
        conversation = Conversation(_part(connection, modern), revisions.MODERN[-1])
        only_asked = all(each.method in ("server/discover", "") for each in modern)
        was_refused = any(each.answered for each in modern) and not speaks_modern
        conversation.is_only_a_probe = was_refused or (not speaks_modern and only_asked and bool(legacy))
        yield conversation
    if legacy or not modern:
        yield Conversation(_part(connection, legacy), None if mixes_revisions else _legacy_revision(legacy))


def _split(connection: RecordedConnection) -> tuple[list[RecordedExchange], list[RecordedExchange]]:
    """The modern exchanges and the legacy ones. One without a mark of either era goes with the one before it."""
    eras: dict[bool, list[RecordedExchange]] = {True: [], False: []}
    exchanges = connection.recorded
    marks = [each.is_modern for each in exchanges]
    first_mark = next((mark for mark, each in zip(marks, exchanges) if mark or each.method == "initialize"), False)
    may_lack_initialize = connection.has_gaps and not _speaks_modern([each for each in exchanges if each.is_modern])
    may_mix_eras = connection.is_shared and not connection.is_labelled
    in_modern, has_session = first_mark, may_lack_initialize or may_mix_eras
    for is_modern, exchange in zip(marks, exchanges):
        if exchange.method == "initialize":
            in_modern, has_session = False, has_session or exchange.error is None
        elif is_modern:
            in_modern = True
        elif has_session:
            in_modern = False
        eras[in_modern].append(exchange)
    return eras[True], eras[False]


def _speaks_modern(exchanges: list[RecordedExchange]) -> bool:
    """A legacy server may answer anything to the probe. One that refuses it may still serve what follows, since it
    takes no notice of `_meta`."""
    was_served = was_probe_refused = False
    for each in exchanges:
        is_probe = each.method == "server/discover"
        if each.code in MODERN_ERRORS or not {"supportedVersions", "resultType"}.isdisjoint(each.result or ()):
            return True
        was_probe_refused |= is_probe and each.error is not None and not each.denied
        was_served |= not is_probe and each.result is not None and revisions.PROTOCOL_VERSION in each.meta
    return was_served and not was_probe_refused


def _legacy_revision(exchanges: list[RecordedExchange]) -> str | None:
    """The one that the server chose; else the one that the client asked for, or names in its headers."""
    handshakes = [each for each in exchanges if each.method == "initialize"]
    named = [dig(each.result, "protocolVersion") for each in handshakes]
    named += [each.params.get("protocolVersion") for each in handshakes]
    headers = Counter(each.request_headers.get("MCP-Protocol-Version") for each in exchanges if each.http_method)
    named += [version for version, _ in headers.most_common()]
    return next((version for version in named if version in revisions.LEGACY), None)


def _part(connection: RecordedConnection, exchanges: list[RecordedExchange]) -> RecordedConnection:
    part, chosen = copy.copy(connection), set(exchanges)
    part.recorded = part.exchanges = exchanges  # type: ignore[assignment]
    part.received = [each for each in connection.received if each.exchange in chosen]
    return part


def _explain_silences(connection: RecordedConnection) -> None:
    """Give a reason to each request that the server left unanswered by going away. Other silences prove nothing."""
    server_end, client_end = connection.ends.get("server"), connection.ends.get("client")
    left_first = server_end is not None and (client_end is None or server_end.record < client_end.record)
    for exchange in connection.recorded:
        if exchange.id is None or exchange.answered or exchange.is_ambiguous or connection.has_gaps:
            continue
        has_no_body = exchange.status in (202, 204) or exchange.headers.get("Content-Length") == "0"
        if has_no_body and connection.transport == "streamable_http":
            exchange.no_reply_reason = "the response has no body"
        end = exchange.end or (server_end if left_first else None)
        can_be_resumed = any(event.id for event in exchange.events)
        if end and end.by == "server" and end.code not in STOPPED and not can_be_resumed:
            exchange.no_reply_reason = end.text
            exchange.reply_record = end.record
