"""Remembering the secrets that one server was given, to mask them in whatever comes back from it.

Secrets from the options are kept for good. Those that are learned later, such as an OAuth token or the signature of one
request, are kept until many others have come since their last use. Those of one call are held while it runs, however
many there are. Any thread may call any method.
"""

from __future__ import annotations

import os
import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from .display import MASK, mask_members, mask_spans, printable
from .recognize import in_auth, in_command, in_meta, in_proxy, in_setting, is_credential_name, with_parts
from .search import Index

_MAX_LEARNED = 200  # There has to be a limit, because an auth object may sign every request anew.
_SHORTEST_SECRET = 4  # Masking anything shorter, or one of the words below, would garble ordinary text.
_NEVER_SECRET = ("true", "false", "none", "null")
_LONGEST_ESCAPE = 32  # One character of a secret can take about this many once it is escaped several times.


class Secrets:
    """The secret values of one server."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self._given = frozenset(given)
        # The lock guards changes to everything below. It is re-entrant because a signal handler may close a client,
        # and so mask something, while its own thread holds the lock.
        self._lock = threading.RLock()
        self._learned: OrderedDict[str, None] = OrderedDict()  # A set, with the one unused for longest first.
        self._held: Counter[str] = Counter()  # For each value, the number of running calls that have it.
        # Most values never have to be masked in anything, so they are not indexed until `mask` is called.
        self._unindexed: deque[str] = deque(maxlen=_MAX_LEARNED)
        self._index: Index | None = None
        self._added_to_index = 0

    @classmethod
    def of(
        cls,
        target: str | Sequence[str],
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        *,
        auth: Any = None,
        proxies: Mapping[str, str] | None = None,
    ) -> Secrets:
        """The secrets in a server's URL or command, in its options, and in the proxy variables of this process."""
        words = [target] if isinstance(target, str) else target
        given = [secret for secrets in in_command(words) for secret in secrets]
        for name, value in [*(headers or {}).items(), *(env or {}).items()]:
            given += in_setting(name, value)
        given += in_auth(auth)
        from_environment = [os.environ[name] for name in os.environ if name.lower().endswith("_proxy")]
        for url in [*(proxies or {}).values(), *from_environment]:
            given += in_proxy(str(url))
        return cls(given)

    def add(self, value: str) -> None:
        """Learn a secret, or the value of an Authorization header."""
        with self._lock:
            if value in self._learned:
                self._learned.move_to_end(value)  # Cookies that keep changing must not push out a token in use.
                return
            self._unindexed.append(value)
            self._learned[value] = None
            if len(self._learned) > _MAX_LEARNED:
                del self._learned[next(iter(self._learned))]

    def add_headers(self, headers: Mapping[str, str], known: Collection[str]) -> None:
        """Learn the secrets that an auth object has put into the headers of a request, besides those `known`."""
        for name, value in headers.items():
            if isinstance(value, str) and value not in known:
                for secret in [value] if value in self._learned else in_setting(name, value):
                    self.add(secret)

    def hold(self, headers: Mapping[str, str], meta: Mapping[str, Any]) -> list[str]:
        """Learn the secrets in one call's headers and `_meta`. They are not forgotten until they go to `release`."""
        values = [secret for name, value in headers.items() for secret in in_setting(name, value)]
        values += in_meta(meta)
        with self._lock:
            self._held.update(values)
            for value in values:
                self.add(value)
        return values

    def release(self, values: list[str]) -> None:
        with self._lock:
            for value in values:
                self.add(value)  # The server may still repeat it, in a log message for example.
                self._held[value] -= 1
                if not self._held[value]:
                    del self._held[value]

    def mask(self, value: Any) -> Any:
        """A copy of a text or a JSON value, without known secrets and without members named like credentials."""
        return _masked(value, self._current_index())

    def replace(self, text: str, mask: str) -> str:
        """`text` with `mask` in place of each known secret."""
        return mask_spans(text, self._current_index().find(text), mask)

    def excerpt(self, text: str | bytes, size: int = 300) -> str:
        """The start of a server's text, as one line fit for an error message."""
        # More than `size` is taken, because masks and runs of white space make the text shorter.
        start, is_whole = self._masked_start(text, size + 4096, "replace")
        line = " ".join(start.split())
        return printable(line if is_whole and len(line) <= size else line[:size] + "...")

    def start_of(self, data: bytes, size: int = 4096) -> str:
        """The start of bytes that may be broken JSON, as they are, but for what `mask` would hide in sound JSON."""
        return self._masked_start(data, size, "backslashreplace")[0]

    def _masked_start(self, text: str | bytes, cut: int, errors: str) -> tuple[str, bool]:
        """The first `cut` characters without known secrets or named credentials, and whether those are all."""
        index = self._current_index()
        # The search goes past the cut, so that it sees all of a secret that the cut would split.
        searched = cut + _LONGEST_ESCAPE * index.longest
        if not isinstance(text, str):
            text = text[: 4 * (searched + 1)].decode("utf-8", errors)  # A character has at most 4 bytes.
        spans = [(start, end) for start, end in index.find(text[:searched]) if start < cut]
        return mask_members(mask_spans(text[:cut], spans)), len(text) <= cut

    def _current_index(self) -> Index:
        with self._lock:
            # An index cannot forget, so it is replaced once it holds many values that have been forgotten here. And a
            # queue that is full may have dropped a value that is still held.
            if self._index is None or self._added_to_index > _MAX_LEARNED or len(self._unindexed) == _MAX_LEARNED:
                self._unindexed.clear()
                self._index = Index(_worth_masking({*self._given, *self._learned, *self._held}))
                self._added_to_index = 0
            while self._unindexed:
                for secret in _worth_masking([self._unindexed.popleft()]):
                    self._index.add(secret)
                self._added_to_index += 1
            return self._index


def _worth_masking(values: Iterable[str]) -> list[str]:
    parts = (part for value in values for part in with_parts(value))
    return [part for part in parts if len(part) >= _SHORTEST_SECRET and part.lower() not in _NEVER_SECRET]


def _masked(value: Any, index: Index) -> Any:
    if isinstance(value, str):
        spans = index.find(value)
        return mask_spans(value, spans) if spans else value
    if isinstance(value, (list, tuple)):
        return [_masked(item, index) for item in value]
    if not isinstance(value, dict):
        return value
    members = {}
    for name, item in value.items():
        is_credential = isinstance(item, str) and is_credential_name(str(name))
        members[_masked(name, index)] = MASK if is_credential else _masked(item, index)
    return members
