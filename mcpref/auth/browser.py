"""Send the user's browser to a URL, and catch its redirect on loopback (RFC 8252 section 7.3).

- Browsers open connections that they never use, and ask for icons, so no one connection is waited for.
- Any page can aim a request at this port. Only the one that carries our `state` ends the wait.
- The page shown is fixed text: nothing from the request is in it.
"""

from __future__ import annotations

import queue
import selectors
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import parse_qs, urlsplit

from ..errors import AuthRequired, ConfigError
from ..system.deadline import Deadline
from ..system.threads import start_thread
from . import urls

HEAD_LIMIT = 2**17  # Cookies ignore ports, so a browser may send a great many to a developer's localhost.
CONNECTION_LIMIT = 64
RECEIVED = "200 OK", "mcpref has the answer. Close this tab, and see the result where you started the login."
UNEXPECTED = "400 Bad Request", "This is not the login that mcpref is waiting for."


class RedirectListener:
    """A context manager that listens at `redirect_uri`, or at a free port."""

    def __init__(self, redirect_uri: str | None, open_browser: Callable[[str], object], wait: float) -> None:
        self._open_browser, self._wait = open_browser, wait
        parts = urlsplit(redirect_uri or "http://127.0.0.1:0")
        if parts.scheme != "http" or not urls.is_loopback(parts.geturl()):
            raise ConfigError(f"cannot listen at the redirect_uri {redirect_uri}; log in with --no-browser")
        host = "127.0.0.1" if parts.hostname == "localhost" else str(parts.hostname)
        port = 80 if parts.port is None else parts.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise ConfigError(
                f"cannot listen at {parts.geturl()}: {error.strerror}; free the port, or log in with --no-browser"
            ) from error
        self._socket.setblocking(False)
        self.redirect_uri = redirect_uri or f"http://127.0.0.1:{self._socket.getsockname()[1]}/callback"

    def __enter__(self) -> RedirectListener:
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.close()

    def visit(self, url: str) -> str:
        """Open `url`, and return the address to which the browser comes back."""
        state, deadline = _state_parameter(url), Deadline(self._wait)
        failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()
        # Some browsers' commands return only when their window is closed, and the redirect must be answered before.
        # So without a thread the login cannot go on, and NoThread ends it.
        start_thread("browser", lambda: self._open(url, failures))
        heads: dict[socket.socket, bytearray] = {}  # What each connection has sent so far, the oldest first.
        with selectors.DefaultSelector() as selector, ExitStack() as cleanup:

            def hang_up(peer: socket.socket) -> None:
                selector.unregister(peer)
                del heads[peer]
                peer.close()

            selector.register(self._socket, selectors.EVENT_READ)
            while not deadline.expired:
                if not failures.empty():
                    raise failures.get()
                ready = {key.fileobj for key, _ in selector.select(min(0.1, deadline.left()))}
                for peer in [peer for peer in heads if peer in ready]:
                    target = _read_request_target(peer, heads[peer])
                    if target is not None:
                        is_our_redirect = _state_parameter(target) == state
                        _send_page(peer, *(RECEIVED if is_our_redirect else UNEXPECTED))
                        hang_up(peer)
                        if is_our_redirect:
                            return target
                if self._socket in ready:
                    with suppress(OSError):
                        peer = cleanup.enter_context(self._socket.accept()[0])
                        peer.setblocking(False)
                        heads[peer] = bytearray()
                        selector.register(peer, selectors.EVENT_READ)
                if len(heads) > CONNECTION_LIMIT:
                    hang_up(next(iter(heads)))
        raise AuthRequired(
            f"the browser did not come back within {self._wait:g} s; if it runs on another machine, log in with "
            "--no-browser; if it showed an error about `resource`, set `send_resource: false` in the oauth settings"
        )

    def _open(self, url: str, failures: queue.SimpleQueue[Exception]) -> None:
        try:
            if self._open_browser(url) is False:
                raise AuthRequired("no browser could be opened; log in with --no-browser")
        except Exception as error:
            failures.put(error)


def _read_request_target(peer: socket.socket, head: bytearray) -> str | None:
    """The request's target, once its head is whole; empty if there will be none; None while more may come."""
    try:
        data = peer.recv(65536)
    except OSError:
        return ""
    head += data
    if not data or len(head) > HEAD_LIMIT:
        return ""
    if b"\r\n\r\n" not in head:
        return None
    return head.split(b" ", 2)[1].decode("latin-1") if head.startswith(b"GET /") else ""


def _state_parameter(url: str) -> list[str] | None:
    return parse_qs(url.partition("?")[2]).get("state")


def _send_page(peer: socket.socket, status: str, text: str) -> None:
    page = f'<!doctype html><html lang="en"><title>mcpref</title><p style="font: 1.2em sans-serif; margin: 3em">{text}'
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {len(page)}\r\n"
    with suppress(OSError):
        peer.sendall(f"{head}Cache-Control: no-store\r\nConnection: close\r\n\r\n{page}".encode())
