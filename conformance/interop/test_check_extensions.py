"""The checks of tasks and apps against real servers. Each test names the checks that must really have run."""

import pytest

from conformance.interop import peers, toolchain
from mcpref import Recorder
from mcpref.check import judge, run
from mcpref.check.rules import CHECKS

SYSTEM_MONITOR = "@modelcontextprotocol/server-system-monitor"

pytestmark = pytest.mark.timeout(600)


def verdicts(report, extension):
    ours = {each.id for each in CHECKS.values() if each.extension == f"io.modelcontextprotocol/{extension}"}
    return {each.id: each.status for each in report.findings if each.id in ours}


def not_passed(found):
    return {name: status for name, status in found.items() if status != "pass"}


@pytest.mark.parametrize("transport", peers.TASK_TRANSPORTS["fastmcp-tasks"])
def test_the_tasks_of_fastmcp(transport, tmp_path):
    with peers.start("fastmcp-tasks", transport) as target, Recorder(tmp_path / "recording") as trace:
        report = run(target, revision="2026-07-28", only="tools.call,tasks,apps", call="*", trace=trace)
    found = verdicts(report, "tasks")
    # It has no read-only tool. It acknowledges a subscription to a task with an empty filter, and sends nothing on it.
    assert not_passed(found) == {"tasks.old-parameter": "skip", "tasks.listen": "skip"}, report.render(verbose=True)
    assert len(found) == 17 + (transport == "streamable_http")
    # FastMCP declares apps whether or not it has any.
    assert {each.actual for each in report.findings if each.id == "apps.exists"} == {"the server has no app"}
    assert report.ok

    recorded = verdicts(judge(tmp_path / "recording"), "tasks")
    assert set(not_passed(recorded)) == {name for name in found if not CHECKS[name].on_recordings}
    assert set(not_passed(recorded).values()) == {"skip"}


def test_the_app_of_the_system_monitor(tmp_path):
    """It does not declare the extension, not even to a client that does. Its tool reads only this machine's facts."""
    folder = toolchain.node_modules("npm-system-monitor", [f"{SYSTEM_MONITOR}@2.0.3"]) / SYSTEM_MONITOR
    command = [*toolchain.confined_node(folder / "dist" / "index.js"), "--stdio"]
    with Recorder(tmp_path / "recording") as trace:
        report = run(command, only="apps", call="get-system-info", trace=trace)
    for each in (report, judge(tmp_path / "recording")):
        found = verdicts(each, "ui")
        # Its page needs no domain and no permission, so it has no metadata.
        assert len(found) == 8 and not_passed(found) == {"apps.resource-meta": "skip"}, each.render(verbose=True)
