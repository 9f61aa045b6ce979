"""The mock's tasks, in the form of 2025-11-25 and in that of the extension."""

import json
import threading
import time
from urllib.parse import urljoin

import pytest

from mcpref.mock import MockServer, Tool
from tests.mock.raw import (
    META,
    event,
    exchange,
    headers_for,
    initialize,
    modern,
    notification,
    open_session,
    pipes,
    post,
    request,
)

LEGACY = "2025-11-25"
EXTENSION = {"extensions": {META + "tasks": {}}}
RELATED = META + "related-task"
ADA = {"action": "accept", "content": {"name": "Ada"}}


def extended(method, **params):
    return modern(method, capabilities={**EXTENSION, "elicitation": {}}, **params)


def text_of(result):
    return result["content"][0]["text"]


def next_message(peer):
    """The next message that is no notification."""
    return next(message for message in iter(peer.read, None) if "id" in message)


def ask(peer, message):
    peer.send(message)
    return next_message(peer)


def start_legacy(peer, **arguments):
    task = ask(peer, request("tools/call", name="report", arguments=arguments, task={}))["result"]["task"]
    assert task["status"] == "working"
    return task["taskId"]


def start_modern(peer, **arguments):
    task = peer.ask(extended("tools/call", name="report", arguments=arguments))["result"]
    assert (task["resultType"], task["status"]) == ("task", "working")
    return task["taskId"]


def poll(peer, task_id):
    """Poll until the task stops working. The extension gives nothing else to wait on."""
    deadline = time.monotonic() + 10
    while (task := peer.ask(extended("tasks/get", taskId=task_id))["result"])["status"] == "working":
        assert time.monotonic() < deadline
    return task


@pytest.fixture
def peer():
    """A stdio mock that takes modern requests, and legacy ones in a session that can answer questions."""
    with pipes(MockServer(tasks=True, page_size=50).target) as peer:
        opening = initialize(LEGACY)
        opening["params"]["capabilities"] = {"elicitation": {}}
        peer.capabilities = peer.ask(opening)["result"]["capabilities"]
        peer.send(notification("notifications/initialized"))
        yield peer


@pytest.fixture
def mock():
    with MockServer(transport="streamable_http", tasks=True) as mock:
        yield mock


def test_without_the_option_there_is_no_trace_of_tasks():
    with pipes(MockServer(page_size=50).target) as peer:
        openings = [initialize(LEGACY), modern("server/discover"), request("tools/list"), modern("tools/list")]
        assert "task" not in json.dumps([peer.ask(message) for message in openings]).lower()
        assert peer.ask(request("tasks/get", taskId="a"))["error"]["code"] == -32601
        assert peer.ask(extended("tasks/get", taskId="a"))["error"]["code"] == -32601
        assert text_of(peer.ask(request("tools/call", name="count", task={}))["result"]) == "1"


def test_each_era_advertises_its_own_form(peer):
    assert peer.capabilities["tasks"] == {"cancel": {}, "requests": {"tools": {"call": {}}}}
    discovered = peer.ask(modern("server/discover"))["result"]["capabilities"]
    assert discovered["extensions"] == EXTENSION["extensions"] and "tasks" not in discovered
    tools = peer.ask(request("tools/list"))["result"]["tools"]
    support = {tool["name"]: tool["execution"]["taskSupport"] for tool in tools if "execution" in tool}
    assert support == {"report": "required", "draft": "optional"}
    assert "execution" not in json.dumps(peer.ask(modern("tools/list")))


def test_an_older_revision_gets_plain_results():
    with pipes(MockServer(tasks=True, page_size=50).target, "2025-06-18") as peer:
        assert "execution" not in json.dumps(peer.ask(request("tools/list")))
        assert text_of(peer.ask(request("tools/call", name="report", task={}))["result"]) == "Report ready."
        assert peer.ask(request("tasks/get", taskId="a"))["error"]["code"] == -32601


REFUSALS = [
    (request("tools/call", name="report"), -32601),
    (request("tools/call", name="count", task={}), -32601),
    (request("tools/call", name="report", task=True), -32602),
    (request("tools/call", name="report", task={"ttl": "1"}), -32602),
    (request("tasks/get"), -32602),
    (request("tasks/get", taskId="nothing"), -32602),
    (request("tasks/result", taskId="nothing"), -32602),
    (request("tasks/cancel", taskId=[]), -32602),
    (request("tasks/update", taskId="nothing"), -32601),
    (modern("tools/call", name="report", task={}), -32021),
    (modern("tools/call", capabilities=EXTENSION, name="report", arguments={"ask": True}), -32021),
    (modern("tasks/get", taskId="nothing"), -32021),
    (modern("tasks/update", taskId="nothing", inputResponses={}), -32021),
    (modern("tasks/cancel", taskId="nothing"), -32021),
    (modern("subscriptions/listen", notifications={"taskIds": ["nothing"]}), -32021),
    (extended("tasks/get", taskId="nothing"), -32602),
    (extended("tasks/update", taskId="nothing", inputResponses={}), -32602),
    (extended("tasks/cancel", taskId="nothing"), -32602),
    (extended("tasks/result", taskId="nothing"), -32601),
]


