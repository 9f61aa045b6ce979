"""Floods: each is refused quickly, names its limit, and fits in a process whose memory is capped."""

import json
import re
import subprocess
import sys
import threading

import pytest

import mcpref
from conformance.harness import PATIENCE, assert_ended, calls, connected, echo, serving, under, warnings

CAP = 400 * 2**20  # the floods are of 512 MiB and 4 GiB, and the default limit on a message is 64 MiB

CAPPED_CLIENT = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
import mcpref
with mcpref.connect(json.loads(sys.argv[1]), timeout=60, validate="none") as client:
    for text in ("first", "second"):
        try:
            print(client.call_tool("echo", {{"text": text}}).text)
        except mcpref.Error as error:
            assert error.maybe_sent
            print(type(error).__name__, repr(error.cause[:300]))
"""
FIRST_CALL = {
    "endless-line": "ProtocolError.*Limits.message_size",
    "endless-body": "ProtocolError.*Limits.message_size",
    "endless-event": "ProtocolError.*Limits.message_size",
    "gzip-bomb": "ProtocolError.*Limits.message_size",
    "endless-error-page": "TransportError.*500.*xxx",
    "endless-stderr": "first",
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
@under(*FIRST_CALL)
def test_under_a_memory_cap(fault, way):
    with serving(way, fault) as mock:
        command = [sys.executable, "-c", CAPPED_CLIENT, json.dumps(mock.target)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=100)
        assert_ended(mock.pids)
    assert done.returncode == 0 and "MemoryError" not in done.stderr, done.stderr
    assert re.fullmatch(f"{FIRST_CALL[fault]}.*\nsecond\n", done.stdout), done.stdout


@under("large-result")
def test_the_size_limit_can_be_lowered(fault, way):
    with connected(way, fault, limits=mcpref.Limits(message_size=100_000)) as (client, _):
        with pytest.raises(mcpref.ProtocolError, match="message_size") as failure:
            echo(client)
        assert failure.value.maybe_sent
        assert client.ping() > 0


@under("deep-nesting")
def test_nesting(fault, way):
    with connected(way, fault) as (client, _):
        with pytest.raises(mcpref.ProtocolError, match="Limits.nesting") as failure:
            echo(client)
        assert failure.value.maybe_sent
        assert echo(client) == "hi"


@under("endless-pages")
def test_pages(fault, way):
    with connected(way, fault, limits=mcpref.Limits(pages=7)) as (client, mock):
        with pytest.raises(mcpref.ProtocolError, match="Limits.pages") as failure:
            client.list_resources()
        assert failure.value.maybe_sent
        assert [message.get("method") for message in mock.received].count("resources/list") == 7


@under("endless-input")
def test_input_rounds(fault, way):
    with connected(way, fault, limits=mcpref.Limits(input_rounds=3)) as (client, mock):
        with pytest.raises(mcpref.ProtocolError, match="Limits.input_rounds") as failure:
            echo(client)
        assert failure.value.maybe_sent
        assert len(calls(mock)) == 4


FLOOD = 100  # seconds for the whole flood to pass, which is slow under Wine


@under("notification-flood", over="stdio")
def test_queued_events(fault, way, caplog):
    release, seen = threading.Event(), []

    def stuck(event):
        release.wait(FLOOD)
        seen.append(event.kind)

    with serving(way, fault, record=False) as mock:
        limits = mcpref.Limits(queued_events=50)
        with mcpref.connect(mock.target, on_event=stuck, limits=limits) as client:
            assert echo(client, timeout=FLOOD) == "hi"
            release.set()
    assert 0 < seen.count("mcp.log") <= 50
    assert ["Limits.queued_events" in warning for warning in warnings(caplog)] == [True]


@under("notification-flood", over="stdio")
def test_queued_bytes(fault, way, caplog):
    release, sizes = threading.Event(), []

    def stuck(event):
        release.wait(FLOOD)
        if event.kind == "mcp.log":
            sizes.append(len(json.dumps(event.raw)))

    with serving(way, fault, record=False) as mock:
        limits = mcpref.Limits(queued_bytes=5000)
        with mcpref.connect(mock.target, on_event=stuck, limits=limits) as client:
            assert echo(client, timeout=FLOOD) == "hi"
            release.set()
    assert 0 < sum(sizes) <= 5000 + max(sizes)
    assert ["Limits.queued_bytes" in warning for warning in warnings(caplog)] == [True]


@under("request-flood")
def test_requests_from_the_server_do_not_get_a_thread_each(fault, way):
    release = threading.Event()

    def stuck(params):
        release.wait(PATIENCE)
        return {"role": "assistant", "model": "none", "content": {"type": "text", "text": ""}}

    with connected(way, fault, on_sample=stuck) as (client, mock):
        assert echo(client) == "hi"
        assert threading.active_count() < 100
        release.set()
        assert mock.wait_for(None, count=1000), "each is answered or refused"
