"""The connections to one origin, and what goes with every request to it.

requests supplies proxies and TLS, through its adapter alone: a Session would add `~/.netrc` and follow redirects to
other origins. There is no lock, so `close` is safe in a signal handler. Whoever pops a channel owns it.
"""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..errors import ConfigError
from ..masking import mask_url
from ..optional import need
from ..trace import Tracer
from ..version import __version__
from .http_tls import Trust

if TYPE_CHECKING:
    from .http_channel import Channel
    from .http_cookies import Cookies

OWN_HEADERS = {"User-Agent": f"mcpref/{__version__}", "Accept-Encoding": "gzip, deflate"}
_MOST_IDLE = 64  # Beyond this many, connections are made and not kept.
# Node and uvicorn hang up after 5 idle seconds. A request that crosses with that would count as maybe sent.
_LONGEST_IDLE = 4


def same_origin(one: str, other: str) -> bool:
    def origin(url: str) -> tuple[str, str | None, int]:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or {"https": 443}.get(parts.scheme, 80)

    try:
        return origin(one) == origin(other) and "\\" not in other  # URL parsers disagree about a backslash.
    except ValueError:
        return False


class HttpPool:
    """A pool of connections to the origin of `url`. Without `cookies`, it keeps none.

    `like` is another pool for the same `url`, which has already looked up the environment's proxies.
    """

    def __init__(
        self,
        url: str,
        *,
        tracer: Tracer,
        limit: int,
        headers: Mapping[str, str] | None = None,
        auth: Any = None,
        verify: bool | str = True,
        cert: str | tuple[str, str] | None = None,
        proxies: Mapping[str, str] | None = None,
        cookies: Cookies | None = None,
        like: HttpPool | None = None,
    ) -> None:
        self.requests = requests = need("requests", "connecting to a URL")
        self.tracer, self.limit, self.cookies = tracer, limit, cookies
        self.headers = {**OWN_HEADERS, **(headers or {})}
        try:
            self.url: str = requests.Request("GET", re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)).prepare().url
        except ValueError:
            raise ConfigError(f"{mask_url(url)!r} is not a valid URL") from None
        login = requests.utils.get_auth_from_url(url)
        if auth is None and any(login) and "authorization" not in map(str.lower, self.headers):
            auth = login
        self.auth = requests.auth.HTTPBasicAuth(*auth) if isinstance(auth, tuple) else auth
        self.options = {"verify": verify, "cert": cert, "proxies": proxies}  # OAuth uses these for other origins.
        self.trust = Trust(verify, cert)
        if proxies is None:  # Looking them up is too slow to repeat for each request.
            proxies = like.settings["proxies"] if like else requests.utils.get_environ_proxies(self.url)
        tls = {"verify": self.trust.verify, "cert": cert}
        self.settings: dict[str, Any] = {"stream": True, **tls, "proxies": dict(proxies or {})}
        self._idle: list[Channel] = []  # The last is the one most recently used.
        self._closed = False

    def take(self) -> Channel:
        """A channel for the caller alone, until it gives it back or closes it."""
        with suppress(IndexError):
            while time.monotonic() - (channel := self._idle.pop()).idle_since > _LONGEST_IDLE:
                channel.close()
            return channel
        from .http_channel import Channel  # It imports requests, which may be missing until `need` has said otherwise.

        return Channel(self.trust)

    def give_back(self, channel: Channel) -> None:
        if len(self._idle) >= _MOST_IDLE:
            channel.close()
            return
        channel.idle_since = time.monotonic()
        self._idle.append(channel)
        if self._closed:
            self.close()

    def close(self) -> None:
        """A channel that is in use is closed when it comes back."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
