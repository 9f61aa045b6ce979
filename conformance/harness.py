"""What the tests against the mocks share."""

import logging
import queue
import time
from contextlib import contextmanager
from typing import NamedTuple

import pytest

import mcpref
from mcpref.mock import FAULTS, MockServer
from tests.processes import is_running

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = "2026-07-28"
PATIENCE = 20  # seconds for anything that should happen at once
TOOLS = ["echo", "add", "show", "fail", "work", "wait", "log", "ask", "count", "reset", "toggle", "fill", "route"]
AWKWARD = 'naïve 世界 🙂 \u2028 \u0085 \t "a/b" \r\n data: end'


class Way(NamedTuple):
    """A way to connect."""

    transport: str
    revision: str
    reply: str = "json"

    def __str__(self):
        return "-".join(self if self.transport == "streamable_http" else self[:2])


WAYS = [
    *(Way("stdio", revision) for revision in (*LEGACY, MODERN)),
    *(Way("streamable_http", revision, reply) for revision in (*LEGACY, MODERN) for reply in ("json", "sse")),
    *(Way("sse", revision) for revision in LEGACY),
]


def ways_of(fault, *, both_eras=False):
    """Each transport of a fault in its newest revision; over Streamable HTTP, where the eras differ most, in both."""
    fault = FAULTS[fault]
    for transport in fault.transports:
        revisions = [each for each in fault.revisions if transport != "sse" or each in LEGACY]
        legacy = [each for each in revisions if each in LEGACY]
        chosen = revisions[-1:] + (legacy[-1:] if both_eras or transport == "streamable_http" else [])
        yield from (Way(transport, revision) for revision in dict.fromkeys(chosen))


TESTED = set()  # the faults that some test has asked for


def under(*faults, both_eras=False, over=None):
    """Run a test for each of these faults, in each of its ways."""
    TESTED.update(faults)
    cases = [(fault, way) for fault in faults for way in ways_of(fault, both_eras=both_eras)]
    return pytest.mark.parametrize("fault, way", [case for case in cases if over in (None, case[1].transport)], ids=str)


def echo(client, text="hi", **options):
    return client.call_tool("echo", {"text": text}, **options).text


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


class Events:
    """An `on_event` callback that a test can wait on."""

    def __init__(self):
        self._queue = queue.Queue()

    def __call__(self, event):
        self._queue.put(event)

    def next(self, *kinds, **data):
        """The next such event. Others before it are dropped."""
        end = time.monotonic() + PATIENCE
        while True:
            event = self._queue.get(timeout=max(0, end - time.monotonic()))
            if event.kind in kinds and data.items() <= event.data.items():
                return event


def serving(way, *faults, **options):
    return MockServer(**way._asdict(), faults=faults, **options)


@contextmanager
def connected(way, *faults, **options):
    """A client that was given no hint about transport or revision, and its mock."""
    with serving(way, *faults) as mock:
        with mcpref.connect(mock.target, **{"timeout": PATIENCE, **options}) as client:
            yield client, mock
        assert_ended(mock.pids)


def calls(mock):
    return [message for message in mock.received if message.get("method") == "tools/call"]


def assert_ended(pids):
    end = time.monotonic() + 5  # a signal takes a moment, and only a parent can wait for a process
    while (running := list(filter(is_running, pids))) and time.monotonic() < end:
        time.sleep(0.01)
    assert not running, "leaked processes"
