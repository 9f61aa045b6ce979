"""Faults where the meaning is clear, so the client carries on."""

import json
import time

import pytest

import mcpref
from conformance.harness import AWKWARD, PATIENCE, TOOLS, Events, calls, connected, echo, serving, under, warnings

# A server that does this breaks no rule, or none worth a word.
QUIET = """
    blank-lines crlf bom byte-by-byte raw-unicode stderr-flood stderr-invalid-utf8
    sse-no-charset sse-cr sse-crlf sse-multiline-data sse-comments sse-empty-events sse-terse sse-foreign-events
    sse-left-open sse-unchunked gzip deflate absolute-endpoint odd-content-type chunked-json
    empty-cursor empty-first-page extra-fields batched-replies draft-07-schema
    redirect-307 redirect-308 connection-close post-only sessionless interim-responses sticky-balancer
""".split()
# These are of no consequence to the client, or break a rule on only some transports.
TOLERATED = """
    no-cache-hints progress-after-reply ecmascript-pattern explosive-pattern empty-schema-parts get-no-headers
    null-members php-json pretty-json accepted-200 accepted-204
""".split()
WARNED = """
    banner stdout-logs string-id duplicate-reply malformed-tool repeated-cursor cursor-cycle cursor-unread
    broken-output-schema run-together unterminated-noise sse-unfinished-event json-as-text null-optionals
    float-id no-jsonrpc-member raw-tabs nan-and-infinity stray-replies no-result-type unknown-notifications
    overlapping-pages get-400 get-404 get-web-page events-as-json content-as-text snake-case
""".split()


def ordinary_use(client):
    """Twice over, so that a warning could repeat and a damaged stream would show."""
    for _ in range(2):
        assert [tool.name for tool in client.list_tools()] == TOOLS
        assert echo(client, AWKWARD) == AWKWARD
    seen = []
    assert client.call_tool("work", {"seconds": 0}, on_progress=seen.append).text == "Finished 3 steps."
    assert [each.progress for each in seen] == [1, 2, 3]
    assert json.loads(client.call_tool("add", {"a": 1, "b": 2}).to_json()) == {"sum": 3}
    assert "readme" in client.read_resource("mock://readme").text
    assert client.ping() > 0


@under(*QUIET, *TOLERATED, *WARNED, "malformed-header-tool")
def test_ordinary_use_is_unharmed(fault, way, caplog):
    states = []
    with connected(way, fault, on_event=states.append) as (client, mock):
        ordinary_use(client)
        assert (client.transport, client.protocol_version) == way[:2]
        assert len(calls(mock)) == 4, "a call was sent twice"
    assert [event.data["state"] for event in states if event.kind == "mcp.state"] == ["online", "offline"]
    said = warnings(caplog)
    assert len(said) == len(set(said)), "a warning was repeated"
    unseen = fault == "duplicate-reply" and way.transport == "streamable_http"  # its exchange is over by then
    if fault not in TOLERATED and not unseen:
        assert bool(said) == (fault not in QUIET), said
    assert all("mcpref check" in warning for warning in said)


@under("code-page")
def test_text_that_is_not_utf_8_is_damaged_with_one_warning(fault, way, caplog):
    with connected(way, fault) as (client, _):
        assert [echo(client, "café") for _ in range(2)] == ["caf\ufffd"] * 2
    assert ["not UTF-8" in warning for warning in warnings(caplog)] == [True]


@under("snake-case")
def test_misspelled_members_still_validate_and_still_fail(fault, way):
    with connected(way, fault) as (client, _):
        with pytest.raises(mcpref.InvalidArguments, match="number"):
            client.call_tool("add", {"a": "1", "b": "2"})
        with pytest.raises(mcpref.ToolError) as failure:
            client.call_tool("fail")
        assert failure.value.maybe_sent


@under("large-result")
def test_eight_megabytes(fault, way):
    with connected(way, fault) as (client, _):
        assert echo(client) == "hi\n" + "x" * 8_000_000


@under("unknown-content")
def test_unknown_content_is_kept_with_one_warning(fault, way, caplog):
    with connected(way, fault) as (client, _):
        for _ in range(2):
            result = client.call_tool("echo", {"text": "hi"})
            assert (result.text, result.parts[0].raw["depth"]) == ("hi", 3)
    assert len(warnings(caplog)) == 1


