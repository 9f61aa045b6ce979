import json
import re
import shlex
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mcpref.auth import FileStore, OAuth
from mcpref.check.rules import CHECKS, CLIENT_CHECKS
from mcpref.mock import MockServer, Tool
from tests.auth.site import Site, approve
from tests.check.scarcity import failing_thread
from tests.cli.terminal import Terminal
from tests.processes import exists

LEGACY = "2025-11-25"
FEW = ("--revision", LEGACY, "--only", "ping,http.origin,pagination.invalid-cursor")


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http") as server:
        yield server


def configure(**servers):
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))


def results(ran):
    return {each["id"]: each for each in json.loads(ran.out)["results"]}


def test_the_demo_passes(run):
    code, out, err = run("check", "demo", "--strict")
    assert (code, err) == (0, "") and out.splitlines()[-1].startswith("Passed: ")


@pytest.mark.parametrize(
    ("faults", "words", "code"),
    [
        ([], (), 0),
        (["accepts-any-cursor"], (), 0),
        (["accepts-any-cursor"], ("--strict",), 1),
        (["accepts-any-origin"], (), 1),
        (["accepts-any-origin"], ("--skip", "http.*"), 0),
        (["ping-says-pong"], ("--fail-on", "breaks"), 0),
        (["accepts-any-origin"], ("--fail-on", "breaks"), 1),
        (["web-page"], ("--fail-on", "security"), 1),
        ([], ("--skip", "*"), 1),
        (["web-page"], (), 1),
    ],
)
def test_exit_codes(run, mock, faults, words, code):
    mock.set_faults(faults)
    assert run("check", mock.target, *FEW, *words).code == code


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--only", "pong"), "no check matches 'pong'"),
        (("--cases", "nothing.yaml"), "nothing.yaml: cannot be read"),
        (("--baseline", "nothing.json"), "nothing.json: cannot be read"),
        (("--baseline", "a", "--write-baseline", "b"), "not both"),
        (("--list", "--format", "html"), "text and json"),
        (("--jobs", "0"), "1 or more"),
        (("--closed-world",), "only narrows"),
        (("--transport", "stdio"), "transport for a URL must be"),
    ],
)
def test_a_mistake_exits_with_2_and_costs_no_request(run, mock, words, said):
    code, out, err = run("check", mock.target, *words)
    assert (code, out) == (2, "") and said in err and not mock.requests


def test_each_format_is_all_that_stdout_holds(run, mock):
    mock.set_faults(["accepts-any-origin"])
    out = {name: run("check", mock.target, *FEW, "--trace", "--format", name).out for name in ("json", "junit", "html")}
    assert json.loads(out["json"])["summary"]["fail"] == 1
    assert ElementTree.fromstring(out["junit"]).get("failures") == "1"
    assert out["html"].startswith("<!DOCTYPE html>") and out["html"].endswith("</html>\n")


def test_verbose_adds_passes_skips_and_the_wire(run, mock):
    mock.set_faults(["accepts-any-origin"])
    brief, verbose = (run("check", mock.target, *FEW, "--only", "tools.call", *more).out for more in ([], ["-v"]))
    for line in ("PASS  ping.empty-result", "it needs --call-read-only", "<- HTTP 200"):
        assert line in verbose and line not in brief


def test_the_list_needs_no_server(run):
    assert [line.split()[0] for line in run("check", "--list").out.splitlines()] == [*CHECKS, *CLIENT_CHECKS]
    listed = json.loads(run("check", "--list", "--only", "ping,discover", "--revision", LEGACY, "--format", "json").out)
    assert listed["version"] == 1 and [each["id"] for each in listed["checks"]] == ["ping.empty-result"]


@pytest.mark.parametrize("how", ["url", "command", "name"])
def test_the_rerun_command_gives_the_same_finding(run, mock, how):
    mock.set_faults(["ping-says-pong"])
    command = MockServer(faults=["ping-says-pong"]).target
    Path("my servers.json").write_text(json.dumps({"mcpServers": {"my notes": {"url": mock.target}}}))
    words = {
        "url": [mock.target, "-H", "X-Team: it's us"],
        "command": ["--env", "MODE=a b", "--", *command],
        "name": ["my notes", "-c", "my servers.json"],
    }[how]
    first = results(run("check", "--format", "json", *FEW, *words))["ping.empty-result"]
    again = results(run("check", "--format", "json", *shlex.split(first["rerun"])[2:]))
    assert [(each["status"], each["rerun"]) for each in again.values()] == [("fail", first["rerun"])]


def test_every_configured_server_is_checked_whatever_the_others_do(run, mock):
    mock.set_faults(["accepts-any-origin"])
    configure(
        web={"url": mock.target},
        unset={"command": "${MCPREF_NO_SUCH_VARIABLE}"},
        local={"command": MockServer().target[0], "args": MockServer().target[1:]},
        off={"url": mock.target, "disabled": True},
    )
    code, out, _ = run("check", *FEW, "--format", "json")
    failed = [(each["server"], each["id"]) for each in json.loads(out)["results"] if each["status"] != "pass"]
    assert [each["name"] for each in json.loads(out)["servers"]] == ["web", "unset", "local"]
    assert (code, failed) == (1, [("web", "http.origin"), ("unset", "connect")])


def test_jobs_check_servers_at_once_and_report_them_in_order(run):
    both_pinged = threading.Barrier(2, timeout=30)
    with MockServer(transport="streamable_http") as one, MockServer(transport="streamable_http") as other:
        for mock in (one, other):
            mock._hooks.add("result", lambda ctx, result: both_pinged.wait(), "ping")
        configure(one={"url": one.target}, lost={"command": "x", "cwd": "nowhere"}, other={"url": other.target})
        code, out, _ = run("check", "--jobs", "2", "--only", "ping", "--format", "markdown")
    assert code == 1
    assert re.findall(r"(?m)^\| `(\w+)` \| (\w+)", out) == [("one", "passed"), ("lost", "failed"), ("other", "passed")]


