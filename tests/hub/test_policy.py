import threading
import time

import pytest

import mcpref
from mcpref import Policy
from mcpref.hub.retry import classify, pause_before_retry
from mcpref.mock import Tool
from mcpref.mock.web import Response
from tests.hub.support import both_eras, config, requests

TOOLS = [
    Tool("writes"),
    Tool("reads", annotations={"readOnlyHint": True}),
    Tool("sets", annotations={"idempotentHint": True}),
]
QUICK = {"backoff_base_ms": 1}


class Failing:
    """Stands in front of a mock and answers every call with one status."""

    def __init__(self, status):
        self.status, self.calls, self.called = status, 0, threading.Event()

    def __call__(self, request):
        if request.message and request.message.get("method") == "tools/call":
            self.calls += 1
            self.called.set()
            return Response.text(self.status, "timeout, transient, try again")


def test_the_defaults():
    assert Policy() == Policy(30000, 4, 100, 2, 30000, ("transient", "timeout", "5xx"), "both", False)


def test_layers_merge_field_by_field(serve, start, caplog):
    tool_policies = {"add": {"max_attempts": 1}, "review": {"max_attempts": 9}, "ehco": {}}
    server = config("s", serve(), timeout=7, policy={"backoff_mult": 3}, tool_policies=tool_policies)
    hub = start(server, policy={"max_attempts": 2, "backoff_mult": 5, "timeout_ms": 1})
    view, own = hub.tools(kinds=["tool", "prompt"]), Policy(timeout_ms=7000, max_attempts=2, backoff_mult=3)
    assert (
        view.get("s_echo").policy == view.get("s__prompt.review").policy == hub.registry.get_server("s").policy == own
    )
    assert view.get("s_add").policy == Policy(timeout_ms=7000, max_attempts=1, backoff_mult=3)
    assert "the server has no tool 'ehco'; did you mean 'echo'?" in caplog.text and "'add'" not in caplog.text


@pytest.mark.parametrize(
    ("status", "tool", "policy", "attempts"),
    [
        (500, "reads", {}, 4),
        (500, "sets", {"max_attempts": 2}, 2),
        (500, "writes", {}, 1),
        (500, "writes", {"replay": True}, 4),
        (500, "reads", {"max_attempts": 1}, 1),
        (500, "reads", {"retry_on": []}, 1),
        (500, "reads", {"retry_on": ["transient", "timeout"]}, 1),
        (429, "writes", {}, 4),
        (429, "writes", {"retry_on": ["5xx"]}, 1),
        (400, "reads", {"retry_on": ["permanent", "transient"]}, 1),
        (403, "reads", {}, 1),
    ],
)
def test_how_often_a_call_is_sent(serve, start, status, tool, policy, attempts):
    gate = Failing(status)
    hub = start(serve(oauth=gate, tools=TOOLS), policy={**QUICK, **policy})
    with pytest.raises(mcpref.TransportError, match=str(status)):
        hub.call(f"s_{tool}")
    assert gate.calls == attempts


@both_eras
@pytest.mark.parametrize("fault", ["no-answer", "hang-up"])
def test_a_call_that_may_have_run_is_repeated_only_if_harmless(serve, start, revision, fault):
    writes, reads = (serve(revision=revision, faults=[fault], tools=TOOLS) for _ in range(2))
    limits = {"tool_policies": {name: {"timeout_ms": 700} for name in ("reads", "writes")}}
    hub = start(config("w", writes, **limits), config("r", reads, **limits), policy=QUICK)
    with pytest.raises((mcpref.Timeout, mcpref.TransportError), match="may have run") as caught:
        hub.call("w_writes")
    assert (caught.value.maybe_sent, len(requests(writes))) == (True, 1)
    assert hub.call("r_reads").text == "{}" and len(requests(reads)) >= 2


@both_eras
def test_a_call_that_never_left_waits_for_the_server(serve, start, revision):
    mock = serve(revision=revision)
    hub = start(config("s", mock, keep_alive=0.1), policy={"max_attempts": 30, "backoff_mult": 1})
    down = threading.Event()
    hub.events.subscribe(lambda event: down.set(), kinds=["mcp.state"])
    mock.stop()
    assert down.wait(30)
    restart = threading.Timer(0.4, mock.start)
    restart.start()
    assert hub.call("s_count").text == "1"
    restart.join()