def test_what_is_wrong_gets_its_error(peer):
    assert [peer.ask(message)["error"]["code"] for message, _ in REFUSALS] == [code for _, code in REFUSALS]
    assert peer.ask(modern("tools/call", name="report"))["error"]["data"] == {"requiredCapabilities": EXTENSION}


def test_draft_is_a_task_only_if_the_client_allows_one(peer):
    assert text_of(peer.ask(request("tools/call", name="draft"))["result"]) == "Report ready."
    assert text_of(peer.ask(modern("tools/call", name="draft"))["result"]) == "Report ready."
    assert peer.ask(modern("tools/call", name="draft", arguments={"outcome": "error"}))["error"]["code"] == -32603
    call = {"name": "draft", "arguments": {"poll_ms": 7}}
    assert peer.ask(extended("tools/call", **call))["result"]["pollIntervalMs"] == 7
    assert peer.ask(request("tools/call", **call, task={"ttl": 1000}))["result"]["task"]["pollInterval"] == 7


def test_a_legacy_task_announces_its_end_and_then_gives_its_result(peer):
    task_id = start_legacy(peer, seconds=0.05)
    announced = peer.ask(request("tasks/result", taskId=task_id))
    assert (announced["method"], announced["params"]["status"]) == ("notifications/tasks/status", "completed")
    result = peer.read()["result"]
    assert (text_of(result), result["_meta"]) == ("Report ready.", {RELATED: {"taskId": task_id}})
    assert peer.ask(request("tasks/get", taskId=task_id))["result"] == announced["params"]


@pytest.mark.parametrize("arguments", [{"outcome": "tool_error"}, {"seconds": "soon"}])
def test_a_tool_error_fails_a_legacy_task_and_completes_a_modern_one(peer, arguments):
    task = poll(peer, start_modern(peer, **arguments))
    assert (task["status"], task["result"]["isError"]) == ("completed", True)
    task_id = start_legacy(peer, **arguments)
    assert ask(peer, request("tasks/result", taskId=task_id))["result"]["isError"] is True
    assert ask(peer, request("tasks/get", taskId=task_id))["result"]["status"] == "failed"


def test_a_protocol_error_fails_a_task(peer):
    task = poll(peer, start_modern(peer, outcome="error"))
    assert (task["status"], task["error"]["code"]) == ("failed", -32603)
    assert ask(peer, request("tasks/result", taskId=start_legacy(peer, outcome="error")))["error"] == task["error"]


def test_a_lost_task_is_not_found(peer):
    assert peer.ask(request("tasks/get", taskId=start_legacy(peer, outcome="lost")))["error"]["code"] == -32602
    assert peer.ask(extended("tasks/get", taskId=start_modern(peer, outcome="lost")))["error"]["code"] == -32602


@pytest.mark.parametrize(
    "answer, related, expected",
    [
        (ADA, True, "Report for Ada ready."),
        ({"action": "decline"}, True, "Report ready."),
        (ADA, False, -32602),
        ({"action": "accept", "content": {"name": 1}}, True, -32602),
    ],
)
def test_a_legacy_question_comes_during_tasks_result(peer, answer, related, expected):
    task_id = start_legacy(peer, ask=True)
    assert peer.read()["params"]["status"] == "input_required"
    question = ask(peer, request("tasks/result", taskId=task_id))
    meta = question["params"]["_meta"]
    assert (question["method"], meta) == ("elicitation/create", {RELATED: {"taskId": task_id}})
    reply = ask(peer, {"jsonrpc": "2.0", "id": question["id"], "result": {**answer, "_meta": meta if related else {}}})
    assert (text_of(reply["result"]) if "result" in reply else reply["error"]["code"]) == expected


def test_a_question_outlives_its_request_and_a_refusal_is_a_tool_error(peer):
    task_id = start_legacy(peer, ask=True)
    first = ask(peer, request("tasks/result", 2, taskId=task_id))
    peer.send(notification("notifications/cancelled", requestId=2))
    second = ask(peer, request("tasks/result", 3, taskId=task_id))
    assert first["params"] == second["params"]
    reply = ask(peer, {"jsonrpc": "2.0", "id": second["id"], "error": {"code": -1, "message": "No."}})
    assert (reply["id"], reply["result"]["isError"]) == (3, True)


