"""Faults that leave a call without an answer: the right error, on time, naming the cause, for that call alone."""

import threading
import time

import pytest

import mcpref
from conformance.harness import PATIENCE, calls, connected, echo, serving, under
from tests.platforms import WINDOWS

CRASH = r"(?s)code 3.*the warp core is missing"
CUT_OFF = {
    "exit-mid-call": CRASH,
    "exit-leaving-grandchild": CRASH,
    "killed-mid-call": "code 15" if WINDOWS else "SIGKILL|signal 9",
    "closes-stdout": "closed its (stdout|output)",
    "cut-off-reply": "cut off|broke off",
    "http-303": "303",
    "cut-off-stream": "ended early",
    "stream-without-reply": "",
    "hang-up": "closed connection|reset",
}
ANSWERED_BADLY = {
    "http-500": (mcpref.TransportError, "500.*The database is on fire"),
    "http-502": (mcpref.TransportError, "502.*No healthy upstream"),
    "empty-reply": (mcpref.Error, "empty|no (reply|body)|without"),
    "corrupt-gzip": (mcpref.Error, "gzip|compress"),
    "invalid-json": (mcpref.ProtocolError, "invalid JSON"),
    "result-not-an-object": (mcpref.ProtocolError, "no result object.*42"),
    "neither-result-nor-error": (mcpref.ProtocolError, "result"),
    "unknown-result-type": (mcpref.ProtocolError, "deferred"),
    "error-without-id": (mcpref.RemoteError, "The disk is full"),
    "error-as-text": (mcpref.RemoteError, "The disk is full"),
    "error-like-header-mismatch": (mcpref.RemoteError, "The card was charged"),
    "error-with-404": (mcpref.RemoteError, "no such order"),
    "error-about-another-session": (mcpref.RemoteError, "in the browser"),
    "internal-error": (mcpref.RemoteError, "The disk is full.*-32603"),
    "bare-result": (mcpref.ProtocolError, "no 'content', but 'sum'"),
    "empty-result": (mcpref.ProtocolError, "empty"),
    "task-handle": (mcpref.ProtocolError, "with a task"),
}


def failure_of(client, kind, words):
    """The error of a call that must fail long before its deadline."""
    start = time.monotonic()
    with pytest.raises(kind, match=words) as failure:
        echo(client, timeout=100)
    assert time.monotonic() - start < PATIENCE
    assert str(failure.value).startswith("mcp[") and "\x1b" not in str(failure.value)
    return failure.value


@under(*CUT_OFF)
def test_a_cut_off_call_may_have_run_and_is_not_repeated(fault, way):
    with connected(way, fault) as (client, mock):
        error = failure_of(client, mcpref.TransportError, CUT_OFF[fault] or None)
        assert error.maybe_sent and "may have run" in str(error)
        assert echo(client, "next") == "next"
    assert [call["params"]["arguments"]["text"] for call in calls(mock)] == ["hi", "next"]


@under("cut-off-reply")
def test_a_cut_off_read_only_call_is_repeated(fault, way):
    with connected(way, fault) as (client, mock):
        assert client.call_tool("add", {"a": 1, "b": 2}).structured == {"sum": 3}
    assert len(calls(mock)) == 2


@under("hang-up")
def test_a_cut_off_call_does_not_disturb_its_neighbour(fault, way):
    with connected(way) as (client, mock):
        results = []
        neighbour = threading.Thread(target=lambda: results.append(client.call_tool("wait", {"seconds": 0.5}).text))
        neighbour.start()
        mock.wait_for("tools/call")
        mock.set_faults([fault])
        with pytest.raises(mcpref.TransportError) as failure:
            echo(client)
        neighbour.join()
    assert failure.value.maybe_sent
    assert results == ["Finished waiting."]


@under(*ANSWERED_BADLY)
def test_a_bad_answer_fails_only_its_call(fault, way):
    with connected(way, fault) as (client, mock):
        error = failure_of(client, *ANSWERED_BADLY[fault])
        assert error.maybe_sent
        assert not fault.startswith("http-") or error.status == int(fault[-3:])
        assert echo(client, "next") == "next"
    assert len(mock.pids) <= 1
    assert [call["params"]["arguments"]["text"] for call in calls(mock)].count("hi") <= 1


