"""`MockServer` and the `mock` command, as the author of a test uses them."""

import ast
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import mcpref.mock
from mcpref.mock import FAULTS, MockServer, Tool, main
from tests.mock.raw import event, exchange, headers_for, modern, pipes, post

FOLDER = Path(mcpref.mock.__file__).parent


def result(mock, method, **params):
    message = modern(method, **params)
    return post(mock.target, message, headers_for(message))[1]["result"]


def test_own_tools():
    tools = [
        Tool("who", lambda call: call.headers["mcp-name"]),
        Tool("same", title="Same"),
        Tool("bad", lambda _: 1 / 0),
    ]
    with MockServer(transport="streamable_http", tools=tools) as mock:
        assert result(mock, "tools/list")["tools"][1] == {
            "name": "same",
            "title": "Same",
            "inputSchema": {"type": "object"},
        }
        assert result(mock, "tools/call", name="who")["content"][0]["text"] == "who"
        assert result(mock, "tools/call", name="same", arguments={"a": 1})["content"][0]["text"] == '{"a": 1}'
        assert result(mock, "tools/call", name="bad")["isError"] is True
        listen = modern("subscriptions/listen", notifications={"toolsListChanged": True})
        with exchange(mock.target, "POST", listen, headers_for(listen)) as stream:
            assert "acknowledged" in event(stream)["data"]
            mock.set_tools([])
            assert "list_changed" in event(stream)["data"]
        assert result(mock, "tools/list")["tools"] == []


def test_it_comes_back_on_its_port_with_nothing_remembered():
    with MockServer(transport="streamable_http") as mock:
        url = mock.target
        result(mock, "tools/call", name="count")
        waiting = modern("tools/call", meta={"progressToken": 1}, name="wait")
        with exchange(url, "POST", waiting, headers_for(waiting)):
            mock.stop()
        with pytest.raises(ConnectionRefusedError):
            result(mock, "tools/list")
        assert mock.start().target == url
        assert result(mock, "tools/call", name="count")["content"][0]["text"] == "1"
    assert [request.headers["mcp-name"] for request in mock.requests] == ["count", "wait", "count"]


def test_faults_can_be_changed_while_it_runs():
    with MockServer(transport="streamable_http") as mock:
        mock.set_faults(["no-result-type"])
        assert "resultType" not in result(mock, "tools/list")
        mock.set_faults([])
        assert "resultType" in result(mock, "tools/list")


def test_a_stdio_mock_can_be_watched_even_afterwards():
    with MockServer() as mock, pipes(mock.target) as peer:
        reply = peer.ask(modern("tools/list"))
        assert mock.wait_for("tools/list") == modern("tools/list")
        with pytest.raises(TimeoutError, match="fewer than 2 of tools/list"):
            mock.wait_for("tools/list", count=2, timeout=0.01)
    assert (mock.received, mock.sent, mock.pids) == ([modern("tools/list")], [reply], [peer.process.pid])


@pytest.mark.parametrize(
    "options, words",
    [
        ({"transport": "http"}, "streamable_http"),
        ({"transport": "sse", "revision": "2026-07-28"}, "2025-11-25"),
        ({"faults": ["baner"]}, "did you mean 'banner'"),
        ({"faults": ["gzip"]}, "only over"),
        ({"faults": ["no-result-type"], "revision": "2024-11-05"}, "only in 2026-07-28"),
        ({"tools": []}, "need an HTTP transport"),
        ({"page_size": 0}, "at least 1"),
    ],
)
def test_wrong_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        MockServer(**options)


def test_the_command_lists_faults_and_refuses_unknown_ones(capsys):
    assert main(["--list-faults", "--format", "json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert [fault["name"] for fault in listed] == list(FAULTS) and all(fault["description"] for fault in listed)
    assert main(["--fault", "baner"]) == 2
    assert "did you mean" in capsys.readouterr().err


def test_the_command_names_a_port_that_is_taken(capsys):
    with MockServer(transport="sse") as mock:
        port = mock.target.split(":")[2].split("/")[0]
        assert main(["--transport", "sse", "--port", port]) == 1
    assert f"cannot listen on port {port}" in capsys.readouterr().err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_url_first_and_ends_quietly(ending):
    command = [*MockServer().target, "--transport", "streamable_http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert post(url, modern("tools/list"), headers_for(modern("tools/list")))[0] == 200
        finally:
            process.send_signal(ending)
        assert (process.communicate(), process.returncode) == (("", ""), 0)


@pytest.mark.parametrize("zipped", [False, True])
def test_the_folder_works_alone_under_another_name(tmp_path, zipped):
    root = tmp_path / "with space"
    shutil.copytree(FOLDER, root / "vendor" / "fake", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "vendor" / "__init__.py").touch()
    place = shutil.make_archive(str(tmp_path / "all"), "zip", root) if zipped else str(root)
    code = "import sys, json; sys.path.append(sys.argv[1]); from vendor.fake import MockServer as M; "
    code += "print(json.dumps(M(faults=['crlf']).target))"
    command = json.loads(subprocess.check_output([sys.executable, "-I", "-S", "-c", code, place]))
    assert any(part.startswith(place) for part in command)
    with pipes(command) as peer:
        peer.send(modern("tools/call", name="test_simple_text"))
        assert peer.process.stdout.readline().endswith(b"}}\r\n")


def test_a_clean_stdio_mock_imports_nothing_slow():
    python, *rest = MockServer().target
    trace = subprocess.run([python, "-X", "importtime", *rest], input="", capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "mock.server" in imported
    assert not imported & {"socket", "http", "dataclasses", "hashlib", "mock.faults", "mock.fixtures"}


def test_every_guard_is_used_and_every_used_guard_is_listed():
    from mcpref.mock.hooks import GUARDS

    engine = [path for path in FOLDER.glob("*.py") if path.name != "hooks.py"]
    nodes = [node for path in engine for node in ast.walk(ast.parse(path.read_text()))]
    asked = {
        node.args[0].value
        for node in nodes
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("guards", "require", "_require")
        if isinstance(node.args[0], ast.Constant)
    }
    assert asked <= set(GUARDS) <= {node.value for node in nodes if isinstance(node, ast.Constant)}
