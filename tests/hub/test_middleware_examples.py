"""examples/middleware.py, in a hub over real sockets."""

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import mcpref
from examples import tool_loop
from examples.middleware import Metrics, approval, tracing
from mcpref.mock import Tool
from tests.hub.support import both_eras, requests

ACME, BETA = mcpref.Identity("acme", "u", "s"), mcpref.Identity("beta", "u", "s")


@pytest.mark.parametrize(
    "hints, is_asked",
    [
        ({}, True),
        ({"readOnlyHint": False}, True),
        ({"destructiveHint": True}, True),
        ({"readOnlyHint": "true", "destructiveHint": 0}, True),
        ({"destructiveHint": False}, False),
        ({"readOnlyHint": True}, False),
        ({"readOnlyHint": True, "destructiveHint": True}, False),
    ],
)
def test_approval_follows_the_defaults_of_the_specification(serve, start, hints, is_asked):
    asked = []

    def ask(call):
        asked.append(call.arguments)
        return True

    hub = start(serve(tools=[Tool("t", annotations=hints)]), middleware=[approval(ask)])
    assert hub.call("s_t", {"a": 1}).text == '{"a": 1}'
    assert asked == ([{"a": 1}] if is_asked else [])


@pytest.mark.parametrize("answer", [False, None, "no"])
def test_a_refusal_goes_back_to_the_model_and_nothing_runs(serve, start, answer):
    mock = serve()
    hub = start(mock, middleware=[approval(lambda call: answer)])
    message = tool_loop.run(hub.tools(), {"id": "call_1", "function": {"name": "s_reset", "arguments": "{}"}})
    assert message["content"] == "The user did not approve this call of s_reset, so it was not run."
    assert not requests(mock)
    assert hub.read_resource("s", "mock://readme").text  # Only a tool can destroy anything.


def test_metrics_by_tool_and_tenant(serve, start):
    metrics = Metrics()
    hub = start(serve(), middleware=[metrics])
    for future in [hub.submit("s_echo", {"text": "hi"}, identity=who) for who in (ACME, ACME, BETA, None)]:
        future.result()
    hub.call("s_fail", identity=ACME, raise_on_error=False)
    with pytest.raises(mcpref.ToolError):
        hub.call("s_fail", identity=ACME)
    assert metrics.calls == {("s_echo", "acme"): 2, ("s_echo", "beta"): 1, ("s_echo", None): 1, ("s_fail", "acme"): 2}
    assert +metrics.failures == {("s_fail", "acme"): 2}
    assert metrics.seconds.keys() == metrics.calls.keys()


@pytest.fixture
def spans():
    return InMemorySpanExporter()


@pytest.fixture
def tracer(spans):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    yield provider.get_tracer("test")
    provider.shutdown()


def traceparent(span):
    return f"00-{span.context.trace_id:032x}-{span.context.span_id:016x}-{span.context.trace_flags:02x}"


@both_eras
@pytest.mark.parametrize("submits", [False, True], ids=["call", "submit"])
def test_the_server_continues_the_callers_trace(serve, start, tracer, spans, revision, submits):
    mock = serve(revision=revision)
    hub = start(mock, middleware=[tracing(tracer)])
    state = trace.TraceState([("vendor", "x")])
    caller = trace.SpanContext(7, 9, is_remote=True, trace_flags=trace.TraceFlags(1), trace_state=state)
    with trace.use_span(trace.NonRecordingSpan(caller)):
        outcome = (hub.submit if submits else hub.call)("s_count", meta={"own": 1})
    assert not (outcome.result() if submits else outcome).is_error

    [span], [params] = spans.get_finished_spans(), requests(mock)
    assert (span.name, span.parent, span.context.trace_id) == ("s_count", caller, 7)
    assert params["_meta"].items() >= {"traceparent": traceparent(span), "tracestate": "vendor=x", "own": 1}.items()


def test_one_span_covers_all_attempts(serve, start, tracer, spans):
    mock = serve(faults=["http-502"])  # It fails the first call alone.
    hub = start(mock, middleware=[tracing(tracer)])
    assert hub.call("s_add", {"a": 2, "b": 3}).structured == {"sum": 5}
    [span] = spans.get_finished_spans()
    attempts = [each.message for each in mock.requests if each.headers.get("mcp-method") == "tools/call"]
    assert [each["params"]["_meta"]["traceparent"] for each in attempts] == [traceparent(span)] * 2
    assert span.status.is_ok


def test_a_failure_marks_its_span_whether_returned_or_raised(serve, start, tracer, spans):
    hub = start(serve(), middleware=[tracing(tracer)])
    hub.call("s_fail", raise_on_error=False)
    with pytest.raises(mcpref.ToolError):
        hub.call("s_fail")
    assert [span.status.is_ok for span in spans.get_finished_spans()] == [False, False]
