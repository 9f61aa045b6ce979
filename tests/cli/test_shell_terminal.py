"""`mcpref shell` at a prompt, over a real terminal."""

import os
import signal
import stat
import subprocess
import threading
from pathlib import Path

import pytest

import mcpref
from conformance.harness import assert_ended
from mcpref.mock import MockServer, Tool
from tests.cli.terminal import Terminal
from tests.cli.test_frame import configure
from tests.cli.test_terminal import converse, eras
from tests.platforms import WINDOWS

if not WINDOWS:  # There each test is skipped for want of a terminal.
    pytest.importorskip("readline")
PROMPT = "it> "


def shell(mock, *options, env=None, **more):
    target = mock.target
    configure(it={"url": target} if isinstance(target, str) else {"command": target[0], "args": target[1:]})
    return Terminal("shell", "it", *options, env={"NO_COLOR": "1", "INPUTRC": os.devnull, **(env or {})}, **more)


def enter(terminal, line, *expected):
    converse(terminal, (PROMPT, line))
    for text in expected:
        terminal.expect(text)


def leave(terminal):
    terminal.expect(PROMPT)
    terminal.type("\x04")
    assert terminal.wait() == 0 and "Traceback" not in terminal.screen


@eras
def test_errors_and_ctrl_c_end_only_the_line(revision):
    with MockServer(revision=revision) as mock, shell(mock) as terminal:
        enter(terminal, "call count", "\n1\n")
        enter(terminal, "call fail", "always fails")
        enter(terminal, "call 'open", "unfinished")
        enter(terminal, "help call", "usage: call TOOL")
        for presses in (1, 5, 1):
            enter(terminal, "call wait", "Waiting")
            terminal.type("\x03" * presses)
            terminal.expect("interrupted")
            terminal.type("help\n")  # A late Ctrl-C draws more prompts. After this there is one.
            terminal.expect("as quit and Ctrl-D do")
        terminal.expect(PROMPT)
        terminal.type("call reset")
        terminal.expect("reset")
        terminal.type("\x03\n")  # Python may hear of a Ctrl-C that follows a key so closely only at the line's end.
        enter(terminal, "call count", "\n2\n")
        leave(terminal)
        assert [message.get("method") for message in mock.received].count("notifications/cancelled") >= 3
        assert len(mock.pids) == 1
        assert_ended(mock.pids)


def test_a_storm_of_ctrl_c_at_the_prompt_is_harmless():
    with MockServer() as mock, shell(mock) as terminal:
        enter(terminal, "call count", "\n1\n", PROMPT)
        for _ in range(100):
            for _ in range(200):
                os.kill(terminal.process.pid, signal.SIGINT)
            terminal.type("\n")
            terminal.expect(PROMPT)
        terminal.type("\n\ncall count\n")
        terminal.expect("\n2\n")


def test_a_server_that_dies_comes_back_with_its_subscriptions():
    with MockServer() as mock, shell(mock) as terminal:
        enter(terminal, "watch mock://counter", "Watching", PROMPT)
        os.kill(mock.pids[0], signal.SIGKILL)
        terminal.expect("reconnecting: ")
        terminal.expect("online")
        enter(terminal, "call count", "  mock://counter\n")
        terminal.process.terminate()
        assert terminal.wait() == 143, terminal.screen
        assert_ended(mock.pids)


@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGHUP", None)])
def test_a_signal_ends_the_shell_although_another_comes_with_it(number):
    with MockServer() as mock, shell(mock) as terminal:
        terminal.expect(PROMPT)
        terminal.signal_together(number, signal.SIGURG)
        assert terminal.wait() == 128 + number, terminal.screen
        assert_ended(mock.pids)


def test_sigterm_ends_the_shell_during_a_completion():
    is_asked = threading.Event()

    def never_list(request):
        if b"tools/list" in request.body:
            is_asked.set()
            request.gone.wait()

    with MockServer(transport="streamable_http", oauth=never_list) as mock, shell(mock) as terminal:
        terminal.expect(PROMPT)
        terminal.type("call \t")
        assert is_asked.wait(30)
        terminal.process.terminate()
        assert terminal.wait() == 143, terminal.screen


