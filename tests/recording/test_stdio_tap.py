"""The tap changes nothing: not the bytes, the exit code, the environment, nor what a signal or a closed pipe does."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import mcpref
from mcpref.mock import MockServer
from mcpref.recording.format import read
from mcpref.teach.explain import explain
from tests.platforms import WINDOWS, needs_fork, needs_signals

ENV = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
CAT = "import os\nwhile data := os.read(0, 65536): os.fdopen(1, 'wb', closefd=False).write(data)\n"


@pytest.fixture
def recording(tmp_path):
    return str(tmp_path / "tap.jsonl")


def tapped(recording, *command):
    return [sys.executable, "-m", "mcpref", "tap", "--record", recording, "--", *command]


def start(recording, script, **env):
    return subprocess.Popen(tapped(recording, sys.executable, "-c", script), env={**ENV, **env}, **PIPES)


def test_any_bytes_and_the_exit_code_pass_unchanged(recording):
    data = b'{ "id" : 1,"method":"ping"}\r\n\n' + random.Random(3).randbytes(300_000) + b"\n" + b"[" * 99_999 + b"\n7"
    process = start(recording, CAT + "os.write(2, b'\\xff no newline'); os._exit(42)")
    assert (*process.communicate(data, timeout=60), process.returncode) == (data, b"\xff no newline", 42)
    records = read(recording)
    for direction in ("send", "receive"):
        messages = [
            record["message"] for record in records if record.get("direction") == direction and "message" in record
        ]
        assert (messages[0], messages[-1]) == ({"id": 1, "method": "ping"}, 7)
    texts = [record.get("text", "") for record in records]
    assert "\ufffd no newline" in texts and texts[-1] == "the server exited with code 42"
    ends = [(record["by"], record.get("code")) for record in records if record["kind"] == "end"]
    assert ends == [("client", None), ("server", 42)] and len({record["connection"] for record in records}) == 1
    assert any(text.startswith("the server wrote a line that is not JSON") for text in texts)


def test_half_a_line_is_not_held_back(recording):
    with start(recording, CAT) as process:
        process.stdin.write(b'{"id"')
        process.stdin.flush()
        assert process.stdout.read(5) == b'{"id"'


def test_a_line_too_long_to_record_still_passes(recording):
    size = mcpref.Limits().message_size + 200_000
    process = start(recording, f"print('x' * {size}); print('{{}}')")
    out, _ = process.communicate(timeout=100)
    assert out.split() == [b"x" * size, b"{}"]
    assert [record.get("message", record.get("text")) for record in read(recording) if "direction" in record] == [
        "a line was passed on, but is too long to record",
        {},
    ]


def test_the_server_gets_the_hosts_secrets_and_the_recording_does_not(recording):
    process = start(recording, "import os; print('[\"%s\"]' % os.environ['MY_TOKEN'])", MY_TOKEN="hunter2")
    assert process.communicate(timeout=60)[0].strip() == b'["hunter2"]'
    assert ["***"] in [record.get("message") for record in read(recording)]
    assert "hunter2" not in Path(recording).read_text()


def test_a_desktops_settings_are_not_taken_for_secrets(recording):
    env = {"XDG_SESSION_CLASS": "user", "TOKENIZERS_PARALLELISM": "false", "DB_PASSWORD": "swordfish"}
    start(recording, CAT, **env).communicate(b'["user", "false", "swordfish"]\n', timeout=60)
    assert ["user", "false", "***"] in [record.get("message") for record in read(recording)]


@pytest.mark.skipif(WINDOWS, reason="Windows has no O_NONBLOCK")
def test_pipes_that_do_not_block(recording):
    def unblock():
        os.set_blocking(0, False)
        os.set_blocking(1, False)

    data = b"x" * 2_000_000
    command = tapped(recording, sys.executable, "-c", "print(flush=True)\n" + CAT)
    with subprocess.Popen(command, env=ENV, preexec_fn=unblock, **PIPES) as process:
        assert os.read(process.stdout.fileno(), 1) == b"\n"  # by now the tap has found its stdin empty
        assert process.communicate(data, timeout=60)[0] == data


@needs_signals
@pytest.mark.parametrize("handler, code", [("signal.SIG_DFL", -15), ("lambda *_: os._exit(9)", 9)])
def test_a_signal_reaches_the_server_and_its_end_reaches_the_host(recording, handler, code):
    with start(recording, f"import os, signal; signal.signal(15, {handler}); print(flush=True); input()") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert (process.wait(30), process.stderr.read()) == (code, b"")


def test_a_closed_stdout_is_seen_while_the_server_lives(recording):
    with start(recording, "import os; os.close(1); os.read(0, 1); os._exit(3)") as process:
        assert (process.stdout.read(), process.poll()) == (b"", None)
    assert process.returncode == 3


@needs_fork
def test_a_grandchild_on_the_pipes_does_not_hide_the_exit(recording):
    with start(
        recording, "import os; os.read(0, 1) if os.fork() == 0 else os.write(1, b'last'); os._exit(5)"
    ) as process:
        assert (process.wait(30), process.stdout.read()) == (5, b"last")


def test_the_runs_of_a_host_add_up_in_one_recording(recording):
    target = tapped(recording, *MockServer().target)
    with mcpref.connect(target, env=ENV) as first, mcpref.connect(target, env=ENV) as second:
        assert [client.call_tool("echo", {"text": "hi"}).text for client in (first, second)] == ["hi", "hi"]
    steps = explain(read(recording))
    calls = [step for step in steps if step.title.startswith("tools/call echo")]
    assert len({call.server for call in calls}) == 2
    assert [steps[call.pair - 1].server for call in calls] == [call.server for call in calls]


def test_a_missing_command_is_one_message(recording):
    done = subprocess.run(tapped(recording, "no-such-server"), env=ENV, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and "no-such-server" in done.stderr
    (record,) = read(recording)
    assert (record["kind"], record["by"], record["started"]) == ("end", "server", False)
    assert record["text"] in done.stderr


def test_the_mock_records_its_own_side(recording):
    with mcpref.connect([sys.executable, "-m", "mcpref", "mock", "--record", recording], env=ENV) as client:
        client.get_prompt("hello")
    request, reply = [step for step in explain(read(recording)) if step.is_message][-2:]
    assert (request.direction, request.sentence) == ("send", "The client asks for the prompt hello.")
    assert reply.pair == request.number
