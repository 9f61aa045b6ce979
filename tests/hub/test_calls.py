"""One call through the hub: middleware, its own credentials, its time, cancelling it, and reading any URI."""

import dataclasses
import gc
import threading
from concurrent.futures import CancelledError

import pytest

import mcpref
from mcpref import Hub, Identity
from mcpref.mock import Tool
from mcpref.mock.web import Response
from tests.hub.support import Events, both_eras, config, requests

ACME = Identity("acme", "u", "s")
READ_ONLY = {"annotations": {"readOnlyHint": True}}


def recorder(seen):
    def record(call, proceed):
        seen.append(call)
        return proceed(call)

    return record


def test_middleware_wraps_a_call_however_it_is_made(serve, start):
    seen = []
    hub = start(serve(), middleware=[recorder(seen)])
    hub.call("s_count")
    hub.tools().call("s_count")
    hub.tools().get("s_count")()
    hub.submit("s_count").result(20)
    hub.call("s__prompt.hello")
    hub.call("s__resource.mock://readme")
    hub.read_resource("s", "mock://colours/red")
    assert [(call.descriptor.kind, call.descriptor.remote_name) for call in seen] == [
        *[("tool", "count")] * 4,
        ("prompt", "hello"),
        ("resource", "mock://readme"),
        ("resource", "mock://colours/red"),
    ]


def test_middleware_runs_in_order_and_once_around_all_attempts(serve, start):
    failures, order = [Response.text(503, "Later")] * 2, []

    def named(name):
        def middleware(call, proceed):
            order.append(name)
            result = proceed(call)
            order.append(name)
            return result

        return middleware

    mock = serve(oauth=lambda request: failures.pop() if request.rpc_method == "tools/call" and failures else None)
    hub = start(mock, middleware=[named("outer"), named("inner")])
    assert hub.call("s_add", {"a": 1, "b": 2}).structured == {"sum": 3}
    assert (order, failures) == (["outer", "inner", "inner", "outer"], [])


@both_eras
def test_middleware_may_change_a_call_but_not_its_callers_data(serve, start, revision):
    def change(call, proceed):
        call.meta["added"] = 1
        assert "hush" not in repr(call)
        return proceed(dataclasses.replace(call, arguments={"text": "new"}, identity=ACME, headers={"X-Trace": "7"}))

    mock, meta = serve(revision=revision), {"tenant": "someone-else", "note": "hush"}
    hub = start(mock, middleware=[change])
    assert hub.call("s_echo", {"text": "hush"}, meta=meta, headers={"X-Key": "hush"}).text == "new"
    assert requests(mock)[0]["_meta"].items() >= {"tenant": "acme", "note": "hush", "added": 1}.items()
    assert [each.headers.get("x-trace") for each in mock.requests if each.rpc_method == "tools/call"] == ["7"]
    assert "added" not in meta


def test_middleware_sees_arguments_under_the_servers_names(serve, start):
    seen, schema = [], {"type": "object", "properties": {"$filter": {"type": "string"}}}
    hub = start(serve(tools=[Tool("find", inputSchema=schema)]), middleware=[recorder(seen)])
    [alias] = hub.tools().to_anthropic()[0]["input_schema"]["properties"]
    hub.call("s_find", {alias: "x"})
    assert alias != "$filter" and seen[0].arguments == {"$filter": "x"}


@pytest.mark.parametrize(
    "middleware, error",
    [
        (lambda call, proceed: None, mcpref.InvalidArguments),
        (lambda call, proceed: proceed(call.arguments), mcpref.InvalidArguments),
        (lambda call, proceed: proceed(dataclasses.replace(call, identity=None)), mcpref.IdentityMissing),
        (lambda call, proceed: proceed(dataclasses.replace(call, headers={"Mcp-Name": "x"})), mcpref.InvalidArguments),
        (lambda call, proceed: 1 / 0, ZeroDivisionError),
    ],
)
def test_a_middleware_that_goes_wrong_sends_nothing(serve, start, middleware, error):
    mock = serve()
    with pytest.raises(error):
        start(mock, middleware=[middleware], require_identity=True).call("s_count", identity=ACME)
    assert requests(mock) == []


@pytest.mark.parametrize("middleware", [print, ["audit"], None])
def test_middleware_must_be_a_list_of_functions(middleware):
    with pytest.raises(mcpref.ConfigError, match="list of functions"):
        Hub([], middleware=middleware)


