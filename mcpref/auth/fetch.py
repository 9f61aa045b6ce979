"""Small JSON exchanges with an authorization server, bounded in time and size.

- They use the MCP connection's `verify`, `cert`, `proxies` and trace, and none of its headers.
- A redirect is followed only within one origin.
- Trouble that may pass (no connection, 429, 5xx) is AuthUnavailable, so that nobody drops a login over it. It
  has no `status` and is never `maybe_sent`: those speak of the MCP request, which did not run.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import AuthUnavailable, ConfigError, Error, TransportError
from ..masking import Secrets, mask_url
from ..system.deadline import Deadline
from ..system.http import Exchange, HttpPool
from ..trace import Tracer

SIZE_LIMIT = 2**20
POLL = 0.05


class Patience(Deadline):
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
    body: dict[str, Any] = field(repr=False)  # empty unless it is a JSON object
    problem: str  # what to tell the user, if this is not what was hoped for

    @property
    def ok(self) -> bool:
        return self.status < 300 and not self.body.get("error")  # some providers send their errors with a 200


class Fetcher:
    def __init__(self, options: Mapping[str, Any], tracer: Tracer, timeout: float, aborted: threading.Event) -> None:
        self._options = {name: options[name] for name in ("verify", "cert", "proxies") if name in options}
        self._timeout, self._aborted = timeout, aborted
        self.tracer = tracer

    def patience(self, seconds: float | None = None) -> Deadline:
        return Patience(seconds or self._timeout, self._aborted)

    def hide(self, *secrets: str | None) -> None:
        """Mask these wherever a server repeats them."""
        for secret in filter(None, secrets):
            self.tracer.secrets.add(secret)

    def document(self, url: str, headers: Mapping[str, str]) -> dict[str, Any] | None:
        """The JSON object at `url`, or None if there is none."""
        answer = self._exchange("GET", url, headers, None, self.patience())
        return answer.body if answer.ok else None

    def post(self, url: str, *, form: str = "", document: Any = None, headers: Mapping[str, str] = {}) -> Answer:
        kind = "application/x-www-form-urlencoded" if form else "application/json"
        body = (form or json.dumps(document)).encode()
        # Seen through even if the caller has left: the answer may hold the only copy of a new refresh token.
        return self._exchange("POST", url, {"Content-Type": kind, **headers}, body, Deadline(self._timeout))

    def _exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, until: Deadline
    ) -> Answer:
        web = HttpPool(
            url, tracer=self.tracer, limit=SIZE_LIMIT, headers={"Accept": "application/json"}, **self._options
        )
        exchange = Exchange(web)
        outcome: list[bytes | Exception] = []

        def run() -> None:
            try:
                exchange.open(method, web.url, headers, body, timeout=until.left())
                is_document = exchange.status == 200 and exchange.content_type != "text/event-stream"
                outcome.append(_read(exchange) if method == "POST" or is_document else b"")
            except Exception as error:
                outcome.append(error)
            finally:
                exchange.close()
                web.close()

        # On a thread, since nothing else can bound a name lookup or a trickle.
        worker = threading.Thread(target=run, name="mcpref-oauth", daemon=True)
        worker.start()
        try:
            while worker.is_alive() and not until.expired:
                worker.join(POLL)
            result = outcome[0] if outcome else TransportError(f"no answer within {self._timeout:g} s")
        finally:
            exchange.abort()
        where = f"OAuth: {method} {mask_url(url)}"
        if method == "GET" and 300 <= exchange.status < 400:
            result = b""  # sites send what they do not know to their home page
        if isinstance(result, Exception):
            is_passing = isinstance(result, Error) and not isinstance(result, ConfigError)
            raise AuthUnavailable(f"{where}: {result}") if is_passing else result
        answer = self._answer(exchange.status, result)
        if answer.status >= 500 or answer.status in (408, 429):
            raise AuthUnavailable(f"{where}: {answer.problem}")
        return answer

    def _answer(self, status: int, data: bytes) -> Answer:
        try:
            body = json.loads(data)
        except (ValueError, RecursionError):
            body = None
        body = body if isinstance(body, dict) else {}
        # Never the rest of the body, which may hold tokens that are not known yet.
        words = [body[name] for name in ("error", "error_description") if isinstance(body.get(name), str)]
        return Answer(status, body, self.tracer.secrets.excerpt(": ".join([f"HTTP {status}", *words])))


def _read(exchange: Exchange) -> bytes:
    data = bytearray()
    for chunk in exchange.chunks():
        data += chunk
        if len(data) > SIZE_LIMIT:
            raise TransportError(f"the answer is larger than {SIZE_LIMIT >> 20} MiB")
    return bytes(data)


def shown(value: object) -> str:
    """A value from a server, fit for an error message."""
    if isinstance(value, str):
        return f'"{Secrets().excerpt(value)}"'
    return "missing" if value is None else "not a string"
