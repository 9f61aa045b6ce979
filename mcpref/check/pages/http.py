"""basic/transports: what Streamable HTTP requires in both eras."""

from __future__ import annotations

from ...wire.jsonrpc import METHOD_NOT_FOUND
from ..probe import Probe, answered
from ..rules import DISTURB, HTTP, LEGACY, MODERN, MUST, SHOULD, WATCH, check, expect, expect_none, skip, some
from ..tour import NO_SUCH
from ..turn import Turn, brief
from .common import FOREIGN_ORIGIN, expect_error, needs_modern_only

FIRST = "2025-03-26"
SENDING = "basic/transports#sending-messages-to-the-server"
MODERN_PAGE = "basic/transports/streamable-http"
NO_STREAMS = "the server answered no request with a stream"


def streams(server: Probe) -> list[Turn]:
    return some((turn for turn in server.turns() if turn.streamed and turn.id is not None), NO_STREAMS)


@check("http.origin", MUST, since=FIRST, over=HTTP, spec="basic/transports#security-warning", phase=DISTURB)
def refuses_a_foreign_origin(server: Probe) -> None:
    """A request from an Origin that the server has no reason to trust is refused; since 2025-11-25, with 403."""
    server.connect()
    turn = answered(server.greet(FOREIGN_ORIGIN))
    exact = server.revision >= "2025-11-25"
    refused = turn.status == 403 if exact else turn.status >= 400
    saying = f"HTTP {turn.status} for the Origin {FOREIGN_ORIGIN['Origin']}"
    expect(refused, expected="HTTP 403" if exact else "an HTTP error", actual=turn, saying=saying)


@check("http.content-type", MUST, since=FIRST, over=HTTP, spec=SENDING, phase=WATCH)
def answers_in_json_or_sse(server: Probe) -> None:
    """A request is answered as `application/json` or `text/event-stream`."""
    expect_none(
        (
            (f"{turn.method} got HTTP {turn.status} with the Content-Type {brief(turn.content_type)}", turn)
            for turn in server.turns()
            if turn.id is not None
            and turn.status == 200
            and turn.content_type not in ("application/json", "text/event-stream")
        ),
        expected="application/json or text/event-stream",
    )


@check("http.notification", MUST, since=FIRST, over=HTTP, spec=SENDING, phase=DISTURB)
def accepts_notifications_with_202(server: Probe) -> None:
    """A notification or a response is accepted with 202 and no body, or refused with an HTTP error."""
    last = server.notify(f"notifications/{NO_SUCH}-thing")
    for turn in server.turns():
        if turn is last or (isinstance(turn.sent, dict) and not turn.ids and turn.status and not turn.barred):
            fine = turn.status >= 400 or (turn.status == 202 and not turn.body)
            expect(fine, expected="HTTP 202, no body", actual=turn)


@check("http.stream-response", SHOULD, since=FIRST, until=LEGACY, over=HTTP, spec=SENDING, phase=WATCH)
def streams_carry_their_response(server: Probe) -> None:
    """A stream is not closed before its response. Since 2025-11-25 it may be, once it has given an event id and a
    `retry` time."""

    def excused(turn: Turn) -> bool:
        return (
            server.revision >= "2025-11-25"
            and any(e.id for e in turn.events)
            and any(e.retry is not None for e in turn.events)
        )

    cancelled = [(turn.link, turn.params.get("requestId")) for turn in server.turns("notifications/cancelled")]
    early = [t for t in streams(server) if t.closed_early and not excused(t) and (t.link, t.id) not in cancelled]
    expect_none(((f"the stream of {turn.subject} ended first", turn) for turn in early), expected="the response")


@check("http.stream-ends", SHOULD, since=FIRST, over=HTTP, spec=SENDING)
def streams_end_with_their_response(server: Probe) -> None:
    """A stream ends once it has carried its response."""
    turn = server.fence()
    if not turn.streamed:
        skip("the server answered in plain JSON")
    ended = turn.link.wait(lambda: turn.ended, 3 * server.target.grace)
    expect(ended, expected="the end of the stream", actual=turn, saying="it stayed open")


@check("http.buffering", SHOULD, since=MODERN, over=HTTP, spec=f"{MODERN_PAGE}#receiving-messages", phase=WATCH)
def tells_proxies_not_to_buffer(server: Probe) -> None:
    """A stream has the header `X-Accel-Buffering: no`."""
    without = [turn for turn in streams(server) if turn.headers.get("X-Accel-Buffering", "").lower() != "no"]
    expect_none(((f"the stream of {turn.method} lacks it", turn) for turn in without), expected="X-Accel-Buffering: no")


@check("http.unknown-method", MUST, since=MODERN, over=HTTP, spec=f"{MODERN_PAGE}#protocol-version-header")
def says_404_to_an_unknown_method(server: Probe) -> None:
    """A method that the server does not have gets status 404 and error -32601."""
    expect_error(server, answered(server.tour.unknown_method), METHOD_NOT_FOUND, status=404)


@check("http.only-post", SHOULD, since=MODERN, over=HTTP, spec=f"{MODERN_PAGE}#earlier-streamable-http-revisions")
def refuses_get_and_delete(server: Probe) -> None:
    """A server that has no legacy revision answers GET and DELETE with 405."""
    needs_modern_only(server)
    for verb in ("GET", "DELETE"):
        turn = server.fetch(verb, {"Accept": "text/event-stream", "Mcp-Method": None, "MCP-Protocol-Version": None})
        turn.link.hang_up(turn)
        expect(turn.status == 405, expected=f"HTTP 405 for {verb}", actual=turn)


@check("http.no-session", SHOULD, since=MODERN, over=HTTP, spec=f"{MODERN_PAGE}#earlier-streamable-http-revisions")
def ignores_sessions(server: Probe) -> None:
    """A server that has no legacy revision ignores `Mcp-Session-Id` and `Last-Event-ID`, and gives no session id."""
    needs_modern_only(server)
    turn = server.ask("server/discover", headers={"Mcp-Session-Id": f"{NO_SUCH}-session", "Last-Event-ID": "1"})
    expect(turn.status == server.opened().status, expected="the same answer as without them", actual=turn)
    expect("Mcp-Session-Id" not in turn.headers, expected="no session id", actual=turn, saying="it gave one")