@under("stray-error")
def test_an_error_without_an_id_is_named_in_the_timeout(fault, way):
    with connected(way, fault) as (client, _):
        client.list_tools()
        with pytest.raises(mcpref.Timeout, match="too large") as failure:
            echo(client, timeout=2, validate="none")
        assert failure.value.maybe_sent


@under("notifications-hang", over="streamable_http")
def test_a_cancellation_that_is_never_taken_is_hung_up_on(fault, way):
    posts = []

    def give_up(progress):
        posts.extend(request for request in mock.requests if request.method == "POST")
        raise InterruptedError

    with connected(way, fault) as (client, mock):
        with pytest.raises(InterruptedError):
            client.call_tool("wait", on_progress=give_up)
        assert mock.wait_for("POST", kind="http", count=len(posts) + 1).gone.wait(PATIENCE)


@under("no-answer", "late-answer", "endless-progress", "endless-keep-alives", "trickling-body", both_eras=True)
def test_no_answer_is_a_timeout_and_the_call_is_cancelled(fault, way):
    with connected(way, fault) as (client, mock):
        client.list_tools()
        start = time.monotonic()
        with pytest.raises(mcpref.Timeout, match="0.3 s") as failure:
            echo(client, timeout=0.3, on_progress=lambda progress: None, validate="none")
        assert 0.29 <= time.monotonic() - start < 10
        assert failure.value.maybe_sent and isinstance(failure.value, TimeoutError)
        if fault in ("endless-keep-alives", "trickling-body"):
            (request,) = [request for request in mock.requests if request.rpc_method == "tools/call"]
            assert request.gone.wait(PATIENCE), "the response was left open"
        else:
            assert mock.wait_for("tools/call", kind="cancelled")
        assert echo(client, "next") == "next"


@under("stops-reading")
def test_a_child_that_stopped_reading_blocks_neither_a_call_nor_closing(fault, way):
    with connected(way, fault) as (client, _):
        client.list_tools()
        start = time.monotonic()
        for text in ("x" * 2_000_000, "behind it"):
            with pytest.raises(mcpref.Timeout) as failure:
                echo(client, text, timeout=0.3)
            assert failure.value.maybe_sent == (text != "behind it")
    assert time.monotonic() - start < PATIENCE


@under("http-429-for-an-hour")
def test_a_wait_past_the_deadline_is_not_begun(fault, way):
    with connected(way, fault) as (client, _):
        error = failure_of(client, mcpref.TransportError, "429.*The quota is spent")
        assert (error.status, error.retry_after, error.maybe_sent) == (429, 3600, False)


@under("sessions-always-expire")
def test_new_sessions_are_not_tried_for_ever(fault, way):
    with connected(way, fault) as (client, _):
        assert not failure_of(client, mcpref.TransportError, "session").maybe_sent


@under("wrong-structured-content")
def test_a_result_that_breaks_its_schema(fault, way):
    with connected(way, fault) as (client, _):
        with pytest.raises(mcpref.ProtocolError, match="outputSchema.*sum") as failure:
            client.call_tool("add", {"a": 1, "b": 2})
        assert failure.value.result.structured == {"sum": "many"}
        assert failure.value.maybe_sent
        assert client.call_tool("add", {"a": 1, "b": 2}, validate="in").structured == {"sum": "many"}


@under("remote-ref")
def test_a_remote_ref_is_not_fetched(fault, way):
    with connected(way, fault) as (client, mock):
        with pytest.raises(mcpref.SchemaError, match="ref") as failure:
            echo(client)
        assert not failure.value.maybe_sent and not calls(mock)
        assert client.call_tool("count").text == "1"
    assert {request.path for request in mock.requests} == {"/mcp"}


@under("needs-initialize")
def test_a_server_that_refuses_the_revision_it_offers_gets_advice_that_works(fault, way):
    with serving(way._replace(revision=None), fault) as mock:
        with mcpref.connect(mock.target) as client:
            assert failure_of(client, mcpref.RemoteError, 'pin.*protocol_version="2025-11-25"').maybe_sent
        with mcpref.connect(mock.target, protocol_version="2025-11-25") as client:
            assert echo(client) == "hi"
