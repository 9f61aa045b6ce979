"""The spellings that people bring from other tools: --json, -V, -o, a URL without a scheme, FORCE_COLOR."""

import io
import json
import os
import re
import stat
from pathlib import Path

import pytest

import mcpref
from mcpref.cli.servers import with_scheme
from mcpref.mock import MockServer, Tool
from mcpref.trace import Printer
from tests.cli.terminal import Terminal
from tests.cli.test_frame import configure
from tests.platforms import needs_posix_files, needs_symlinks


@pytest.fixture(scope="module")
def url():
    with MockServer(transport="streamable_http") as mock:
        yield mock.target


def test_short_spellings(run, url):
    assert run("-V") == run("--version")
    assert run("info", url, "--json") == run("--json", "info", url) == run("info", url, "--format", "json")
    assert json.loads(run("info", "demo", "--transport", "http", "--json").out)["transport"] == "streamable_http"


@pytest.mark.parametrize(
    "before",
    [
        "--log-level info -o tools",
        "--output check --timeout 9",
        "--only tools --jobs 1",
        "--fail-on minor --strict",
        "--trace -o x",
    ],
)
def test_an_options_value_is_not_taken_for_the_subcommand(run, before):
    assert run(*before.split(), "snapshot", "--help") == run("snapshot", "--help")


def test_a_mistyped_subcommand_is_named_wherever_it_stands(run):
    for words in (["--trace", "tols", "demo"], ["tols", "call"]):
        assert "'tols'; did you mean 'tools'?" in run(*words).err


def test_a_loopback_url_needs_no_scheme(run, url):
    bare = url.removeprefix("http://")
    assert run("call", bare, "echo", "text=hi") == (0, "hi\n", "")
    assert run("snapshot", bare, "-o", "old.json").code == run("diff", "old.json", bare).code == 0

    command, *args = MockServer().target
    configure(**{bare: {"command": command, "args": args}})
    assert json.loads(run("info", bare, "--json").out)["transport"] == "stdio"

    Path(bare).parent.mkdir()
    Path(bare).write_text("not a snapshot")
    assert run("diff", "old.json", bare).code == 2


def test_only_a_loopback_host_is_given_a_scheme(run):
    for word in ("localhost", "LocalHost:8000/mcp?a=b", "127.0.0.1:1", "127.255.0.9/mcp", "[::1]:80/"):
        assert with_scheme(word) == f"http://{word}"
    for word in ("localhost.test/mcp", "localhost:80@a.test", "127.0.0.1.test", "127.0.0.256", "http://localhost", ""):
        assert with_scheme(word) == word
    code, _, err = run("info", "docs.invalid/mcp?key=hunter2")
    assert code == 2 and "write https:// or http:// in front" in err and "hunter2" not in err


def test_each_report_goes_to_a_file_without_colour(run, url, monkeypatch):
    run("snapshot", url, "-o", "old.json", "--record", "trace.jsonl")
    for line in (f"snapshot {url}", "diff old.json old.json", "explain trace.jsonl", "check --list"):
        monkeypatch.delenv("FORCE_COLOR", raising=False)
        printed = run(*line.split(), "-o", "-")
        monkeypatch.setenv("FORCE_COLOR", "1")
        assert run(*line.split(), "-o", "report") == (0, "", "")
        assert Path("report").read_text(encoding="utf-8") == printed.out != ""
    assert run("tour", "1", "--output", "report").out == ""
    assert Path("report").read_text(encoding="utf-8").startswith("1. ")
    assert sorted(os.listdir()) == ["old.json", "report", "trace.jsonl"]


def test_a_report_of_failures_is_written(run, url):
    run("snapshot", url, "-o", "old.json")
    with MockServer(transport="streamable_http", tools=[]) as mock:
        assert run("diff", "old.json", mock.target, "--json", "-o", "report").code == 1
    assert json.loads(Path("report").read_text())["changes"]