def test_a_legacy_client_without_elicitation_is_not_asked():
    with pipes(MockServer(tasks=True).target, LEGACY) as peer:
        result = ask(peer, request("tasks/result", taskId=start_legacy(peer, ask=True)))["result"]
    assert result["isError"] and "elicitation" in text_of(result)


def test_a_modern_question_is_answered_by_tasks_update(peer):
    task_id = start_modern(peer, ask=True)
    (name,) = poll(peer, task_id)["inputRequests"]

    def update(responses):
        return peer.ask(extended("tasks/update", taskId=task_id, inputResponses=responses))

    assert update(None)["error"]["code"] == update({name: {"action": "accept"}})["error"]["code"] == -32602
    assert "result" in update({"unknown": ADA})
    assert poll(peer, task_id)["status"] == "input_required"
    assert "result" in update({name: ADA}) and "result" in update({name: {"action": "decline"}})
    assert text_of(poll(peer, task_id)["result"]) == "Report for Ada ready."


def test_a_legacy_cancellation_frees_tasks_result_and_cannot_be_repeated(peer):
    task_id = start_legacy(peer, seconds=3600)
    peer.send(request("tasks/result", 2, taskId=task_id))
    freed = ask(peer, request("tasks/cancel", 3, taskId=task_id))
    assert (freed["id"], freed["error"]["code"]) == (2, -32603)
    assert next_message(peer)["result"]["status"] == "cancelled"
    assert ask(peer, request("tasks/cancel", taskId=task_id))["error"]["code"] == -32602


def test_a_modern_cancellation_is_always_acknowledged(peer):
    task_id = start_modern(peer, seconds=3600)
    for _ in range(2):
        assert peer.ask(extended("tasks/cancel", taskId=task_id))["result"].keys() == {"resultType", "_meta"}
    task = poll(peer, task_id)
    assert task["status"] == "cancelled" and "error" not in task


def test_a_task_belongs_to_its_authorization_and_not_to_its_session(mock):
    def in_new_session(message, authorization):
        return post(mock.target, message, {**open_session(mock.target, LEGACY), "Authorization": authorization})[1]

    task = in_new_session(request("tools/call", name="report", task={}), "Bearer a")["result"]["task"]
    mock.end_sessions()
    fetch = request("tasks/result", taskId=task["taskId"])
    assert [in_new_session(fetch, other)["error"]["code"] for other in ("Bearer b", None)] == [-32602, -32602]
    assert text_of(in_new_session(fetch, "Bearer a")["result"]) == "Report ready."
    assert mock.wait_for("tasks/result", count=3) == fetch


@pytest.mark.parametrize("method", ["tasks/get", "tasks/update", "tasks/cancel"])
def test_mcp_name_must_be_the_task_id(mock, method):
    call = extended("tools/call", name="report")
    task_id = post(mock.target, call, headers_for(call))[1]["result"]["taskId"]
    message = extended(method, taskId=task_id, inputResponses={})
    replies = [post(mock.target, message, {**headers_for(message), "Mcp-Name": name}) for name in (None, "a", task_id)]
    outcomes = [(status, reply.get("error", {}).get("code")) for status, reply in replies]
    assert outcomes == [(400, -32020), (400, -32020), (200, None)]


def test_a_task_over_http_and_sse():
    with MockServer(transport="sse", tasks=True) as mock, exchange(mock.target, "GET") as stream:
        url = urljoin(mock.target, event(stream)["data"])

        def send(message):
            assert post(url, message) == (202, None)
            return json.loads(event(stream)["data"])["result"]

        send(initialize(LEGACY))
        task = send(request("tools/call", name="report", task={}))["task"]
        assert text_of(send(request("tasks/result", taskId=task["taskId"]))) == "Report ready."


def test_the_task_tools_stay_beside_your_own(mock):
    mock.set_tools([Tool("own")])
    listing = modern("tools/list")
    tools = post(mock.target, listing, headers_for(listing))[1]["result"]["tools"]
    assert [tool["name"] for tool in tools] == ["own", "report", "draft"]


def test_stopping_ends_the_threads_of_running_tasks():
    before = set(threading.enumerate())
    with MockServer(transport="streamable_http", tasks=True) as mock:
        call = extended("tools/call", name="report", arguments={"seconds": 3600})
        assert post(mock.target, call, headers_for(call))[1]["result"]["status"] == "working"
    assert set(threading.enumerate()) <= before
