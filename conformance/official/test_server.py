"""The official suite as the mock's judge: every required server scenario, against the `mock` command."""

import subprocess
import sys

import pytest

from conformance.official import suite

REQUIRED = {"2025-11-25": 30, "2026-07-28": 37}


@pytest.fixture(scope="module")
def url():
    command = [sys.executable, "-m", "mcpref", "mock", "--transport", "streamable_http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("revision", suite.REVISIONS)
def test_the_mock_passes_every_required_scenario(url, revision):
    required = [scenario for scenario in suite.server(url, revision).values() if scenario.required]
    assert [scenario.explain() for scenario in required if not scenario.passed or scenario.having("WARNING")] == []
    assert len(required) == REQUIRED[revision]
