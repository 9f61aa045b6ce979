"""The caller of one exchange: who that is, and so which cookies its requests carry and where new ones are kept.

`http_cookies.py` says why callers are kept apart. Only the thread that runs the exchange calls these methods.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

from ..masking.recognize import in_setting
from .http_cookies import Cookies, Stranger
from .http_pool import OWN_HEADERS, HttpPool, same_origin

_STRANGERS_TIMEOUT = 3  # Seconds.
_SHORTEST_SECRET = 8  # A shorter value, as in `id=1` or `server=web1`, is no login, and masking it would garble text.


class Caller:
    def __init__(self, pool: HttpPool, aborted: threading.Event) -> None:
        self._pool, self._aborted = pool, aborted
        self.headers: Mapping[str, str] = {}  # They outrank those of the pool, and those that its auth object sets.
        self.identity = ""  # What else says whose request this is, such as a part of its body.
        self._common_url = pool.url
        self._common_headers: Mapping[str, str] = {}

    def add_headers(self, request: Any) -> None:
        """Make a request this caller's. What it has so far, it would have for anybody."""
        self._common_url = request.url
        self._common_headers = dict(request.headers) if self.headers or self._pool.auth else request.headers
        request.headers.update(self.headers)

    def with_cookies(self, request: Any, transmit: Callable[..., Any]) -> Any:
        """The request as it is to be sent. This may first `transmit` a stranger's."""
        cookies = self._cookies_at(request.url)
        if cookies is None or not cookies.jars:
            return request
        given = request.headers.get("Cookie", "")
        header = cookies.header(self._key(request), request.url, given, partial(self._ask_as_stranger, transmit))
        if header == given:
            return request
        self._mask(header.split(";"))
        request = request.copy()  # A hook may send the original again, with other credentials.
        request.headers["Cookie"] = header
        return request

    def keep_cookies(self, request: Any, response: Any) -> None:
        if "Set-Cookie" in response.headers and (cookies := self._cookies_at(request.url)):
            cookies.keep(self._key(request), request.url, self._set_cookies(response))

    def begin_session(self, request: Any, stranger: Stranger) -> None:
        if self._pool.cookies:
            self._pool.cookies.begin_session(self._key(request), stranger)

    def _cookies_at(self, url: str) -> Cookies | None:
        """An auth hook may send a request anywhere."""
        return self._pool.cookies if url == self._pool.url or same_origin(self._pool.url, url) else None

    def _key(self, request: Any) -> Hashable:
        """All that the caller or the auth object has added to a request."""
        auth = self._pool.auth
        # Digest authentication writes a new header for each request, and always for the same user.
        is_digest = type(auth) is self._pool.requests.auth.HTTPDigestAuth
        headers = self.headers if is_digest else request.headers
        # A DPoP proof is new for each request too. The token that it goes with says who the caller is.
        lasting = (item for item in headers.items() if item[0].lower() != "dpop")
        added = frozenset(item for item in lasting if item not in self._common_headers.items())
        url = request.url if request.url != self._common_url else None
        return added, self.identity, url, getattr(auth, "username", None) if is_digest else None

    def _set_cookies(self, response: Any) -> list[str]:
        lines: list[str] = response.raw.headers.getlist("Set-Cookie")
        self._mask(line.partition(";")[0] for line in lines)
        return lines

    def _mask(self, pairs: Iterable[str]) -> None:
        """Have these cookies, each written as `name=value`, masked wherever the server repeats them."""
        for pair in pairs:
            if len(pair.partition("=")[2].strip()) >= _SHORTEST_SECRET:
                for secret in in_setting("Cookie", pair.strip()[:4096]):
                    self._pool.tracer.secrets.add(secret)

    def _ask_as_stranger(self, transmit: Callable[..., Any], stranger: Stranger) -> list[str]:
        """The Set-Cookie headers that a request is answered with if it has no credentials and no cookies."""
        pool, (method, headers) = self._pool, stranger
        request = pool.requests.Request(method, pool.url.partition("?")[0], {**OWN_HEADERS, **headers}).prepare()
        pool.tracer.note(f"one {method} without credentials asks which cookies are the load balancer's, and no login")
        try:
            with transmit(request, timeout=_STRANGERS_TIMEOUT) as response:
                return self._set_cookies(response)
        except pool.requests.RequestException:
            if self._aborted.is_set():
                raise
            return []  # Some servers never answer it, and the caller's request may well work without cookies.
