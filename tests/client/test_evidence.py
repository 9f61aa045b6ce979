"""A trace shows what was on the wire, for the client and for the checker."""

import json
import random
import signal
import socket
import sys
import threading
from contextlib import suppress

import pytest
from requests.auth import HTTPDigestAuth

import mcpref
from mcpref.check import run
from mcpref.masking import Secrets
from mcpref.mock.web import Response
from mcpref.recording.observer import HttpObserver
from mcpref.trace import Tracer
from mcpref.wire.evidence import record_received
from tests.client.conftest import LEGACY, MODERN

HTTP = "streamable_http"
SMALL = mcpref.Limits(message_size=1 << 20)


def trace_of(target, text="é", timeout=20, **options):
    """The records of one call, from connecting to closing, whether or not it succeeds."""
    records = []
    with suppress(mcpref.Error), mcpref.connect(target, trace=records.append, reconnect=False, **options) as client:
        client.list_tools()
        client.call_tool("echo", {"text": text}, timeout=timeout)
    return records


def having(records, **fields):
    return [record for record in records if fields.items() <= record.items()]


def request_for(method, records):
    sent = having(records, kind="message", direction="send")
    return next(record for record in sent if record["message"].get("method") == method)


def of_the_call(records):
    """The records of the tool call's exchange, or on stdio all that follow the call. Notes are left out."""
    call = request_for("tools/call", records)
    later = records[records.index(call) :]
    return [each for each in later if each.get("exchange") == call.get("exchange") and each["kind"] != "note"]


def assert_labelled(records):
    wire = [record for record in records if record["kind"] != "note"]
    assert all("connection" in record for record in wire)
    for label in {record["exchange"] for record in wire if "exchange" in record}:
        exchange = having(wire, exchange=label)
        assert len({record["connection"] for record in exchange}) == 1
        assert len(having(exchange, kind="http", direction="send")) == 1
    if having(wire, kind="http"):
        assert all("exchange" in record for record in wire if record["kind"] != "end")


def test_each_record_names_its_connection_and_exchange(mock):
    records = trace_of(mock.target)
    assert_labelled(records)
    call = request_for("tools/call", records)
    (left,) = [
        end for end in having(records, kind="end", by="client", connection=call["connection"]) if "exchange" not in end
    ]
    assert records.index(left) > records.index(call)


@pytest.mark.parametrize(("transport", "connections"), [("stdio", 1), (HTTP, 2)])
def test_a_probe_shares_a_process_with_the_handshake_but_not_a_session(serve, transport, connections):
    records = trace_of(serve(transport=transport, revision=LEGACY).target)
    assert records[0]["message"]["method"] == "server/discover"
    assert len({records[0]["connection"], request_for("initialize", records)["connection"]}) == connections


def test_a_restarted_server_is_another_connection(serve):
    records = []
    with mcpref.connect(serve(faults=["exit-mid-call"]).target, trace=records.append) as client:
        with pytest.raises(mcpref.TransportError):
            client.call_tool("echo", {"text": "hi"})
        client.ping()
    crash, exit_ = having(records, kind="end", by="server")
    assert (crash["code"], exit_["code"]) == (3, 0) and crash["connection"] != exit_["connection"]
    assert not having(records, kind="end", by="client", connection=crash["connection"])
    assert not [note for note in having(records, kind="note") if "is lost" in note["text"]]


def test_a_connection_that_is_lost_without_an_exit_says_why(serve):
    records = []
    with mcpref.connect(serve(faults=["endless-line"]).target, trace=records.append, limits=SMALL) as client:
        with pytest.raises(mcpref.ProtocolError):
            client.call_tool("echo", {"text": "hi"})
        client.ping()
    assert any("is lost" in note["text"] and "too large" in note["text"] for note in having(records, kind="note"))


@pytest.mark.parametrize(
    ("transport", "fault", "problem", "is_made_out"),
    [
        ("stdio", "stdout-logs", "not JSON-RPC", True),
        ("stdio", "unterminated-noise", "not JSON", True),
        ("stdio", "nan-and-infinity", "not JSON", True),
        ("stdio", "cut-off-reply", "not JSON", False),
        ("stdio", "endless-line", "too long", False),
        (HTTP, "code-page", "not UTF-8", True),
        (HTTP, "events-as-json", "not JSON", True),
        (HTTP, "invalid-json", "not JSON", False),
        (HTTP, "endless-body", "too long", False),
        (HTTP, "endless-event", "too long", False),
        (HTTP, "deep-nesting", "too long", False),
    ],
)
def test_what_is_no_message_is_kept(serve, transport, fault, problem, is_made_out):
    mock = serve(transport=transport, faults=[fault])
    records = of_the_call(trace_of(mock.target, limits=SMALL))
    (unparsed, *_) = having(records, kind="unparsed", direction="receive", problem=problem)
    assert 0 < len(unparsed["data"]) <= 4096 and unparsed["text"]
    assert bool(having(records[records.index(unparsed) :], kind="message")) == is_made_out