@pytest.mark.parametrize(
    "line",
    ["snapshot dmeo", "snapshot demo --tiemout 1", "explain missing", "tour nothing", "snapshot -- ./no-such-server"],
)
def test_a_failed_run_leaves_the_earlier_file(run, line):
    Path("report").write_text("earlier")
    assert run("-o", "report", *line.split()).code in (1, 2)
    assert (os.listdir(), Path("report").read_text()) == (["report"], "earlier")


def test_a_report_that_an_error_follows_is_printed_instead(run, url):
    code, out, err = run("check", url, "--only", "ping.*", "--write-baseline", "missing/known.json", "-o", "report")
    assert code == 2 and url in out and "known.json" in err and not os.listdir()


@pytest.mark.parametrize(
    "line",
    [
        "explain mcp.json",
        pytest.param("explain link", marks=needs_symlinks),
        "diff mcp.json demo",
        "diff old.json hard",
        "check demo --baseline ./mcp.json",
        "snapshot demo",
        "snapshot -- python mcp.json",
    ],
)
def test_an_input_is_never_the_output(run, url, line):
    configure(web={"url": url})
    before = Path("mcp.json").read_text()
    if "link" in line:
        os.symlink("mcp.json", "link")
    os.link("mcp.json", "hard")
    code, _, err = run("-o", "mcp.json", *line.split())
    assert code == 2 and "will not write the report over mcp.json" in err
    assert Path("mcp.json").read_text() == before


@pytest.mark.parametrize("path", ["missing/report", ".", "new/", "", "trace.jsonl"])
def test_an_output_that_cannot_be_written_costs_no_run(run, path):
    with MockServer(transport="streamable_http") as mock:
        code, _, err = run("snapshot", mock.target, "-o", path, "--record", "trace.jsonl")
        assert (code, err.count("\n"), mock.requests) == (2, 1, [])


@needs_posix_files
def test_a_link_a_mode_and_a_pipe_stay_what_they_are(run, url):
    Path("private").touch(0o600)
    os.symlink("private", "link")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert run("snapshot", url, "-o", "link").code == run("snapshot", url, "-o", "pipe").code == 0
    with open(reader) as pipe:
        assert pipe.read() == Path("private").read_text() != ""
    assert os.path.islink("link") and stat.S_IMODE(os.stat("private").st_mode) == 0o600


def test_one_tool_in_full(run):
    schema = {"type": "object", "properties": {"a": {"type": "string", "description": "What \x1b[2J to say"}}}
    tools = [Tool("say", str, description="First.\n\nSecond.", inputSchema=schema), Tool("hidden", str)]
    with MockServer(transport="streamable_http", tools=tools) as mock:
        configure(web={"url": mock.target, "disabledTools": ["hidden"]})
        code, out, _ = run("tools", "web", "say")
        assert code == 0 and out.startswith("say [a=STRING]\n    First.\n\n    Second.\ninputSchema: {")
        assert "What \\u001b[2J to say" in out
        assert [json.loads(run("tools", "web", "say", "--json").out)] == json.loads(run("tools", "web", "--json").out)
        for words, message in [("says", "did you mean 'say'?"), ("hidden", "not offered"), ("say --allow *", "NAME")]:
            code, out, err = run("tools", "web", *words.split())
            assert (code, out) == (2, "") and message in err
    assert run("tools", "echo", "--", *MockServer().target).out.startswith("echo text=STRING\n")


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_log_messages_from_a_level_up_go_to_stderr(run, revision):
    line = ["call", "demo", "log", "--revision", revision, "--transport", "http"]
    shown = "".join(f"[demo] {level} mock: A message at level {level}.\n" for level in ("alert", "emergency"))
    assert run(*line, "--log-level", "alert") == (0, "Logged.\n", shown)
    assert run(*line) == (0, "Logged.\n", "")


