"""The checks of skills against the official Python SDK: each one runs, live and on a recording of the run."""

import pytest

import mcpref
from conformance.interop.test_skills import sdk_server
from mcpref.check import judge, run
from mcpref.check.rules import CHECKS, MODERN

SKILL_CHECKS = [name for name in CHECKS if name.startswith("skills.")]

pytestmark = pytest.mark.timeout(600)


def statuses(report):
    return {each.id: each.status for each in report.findings}


@pytest.mark.parametrize("transport", ["stdio", "streamable_http"])
def test_every_check_comes_to_a_verdict(transport, tmp_path):
    recording = tmp_path / "recording"
    with sdk_server(transport, tmp_path / "served") as target, mcpref.Recorder(recording) as trace:
        report = run(target, revision=MODERN, only="skills", call_read_only=True, trace=trace)
    # The folder has two skills named refunds.
    assert statuses(report) == {**dict.fromkeys(SKILL_CHECKS, "pass"), "skills.unique": "warn"}, report.render()
    recorded = statuses(judge(recording, only="skills"))
    assert recorded == {name: "pass" if CHECKS[name].on_recordings else "skip" for name in SKILL_CHECKS}
