"""basic/transports: what Streamable HTTP has only in the legacy era."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial

from ...wire import jsonrpc
from ..exchange import Exchange
from ..outcomes import answered, expect, expect_none, no_answer, skip, some
from ..rules import DISRUPTIVE, FINAL, HTTP, LEGACY, MUST, PASSIVE, SHOULD
from ..rules import check as any_check
from ..server_under_test import ServerUnderTest
from ..values import brief
from .http import FIRST_REVISION, SENDING, streams

check = partial(any_check, since=FIRST_REVISION, until=LEGACY, over=HTTP)
LISTENING, RESUMING = (
    "basic/transports#listening-for-messages-from-the-server",
    "basic/transports#resumability-and-redelivery",
)
SESSIONS, VERSION = "basic/transports#session-management", "basic/transports#protocol-version-header"


def session(server: ServerUnderTest) -> str:
    return server.connection.session_id or skip("the server gives no session id")


def primed(exchange: Exchange) -> bool:
    first = next((event for event in exchange.events if event.id or (event.data and event.type == "message")), None)
    return first is not None and not first.data


@check("http.get", MUST, spec=LISTENING)
def answers_get(server: ServerUnderTest) -> None:
    """A GET opens a stream, or gets 405."""
    exchange = server.sample.listen()
    assert exchange
    if not exchange.status and not exchange.ended:
        skip("the server holds back the head of its response until it has something to say")
    expect(exchange.streamed or exchange.status == 405, expected="text/event-stream, or HTTP 405", actual=exchange)


@check("http.get-responses", MUST, spec=LISTENING)
def sends_no_response_on_get(server: ServerUnderTest) -> None:
    """No response comes on the stream that a GET opened, whether in place of its own stream or as well."""
    exchange = server.sample.listen()
    if not exchange or not exchange.streamed:
        skip("a GET opens no stream")
    server.barrier()
    server.barrier()
    responses = [each for each in exchange.received if jsonrpc.is_response(each.message)]
    expect(not responses, expected="only requests and notifications", actual=exchange, saying="a response came on it")


@check("http.priming", SHOULD, since=LEGACY, spec=SENDING, phase=PASSIVE)
def primes_streams(server: ServerUnderTest) -> None:
    """A stream begins with an event that has an id and no data, from which a client can resume."""
    # Without the version header, the server may take the client for an older one, which empty data can upset.
    exchanges = [
        each for each in streams(server) if each.events and each.request_headers.get("MCP-Protocol-Version") == LEGACY
    ]
    bare = [each for each in some(exchanges, "no later request was streamed") if not primed(each)]
    expect_none((("a stream began without one", each) for each in bare), expected="an event with an id and empty data")


@check("http.event-ids", MUST, spec=RESUMING, phase=PASSIVE)
def event_ids_are_unique(server: ServerUnderTest) -> None:
    """No two events in a session have the same id."""
    events = [
        ((each.connection_id, event.id), each)
        for each in server.exchanges()
        for event in each.events
        if event.id and not each.closed_early and "Last-Event-ID" not in each.request_headers
    ]
    counts = Counter(key for key, _ in some(events, "no event had an id"))
    expect_none(
        ((f"{brief(key[1])} is used twice", exchange) for key, exchange in events if counts[key] > 1),
        expected="unique ids",
    )


@check("http.replay", MUST, spec=RESUMING, phase=DISRUPTIVE)
def replays_only_the_resumed_stream(server: ServerUnderTest) -> None:
    """Resuming a stream replays nothing that belonged to another."""
    one, other = server.barrier(), server.barrier()
    last = some(
        (event.id for event in one.events if event.id and event.id.isascii()), "a ping's answer had no event id"
    )[0]
    exchange = server.fetch("GET", {"Accept": "text/event-stream", "Last-Event-ID": last})
    if not exchange.streamed:
        skip(f"the stream could not be resumed ({exchange.summary})")
    server.barrier()
    server.connection_of(exchange).wait(lambda: exchange.ended, server.settings.grace / 4)
    strays = [
        each for each in exchange.received if jsonrpc.is_response(each.message) and each.message.get("id") == other.id
    ]
    expect(
        not strays, expected="that stream's messages alone", actual=exchange, saying="another's response was replayed"
    )


@check("http.version-header", MUST, since="2025-06-18", spec=VERSION, phase=DISRUPTIVE)
def refuses_an_unknown_version_header(server: ServerUnderTest) -> None:
    """A request with an unsupported `MCP-Protocol-Version` gets 400."""
    exchange = server.request("ping", headers={"MCP-Protocol-Version": "1999-01-01"})
    expect(exchange.status == 400, expected="HTTP 400", actual=exchange)


@check("http.version-default", SHOULD, since="2025-06-18", spec=VERSION)
def does_without_the_version_header(server: ServerUnderTest) -> None:
    """A request without `MCP-Protocol-Version` is served, in the session's version or else in 2025-03-26."""
    exchange = server.request("ping", headers={"MCP-Protocol-Version": None})
    if (
        exchange.status >= 400
        and not server.connection_of(exchange).session_id
        and not server.detector.speaks(FIRST_REVISION)
    ):
        skip(f"the server has no session, and does not speak {FIRST_REVISION}")
    expect(exchange.status == 200, expected="HTTP 200", actual=exchange)


@check("session.visible-ascii", MUST, spec=SESSIONS)
def session_ids_are_visible_ascii(server: ServerUnderTest) -> None:
    """A session id has only visible ASCII characters."""
    others = re.sub("[!-~]", "", session(server))
    expect(not others, expected="0x21 to 0x7E", actual=server.handshake(), saying=f"it has {brief(others)}")


@check("session.unguessable", SHOULD, spec=SESSIONS)
def session_ids_are_unguessable(server: ServerUnderTest) -> None:
    """Session ids are unique and secure, which two cannot be if they differ in fewer than 8 places."""
    one = session(server)
    server.disconnect()
    other = session(server)
    places = sum(a != b for a, b in zip(one, other)) + abs(len(one) - len(other))
    saying = f"two ids of {len(other)} characters differ in {places}"
    expect(places >= 8, expected="random ids", actual=server.connection.exchanges[0], saying=saying)


@check("session.required", SHOULD, spec=SESSIONS, phase=DISRUPTIVE)
def says_400_without_a_session(server: ServerUnderTest) -> None:
    """A server that requires its session id answers a request without it with 400."""
    session(server)
    exchange = server.request("ping", headers={"Mcp-Session-Id": None})
    if exchange.result is not None:
        skip("the server does not require its session id")
    expect(exchange.status == 400, expected="HTTP 400", actual=exchange)


@check("session.ended", MUST, spec=SESSIONS, phase=FINAL)
def says_404_after_the_end(server: ServerUnderTest) -> None:
    """Once a session has ended, a request with its id gets 404."""
    session(server)
    ending = server.fetch("DELETE")
    if not ending.status:
        raise no_answer(ending)
    if ending.status >= 300:
        skip(f"the server does not let a client end its session (HTTP {ending.status})")
    exchange = answered(server.wait_for_reply(server.send(server.new_request("ping"))))
    server.connection_of(exchange).session_id = None
    expect(exchange.status == 404, expected="HTTP 404", actual=exchange)