def test_the_members_of_a_batch_are_marked(serve):
    records = of_the_call(trace_of(serve(faults=["batched-replies"]).target))
    assert [record.get("batch") for record in having(records, kind="message")] == [None, True, True]


@pytest.mark.parametrize(("fault", "status", "id_"), [("error-without-id", 200, None), ("error-with-404", 404, 4)])
def test_an_error_keeps_its_id_and_status(serve, fault, status, id_):
    _, _, head, reply = of_the_call(trace_of(serve(transport=HTTP, faults=[fault]).target))
    assert (head["status"], reply["message"]["id"]) == (status, id_)


def test_an_error_page_is_a_body(serve):
    _, _, head, body = of_the_call(trace_of(serve(transport=HTTP, faults=["http-502"]).target))
    assert (head["status"], body["kind"]) == (502, "body") and body["data"].startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("fault", "by", "complete"),
    [
        ("stream-without-reply", "server", True),
        ("sse-unfinished-event", "server", False),
        ("cut-off-stream", "server", False),
        ("cut-off-reply", "server", False),
        ("hang-up", "server", False),
        ("endless-error-page", "client", False),
    ],
)
def test_the_end_of_a_response(serve, fault, by, complete):
    records, ended = [], threading.Event()

    def trace(record):
        records.append(record)
        if record["kind"] == "end" and having(of_the_call(records), kind="end"):
            ended.set()

    with mcpref.connect(serve(transport=HTTP, faults=[fault]).target, trace=trace) as client:
        with suppress(mcpref.TransportError):
            client.call_tool("echo", {"text": "hi"})
        assert ended.wait(20)
    records = of_the_call(records)
    assert having(records, kind="end") == records[-1:] == having(records, by=by, complete=complete)
    assert not having(records, kind="unparsed")


def test_a_stream_that_is_cut_off_is_said_to_have_ended_early(serve):
    mock = serve(transport=HTTP, faults=["cut-off-stream"])
    with mcpref.connect(mock.target) as client, pytest.raises(mcpref.TransportError, match="ended early") as caught:
        client.call_tool("echo", {"text": "hi"})
    assert caught.value.maybe_sent and "int()" not in str(caught.value)


def test_cancelling_is_a_hang_up(serve):
    records = trace_of(serve(transport=HTTP, revision=MODERN, faults=["no-answer"]).target, timeout=0.5)
    end = of_the_call(records)[-1]
    assert (end["by"], end["complete"]) == ("client", False) and "cancels request 4" in end["text"]


def test_a_resumed_stream_is_a_new_exchange(serve):
    mock = serve(transport=HTTP, revision=LEGACY, faults=["sse-breaks-resumably"])
    records = trace_of(mock.target)
    assert_labelled(records)
    (resumed,) = [
        each for each in having(records, method="GET", direction="send") if "Last-Event-ID" in each["headers"]
    ]
    assert having(of_the_call(records), kind="sse", id=resumed["headers"]["Last-Event-ID"])
    assert "result" in having(records, kind="message", exchange=resumed["exchange"])[-1]["message"]


def test_a_command_that_cannot_start(tmp_path):
    (end,) = having(trace_of([str(tmp_path / "missing")]), kind="end")
    assert (end["by"], end["started"]) == ("server", False) and "was not found" in end["text"]


def test_a_refused_connection():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        records = trace_of(f"http://127.0.0.1:{not_listening.getsockname()[1]}/mcp")
    _, _, end = having(records, exchange=records[0]["exchange"])
    assert (end["by"], end["complete"]) == ("server", False) and "cannot reach" in end["text"]


def test_a_request_that_an_auth_hook_sends_again(serve):
    def digest(request):
        challenge = {"WWW-Authenticate": 'Digest realm="r", nonce="n"'}
        return None if "authorization" in request.headers else Response.text(401, "no", challenge)

    records = trace_of(serve(transport=HTTP, oauth=digest).target, auth=HTTPDigestAuth("me", "hunter2"))
    first = having(records, kind="http", exchange=records[0]["exchange"])
    assert [each.get("status") for each in first] == [None, 401, None, 200]
    assert first[2]["headers"]["Authorization"] == "***"


def test_masking_leaves_what_a_judge_and_a_replay_need(serve):
    name, mock, records = "get_s3_bucket_policy_status_v2", serve(transport=HTTP), []
    kept = {"maxTokens": 5, "nextCursor": "a1" * 20, "requestState": "b2" * 20, "password": {"type": "string"}}
    with mcpref.connect(mock.target, trace=records.append) as client, suppress(mcpref.RemoteError):
        client.request("tools/call", {"name": name, "arguments": kept}, meta={"progressToken": "c3" * 20})
    call, head, *_ = of_the_call(records)
    assert call["message"] == json.loads(next(each.body for each in mock.requests if name.encode() in each.body))
    shown = [head["headers"][header] for header in ("Mcp-Method", "Mcp-Name", "MCP-Protocol-Version")]
    assert shown == ["tools/call", name, MODERN]


