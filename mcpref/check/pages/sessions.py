"""basic/transports: what Streamable HTTP has only in the legacy era."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial

from ...wire import jsonrpc
from ...wire.revisions import REVISIONS
from ..exchange import Exchange
from ..outcomes import answered, does_not_apply, expect, expect_none, no_answer, offered, skip, some
from ..rules import BREAKS, FINAL, HTTP, LEGACY, MINOR, MUST, PASSIVE, PROBE, SECURITY, SHOULD
from ..rules import check as any_check
from ..server_under_test import ServerUnderTest
from ..values import brief
from .common import expect_random_ids
from .http import FIRST_REVISION, SENDING, is_unfinished, streams

check = partial(any_check, since=FIRST_REVISION, until=LEGACY, over=HTTP)
LISTENING, RESUMING = (
    "basic/transports#listening-for-messages-from-the-server",
    "basic/transports#resumability-and-redelivery",
)
SESSIONS, VERSION = "basic/transports#session-management", "basic/transports#protocol-version-header"
# A recorded request with any other status may have been refused for another mistake first.
ABOUT_THE_SESSION = (200, 400, 404)


def session(server: ServerUnderTest) -> str:
    return server.connection.session_id or does_not_apply("the server gives no session id")


def listening(server: ServerUnderTest) -> list[Exchange]:
    """The GETs that ask for a stream of the server's own messages."""
    if server.is_live:
        return [each for each in [server.sample.listen()] if each]
    gets = (each for each in server.exchanges("") if each.request_line.startswith("GET ") and each.status)
    asking = [each for each in gets if "text/event-stream" in each.request_headers.get("Accept", "")]
    new = [each for each in asking if "Last-Event-ID" not in each.request_headers]

    def is_fair(get: Exchange) -> bool:
        """A later GET may be refused because one is open, and any GET because its session has ended since."""
        is_turned_away = get.denied or get.status == 403 or get.status >= 500 or 300 <= get.status < 400
        has_lost_its_session = get.status in (400, 404) and not any(each.started > get.started for each in served[-1:])
        return get is new[0] and not is_turned_away and not has_lost_its_session and not server.client_erred_by(get)

    served = server.with_results()
    return some((each for each in new if each.streamed or each.status == 405 or is_fair(each)), "no GET was recorded")


def is_delete(exchange: Exchange) -> bool:
    return exchange.request_line.startswith("DELETE ") and "Mcp-Session-Id" in exchange.request_headers


def primed(exchange: Exchange) -> bool:
    first = next((event for event in exchange.events if event.id or (event.data and event.type == "message")), None)
    return first is not None and not first.data


@check("http.get", MUST, MINOR, spec=LISTENING, recorded=True)
def answers_get(server: ServerUnderTest) -> None:
    """A GET opens a stream, or gets 405.

    Fix: Answer a GET with 405, unless you offer a stream.
    """
    for exchange in listening(server):
        if not exchange.status and not exchange.ended:
            skip("the server holds back the head of its response until it has something to say")
        expect(exchange.streamed or exchange.status == 405, expected="text/event-stream, or HTTP 405", actual=exchange)


@check("http.get-responses", MUST, BREAKS, spec=LISTENING, recorded=True)
def sends_no_response_on_get(server: ServerUnderTest) -> None:
    """No response comes on the stream that a GET opened, whether in place of its own stream or as well.

    Fix: Send each response only in the reply to the POST that held its request.
    """
    opened = offered((each for each in listening(server) if each.streamed), "a GET opens no stream")
    if server.is_live:
        server.barrier()
        server.barrier()
    responses = [each for stream in opened for each in stream.received if jsonrpc.is_response(each.message)]
    expect_none((("a response came on it", each) for each in responses), expected="only requests and notifications")


@check("http.priming", SHOULD, MINOR, since=LEGACY, spec=SENDING, phase=PASSIVE)
def primes_streams(server: ServerUnderTest) -> None:
    """A stream begins with an event that has an id and no data, from which a client can resume.

    Fix: Begin each stream with an event that has an `id` and empty `data`. In the official SDKs, an event store turns
    that on.
    """
    server.needs_all_traffic()
    # Without the version header, the server may take the client for an older one, which empty data can upset.
    exchanges = [
        each for each in streams(server) if each.events and each.request_headers.get("MCP-Protocol-Version") == LEGACY
    ]
    bare = [each for each in some(exchanges, "no later request was streamed") if not primed(each)]
    if not server.is_live:  # A message whose event has no record looks like the data of the event before it.
        bare = [each for each in bare if not is_unfinished(each)]
    expect_none((("a stream began without one", each) for each in bare), expected="an event with an id and empty data")


@check("http.event-ids", MUST, MINOR, spec=RESUMING, phase=PASSIVE)
def event_ids_are_unique(server: ServerUnderTest) -> None:
    """No two events in a session have the same id.

    Fix: Number the events across all of a session's streams, or put the stream's name in each id.
    """
    server.needs_one_session()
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


