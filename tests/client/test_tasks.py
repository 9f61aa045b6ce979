"""Tasks in both forms, against the mock. The pace of the polls is in tests/protocol/test_polling.py."""

import contextvars
import sys
import threading

import pytest

import mcpref
from mcpref.mock.web import Response
from tests.client.conftest import LEGACY, MODERN, SERVERS

EXTENSION = "io.modelcontextprotocol/tasks"
LONG = {"seconds": 600}
ADA = {"action": "accept", "content": {"name": "Ada"}}


@pytest.fixture(params=SERVERS, ids="-".join)
def mock(request, serve):
    return serve(transport=request.param[0], revision=request.param[1], tasks=True)


@pytest.fixture(params=[LEGACY, MODERN])
def http(request, serve):
    return lambda **options: serve(transport="streamable_http", revision=request.param, tasks=True, **options)


def methods(mock):
    return [message.get("method") for message in mock.received]


def tasks_made(mock):
    results = [message.get("result", {}) for message in mock.sent]
    return sum("task" in result or result.get("resultType") == "task" for result in results)


def test_call_tool_uses_a_task_only_where_one_is_required(mock):
    with mcpref.connect(mock.target) as client:
        assert client.call_tool("draft").text == "Report ready."
        assert EXTENSION not in repr(mock.received) and tasks_made(mock) == 0
        assert client.call_tool("report").text == "Report ready."
        client.call_tool("draft")
        assert EXTENSION not in repr(mock.received[-1]) and tasks_made(mock) == 1


def test_a_question_is_asked_once_in_the_callers_context(mock):
    name, asked = contextvars.ContextVar("name", default="nobody"), []

    def on_elicit(params):
        asked.append(params)
        return {"action": "accept", "content": {"name": name.get()}}

    with mcpref.connect(mock.target, on_elicit=on_elicit) as client:
        client.submit("wait")
        name.set("Ada")
        assert client.call_tool("report", {"ask": True}).text == "Report for Ada ready."
    assert len(asked) == 1


@pytest.mark.parametrize(
    "outcome, kind, code",
    [
        ("tool_error", mcpref.ToolError, None),
        ("error", mcpref.RemoteError, -32603),
        ("lost", mcpref.RemoteError, -32602),
    ],
)
def test_a_task_that_fails_or_is_lost_names_its_id(mock, outcome, kind, code):
    with mcpref.connect(mock.target) as client, pytest.raises(kind) as failure:
        client.call_tool("report", {"outcome": outcome})
    task_id = mock.wait_for("tasks/get")["params"]["taskId"]
    error = failure.value
    assert (error.task_id, getattr(error, "code", None), error.maybe_sent) == (task_id, code, True)
    assert task_id in str(error) and tasks_made(mock) == 1


def test_a_call_that_times_out_cancels_its_task(mock):
    with mcpref.connect(mock.target) as client:
        client.list_tools()
        with pytest.raises(mcpref.Timeout, match="told to cancel") as failure:
            client.call_tool("report", LONG, timeout=1.5)
        assert failure.value.task_id in str(failure.value)
        assert client.task(failure.value.task_id).status() == "cancelled"


def test_cancelling_the_future_cancels_the_task_even_if_the_client_closes_at_once(mock):
    with mcpref.connect(mock.target) as client:
        future = client.submit("report", LONG)
        task_id = mock.wait_for("tasks/get")["params"]["taskId"]
        assert future.cancel()
    assert mock.wait_for("tasks/cancel")["params"]["taskId"] == task_id


def test_a_task_whose_handle_is_on_its_way_is_cancelled_too(http):
    arrived, cancelled = threading.Event(), threading.Event()

    def gate(request):
        asks_for_task = EXTENSION in repr(request.message) or "'task'" in repr(request.message)
        if request.rpc_method == "tools/call" and asks_for_task:
            arrived.set()
            cancelled.wait(20)

    mock = http(oauth=gate)
    with mcpref.connect(mock.target) as client:
        future = client.submit("report", LONG)
        assert arrived.wait(20) and future.cancel()
        cancelled.set()
        assert mock.wait_for("tasks/cancel") and "tasks/get" not in methods(mock)


def test_a_handler_that_fails_cancels_the_task(serve):
    mock = serve(revision=MODERN, tasks=True)
    with mcpref.connect(mock.target, on_elicit=lambda params: 1 / 0) as client, pytest.raises(ZeroDivisionError):
        client.call_tool("report", {"ask": True})
    assert "tasks/cancel" in methods(mock)


