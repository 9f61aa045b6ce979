"""Where cached results are kept, and what makes them stale before their time (server/utilities/caching).

A result is kept as JSON text. So every caller gets a copy of its own, and the size of an entry is known.

A change may be announced while a request is under way, and the result may then be from before it. So a request takes a
`Ticket` before it is sent, and its result is kept only if nothing of its method has been invalidated since.
"""

from __future__ import annotations

import json
import os
import threading
from collections import Counter, OrderedDict
from dataclasses import dataclass
from typing import Callable, NamedTuple

from ..limits import Limits
from ..system.deadline import Deadline
from ..wire.jsonrpc import Message, member

READ = "resources/read"
_LISTS_CHANGED_BY = {
    "notifications/tools/list_changed": ("tools/list",),
    "notifications/prompts/list_changed": ("prompts/list",),
    "notifications/resources/list_changed": ("resources/list", "resources/templates/list"),
}


@dataclass(repr=False)  # A result or a URI may hold secrets.
class Entry:
    method: str
    text: str
    fresh_until: Deadline
    # For a read: what the URI that was asked for and those of the contents all start with. Comparing each of them at
    # every update would hold up the thread that receives.
    prefix: str

    @property
    def size(self) -> int:
        return len(self.text) + len(self.prefix)


class _Shelf:
    """All that `clear` throws away. The lock guards the rest, and is never held while anything is waited for."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.entries: OrderedDict[bytes, Entry] = OrderedDict()  # The one that was used most recently is last.
        self.size = 0
        self.invalidations: Counter[str] = Counter()  # By method.

    def remove(self, key: bytes) -> None:
        if entry := self.entries.pop(key, None):
            self.size -= entry.size


class Ticket(NamedTuple):
    shelf: _Shelf
    method: str
    invalidations: int


class CacheStore:
    """Any thread may call any method."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._shelf = limits, _Shelf()

    def get(self, key: bytes) -> Entry | None:
        """The entry for a key, while it is fresh."""
        shelf = self._shelf
        with shelf.lock:
            entry = shelf.entries.get(key)
            if entry is None or entry.fresh_until.expired:
                shelf.remove(key)
                return None
            shelf.entries.move_to_end(key)
            return entry

    def ticket(self, method: str) -> Ticket:
        shelf = self._shelf
        return Ticket(shelf, method, shelf.invalidations[method])

    def put(self, ticket: Ticket, key: bytes, result: Message, fresh_until: Deadline, uri: str | None) -> None:
        uris = [uri, *(member(each, "uri", str) for each in member(result, "contents", list) or ())]
        text = json.dumps(result, separators=(",", ":"))  # It is ASCII, so its length is its size.
        entry = Entry(ticket.method, text, fresh_until, os.path.commonprefix([each for each in uris if each]))
        shelf, limits = ticket.shelf, self._limits
        with shelf.lock:
            if shelf.invalidations[ticket.method] != ticket.invalidations or entry.size > limits.cached_bytes:
                return
            shelf.remove(key)
            shelf.entries[key] = entry
            shelf.size += entry.size
            while shelf.size > limits.cached_bytes or len(shelf.entries) > limits.cached_results:
                shelf.remove(next(iter(shelf.entries)))

    def clear(self) -> None:
        """Requests that are under way hold the old shelf. This takes no lock, so it is safe in a signal handler."""
        self._shelf = _Shelf()

    def invalidate(self, method: str, is_affected: Callable[[Entry], bool] = lambda entry: True) -> None:
        shelf = self._shelf
        with shelf.lock:
            shelf.invalidations[method] += 1
            for key in [key for key, entry in shelf.entries.items() if entry.method == method and is_affected(entry)]:
                shelf.remove(key)

    def invalidate_topic(self, uri: str | None) -> None:
        """Drop what a subscription speaks of: one resource, or with None every list."""
        if uri is None:
            for methods in _LISTS_CHANGED_BY.values():
                for method in methods:
                    self.invalidate(method)
        else:
            # An update may name a part of what was read, or the whole of which a part was read.
            self.invalidate(READ, lambda entry: uri.startswith(entry.prefix) or entry.prefix.startswith(uri))

    def on_notification(self, message: Message) -> None:
        for method in _LISTS_CHANGED_BY.get(message["method"], ()):
            self.invalidate(method)
        if message["method"] == "notifications/resources/updated":
            # Every URI starts with "", so an update that names none drops every read.
            self.invalidate_topic(member(message.get("params"), "uri", str) or "")
