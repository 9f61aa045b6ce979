"""Streamable HTTP before 2026-07-28, and HTTP+SSE: sessions, resuming a stream, and the endpoint.

A session id is masked in a recording. Which session a request had shows in the connection that it was filed under.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...wire.jsonrpc import METHOD_NOT_FOUND
from ..outcomes import Offence, expect_none, skip, some
from ..rules import BREAKS, HTTP, LEGACY, MINOR, MUST, SHOULD, SSE, client_check
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import brief
from .common import SESSION, TIME_TO_NOTICE, handshake, http_requests, in_the_session

MANAGEMENT = "basic/transports#session-management"
LAST_EVENT = "Last-Event-ID"
_CLOCK_SLACK = 0.05  # The seconds by which a timer may fire early, or the end of a stream be recorded late.


def _resumptions(conversation: Conversation) -> list[RecordedExchange]:
    conversation.needs_one_client()
    conversation.needs_all_traffic()
    return some(
        (each for each in conversation.once(http_requests) if LAST_EVENT in each.request_headers),
        "no stream was resumed",
    )


def _strays(conversation: Conversation) -> Iterator[RecordedExchange]:
    """The second half of this handshake, if it came at once and was refused under an id that nobody was given."""
    opening = handshake(conversation)
    for first in (other.sent[0] for other in conversation.later if other.sent and conversation.sent[-1] is opening):
        is_prompt = 0 <= first.started - (opening.started + opening.seconds) < TIME_TO_NOTICE
        is_refused = SESSION in first.request_headers and first.status in (400, 404)
        if first.method == "notifications/initialized" and is_prompt and is_refused:
            yield first


@client_check("client.session-id", MUST, BREAKS, since="2025-03-26", until=LEGACY, over=HTTP, spec=MANAGEMENT)
def sends_the_session_id(conversation: Conversation) -> None:
    """If the response to `initialize` has an `Mcp-Session-Id` header, every later request repeats it.

    Fix: Keep that header of the response, and send it with every POST, GET and DELETE, starting with
    `notifications/initialized`.
    """
    if SESSION not in handshake(conversation).headers:
        skip("the server gave no session id")
    conversation.needs_one_client()
    expect_none((("it went on with another id", each) for each in _strays(conversation)), expected="the server's id")
    wrong = [each for each in conversation.once(in_the_session) if SESSION not in each.request_headers]
    expect_none(((f"{each.method or each.http_method} has none", each) for each in wrong), expected=SESSION)


@client_check("client.new-session", MUST, BREAKS, since="2025-03-26", until=LEGACY, over=HTTP, spec=MANAGEMENT)
def starts_anew_after_a_404(conversation: Conversation) -> None:
    """Once a request in a session has got 404, the client does not go on in that session, and its new `initialize`
    has no session id. Going on means two more requests, each made after the one before it was refused.

    Fix: On 404, forget the session id, send `initialize` and `notifications/initialized` again, and then the request.
    """
    posts = [each for each in conversation.once(http_requests) if each.http_method == "POST"]
    in_session = [each for each in posts if SESSION in each.request_headers]
    lost_at = next((each.record for each in in_session if each.status == 404), math.inf)
    stale = [each for each in in_session if each.method == "initialize" and each.record >= lost_at]
    expect_none((("initialize has a session id", each) for each in stale), expected="initialize without one")

    # Some servers also say 404 in a session that lives, so only those count after which nothing worked.
    refused: list[RecordedExchange] = []
    for each in in_session:
        if each.status == 404 and each.code != METHOD_NOT_FOUND:
            refused.append(each)
        elif 200 <= each.status < 300 and refused and refused[0].reply_record < each.record:
            refused = []
    some(refused, "no session was lost")
    if any(after.record < before.reply_record for before, after in zip(refused, refused[1:])):
        skip("several requests were under way when the session was lost")
    going_on = [each for each in refused[1:] if each.id is not None]
    if len(going_on) >= 2:
        expect_none(((f"it sent {each.method} in the lost session", each) for each in going_on), expected="initialize")
    if not any(
        each.record > refused[0].record
        for one in (conversation, *conversation.later)
        for each in one.exchanges("initialize")
    ):
        skip("the recording does not show what the client did after the 404")


@client_check(
    "client.last-event-id",
    SHOULD,
    BREAKS,
    since="2025-03-26",
    until=LEGACY,
    over=HTTP,
    spec="basic/transports#resumability-and-redelivery",
)
def resumes_from_an_event(conversation: Conversation) -> None:
    """A `Last-Event-ID` header is the id of an event that the server sent in the session.

    Fix: Keep the `id` field of the latest event on each stream, and send it as it is. It is not a JSON-RPC id.
    """
    resuming = _resumptions(conversation)
    given = {event.id for each in conversation.exchanges() for event in each.events}
    if any(conversation.is_masked(each) for each in given if each):
        skip("the ids of the events are masked")
    named = [(each.request_headers[LAST_EVENT].strip(), each) for each in resuming]
    expect_none(((brief(last), each) for last, each in named if last not in given), expected="the id of an event")


@client_check(
    "client.retry-wait",
    MUST,
    MINOR,
    since=LEGACY,
    until=LEGACY,
    over=HTTP,
    spec="basic/transports#sending-messages-to-the-server",
)
def waits_before_it_resumes(conversation: Conversation) -> None:
    """Before it resumes a stream that the server closed, the client waits as long as the stream's `retry` field said.

    Fix: Keep the latest `retry` of each stream, which is in milliseconds, and sleep that long before the GET.
    """
    resuming = _resumptions(conversation)
    closed = {}  # By the id of its last event: when the server closed a stream, and the wait that it had asked for.
    for stream in conversation.exchanges():
        ids = [event.id for event in stream.events if event.id]
        waits = [event.retry for event in stream.events if event.retry is not None]
        if ids and waits and stream.end and stream.end.by == "server":
            closed[ids[-1]] = stream.end, waits[-1]

    def verdicts() -> Iterator[tuple[float, int, RecordedExchange]]:
        for each in resuming:
            last = each.request_headers[LAST_EVENT].strip()
            if last in closed and closed[last][0].record < each.record and not conversation.is_masked(last):
                yield each.started - closed[last][0].time, closed[last][1], each

    def offences() -> Iterator[Offence]:
        for waited, retry, each in some(verdicts(), "the server closed no stream with a retry field"):
            if (waited + _CLOCK_SLACK) * 1000 < retry:
                yield f"it waited {waited * 1000:.0f} ms, where retry was {retry}", each

    expect_none(offences(), expected="a wait of retry milliseconds")


@client_check(
    "client.sse-endpoint", MUST, BREAKS, until=LEGACY, over=SSE, spec="2024-11-05/basic/transports#http-with-sse"
)
def posts_to_the_endpoint(conversation: Conversation) -> None:
    """Over HTTP+SSE, messages are posted to the URL in the `endpoint` event.

    Fix: Wait for the stream's first event, resolve its data against the stream's URL, and POST there, query and all.
    """
    conversation.needs_all_traffic()
    streams = (each for each in conversation.exchanges() if any(event.type == "endpoint" for event in each.events))
    stream = some(streams, "no endpoint event was recorded")[0]
    if any(each.record > stream.record and each.status == 202 for each in conversation.sent):
        return

    # A POST to any other URL is filed under another connection. It may also be the first try of another client, which
    # then opens a stream of its own.
    strays = [each for other in conversation.later for each in other.exchanges("initialize")]
    is_last = not any(other.later for other in conversation.later)
    if not (strays and stream.end and is_last and not conversation.sent):
        skip("the client posted nothing")
    lost = [
        each for each in strays if each.status in (400, 404, 405) and stream.record < each.record < stream.end.record
    ]
    expect_none(
        (
            (f"initialize went elsewhere, and got HTTP {each.status}", each)
            for each in some(lost, "the client posted nothing")
        ),
        expected="a POST to the endpoint",
    )
