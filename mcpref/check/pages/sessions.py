"""basic/transports: what Streamable HTTP has only in the legacy era."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial

from ...wire import jsonrpc
from ..probe import Probe, answered, lose
from ..rules import DISTURB, END, HTTP, LEGACY, MUST, SHOULD, WATCH, expect, expect_none, skip, some
from ..rules import check as any_check
from ..turn import Turn, brief
from .http import FIRST, SENDING, streams

check = partial(any_check, since=FIRST, until=LEGACY, over=HTTP)
LISTENING, RESUMING = (
    "basic/transports#listening-for-messages-from-the-server",
    "basic/transports#resumability-and-redelivery",
)
SESSIONS, VERSION = "basic/transports#session-management", "basic/transports#protocol-version-header"


def session(server: Probe) -> str:
    return server.link.session or skip("the server gives no session id")


def primed(turn: Turn) -> bool:
    first = next((event for event in turn.events if event.id or (event.data and event.type == "message")), None)
    return first is not None and not first.data


@check("http.get", MUST, spec=LISTENING)
def answers_get(server: Probe) -> None:
    """A GET opens a stream, or gets 405."""
    turn = server.tour.listen()
    assert turn
    if not turn.status and not turn.ended:
        skip("the server holds back the head of its response until it has something to say")
    expect(turn.streamed or turn.status == 405, expected="text/event-stream, or HTTP 405", actual=turn)


@check("http.get-responses", MUST, spec=LISTENING)
def sends_no_response_on_get(server: Probe) -> None:
    """No response comes on the stream that a GET opened, whether in place of its own stream or as well."""
    turn = server.tour.listen()
    if not turn or not turn.streamed:
        skip("a GET opens no stream")
    server.fence()
    server.fence()
    responses = [each for each in turn.heard if jsonrpc.is_response(each.message)]
    expect(not responses, expected="only requests and notifications", actual=turn, saying="a response came on it")


@check("http.priming", SHOULD, since=LEGACY, spec=SENDING, phase=WATCH)
def primes_streams(server: Probe) -> None:
    """A stream begins with an event that has an id and no data, from which a client can resume."""
    # Without the version header, the server may take the client for an older one, which empty data can upset.
    turns = [t for t in streams(server) if t.events and t.request_headers.get("MCP-Protocol-Version") == LEGACY]
    bare = [turn for turn in some(turns, "no later request was streamed") if not primed(turn)]
    expect_none((("a stream began without one", turn) for turn in bare), expected="an event with an id and empty data")


@check("http.event-ids", MUST, spec=RESUMING, phase=WATCH)
def event_ids_are_unique(server: Probe) -> None:
    """No two events in a session have the same id."""
    events = [
        ((turn.link, event.id), turn)
        for turn in server.turns()
        for event in turn.events
        if event.id and not turn.closed_early and "Last-Event-ID" not in turn.request_headers
    ]
    counts = Counter(key for key, _ in some(events, "no event had an id"))
    expect_none(
        ((f"{brief(key[1])} is used twice", turn) for key, turn in events if counts[key] > 1), expected="unique ids"
    )


@check("http.replay", MUST, spec=RESUMING, phase=DISTURB)
def replays_only_the_resumed_stream(server: Probe) -> None:
    """Resuming a stream replays nothing that belonged to another."""
    one, other = server.fence(), server.fence()
    last = some(
        (event.id for event in one.events if event.id and event.id.isascii()), "a ping's answer had no event id"
    )[0]
    turn = server.fetch("GET", {"Accept": "text/event-stream", "Last-Event-ID": last})
    if not turn.streamed:
        skip(f"the stream could not be resumed ({turn.summary})")
    server.fence()
    turn.link.wait(lambda: turn.ended, server.target.grace / 4)
    strays = [each for each in turn.heard if jsonrpc.is_response(each.message) and each.message.get("id") == other.id]
    expect(not strays, expected="that stream's messages alone", actual=turn, saying="another's response was replayed")


@check("http.version-header", MUST, since="2025-06-18", spec=VERSION, phase=DISTURB)
def refuses_an_unknown_version_header(server: Probe) -> None:
    """A request with an unsupported `MCP-Protocol-Version` gets 400."""
    turn = server.ask("ping", headers={"MCP-Protocol-Version": "1999-01-01"})
    expect(turn.status == 400, expected="HTTP 400", actual=turn)


@check("http.version-default", SHOULD, since="2025-06-18", spec=VERSION)
def does_without_the_version_header(server: Probe) -> None:
    """A request without `MCP-Protocol-Version` is served, in the session's version or else in 2025-03-26."""
    turn = server.ask("ping", headers={"MCP-Protocol-Version": None})
    if turn.status >= 400 and not turn.link.session and not server.survey.speaks(FIRST):
        skip(f"the server has no session, and does not speak {FIRST}")
    expect(turn.status == 200, expected="HTTP 200", actual=turn)


@check("session.visible-ascii", MUST, spec=SESSIONS)
def session_ids_are_visible_ascii(server: Probe) -> None:
    """A session id has only visible ASCII characters."""
    others = re.sub("[!-~]", "", session(server))
    expect(not others, expected="0x21 to 0x7E", actual=server.opened(), saying=f"it has {brief(others)}")


@check("session.unguessable", SHOULD, spec=SESSIONS)
def session_ids_are_unguessable(server: Probe) -> None:
    """Session ids are unique and secure, which two cannot be if they differ in fewer than 8 places."""
    one = session(server)
    server.disconnect()
    other = session(server)
    places = sum(a != b for a, b in zip(one, other)) + abs(len(one) - len(other))
    saying = f"two ids of {len(other)} characters differ in {places}"
    expect(places >= 8, expected="random ids", actual=server.link.turns[0], saying=saying)


@check("session.required", SHOULD, spec=SESSIONS, phase=DISTURB)
def says_400_without_a_session(server: Probe) -> None:
    """A server that requires its session id answers a request without it with 400."""
    session(server)
    turn = server.ask("ping", headers={"Mcp-Session-Id": None})
    if turn.result is not None:
        skip("the server does not require its session id")
    expect(turn.status == 400, expected="HTTP 400", actual=turn)


@check("session.ended", MUST, spec=SESSIONS, phase=END)
def says_404_after_the_end(server: Probe) -> None:
    """Once a session has ended, a request with its id gets 404."""
    session(server)
    ending = server.fetch("DELETE")
    if not ending.status:
        lose(ending)
    if ending.status >= 300:
        skip(f"the server does not let a client end its session (HTTP {ending.status})")
    turn = answered(server.wait(server.send(server.message("ping"))))
    turn.link.session = None
    expect(turn.status == 404, expected="HTTP 404", actual=turn)
