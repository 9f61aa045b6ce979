"""`mcpref shell` with a script on stdin."""

import json
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from mcpref.mock import MockServer
from tests.cli.test_frame import configure, finish, start

eras = pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http") as mock:
        yield mock


@pytest.fixture
def script(run, mock):
    def script(*lines, options=(), server=None):
        return run("shell", server or mock.target, *options, stdin="\n".join(lines))

    return script


def test_each_line_prints_what_the_command_line_prints(run, script, mock):
    lines = ["info", "tools", "tools add", "resources", "prompts --json", "call add a=1 b=2", "read mock://readme"]
    lines += ["prompt review code='x = 1'", "send tools/list", "--json call show", "snapshot", "tools --format openai"]
    expected = ""
    for line in lines:
        first, *rest = shlex.split(line.removeprefix("--json "))
        expected += run(first, mock.target, *rest, *["--json"] * line.startswith("--json")).out
    assert script(*lines) == (0, expected, "")

    pings = [json.loads(ran.out)[0] for ran in (script("ping --json"), run("ping", mock.target, "--json"))]
    assert pings[0].pop("latency") > 0 < pings[1].pop("latency") and pings[0] == pings[1]


@eras
def test_one_process_serves_every_line(run, revision):
    with MockServer(revision=revision) as mock:
        text = "\ufeffcall count\r\n\n  # call count\nping -h\ncall count  # again\nping\ncall count\nexit\ncall count"
        code, out, err = run("shell", "--revision", revision, "--", *mock.target, stdin=text)
        assert (code, err, re.findall(r"(?m)^\d+$", out), len(mock.pids)) == (0, "", ["1", "2", "3"], 1)


def test_words_are_quoted_as_in_a_shell(script):
    chance = random.Random(1)
    texts = ["#fff", *("".join(chance.choices("a é#'\"\\$;=\t", k=chance.randrange(1, 9))) for _ in range(25))]
    lines = [f"call echo text={shlex.quote(text)} # it's a comment" for text in texts]
    assert script("call echo text=#fff", *lines).out.split("\n")[1:-1] == texts