@eras
def test_questions_are_asked_by_call_and_not_by_send(revision):
    with MockServer(transport="streamable_http", revision=revision) as mock, shell(mock) as terminal:
        enter(terminal, "call ask", "Name [world]: ")
        terminal.type("\x03")
        enter(terminal, "call ask")
        converse(terminal, ("Name [world]: ", "Ada"), ("[n]: ", ""), ("Send", ""))
        terminal.expect("Hello, Ada!")
        unanswered = "input_required" if revision == "2026-07-28" else "chose to cancel"
        enter(terminal, """send tools/call '{"name": "ask"}'""", unanswered)
        leave(terminal)


def test_news_goes_above_the_line_that_is_being_typed():
    with MockServer(transport="streamable_http") as mock, shell(mock, columns=30) as terminal:
        enter(terminal, "watch mock://counter", PROMPT)
        line = "call echo text=" + "a" * 20
        terminal.type(line + "\x02" * 15 + "b")  # Ctrl-B moves left, here from the second row into the first.
        terminal.expect("b")
        with mcpref.connect(mock.target) as other:
            other.call_tool("count")
        line = line[:20] + "b" + line[20:]
        terminal.expect(f"  mock://counter\n{PROMPT}{line}\r\x1b[1A\x1b[25C")
        terminal.type("\n")
        terminal.expect(f"\n{line.partition('=')[2]}\n")
        leave(terminal)


def test_completion():
    with MockServer(transport="streamable_http") as mock, shell(mock) as terminal:
        enter(terminal, "ca\tec\tt\thi", "\nhi\n")
        enter(terminal, "call sh\t\tte\t", "\nSome text.\n")
        enter(terminal, "call add a=1 \t2", '{"sum": 3}')
        enter(terminal, "prompt rev\tc\tx", "python code:\nx\n")
        enter(terminal, "read mock://r\t", "the mock's readme")
        enter(terminal, "read mock://col\tred", "#ff0000")
        enter(terminal, "help to\t", "usage: tools")
        leave(terminal)


def test_completion_of_a_skill_and_its_file():
    with MockServer(transport="streamable_http", fixtures=True) as mock, shell(mock) as terminal:
        enter(terminal, "sk\tbr\tref\t", "Black: 4 minutes")
        leave(terminal)


def test_a_completed_name_means_only_itself():
    schema = {"type": "object", "properties": {"from": {"enum": ["@mcp.json", "it's"]}, "@mcp.json": {}}}
    names = ["a\x1b[2J", "a\ncall count", "--record=x"]
    tools = [Tool(name, str) for name in names] + [
        Tool("a 'b' #c", lambda call: str(call.arguments), inputSchema=schema)
    ]
    with MockServer(transport="streamable_http", tools=tools) as mock, shell(mock) as terminal:
        enter(terminal, "call \t\t\t", """{'from': "it's"}""")
        leave(terminal)
    assert "\x1b[2J" not in terminal.screen


def test_history_reaches_the_disk_only_when_asked():
    with MockServer(transport="streamable_http") as mock:
        with shell(mock) as terminal:
            enter(terminal, "call count", "\n1\n")
            enter(terminal, "\x10", "\n2\n")  # Ctrl-P is the line before.
            leave(terminal)
        assert os.listdir() == ["mcp.json"]

        for first, count in (("call count", 3), ("\x10", 4)):
            with shell(mock, "--history", "lines") as terminal:
                enter(terminal, first, f"\n{count}\n")
                enter(terminal, " call echo text=hunter2", "\nhunter2\n")
                leave(terminal)
    assert Path("lines").read_text() == "call count\n" * 2 and stat.S_IMODE(os.stat("lines").st_mode) == 0o600


def test_without_readline_and_with_stdout_in_a_pipe():
    Path("readline.py").write_text("raise ImportError")
    with MockServer(transport="streamable_http") as mock:
        with shell(mock) as terminal:
            enter(terminal, "call echo text=plain", "\nplain\n")
            enter(terminal, "ca\t", "unknown subcommand 'ca'")
            leave(terminal)
        with shell(mock, stdout=subprocess.PIPE) as terminal:
            enter(terminal, "call echo text=piped")
            leave(terminal)
            assert terminal.process.communicate()[0] == b"piped\n"


def test_a_scripts_lines_are_no_answers_although_stderr_is_a_terminal():
    Path("script").write_text("call ask\nAda\n")
    with open("script") as script, Terminal("shell", "demo", stdin=script) as terminal:
        assert terminal.wait() == 1
    assert "only on a terminal" in terminal.screen and "Whom" not in terminal.screen
