"""What all subcommands share: parsing, SERVER, exit codes, signals and streams."""

import itertools
import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import mcpref
from conformance.harness import assert_ended
from mcpref.cli.subcommands import SUBCOMMANDS
from mcpref.mock import MockServer, Tool
from tests.platforms import WINDOWS, needs_full_disk, needs_signals

ROOT = str(Path(__file__).parents[2])


def start(*words, env=None, **streams):
    return subprocess.Popen(
        [sys.executable, "-m", "mcpref", *words],
        env={**os.environ, "PYTHONPATH": ROOT, **(env or {})},
        **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
    )


def finish(process):
    out, err = process.communicate(timeout=60)
    return process.returncode, out, err


def configure(**entries):
    Path("mcp.json").write_text(json.dumps({"mcpServers": entries}))


def test_version(run):
    assert run("--version") == (0, f"mcpref {mcpref.__version__}\n", "")


def test_help_names_every_subcommand_and_no_subcommand_is_a_mistake(run):
    code, out, _ = run("--help")
    assert code == 0 and all(f"\n  {subcommand} " in out for subcommand in SUBCOMMANDS)
    assert run() == (2, "", out)
    assert run("help", "call") == run("call", "--help")


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_every_subcommand_has_the_output_options(run, subcommand):
    code, out, err = run(subcommand, "--help")
    assert (code, err) == (0, "")
    assert f"mcpref {subcommand}" in out and all(option in out for option in ("--format", "--trace", "--record"))