@check("http.replay", MUST, BREAKS, spec=RESUMING, phase=PROBE)
def replays_only_the_resumed_stream(server: ServerUnderTest) -> None:
    """Resuming a stream replays nothing that belonged to another.

    Fix: Record which stream each event belongs to, and replay only those of the stream that `Last-Event-ID` names.
    """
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


@check("http.version-header", MUST, MINOR, since="2025-06-18", spec=VERSION, phase=PROBE, recorded=True)
def refuses_an_unknown_version_header(server: ServerUnderTest) -> None:
    """A request with an unsupported `MCP-Protocol-Version` gets 400.

    Fix: Compare the header with the versions that you speak, and answer with 400 if it is none of them.
    """

    def is_unknown(exchange: Exchange) -> bool:
        """A version from after this checker's time may be one that the server has."""
        version = exchange.request_headers.get("MCP-Protocol-Version", LEGACY)
        is_decided = exchange.status in (200, 400) and exchange.method != "initialize"
        return is_decided and version not in REVISIONS and version < REVISIONS[-1]

    wrong = {"MCP-Protocol-Version": "1999-01-01"}
    for exchange in server.provoke(lambda: server.request("ping", headers=wrong), like=is_unknown):
        expect(exchange.status == 400, expected="HTTP 400", actual=exchange)


@check("http.version-default", SHOULD, MINOR, since="2025-06-18", spec=VERSION)
def does_without_the_version_header(server: ServerUnderTest) -> None:
    """A request without `MCP-Protocol-Version` is served, in the session's version or else in 2025-03-26.

    Fix: Without the header, use the version that the session settled, or else 2025-03-26.
    """
    exchange = server.request("ping", headers={"MCP-Protocol-Version": None})
    if (
        exchange.status >= 400
        and not server.connection_of(exchange).session_id
        and not server.detector.speaks(FIRST_REVISION)
    ):
        does_not_apply(f"the server has no session, and does not speak {FIRST_REVISION}")
    expect(
        exchange.status == 200 and server.shows_service(exchange), expected="HTTP 200, and a result", actual=exchange
    )


@check("session.visible-ascii", MUST, BREAKS, spec=SESSIONS)
def session_ids_are_visible_ascii(server: ServerUnderTest) -> None:
    """A session id has only visible ASCII characters.

    Fix: Make session ids of letters, digits and hyphens, as a UUID is.
    """
    others = re.sub("[!-~]", "", session(server))
    expect(not others, expected="0x21 to 0x7E", actual=server.handshake(), saying=f"it has {brief(others)}")


@check("session.unguessable", SHOULD, SECURITY, spec=SESSIONS)
def session_ids_are_unguessable(server: ServerUnderTest) -> None:
    """Session ids are unique and secure, which two cannot be if they differ in fewer than 8 places.

    Fix: Take session ids from a secure random source, such as a version 4 UUID. Whoever guesses one can use that
    session.
    """
    one = session(server)
    server.disconnect()
    expect_random_ids(one, session(server), server.connection.exchanges[0])


@check("session.required", SHOULD, MINOR, spec=SESSIONS, phase=PROBE, recorded=True)
def says_400_without_a_session(server: ServerUnderTest) -> None:
    """A server that requires its session id answers a request without it with 400.

    Fix: Answer with 400 when `Mcp-Session-Id` is missing.
    """
    session(server)

    def lacks_it(request: Exchange) -> bool:
        is_in_session = request.id is not None and request.method != "initialize" and bool(request.request_line)
        return is_in_session and "Mcp-Session-Id" not in request.request_headers and request.status in ABOUT_THE_SESSION

    for exchange in server.provoke(lambda: server.request("ping", headers={"Mcp-Session-Id": None}), like=lacks_it):
        if exchange.result is not None:
            does_not_apply("the server does not require its session id")
        expect(exchange.status == 400, expected="HTTP 400", actual=exchange)


@check("session.ended", MUST, BREAKS, spec=SESSIONS, phase=FINAL, recorded=True)
def says_404_after_the_end(server: ServerUnderTest) -> None:
    """Once a session has ended, a request with its id gets 404.

    Fix: Answer with 404 to a session id that you do not know. Only that tells a client to start a new session, as it
    must after you restart.
    """
    session(server)
    ending = server.provoke(lambda: server.fetch("DELETE"), "", like=is_delete)[0]
    if not ending.status:
        raise no_answer(ending)
    if ending.status >= 300:
        does_not_apply(f"the server does not let a client end its session (HTTP {ending.status})")

    def ping() -> Exchange:
        exchange = answered(server.wait_for_reply(server.send(server.new_request("ping"))))
        server.connection_of(exchange).session_id = None
        return exchange

    def is_later(request: Exchange) -> bool:
        has_the_id = "Mcp-Session-Id" in request.request_headers and request.status in ABOUT_THE_SESSION
        return request.id is not None and has_the_id and request.started > ending.started + ending.seconds

    for exchange in server.provoke(ping, like=is_later):
        # A server that simply goes on serving leaves no client stuck.
        expect(exchange.status == 404, expected="HTTP 404", actual=exchange, minor=exchange.result is not None)
