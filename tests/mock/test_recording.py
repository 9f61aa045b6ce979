"""`mcpref mock --record` keeps what really passed, faults included."""

import json
import socket
import subprocess
import sys
from http.client import HTTPException
from urllib.parse import urlsplit

import pytest

from tests.mock.raw import event, exchange, headers_for, initialize, modern, open_session, post, request
from tests.mock.test_replay import HTTP, LEGACY, MCPREF, ROOT, serving


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recorded.jsonl"


def read(path, kind):
    records = map(json.loads, path.read_text().splitlines())
    return [record for record in records if record.get("kind") == kind]


def test_over_stdio(path):
    command = [*MCPREF, "mock", "--record", path, "--fault", "banner", "--fault", "exit-mid-call"]
    typed = f"oops\n{json.dumps(modern('tools/call', name='count'))}\n"
    assert subprocess.run(command, input=typed, text=True, capture_output=True, cwd=ROOT).returncode == 3
    unparsed = [(each["direction"], each["data"]) for each in read(path, "unparsed")]
    assert ("send", "oops") in unparsed and ("receive", "{ starting }") in unparsed
    assert "warp core" in read(path, "stderr")[-1]["text"]
    assert [each["code"] for each in read(path, "end") if each["by"] == "server"][0] == 3
    assert len({each["connection"] for each in read(path, "message")}) == 1


def test_main_still_calls_watch():
    code = "import sys, mcpref.mock as m; m.main([], watch=lambda kind, each: print(kind, each['id'], file=sys.stderr))"
    typed = json.dumps(request("ping", 7))
    done = subprocess.run([sys.executable, "-c", code], input=typed, text=True, capture_output=True, cwd=ROOT)
    assert done.stderr.splitlines() == ["received 7", "sent 7"]


def test_two_clients_statuses_and_bad_input_over_http(path):
    with serving("mock", "--transport", HTTP, "--record", path) as url:
        sessions = [open_session(url, LEGACY) for _ in range(2)]
        for session in sessions:
            post(url, request("ping", 7), session)
        post(url, b"oops")
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=10) as connection:
            connection.sendall(b"oops\n")
            assert connection.recv(100)
    pings = [each["connection"] for each in read(path, "message") if each["message"].get("id") == 7]
    assert pings[0] == pings[1] != pings[2] == pings[3]
    responses = [each for each in read(path, "http") if each["direction"] == "receive"]
    assert [each["status"] for each in responses] == [200, 202, 200, 202, 200, 200, 400, 400]
    assert "Mcp-Session-Id" in responses[0]["headers"]
    assert [each["data"] for each in read(path, "unparsed")] == ["oops"]


@pytest.mark.parametrize("fault", ["hang-up", "cut-off-reply", "cut-off-stream"])
def test_a_hang_up_by_the_mock(path, fault):
    call = modern("tools/call", name="count")
    mock = serving("mock", "--transport", HTTP, "--record", path, "--fault", fault)
    with mock as url, pytest.raises(HTTPException):
        post(url, call, headers_for(call))
    assert [(each["by"], each["complete"]) for each in read(path, "end")] == [("server", False)]


def test_a_hang_up_by_the_client(path):
    call = modern("tools/call", name="wait", meta={"progressToken": 1})
    with serving("mock", "--transport", HTTP, "--record", path) as url:
        with exchange(url, "POST", call, headers_for(call)) as response:
            assert "Waiting" in event(response)["data"]
        post(url, initialize(LEGACY))
    assert [(each["by"], each["complete"]) for each in read(path, "end")] == [("client", False)]
