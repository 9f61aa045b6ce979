"""Each check of a client passes on the correct test client, and is the only one that its faults break."""

import pytest

from mcpref.check.rules import CLIENT_CHECKS
from mcpref.wire.revisions import REVISIONS
from tests.check.clients.proofs import MODERN, PROOFS, Scene
from tests.check.clients.stage import play
from tests.check.clients.taps import problems


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The report on the correct client in a scene."""
    reports = {}

    def clean(scene):
        if scene not in reports:
            reports[scene] = play(scene, "", tmp_path_factory.mktemp("clean") / "talk.jsonl")
        return reports[scene]

    return clean


def test_each_check_has_a_proof_and_passes_on_the_correct_client(clean):
    assert list(PROOFS) == list(CLIENT_CHECKS)
    for check, scenes in PROOFS.items():
        findings = clean(next(iter(scenes.values()))).findings
        assert "pass" in [each.status for each in findings if each.id == check], check


@pytest.mark.parametrize("check, fault", [(check, fault) for check in PROOFS for fault in PROOFS[check]])
def test_a_fault_breaks_its_check_and_no_other(check, fault, clean, tmp_path):
    scene = PROOFS[check][fault]
    before = clean(scene)
    assert problems(before, "client") == {}

    report = play(scene, fault, tmp_path / "talk.jsonl")
    assert list(problems(report, "client")) == [check], problems(report)
    assert problems(report, "server").keys() <= problems(before, "server").keys(), problems(report)
    finding = next(each for each in report.findings if each.id == check and each.status in ("fail", "warn"))
    assert finding.exchange and finding.fix


@pytest.mark.parametrize("transport", ["stdio", "streamable_http", "sse"])
@pytest.mark.parametrize("revision", REVISIONS)
def test_the_correct_client_gets_no_finding(revision, transport, clean):
    if (revision, transport) == (MODERN, "sse"):
        pytest.skip("2026-07-28 has no HTTP+SSE")
    report = clean(Scene(revision, transport))
    assert problems(report) == {}
    assert sum(each.status == "pass" and each.side == "client" for each in report.findings) >= 20
