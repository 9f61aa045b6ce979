"""The official suite as the judge of the `mock` command."""

import contextlib
import functools
import subprocess
import sys

import pytest

from conformance.official import suite

# The suite skips this one whatever the server does: its harness cannot yet listen for the notifications.
NEVER_RUN = "tasks-status-notifications"


@contextlib.contextmanager
def mock(*options):
    command = [sys.executable, "-m", "mcpref", "mock", "--transport", "streamable_http", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("revision", "count"), [("2025-11-25", 30), ("2026-07-28", 37)])
def test_the_default_mock_passes_every_required_scenario(revision, count):
    with mock() as url:
        required = [scenario for scenario in suite.server(url, revision).values() if scenario.required]
    assert [scenario.explain() for scenario in required if scenario.verdict != "passed"] == []
    assert len(required) == count


@pytest.mark.timeout(900)
def test_with_fixtures_it_passes_every_scenario_that_the_suite_runs():
    with mock("--fixtures") as url:
        results = suite.every_scenario("server", functools.partial(suite.server, url))
    others = [each for each in results.values() if each.verdict != "passed"]
    explanation = "\n\n".join(each.explain() for each in others)
    assert [(each.name, each.verdict) for each in others] == [(NEVER_RUN, "skipped")], explanation
    suite.expect_as_documented("server", results)
