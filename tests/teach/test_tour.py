"""The tour, and the page that follows it."""

import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mcpref.cli import main
from mcpref.mock import MockServer
from mcpref.teach.tour import LESSONS

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "protocol.md"

# What each lesson is there to show: in the legacy scenes, and in the modern ones.
POINTS = {
    "opening": (["error -32601", "initialize", "notifications/initialized"], ["server/discover"]),
    "listing": (["nextCursor", '"cursor"'], ["nextCursor", "ttlMs"]),
    "calling": (["inputSchema", '"image"', '"audio"', "resource_link", '"blob"', "structuredContent"],) * 2,
    "errors": (["result: isError", "error -32602"],) * 2,
    "progress": (["notifications/progress", "notifications/cancelled"],) * 2,
    "elicitation": (["elicitation/create (id", "HELLO"], ["input_required", "inputResponses", "HELLO"]),
    "subscriptions": (["resources/unsubscribe", "resources/updated"], ["subscriptions/listen", "resources/updated"]),
    "transports": (["over stdio", "Mcp-Session-Id", "DELETE", "endpoint"], ["over stdio", "Mcp-Method", "Mcp-Name"]),
}


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_shows_its_point_in_both_eras_and_names_real_files(name, capsys):
    assert main(["tour", name, "--format", "json"]) == 0
    (lesson,) = json.loads(capsys.readouterr().out)
    for era, points in zip(("legacy", "modern"), POINTS[name]):
        shown = json.dumps([step for step in lesson["steps"] if step["server"].startswith(era)])
        assert [point for point in points if point not in shown] == []
    assert lesson["sources"] and all((ROOT / "mcpref" / source).is_file() for source in lesson["sources"])


def test_without_a_terminal_it_runs_straight_through(capsys):
    assert main(["tour"]) == 0
    out, err = capsys.readouterr()
    assert re.findall(r"(?m)^\d\. (.*)", out) == [lesson.title for lesson in LESSONS.values()] and err == ""


@pytest.mark.parametrize("name", [name for name in LESSONS if name != "subscriptions"])  # that one runs until Ctrl-C
def test_the_command_to_try_next_works(name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MCP_CONFIG_PATH", raising=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    line = LESSONS[name].command.replace("-- mcpref mock", "-- " + shlex.join(MockServer().target))
    refusal = {"errors": "-32601", "elicitation": "only on a terminal"}.get(name, "")
    assert main(shlex.split(line)[1:]) == bool(refusal) and refusal in capsys.readouterr().err


def test_choosing_a_lesson(capsys):
    assert main(["tour", "4", "--trace"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("4. The two kinds of error") and '"initialize"' in err
    assert main(["tour", "eror"]) == 2 and "did you mean 'errors'?" in capsys.readouterr().err


def test_the_pages_diagrams_are_those_of_real_runs(capsys):
    """Its transcripts are console blocks, which the test of all the docs runs."""
    diagrams = re.findall(r"(?s)<!-- mcpref (.*?) -->\n```mermaid\n(.*?)```", PAGE.read_text("utf-8"))
    assert len(diagrams) == PAGE.read_text("utf-8").count("```mermaid") > 3
    for command, diagram in diagrams:
        assert main(command.split()) == 0
        assert capsys.readouterr().out == diagram, f"paste the output of: mcpref {command}"


@pytest.mark.parametrize(
    "revision, faults", [("2024-11-05", []), ("2025-11-25", ["server-requests"]), ("2026-07-28", [])]
)
def test_the_pages_small_client_works(revision, faults):
    client, _ = re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text("utf-8"))
    assert len(client.splitlines()) <= 45 and "mcpref" not in client
    script = f"{client}\nimport sys\ntalk(sys.argv[1:], 'echo', {{'text': 'hi'}})"
    command = [sys.executable, "-c", script, *MockServer(revision=revision, faults=faults).target]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[::2] == [revision, "[{'type': 'text', 'text': 'hi'}]"] and "'add'" in done.stdout


def test_the_small_client_does_not_take_a_modern_refusal_for_a_legacy_one():
    client, _ = re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text("utf-8"))
    namespace = {}
    exec(client, namespace)
    with MockServer(faults=["future-version-only"]) as mock:
        with pytest.raises(RuntimeError, match="-32022"):
            namespace["talk"](mock.target, "echo", {})
        assert [message["method"] for message in mock.received] == ["server/discover"]
