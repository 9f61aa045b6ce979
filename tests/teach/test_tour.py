"""The tour, and the page that follows it."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from mcpref.cli import main
from mcpref.teach.lessons import LESSONS
from tests.cli.terminal import Terminal
from tests.test_docs import readers_folder  # noqa: F401 (a fixture)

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
    "host": (["tools/list", "scripted model asks", "result: isError", "answers the user: It is 5."],) * 2,
    "resources": (["resources/list", "uriTemplate", "#ff0000", "completion/complete", "Review this python"],) * 2,
    "tasks": (['"task": {}', "tasks/result", "Report ready"], ['"resultType": "task"', "tasks/get", "Report ready"]),
    "oauth": ([], ["HTTP 401", "authorization_servers", "redirect_uris", "S256", "code_verifier", "refresh_token"]),
}
# What each lesson's "Try it" prints. Those that need a person have tests of their own.
TRIED = {
    "opening": '"initialize"',
    "listing": '"cursor"',
    "calling": '"image/png"',
    "errors": "-32601",
    "subscriptions": "notifications/resources/updated",
    "transports": "endpoint",
    "host": '"type": "function"',
    "resources": "Review this python code:\nx = 1",
    "tasks": "Report ready.",
}
PAUSE = "q: quit] "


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
    assert re.findall(r"(?m)^\d+\. (.*)", out) == [lesson.title for lesson in LESSONS.values()] and err == ""


def test_released_lessons_keep_their_numbers():
    assert list(LESSONS)[:8] == "opening listing calling errors progress elicitation subscriptions transports".split()


def test_the_login_uses_no_token_store_and_shows_no_secret(tmp_path, monkeypatch, capsys):
    store = tmp_path / "home" / "tokens.json"
    monkeypatch.setenv("MCPREF_TOKEN_FILE", str(store))
    assert main(["tour", "oauth", "--format", "json", "--trace"]) == 0
    printed = "".join(capsys.readouterr())
    assert '"access_token": "***"' in printed and not re.search(r"mock-(access|refresh|code|secret)-", printed)
    assert not store.parent.exists()


@pytest.fixture
def empty_folder(readers_folder, monkeypatch):  # noqa: F811
    (readers_folder / "empty").mkdir()
    monkeypatch.chdir(readers_folder / "empty")


def run(line):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(line, shell=True, text=True, timeout=60, **options)


def further_commands(name):
    return re.findall(r"(?m)^  (mcpref .*)", LESSONS[name].hint)


@pytest.mark.parametrize("name", [name for name in LESSONS if name not in ("progress", "elicitation", "oauth")])
def test_the_command_to_try_works_as_printed(name, empty_folder):
    done = run(LESSONS[name].command)
    assert TRIED[name] in done.stdout and done.returncode == (name == "errors")


def test_the_other_kind_of_error_to_try(empty_folder):
    (line,) = further_commands("errors")
    assert "This tool always fails" in run(line).stdout


def test_the_progress_to_try_is_shown_and_can_be_cancelled(empty_folder):
    with Terminal(*shlex.split(LESSONS["progress"].command)[1:]) as terminal:
        terminal.expect("notifications/progress")
        terminal.type("\x03")
        assert terminal.wait() == 130 and "notifications/cancelled" in terminal.screen


def test_the_question_to_try_is_asked(empty_folder):
    with Terminal(*shlex.split(LESSONS["elicitation"].command)[1:]) as terminal:
        for prompt, answer in [("Name", "Ada"), ("Shout", ""), ("Send", "")]:
            terminal.expect(prompt)
            terminal.type(answer + "\n")
        assert terminal.wait() == 0 and "Hello, Ada!" in terminal.screen


def test_the_login_to_try_works(empty_folder, monkeypatch):
    # This browser follows the mock's redirect back to `login`, as a real one would.
    monkeypatch.setenv("BROWSER", "python -c 'import sys, requests; requests.get(sys.argv[1])' %s")
    with Terminal(*shlex.split(LESSONS["oauth"].command)[1:]) as mock:
        mock.expect("/mcp\n")
        login, tools, logout = (run(line.replace("URL", mock.screen.strip())) for line in further_commands("oauth"))
        mock.type("\x03")
        assert mock.wait() == 0
    assert "Logged in" in login.stdout and "echo text=" in tools.stdout and "Logged out" in logout.stdout


def test_on_a_terminal_it_waits_after_each_exchange():
    with Terminal("tour", "errors", columns=80, env={"NO_COLOR": "1"}) as terminal:
        for shown, not_yet in [("RemoteError", "== legacy"), ("isError (id 3)", "missing"), ("-32602", "== modern")]:
            terminal.expect(PAUSE)
            assert shown in terminal.screen and not_yet not in terminal.screen
            terminal.type("\n")
        terminal.expect(PAUSE)
        terminal.type("q\n")
        assert terminal.wait() == 0 and "Try it" not in terminal.screen
    assert max(map(len, terminal.screen.splitlines())) <= 80


def test_it_runs_on_to_the_next_lesson_and_fits_both_eras_abreast():
    with Terminal("tour", columns=130, env={"NO_COLOR": "1"}) as terminal:
        for prompt, answer in [(PAUSE, "r"), ("Next: Listing", ""), (PAUSE, ""), (PAUSE, ""), ("Next: Calling", "q")]:
            terminal.expect(prompt)
            terminal.type(answer + "\n")
        assert terminal.wait() == 0
    assert terminal.screen.count(PAUSE) == 3
    assert len(re.findall(r"== legacy .* == +== modern .* ==", terminal.screen)) == 2
    assert max(map(len, terminal.screen.splitlines())) <= 130


def test_the_end_of_input_quits():
    with Terminal("tour") as terminal:
        terminal.expect(PAUSE)
        terminal.type("\x04")
        assert terminal.wait() == 0 and "Try it" not in terminal.screen


def test_it_does_not_wait_on_a_silent_pipe():
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"), Terminal("tour", "errors", stdin=reader) as terminal:
        assert terminal.wait() == 0 and "Try it" in terminal.screen and PAUSE not in terminal.screen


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
        drawn = re.sub(r"(?<=127\.0\.0\.1:)\d+", "PORT", capsys.readouterr().out)
        assert drawn == diagram, f"paste the output of: mcpref {command}"