def test_an_error_from_a_progress_callback_never_gets_the_call_sent_again(serve, start):
    def deploy(call):
        call.progress(1, 2, None)
        return "deployed"

    def gate(request):
        if (request.message or {}).get("params", {}).get("name") == "reads":
            return Response.text(429, "busy")

    mock = serve(oauth=gate, tools=[Tool("deploy", deploy), *TOOLS])
    hub = start(mock, policy=QUICK)
    with pytest.raises(mcpref.TransportError, match="tools/call reads: .*429"):
        hub.call("s_deploy", on_progress=lambda progress: hub.call("s_reads"))
    assert [each["name"] for each in requests(mock)].count("deploy") == 1


def test_maybe_sent_speaks_of_every_attempt(serve, start):
    gate = Failing(500)

    def then_busy(request):
        response = gate(request)
        gate.status = 429 if response else gate.status
        return response

    hub = start(serve(oauth=then_busy, tools=TOOLS), policy={**QUICK, "replay": True})
    for first_may_have_run in (True, False):
        with pytest.raises(mcpref.TransportError, match="429") as caught:
            hub.call("s_writes")
        assert caught.value.maybe_sent is first_may_have_run


def test_retry_after_is_honoured_or_ends_the_attempts(serve, start):
    hub = start(config("a", serve(faults=["http-429"])), config("b", serve(faults=["http-429-for-an-hour"])))
    began = time.monotonic()
    assert hub.call("a_count").text == "1" and time.monotonic() - began >= 1
    with pytest.raises(mcpref.TransportError) as caught:
        hub.call("b_count")
    assert caught.value.retry_after == 3600


def test_errors_of_the_tool_are_never_retried(serve, start):
    mock = serve()
    with pytest.raises(mcpref.ToolError):
        start(mock, policy={"replay": True}).call("s_fail", {"message": "timeout: HTTP 503"})
    assert len(requests(mock)) == 1


def test_closing_ends_a_backoff(serve, start):
    gate = Failing(429)
    hub = start(serve(oauth=gate, tools=TOOLS), policy={"backoff_base_ms": 10**6, "backoff_max_ms": 10**6})
    closer = threading.Thread(target=lambda: gate.called.wait(30) and hub.close())
    closer.start()
    with pytest.raises(mcpref.NotConnected):
        hub.call("s_reads")
    closer.join()


@pytest.mark.parametrize("validate", ["both", "in", "out", "none"])
def test_validate(serve, start, validate):
    schema = {"type": "object", "required": ["a"]}
    tool = Tool("t", lambda call: {"content": [], "structuredContent": {}}, outputSchema=schema)
    mock = serve(tools=[tool, Tool("u", inputSchema=schema)])
    hub, refused = start(mock, policy={"validate": validate}), set()
    for name in ("s_u", "s_t"):
        try:
            hub.call(name, raise_on_error=False)
        except (mcpref.InvalidArguments, mcpref.ProtocolError) as error:
            refused.add("in" if isinstance(error, mcpref.InvalidArguments) else "out")
    assert refused == {"both": {"in", "out"}, "none": set()}.get(validate, {validate})


def test_progress_and_a_timeout_for_one_call(serve, start):
    hub, seen = start(serve()), []
    hub.call("s_work", {"steps": 2, "seconds": 0}, on_progress=seen.append)
    assert [each.total for each in seen] == [2, 2]
    with pytest.raises(mcpref.Timeout, match="0.2 s"):
        hub.call("s_wait", timeout=0.2)


def test_backoff_grows_with_jitter_up_to_its_cap():
    policy, error = Policy(max_attempts=10**6, backoff_mult=2.5, backoff_max_ms=1000), mcpref.TransportError("")
    for attempt, full in [(1, 0.1), (2, 0.25), (3, 0.625), (4, 1), (5000, 1)]:
        pauses = {pause_before_retry(policy, attempt, error, harmless=False) for _ in range(20)}
        assert len(pauses) > 1 and all(full / 2 <= pause <= full for pause in pauses)


def test_a_json_rpc_error_is_classified_by_its_status():
    found = [classify(mcpref.RemoteError("timeout", status=status)) for status in (None, 400, 429, 503)]
    assert found == ["permanent", "permanent", "transient", "5xx"]
