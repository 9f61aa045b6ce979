"""Finding the era of servers that take the probe badly, and failing clearly when there is nothing to find."""

import time

import pytest

import mcpref
from conformance.harness import PATIENCE, Way, assert_ended, connected, echo, serving, under


@under(
    *"probe-method-not-found probe-invalid-params probe-poisons probe-exits probe-ignored probe-empty-result".split(),
    *"probe-locks-era probe-400-null-id probe-400-invented-id probe-404-text probe-empty-200 probe-200-error".split(),
    *"probe-202 probe-500 probe-hangs-up probe-crashes-once slow-probe".split(),
)
def test_the_era_is_found(fault, way):
    with connected(way, fault) as (client, mock):
        assert (client.transport, client.protocol_version) == way[:2]
        assert echo(client) == "hi"
    assert not any(request.headers.get("mcp-session-id") == "stillborn" for request in mock.requests)


@under("probe-ignored", over="stdio")
def test_a_silent_legacy_server_costs_at_most_three_seconds(fault, way):
    records = []
    with connected(way, fault, trace=records.append):
        sent = {record["message"].get("method"): record["time"] for record in records if "message" in record}
    assert sent["initialize"] - sent["server/discover"] <= 3


@under("probe-exits")
def test_the_era_is_remembered(fault, way):
    with connected(way, fault, "exit-mid-call") as (client, mock):
        with pytest.raises(mcpref.TransportError) as failure:
            echo(client)
        assert failure.value.maybe_sent
        assert echo(client) == "hi"
    assert len(mock.pids) == 3, "one for the probe, one that crashed, and one more"


REFUSED = {
    "exit-at-start": (mcpref.TransportError, r"(?s)code 3.*the warp core is missing"),
    "http-401": (mcpref.AuthRequired, "401"),
    "http-403": (mcpref.TransportError, "403.*Not from this network"),
    "web-page": (mcpref.Error, "text/html|Please sign in"),
    "redirect-302": (mcpref.TransportError, "302.*/mcp/"),
    "redirect-elsewhere": (mcpref.TransportError, "localhost"),
    "redirect-loop": (mcpref.TransportError, "redirect"),
    "foreign-endpoint": (mcpref.Error, "origin"),
    "endpoint-without-prefix": (mcpref.TransportError, "endpoint event names.*/internal/.*404"),
    "unknown-legacy-version": (mcpref.ProtocolError, "2023-01-01"),
    "future-version-only": (mcpref.ProtocolError, "2099-01-01"),
}


@under(*REFUSED)
def test_a_failure_to_open_names_its_cause_at_once(fault, way):
    kind, words = REFUSED[fault]
    with serving(way, fault) as mock:
        start = time.monotonic()
        with pytest.raises(kind, match=words) as failure:
            mcpref.connect(mock.target, name="docs", startup_timeout=100)
        assert time.monotonic() - start < PATIENCE
        assert_ended(mock.pids)
    assert str(failure.value).startswith("mcp[docs]: connect: ")
    assert not failure.value.maybe_sent
    assert ("the warp core is missing" in failure.value.stderr) == (fault == "exit-at-start")
    assert not any(request.headers["host"].startswith("localhost") for request in mock.requests)
    assert fault != "future-version-only" or {request.method for request in mock.requests} <= {"POST"}
    if fault in ("http-401", "http-403"):
        assert "initialize" not in [request.rpc_method for request in mock.requests], (
            "a refusal says nothing about the era"
        )


@under("mute", "no-endpoint")
def test_a_server_that_never_opens_times_out(fault, way):
    with serving(way, fault) as mock:
        start = time.monotonic()
        with pytest.raises(mcpref.Timeout, match="0.5 s") as failure:
            mcpref.connect(mock.target, startup_timeout=0.5)
        assert not failure.value.maybe_sent
        assert time.monotonic() - start < 10
        assert_ended(mock.pids)


UNHEARD = {
    "never-flushes": "written nothing to stdout.*flush",
    "no-newline": "without ending the line",
    "lsp-framing": "Content-Length",
    "fixed-id": "came with the id 1.*which was 2",
}


@under(*UNHEARD)
def test_a_timeout_names_what_the_client_has_seen_of_its_cause(fault, way):
    with serving(way, fault) as mock, pytest.raises(mcpref.Timeout, match=UNHEARD[fault]) as failure:
        mcpref.connect(mock.target, startup_timeout=4)
    assert not failure.value.maybe_sent


def test_a_missing_command_or_folder_is_named(tmp_path):
    with pytest.raises(mcpref.Error, match="command.*no-such-program|no-such-program.*not found"):
        mcpref.connect(["no-such-program"])
    with pytest.raises(mcpref.Error, match="(cwd|directory).*no-such-folder"):
        mcpref.connect(serving(Way("stdio", None)).target, cwd=tmp_path / "no-such-folder")
