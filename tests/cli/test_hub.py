import json
import threading
from pathlib import Path

import pytest

from mcpref.mock import MockServer, Tool


def write_config(**servers):
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))


@pytest.fixture
def web():
    with MockServer(transport="streamable_http") as mock:
        yield mock


@pytest.fixture
def mixed(web):
    """A config file with two good servers, two bad ones, and one that is off."""
    with MockServer(transport="streamable_http") as down:
        pass
    write_config(
        local={"command": MockServer(revision="2025-06-18").target, "excludeTools": ["reset"]},
        web={"url": web.target + "?token=hunter2"},
        down={"url": down.target, "required": True},
        unset={"command": "${NO_SUCH_VARIABLE}"},
        off={"command": "nothing", "enabled": False},
    )


def rows(out):
    return {line.split()[0]: " ".join(line.split()[1:]) for line in out.splitlines() if line}


def test_ping_gives_each_server_one_line(run, mixed):
    code, out, err = run("ping")
    lines = rows(out)
    assert (code, err, list(lines)) == (1, "", ["down", "local", "unset", "web"])
    assert lines["local"].startswith("ok stdio 2025-06-18 ") and lines["local"].endswith(
        "ms 12 tools, 3 resources, 3 prompts"
    )
    assert lines["web"].startswith("ok streamable_http 2026-07-28")
    assert lines["down"].startswith("failed") and "refused" in lines["down"] and "NO_SUCH_VARIABLE" in lines["unset"]


def test_ping_one_server_with_options(run, mixed, web):
    code, out, _ = run("ping", "web", "--format", "json", "--revision", "2025-03-26", "-H", "X-Team: a")
    (line,) = json.loads(out)
    assert (code, line["ok"], line["protocol_version"], line["tool_count"]) == (0, True, "2025-03-26", 13)
    assert web.requests[0].headers["x-team"] == "a"
    assert [run("ping", *words).code for words in (["demo"], [web.target], ["--", *MockServer().target])] == [0, 0, 0]
    assert run("ping", "wbe").code == 2


def test_the_timeout_option_wins_over_the_policy(run):
    write_config(mute={"command": MockServer(faults=["mute"]).target, "policy": {"timeout_ms": 600000}})
    code, out, _ = run("ping", "--timeout", "0.3")
    assert code == 1 and "0.3 s" in out


def test_status(run, mixed):
    code, out, err = run("status")
    assert (code, err) == (0, "") and rows(out)["local"].startswith("online stdio 12 3 3")
    as_json = run("status", "--format", "json").out
    states = {view["name"]: view["state"] for view in json.loads(as_json)}
    assert states == {"down": "offline", "local": "online", "unset": "error", "web": "online"}
    assert "hunter2" not in out + as_json


def test_status_watch(run):
    out = run("status", "demo", "--watch", "--count", "3", "--interval", "0.01").out
    sparks = [sum(map(line.count, "▁▂▃▄▅▆▇█")) for line in out.splitlines() if line.startswith("demo")]
    assert sparks == [4, 5, 6] and "\x1b" not in out  # three lists, then a ping a round
    out = run("status", "demo", "--watch", "--count", "2", "--interval", "0.01", "--format", "json").out
    assert [json.loads(line)[0]["state"] for line in out.splitlines()] == ["online", "online"]
    assert run("status", "demo", "--count", "2").code == 2


def test_status_watch_on_a_terminal_follows_the_server(web):
    from tests.cli.terminal import Terminal

    write_config(web={"url": web.target})
    with Terminal("status", "--watch", "--interval", "0.1") as terminal:
        terminal.expect("online")
        web.stop()
        terminal.expect("reconnecting")
        web.start()
        terminal.expect("online")
        terminal.type("\x03")
        assert terminal.wait() == 130


def test_tools_over_all_servers(run, mixed):
    code, out, err = run("tools", "--allow", "*_re*", "--allow", "*_add", "--allow", "!web_add")
    assert (code, list(rows(out))) == (1, ["local_add", "web_reset"])
    assert [line.split()[1] for line in err.splitlines()] == ["mcp[down]:", "mcp[unset]:"]


def test_tools_for_models(run):
    def shown(form):
        code, out, _ = run("tools", "demo", "--allow", "*_add", "--format", form)
        assert code == 0
        return out

    assert json.loads(shown("openai"))[0]["function"]["name"] == "demo_add"
    assert json.loads(shown("anthropic"))[0]["input_schema"]["required"] == ["a", "b"]
    assert json.loads(shown("openai-responses"))[0]["name"] == "demo_add"
    assert json.loads(shown("gemini"))[0]["function_declarations"][0]["name"] == "demo_add"
    assert json.loads(shown("json"))[0]["remote_name"] == "add"
    assert shown("prompt").startswith("Available tools:\n- demo_add: ")
    assert run("tools", "demo", "--allow", "none", "--format", "prompt").out == ""


def test_a_servers_text_stays_text(run, web):
    web.set_tools([Tool("a\x1b[2J", description="b\n\x1b]0;title\x07")])
    out = run("tools", web.target, "--allow", "*").out
    assert out.startswith("server_a") and out.count("\n") == 1 and "\x1b" not in out


@pytest.mark.parametrize("form", ["text", "json"])
def test_watch(run, web, form):
    done = threading.Event()

    def change():
        while not done.wait(0.05):
            web.notify("notifications/resources/updated", {"uri": "mock://counter"})

    thread = threading.Thread(target=change)
    thread.start()
    code, out, err = run("watch", web.target, "mock://counter", "--count", "2", "--read", "--format", form)
    done.set()
    thread.join()
    assert code == 0 and "Watching mock://counter" in err
    if form == "json":
        assert [(line["uri"], line["text"]) for line in map(json.loads, out.splitlines())] == [
            ("mock://counter", "0")
        ] * 2
    else:
        assert [line.split()[-1] for line in out.splitlines()] == ["mock://counter", "0"] * 2