def test_a_task_is_cancelled_while_its_question_is_open(mock):
    asked, go_on = threading.Event(), threading.Event()
    with mcpref.connect(mock.target, on_elicit=lambda params: asked.set() or (go_on.wait(60) and ADA)) as client:
        future = client.submit("report", {"ask": True})
        assert asked.wait(20) and future.cancel() and mock.wait_for("tasks/cancel")
        go_on.set()


# Right after the handle, it reports progress and asks a question. The task ends with the answer.
EAGER_SERVER = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
task = {"taskId": "t1", "status": "working", "pollInterval": 100}
capabilities = {"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}}
tool = {"name": "t", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "required"}}
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": capabilities},
    "tools/list": {"tools": [tool]},
    "tools/call": {"task": task},
    "tasks/get": task,
}
for message in map(json.loads, sys.stdin):
    if "result" in message:
        task["status"] = "completed"
        results["tasks/result"] = {"content": [{"type": "text", "text": message["result"]["content"]["name"]}]}
    elif "id" in message:
        send(id=message["id"], result=results[message["method"]])
    if message.get("method") == "tools/call":
        send(method="notifications/progress", params={**message["params"]["_meta"], "progress": 1})
        send(id="q", method="elicitation/create", params={"_meta": {"io.modelcontextprotocol/related-task": task}})
