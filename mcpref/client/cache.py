"""Answering a list or a read from an earlier result, for as long as its `ttlMs` says (server/utilities/caching).

- Only 2026-07-28 has these hints. Each page of a list is a result of its own.
- The key is a digest of all that the caller gave: the method, the params with their `_meta`, and the headers.
- A result is private unless its `cacheScope` is "public". Then the credentials are part of its key, and where those
  are unknown, it is not kept.
- `server/discover` has the hints too. But we send it only to connect and to see whether the server answers.
"""

from __future__ import annotations

import functools
import json
from typing import Any, Callable, Optional, TypeVar

from ..errors import ProtocolError, RemoteError
from ..protocol.operation import Operation
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire import content, jsonrpc
from ..wire.content import ResourceResult
from ..wire.jsonrpc import Message
from ..wire.revisions import MODERN
from .cache_credentials import Credentials, Watch
from .cache_store import READ
from .options import Options
from .resend import Resender
from .supervisor import Supervisor

T = TypeVar("T")
GetPage = Callable[[Optional[Message]], Message]

_LONGEST_TTL_MS = 24 * 3600 * 1000


class Cache:
    """Without the option `cache`, this only passes each request on."""

    def __init__(self, supervisor: Supervisor, resender: Resender, options: Options, tracer: Tracer) -> None:
        self._supervisor, self._resender, self._tracer, self._store = supervisor, resender, tracer, supervisor.cached
        self._credentials = Credentials(options.target) if options.cache else None

    def read_resource(self, operation: Operation, params: Message) -> ResourceResult:
        raw = self._request(operation, READ, params)
        try:
            return content.resource_result(raw, self._tracer.forgive)
        except ProtocolError:
            self._store.invalidate_topic(params["uri"])
            raise

    def whole_list(self, operation: Operation, method: str, walk: Callable[[GetPage], T], *, cached: bool) -> T:
        """`walk` goes through the pages of a list, which are taken from the cache only with `cached`."""
        self._supervisor.check_usable()  # After a fork, the store's lock may be held for ever.
        if not cached:
            try:
                return walk(functools.partial(self._resender.request, operation, method))
            finally:
                self._store.invalidate(method)  # Nobody is to be shown an older list than the client has seen.
        is_public = True

        def get_page(params: Message | None) -> Message:
            nonlocal is_public
            # All pages must have one scope. Where they differ, a private page's cursor leads only to private ones.
            page = self._request(operation, method, params, may_be_public=is_public)
            is_public &= page.get("cacheScope") == "public"
            return page

        try:
            return walk(get_page)
        except (RemoteError, ProtocolError):
            self._store.invalidate(method)
            if not operation.used_cache:
                raise
        # A cached page's cursor may have expired ("Interaction with Pagination").
        self._tracer.note(f"{method} failed after a cached page, so it starts again without the cache")
        operation.used_cache = False
        return self.whole_list(operation, method, walk, cached=False)

    def _request(
        self, operation: Operation, method: str, params: Message | None, may_be_public: bool = True
    ) -> Message:
        # Asking for the dialect also keeps a client that is closed, forked or disconnected from answering.
        if self._credentials is None or self._supervisor.dialect(operation).version not in MODERN:
            return self._resender.request(operation, method, params)
        request = {"method": method, "params": params, "headers": list(operation.headers.items())}
        watch = Watch(self._credentials, operation)
        public_key, private_key = _key(request, "public"), _key(request, watch.before)
        if entry := self._store.get(private_key) or self._store.get(public_key):
            self._tracer.note(f"{method} is answered from the cache, fresh for {entry.fresh_until.left():.1f} s more")
            operation.used_cache = True
            hit: Message = json.loads(entry.text)
            return hit

        ticket = self._store.ticket(method)
        result = self._resender.request(operation, method, params)
        seconds = _seconds_to_live(result)
        if not seconds or operation.needed_input:  # The answers are no part of the key ("Cache Key").
            return result
        fresh_until, is_public = Deadline(seconds), may_be_public and result.get("cacheScope") == "public"
        if is_public or watch.held_throughout():
            key = public_key if is_public else private_key
            self._store.put(ticket, key, result, fresh_until, params["uri"] if params and method == READ else None)
        else:
            self._tracer.note(f"{method} is not cached: it is private, and its credentials are unknown or have changed")
        return result


def _key(request: Message, credentials: object) -> bytes:
    import hashlib  # It is slow to import, and most clients never need it.

    return hashlib.sha256(jsonrpc.encode({**request, "credentials": credentials})).digest()


def _seconds_to_live(result: Message) -> float:
    """A `ttlMs` that is absent, negative or no number counts as zero."""
    ttl: Any = result.get("ttlMs")
    is_number = isinstance(ttl, (int, float)) and not isinstance(ttl, bool)
    return min(ttl, _LONGEST_TTL_MS) / 1000 if is_number and ttl > 0 else 0  # NaN is not above zero either.
