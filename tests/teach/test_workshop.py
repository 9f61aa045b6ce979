"""The workshop's finished client, against servers that its page does not show. tests/test_docs.py runs the page."""

import subprocess
import sys

import pytest

from mcpref.mock import MockServer
from tests.test_docs import ROOT, examples


@pytest.fixture
def echo(tmp_path):
    for _, title, block in examples(ROOT / "docs" / "workshop.md"):
        if title:  # A later block replaces an earlier one, so the fixes are in.
            (tmp_path / title).write_text(block, encoding="utf-8")

    def call(mock):
        command = [sys.executable, "-S", "-E", "client.py", "echo", "hi", *mock.target]  # -S: no installed package
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return call


@pytest.mark.parametrize(
    "revision, faults", [("2024-11-05", []), ("2025-11-25", ["server-requests"]), ("2026-07-28", [])]
)
def test_the_client_works(revision, faults, echo):
    done = echo(MockServer(revision=revision, faults=faults))
    assert (done.returncode, done.stdout, done.stderr) == (0, "hi\n", "")


def test_the_client_does_not_take_a_modern_refusal_for_a_legacy_one(echo):
    with MockServer(faults=["future-version-only"]) as mock:
        assert "-32022" in echo(mock).stderr
        assert [message["method"] for message in mock.received] == ["server/discover"]
