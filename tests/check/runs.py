"""The runs of the checker that test_proofs.py and test_recorded_server.py share. Each is made once, and recorded."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

import mcpref
from mcpref.check import Report, run
from mcpref.check.rules import CHECKS
from mcpref.mock import MockServer, Tool
from tests.check.proofs import MODERN

CASES = Path(__file__).with_name("cases.yaml")
# Checks that wait for something that never comes, for a tenth to a half of the timeout.
WAITING = {"stdio.exits": 1, "http.stream-ends": 1, "http.stream-response": 2, "http.whole-events": 1}
TASKS_AND_APPS = [each.id for each in CHECKS.values() if each.extension and not each.id.startswith("skills.")]
CLEAN = {
    "stdio": ({"transport": "stdio"}, {}),
    "stdio, batches": ({"transport": "stdio"}, {"revision": "2025-03-26", "only": ["jsonrpc"]}),
    "json": ({"transport": "streamable_http"}, {}),
    "streams": ({"transport": "streamable_http", "reply": "sse"}, {"revision": "all"}),
    "modern only": ({"transport": "streamable_http", "revision": MODERN}, {}),
    # This tool takes the place of one whose schema, which the official suite prescribes, is not portable.
    "tasks and apps": (
        {"transport": "streamable_http", "fixtures": True, "tools": [Tool("json_schema_2020_12_tool")]},
        {"only": ["tools.call", *TASKS_AND_APPS], "call": "*", "call_read_only": False},
    ),
    "sse": ({"transport": "sse"}, {}),
    "sse, oldest": ({"transport": "sse", "revision": "2024-11-05"}, {}),
}

with_clean_runs = pytest.mark.xdist_group("clean runs")


class Run(NamedTuple):
    report: Report
    recording: bytes


def with_its_run(name):
    """The tests of one check go to one worker, which has their run."""
    return pytest.param(name, marks=pytest.mark.xdist_group(name))


def recorded_run(mock, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recording")
        with mcpref.Recorder(path) as trace:
            report = run(mock.target, cases=CASES, trace=trace, **options)
        return Run(report, path.read_bytes())


@functools.cache
def faulty_run(name, proof):
    with MockServer(transport=proof.transport, faults=[proof.fault], record=False) as mock:
        options = {"call_read_only": proof.calls, "timeout": WAITING.get(name, 5)}
        return recorded_run(mock, revision=proof.revision, only=filter(None, [name, proof.beside]), **options)


@functools.cache
def clean_run(setup):
    mock_options, options = CLEAN[setup]
    with MockServer(**mock_options, record=False) as mock:
        return recorded_run(mock, **{"call_read_only": True, **options})
