"""What is said of real traffic: failures, tasks, logins, and clients that share a server."""

import json
from contextlib import suppress

import pytest
import requests

import mcpref
from mcpref.auth import MemoryStore, OAuth
from mcpref.mock import FAULTS, AuthorizationServer, MockServer
from mcpref.teach.explain import explain, mermaid


def said(direction, message, **labels):
    return {"time": 0, "server": "s", "kind": "message", "direction": direction, "message": message, **labels}


def traffic(mock, act, **options):
    records = []
    with mock, suppress(mcpref.Error), mcpref.connect(mock.target, trace=records.append, **options) as client:
        act(client)
    return explain(records)


@pytest.mark.parametrize(
    "method, reply, words",
    [
        ("tools/call", {"result": {"content": "3"}}, "`content` is not a list"),
        ("tools/call", {"result": {"content": [{"type": "text", "text": 3}]}}, "no string in `text`"),
        ("tools/call", {"result": {"content": [], "is_error": True}}, "clients look for `isError`"),
        ("tools/call", {"result": {"content": [{"text": "Full"}], "isError": True}}, 'to read: "Full".'),
        ("tools/call", {"result": {"content": []}, "error": {"code": 1, "message": "No."}}, "a result too"),
        ("tools/call", {"result": {"content": [], "resultType": "later"}}, "`resultType` later"),
        ("tools/list", {"result": [{"name": "add"}]}, "not an object"),
        ("tools/list", {"result": {}}, "`tools` is missing"),
        ("resources/read", {"result": {}}, "`contents` is missing"),
        ("ping", {"error": None}, "not an object"),
        ("ping", {"error": "Full"}, '"Full". It lacks the whole number'),
        ("initialize", {"result": {"protocolVersion": "1", "capabilities": {}, "serverInfo": {"name": ""}}}, "no rev"),
        ("tasks/get", {"result": {"taskId": "t", "status": "done"}}, "`status` done"),
        ("tasks/result", {"result": {}}, "it is empty"),
    ],
)
def test_a_bad_reply_is_no_success(method, reply, words):
    _, step = explain([said("send", {"id": 1, "method": method}), said("receive", {"id": 1, **reply})])
    assert step.failed and step.pair == 1 and words in step.sentence


@pytest.mark.parametrize(
    "direction, message, words",
    [
        ("send", {"id": 1, "method": "tools/call", "params": {}}, "`name` is missing"),
        ("send", {"method": "tools/list"}, "has no id"),
        ("send", {"id": 1, "method": "notifications/initialized"}, "but has an id"),
        ("receive", {"id": 1, "method": "tools/list"}, "only the other side"),
        ("send", 7, "not a JSON object"),
    ],
)
def test_a_bad_request_is_not_told_as_a_good_one(direction, message, words):
    (step,) = explain([said(direction, message)])
    assert step.failed and words in step.sentence


@pytest.mark.parametrize(
    "fault, words, outcome",
    [
        ("http-500", "has failed", "got HTTP 500"),
        ("cut-off-stream", "was cut off", "cut off"),
        ("hang-up", "never came", "failed"),
        ("invalid-json", "are not JSON", ""),
        ("exit-mid-call", "exit code is not 0", ""),
    ],
)
def test_a_call_that_fails_below_json_rpc(fault, words, outcome):
    mock = MockServer(faults=[fault], transport=FAULTS[fault].transports[0])
    steps = traffic(mock, lambda client: client.call_tool("count"))
    call = next(step for step in steps if step.title.startswith("tools/call"))
    assert call.pair is None and call.outcome.partition(" in #")[0] == outcome
    assert any(step.failed and words in step.sentence for step in steps[call.number :])


def test_a_server_that_cannot_start(tmp_path):
    records = []
    with pytest.raises(mcpref.Error):
        mcpref.connect([str(tmp_path / "missing")], trace=records.append)
    assert [step.sentence for step in explain(records) if step.failed] == [
        "The server could not be started, so nothing was sent to it."
    ]


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
@pytest.mark.parametrize("outcome", ["result", "tool_error", "error"])
def test_a_task_is_told_as_it_ended(revision, outcome):
    mock = MockServer(transport="streamable_http", revision=revision, tasks=True)
    steps = traffic(mock, lambda client: client.call_tool("report", {"outcome": outcome}), protocol_version=revision)
    replies = [step for step in steps if step.kind in ("result", "error") and "lists" not in step.sentence]
    handle = next(step for step in replies if "a handle" in step.sentence)
    assert ("/extensions/" in handle.spec) == (revision == "2026-07-28")
    assert replies[-1].failed == (outcome != "result")
    assert ("The tool returns text." in replies[-1].sentence) == (outcome == "result")


