"""A stdio server is started few times, never twice at once, and is not blamed for what an earlier probe did to it."""

import sys
from pathlib import Path

import pytest

from mcpref.check import run
from mcpref.mock import MockServer
from tests.check import plain_server
from tests.check.proofs import LEGACY, MODERN

# This counts the starts, and holds a lock as a server with a database does. A second copy would exit at once.
GUARD = """
import fcntl, os, sys
starts = open(sys.argv[1], "a")
fcntl.flock(starts, fcntl.LOCK_EX | fcntl.LOCK_NB)
print(file=starts, flush=True)
os.set_inheritable(starts.fileno(), True)
os.execv(sys.argv[2], sys.argv[2:])
"""
# After an unknown method, this one gives a wrong code to the next error, or else an error to everything.
CONFUSED = """
import json, sys
from plain_server import answer, failure
confused = False
for line in sys.stdin:
    response = answer(line)
    if response and confused and (sys.argv[1] == "wholly" or "error" in response):
        response = failure(response["id"], -32603)
    confused = confused or "no-such/method" in line
    if response:
        print(json.dumps(response), flush=True)
"""


def run_counting(command, tmp_path, **options):
    report = run([sys.executable, "-I", "-S", "-c", GUARD, tmp_path / "starts", *command], timeout=4, **options)
    return report, len((tmp_path / "starts").read_text())


def problems(report):
    return {each.id for each in report.findings if each.status not in ("pass", "skip")}


@pytest.mark.parametrize(
    ("served", "found"),
    [
        ({}, set()),
        ({"revision": MODERN}, set()),
        ({"revision": "2024-11-05"}, set()),
        (
            {"faults": ["accepts-any-cursor", "ignores-garbage", "accepts-any-log-level"]},
            {"pagination.invalid-cursor", "jsonrpc.parse-error", "jsonrpc.invalid-request", "logging.invalid-level"},
        ),
        (
            {"faults": ["lists-vary-by-process"]},
            {f"{kind}.same-everywhere" for kind in ("tools", "resources", "prompts")},
        ),
        ({"faults": ["offers-oldest-version", "ignores-garbage"]}, {"lifecycle.latest-version"}),
    ],
)
def test_a_default_run_starts_the_server_at_most_8_times(served, found, tmp_path):
    with MockServer(**served, record=False) as mock:
        report, starts = run_counting(mock.target, tmp_path)
    assert starts <= 8 and found <= problems(report) and not report.counts["error"], report.render()
    assert bool(found) == bool(problems(report))


@pytest.mark.parametrize("options", [{"revision": "all", "only": "ping,lifecycle,discover"}, {"only": "version,eras"}])
def test_two_copies_never_run_together(options, tmp_path):
    with MockServer(record=False) as mock:
        report, _ = run_counting(mock.target, tmp_path, call_read_only=True, **options)
    assert not problems(report) and LEGACY in report.servers[0].speaks, report.render()


@pytest.mark.parametrize("how", ["partly", "wholly"])
def test_what_an_earlier_probe_brought_about_is_not_a_finding(how, tmp_path):
    command = [sys.executable, "-S", "-c", CONFUSED, how]
    report, starts = run_counting(command, tmp_path, cwd=Path(plain_server.__file__).parent)
    assert not problems(report) and starts <= 8, report.render()
    assert next(each for each in report.findings if each.id == "jsonrpc.parse-error").status == "pass"


def test_a_finding_after_another_probe_is_confirmed_on_a_new_process():
    with MockServer(faults=["accepts-any-cursor"]) as mock:
        report = run(mock.target, revision=LEGACY, only=["prompts.missing-argument", "pagination.invalid-cursor"])
        cursors = [each for each in mock.received if each.get("method") == "prompts/list" and "params" in each]
        assert len(cursors) == len(mock.pids) == 2
    assert problems(report) == {"pagination.invalid-cursor"}
