import queue
from contextlib import ExitStack

import pytest

from mcpref.mock import MockServer

LEGACY, MODERN = "2025-11-25", "2026-07-28"
SERVERS = [
    ("stdio", MODERN),
    ("stdio", LEGACY),
    ("streamable_http", MODERN),
    ("streamable_http", LEGACY),
    ("sse", LEGACY),
]


@pytest.fixture
def serve():
    """Starts mock servers that last until the test ends."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(MockServer(**options))


@pytest.fixture(params=SERVERS, ids="-".join)
def mock(request, serve):
    """Each transport in each of its eras."""
    return serve(transport=request.param[0], revision=request.param[1])


@pytest.fixture(params=SERVERS[2:], ids="-".join)
def http(request, serve):
    """Starts a mock on each HTTP transport, in each of its eras."""
    return lambda **options: serve(transport=request.param[0], revision=request.param[1], **options)


class Events(queue.Queue):
    def __call__(self, event):
        self.put(event)

    def wait_for(self, kind, **data):
        while True:
            event = self.get(timeout=20)
            if event.kind == kind and data.items() <= event.data.items():
                return event


@pytest.fixture
def events():
    """An `on_event` callback that a test can wait on."""
    return Events()