def test_ctrl_c_stops_every_job():
    with MockServer(faults=["mute"]) as one, MockServer(faults=["mute"]) as other:
        configure(**{name: {"command": mock.target} for name, mock in {"one": one, "other": other}.items()})
        with Terminal("check", "--jobs", "2") as terminal:
            one.wait_for("initialize", timeout=30), other.wait_for("initialize", timeout=30)
            terminal.type("\x03")
            assert terminal.wait() == 130 and "Traceback" not in terminal.screen
            assert "0 of 2 servers done; other: finding" in terminal.screen
        assert not any(map(exists, [*one.pids, *other.pids]))


def test_a_baseline_is_kept_for_each_server(run, mock):
    with MockServer(transport="streamable_http", faults=["accepts-any-origin"]) as other:
        configure(one={"url": mock.target}, other={"url": other.target})
        code, _, err = run("check", *FEW, "--write-baseline", "known.json")
        assert code == 0 and "known.json" in err
        assert run("check", *FEW, "--baseline", "known.json").code == 0
        assert run("check", "other", *FEW, "--baseline", "known.json").code == 0
        mock.set_faults(["accepts-any-origin"]), other.set_faults([])
        code, out, _ = run("check", *FEW, "--baseline", "known.json")
    assert code == 1 and "FAIL  http.origin  one" in out and "STALE http.origin  other" in out


@pytest.mark.parametrize(("faults", "path", "code"), [([], "missing/known.json", 2), (["web-page"], "known.json", 1)])
def test_a_baseline_that_is_not_written_does_not_cost_the_report(run, mock, faults, path, code):
    mock.set_faults(faults)
    ran = run("check", mock.target, *FEW, "--format", "json", "--write-baseline", path)
    assert ran.code == code and results(ran) and path in ran.err and not Path(path).exists()


def test_a_pin_allows_for_the_revision_and_a_damaged_one_stops_only_its_server(run, mock):
    Path("pin.json").write_text(run("snapshot", mock.target).out)
    configure(good={"url": mock.target, "pin": "pin.json"}, bad={"url": mock.target, "pin": "missing.json"})
    ran = run("check", "--revision", "2025-03-26", "--only", "tools.call", "--call", "add", "--format", "json")
    assert {name: each["status"] for name, each in results(ran).items()} == {"connect": "error", "tools.call": "pass"}


def test_a_tool_that_the_config_hides_is_never_called(run, mock):
    mock.set_tools([Tool(name, annotations={"readOnlyHint": True}) for name in ("public", "private")])
    configure(notes={"url": mock.target, "exclude_tools": ["private"]})
    Path("cases.yaml").write_text("version: 1\ncases: [{call: private}]")
    ran = run("check", "--only", "tools,case", "--call-read-only", "--cases", "cases.yaml", "--format", "json")
    assert "excluded by the config" in results(ran)["case.private"]["actual"]
    assert {each["params"]["name"] for each in mock.received if each.get("method") == "tools/call"} == {"public"}


@pytest.mark.parametrize("transport", ["streamable_http", "sse"])
def test_a_stored_login_is_used(run, transport):
    site = Site(transport=transport, tool_scopes={"add": "write"})
    try:
        before = run("check", site.url, "--format", "json")
        assert before.code == 1 and f"mcpref login {site.url}" in results(before)["connect"]["actual"]
        assert results(before)["auth.metadata"]["status"] == "pass"

        OAuth(site.url, store=FileStore(), on_authorize=approve).login()
        after = run("check", site.url, "--format", "json", "--revision", LEGACY, "--strict", "--call-read-only")
        found = results(after)
        assert after.code == 0 and found["tools.list"]["status"] == found["auth.challenge"]["status"] == "pass"
        assert found["tools.call"]["status"] == "skip" and "--scope=write" in found["tools.call"]["actual"]
        tokens = {each.headers.get("authorization", "").removeprefix("Bearer ") for each in site.mock.requests}
        tokens -= {"", "mcpref-check-no-such-token"}
        assert tokens and not any(token in after.out for token in tokens)
    finally:
        site.mock.stop()


def test_a_terminal_shows_progress_and_colour(mock):
    mock.set_faults(["accepts-any-origin"])
    with Terminal("check", mock.target, *FEW) as terminal:
        assert terminal.wait() == 1
        assert "[3/3] http.origin\r\x1b[K" in terminal.screen and "\x1b[1;31mFAIL" in terminal.screen


def test_ctrl_c_stops_the_run_and_the_server():
    with MockServer(faults=["mute"]) as mock, Terminal("check", "--", *mock.target) as terminal:
        mock.wait_for("initialize", timeout=30)
        terminal.type("\x03")
        assert terminal.wait() == 130 and "Traceback" not in terminal.screen
        assert mock.pids and not any(map(exists, mock.pids))


def test_no_spare_thread_is_an_error_finding(run, mock):
    with failing_thread("mcpref-check"):
        code, out, err = run("check", mock.target)
    assert (code, err) == (1, "") and "ERROR connect" in out and "a thread could not be started" in out


@pytest.mark.parametrize("thread", ["mcpref-describe", "mcpref-status"])
def test_servers_are_described_without_the_command_line_s_own_threads(run, mock, thread):
    configure(one={"url": mock.target}, two={"url": mock.target})
    with failing_thread(thread) as refused:
        code, out, _ = run("info", "--format", "json")
    assert refused and code == 0 and list(json.loads(out)) == ["one", "two"]
