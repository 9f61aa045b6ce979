"""basic/transports of 2024-11-05: HTTP with SSE. Servers use it with later revisions too."""

from __future__ import annotations

from ...masking import mask_url
from ..outcomes import expect, expect_none, no_answer
from ..rules import BREAKS, IMPLIED, LEGACY, MUST, PASSIVE, PROBE, SECURITY, SSE, check
from ..server_under_test import ServerUnderTest
from ..values import brief
from .common import FOREIGN_ORIGIN, URI_REFERENCE, refuses_the_origin

PAGE = "2024-11-05/basic/transports"


@check("sse.endpoint", MUST, BREAKS, until=LEGACY, over=SSE, spec=f"{PAGE}#http-with-sse")
def names_its_endpoint(server: ServerUnderTest) -> None:
    """A new stream gives an `endpoint` event that holds a URI.

    Fix: Percent-encode the URI in the `endpoint` event.
    """
    stream = server.connection.exchanges[0]
    text = next(event.data for event in stream.events if event.type == "endpoint").decode("utf-8", "replace").strip()
    expect(URI_REFERENCE.fullmatch(text), expected="a URI", actual=stream, saying=brief(mask_url(text)))


@check("sse.message-events", IMPLIED, BREAKS, until=LEGACY, over=SSE, spec=f"{PAGE}#http-with-sse", phase=PASSIVE)
def sends_message_events(server: ServerUnderTest) -> None:
    """Messages come as events of the type `message`.

    Fix: Send each message with `event: message`.
    """
    events = [(event, each) for each in server.exchanges() for event in each.events if b'"jsonrpc"' in event.data]
    wrong = [
        (f"an event of the type {brief(event.type)}", exchange) for event, exchange in events if event.type != "message"
    ]
    expect_none(wrong, expected="event: message")


@check("sse.origin", MUST, SECURITY, until=LEGACY, over=SSE, spec=f"{PAGE}#security-warning", phase=PROBE)
def refuses_a_foreign_origin(server: ServerUnderTest) -> None:
    """A stream is refused to an Origin that the server has no reason to trust.

    Fix: Answer with 403 when there is an `Origin` header that is not on your list. Unless you check `Host` instead, a
    web page can reach the server through its visitor's browser, by DNS rebinding.
    """
    stream = server.connect(headers=FOREIGN_ORIGIN).exchanges[0]
    if not stream.status:
        raise no_answer(stream)
    refuses_the_origin(stream, with_403=False)
