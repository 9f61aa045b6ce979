"""A channel: a requests adapter that one exchange at a time has to itself, and so in effect one connection.

Its connection tells the exchange which socket it waits on. That is what lets another thread hang up at any moment, and
what proves that a request never left. As no channel is shared, nothing here needs to know how urllib3 pools.

This is the only place that subclasses urllib3, and `_new_conn` is the only private name of it that mcpref uses. It
works on 1.26, on 2.x, and on urllib3-future, which installs itself under urllib3's name.
"""

from __future__ import annotations

import functools
import http.client
import threading
import weakref
from typing import Any

import urllib3
from requests.adapters import HTTPAdapter

from .http_tls import Trust, trust_the_system_too

# urllib3-future would otherwise move to HTTP/2 or HTTP/3, and start a thread to watch each idle connection.
_POOL_OPTIONS: dict[str, Any] = {}
if _versions := getattr(urllib3, "HttpVersion", None):
    _POOL_OPTIONS = {"disabled_svn": {_versions.h2, _versions.h3}, "background_watch_delay": None}

_sending = threading.local()  # Its `channel` is the one on which this thread is sending a request.


class Channel(HTTPAdapter):
    def __init__(self, trust: Trust) -> None:
        super().__init__()
        self.trust = trust
        self.exchange: Any = None  # The Exchange that has it now.
        self.idle_since = 0.0
        self.trusts_system = False  # For the request that is being sent.
        self.connections: weakref.WeakSet[Any] = weakref.WeakSet()
        self._latest_target = ("", "")

    def send(self, request: Any, *args: Any, **settings: Any) -> Any:
        # Every request passes here, even one that an auth hook sends again.
        def transmit(request: Any, **changes: Any) -> Any:
            verifies_as_usual = request.url.startswith("https:") and settings.get("verify", True) == self.trust.verify
            self.trusts_system = verifies_as_usual and self.trust.includes_system
            _sending.channel = self
            try:
                return HTTPAdapter.send(self, request, *args, **{**settings, **changes})
            finally:
                _sending.channel = None

        return self.exchange.pass_through(request, transmit)

    def close(self) -> None:
        for connection in list(self.connections):  # urllib3 2 leaves them to the garbage collector.
            connection.close()
        super().close()

    def request_url(self, request: Any, proxies: Any) -> str:
        # requests parses the URL three times for this, and nearly every request goes where the last one went.
        url, target = self._latest_target
        if request.url != url:
            target = super().request_url(request, proxies)
            self._latest_target = request.url, target
        return target

    def init_poolmanager(self, connections: int, maxsize: int, block: bool = False, **options: Any) -> None:
        super().init_poolmanager(connections, maxsize, block, **options, **_POOL_OPTIONS)
        _watch(self.poolmanager)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy not in self.proxy_manager:
            _watch(super().proxy_manager_for(proxy, **options, **_POOL_OPTIONS))
        return self.proxy_manager[proxy]


def _watch(manager: Any) -> None:
    manager.pool_classes_by_scheme = {name: _watched(pool) for name, pool in manager.pool_classes_by_scheme.items()}


@functools.cache
def _watched(pool: Any) -> type:
    connection = type(pool.ConnectionCls.__name__, (_WatchedConnection, pool.ConnectionCls), {})
    return type(pool.__name__, (pool,), {"ConnectionCls": connection})


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        # 102 and 103 come before the real response, but the only such status that http.client skips is 100.
        return version, 100 if status in (102, 103) else status, reason

    def read(self, amt: int | None = None) -> bytes:
        # urllib3 has no `read1` before 2.2, and to wait for all of `amt` would hold back a stream's events.
        return super().read() if amt is None else self.read1(amt)


class _WatchedConnection:
    response_class = _Response
    _handshake_socket: Any = None

    def _new_conn(self: Any) -> Any:
        sock = super()._new_conn()  # type: ignore[misc]
        # The TLS handshake takes the socket over, so until it is done we hold a second handle.
        self._handshake_socket = sock.dup()
        try:
            _sending.channel.exchange.use(self._handshake_socket)
        except OSError:
            sock.close()
            raise
        return sock

    def connect(self: Any) -> None:
        channel = _sending.channel
        channel.connections.add(self)
        if channel.trusts_system:
            trust_the_system_too(self, channel.trust.verify)
        try:
            super().connect()  # type: ignore[misc]
        finally:
            if self._handshake_socket is not None:
                channel.exchange.release()
                self._handshake_socket.close()
                self._handshake_socket = None

    def endheaders(self: Any, *args: Any, **options: Any) -> Any:
        """This sends the first byte of a request. A proxy's CONNECT does not come through here."""
        if self.sock is None:
            self.connect()
        exchange = _sending.channel.exchange
        # Inside a tunnel through an HTTPS proxy, `sock` is a wrapper around the real one.
        exchange.use(getattr(self.sock, "socket", self.sock), sending=True)
        self.sock.settimeout(exchange.read_timeout)  # pyright: ignore[reportOptionalMemberAccess]
        return super().endheaders(*args, **options)  # type: ignore[misc]
