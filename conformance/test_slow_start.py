"""A server that takes 20 s to start needs no option. conftest.py begins the wait when the run begins."""

import json

from conformance.harness import MODERN, under


@under("slow-start")
def test_a_slow_start_is_waited_for(fault, way, slow_starts):
    assert json.loads(slow_starts.communicate()[0]) == {
        "both eras": MODERN,
        "modern": MODERN,
        "legacy": "2025-06-18",
        "locks its era": MODERN,
        "ignores the probe": "2025-11-25",
        "dies of the probe": "2025-11-25",
    }