"""


def test_a_legacy_tasks_progress_and_first_question_reach_its_caller():
    name, progress = contextvars.ContextVar("name", default="nobody"), []
    answer = lambda params: {"action": "accept", "content": {"name": name.get()}}  # noqa: E731
    with mcpref.connect([sys.executable, "-c", EAGER_SERVER], protocol_version=LEGACY, on_elicit=answer) as client:
        name.set("Ada")
        assert client.call_tool("t", on_progress=progress.append).text == "Ada"
    assert [each.progress for each in progress] == [1]


def test_a_session_listens_for_a_tasks_progress(serve):
    mock = serve(transport="streamable_http", revision=LEGACY, tasks=True)
    with mcpref.connect(mock.target) as client:
        client.call_tool("report", on_progress=print)
        assert mock.wait_for("GET", kind="http")


def test_closing_ends_the_wait_between_two_polls(mock):
    with mcpref.connect(mock.target) as client:
        task = client.start_task("report", {**LONG, "poll_ms": 600_000})
        closer = threading.Timer(0.1, client.close)
        closer.start()
        with pytest.raises(mcpref.NotConnected) as failure:
            task.result(timeout=600)
        closer.join()
    assert failure.value.task_id == task.id


def test_a_handle_waits_times_out_and_cancels(mock):
    with mcpref.connect(mock.target, on_elicit=lambda params: ADA) as client:
        quick, slow = client.start_task("draft", {"ask": True}), client.start_task("report", LONG)
        assert quick.result().text == quick.result().text == "Report for Ada ready."
        quick.cancel()
        assert (quick.status(), quick.raw["taskId"]) == ("completed", quick.id)

        with pytest.raises(mcpref.Timeout, match=slow.id):
            slow.result(timeout=0.3)
        assert slow.status() == "working" and slow.id not in repr(slow)
        slow.cancel()
        with pytest.raises(mcpref.RemoteError, match="was cancelled"):
            slow.result()

        failing = client.start_task("report", {"outcome": "tool_error"})
        assert failing.result(raise_on_error=False).is_error
        for method in (client.task("no-such").status, client.task("no-such").result, client.task("no-such").cancel):
            with pytest.raises(mcpref.RemoteError, match="the task's id is no-such"):
                method()


def test_another_connection_fetches_a_task_with_the_same_credentials(http):
    mock, mine = http(), {"headers": {"Authorization": "Bearer mine"}, "meta": {"tenant": "acme"}}
    with mcpref.connect(mock.target) as client:
        task = client.start_task("report", **mine)
    with mcpref.connect(mock.target) as client:
        assert client.task(task.id, **mine).result().text == "Report ready."
        assert mock.wait_for("tasks/get")["params"]["_meta"]["tenant"] == "acme"
        with pytest.raises(mcpref.RemoteError):
            client.task(task.id).status()


@pytest.mark.parametrize("retry", [True, False])
def test_polling_survives_trouble_without_starting_the_tool_again(http, retry):
    troubles = [503, "sessions", 429, 502]

    def gate(request):
        if request.rpc_method == "tasks/get" and troubles:
            trouble = troubles.pop()
            return mock.end_sessions() if trouble == "sessions" else Response.text(trouble, "Later")

    mock = http(oauth=gate)
    with mcpref.connect(mock.target, retry=retry, on_elicit=lambda params: ADA) as client:
        assert client.call_tool("report", {"ask": True}).text == "Report for Ada ready."
    assert (troubles, tasks_made(mock)) == ([], 1)


def test_a_task_that_a_restart_has_lost_is_not_started_again(http):
    mock = http()
    with mcpref.connect(mock.target) as client:
        future = client.submit("report", LONG)
        task_id = mock.wait_for("tasks/get")["params"]["taskId"]
        mock.stop()
        mock.start()
        error = future.exception(30)
    assert (type(error), error.code, error.task_id, tasks_made(mock)) == (mcpref.RemoteError, -32602, task_id, 1)


def test_an_answer_that_is_cut_off_is_sent_again_and_not_asked_for_again(serve):
    refusals, asked = [Response.text(503, "Later")], []
    gate = lambda request: refusals.pop() if request.rpc_method == "tasks/update" and refusals else None  # noqa: E731
    mock = serve(transport="streamable_http", revision=MODERN, tasks=True, oauth=gate)
    with mcpref.connect(mock.target, on_elicit=lambda params: asked.append(params) or ADA) as client:
        assert client.call_tool("report", {"ask": True}).text == "Report for Ada ready."
    assert (len(asked), refusals) == (1, [])


@pytest.mark.parametrize("revision, tasks", [("2025-06-18", True), (LEGACY, False), (MODERN, False), (LEGACY, True)])
def test_start_task_runs_nothing_where_tasks_are_not_offered(serve, revision, tasks):
    with mcpref.connect(serve(revision=revision, tasks=tasks).target) as client:
        with pytest.raises(mcpref.InvalidArguments, match="does not offer .*; use call_tool") as failure:
            client.start_task("count")
        assert not failure.value.maybe_sent and client.call_tool("count").text == "1"


def test_a_result_in_place_of_a_task_is_not_lost(serve):
    with mcpref.connect(serve(revision=MODERN, tasks=True).target) as client:
        task = client.start_task("count")
        task.cancel()
        assert (task.id, task.status(), task.result().text) == (None, "completed", "1")


def test_declaring_the_extension_lets_the_server_choose(serve):
    mock = serve(revision=MODERN, tasks=True)
    with mcpref.connect(mock.target, extensions={EXTENSION: {}}) as client:
        assert [client.call_tool(name).text for name in ("draft", "count")] == ["Report ready.", "1"]
    assert tasks_made(mock) == 1


def test_request_returns_any_result_and_sends_the_required_headers(serve):
    mock = serve(transport="streamable_http", revision=MODERN, tasks=True)
    with mcpref.connect(mock.target, extensions={EXTENSION: {}}) as client:
        handle = client.request("tools/call", {"name": "report", "arguments": LONG})
        assert handle["resultType"] == "task"
        assert client.request("tasks/get", {"taskId": handle["taskId"]})["status"] == "working"
        assert mock.requests[-1].headers["mcp-name"] == handle["taskId"]
        client.request("tools/call", {"name": "route", "arguments": {"region": "eu"}})
        assert mock.requests[-1].headers["mcp-param-region"] == "eu"


def test_extensions_are_declared_in_both_eras_and_kept_beside_that_of_tasks(mock):
    with mcpref.connect(mock.target, extensions={"com.example/x": {"level": 2}}) as client:
        client.call_tool("report")
        is_legacy = client.protocol_version == LEGACY
    if is_legacy:
        assert mock.wait_for("initialize")["params"]["capabilities"] == {"extensions": {"com.example/x": {"level": 2}}}
    else:
        declared = mock.wait_for("tasks/get")["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"]
        assert declared == {"extensions": {"com.example/x": {"level": 2}, EXTENSION: {}}}


@pytest.mark.parametrize("extensions", [["a/b"], {"x": {}}, {"a/b": True}, {"a/b": {"set": {1}}}, {1: {}}])
def test_wrong_extensions_are_refused(extensions):
    with pytest.raises(mcpref.ConfigError, match="extension"):
        mcpref.Client(["server"], extensions=extensions)
