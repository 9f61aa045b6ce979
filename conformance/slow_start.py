"""Connects to servers that take 20 s to start, all at once, and prints what became of each.

test_slow_start.py needs the outcome. It is a program so that the wait can pass while other tests run.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import mcpref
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


if __name__ == "__main__":
    with ThreadPoolExecutor(len(CASES)) as pool:
        print(json.dumps(dict(zip(CASES, pool.map(outcome, CASES.values())))))
