"""basic/transports: what Streamable HTTP requires in both eras."""

from __future__ import annotations

from ...wire.jsonrpc import METHOD_NOT_FOUND
from ..exchange import UNFINISHED, Exchange
from ..outcomes import answered, does_not_apply, expect, expect_none, skip, some
from ..rules import BREAKS, HTTP, IMPLIED, LEGACY, MINOR, MODERN, MUST, PASSIVE, PROBE, SECURITY, SHOULD, check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from ..traffic.model import RecordedExchange
from ..values import brief
from .common import FOREIGN_ORIGIN, expect_errors, needs_modern_only, refuses_the_origin, unknown_method

FIRST_REVISION = "2025-03-26"
SENDING = "basic/transports#sending-messages-to-the-server"
MODERN_PAGE = "basic/transports/streamable-http"
NO_STREAMS = "the server answered no request with a stream"


def is_unfinished(exchange: Exchange) -> bool:
    return any(flaw == UNFINISHED for flaw, _ in exchange.flaws)


def streams(server: ServerUnderTest) -> list[Exchange]:
    return some((each for each in server.exchanges() if each.streamed and each.id is not None), NO_STREAMS)


@check(
    "http.origin",
    MUST,
    SECURITY,
    since=FIRST_REVISION,
    over=HTTP,
    spec="basic/transports#security-warning",
    phase=PROBE,
)
def refuses_a_foreign_origin(server: ServerUnderTest) -> None:
    """A request from an Origin that the server has no reason to trust is refused; since 2025-11-25, with 403.

    Fix: Answer with 403 when there is an `Origin` header that is not on your list. Unless you check `Host` instead, a
    web page can reach the server through its visitor's browser, by DNS rebinding.
    """
    server.connect()
    exchange = answered(server.send_handshake(FOREIGN_ORIGIN))
    refuses_the_origin(exchange, with_403=server.revision >= "2025-11-25")


@check("http.content-type", MUST, BREAKS, since=FIRST_REVISION, over=HTTP, spec=SENDING, phase=PASSIVE)
def answers_in_json_or_sse(server: ServerUnderTest) -> None:
    """A request is answered as `application/json` or `text/event-stream`.

    Fix: Set `Content-Type` to `application/json`, or to `text/event-stream` for a stream.
    """
    expect_none(
        (
            (f"{each.method} got HTTP {each.status} with the Content-Type {brief(each.content_type)}", each)
            for each in server.exchanges()
            if each.id is not None
            and each.status == 200
            and each.content_type not in ("application/json", "text/event-stream")
        ),
        expected="application/json or text/event-stream",
    )


@check("http.notification", MUST, MINOR, since=FIRST_REVISION, over=HTTP, spec=SENDING, phase=PROBE, recorded=True)
def accepts_notifications_with_202(server: ServerUnderTest) -> None:
    """A notification or a response is accepted with 202 and no body, or refused with an HTTP error.

    Fix: Answer a POST that holds no request with status 202 and an empty body.
    """
    last = server.notify(f"notifications/{NO_SUCH}-thing") if server.is_live else None

    def counts(exchange: Exchange) -> bool:
        is_one_way = exchange.id is None and exchange.is_well_formed and not exchange.ids and not exchange.in_batch
        is_redirected = 300 <= exchange.status < 400
        return exchange is last or (is_one_way and bool(exchange.status) and not exchange.denied and not is_redirected)

    for exchange in some(filter(counts, server.exchanges()), "no notification or response was sent"):
        fine = exchange.status >= 400 or (exchange.status == 202 and not exchange.body)
        expect(fine, expected="HTTP 202, no body", actual=exchange)


@check(
    "http.stream-response", SHOULD, BREAKS, since=FIRST_REVISION, until=LEGACY, over=HTTP, spec=SENDING, phase=PASSIVE
)
def streams_carry_their_response(server: ServerUnderTest) -> None:
    """A stream is not closed before its response. Since 2025-11-25 it may be, once it has given an event id and a
    `retry` time.

    Fix: Keep the stream open until the response has been sent.
    """

    def excused(exchange: Exchange) -> bool:
        return (
            server.revision >= "2025-11-25"
            and any(event.id for event in exchange.events)
            and any(event.retry is not None for event in exchange.events)
        )

    server.needs_all_traffic()
    cancellations = server.exchanges("notifications/cancelled")
    cancelled = {(each.connection_id, repr(each.params.get("requestId"))) for each in cancellations}
    early = [
        each
        for each in streams(server)
        if each.closed_early and not excused(each) and (each.connection_id, repr(each.id)) not in cancelled
    ]
    expect_none(((f"the stream of {each.subject} ended first", each) for each in early), expected="the response")


