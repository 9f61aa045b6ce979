"""Which credentials a request would carry, told without sending it. A private result is cached under the answer.

A call's own `headers` and `meta` are in every key, and a client's `headers` never change. These are left:

| Credentials                                    | They are told apart by                                  |
| `auth` that has the method `cache_identity()`  | what that returns                                       |
| `auth` that is (user, password)                | nothing, as they never change                           |
| any other `auth`                               | unknown: it may read a clock, a file or a contextvar    |
| `cert`                                         | unknown: each new TCP connection reads the files afresh |
| cookies                                        | a version that any Set-Cookie or expiry changes         |
"""

from __future__ import annotations

import contextvars
import itertools
from typing import Any

from ..protocol.operation import Operation
from ..transports.target import ServerTarget

# In an operation's context, this collects each identity that the auth object has had while at work on its requests.
_identities_seen: contextvars.ContextVar[set[str | None]] = contextvars.ContextVar("identities_seen")


class Credentials:
    """Make this before the first connection, since it puts a wrapper around the target's auth object."""

    def __init__(self, target: ServerTarget) -> None:
        self._target, self._auth = target, target.http_options["auth"]
        if hasattr(self._auth, "cache_identity"):
            target.http_options["auth"] = _WatchedAuth(self._auth)
        self._versions = itertools.count()
        self._latest_jars: tuple[object, int] = (None, -1)

    def of(self, operation: Operation) -> tuple[str, int, int] | None:
        """Equal for two requests only if they carry the same credentials. None if that cannot be known."""
        if not isinstance(self._target.address, str):
            return "", 0, 0  # A child process got all of its credentials when it started.
        replaces_auth = "authorization" in map(str.lower, operation.headers)
        is_fixed = replaces_auth or self._auth is None or isinstance(self._auth, tuple)
        identity = "" if is_fixed else _identity(self._auth)
        if identity is None or self._target.http_options["cert"]:
            return None
        jars, (latest, version) = self._target.cookies.jars, self._latest_jars
        if jars is not latest:  # They are replaced whole, and never changed.
            version = next(self._versions)
            self._latest_jars = jars, version
        return identity, version, sum(cookie.is_expired() for jar in jars.values() for cookie in jar)


class Watch:
    """Follows the credentials from `before` a request until its result."""

    def __init__(self, credentials: Credentials, operation: Operation) -> None:
        self._credentials, self._operation = credentials, operation
        self._seen: set[str | None] = set()
        # Without a context of its own, a request is authorized in the connection's, which is not the one we are in.
        self.before = None if operation.context is None else credentials.of(operation)
        if operation.context is not None:
            operation.context.run(_identities_seen.set, self._seen)

    def held_throughout(self) -> bool:
        """Comparing before and after is not enough, since a login can be replaced and then put back."""
        if self.before is None:
            return False
        return self._seen <= {self.before[0]} and self._credentials.of(self._operation) == self.before


class _WatchedAuth:
    """An auth object that also notes whose credentials it has put on a request."""

    def __init__(self, auth: Any) -> None:
        self._auth = auth

    def __getattr__(self, name: str) -> Any:
        return getattr(self._auth, name)

    def __call__(self, request: Any) -> Any:
        seen = _identities_seen.get(None)
        if seen is None:
            return self._auth(request)

        def on_response(response: Any, **options: Any) -> None:
            # If a hook has sent another request in this one's place, nothing says which credentials that had.
            seen.add(_identity(self._auth) if response.request is authorized else None)

        seen.add(_identity(self._auth))
        authorized = self._auth(request)
        seen.add(_identity(self._auth))
        authorized.register_hook("response", on_response)
        return authorized


def _identity(auth: Any) -> str | None:
    try:
        identity = auth.cache_identity()
    except Exception:  # It lacks the method, or cannot tell. If something is broken, the request itself will say so.
        return None
    return identity if isinstance(identity, str) else None