@both_eras
def test_a_401_to_a_calls_own_token_does_not_mark_the_server(serve, start, revision):
    def gate(request):
        return Response(401, {"WWW-Authenticate": "Bearer"}) if "authorization" in request.headers else None

    mock = serve(revision=revision, oauth=gate)
    hub = start(mock)
    with pytest.raises(mcpref.AuthRequired):
        hub.call("s_add", {"a": 1, "b": 2}, headers={"Authorization": "Bearer expired"})
    view = hub.registry.get_server("s")
    assert (view.state, view.last_error, hub.registry.health("s").reconnects) == ("online", None, [])
    assert sum(each.rpc_method == "tools/call" for each in mock.requests) == 1 and hub.call("s_count").text == "1"


def test_a_401_to_the_hubs_own_token_marks_the_server_whatever_else_a_call_carries(serve, start):
    expired = threading.Event()
    hub = start(
        serve(oauth=lambda request: Response(401, {"WWW-Authenticate": "Bearer"}) if expired.is_set() else None)
    )
    events = Events(hub)
    expired.set()
    with pytest.raises(mcpref.AuthRequired):
        hub.call("s_count", headers={"X-Request-Id": "7"})
    assert events.state("auth_pending")


def test_submit_copies_what_it_is_given(serve, start):
    go_on, nested = threading.Event(), {"in": ["first"]}
    hub = start(serve(tools=[Tool("t")]), middleware=[lambda call, proceed: go_on.wait(20) and proceed(call)])
    future = hub.submit("s_t", nested)
    nested["in"][0] = "second"
    go_on.set()
    assert "first" in future.result(20).text


def test_the_loaders_descriptors_take_the_same_options(serve):
    mock = serve(tools=[Tool("t", lambda call: call.headers["x-a"] + call.meta["b"])])
    [tool] = mcpref.load_mcp_tools_http(mock.target, transport="streamable_http").tools
    assert tool(headers={"X-A": "1"}, meta={"b": "2"}, total_timeout=30).text == "12"


@both_eras
def test_total_timeout_bounds_all_attempts(serve, start, revision):
    mock = serve(revision=revision, tools=[Tool("slow", lambda call: call.wait(), **READ_ONLY)])
    hub = start(mock, policy={"max_attempts": 1000, "backoff_base_ms": 0})
    with pytest.raises(mcpref.Timeout, match="0.5 s in total"):
        hub.call("s_slow", total_timeout=0.5)
    assert len(requests(mock)) <= 1
    with pytest.raises(mcpref.Timeout):
        hub.call("s_slow", timeout=0.2, total_timeout=0.9)
    assert len(requests(mock)) <= 6


def test_a_backoff_that_would_outlast_the_total_is_not_begun(serve, start):
    mock = serve(oauth=lambda request: Response.text(503, "Later") if request.rpc_method == "tools/call" else None)
    hub = start(mock, policy={"backoff_base_ms": 900_000, "backoff_max_ms": 900_000})
    with pytest.raises(mcpref.TransportError, match="503"):
        hub.call("s_add", {"a": 1, "b": 2}, total_timeout=60)


@both_eras
def test_progress_and_a_persons_time_are_not_silence(serve, start, revision):
    def person(params):
        threading.Event().wait(1.5)
        return {"action": "accept", "content": {"name": "Ada"}}

    hub = start(serve(revision=revision), on_elicit=person, policy={"timeout_ms": 1000, "max_attempts": 1})
    asking = hub.submit("s_ask", total_timeout=60)
    assert not hub.call("s_work", {"steps": 15, "seconds": 0.1}, total_timeout=60).is_error
    assert asking.result(30).text == "Hello, Ada!"


@both_eras
def test_a_task_is_followed_and_never_started_again(serve, start, revision):
    mock = serve(revision=revision, tasks=True)
    hub = start(mock, policy={"replay": True})
    assert hub.call("s_report", identity=ACME).text == "Report ready."
    assert mock.wait_for("tasks/get")["params"]["_meta"]["tenant"] == "acme"
    calls = len(requests(mock))
    with pytest.raises(mcpref.Timeout, match="the task's id is"):
        hub.call("s_report", {"seconds": 600}, timeout=1)
    assert len(requests(mock)) == 2 * calls


