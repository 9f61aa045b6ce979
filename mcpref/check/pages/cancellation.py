"""basic/utilities/cancellation."""

from __future__ import annotations

from ...wire import jsonrpc
from ...wire.jsonrpc import Message
from ..probe import Probe
from ..rules import DISTURB, MUST, SHOULD, WATCH, check, expect, expect_none, skip, some
from ..tour import NO_SUCH
from ..turn import Turn, brief

CANCELLED, PAGE = "notifications/cancelled", "basic/utilities/cancellation"
LONG_ENOUGH = 0.25  # seconds that a call must take for a cancellation to be sure to overtake it


def needs_the_notification(server: Probe) -> None:
    if server.modern and server.http:
        skip("over HTTP this revision cancels by hanging up, and what follows cannot be seen")


@check("cancellation.invalid", SHOULD, spec=f"{PAGE}#error-handling", phase=DISTURB)
def ignores_invalid_cancellations(server: Probe) -> None:
    """A cancellation of an unknown or finished request, or a malformed one, is ignored."""
    needs_the_notification(server)
    finished = server.fence()
    for params in ({"requestId": f"{NO_SUCH}-request"}, {"requestId": finished.id}, {"reason": "it names no request"}):
        turn = server.notify(CANCELLED, params)
        after = server.attempt(server.message(server.harmless))
        expect(after.answered, expected="no effect", actual=turn, saying=f"the next request got none: {after.summary}")
        expect(turn.reply is None or turn.status >= 400, expected="no response", actual=turn)


@check("cancellation.no-response", SHOULD, spec=f"{PAGE}#behavior-requirements")
def does_not_answer_a_cancelled_call(server: Probe) -> None:
    """A cancelled request gets no response. (A server may ignore the cancellation of what it cannot stop, so this is
    never more than a warning.)"""
    needs_the_notification(server)
    slow = [turn for turn in server.tour.calls if turn.complete and turn.seconds >= LONG_ENOUGH]
    first = min(some(slow, "no read-only tool takes long enough to be cancelled"), key=lambda turn: turn.seconds)
    params = {key: first.params[key] for key in ("name", "arguments")}
    # Twice, since over HTTP a cancellation can overtake its call, and then rightly does nothing.
    for _ in range(2):
        turn = cancelled_call(server, params, first.seconds)
        if turn.reply is None:
            return
    expect(False, expected="no response", actual=turn)


def cancelled_call(server: Probe, params: Message, seconds: float) -> Turn:
    turn = server.send(server.message("tools/call", params))
    turn.link.wait(lambda: turn.reply, min(seconds / 4, 0.2))
    server.fence()
    server.cancel(turn)
    server.fence()
    if turn.complete:
        skip("the call finished before it could be cancelled")
    turn.link.wait(lambda: turn.reply or turn.ended, seconds + server.target.grace / 2)
    return turn


@check("cancellation.own-requests", MUST, spec=f"{PAGE}#behavior-requirements", phase=WATCH)
def cancels_only_its_own(server: Probe) -> None:
    """A server cancels only a request that it made; since 2026-07-28, only a subscription."""
    own = [each.message["id"] for each in server.heard() if jsonrpc.is_request(each.message)]
    allowed = [turn.id for turn in server.turns("subscriptions/listen")] if server.modern else own
    named = [(each.params.get("requestId"), each.turn) for each in server.heard(CANCELLED)]
    wrong = [(f"it cancelled {brief(request)}", turn) for request, turn in named if request not in allowed]
    expect_none(wrong, expected="no cancellation of anything else")
