"""The server's checks come to the same verdict on a recording as on the live server."""

import json

import pytest

from mcpref.check import judge
from mcpref.check.rules import CHECKS, MUST
from tests.check.clients.proofs import Scene
from tests.check.clients.stage import play
from tests.check.clients.taps import problems
from tests.check.proofs import LEGACY, MODERN, PROOFS
from tests.check.runs import CLEAN, clean_run, faulty_run, with_clean_runs, with_its_run

ON_RECORDINGS = [name for name, check in CHECKS.items() if check.on_recordings]
# A live check knows why it sent a request, and waits for the answer. A recording needs more to be as sure.
OTHERWISE = {
    "prompts.unknown": {"transport": "stdio", "beside": "prompts.list"},
    "completion.unknown-prompt": {"transport": "stdio", "beside": "prompts.list"},
    "jsonrpc.same-id": {"fault": "string-id", "transport": "streamable_http"},
    "http.get": {"beside": "http.version-default"},
}
# These faults are silences, which last too briefly here to prove anything. test_judge.py has their checks.
for name in ("stdio.exits", "http.stream-ends", "jsonrpc.parse-error", "jsonrpc.invalid-request"):
    ON_RECORDINGS.remove(name)


@pytest.mark.parametrize("name", [with_its_run(name) for name in ON_RECORDINGS])
def test_a_fault_shows_in_the_recording_of_its_live_check(name, tmp_path):
    proof, path = PROOFS[name]._replace(**OTHERWISE.get(name, {})), tmp_path / "recording"
    path.write_bytes(faulty_run(name, proof).recording)
    (finding,) = [each for each in judge(path, only=[name]).findings if each.revision == proof.revision]
    assert finding.status == ("fail" if CHECKS[name].levels[proof.revision] == MUST else "warn"), finding
    assert finding.expected and finding.actual and finding.exchange


@with_clean_runs
@pytest.mark.parametrize("setup", CLEAN)
def test_a_correct_server_is_not_blamed_for_a_client_that_breaks_every_rule(setup, tmp_path):
    """That client is the live checker."""
    path = tmp_path / "recording"
    path.write_bytes(clean_run(setup).recording)
    report = judge(path)
    assert problems(report, "server") == {}
    assert sum(each.status == "pass" and each.side == "server" for each in report.findings) >= 10


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_tap_shows_an_event_without_its_empty_line(revision, tmp_path):
    report = play(Scene(revision, script="little", server_fault="sse-unfinished-event"), "", tmp_path / "recording")
    assert list(problems(report)) == ["http.whole-events"]


def test_the_verdict_is_the_same_if_the_delete_overtakes_the_end_of_those_streams(tmp_path):
    path = tmp_path / "recording"
    play(Scene(LEGACY, script="little", server_fault="sse-unfinished-event"), "", path)
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    path.write_text("".join(sorted(lines, key=lambda line: "unfinished" in json.loads(line))), encoding="utf-8")
    assert list(problems(judge(path))) == ["http.whole-events"]
