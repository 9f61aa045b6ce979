import queue
import time

import pytest

from mcpref import ServerConfig

both_eras = pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])


def config(name, mock, **fields):
    target = mock.target
    return ServerConfig(name, **{"url" if isinstance(target, str) else "command": target}, **fields)


def names(tools):
    return [tool.name for tool in tools]


def requests(mock, method="tools/call"):
    return [message.get("params", {}) for message in mock.received if message.get("method") == method]


class Events:
    """A listener that a test can wait on. `seen` has all that has been waited through."""

    def __init__(self, hub=None, **options):
        self._queue, self.seen = queue.SimpleQueue(), []
        if hub is not None:
            hub.events.subscribe(self, **options)

    def __call__(self, event):
        self._queue.put(event)

    def next(self, kind, **data):
        end = time.monotonic() + 30
        while True:
            try:
                event = self._queue.get(timeout=max(0, end - time.monotonic()))
            except queue.Empty:
                pytest.fail(f"no {kind} {data} after {self.seen}")
            self.seen.append(event)
            if event.kind == kind and data.items() <= event.data.items():
                return event

    def state(self, state):
        return self.next("mcp.state", state=state)
