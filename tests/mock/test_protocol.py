"""The clean mock over stdio: eras, revisions, errors and the rules on what it may send."""

import json
import random

import pytest

from mcpref.mock import MockServer
from tests.mock.raw import META, MODERN, initialize, modern, notification, pipes, request


@pytest.fixture
def peer():
    with pipes(MockServer().target) as peer:
        yield peer


def test_one_process_serves_both_eras(peer):
    assert peer.ask(modern("server/discover"))["result"]["supportedVersions"][0] == MODERN
    assert peer.ask(initialize("1999-01-01"))["result"]["protocolVersion"] == "2025-11-25"
    assert "resultType" not in peer.ask(request("tools/list"))["result"]
    assert peer.ask(modern("tools/list"))["result"]["resultType"] == "complete"


def test_a_pinned_era_refuses_the_other():
    with pipes(MockServer(revision="2025-06-18").target) as legacy:
        assert legacy.ask(modern("server/discover"))["error"]["code"] == -32601
        assert legacy.ask(modern("tools/list"))["error"]["code"] == -32600
        assert legacy.ask(initialize("2025-11-25"))["result"]["protocolVersion"] == "2025-06-18"
    with pipes(MockServer(revision=MODERN).target) as peer:
        error = peer.ask(initialize("2025-11-25"))["error"]
        assert error["data"]["supported"] == [MODERN] and MODERN in error["message"]


@pytest.mark.parametrize(
    "revision, fields, kinds",
    [
        ("2024-11-05", set(), set()),
        ("2025-03-26", {"annotations"}, {"audio"}),
        ("2025-06-18", {"annotations", "title", "outputSchema"}, {"audio", "resource_link"}),
        ("2025-11-25", {"annotations", "title", "outputSchema", "icons"}, {"audio", "resource_link"}),
    ],
)
def test_a_revision_gets_only_what_it_has(revision, fields, kinds):
    with pipes(MockServer(page_size=50).target, revision) as peer:
        tools = peer.ask(request("tools/list"))["result"]["tools"]
        content = peer.ask(request("tools/call", name="show"))["result"]["content"]
    assert {field for tool in tools for field in tool} == {"name", "description", "inputSchema"} | fields
    assert "x-mcp-header" not in json.dumps(tools)
    assert {block["type"] for block in content} == {"text", "image", "resource"} | kinds


REFUSALS = [
    (b"{nonsense", -32700),
    (b"[" * 100_000, -32700),
    (b'"\xff"', -32700),
    ([], -32600),
    ([modern("tools/list")], -32600),
    ({"jsonrpc": "2.0", "id": 1}, -32600),
    ({**modern("tools/list"), "jsonrpc": "1.0"}, -32600),
    (modern("tools/list", id=None), -32600),
    (modern("tools/list", id=True), -32600),
    (request("tools/list"), -32602),
    (request("tools/list", _meta={META + "protocolVersion": MODERN}), -32602),
    (modern("tools/list", meta={META + "protocolVersion": "2099-01-01"}), -32022),
    (modern("tools/list", meta={META + "logLevel": "loud"}), -32602),
    (modern("tools/list", cursor="nonsense"), -32602),
    (modern("ping"), -32601),
    (modern("tools/call", name="nothing"), -32602),
    (modern("tools/call", name="ask"), -32021),
    (modern("tools/call", capabilities={"elicitation": {}}, name="ask", arguments={"kind": "url"}), -32021),
    (modern("tools/call", name="echo", arguments={"text": ""}, requestState="forged"), -32602),
    (modern("resources/read", uri="mock://colours/puce"), -32602),
    (modern("prompts/get", name="review"), -32602),
    (modern("completion/complete", ref={"type": "ref/prompt", "name": "nothing"}, argument={}), -32602),
    (modern("subscriptions/listen", notifications={"resourceSubscriptions": 1}), -32602),
]


def test_what_is_wrong_gets_its_error(peer):
    assert [peer.ask(message)["error"]["code"] for message, _ in REFUSALS] == [code for _, code in REFUSALS]