def test_broken_json_is_masked_like_sound_json():
    records = []
    tracer = Tracer("s", records.append, Secrets(["hunter2-hunter2"]))
    record_received(tracer, b'{"jsonrpc":"2.0","id":1,"result":{"password":"swordfish","n":NaN}}', 100)
    record_received(tracer, b"x" * 4090 + b" hunter2-hunter2", 100)
    record_received(tracer, b'{"api_key": "swordfish', 100)
    assert len(having(records, kind="unparsed")) == 3
    assert "swordfish" not in str(records) and "hunte" not in str(records)


def test_a_warning_about_broken_json_is_masked_too(caplog):
    records = trace_of([sys.executable, "-c", "print('{\"pass' + 'word\": \"sword' + 'fish\", oops')"])
    assert "oops" in caplog.text and "oops" in str(having(records, kind="note"))
    assert "swordfish" not in caplog.text + str(records)


def test_no_damage_to_a_message_goes_unrecorded():
    rng, sound = random.Random(1), b'[{"jsonrpc":"2.0","id":1,"result":{"a":[1.5,"\\u00e9"]}}]'
    for _ in range(2000):
        data, records = bytearray(sound), []
        start = rng.randrange(len(data))
        data[start : start + rng.randrange(4)] = rng.randbytes(rng.randrange(3))
        record_received(Tracer("s", records.append), bytes(data), 100)
        assert all(isinstance(each["message"], dict) for each in having(records, kind="message"))
        assert having(records, kind="unparsed") or [each["message"] for each in records] == json.loads(data)


@pytest.mark.parametrize(
    "event",
    [
        b"id: 7\nretry: 5\ndata:",
        b"event: other\ndata: hi",
        b'event: other\ndata: {"jsonrpc": "2.0", "method": "m"}',
        b'data: {"jsonrpc": "2.0", "method": "\xff"}',
        b'data: {"jsonrpc": "2.0", "method": "a\tb"}',
        b"data: \xff",
        b"data: " + b"[" * 5000,
    ],
    ids=range(7),
)
def test_the_client_and_a_tap_record_an_event_alike(serve, event):
    def outline(records):
        names = ("kind", "event", "id", "retry", "data", "problem", "message")
        return [[each.get(name) for name in names] for each in records if each["kind"] != "http"]

    def stream_for_calls(request):
        return Response(200, headers, stream) if b"tools/call" in request.body else None

    headers, stream, tapped = {"Content-Type": "text/event-stream"}, event + b"\n\n", []
    call, *traced, _ = of_the_call(trace_of(serve(transport=HTTP, oauth=stream_for_calls).target))
    observer = HttpObserver(Tracer("s", tapped.append))
    exchange = observer.request("POST", "http://server.test/", {}, json.dumps(call["message"]).encode())
    exchange.response(200, headers)
    exchange.data(stream)
    assert outline(tapped) == outline([call, *traced]) and having(tapped, kind="sse")


def test_closing_in_a_signal_handler_does_not_wait_for_the_trace_that_it_interrupted(serve):
    lock, stuck = threading.Lock(), []

    def trace(record):
        if threading.current_thread() is threading.main_thread():
            if not lock.acquire(blocking=False):
                stuck.append(record)
                return
            if record.get("message", {}).get("method") == "prompts/list":
                signal.raise_signal(signal.SIGTERM)
            lock.release()

    client = mcpref.connect(serve().target, trace=trace)
    before = signal.signal(signal.SIGTERM, lambda *_: client.close())
    try:
        with pytest.raises(mcpref.NotConnected):
            client.list_prompts()
    finally:
        signal.signal(signal.SIGTERM, before)
    assert not stuck


def test_the_checker_labels_its_records_and_keeps_what_it_sends_wrong(mock):
    records = []
    run(mock.target, only=["jsonrpc"], trace=records.append)
    assert_labelled(records)
    assert having(records, kind="unparsed", direction="send", problem="not JSON")
    assert not having(records, kind="unparsed", direction="receive")
    ends = [end["connection"] for end in having(records, kind="end", by="client") if "exchange" not in end]
    assert sorted(ends) == sorted({each["connection"] for each in having(records, kind="message")} | set(ends))


def test_the_checker_keeps_a_banner_and_a_failed_start(serve, tmp_path):
    records = []
    run(serve(faults=["banner"]).target, only="ping", trace=records.append)
    assert having(records, kind="unparsed", data="[ok] listening on stdio")
    with suppress(mcpref.Error):
        run([str(tmp_path / "missing")], trace=records.append)
    assert having(records, kind="end", started=False)
