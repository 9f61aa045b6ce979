"""The server's checks come to the same verdict on a recording as on the live server."""

import pytest

import mcpref
from mcpref.check import judge, run
from mcpref.check.rules import CHECKS, MUST
from mcpref.mock import MockServer
from tests.check.clients.proofs import Scene
from tests.check.clients.stage import play
from tests.check.clients.taps import problems
from tests.check.proofs import CASES, LEGACY, MODERN, PROOFS
from tests.check.test_proofs import CLEAN, WAITING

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


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "cases.yaml"
    path.write_text(CASES)
    return path


def servers_problems(path):
    return [each for each in judge(path).findings if each.side == "server" and each.status not in ("pass", "skip")]


@pytest.mark.parametrize("name", ON_RECORDINGS)
def test_a_fault_shows_in_the_recording_of_its_live_check(name, cases, tmp_path):
    proof, path = PROOFS[name]._replace(**OTHERWISE.get(name, {})), tmp_path / "recording"
    with MockServer(transport=proof.transport, faults=[proof.fault], record=False) as mock:
        options = {"call_read_only": proof.calls, "cases": cases, "timeout": WAITING.get(name, 5)}
        with mcpref.Recorder(path) as trace:
            run(mock.target, revision=proof.revision, only=filter(None, [name, proof.beside]), trace=trace, **options)
    (finding,) = [each for each in judge(path, only=[name]).findings if each.revision == proof.revision]
    assert finding.status == ("fail" if CHECKS[name].levels[proof.revision] == MUST else "warn"), finding
    assert finding.expected and finding.actual and finding.exchange


@pytest.mark.parametrize("setup", CLEAN)
def test_a_correct_server_is_not_blamed_for_a_client_that_breaks_every_rule(setup, cases, tmp_path):
    """That client is the live checker."""
    (mock_options, options), path = CLEAN[setup], tmp_path / "recording"
    with MockServer(**mock_options, record=False) as mock, mcpref.Recorder(path) as trace:
        run(mock.target, call_read_only=True, cases=cases, trace=trace, **options)
    assert servers_problems(path) == []
    assert sum(each.status == "pass" and each.side == "server" for each in judge(path).findings) >= 10


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_tap_shows_an_event_without_its_empty_line(revision, tmp_path):
    report = play(Scene(revision, script="little", server_fault="sse-unfinished-event"), "", tmp_path / "recording")
    assert list(problems(report)) == ["http.whole-events"]
