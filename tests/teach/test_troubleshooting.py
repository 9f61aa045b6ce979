"""Every message that heads a section or a row of docs/troubleshooting.md is provoked here, and must really appear."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from mcpref.cli import main
from mcpref.mock import MockServer

PAGE = (Path(__file__).parents[2] / "docs" / "troubleshooting.md").read_text("utf-8")

# A first attempt at a server. Each of MISTAKES replaces one text in it by another.
SERVER = """
import json, sys
SCHEMA = {"type": "object", "properties": {"a": {"type": "number"}}}
RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s"}},
    "tools/list": {"tools": [{"name": "add", "inputSchema": SCHEMA}]},
    "tools/call": {"content": [{"type": "text", "text": "3"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = RESULTS.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
MISTAKES = {
    "KeyError: 'API_KEY'": ("import json, sys", "import os; os.environ['API_KEY']"),
    "KeyError: 'id'": ('"id" in request', 'request["id"]'),
    "the last line of its stdout was: {'jsonrpc'": ("json.dumps", "str"),
    "a tool has 'input_schema' where 'inputSchema' is due": ("inputSchema", "input_schema"),
    "the server sends bare text where a content block is due": ('[{"type": "text", "text": "3"}]', '"3"'),
    "the server chose protocol version": ("2025-11-25", "1.0"),
    "its inputSchema is unusable": ("number", "int"),
    "the response has no result object": ('{"result": result}', '{"result": result.get("tools", result)}'),
    "the result has no 'content'": ('"content"', '"sum"'),
}
FAULTS = {
    "the server exited with code": "exit-at-start",
    "connect: no answer within": "mute",
    "the server has written nothing to stdout": "never-flushes",
    "without ending the line": "no-newline",
    "puts Content-Length before its messages": "lsp-framing",
    "it must repeat the request's id": "fixed-id",
    "the call may have run": "exit-mid-call",
    "ignoring what the server wrote to stdout that is not JSON-RPC": "banner",
    "the server spreads JSON over several lines": "pretty-json",
    "ignoring a response that no request waits for": "stray-replies",
    "the server changes the type of request ids": "string-id",
    "no protocol version in common": "future-version-only",
    "pin an older revision": "needs-initialize",
    "its result breaks its outputSchema": "wrong-structured-content",
}
HTTP_FAULTS = {
    "the server wants a login": ("streamable_http", "http-401"),
    "the server sent invalid JSON": ("streamable_http", "web-page"),
    "only a 307 or 308 within one origin is followed": ("streamable_http", "redirect-302"),
    "the server no longer accepts the session": ("streamable_http", "sessions-always-expire"),
    "the server may not know its own path prefix": ("sse", "endpoint-without-prefix"),
}
WRONG_URLS = {"HTTP 404: Not Found": ("/mcp", "/"), "WRONG_VERSION_NUMBER": ("http:", "https:")}
COMMANDS = {
    "the command 'pyton' was not found": "info -- pyton server.py",
    "no shell splits it": "info -- 'python server.py'",
    "No such file or directory": "info -- PYTHON no-such-server.py",
    "it lists tools without it": "check --only tools.declared -- MOCK --fault declares-nothing",
    "Method not found: server/discover": "info --revision 2026-07-28 -- MOCK --revision 2025-11-25",
    "Unsupported protocol version": "info --revision 2025-11-25 -- MOCK --revision 2026-07-28",
    "is a required property": "call demo echo {}",
    "This needs a client with the capability": "call demo ask {}",
}
RAW_REQUESTS = {
    "_meta lacks io.modelcontextprotocol/protocolVersion": ("2026-07-28", {}),
    "Not Acceptable": ("2025-11-25", {"Accept": "application/json"}),
    "no Mcp-Session-Id": ("2025-11-25", {}),
    "Session not found": ("2025-11-25", {"Mcp-Session-Id": "ended"}),
    "this Origin or Host is not trusted": ("2025-11-25", {"Origin": "https://example.com"}),
}
ADD = ("call", "add", "a=1", "b=2")


@pytest.fixture
def shows(capsys):
    def check(message, subcommand, *words):
        # Some messages come only when the time is up, so the first wait is short. A busy machine gets longer ones.
        for timeout in ("0.5", "3", "20"):
            main([subcommand, "--timeout", timeout, *words])
            if message in (printed := "".join(capsys.readouterr())):
                break
        assert message in printed

    return check


def test_the_page_quotes_exactly_the_messages_that_are_provoked_here():
    provoked = {*MISTAKES, *FAULTS, *HTTP_FAULTS, *WRONG_URLS, *COMMANDS, *RAW_REQUESTS}
    provoked |= {"Connection refused", "The client skipped initialize"}
    assert set(re.findall(r"(?m)^(?:###|\|) `([^`]*)`", PAGE)) <= provoked
    assert [message for message in provoked if f"`{message}`" not in PAGE] == []


@pytest.mark.parametrize("message", MISTAKES)
def test_a_beginners_mistake(message, shows, tmp_path):
    (tmp_path / "server.py").write_text(SERVER.replace(*MISTAKES[message]))
    shows(message, *ADD, "--", sys.executable, str(tmp_path / "server.py"))


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_over_stdio(message, shows):
    shows(message, *ADD, "--", *MockServer(faults=[FAULTS[message]]).target)


@pytest.mark.parametrize("message", HTTP_FAULTS)
def test_a_fault_over_http(message, shows):
    transport, fault = HTTP_FAULTS[message]
    with MockServer(transport=transport, faults=[fault]) as mock:
        shows(message, "call", mock.target, "echo", "text=hi")


@pytest.mark.parametrize("message", WRONG_URLS)
def test_a_wrong_url(message, shows):
    with MockServer(transport="streamable_http") as mock:
        shows(message, "info", mock.target.replace(*WRONG_URLS[message]))


def test_a_server_that_has_stopped(shows):
    with MockServer(transport="streamable_http") as mock:
        mock.stop()
        shows("Connection refused", "info", mock.target)


@pytest.mark.parametrize("message", COMMANDS)
def test_a_command_line(message, shows):
    programs = {"PYTHON": [sys.executable], "MOCK": MockServer().target}
    shows(message, *(part for word in shlex.split(COMMANDS[message]) for part in programs.get(word, [word])))


@pytest.mark.parametrize("message", RAW_REQUESTS)
def test_a_request_from_a_client_of_ones_own(message):
    revision, headers = RAW_REQUESTS[message]
    with MockServer(transport="streamable_http", revision=revision) as mock:
        headers = {"Accept": "application/json, text/event-stream", **headers}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        assert message in requests.post(mock.target, json=body, headers=headers, timeout=30).text


def test_a_request_before_the_handshake():
    line = '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n'
    done = subprocess.run(MockServer().target, input=line, capture_output=True, text=True, timeout=30)
    assert "The client skipped initialize" in done.stdout