@pytest.mark.parametrize(
    "line, code, message",
    [
        ("call fail", 1, "always fails"),
        ("call wait --timeout 0.2", 1, "within 0.2 s"),
        ("call ask", 1, "only on a terminal"),
        ("call echo", 2, "it takes text=STRING"),
        ("call echo -", 2, "stdin holds the script"),
        ("call echo text=@-", 2, "stdin holds the script"),
        ("call echo text='open", 2, "no closing quotation"),
        ("call echo text=" + "x" * 100_000, 2, "key=@file"),
        ("c\0a\0l\0l\0", 2, "must be UTF-8"),
        ("cal echo", 2, "did you mean 'call'?"),
        ("check", 2, "outside it"),
        ("info -H 'A: b'", 2, "unknown option -H"),
        ("info -- server", 2, "takes no '-- COMMAND'"),
        ("--json", 2, "no subcommand"),
        ("trace maybe", 2, "trace on|off"),
        ("log-level loud", 2, "must be one of"),
        ("unwatch mock://counter", 2, "not being watched"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_script_stops_at_its_first_failure(script, line, code, message):
    ran = script("call echo text=before", line, '{"text": "eaten"}', "call echo text=after")
    assert (ran.code, ran.out) == (code, "before\n")
    assert message in ran.err and ran.err.endswith("mcpref: the script stops at line 2\n")


def test_the_shells_options_are_the_defaults_of_its_lines(script):
    assert script("call count --format text", "call count", options=["--json"]).out.startswith('1\n{\n  "')
    assert script("call wait seconds=1.2 --timeout 20", "call wait", options=["--timeout", "1"])[:2] == (
        1,
        "Finished waiting.\n",
    )


def test_the_trace_goes_on_and_off_and_the_recording_has_it_all(script):
    calls = [f"call echo text=number-{number}" for number in range(5)]
    lines = [calls[0], "trace on", calls[1], calls[2] + " --trace", "trace off", calls[3], calls[4] + " --trace"]
    code, out, err = script(*lines, options=["--record", "trace.jsonl"])
    assert (code, len(out.split()), re.findall(r"number-(\d)", err)) == (0, 5, list("112244"))
    assert re.findall(r"number-(\d)", Path("trace.jsonl").read_text()) == list("0011223344")


@eras
def test_log_levels_and_list_changes(run, revision):
    lines = "call toggle\ncall extra\ncall log --log-level emergency\ncall log\nlog-level alert\ncall log"
    code, out, err = run("shell", "demo", "--revision", revision, stdin=lines)
    assert (code, out) == (0, "Added extra to the tools.\nExtra.\n" + "Logged.\n" * 3)
    levels = "emergency info notice warning error critical alert emergency alert emergency"
    assert re.findall(r"at level (\w+)", err) == levels.split()
    assert "[demo] the list of tools has changed\n" in err


@eras
def test_a_watch_does_not_block_and_a_counted_one_is_awaited_at_the_end(script, mock, revision):
    lines = [
        "watch mock://counter",
        "unwatch",
        "call count",
        "watch mock://counter --count 1 --read --json",
        "call count",
    ]
    code, out, err = script(*lines, options=["--revision", revision])
    assert (code, out) == (0, "1\n2\n")
    assert [json.loads(line)["text"] for line in err.splitlines() if line.startswith("{")] == ["2"]


def test_a_change_that_never_comes_fails_the_script(script):
    code, _, err = script("watch mock://counter --count 2", "call count", options=["--timeout", "1"])
    assert code == 1 and "1 of the changes did not come within 1 s" in err


def test_a_lines_report_goes_to_a_file_but_not_over_the_shells_own(script, mock):
    configure(web={"url": mock.target})
    code, out, err = script("snapshot -o old.json", "diff old.json", "snapshot -o mcp.json", server="web")
    assert (code, out) == (2, "No changes.\n") and "will not write the report over mcp.json" in err
    assert "mcpServers" in Path("mcp.json").read_text()


def test_a_hidden_tool_stays_hidden(script, mock):
    configure(web={"url": mock.target, "disabledTools": ["count"]})
    for line in ("call count", "tools count", """send tools/call '{"name": "count"}'"""):
        code, _, err = script(line, server="web")
        assert code == 2 and "not offered" in err


@eras
def test_a_stdio_servers_task_lasts_as_long_as_the_shell(revision):
    with start("shell", "--", *MockServer(tasks=True, revision=revision).target, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"call report --detach\n")
        process.stdin.flush()
        out, err = process.communicate(b"task " + process.stdout.readline(), timeout=60)
    assert (process.returncode, out) == (0, b"Report ready.\n"), err


def test_a_reader_that_leaves_ends_the_script_quietly():
    Path("script").write_text("call fill size=1000000\ncall count\n")
    with open("script") as lines:
        process = start("shell", "demo", stdin=lines)
    assert process.stdout.read(1) == b"x"
    process.stdout.close()
    process.stdout = None  # On Windows, `communicate` would start a thread to read it.
    assert finish(process)[::2] == (141, b"")


def test_a_line_does_not_record_over_the_shells_recording(script):
    code, _, err = script("call count", "call count --record r.jsonl", options=["--record", "r.jsonl"])
    assert code == 2 and "will not write the recording over r.jsonl" in err
    assert Path("r.jsonl").read_text().count('"method":"tools/call"') == 1


def test_a_line_does_not_write_over_its_script(mock):
    Path("script").write_text("snapshot -o script\n")
    with open("script") as stdin:
        command = [sys.executable, "-m", "mcpref", "shell", mock.target]
        ran = subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 2 and "will not write the report over script" in ran.stderr
    assert Path("script").read_text() == "snapshot -o script\n"