@check("http.whole-events", IMPLIED, BREAKS, since=FIRST_REVISION, over=HTTP, spec=SENDING, phase=PASSIVE)
def ends_its_events(server: ServerUnderTest) -> None:
    """A stream's last event ends with an empty line, like any other. The standard for server-sent events has a client
    discard one that does not.

    Fix: Write two newlines after the `data:` line of every event.
    """
    cut = [each for each in streams(server) if is_unfinished(each)]
    expect_none(((f"the stream of {each.subject} ends without one", each) for each in cut), expected="an empty line")


@check("http.stream-ends", SHOULD, MINOR, since=FIRST_REVISION, over=HTTP, spec=SENDING, recorded=True)
def streams_end_with_their_response(server: ServerUnderTest) -> None:
    """A stream ends once it has carried its response.

    Fix: Close the stream after the response.
    """
    if server.is_live:
        exchange = server.barrier()
        if not exchange.streamed:
            does_not_apply("the server answered in plain JSON")
        verdicts = {exchange: server.connection_of(exchange).wait(lambda: exchange.ended, 3 * server.settings.grace)}
    else:
        recorded = [each for each in streams(server) if isinstance(each, RecordedExchange)]
        verdicts = {each: ended for each in recorded if (ended := each.ended_after_reply(within=3)) is not None}
    some(verdicts, "the client hung up without waiting for the end of a stream")
    left_open = (("it stayed open", each) for each, ended in verdicts.items() if not ended)
    expect_none(left_open, expected="the end of the stream")


@check(
    "http.buffering", SHOULD, MINOR, since=MODERN, over=HTTP, spec=f"{MODERN_PAGE}#receiving-messages", phase=PASSIVE
)
def tells_proxies_not_to_buffer(server: ServerUnderTest) -> None:
    """A stream has the header `X-Accel-Buffering: no`.

    Fix: Add `X-Accel-Buffering: no` to each stream, so that a proxy such as nginx passes events on at once.
    """
    without = [each for each in streams(server) if each.headers.get("X-Accel-Buffering", "").lower() != "no"]
    expect_none(((f"the stream of {each.method} lacks it", each) for each in without), expected="X-Accel-Buffering: no")


@check(
    "http.unknown-method",
    MUST,
    MINOR,
    since=MODERN,
    over=HTTP,
    spec=f"{MODERN_PAGE}#protocol-version-header",
    phase=PROBE,
    recorded=True,
)
def says_404_to_an_unknown_method(server: ServerUnderTest) -> None:
    """A method that the server does not have gets status 404 and error -32601.

    Fix: Send error -32601 with status 404.
    """

    def lacks_the_method(exchange: Exchange) -> bool:
        # Once a stream has begun, its status cannot change.
        return exchange.code == METHOD_NOT_FOUND and len(exchange.received) == 1

    exchanges = server.provoke(lambda: answered(server.once(unknown_method)), like=lacks_the_method)
    expect_errors(server, exchanges, METHOD_NOT_FOUND, status=404)


@check(
    "http.only-post", SHOULD, MINOR, since=MODERN, over=HTTP, spec=f"{MODERN_PAGE}#earlier-streamable-http-revisions"
)
def refuses_get_and_delete(server: ServerUnderTest) -> None:
    """A server that has no legacy revision answers GET and DELETE with 405.

    Fix: Answer every HTTP method but POST with 405.
    """
    needs_modern_only(server)
    for method in ("GET", "DELETE"):
        exchange = server.fetch(
            method, {"Accept": "text/event-stream", "Mcp-Method": None, "MCP-Protocol-Version": None}
        )
        server.connection_of(exchange).close_stream(exchange)
        expect(exchange.status == 405, expected=f"HTTP 405 for {method}", actual=exchange)


@check(
    "http.no-session", SHOULD, MINOR, since=MODERN, over=HTTP, spec=f"{MODERN_PAGE}#earlier-streamable-http-revisions"
)
def ignores_sessions(server: ServerUnderTest) -> None:
    """A server that has no legacy revision ignores `Mcp-Session-Id` and `Last-Event-ID`, and gives no session id.

    Fix: Neither read nor send `Mcp-Session-Id`, and ignore `Last-Event-ID`.
    """
    needs_modern_only(server)
    if server.handshake().result is None:
        skip("server/discover gave no result")
    exchange = server.request("server/discover", headers={"Mcp-Session-Id": f"{NO_SUCH}-session", "Last-Event-ID": "1"})
    expect(exchange.result is not None, expected="the same answer as without them", actual=exchange)
    expect("Mcp-Session-Id" not in exchange.headers, expected="no session id", actual=exchange, saying="it gave one")
