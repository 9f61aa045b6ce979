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


def first_scene(check):
    return next(iter(PROOFS[check].values()))


def in_scene(scene, *values):
    """The tests of one scene go to one worker, so that the correct client plays it only once."""
    return pytest.param(*values, marks=pytest.mark.xdist_group("-".join(map(str, scene))))


def test_each_check_has_a_proof():
    assert list(PROOFS) == list(CLIENT_CHECKS)


@pytest.mark.parametrize("check", [in_scene(first_scene(check), check) for check in PROOFS])
def test_each_check_passes_on_the_correct_client(check, clean):
    assert "pass" in [each.status for each in clean(first_scene(check)).findings if each.id == check]


@pytest.mark.parametrize(
    "check, fault", [in_scene(scene, check, fault) for check in PROOFS for fault, scene in PROOFS[check].items()]
)
def test_a_fault_breaks_its_check_and_no_other(check, fault, clean, tmp_path):
    scene = PROOFS[check][fault]
    before = clean(scene)
    assert problems(before, "client") == {}

    report = play(scene, fault, tmp_path / "talk.jsonl")
    assert list(problems(report, "client")) == [check], problems(report)
    assert problems(report, "server").keys() <= problems(before, "server").keys(), problems(report)
    finding = next(each for each in report.findings if each.id == check and each.status in ("fail", "warn"))
    assert finding.exchange and finding.fix


@pytest.mark.parametrize(
    "revision, transport", [in_scene(Scene(r, t), r, t) for r in REVISIONS for t in ("stdio", "streamable_http", "sse")]
)
def test_the_correct_client_gets_no_finding(revision, transport, clean):
    if (revision, transport) == (MODERN, "sse"):
        pytest.skip("2026-07-28 has no HTTP+SSE")
    report = clean(Scene(revision, transport))
    assert problems(report) == {}
    assert sum(each.status == "pass" and each.side == "client" for each in report.findings) >= 20
