"""A server that takes 20 s to start needs no option."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import mcpref
from conformance.harness import MODERN, under
from mcpref.mock import MockServer

# Such a server finds the probe and `initialize` both waiting for it.
CASES = {
    "both eras": {},
    "modern": {"revision": "2026-07-28"},
    "legacy": {"revision": "2025-06-18"},
    "locks its era": {"faults": ["probe-locks-era"]},
    "ignores the probe": {"faults": ["probe-ignored"]},
    "dies of the probe": {"faults": ["probe-poisons"]},  # so it starts twice
}


def outcome(options):
    mock = MockServer(revision=options.get("revision"), faults=["slow-start", *options.get("faults", ())])
    try:
        with mcpref.connect(mock.target) as client:
            return client.call_tool("echo", {"text": client.protocol_version}).text
    except mcpref.Error as error:
        return repr(error)


@pytest.mark.long
@under("slow-start")
def test_a_slow_start_is_waited_for(fault, way):
    with ThreadPoolExecutor(len(CASES)) as pool:
        outcomes = dict(zip(CASES, pool.map(outcome, CASES.values())))
    assert outcomes == {
        "both eras": MODERN,
        "modern": MODERN,
        "legacy": "2025-06-18",
        "locks its era": MODERN,
        "ignores the probe": "2025-11-25",
        "dies of the probe": "2025-11-25",
    }
