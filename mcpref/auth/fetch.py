"""Small JSON exchanges with an authorization server, bounded in time and size.

- They use the MCP connection's `verify`, `cert`, `proxies` and trace, and none of its headers.
- A redirect is followed only within one origin.
- Trouble that may pass (no connection, no thread, 429, 5xx) is AuthUnavailable, so that nobody drops a login over it.
  It has no `status` and is never `maybe_sent`: those speak of the MCP request, which did not run.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from ..errors import AuthUnavailable, ConfigError, Error, NoThread, TransportError
from ..masking import mask_url
from ..system.deadline import Deadline
from ..system.http import Exchange
from ..system.http_pool import HttpPool
from ..system.threads import start_thread
from ..trace import Tracer
from .trace import FORM, OAuthTrace

SIZE_LIMIT = 2**20
POLL_INTERVAL = 0.05


class AbortableDeadline(Deadline):
    """A deadline that also ends when the MCP request is given up."""

    def __init__(self, seconds: float, aborted: threading.Event) -> None:
        super().__init__(seconds)
        self._aborted = aborted

    @property
    def expired(self) -> bool:
        return super().expired or self._aborted.is_set()


@dataclass(frozen=True)
class Answer:
    status: int
    body: dict[str, Any] = field(repr=False)  # It is empty unless the body is a JSON object.
    problem: str  # What to tell the user if the request failed.
    headers: Mapping[str, str] = field(repr=False)

    @property
    def error(self) -> str:
        """OAuth's code for what went wrong, such as invalid_grant."""
        return str(self.body.get("error", ""))

    @property
    def ok(self) -> bool:
        return self.status < 300 and not self.body.get("error")  # Some providers send their errors with a 200.


class Fetcher:
    """Makes the OAuth requests that one MCP request needs. `aborted` is set when that request is given up."""

    def __init__(self, options: Mapping[str, Any], tracer: Tracer, timeout: float, aborted: threading.Event) -> None:
        self._options = {name: options[name] for name in ("verify", "cert", "proxies") if name in options}
        self._timeout, self._aborted = timeout, aborted
        self.tracer, self.secrets = tracer.labelled(oauth=True), tracer.secrets

    def deadline(self, seconds: float | None = None) -> Deadline:
        return AbortableDeadline(seconds or self._timeout, self._aborted)

    def add_secrets(self, *values: object) -> None:
        """Mask these wherever a server repeats them. Whatever is not text is passed over."""
        for value in values:
            if value and isinstance(value, str):
                self.secrets.add(value)

    def quote(self, value: object) -> str:
        """A value from a server, fit for an error message."""
        if isinstance(value, str):
            return f'"{self.secrets.excerpt(value)}"'
        return "missing" if value is None else "not a string"

    def get_document(self, url: str, headers: Mapping[str, str]) -> dict[str, Any] | None:
        """The JSON object at `url`, or None if there is none."""
        answer = self._request("GET", url, headers, None, self.deadline())
        return answer.body if answer.ok else None

    def post(
        self, url: str, *, form: Mapping[str, str] = {}, document: Any = None, headers: Mapping[str, str] = {}
    ) -> Answer:
        content_type = FORM if form else "application/json"
        body = (form_encoded(form) if form else json.dumps(document)).encode()
        # A POST goes on even if the caller has left, since its answer may hold the only copy of a new refresh token.
        return self._request("POST", url, {"Content-Type": content_type, **headers}, body, Deadline(self._timeout))

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, deadline: Deadline
    ) -> Answer:
        where = f"OAuth: {method} {mask_url(url)}"
        try:
            answer = self._answer(*self._send_on_thread(method, url, headers, body, deadline))
        except ConfigError:
            raise
        except Error as error:
            raise AuthUnavailable(self.secrets.mask(f"{where}: {error}")) from error
        if answer.status >= 500 or answer.status in (408, 429):
            raise AuthUnavailable(self.secrets.mask(f"{where}: {answer.problem}"))
        return answer

    def _send_on_thread(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, deadline: Deadline
    ) -> tuple[Exchange, bytes]:
        """The exchange and its body. Only a thread lets the deadline bound a name lookup or a trickling reply."""
        accept = {"Accept": "application/json"}
        pool = HttpPool(url, tracer=self.tracer, limit=SIZE_LIMIT, headers=accept, **self._options)
        exchange = Exchange(pool, OAuthTrace(self.tracer, SIZE_LIMIT) if self.tracer.on else None)
        outcome: list[bytes | Exception] = []

        def send() -> None:
            try:
                exchange.open(method, pool.url, headers, body, timeout=deadline.left())
                is_document = exchange.status == 200 and exchange.content_type != "text/event-stream"
                outcome.append(_read(exchange) if method == "POST" or is_document else b"")
            except Exception as error:
                outcome.append(error)
            finally:
                exchange.close()
                pool.close()

        try:
            worker = start_thread("oauth", send)
        except NoThread:
            pool.close()
            raise
        try:
            while worker.is_alive() and not deadline.expired:
                worker.join(POLL_INTERVAL)
            result = outcome[0] if outcome else TransportError(f"no answer within {self._timeout:g} s")
        finally:
            exchange.abort()
        if method == "GET" and 300 <= exchange.status < 400:
            # Sites redirect an unknown path to their home page, so this only means that there is no such document.
            return exchange, b""
        if isinstance(result, Exception):
            raise result
        return exchange, result

    def _answer(self, exchange: Exchange, data: bytes) -> Answer:
        try:
            body = json.loads(data)
        except (ValueError, RecursionError):
            body = None
        body = body if isinstance(body, dict) else {}
        # Issued secrets are masked from now on, even if the answer turns out to be unusable.
        self.add_secrets(*map(body.get, ("access_token", "refresh_token", "client_secret")))
        # Only the error members are ever shown (RFC 6749 section 5.2), since the rest may hold other secrets.
        words = [body[name] for name in ("error", "error_description") if isinstance(body.get(name), str)]
        problem = self.secrets.excerpt(": ".join([f"HTTP {exchange.status}", *words]))
        return Answer(exchange.status, body, problem, exchange.headers)


def form_encoded(parameters: Mapping[str, str]) -> str:
    """Empty parameters are left out."""
    return urlencode({name: value for name, value in parameters.items() if value}, quote_via=quote, errors="replace")


def _read(exchange: Exchange) -> bytes:
    data = bytearray()
    for chunk in exchange.chunks():
        data += chunk
        if len(data) > SIZE_LIMIT:
            raise TransportError(f"the answer is larger than {SIZE_LIMIT >> 20} MiB")
    return bytes(data)