@pytest.mark.parametrize(
    "words, message",
    [
        (["tols"], "did you mean 'tools'?"),
        (["call"], "required: SERVER, TOOL"),
        (["call", "demo"], "required: TOOL"),
        (["info"], "no server is named or configured"),
        (["info", "dmeo"], "did you mean 'demo'?"),
        (["info", "nowhere"], "give an http(s) URL"),
        (["info", "python", "server.py"], "goes after '--'"),
        (["info", "demo", "--", "server"], "not both"),
        (["info", "--"], "must be followed by"),
        (["info", "demo", "--timout", "1"], "did you mean '--timeout'?"),
        (["info", "demo", "--time=1"], "unknown option --time"),
        (["info", "demo", "--timeout", "nan"], "expected seconds"),
        (["info", "demo", "--timeout", "0"], "expected seconds"),
        (["info", "demo", "--revision", "2020-01-01"], "2025-11-25"),
        (["info", "demo", "--format", "xml"], "json"),
        (["info", "demo", "-H", "Bearer hunter2"], "-H takes"),
        (["info", "demo", "--env", "hunter2"], "--env takes"),
        (["info", "demo", "--token=hunter2"], "unknown option --token"),
        (["info", "demo", "-c", "missing.json"], "missing.json"),
        (["info", "demo", "--record", "missing/trace.jsonl"], "cannot record"),
        (["info", "demo", "-phunter2"], "unknown option -p"),
        (["info", "demo", "--record", "-"], "--record takes a file"),
        (["logout", "demo", "--timeout", "1"], "unknown option --timeout"),
        (["login", "demo", "--env", "A=b"], "unknown option --env"),
        (["mock", "--record"], "expected one argument"),
        (["explain", "x", "y"], "too many arguments (see"),
        (["explain", "x", "--", "server"], "takes no '-- COMMAND'"),
        (["tap", "--", "server"], "needs --record"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(run, words, message):
    code, out, err = run(*words)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("mcpref: ") and message in err and "hunter2" not in err


def test_usage_shows_both_ways_to_name_a_server(run):
    assert run("read", "--help").out.splitlines()[:2] == [
        "usage: mcpref read SERVER URI [OPTIONS]",
        "       mcpref read URI [OPTIONS] -- COMMAND ...",
    ]


@pytest.mark.parametrize("subcommand", ["call", "read", "prompt", "send"])
def test_the_examples_in_the_help_work(run, subcommand):
    examples = run(subcommand, "--help").out.partition("examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        words = shlex.split(example.replace("-- mcpref mock", "-- " + shlex.join(MockServer().target)))
        assert run(*words[1:]).code == 0, example


def test_an_option_that_the_transport_cannot_use_gets_a_warning(run):
    code, _, err = run("info", "demo", "-H", "X-Api-Key: hunter2")
    assert code == 0 and err.startswith("warning: -H is ignored") and "hunter2" not in err
    code, _, err = run("info", "demo", "--transport", "sse", "--env", "A=b")
    assert code == 0 and err.startswith("warning: --env is ignored")


@pytest.mark.parametrize("line", ["info", "tools", "resources", "prompts", "call count", "read mock://readme"])
def test_json_trace_and_record_go_together(run, line):
    subcommand, *words = line.split()
    code, out, err = run(subcommand, "demo", *words, "--format", "json", "--trace", "--record", "trace.jsonl")
    assert code == 0 and json.loads(out)
    assert len(err.splitlines()) == len(Path("trace.jsonl").read_text().splitlines()) - 1 > 2


def test_options_may_stand_anywhere(run):
    with MockServer(transport="streamable_http") as mock:
        words = ["call", mock.target, "add", "a=1", "b=-2"]
        for first, second in itertools.combinations_with_replacement(range(len(words) + 1), 2):
            line = [*words[:first], "--timeout", "20", *words[first:second], "--format", "json", *words[second:]]
            code, out, _ = run(*line)
            assert (code, json.loads(out)["structuredContent"]) == (0, {"sum": -1}), line


def test_what_follows_two_dashes_is_the_servers(run):
    code, out, _ = run("info", "--format", "json", "--", *MockServer().target, "--revision", "2025-03-26")
    assert (code, json.loads(out)["protocol_version"]) == (0, "2025-03-26")


@pytest.mark.parametrize(
    "transport, revision", [("stdio", "2024-11-05"), ("streamable_http", "2025-06-18"), ("sse", "2025-11-25")]
)
def test_demo_has_every_transport(run, transport, revision):
    info = json.loads(run("info", "demo", "--transport", transport, "--revision", revision, "--format", "json").out)
    assert (info["transport"], info["protocol_version"]) == (transport, revision)


def test_headers_win_over_the_config_and_stay_out_of_the_trace(run):
    with MockServer(transport="streamable_http") as mock:
        configure(web={"url": mock.target, "headers": {"x-api-key": "from-the-file", "X-Team": "blue"}})
        code, _, err = run("info", "web", "-H", "X-Api-Key: from-the-line", "--trace", "--record", "trace.jsonl")
        sent = mock.requests[0].headers
    assert (code, sent["x-api-key"], sent["x-team"]) == (0, "from-the-line", "blue")
    for text in (err, Path("trace.jsonl").read_text()):
        assert "blue" in text and "from-the" not in text


def test_env_sets_or_passes_on_and_nothing_else_is_inherited(run, monkeypatch):
    monkeypatch.setenv("PASSED", "two")
    monkeypatch.setenv("KEPT_BACK", "three")
    script = "import os, sys; sys.exit(repr([os.environ.get(name) for name in ('SET', 'PASSED', 'KEPT_BACK')]))"
    code, _, err = run("info", "--env", "SET=a=b", "--env", "PASSED", "--", sys.executable, "-c", script)
    assert code == 1 and "['a=b', 'two', None]" in err


def test_configured_names(run):
    command, *args = MockServer(revision="2025-03-26").target
    configure(
        demo={"command": command, "args": args},
        off={"command": command, "args": args, "disabled": True},
        unset={"command": "${MCPREF_TEST_UNSET}"},
    )
    code, out, err = run("info", "demo")
    assert (code, err) == (0, "") and "2025-03-26" in out
    for name, message in [("off", "switched off"), ("unset", "MCPREF_TEST_UNSET"), ("of", "did you mean 'off'?")]:
        code, _, err = run("info", name)
        assert (code, err.count("\n")) == (2, 1) and message in err


def test_a_header_never_goes_to_every_server(run):
    with MockServer(transport="streamable_http") as mock:
        configure(one={"url": mock.target}, two={"url": mock.target})
        code, _, err = run("info", "-H", "Authorization: Bearer for-one")
        assert code == 2 and "every configured server" in err and not mock.requests


@pytest.mark.parametrize("fault", ["exit-at-start", "exit-mid-call", "internal-error", "invalid-json", "deep-nesting"])
def test_a_failing_server_is_one_message_and_exit_1(run, fault):
    code, out, err = run("call", "echo", "text=hi", "--", *MockServer(faults=[fault]).target)
    assert (code, out, err.count("mcpref: ")) == (1, "", 1)
    assert "Traceback" not in err and "\x1b" not in err and "internal error: " not in err


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_cancels_the_call_and_stops_the_server(name):
    number = getattr(signal, name)
    with MockServer() as mock:
        process = start("call", "wait", "--", *mock.target, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
        mock.wait_for("tools/call", timeout=30)
        process.send_signal(number)
        assert finish(process) == (128 + number, b"", b"mcpref: interrupted\n" if name == "SIGINT" else b"")
        assert mock.wait_for("notifications/cancelled")
        with pytest.raises(ProcessLookupError):
            os.kill(mock.pids[0], 0)


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("gap", [0.002, 0.2])
def test_repeated_signals_do_not_orphan_a_stubborn_server(name, gap):
    with MockServer(faults=["ignores-eof-and-sigterm"]) as mock:
        process = start("call", "wait", "--", *mock.target)
        mock.wait_for("tools/call", timeout=30)
        while process.returncode is None:
            process.send_signal(getattr(signal, name))
            with suppress(subprocess.TimeoutExpired):
                process.wait(gap)
        finish(process)
        assert_ended(mock.pids)


def test_a_reader_that_leaves_early_is_no_failure_to_report():
    process = start("call", "demo", "fill", "size=1000000")
    assert process.stdout.read(5) == b"xxxxx"
    process.stdout.close()
    assert (process.stderr.read(), process.wait(30)) == (b"", 141)
    process.stderr.close()


@needs_full_disk
def test_a_full_disk_is_one_message():
    with open("/dev/full", "wb") as full:
        code, _, err = finish(start("info", "demo", stdout=full))
    assert (code, err.count(b"\n")) == (1, 1) and b"No space left" in err


@needs_full_disk
def test_a_broken_stderr_does_not_cost_the_result():
    with open("/dev/full", "wb") as full:
        assert finish(start("call", "demo", "echo", "text=hi", "--trace", stderr=full))[:2] == (0, b"hi\n")


def test_the_advice_to_log_in_keeps_the_config_file(run):
    with MockServer(transport="streamable_http", oauth=True) as mock:
        Path("other.json").write_text(json.dumps({"mcpServers": {"web": {"url": mock.target}}}))
        code, _, err = run("tools", "web", "-c", "other.json")
    assert code == 1 and "mcpref login web -c " in err and "other.json`" in err


def test_an_ascii_locale_costs_no_data():
    env = {"PYTHONIOENCODING": "ascii"}
    with MockServer(transport="streamable_http", tools=[Tool("tea", lambda call: "茶 🍵", description="茶")]) as mock:
        assert finish(start("tools", mock.target, env=env)) == (
            0,
            f"tea{os.linesep}    \\u8336{os.linesep}".encode(),
            b"",
        )
        assert finish(start("call", mock.target, "tea", env=env)) == (0, "茶 🍵\n".encode(), b"")
        _, out, _ = finish(start("call", mock.target, "tea", "--format", "json", env=env))
    assert json.loads(out.decode("ascii"))["content"][0]["text"] == "茶 🍵"


@pytest.mark.skipif(WINDOWS, reason="on Windows arguments are text, never bytes")
def test_utf8_arguments_survive_an_ascii_locale():
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert finish(start("call", "demo", "echo", "text=thé".encode(), env=env)) == (0, "thé\n".encode(), b"")


def test_a_subcommand_imports_only_what_it_needs():
    script = "import sys; from mcpref.cli import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, "tools", "--", *MockServer().target]
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": ROOT}, capture_output=True, text=True, check=True)
    heavy = {
        "requests",
        "jsonschema",
        "yaml",
        *(f"mcpref.{name}" for name in ("hub", "auth", "check", "mock", "recording", "teach")),
    }
    assert "echo" in done.stdout and not heavy & set(done.stderr.split())


def test_mock_prints_its_url_first_and_serves(run):
    process = start("mock", "--transport", "sse", "--revision", "2024-11-05")
    try:
        assert run("call", process.stdout.readline().decode().strip(), "echo", "text=hi") == (0, "hi\n", "")
    finally:
        process.terminate()
        assert finish(process) == (1 if WINDOWS else 0, b"", b"")  # Windows ends it without asking.