def test_a_log_message_is_masked_and_stays_text(run):
    tool = Tool("leak", lambda call: call.log("error", "key s3cr3t-value\x1b[2J\nmcpref: forged") or "ok")
    with MockServer(transport="streamable_http", tools=[tool]) as mock:
        err = run("call", mock.target, "leak", "-H", "X-Api-Key: s3cr3t-value", "--log-level", "info").err
    assert err.endswith(": key ***\\x1b[2J\n  mcpref: forged\n")


def test_the_subcommands_of_many_servers_ask_for_logs_too(run):
    with MockServer(transport="streamable_http", revision="2025-11-25") as mock:
        assert run("ping", mock.target, "--log-level", "error").code == 0
        assert mock.wait_for("logging/setLevel")["params"] == {"level": "error"}


@pytest.mark.parametrize(
    "force, no, coloured", [("1", "", True), ("true", "", True), ("1", "1", False), ("", "", False), ("0", "", False)]
)
def test_force_color(run, url, monkeypatch, force, no, coloured):
    monkeypatch.setenv("FORCE_COLOR", force)
    monkeypatch.setenv("NO_COLOR", no)
    _, out, err = run("info", url, "--trace")
    assert ("\x1b[" in out, "\x1b[" in err) == (coloured, coloured)
    assert "\x1b" not in run("info", url, "--json").out
    with mcpref.connect(url, trace=(log := io.StringIO())):
        assert "\x1b" not in log.getvalue()


@pytest.mark.parametrize("name", ["web", "a-name-so-long-that-it-leaves-the-messages-little-room"])
def test_a_terminal_gets_the_same_messages_wrapped(run, url, name):
    configure(**{name: {"url": url}})
    line = ["call", name, "add", "a=1", "b=2", "--trace"]
    with Terminal(*line, columns=90, env={"NO_COLOR": "1"}) as terminal:
        assert terminal.wait() == 0
    piped = re.findall(r"(?m)^ +[\d.]+ \S+ <- ({.*)", run(*line).err)
    assert max(map(len, piped)) > 1000
    assert all(
        json.loads(message) and "".join(message.split()) in "".join(terminal.screen.split()) for message in piped
    )
    too_wide = [row for row in terminal.screen.replace("\r\x1b[K", "\n").splitlines() if len(row) > 90]
    assert all(row.count('": ') <= 1 for row in too_wide), too_wide  # A long string is never broken.


@pytest.mark.parametrize(
    "record, shown",
    [
        (
            {"kind": "unparsed", "direction": "receive", "problem": "not JSON", "data": "up\x1b[2J\n", "text": "..."},
            '<- not JSON: "up\\u001b[2J\\n"',
        ),
        ({"kind": "body", "direction": "send", "data": {"code": "***"}}, '-> body: {"code": "***"}'),
        ({"kind": "body", "direction": "receive", "data": "<h1>\nNo</h1>"}, '<- body: "<h1>\\nNo</h1>"'),
        ({"kind": "end", "by": "server", "text": "the server exited", "code": 0}, " * the server exited"),
    ],
)
def test_evidence_is_one_line_of_the_trace(record, shown):
    Printer(stream := io.StringIO())({"time": 1.0, "server": "a", **record})
    assert stream.getvalue() == f"  0.000 a {shown}\n"


@pytest.mark.parametrize(
    "line",
    [
        "call count --record r.jsonl -- mcpref mock --replay ./r.jsonl",
        "tap --record r.jsonl -- mcpref mock --replay=r.jsonl",
        "mock --replay r.jsonl --record r.jsonl",
        "explain r.jsonl --follow --record r.jsonl",
        "shell demo --history r.jsonl --record r.jsonl",
    ],
)
def test_a_recording_that_is_in_use_is_not_recorded_over(run, line):
    assert run("call", "demo", "count", "--record", "r.jsonl").code == 0
    before = Path("r.jsonl").read_bytes()
    code, _, err = run(*line.split())
    assert code == 2 and "will not write the recording over r.jsonl" in err
    assert Path("r.jsonl").read_bytes() == before
