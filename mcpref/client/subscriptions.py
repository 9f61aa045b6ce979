"""What the user has asked to hear, which outlives a connection: subscriptions and the log level.

A new connection is told all of it again. A subscription that fails or ends is asked for again, with backoff.
"""

from __future__ import annotations

import contextvars
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Callable, NamedTuple

from ..errors import Error, RemoteError, SessionExpired
from ..protocol.dialect import LISTS, Dialect, Topic
from ..protocol.operation import Operation, internal_operation
from ..system.deadline import Deadline
from ..trace import Tracer
from ..wire import jsonrpc
from ..wire.jsonrpc import Message
from ..wire.revisions import MODERN
from .cache_store import CacheStore
from .refusals import Refusals


class _Wanted(NamedTuple):
    """What the subscriber gave, which goes with the subscription each time that it is opened."""

    meta: Message
    headers: Mapping[str, str]
    context: contextvars.Context | None


_PLAIN = _Wanted({}, {}, None)


class Subscriptions:
    """`on_recheck` is called when a subscription may need to be opened again."""

    def __init__(
        self, tracer: Tracer, on_recheck: Callable[[], None], cached: CacheStore, *, watch_lists: bool, caches: bool
    ) -> None:
        self._tracer, self._on_recheck, self._cached = tracer, on_recheck, cached
        self._only_cache_watches_lists = caches and not watch_lists
        self.log_level: str | None = None
        self._wanted: dict[Topic, _Wanted] = {LISTS: _PLAIN} if watch_lists or caches else {}
        # The topics that may not be open, as an ordered set. Only these are looked at, so thousands of healthy
        # subscriptions cost nothing. Any thread may add one, and only the supervisor's takes them out.
        self._to_recheck: dict[Topic, None] = {}

    def add(self, uri: str, meta: Message, operation: Operation) -> None:
        """Remember a subscription that has just been opened, on a connection that may be lost by now."""
        self._wanted[uri] = _Wanted(meta, operation.headers, operation.context)
        self._cached.invalidate_topic(uri)  # A change before now has gone unheard.
        self.recheck(uri)

    def remove(self, uri: str) -> bool:
        """Returns whether there was such a subscription."""
        return self._wanted.pop(uri, None) is not None

    def recheck(self, topic: Topic) -> None:
        """Have the supervisor see whether this subscription is still open."""
        self._to_recheck[topic] = None
        self._on_recheck()

    # All that follows runs on the supervisor's thread.

    def restore(self, dialect: Dialect, deadline: Deadline) -> None:
        """Tell a new connection what the last one knew. What is not done by the deadline is left for `resubscribe`."""
        if self.log_level:
            with self._best_effort(dialect, "the log level could not be set", deadline) as operation:
                dialect.set_log_level(operation, self.log_level)
        self._to_recheck.update(dict.fromkeys(self._wanted.copy()))
        self.resubscribe(dialect, deadline)

    def any_missing(self, dialect: Dialect) -> bool:
        while self._to_recheck:
            topic, _ = self._to_recheck.popitem()
            if self._is_missing(dialect, topic):
                self._to_recheck[topic] = None
                return True
        return False

    def resubscribe(self, dialect: Dialect, deadline: Deadline, refusals: Refusals | None = None) -> None:
        """Open the subscriptions that are missing. With `refusals`, a failure can get the connection reopened."""
        for topic in self._to_recheck.copy():
            if deadline.expired:
                break
            del self._to_recheck[topic]
            with self._best_effort(dialect, "a subscription could not be opened", deadline) as operation:
                try:
                    self._open(dialect, operation, topic)
                except Error as error:
                    is_not_offered = isinstance(error, RemoteError) and error.code in (None, jsonrpc.METHOD_NOT_FOUND)
                    if not is_not_offered:
                        self._to_recheck[topic] = None  # At the back, one that always hangs cannot starve the others.
                    if refusals is not None:
                        refusals.reopen_if_unexplained(dialect, operation, error)
                    raise

    def _is_missing(self, dialect: Dialect, topic: Topic) -> bool:
        if topic is LISTS and self._only_cache_watches_lists and dialect.version not in MODERN:
            return False  # Nothing of a legacy server is cached.
        return topic in self._wanted and not dialect.is_subscribed(topic)

    def _open(self, dialect: Dialect, operation: Operation, topic: Topic) -> None:
        meta, headers, operation.context = self._wanted.get(topic, _PLAIN)
        if self._is_missing(dialect, topic):
            operation.give_credentials(headers, meta)
            # A server may let in only callers with credentials. Its refusing the cache must not end the connection.
            operation.has_own_credentials |= topic is LISTS and self._only_cache_watches_lists
            dialect.subscribe(operation, topic, meta)
            self._cached.invalidate_topic(topic)
            if isinstance(topic, str) and topic not in self._wanted:  # The user has unsubscribed meanwhile.
                dialect.unsubscribe(operation, topic, meta)

    @contextmanager
    def _best_effort(self, dialect: Dialect, warning: str, deadline: Deadline) -> Iterator[Operation]:
        """A server that refuses this is still usable, so only the loss of the connection is raised."""
        operation = internal_operation(self._tracer, "subscribe", deadline)
        try:
            with operation:
                yield operation
        except Error as error:
            # A session that is bound to one user looks lost to another, who must not cost everyone the connection.
            session_is_lost = isinstance(error, SessionExpired) and not operation.has_own_credentials
            if session_is_lost or dialect.connection.lost is not None:
                raise
            self._tracer.warn(warning, error.cause)