@both_eras
def test_cancel_reaches_the_server_through_middleware(serve, start, revision):
    ended, running = [], threading.Event()

    def note_the_end(call, proceed):
        try:
            return proceed(call)
        except BaseException as error:
            ended.append(type(error))
            raise

    mock = serve(revision=revision)
    with start(mock, middleware=[note_the_end]) as hub:
        future = hub.submit("s_wait", on_progress=lambda _: running.set())
        assert running.wait(20) and future.cancel()
        mock.wait_for("tools/call", kind="cancelled")
    assert ended == [CancelledError] and hub.registry.get_server("s").last_error is None


def test_a_call_that_is_cancelled_while_it_awaits_approval_is_never_sent(serve, start):
    asked, approved, mock = threading.Event(), threading.Event(), serve()
    with start(mock, middleware=[lambda call, proceed: asked.set() or (approved.wait(20) and proceed(call))]) as hub:
        future = hub.submit("s_count")
        assert asked.wait(20) and future.cancel()
        approved.set()
    assert requests(mock) == []


def test_cancel_ends_a_backoff(serve, start):
    refused, ended = threading.Event(), threading.Event()

    def gate(request):
        return refused.set() or Response.text(503, "Later") if request.rpc_method == "tools/call" else None

    def note_the_end(call, proceed):
        try:
            return proceed(call)
        finally:
            ended.set()

    slow = {"backoff_base_ms": 900_000, "backoff_max_ms": 900_000}
    future = start(serve(oauth=gate), middleware=[note_the_end], policy=slow).submit("s_add", {"a": 1, "b": 2})
    assert refused.wait(20) and not ended.wait(0.2)
    assert future.cancel() and ended.wait(20)


def test_submit_has_one_limit_for_the_hub_and_refuses_an_unknown_name_at_once(serve, start):
    hub = start(config("a", serve()), config("b", serve()), limits=mcpref.Limits(calls_in_flight=1))
    with pytest.raises(mcpref.NotFound):
        hub.submit("a_nothing")
    hub.submit("a_wait")
    with pytest.raises(mcpref.TransportError, match="calls_in_flight is 1"):
        hub.submit("b_count")


@both_eras
def test_read_resource_reaches_any_uri_under_policy_and_identity(serve, start, revision):
    failures = [Response.text(503, "Later")]
    gate = lambda request: failures.pop() if request.rpc_method == "resources/read" and failures else None  # noqa: E731
    mock = serve(revision=revision, oauth=gate)
    hub = start(mock, require_identity=True, max_result_size=200)
    with pytest.raises(mcpref.IdentityMissing):
        hub.read_resource("s", "mock://colours/red")
    assert hub.read_resource("s", "mock://colours/red", identity=ACME).text == "#ff0000"
    assert requests(mock, "resources/read")[-1]["_meta"]["tenant"] == "acme" and failures == []

    link = hub.call("s_show", {"kind": "link"}, identity=ACME).parts[0]
    assert hub.read_resource("s", link.uri, identity=ACME).raw["contents"][0]["uri"] == link.uri
    for server, uri, error in [("s", "mock://none", mcpref.RemoteError), ("t", "mock://readme", mcpref.NotFound)]:
        with pytest.raises(error):
            hub.read_resource(server, uri, identity=ACME)


def test_a_lent_client_bypasses_the_guards_and_cannot_close_the_server(serve, start):
    seen = []
    hub = start(config("s", serve(), exclude_tools=["count"]), middleware=[recorder(seen)], require_identity=True)
    events = Events(hub)
    with hub.client("s") as client:
        assert isinstance(client, mcpref.Client) and client.instructions
        assert client.list_resource_templates()[0].uri_template == "mock://colours/{colour}"
        assert client.complete("language", "py", prompt="review").values == ["python"]
        assert (client.call_tool("count").text, seen) == ("1", [])
    del client
    gc.collect()
    assert hub.call("s_echo", {"text": "hi"}, identity=ACME).text == "hi" and events.seen == []
    with pytest.raises(mcpref.NotFound):
        hub.client("t")


def test_a_lent_client_keeps_its_hub_open(serve):
    client = Hub([config("s", serve())]).start().client("s")
    gc.collect()
    assert client.call_tool("count").text == "1"
    del client
    gc.collect()


def test_the_registry_takes_the_transports_other_labels(serve, start):
    hub = start(config("old", serve(transport="sse")), config("new", serve()))
    for label, name in {"http+sse": "old", "streamable-http": "new", "sse": "old"}.items():
        assert [each.name for each in hub.registry.list_servers(transports=[label]).servers] == [name]
