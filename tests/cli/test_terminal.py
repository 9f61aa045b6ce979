"""What only happens on a terminal, over a real one."""

import json
import re
import subprocess
import time

import pytest

from mcpref.mock import MockServer, Tool
from tests.cli.terminal import Terminal

eras = pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])


def asking(**params):
    tool = Tool("ask", lambda call: json.dumps(call.ask("elicitation/create", {"message": "Well?", **params})))
    return MockServer(transport="streamable_http", tools=[tool])


def converse(terminal, *turns):
    for prompt, answer in turns:
        terminal.expect(prompt)
        terminal.type(answer + "\n")


def test_the_progress_bar_is_drawn_on_stderr_and_removed():
    with Terminal("call", "demo", "work", "steps=4", "seconds=0", stdout=subprocess.PIPE) as terminal:
        assert terminal.wait() == 0
        assert terminal.process.communicate()[0] == b"Finished 4 steps.\n"
    assert "[############------------] 50% Step 2 of 4" in terminal.screen and terminal.screen.endswith("\r\x1b[K")


@eras
def test_the_persons_time_does_not_count(revision):
    mock = MockServer(transport="streamable_http", revision=revision)
    with mock, Terminal("call", mock.target, "ask", "--timeout", "2") as terminal:
        terminal.expect("Whom shall I greet?")
        time.sleep(2.2)  # the thinking that is being tested
        converse(terminal, ("Name [world]: ", "Zoë"), ("[n]: ", "maybe"), ("answer y or n", "y"))
        converse(terminal, ('Send {"name": "Zoë", "shout": true}?', ""))
        terminal.expect("HELLO, ZOË!")
        assert terminal.wait() == 0


def test_the_servers_time_still_counts_after_a_question():
    def ask_then_hang(call):
        call.ask("elicitation/create", {"message": "Go?", "requestedSchema": {"type": "object", "properties": {}}})
        call.wait()

    with MockServer(transport="streamable_http", revision="2025-11-25", tools=[Tool("hang", ask_then_hang)]) as mock:
        with Terminal("call", mock.target, "hang", "--timeout", "2") as terminal:
            converse(terminal, ("Your answer", ""), ("Your answer", "yes"))  # consent is never a default
            terminal.expect("no answer within 2 s; the call may have run")
            assert terminal.wait() == 1
        assert mock.wait_for("notifications/cancelled")


def test_every_kind_of_field():
    fields = {
        "age": {"type": "integer", "minimum": 18, "description": "In years"},
        "zip": {"type": "string"},
        "size": {"type": "string", "enum": ["2", "1"]},
        "old": {"type": "string", "enum": ["a", "b"], "enumNames": ["Apple", "Birch"]},
        "hue": {"type": "string", "oneOf": [{"const": "#f00", "title": "Red"}, {"const": "#00f", "title": "Blue"}]},
        "many": {"type": "array", "items": {"anyOf": [{"const": "x", "title": "Ex"}, {"const": "y", "title": "Why"}]}},
        "skipped": {"type": "number"},
    }
    mock = asking(requestedSchema={"type": "object", "properties": fields, "required": ["age"]})
    with mock, Terminal("call", mock.target, "ask") as terminal:
        converse(terminal, ("In years", ""), ("this is required", "7"), ("minimum of 18", "20"), ("zip", "01234"))
        converse(terminal, ("size", "1"), ("2. Birch", "birch"), ("2. Blue", "3"), ("from 1 to 2", "2"))
        converse(terminal, ("commas", "1, why"), ("skipped", ""), ("Send", "e"), ("age [20]", "21"))
        terminal.type("\n" * 7)
        terminal.expect("[Ex, Why]")
        assert terminal.wait() == 0
    content = {"age": 21, "zip": "01234", "size": "1", "old": "b", "hue": "#00f", "many": ["x", "y"]}
    assert terminal.screen.endswith(json.dumps({"action": "accept", "content": content}) + "\n")


@pytest.mark.parametrize("keys, action", [("/decline\n", "decline"), ("\x04", "cancel"), ("\n\nd\n", "decline")])
def test_the_person_may_refuse(keys, action):
    with Terminal("call", "demo", "ask") as terminal:
        terminal.expect("Name [world]: ")
        terminal.type(keys)
        terminal.expect(f"The user chose to {action}.")
        assert terminal.wait() == 0


def test_a_url_is_shown_with_its_true_host():
    url = "https://bank.example@xn--bnk-sla.example/pay"
    with asking(mode="url", url=url) as mock, Terminal("call", mock.target, "ask", env={"NO_COLOR": "1"}) as terminal:
        for text in (url, "Host: xn--bnk-sla.example\n", "may imitate"):
            terminal.expect(text)
        converse(terminal, ("[a]ccept", "a"))
        terminal.expect('{"action": "accept"}')
        assert terminal.wait() == 0


@eras
def test_ctrl_c_at_a_question(revision):
    with Terminal("call", "demo", "ask", "--revision", revision) as terminal:
        terminal.expect("Name [world]: ")
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert terminal.screen.endswith("interrupted\n") and "Traceback" not in terminal.screen


def test_colour_honours_no_color_and_a_server_gets_no_escapes():
    screens = []
    for env in ({}, {"NO_COLOR": "1"}):
        with Terminal("call", "demo", "echo", "text=a\x1b[2Jb\rc", "--trace", env=env) as terminal:
            assert terminal.wait() == 0
        screens.append(terminal.screen)
        assert terminal.screen.splitlines()[-3] == "a\\x1b[2Jb\\rc"  # The trace goes on to the connection's end.
    screens = [screen.replace("\r\x1b[K", "") for screen in screens]  # a slow start's status line
    assert "\x1b[3" in screens[0] and "\x1b" not in re.sub(r"\x1b\[[\d;]*m", "", screens[0]) + screens[1]


def test_a_latin_1_terminal():
    with Terminal("call", "demo", "echo", "text=茶", env={"PYTHONIOENCODING": "latin-1"}) as terminal:
        assert (terminal.wait(), terminal.screen.rpartition("\x1b[K")[2]) == (0, "\\u8336\n")


def test_a_slow_start_is_shown_and_can_be_interrupted():
    with Terminal("info", "--", *MockServer(faults=["mute"]).target, env={"NO_COLOR": "1"}) as terminal:
        terminal.expect("Waiting for ")
        terminal.type("\x03")
        assert terminal.wait() == 130
    assert terminal.screen.endswith("\nmcpref: interrupted\n")


def test_a_table_wraps_within_its_last_column():
    with Terminal("info", "demo", columns=60, env={"NO_COLOR": "1"}) as terminal:
        assert terminal.wait() == 0
    assert "capabilities  tools (listChanged), resources (subscribe,\n              listChanged)," in terminal.screen


def test_a_question_cannot_pass_for_a_line_of_ours():
    fields = {"a": {"type": "string", "title": "A\nSend {}?", "description": "B\nmcpref: forged"}}
    mock = asking(message="Hello\nmcpref: forged", requestedSchema={"type": "object", "properties": fields})
    with mock, Terminal("call", mock.target, "ask", env={"NO_COLOR": "1"}) as terminal:
        terminal.expect("(optional): ")
        assert terminal.screen.count("forged") == 2 and not re.search(r"(?m)^(mcpref|Send)", terminal.screen)