@pytest.mark.parametrize("arguments", [{}, {"size": "1"}, {"size": True}, {"size": -1}, {"size": 1, "more": 1}])
def test_bad_arguments_are_a_protocol_error_at_first_and_a_tool_error_later(peer, arguments):
    peer.ask(initialize("2025-06-18"))
    assert peer.ask(request("tools/call", name="fill", arguments=arguments))["error"]["code"] == -32602
    assert peer.ask(modern("tools/call", name="fill", arguments=arguments))["result"]["isError"] is True


def test_a_batch_gets_one_array_of_replies():
    with pipes(MockServer().target, "2025-03-26") as peer:
        call = request("tools/call", 2, name="echo", arguments={"text": "hi"})
        replies = peer.ask([request("ping", 1), notification("notifications/unknown"), call, 7])
        assert {reply["id"]: "result" in reply for reply in replies} == {1: True, 2: True, None: False}
        peer.send([notification("notifications/unknown")])
        assert peer.ask(request("ping", 3))["id"] == 3


def test_a_cancelled_call_gets_no_reply():
    with MockServer() as mock, pipes(mock.target) as peer:
        assert peer.ask(modern("tools/call", "w", meta={"progressToken": 1}, name="wait"))["params"]["progress"] == 0
        peer.send(notification("notifications/cancelled", requestId="w"))
        assert mock.wait_for("tools/call", kind="cancelled")["id"] == "w"
        peer.process.stdin.close()
        assert peer.process.stdout.read() == b""
        assert peer.process.wait() == 0


def test_modern_logs_are_opt_in(peer):
    assert "result" in peer.ask(modern("tools/call", name="log"))
    first = peer.ask(modern("tools/call", meta={META + "logLevel": "alert"}, name="log"))
    assert [first["params"]["level"], peer.read()["params"]["level"]] == ["alert", "emergency"]


def test_a_subscription_gets_what_it_asked_for_and_a_goodbye(peer):
    acknowledged = peer.ask(modern("subscriptions/listen", "s", notifications={"promptsListChanged": True, "x": 1}))
    assert acknowledged["params"]["notifications"] == {"promptsListChanged": True}
    assert "result" in peer.ask(modern("tools/call", name="toggle"))
    assert "result" in peer.ask(modern("tools/call", name="count"))
    changed = peer.ask(modern("tools/call", name="toggle", arguments={"list": "prompts"}))
    assert changed == notification("notifications/prompts/list_changed", _meta={META + "subscriptionId": "s"})
    assert "result" in peer.read()
    peer.process.stdin.close()
    assert (peer.read()["params"]["requestId"], peer.read()["id"]) == ("s", "s")


def test_request_state_works_in_another_process_but_not_for_another_request(peer):
    call = {"capabilities": {"roots": {}}, "name": "ask", "arguments": {"kind": "roots"}}
    asked = peer.ask(modern("tools/call", **call))["result"]
    answers = {name: {"roots": [{"uri": "file:///a"}]} for name in asked["inputRequests"]}
    retry = {"inputResponses": answers, "requestState": asked["requestState"]}
    with pipes(MockServer().target) as other:
        assert "file:///a" in other.ask(modern("tools/call", **call, **retry))["result"]["content"][0]["text"]
    assert peer.ask(modern("tools/call", name="count", **retry))["error"]["code"] == -32602


@pytest.mark.parametrize("build", [request, modern])
def test_random_params_never_cause_an_internal_error(peer, build):
    chance = random.Random(4)
    methods = ["tools/list", "tools/call", "resources/read", "prompts/get", "completion/complete", "logging/setLevel"]
    fields = ["name", "arguments", "cursor", "uri", "ref", "argument", "level", "requestState", "inputResponses"]
    values = [None, True, 1.5, "", "echo", "review", "\ud83d.", [], [[]], {}, {"text": []}, {"type": "ref/resource"}]
    peer.ask(initialize("2025-11-25"))
    for number in range(1000):
        params = {field: chance.choice(values) for field in chance.sample(fields, 5)}
        reply = peer.ask(build(chance.choice(methods), number, **params))
        assert reply["id"] == number and reply.get("error", {}).get("code") != -32603, (params, reply)
