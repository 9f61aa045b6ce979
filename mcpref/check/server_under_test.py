"""The `server` that every check is given: a RawClient, with the ways of asking that checks have in common.

- `request` ends the check unless there is an answer to judge, so a check need not handle crashes or hangs.
- That something does not come is proved by the answer to a later request, a barrier. A pause would prove nothing.
- A check that also judges recordings asks through the last few methods, which traffic/conversation.py replaces.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from ..errors import NoThread
from ..wire import jsonrpc
from ..wire.jsonrpc import MISSING_CAPABILITY, Message
from ..wire.revisions import CLIENT_CAPABILITIES, TASKS_EXTENSION
from .connections.base import Headers, RawConnection
from .detection import Detector
from .exchange import Exchange, Received
from .outcomes import answered, skip
from .permission import NEEDS_CALLS, Permission
from .raw_client import RawClient
from .results import items
from .sample import NO_SUCH, Sample
from .values import brief, dig

T = TypeVar("T")
Server = TypeVar("Server", bound="ServerUnderTest")
Like = Callable[[Exchange], object]


def _tool_pages(server: ServerUnderTest) -> list[Exchange]:
    """A server may have tools that it does not declare."""
    if server.declares("tools"):
        return server.sample.pages("tools/list")
    with server.outside_any_check():
        return [server.send_maybe_ignored(server.new_request("tools/list"))]


class ServerUnderTest(RawClient):
    is_live = True

    def __init__(self, detector: Detector, revision: str, permission: Permission) -> None:
        super().__init__(detector.settings, detector.transport, revision)
        self.detector = detector
        self.sample = Sample(self, replace(permission, revision=revision))
        self.withheld_a_name = False  # Whether a check was skipped for want of permission to send a made-up one.
        self._remembered: dict[object, Any] = {}

    def open(self, capabilities: Message) -> Exchange:
        """Detection may have a process to spare. The first must have been asked for this revision, as it is judged."""
        self.disconnect()
        is_pinned = self.settings.target.protocol_version is not None
        may_ask = self.first_handshake is not None and not is_pinned
        opened = self.detector.hand_over(self.revision, capabilities, may_ask=may_ask)
        if opened is None:
            return super().open(capabilities)
        self._use(opened.connection)
        next(self._ids)  # Its handshake has used the first id.
        return opened.handshake

    def connect(self, *, anonymous: bool = False, headers: Headers | None = None, stream: bool = True) -> RawConnection:
        self.detector.close()
        return super().connect(anonymous=anonymous, headers=headers, stream=stream)

    def disconnect(self) -> None:
        """A task outlives its connection. So however the checks end, those that they leave are cancelled first."""
        try:
            with suppress(NoThread), self.outside_any_check():
                self._cancel_tasks()
        finally:
            super().disconnect()

    def _cancel_tasks(self) -> None:
        connection = self.open_connection
        has_tasks = self.modern and self.first_handshake and self.declares("extensions", TASKS_EXTENSION)
        if connection is None or connection.lost_reason or not has_tasks:
            return
        cancelled = {
            each.params["taskId"] for each in self.exchanges("tasks/cancel") if each.code != MISSING_CAPABILITY
        }
        left = [each.task_id for each in connection.exchanges if each.task_id and each.task_id not in cancelled]
        meta: Message = {CLIENT_CAPABILITIES: {"extensions": {TASKS_EXTENSION: {}}}}
        sent = [self.send(self.new_request("tasks/cancel", {"taskId": task_id}, meta)) for task_id in left]
        connection.wait(lambda: all(each.answered or each.ended for each in sent), 2 * self.settings.grace)

    @contextmanager
    def declaring(self, extension: str, settings: Message | None = None) -> Iterator[None]:
        """In here the checker declares an extension: in each request, or in the legacy era on a new connection."""
        self.handshake()  # The one that is judged must be that of an ordinary client.
        if not self.modern:
            self.disconnect()
        gave_up_before = self._gave_up_reason
        self._extension_capability = {"extensions": {extension: settings or {}}}
        try:
            yield
        finally:
            self._extension_capability = {}
            if not self.modern:
                self.disconnect()
                self._gave_up_reason = gave_up_before  # A server that refuses this client may still serve others.

    def once(self: Server, find: Callable[[Server], T]) -> T:
        """What `find` returns for this server. It runs only once, so several checks can judge the same exchanges."""
        if find not in self._remembered:
            self._remembered[find] = find(self)
        found: T = self._remembered[find]
        return found

    def forget(self) -> None:
        """Make `once` look again."""
        self._remembered.clear()

    def made_up(self, name: str) -> str:
        """A name that the server does not list. The check is skipped unless the user allows what that could run."""
        permission = self.sample.permission
        if not permission.allows_calls:
            self.withheld_a_name = True
            skip(f"a made-up name could run a tool, so {NEEDS_CALLS}")
        pages = self.once(_tool_pages)
        has_gaps = pages[-1].result is None and self.declares("tools")
        if has_gaps or dig(pages[-1].result, "nextCursor") is not None:
            skip("a made-up name could run any tool, and not all of them could be listed")
        if left_out := [tool["name"] for tool, _ in items(pages) if permission.leaves_out(tool)]:
            skip(f"a made-up name could run a tool that was left out, such as {brief(left_out[0])}")
        return f"{NO_SUCH}{name}"

    def request(
        self,
        method: str,
        params: Message | None = None,
        *,
        meta: Mapping[str, Any] | None = None,
        headers: Headers | None = None,
    ) -> Exchange:
        """Make a request, and return its exchange once it has been answered."""
        return answered(self.try_request(self.new_request(method, params, meta), headers))

    def barrier(self) -> Exchange:
        """Make a request that changes nothing. Once it is answered, the server has seen what was sent before it."""
        return self.request(self.noop_method)

    def shows_service(self, noop: Exchange) -> bool:
        """Whether a request that changes nothing got a result, or else the error that this server always gives it."""
        usual = next((each for each in self.exchanges(self.noop_method) if each.reply and not each.is_probe), noop)
        return noop.result is not None or (noop.reply is not None and noop.code == usual.code)

    def send_maybe_ignored(self, message: Any, replies: int = 1) -> Exchange:
        """Send what a server may well ignore, and do not wait long if it goes on answering other requests."""
        exchange = self.send(message)
        connection, timeout, grace = self.connection, self.settings.finite_timeout, self.settings.grace

        def done() -> bool:
            return exchange.ended or sum(jsonrpc.is_response(each.message) for each in exchange.received) >= replies

        if self.streamable_http:
            connection.wait(done, timeout)  # Even an ignored message gets an HTTP response, so no barrier is needed.
        elif not connection.wait(done, grace / 10):
            barrier = self.send(self.new_request(self.noop_method))
            connection.wait(lambda: done() or barrier.reply or barrier.ended, timeout)
            connection.wait(done, grace)  # A server may answer out of order.
            exchange.no_reply_reason = "no answer, though a later request got one" if barrier.reply else ""
        exchange.no_reply_reason = connection.lost_reason or exchange.no_reply_reason
        return exchange

    def fetch(self, method: str, headers: Headers | None = None, url: str | None = None) -> Exchange:
        """Make an HTTP request without a body, and wait for its status. Another `url` gets none of MCP's headers."""
        connection = self.http_connection
        usual = {} if url else self.headers_for()
        exchange = connection.fetch(method, self.check_id, {**usual, **(headers or {})}, url)
        timeout = self.settings.finite_timeout  # A server may hold back the status of a stream until its first event.
        connection.wait(lambda: exchange.status or exchange.ended, timeout)
        if not exchange.status:
            exchange.no_reply_reason = exchange.no_reply_reason or f"no response in {timeout:g} s"
        return exchange

    def received(self, *methods: str) -> list[Received]:
        """Every message from the server so far, or those with one of these methods.

        The body of an HTTP error may be anything, so it counts only if it answers the request by its id.
        """
        return [
            each
            for connection in self.connections.values()
            for each in connection.received
            if (not methods or each.method in methods)
            and each.exchange.check_id not in self.hidden_checks
            and (each.exchange.status < 300 or each.message.get("id") in each.exchange.ids)
        ]

    def with_results(self) -> list[Exchange]:
        return [each for each in self.exchanges() if each.result is not None]

    # A recording answers these from its traffic.

    def requests(self, method: str, params: Message | None = None) -> list[Exchange]:
        """Ordinary requests that a correct server has to serve: one made now, or all that were recorded."""
        return [self.request(method, params)]

    def provoke(self, send: Callable[[], Exchange], *methods: str, like: Like = bool) -> list[Exchange]:
        """Requests that a server may refuse: the one that `send` makes, or the recorded ones that are `like` it."""
        return [send()]

    def provoke_unlisted(self, send: Callable[[], Exchange], method: str, list_method: str) -> list[Exchange]:
        """Requests with a `name` that is not in the server's list."""
        return [send()]

    def is_servers_doing(self, exchange: Exchange) -> bool:
        """Whether a request has an outcome, for which no mistake of the client's can be the reason."""
        return True

    def client_erred_by(self, exchange: Exchange) -> bool:
        """Whether the client broke a requirement in this exchange, or before it."""
        return False

    def may_declare(self, *path: str) -> bool:
        """Like `declares`, but also true if the server's capabilities are not known."""
        return self.declares(*path)

    def needs_all_traffic(self) -> None:
        """Skip the check if something may have been sent that is not known here."""

    def needs_one_client(self) -> None:
        """Skip the check if the traffic may be that of several clients."""

    def needs_one_session(self) -> None:
        """Skip a check of what is unique in a session, if a recorded connection has several."""

    def is_masked(self, value: Any) -> bool:
        """Whether a secret may have been taken out of a value, so that it is not what was sent."""
        return False
