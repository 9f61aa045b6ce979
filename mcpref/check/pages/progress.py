"""basic/utilities/progress. On a shared channel, a notification finds its exchange by its token."""

from __future__ import annotations

from ..exchange import Received
from ..outcomes import expect_none, some
from ..rules import MINOR, MUST, PASSIVE, check
from ..server_under_test import ServerUnderTest
from ..shape_matching import is_a
from ..values import brief, dig

PAGE = "basic/utilities/progress"


def reports(server: ServerUnderTest) -> list[Received]:
    return some(server.received("notifications/progress"), "the server reported no progress")


def known(server: ServerUnderTest) -> list[Received]:
    """The reports whose token was given, each with the exchange that gave it. HTTP may carry them on another stream."""
    exchanges = {dig(exchange.params, "_meta", "progressToken"): exchange for exchange in server.exchanges()}
    return [
        each._replace(exchange=exchanges[token])
        for each in reports(server)
        if isinstance(token := each.params.get("progressToken"), str) and token in exchanges
    ]


@check("progress.token", MUST, MINOR, spec=f"{PAGE}#behavior-requirements", phase=PASSIVE)
def uses_only_given_tokens(server: ServerUnderTest) -> None:
    """Progress is reported only under a token that a request gave.

    Fix: Copy `progressToken` from the `_meta` of the request, and report nothing if it has none.
    """
    given = {id(each.message) for each in known(server)}
    strays = [each for each in reports(server) if id(each.message) not in given]
    wrong = [(f"it used the token {brief(each.params.get('progressToken'))}", each.exchange) for each in strays]
    expect_none(wrong, expected="the request's progressToken")


@check("progress.increases", MUST, MINOR, spec=f"{PAGE}#progress-flow", phase=PASSIVE)
def progress_increases(server: ServerUnderTest) -> None:
    """`progress` is greater in each notification than in the one before.

    Fix: Skip a report whose `progress` is not greater than the last.
    """
    steps = [
        (each.exchange, each.params["progress"]) for each in known(server) if is_a(each.params.get("progress"), float)
    ]
    pairs = [(exchange, one, two) for (exchange, one), (other, two) in zip(steps, steps[1:]) if exchange is other]
    expect_none(
        (
            (f"{exchange.subject} went from {one} to {two}", exchange)
            for exchange, one, two in some(pairs, "no request reported progress twice")
            if two <= one
        ),
        expected="a greater value",
    )


@check("progress.stops", MUST, MINOR, spec=f"{PAGE}#implementation-notes", phase=PASSIVE)
def progress_stops(server: ServerUnderTest) -> None:
    """No progress is reported after the response.

    Fix: Send the last report before the response, and stop whatever else reports.
    """
    # Order is certain only within one stream.
    in_order = [each for each in reports(server) if dig(each.exchange.params, "_meta", "progressToken")]
    late = [each for each in in_order if each.after_reply]
    expect_none(
        ((f"{each.exchange.subject} reported progress after its response", each.exchange) for each in late),
        expected="none",
    )
