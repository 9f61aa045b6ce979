"""basic/utilities/progress. On a shared channel, a notification finds its exchange by its token."""

from __future__ import annotations

from ..exchange import Exchange, Received
from ..outcomes import expect_none, some
from ..rules import MINOR, MUST, PASSIVE, check
from ..server_under_test import ServerUnderTest
from ..shape_matching import is_a
from ..values import brief, dig

PAGE = "basic/utilities/progress"


def reports(server: ServerUnderTest) -> list[Received]:
    return some(server.received("notifications/progress"), "the server reported no progress")


def token_of(request: Exchange) -> object:
    return dig(request.params, "_meta", "progressToken")


def known(server: ServerUnderTest) -> list[Received]:
    """The reports whose token was given, each with the exchange that gave it. HTTP may carry them on another stream."""
    every = reports(server)
    by_token = {repr(token_of(exchange)): exchange for exchange in server.exchanges()}
    found = []
    for each in every:
        token = each.params.get("progressToken")
        exchange = each.exchange if token_of(each.exchange) == token else by_token.get(repr(token))
        if token is not None and exchange is not None:
            found.append(each._replace(exchange=exchange))
    return found


@check("progress.token", MUST, MINOR, spec=f"{PAGE}#behavior-requirements", phase=PASSIVE)
def uses_only_given_tokens(server: ServerUnderTest) -> None:
    """Progress is reported only under a token that a request gave.

    Fix: Copy `progressToken` from the `_meta` of the request, and report nothing if it has none.
    """
    server.needs_all_traffic()
    given = {id(each.message) for each in known(server)}
    strays = [each for each in reports(server) if id(each.message) not in given]
    wrong = [(f"it used the token {brief(each.params.get('progressToken'))}", each) for each in strays]
    expect_none(wrong, expected="the request's progressToken")


@check("progress.increases", MUST, MINOR, spec=f"{PAGE}#progress-flow", phase=PASSIVE)
def progress_increases(server: ServerUnderTest) -> None:
    """`progress` is greater in each notification than in the one before.

    Fix: Skip a report whose `progress` is not greater than the last.
    """
    server.needs_all_traffic()  # A later request that has the same token may be what is missing.
    latest: dict[Exchange, float] = {}
    pairs = []
    for each in known(server):
        if is_a(each.params.get("progress"), float):
            if each.exchange in latest:
                pairs.append((each, latest[each.exchange], each.params["progress"]))
            latest[each.exchange] = each.params["progress"]
    expect_none(
        (
            (f"{each.exchange.subject} went from {one} to {two}", each)
            for each, one, two in some(pairs, "no request reported progress twice")
            if two <= one
        ),
        expected="a greater value",
    )


@check("progress.stops", MUST, MINOR, spec=f"{PAGE}#implementation-notes", phase=PASSIVE)
def progress_stops(server: ServerUnderTest) -> None:
    """No progress is reported after the response.

    Fix: Send the last report before the response, and stop whatever else reports.
    """
    server.needs_all_traffic()
    # Order is certain only within one stream. A task keeps the token of its request for as long as it runs.
    in_order = [each for each in reports(server) if token_of(each.exchange) is not None]
    late = [each for each in in_order if each.after_reply and not each.exchange.started_a_task]
    expect_none(
        ((f"{each.exchange.subject} reported progress after its response", each) for each in late),
        expected="none",
    )
