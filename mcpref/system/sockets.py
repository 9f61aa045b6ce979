"""A requests adapter whose connections tell the current exchange which socket they wait on.

That is what lets another thread hang up at any moment, and what proves that a request never left. It is the only
place that subclasses urllib3, and it works on 1.26 and 2.x.
"""

from __future__ import annotations

import functools
import http.client
import math
import threading
import time
from typing import Any


class _Current(threading.local):
    exchange: Any = None  # The Exchange that this thread is opening.


current = _Current()


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        # 102 and 103 come before the real response, but the only such status that http.client skips is 100.
        return version, 100 if status in (102, 103) else status, reason


class _WatchedConnection:
    response_class = _Response
    sock: Any
    _handshake_socket: Any = None
    idle_since = math.inf

    def _new_conn(self: Any) -> Any:
        sock = super()._new_conn()  # type: ignore[misc]
        # The TLS handshake takes the socket over, so until it is done we hold a second handle.
        self._handshake_socket = sock.dup()
        try:
            current.exchange.use(self._handshake_socket)
        except OSError:
            sock.close()
            raise
        return sock

    def connect(self: Any) -> None:
        try:
            super().connect()  # type: ignore[misc]
        finally:
            if self._handshake_socket is not None:
                current.exchange.release(self._handshake_socket)
                self._handshake_socket.close()
                self._handshake_socket = None

    def send(self: Any, data: bytes) -> None:
        if self.sock is None:
            self.connect()
        if self._handshake_socket is None:  # Otherwise this is a proxy's CONNECT, and not the request.
            current.exchange.use(self.sock, sending=True)
            self.sock.settimeout(current.exchange.read_timeout)
        super().send(data)  # type: ignore[misc]


class _WatchedPool:
    def _get_conn(self: Any, timeout: float | None = None) -> Any:
        connection = super()._get_conn(timeout)  # type: ignore[misc]
        # Node and uvicorn hang up after 5 idle seconds. A request that crosses with that would count as maybe sent.
        if time.monotonic() - connection.idle_since > 4:
            connection.close()
            return self._new_conn()
        return connection

    def _put_conn(self: Any, connection: Any) -> None:
        if connection is not None:
            connection.idle_since = time.monotonic()
            if current.exchange is not None:
                current.exchange.release(connection.sock)
        super()._put_conn(connection)  # type: ignore[misc]


@functools.cache
def _watched(pool: Any) -> type:
    connection = type(pool.ConnectionCls.__name__, (_WatchedConnection, pool.ConnectionCls), {})
    return type(pool.__name__, (_WatchedPool, pool), {"ConnectionCls": connection})


def _watch(manager: Any) -> Any:
    pools = manager.pool_classes_by_scheme
    if not issubclass(pools["http"], _WatchedPool):
        manager.pool_classes_by_scheme = {scheme: _watched(pool) for scheme, pool in pools.items()}
    return manager


def watched_adapter() -> Any:
    from requests.adapters import HTTPAdapter

    class Adapter(HTTPAdapter):
        _latest_target = ("", "")

        def send(self, request: Any, *args: Any, **settings: Any) -> Any:
            # Every request passes here, even one that an auth hook sends again.
            if trace := current.exchange.trace:
                return trace.send(request, functools.partial(super().send, request, *args, **settings))
            return super().send(request, *args, **settings)

        def request_url(self, request: Any, proxies: Any) -> str:
            # requests parses the URL three times for this, and nearly every request goes where the last one went.
            url, target = self._latest_target
            if request.url != url:
                target = super().request_url(request, proxies)
                self._latest_target = request.url, target
            return target

        def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
            return _watch(super().proxy_manager_for(proxy, **options))

    # The pool never blocks. Beyond 64, connections are made and not kept.
    adapter = Adapter(pool_connections=2, pool_maxsize=64)
    _watch(adapter.poolmanager)
    return adapter