def test_a_declined_question():
    mock = MockServer(transport="streamable_http", revision="2025-11-25")
    steps = traffic(mock, lambda client: client.call_tool("ask"), on_elicit=lambda params: {"action": "decline"})
    (answer,) = [step for step in steps if step.kind == "result" and step.direction == "send"]
    assert answer.sentence == "The user declines to answer." and steps[answer.pair - 1].group == answer.group


def login(visit):
    provider, records = AuthorizationServer(), []
    with MockServer(transport="streamable_http", oauth=provider) as mock, suppress(mcpref.Error):
        auth = OAuth(mock.target, store=MemoryStore(), on_authorize=visit)
        with mcpref.connect(mock.target, auth=auth, trace=records.append) as client:
            provider.expire_tokens()
            client.list_prompts()
    return explain(records)


def approve(url):
    return requests.get(url, allow_redirects=False, timeout=10).headers["Location"]


def test_a_login_step_by_step():
    steps = login(approve)
    assert [step.title for step in steps if step.failed] == ["HTTP 401"] * 2
    assert all(step.pair and not step.outcome for step in steps if step.kind == "request")
    assert all(step.sentence and "authorization" in step.spec for step in steps if step.kind == "body")
    lines = iter(mermaid(steps).splitlines())
    for start in (
        "participant A as authorization server",
        "S1--xC: HTTP 401",
        "S1-->>C: HTTP 200, resource metadata",
        "A-->>C: HTTP 200, server metadata",
        "C->>A: POST registration request",
        "C->>B: the user's browser is sent to",
        "B-->>C: the browser comes back",
        "C->>A: POST token request: authorization_code",
        "S1-->>C: HTTP 200, result (id 1)",
        "C->>A: POST token request: refresh_token",
    ):
        assert any(line.strip().startswith(start) for line in lines), start


@pytest.mark.parametrize(
    "old, new, words", [("code=", "error=", "brings an error"), ("code=", "code=x", "refuses with invalid_grant")]
)
def test_a_login_that_fails(old, new, words):
    steps = login(lambda url: approve(url).replace(old, new))
    assert any(step.failed and words in step.sentence for step in steps)
    assert not any("gets an access token" in step.sentence for step in steps)


@pytest.mark.parametrize("label", ["connection", "exchange"])
def test_two_clients_with_the_same_id_are_not_mispaired(label):
    steps = explain(
        [
            said("send", {"id": 1, "method": "tools/list"}, **{label: "a"}),
            said("send", {"id": 1, "method": "prompts/list"}, **{label: "b"}),
            said("send", {"id": 2, "method": "ping"}, **{label: "c"}),
            said("receive", {"id": 1, "result": {}}, **{label: "c"}),
            said("receive", {"id": 1, "result": {"tools": []}}, **{label: "a"}),
            said("receive", {"id": 1, "result": {"prompts": []}}, **{label: "b"}),
        ]
    )
    assert [step.pair for step in steps] == [5, 6, None, None, 1, 2]
    assert ("C->>S1: (2) prompts/list" in mermaid(steps)) == (label == "connection")


def test_a_connection_may_be_named_late_and_replies_may_come_on_another_exchange():
    steps = explain(
        [
            said("send", {"id": 1, "method": "x"}, exchange="first"),
            said("receive", {"id": 1, "result": {}}, exchange="first", connection="session"),
            said("send", {"id": 2, "method": "x"}, exchange="post", connection="session"),
            said("receive", {"id": 2, "result": {}}, exchange="stream", connection="session"),
            said("send", {"id": 3, "method": "x"}, exchange="bad", connection="session"),
            said("receive", {"id": None, "error": {"code": -32600}}, exchange="bad", connection="session"),
        ]
    )
    assert [(step.pair, step.connection) for step in steps] == [(2, 1), (1, 1), (4, 1), (3, 1), (6, 1), (5, 1)]
    assert json.loads(json.dumps(steps[0].as_json()))["connection"] == 1
