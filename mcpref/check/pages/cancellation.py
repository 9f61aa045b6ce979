"""basic/utilities/cancellation."""

from __future__ import annotations

from ...wire import jsonrpc
from ...wire.jsonrpc import Message
from ..exchange import Exchange
from ..outcomes import does_not_apply, expect, expect_none, skip, some
from ..rules import BREAKS, MINOR, MUST, PASSIVE, PROBE, SHOULD, check
from ..sample import NO_SUCH
from ..server_under_test import ServerUnderTest
from ..values import brief

CANCELLED, PAGE = "notifications/cancelled", "basic/utilities/cancellation"
LONG_ENOUGH = 0.25  # A call must take this many seconds, so that a cancellation is sure to arrive before its end.


def needs_the_notification(server: ServerUnderTest) -> None:
    if server.modern and server.streamable_http:
        does_not_apply("over HTTP this revision cancels by hanging up, and what follows cannot be seen")


@check("cancellation.invalid", SHOULD, BREAKS, spec=f"{PAGE}#error-handling", phase=PROBE)
def ignores_invalid_cancellations(server: ServerUnderTest) -> None:
    """A cancellation of an unknown or finished request, or a malformed one, is ignored.

    Fix: Do nothing when the `requestId` is missing or is not that of a running request. A cancellation often comes too
    late.
    """
    needs_the_notification(server)
    finished = server.barrier()
    for params in ({"requestId": f"{NO_SUCH}-request"}, {"requestId": finished.id}, {"reason": "it names no request"}):
        exchange = server.notify(CANCELLED, params)
        after = server.try_request(server.new_request(server.noop_method))
        expect(
            server.shows_service(after), expected="no effect", actual=exchange, saying=f"afterwards, {after.summary}"
        )
        expect(exchange.reply is None or exchange.status >= 400, expected="no response", actual=exchange, minor=True)


@check("cancellation.no-response", SHOULD, MINOR, spec=f"{PAGE}#behavior-requirements")
def does_not_answer_a_cancelled_call(server: ServerUnderTest) -> None:
    """A cancelled request gets no response. (A server may ignore the cancellation of what it cannot stop, so this is
    never more than a warning.)

    Fix: Stop the work when `notifications/cancelled` names it, and send no response.
    """
    needs_the_notification(server)
    slow = [each for each in server.sample.read_only_calls if each.complete and each.seconds >= LONG_ENOUGH]
    first = min(some(slow, "no read-only tool takes long enough to be cancelled"), key=lambda each: each.seconds)
    params = {key: first.params[key] for key in ("name", "arguments")}
    # Twice, since over HTTP a cancellation can overtake its call, and then rightly does nothing.
    for _ in range(2):
        exchange = cancelled_call(server, params, first.seconds)
        if exchange.reply is None:
            return
    expect(False, expected="no response", actual=exchange)  # pyright: ignore[reportPossiblyUnboundVariable]


def cancelled_call(server: ServerUnderTest, params: Message, seconds: float) -> Exchange:
    exchange = server.send(server.new_request("tools/call", params))
    server.connection_of(exchange).wait(lambda: exchange.reply, min(seconds / 4, 0.2))
    server.barrier()
    server.cancel(exchange)
    server.barrier()
    if exchange.complete:
        skip("the call finished before it could be cancelled")
    server.connection_of(exchange).wait(lambda: exchange.reply or exchange.ended, seconds + server.settings.grace / 2)
    return exchange


@check("cancellation.own-requests", MUST, MINOR, spec=f"{PAGE}#behavior-requirements", phase=PASSIVE)
def cancels_only_its_own(server: ServerUnderTest) -> None:
    """A server cancels only a request that it made; since 2026-07-28, only a subscription.

    Fix: To give up on a client's request, answer it with an error. Do not send `notifications/cancelled`.
    """
    server.needs_all_traffic()
    named = [(each.params.get("requestId"), each) for each in server.received(CANCELLED)]
    own = (each.message["id"] for each in server.received() if jsonrpc.is_request(each.message))
    subscriptions = (each.id for each in server.exchanges("subscriptions/listen"))
    allowed = set(map(repr, subscriptions if server.modern else own)) if named else set()
    wrong = [(f"it cancelled {brief(request)}", each) for request, each in named if repr(request) not in allowed]
    expect_none(wrong, expected="no cancellation of anything else")
