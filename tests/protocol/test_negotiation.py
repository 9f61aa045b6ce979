"""Which era is found, by which messages, and after how long."""

import pytest

import mcpref
from tests.protocol.scripted import (
    CRASH,
    DISCOVERED,
    INITIALIZED,
    LEGACY,
    LEGACY_SERVER,
    MODERN,
    MODERN_SERVER,
    SILENCE,
    Late,
    Scripted,
    http,
    refusal,
)

PROBE, HANDSHAKE = "server/discover", ["initialize", "notifications/initialized"]
URL = ("streamable_http", "sse")


def test_a_modern_server_costs_one_request(clock):
    server = Scripted(clock, MODERN_SERVER)
    assert (server.dialect().version, server.methods, clock.now) == (MODERN, [PROBE], 0)


@pytest.mark.parametrize("answer", [refusal(-32601), refusal(-32602), refusal(1), {}])
def test_any_answer_that_is_not_modern_means_legacy(clock, answer):
    server = Scripted(clock, {**LEGACY_SERVER, PROBE: answer})
    assert (server.dialect().version, server.methods, clock.now) == (LEGACY, [PROBE, *HANDSHAKE], 0)
    assert len(server.transports) == 1


@pytest.mark.parametrize("transports, silence", [(["stdio"], 1.5), (URL, 2.5)])
def test_silence_brings_the_handshake_and_the_probe_is_not_cancelled(clock, transports, silence):
    server = Scripted(clock, {**LEGACY_SERVER, PROBE: SILENCE}, transports=transports)
    assert (server.dialect().version, server.methods, clock.now) == (LEGACY, [PROBE, *HANDSHAKE], silence)


@pytest.mark.parametrize("initialize", [refusal(-32601), Late(20, refusal(-32022, supported=[MODERN])), SILENCE])
def test_a_slow_modern_server_is_not_taken_for_a_legacy_one(clock, initialize):
    server = Scripted(clock, {PROBE: [Late(8, DISCOVERED), DISCOVERED], "initialize": initialize})
    assert server.dialect().version == MODERN
    assert 8 <= clock.now <= 9.5


def test_a_slow_server_of_both_eras_that_the_handshake_turned_legacy_stays_legacy(clock):
    server = Scripted(clock, {PROBE: [Late(3, DISCOVERED), refusal(-32601)], "initialize": Late(1.6, INITIALIZED)})
    assert server.dialect().version == LEGACY


def test_a_server_that_dies_of_the_probe_is_started_again_and_never_probed_again(clock):
    server = Scripted(clock, {**LEGACY_SERVER, PROBE: CRASH})
    server.dialect().connection.mark_lost(mcpref.TransportError("gone"))
    assert server.dialect().version == LEGACY
    assert server.methods == [PROBE, *HANDSHAKE, *HANDSHAKE]
    assert server.transports[0].closed


def test_a_legacy_server_that_comes_back_modern_is_probed_again(clock):
    server = Scripted(clock, LEGACY_SERVER)
    server.dialect().connection.mark_lost(mcpref.TransportError("gone"))
    server.script = MODERN_SERVER
    assert server.dialect().version == MODERN


def test_the_newest_shared_version_may_be_a_legacy_one(clock):
    offer = refusal(-32022, supported=["2025-06-18", "2099-01-01"])
    server = Scripted(clock, {PROBE: offer, "initialize": lambda message, _: message["params"]})
    assert server.dialect().version == "2025-06-18"


def test_no_shared_version_is_final(clock):
    server = Scripted(clock, {PROBE: refusal(-32022, supported=["2099-01-01"])}, transports=URL)
    with pytest.raises(mcpref.ProtocolError, match="2099-01-01"):
        server.dialect()
    assert server.methods == [PROBE]


@pytest.mark.parametrize(
    "pinned, script, sent", [(MODERN, LEGACY_SERVER, PROBE), (LEGACY, MODERN_SERVER, "initialize")]
)
def test_a_pinned_version_never_falls_back(clock, pinned, script, sent):
    server = Scripted(clock, script, pinned=pinned)
    with pytest.raises(mcpref.RemoteError):
        server.dialect()
    assert server.methods == [sent]


def test_the_oldest_transport_is_tried_last(clock):
    server = Scripted(clock, {PROBE: http(405), "initialize": [http(405), INITIALIZED]}, transports=URL)
    assert server.dialect().connection.transport.name == "sse"
    assert [transport.closed for transport in server.transports] == [True, True, False]


def test_a_demand_for_login_says_nothing_of_the_era(clock):
    server = Scripted(clock, {**LEGACY_SERVER, PROBE: mcpref.AuthRequired("401")}, transports=URL)
    with pytest.raises(mcpref.AuthRequired):
        server.dialect()
    assert server.methods == [PROBE]


def test_a_mute_server_costs_the_whole_deadline_and_initialize_is_not_cancelled(clock):
    server = Scripted(clock, {PROBE: SILENCE, "initialize": SILENCE})
    with pytest.raises(mcpref.Timeout, match="60 s"):
        server.dialect()
    assert (server.methods, clock.now, server.transports[0].closed) == ([PROBE, "initialize"], 60, True)
