"""What every test shares: parallel workers, the leak guard, and the official schemas."""

import gc
import os
import signal
import threading
import time
import uuid
from pathlib import Path

import pytest

from tests.platforms import WINDOWS
from tests.processes import child_processes


def pytest_configure():
    """A shell starts a background job with SIGINT ignored. Children would inherit that, and no Ctrl-C would work."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Much of a test's time is spent waiting for another process or for a timeout, so a core can serve several."""
    return min(3 * (os.cpu_count() or 1), 12)


def pytest_collection_modifyitems(items):
    """A long test that began last would run on while the other workers had nothing to do."""
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


def pytest_collection_finish():
    """The thousands of collected tests live to the end, so the garbage collector need not walk them again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def no_leaks(request):
    """Fail a test that leaves a thread or a process behind.

    A fixture of wider scope may run a server on threads of its own, so the mock's threads are excused while one is up.
    """
    threads, processes = set(threading.enumerate()), child_processes()
    shared_mock = any(thread.name.startswith("mcpref-mock") for thread in threads)
    yield
    new = [t for t in set(threading.enumerate()) - threads if not (shared_mock and t.name.startswith("mcpref-mock"))]
    end = time.monotonic() + 3
    for thread in new:
        thread.join(max(0, end - time.monotonic()))
    assert not [thread.name for thread in new if thread.is_alive()], "leaked threads"
    while WINDOWS and child_processes() - processes and time.monotonic() < end:
        time.sleep(0.01)  # These include grandchildren, which nobody can wait for, and which take a moment to end.
    assert not child_processes() - processes, "leaked processes"


@pytest.fixture(autouse=True)
def own_token_store(monkeypatch, tmp_path_factory):
    """No test reads or writes the logins of whoever runs it."""
    monkeypatch.setenv("MCPREF_TOKEN_FILE", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex / "tokens.json"))


@pytest.fixture(scope="session")
def spec_dir():
    """A checkout of the specification's repository, which has schema/<revision>/schema.json."""
    if not os.environ.get("MCP_SPEC_DIR"):
        pytest.skip("MCP_SPEC_DIR is not set")
    return Path(os.environ["MCP_SPEC_DIR"])