@under("no-content")
def test_structured_content_alone(fault, way):
    with connected(way, fault) as (client, _):
        result = client.call_tool("add", {"a": 1, "b": 2})
        assert (result.content, result.structured) == ([], {"sum": 3})


@under("loose-base64")
def test_loose_base64(fault, way):
    with connected(way, fault) as (client, _):
        image, audio = client.call_tool("show").parts[:2]
        assert image.data == client.read_resource("mock://pixel").contents[0].data
        assert len(audio.data) == 48


@under("lone-surrogate")
def test_half_a_character_can_still_be_passed_on(fault, way):
    with connected(way, fault) as (client, _):
        assert json.loads(client.call_tool("echo", {"text": "hi"}).to_json().encode()).startswith("hi\ncut ")


@under("server-requests")
def test_a_ping_is_answered_and_an_unknown_request_is_refused(fault, way):
    with connected(way, fault) as (client, mock):
        assert echo(client) == "hi"
        mock.wait_for(None, count=2)
        replies = {message["id"]: message for message in mock.received if "method" not in message}
    assert replies[calls(mock)[0]["id"]]["result"] == {}
    assert replies["strange"]["error"]["code"] == -32601


@under("sse-polling", "sse-breaks-resumably")
def test_a_broken_stream_is_resumed_not_repeated(fault, way):
    with connected(way, fault) as (client, mock):
        client.list_tools()
        seen, start = [], time.monotonic()
        assert client.call_tool("work", {"seconds": 0}, on_progress=seen.append).text == "Finished 3 steps."
        assert fault != "sse-polling" or time.monotonic() - start >= 0.2, "retry was not respected"
    assert ([each.progress for each in seen], len(calls(mock))) == ([1, 2, 3], 1)
    assert any("last-event-id" in request.headers for request in mock.requests)


@under("get-stream-ends")
def test_the_get_stream_is_opened_again(fault, way):
    with connected(way, fault, on_event=(events := Events())) as (_, mock):
        mock.wait_for("GET", kind="http", count=2)
        mock.notify("notifications/prompts/list_changed")
        assert events.next("mcp.list_changed").data == {"list": "prompts"}


@under("get-503", "forgets-event-ids")
def test_a_get_that_is_refused_for_now_is_tried_again_in_the_same_session(fault, way):
    with connected(way, fault, on_event=(events := Events())) as (client, mock):
        client.subscribe("mock://counter")
        mock.wait_for("GET", kind="http", count=2 if fault == "get-503" else 3)
        client.call_tool("count")
        assert events.next("mcp.resource_updated")
    assert [message.get("method") for message in mock.received].count("initialize") == 1


@under("logs-what-it-receives")
def test_our_own_reply_in_a_log_is_not_taken_for_the_servers(fault, way):
    with connected(way, fault) as (client, _):
        assert echo(client) == "hi"


@under("idle-close")
def test_a_connection_that_the_server_closed_is_not_used(fault, way):
    with connected(way, fault) as (client, _):
        for expected in "123":
            assert client.call_tool("count").text == expected
            time.sleep(0.1)  # idleness is the point


@under("http-429", "http-429-date", "session-expires", "session-expires-400")
def test_a_refused_call_is_sent_again_and_runs_once(fault, way):
    with connected(way, fault) as (client, mock):
        start = time.monotonic()
        assert client.call_tool("count").text == "1"
        assert fault != "http-429" or time.monotonic() - start >= 1, "Retry-After was not respected"
    if fault.startswith("session"):
        assert mock.wait_for("initialize", count=2)


@under("lost-session-400", "lost-session-401", "lost-session-403")
def test_a_call_that_a_lost_session_refused_unread_is_sent_again_and_runs_once(fault, way):
    with connected(way, fault, on_event=(states := []).append, retry=False) as (client, mock):
        assert [client.call_tool("count").text for _ in range(2)] == ["1", "2"]
    assert mock.wait_for("initialize", count=2)
    assert "auth_pending" not in [event.data.get("state") for event in states]


@under("delete-hangs")
def test_closing_does_not_wait_on_the_server(fault, way):
    with serving(way, fault) as mock:
        client, start = mcpref.connect(mock.target, timeout=100), time.monotonic()
        client.close()
        assert time.monotonic() - start < PATIENCE
        assert mock.wait_for("DELETE", kind="http")
