"""The cookies of one client, which talks to one origin. `http.cookiejar` reads them, and decides on paths and expiry.

A cookie may be a login, or a load balancer's note of which backend has a session. Nothing in it says which.

- So each *caller* has a jar of its own. A caller is whatever sets a request's credentials apart from those of another.
- But all callers share a session, and must reach its backend. A balancer gives its cookie to anybody, and a login goes
  only to somebody. So from the jar that opened the session, the others borrow the cookies that a stranger is offered.
- Each connection starts with the cookies of those before it. After that, their late replies do not affect it.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from email.message import Message
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from urllib.request import Request

_SET_COOKIE = r"[\t\x20-\x7e\x80-\xff]{1,4096}"  # Any other is too long, or could not be sent back.
_MOST_COOKIES, _MOST_BYTES = 50, 16384  # In one jar. Past these a new cookie is ignored, so the balancer's stays.
_MOST_JARS = 64  # Past this, the one that has been unchanged for longest is dropped.

# The method and the headers of a request that shows which cookies anybody gets, and has no other effect on the server.
Stranger = tuple[str, Mapping[str, str]]


class Cookies:
    """With `earlier`, these start as a copy of those, and also add to them. Any thread may call any method.

    With `one_caller`, every request counts as the same caller's, whatever its credentials.
    """

    def __init__(self, earlier: Cookies | None = None, *, one_caller: bool = False) -> None:
        self._earlier, self._one_caller = earlier, one_caller
        self._lock = threading.RLock()  # Only writers take it: `jars` is replaced whole, and never changed.
        self.jars: dict[Hashable, tuple[Cookie, ...]] = earlier.jars if earlier else {}  # The newest is last.
        self._opener: Hashable = None
        self._stranger: Stranger | None = None  # None until there is a session.
        self._for_anybody: set[str] | None = None  # The names of the cookies that a stranger was offered.

    def begin_session(self, opener: Hashable, stranger: Stranger) -> None:
        """From now on, every request has to reach the backend that the caller `opener` has reached."""
        self._opener, self._stranger = opener, stranger

    def header(self, caller: Hashable, url: str, given: str, ask_as_stranger: Callable[[Stranger], list[str]]) -> str:
        """The Cookie header for a request. What the user has `given` as one stays, and outranks the jars.

        `ask_as_stranger` sends just such a request, and returns the reply's Set-Cookie headers.
        """
        caller = None if self._one_caller else caller
        cookies = list(self.jars.get(caller, ()))
        of_opener = self.jars.get(self._opener, ())
        if self._stranger is not None and of_opener and caller != self._opener:
            if self._for_anybody is None:
                offered = _updated((), url, ask_as_stranger(self._stranger))
                self._for_anybody = {cookie.name for cookie in offered}
            # A balancer that renews its cookie does so in the caller's own jar, which outlasts an idle opener's.
            borrowed = [cookie for cookie in of_opener if cookie.name in self._for_anybody and not cookie.is_expired()]
            cookies = borrowed + _except(cookies, {cookie.name for cookie in borrowed})
        request, names_given = Request(url), {pair.partition("=")[0].strip() for pair in given.split(";")}
        _jar(_except(cookies, names_given)).add_cookie_header(request)
        return "; ".join(filter(None, [given, request.get_header("Cookie")]))

    def keep(self, caller: Hashable, url: str, set_cookies: list[str]) -> None:
        """Act on the Set-Cookie headers of a reply to this caller."""
        caller = None if self._one_caller else caller
        with self._lock:
            cookies = _updated(self.jars.get(caller, ()), url, set_cookies)
            self.replace(caller, cookies)
        if self._earlier:
            self._earlier.replace(caller, cookies)

    def replace(self, caller: Hashable, cookies: tuple[Cookie, ...]) -> None:
        with self._lock:
            jars = {other: jar for other, jar in self.jars.items() if other != caller}
            if len(jars) >= _MOST_JARS:
                del jars[next(other for other in jars if other != self._opener)]
            self.jars = {**jars, caller: cookies}


class _Policy(DefaultCookiePolicy):
    """A cookie goes back only to the origin that set it, so its Domain and Secure have nothing left to restrict.

    The default policy would also refuse a Domain of `localhost`, and the server's own name behind a tunnel.
    """

    def domain_return_ok(self, domain: str, request: Request) -> bool:
        return True

    def return_ok(self, cookie: Cookie, request: Request) -> bool:
        return not cookie.is_expired()

    def set_ok(self, cookie: Cookie, request: Request) -> bool:
        return True


def _jar(cookies: Iterable[Cookie]) -> CookieJar:
    jar = CookieJar(_Policy())
    for cookie in cookies:
        jar.set_cookie(cookie)
    return jar


def _except(cookies: list[Cookie], names: set[str]) -> list[Cookie]:
    return [cookie for cookie in cookies if cookie.name not in names]


def _updated(cookies: tuple[Cookie, ...], url: str, set_cookies: list[str]) -> tuple[Cookie, ...]:
    """`cookies` after these Set-Cookie headers, with the oldest names first, as far as the limits allow."""
    jar, headers = _jar(cookies), Message()
    for line in set_cookies:
        if re.fullmatch(_SET_COOKIE, line):
            headers["Set-Cookie"] = line
    jar.extract_cookies(SimpleNamespace(info=lambda: headers), Request(url))  # type: ignore[arg-type]
    jar.clear_expired_cookies()
    ages = {(cookie.name, cookie.path): age for age, cookie in enumerate(cookies)}
    kept, size = [], 0
    for cookie in sorted(jar, key=lambda cookie: ages.get((cookie.name, cookie.path), len(ages))):
        size += len(cookie.name) + len(cookie.value or "")
        if size <= _MOST_BYTES:
            kept.append(cookie)
    return tuple(kept[:_MOST_COOKIES])
