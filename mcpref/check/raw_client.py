"""A client for one revision that behaves correctly by default, and lets its caller break any rule on purpose.

- There is one connection at a time. Two copies of a stdio server never run together, as many hold a lock or a port.
- A connection is made when one is needed, and dropped once the server has crashed or hung on it.
- A request that got no answer is not made again, so that one hang is one finding.
"""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import NoThread, TransportError
from ..system.deadline import Deadline
from ..version import __version__
from ..wire import jsonrpc, revisions
from ..wire.headers import standard_headers
from ..wire.jsonrpc import Message, member
from ..wire.revisions import CLIENT_CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION
from .connections.base import Headers, RawConnection
from .connections.http import HttpConnection
from .connections.sse import SseConnection
from .connections.stdio import StdioConnection
from .exchange import Exchange
from .outcomes import Inconclusive, does_not_apply, skip
from .settings import Settings
from .values import dig

CLIENT = {"name": "mcpref-check", "version": __version__}
# For each request that a server can make, the capability that the client must have declared.
CAPABILITY_FOR = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
MAX_EXCHANGES = 1000  # Past this many on one connection, a server's flood of requests is no longer answered.
MAX_HANGS_IN_A_ROW = 3


class RawClient:
    hidden_checks: frozenset[str] = frozenset()  # For now, what these checks sent is left out of what is known.

    def __init__(self, settings: Settings, transport: str, revision: str) -> None:
        self.settings, self.transport, self.revision = settings, transport, revision
        self.modern = revision in revisions.MODERN
        self.streamable_http = transport == "streamable_http"
        # The method that every server has, and that changes nothing.
        self.noop_method = "server/discover" if self.modern else "ping"
        self.check_id = ""  # The check that is running. Each exchange is marked with it.
        self.probing = False  # Whether that check sends something wrong on purpose.
        self.connections: dict[int, RawConnection] = {}  # Every one so far, by its id.
        self.first_handshake: Exchange | None = None
        # Our results for the server's requests, by method. They decide which capabilities we declare.
        self._answers: Mapping[str, Message] = {}
        self._extension_capability: Message = {}  # What we declare besides those, while an extension is checked.
        self._connection: RawConnection | None = None
        self._ids = itertools.count(1)
        self._hung_in: dict[str, str] = {}  # For each request, the check in which its first try hung, or "".
        self._hangs_in_a_row = 0
        self._gave_up_reason = ""

    # Connections

    @property
    def connection(self) -> RawConnection:
        """The connection in use. If there is none, this connects and goes through the handshake."""
        self._ensure_connected()
        assert self._connection
        return self._connection

    @property
    def http_connection(self) -> HttpConnection:
        connection = self.connection
        assert isinstance(connection, HttpConnection)
        return connection

    @property
    def open_connection(self) -> RawConnection | None:
        """The connection in use, if there is one."""
        return self._connection

    @property
    def connection_lost(self) -> bool:
        return bool(self._connection and self._connection.lost_reason)

    def connection_of(self, exchange: Exchange) -> RawConnection:
        return self.connections[exchange.connection_id]

    def connect(self, *, anonymous: bool = False, headers: Headers | None = None, stream: bool = True) -> RawConnection:
        """Change to a new connection, without a handshake.

        Over HTTP+SSE, `headers` go with the GET of the stream. Without that `stream`, no message can be sent.
        """
        self.disconnect()
        connection = self._new_connection(anonymous, stream)
        self._use(connection)
        if isinstance(connection, SseConnection):
            connection.open(self.check_id, headers)
        return connection

    def disconnect(self) -> None:
        """Close the connection, if there is one, after ending its session (basic/transports, "Session Management")."""
        connection = self._connection
        try:
            if isinstance(connection, HttpConnection) and connection.session_id and not self.modern:
                with suppress(NoThread):  # The session is then left to expire.
                    exchange = connection.fetch("DELETE", self.check_id, self.headers_for())
                    connection.wait(lambda: exchange.ended, 2 * self.settings.grace)
        finally:
            self._connection = None
            if connection:
                connection.close()

    def send_handshake(
        self, headers: Headers | None = None, seconds: float | None = None, version: str | None = None
    ) -> Exchange:
        """After `connect`, send `initialize` or, in the modern era, `server/discover`. Then wait for the reply."""
        connection = self.connection
        if self.modern:
            # It leaves out an extension that is being checked, so that the server cannot refuse it for that.
            message = self.new_request("server/discover", meta={CLIENT_CAPABILITIES: connection.client_capabilities})
        else:
            params = {"protocolVersion": version or self.revision, "capabilities": connection.client_capabilities}
            message = self.new_request("initialize", {**params, "clientInfo": CLIENT})
        exchange = self.wait_for_reply(self.send(message, headers), seconds or self.settings.startup_timeout)
        if self.streamable_http and not self.modern:
            connection.session_id = exchange.headers.get("Mcp-Session-Id")
        return exchange

    def open(self, capabilities: Message) -> Exchange:
        """Change to a new connection that declares these capabilities, and return the first half of its handshake."""
        self.connect().client_capabilities = capabilities
        return self.send_handshake()

    def _use(self, connection: RawConnection) -> None:
        self._connection = self.connections[connection.id] = connection
        connection.on_request = self._answer_server_request

    def _new_connection(self, anonymous: bool, stream: bool) -> RawConnection:
        if self.transport == "sse" and stream:
            return SseConnection(self.settings, anonymous=anonymous)
        if self.transport != "stdio":
            return HttpConnection(self.settings, anonymous=anonymous)
        try:
            return StdioConnection(self.settings)
        except NoThread:
            raise  # That is no reason to give up on the server: the next check may get its thread.
        except TransportError as error:
            raise Inconclusive(error.cause) from None

    def _ensure_connected(self) -> None:
        if self._connection is not None:
            return
        if self._gave_up_reason:
            skip(self._gave_up_reason)
        try:
            self._connect_with_handshake()
        except Inconclusive:
            self._gave_up_reason = f"the server could not be opened again; see {self.check_id or 'connect'}"
            raise

    def _connect_with_handshake(self) -> None:
        with self.outside_any_check():
            capabilities: Message = {CAPABILITY_FOR[method]: {} for method in self._answers}
            exchange = self.open(capabilities if self.modern else {**capabilities, **self._extension_capability})
            self.first_handshake = self.first_handshake or exchange
            # A modern server needs no handshake, so it can be used even if it refuses `server/discover`.
            usable = exchange.answered if self.modern else exchange.result is not None
            if not usable:
                self.disconnect()
                raise Inconclusive(f"{exchange.method}: {exchange.summary}", exchange)
            if not self.modern:
                self.notify("notifications/initialized")

    def _answer_server_request(self, request: Message) -> None:
        # Modern HTTP has no way to send a response. The check `mrtr.no-requests` reports the request.
        can_respond = not (self.modern and self.streamable_http)
        if not (can_respond and self._connection and len(self._connection.exchanges) < MAX_EXCHANGES):
            return
        method = member(request, "method", str) or ""
        result = {} if method == "ping" else self._answers.get(method)
        if result is None:
            self.send(jsonrpc.error_response(request["id"], jsonrpc.METHOD_NOT_FOUND, "Method not found"))
        else:
            self.send(jsonrpc.response(request["id"], result))

    # Building messages

    def new_request(self, method: str, params: Message | None = None, meta: Mapping[str, Any] | None = None) -> Message:
        """A request with a new id. In `meta`, None leaves out a key that would usually be sent."""
        capabilities = {**self.connection.client_capabilities, **self._extension_capability}
        usual = {PROTOCOL_VERSION: self.revision, CLIENT_INFO: CLIENT, CLIENT_CAPABILITIES: capabilities}
        keys = {**(usual if self.modern else {}), **(meta or {})}
        if keys:
            params = {**(params or {}), "_meta": {key: value for key, value in keys.items() if value is not None}}
        return jsonrpc.request(next(self._ids), method, params)

    def headers_for(self, message: Any = None) -> dict[str, str | None]:
        """The HTTP headers that a correct client sends with this message, or with a request that has no body."""
        method = member(message, "method", str) or ""
        if not self.streamable_http or method == "initialize":
            return {}
        if self.modern:
            version = dig(message, "params", "_meta", PROTOCOL_VERSION) or self.revision
            return {**standard_headers(version, method or "server/discover", member(message, "params", dict) or {})}
        version = self.revision if self.revision >= "2025-06-18" else None  # That revision added the header.
        return {"Mcp-Session-Id": self.connection.session_id, "MCP-Protocol-Version": version}

    # Sending

    def send(self, message: Any, headers: Headers | None = None) -> Exchange:
        """Send a message, a batch or bytes, without waiting. `headers` override the usual ones."""
        exchange = self.connection.send(message, self.check_id, {**self.headers_for(message), **(headers or {})})
        exchange.is_probe = self.probing and bool(self.check_id)
        return exchange

    def notify(self, method: str, params: Any = None) -> Exchange:
        exchange = self.send(jsonrpc.notification(method, params))
        if self.transport != "stdio":
            # Without waiting for the status, the next POST could overtake this one.
            self.connection.wait(lambda: exchange.status or exchange.ended, self.settings.timeout)
        return exchange

    def wait_for_reply(self, exchange: Exchange, seconds: float | None = None) -> Exchange:
        """Returns the exchange. If no reply came, its `no_reply_reason` says why."""
        connection, deadline = self.connection_of(exchange), Deadline(seconds or self.settings.timeout)
        while connection.wait(lambda: exchange.reply is not None or exchange.ended, deadline.left()):
            if exchange.answered:
                break
            exchange.closed_early = exchange.streamed and not exchange.over_limit
            if not self._resume_stream(exchange, deadline):
                break
        if not exchange.answered:
            silence = f"no answer in {deadline.seconds:.3g} s"
            if exchange.ended:
                silence = "the response ended without a reply"
            exchange.no_reply_reason = exchange.no_reply_reason or connection.lost_reason or silence
        return exchange

    def _resume_stream(self, exchange: Exchange, deadline: Deadline) -> bool:
        """A legacy server may close a stream early, and leave it to the client to come back for the rest.

        Returns whether it was resumed (basic/transports, "Resumability and Redelivery").
        """
        last_id = next((event.id for event in reversed(exchange.events) if event.id), None)
        if self.modern or not self.streamable_http or not last_id or not last_id.isascii():
            return False
        retry_ms = next((event.retry for event in reversed(exchange.events) if event.retry), 0)
        delay = max(0.05, retry_ms / 1000)
        if delay >= min(deadline.left(), self.settings.finite_timeout):
            return False
        time.sleep(delay)
        headers = {**self.headers_for(), "Accept": "text/event-stream", "Last-Event-ID": last_id}
        self.http_connection.resume(exchange, headers)
        return True

    def send_and_wait(self, message: Message, headers: Headers | None = None) -> Exchange:
        """A server may end a session at any time, and answers 404 from then on. The request then goes to a new one."""
        exchange = self.wait_for_reply(self.send(message, headers))
        in_session = self.connection_of(exchange).session_id
        session_ended = exchange.status == 404 and in_session and dig(exchange.reply, "id") != exchange.id
        if session_ended and not headers:  # With headers of its own, the caller may have meant to provoke the 404.
            self.disconnect()
            exchange = self.wait_for_reply(self.send(message))
        return exchange

    def try_request(self, message: Message, headers: Headers | None = None) -> Exchange:
        """Like `send_and_wait`, but without an answer the connection is dropped, and the request is never repeated."""
        key = json.dumps([message["method"], {**message.get("params", {}), "_meta": None}, headers])
        if self._hung_in.get(key):
            skip(f"{message['method']} was not answered before; see {self._hung_in[key]}")
        exchange = self.send_and_wait(message, headers)
        if exchange.answered:
            # Should this request hang later, the cause is whatever a check did in between, so it may be repeated.
            self._hung_in.setdefault(key, "")
            self._hangs_in_a_row = 0
            return exchange
        self._hung_in.setdefault(key, self.check_id or "the error above")
        timed_out = not exchange.ended and not self.connection_of(exchange).lost_reason
        never_answered = "" not in self._hung_in.values()
        if timed_out or never_answered:  # A crash counts too, if the server has survived no request at all.
            self._hangs_in_a_row += 1
        if self._hangs_in_a_row >= MAX_HANGS_IN_A_ROW:
            self._gave_up_reason = f"the server left {MAX_HANGS_IN_A_ROW} requests in a row unanswered"
        self.disconnect()
        return exchange

    def forget_hangs(self) -> None:
        """Let the requests that hung in the running check be made again."""
        self._hung_in = {key: check_id for key, check_id in self._hung_in.items() if check_id != self.check_id}
        self._hangs_in_a_row = 0

    def cancel(self, exchange: Exchange) -> None:
        """Modern HTTP cancels by closing the response. Everything else has a notification for it."""
        if self.modern and self.streamable_http:
            self.connection_of(exchange).close_stream(exchange)
        else:
            self.notify("notifications/cancelled", {"requestId": exchange.id, "reason": "a conformance check"})

    @contextmanager
    def outside_any_check(self) -> Iterator[None]:
        """What is sent in here is shared by all checks, so a rerun command need not name the one that came first."""
        check_id, self.check_id = self.check_id, ""
        try:
            yield
        finally:
            self.check_id = check_id

    @contextmanager
    def answering(self, answers: Mapping[str, Message]) -> Iterator[None]:
        """In here the server's requests get these results, on a new connection that declares their capabilities."""
        if answers:
            self.disconnect()
        self._answers = answers
        try:
            yield
        finally:
            self._answers = {}
            if answers:
                self.disconnect()

    # What is known so far

    def handshake(self) -> Exchange:
        """The first `initialize` or `server/discover`. If there has been none, this connects."""
        if self.first_handshake is None:
            self._ensure_connected()
        return self.first_handshake or skip("the server was never opened")

    def declares(self, *path: str) -> bool:
        """Whether the server has this capability. An empty object says yes."""
        value = dig(self.handshake().result, "capabilities", *path)
        return value is not None and value is not False

    def needs(self, *path: str) -> None:
        """Skip the check unless the server has this capability."""
        if not self.declares(*path):
            does_not_apply(f"the server does not declare {'.'.join(path)}")

    def exchanges(self, *methods: str) -> list[Exchange]:
        """Every exchange so far, or those with one of these methods."""
        every = (exchange for connection in self.connections.values() for exchange in connection.exchanges)
        shown = (exchange for exchange in every if exchange.check_id not in self.hidden_checks)
        return [exchange for exchange in shown if not methods or exchange.method in methods]
