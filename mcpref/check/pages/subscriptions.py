"""basic/patterns/subscriptions."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire.jsonrpc import METHOD_NOT_FOUND, member
from ...wire.revisions import SUBSCRIPTION_ID
from ..exchange import Exchange, Received
from ..outcomes import Offence, does_not_apply, expect, expect_none, some
from ..rules import BREAKS, IMPLIED, MINOR, MODERN, MUST, PASSIVE, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig

LISTEN, PAGE = "subscriptions/listen", "basic/patterns/subscriptions"
ACKNOWLEDGED, UPDATED = "notifications/subscriptions/acknowledged", "notifications/resources/updated"
FILTERS = {f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "prompts", "resources")}
FILTERS[UPDATED] = "resourceSubscriptions"


def delivered(server: ServerUnderTest) -> list[Received]:
    return some(server.received(ACKNOWLEDGED, *FILTERS), "nothing came on a subscription")


def subscriptions(server: ServerUnderTest) -> list[Exchange]:
    if server.is_live:
        exchange = server.sample.listen()
        assert exchange
        # Something else may have come first, such as a log message.
        server.connection_of(exchange).wait(lambda: exchange.reply or is_acknowledged(exchange), server.settings.grace)
        exchanges = [exchange]
    else:
        server.needs_all_traffic()
        heard = (each for each in server.exchanges(LISTEN) if each.received)
        fair = (each for each in heard if each.error is None or server.is_servers_doing(each))
        exchanges = some(fair, "no subscription with an answer was recorded")
    if any(each.error for each in exchanges):
        offers = [server.declares(kind, "listChanged") for kind in ("tools", "prompts", "resources")]
        if not any(offers) and not server.declares("resources", "subscribe"):
            does_not_apply("the server declares nothing to subscribe to")
    return exchanges


def is_acknowledged(exchange: Exchange) -> bool:
    return any(each.method == ACKNOWLEDGED for each in exchange.received)


def is_refused(exchange: Exchange) -> bool:
    """Whether the server has the method and turned this request down, as it may when it is at a limit."""
    return exchange.error is not None and exchange.code != METHOD_NOT_FOUND and not is_acknowledged(exchange)


@check("subscriptions.accepted", IMPLIED, MINOR, since=MODERN, spec=f"{PAGE}#opening-a-stream", recorded=True)
def accepts_a_subscription(server: ServerUnderTest) -> None:
    """A server that declares `listChanged` or `subscribe` does not turn a subscription down.

    Fix: If you limit the number of subscriptions, make sure that one is freed when its stream closes. A client that is
    turned down never hears of a change.
    """
    exchanges = subscriptions(server)
    for exchange in exchanges:
        expect(not is_refused(exchange), expected="a subscription", actual=exchange)
    some(filter(is_acknowledged, exchanges), f"it was not acknowledged: {exchanges[0].summary}")


@check("subscriptions.acknowledged", MUST, BREAKS, since=MODERN, spec=f"{PAGE}#acknowledgment", recorded=True)
def acknowledges_first(server: ServerUnderTest) -> None:
    """The first message of a subscription is its acknowledgment.

    Fix: Implement `subscriptions/listen`, and send `notifications/subscriptions/acknowledged` before anything else on
    it.
    """
    accepted = (each for each in subscriptions(server) if not is_refused(each))
    for exchange in some(accepted, "the subscription was refused; see subscriptions.accepted"):
        first = exchange.received[0].method if exchange.received else None
        saying = f"first came {brief(first)}" if first else ""
        expect(first == ACKNOWLEDGED, expected=ACKNOWLEDGED, actual=exchange, saying=saying)


@check("subscriptions.id", MUST, BREAKS, since=MODERN, spec=f"{PAGE}#receiving-notifications", phase=PASSIVE)
def tags_notifications(server: ServerUnderTest) -> None:
    """Each notification of a subscription carries, in `_meta`, the id of its `subscriptions/listen` request.

    Fix: Put the id of the request in the `_meta` of each notification, under `io.modelcontextprotocol/subscriptionId`.
    """
    server.needs_all_traffic()
    expect_none(
        (
            (f"{each.method} has the subscriptionId {brief(tag)}", each)
            for each in delivered(server)
            for tag in [dig(each.params, "_meta", SUBSCRIPTION_ID)]
            if each.exchange.method != LISTEN or tag != each.exchange.id
        ),
        expected="the id of a subscriptions/listen request",
    )


@check("subscriptions.filter", MUST, MINOR, since=MODERN, spec=f"{PAGE}#opening-a-stream", phase=PASSIVE)
def sends_only_what_was_asked_for(server: ServerUnderTest) -> None:
    """A subscription neither acknowledges nor delivers a kind of notification that the client did not ask for.

    Fix: Keep the `notifications` filter of each subscription, and acknowledge and send only what it names.
    """

    def offences() -> Iterator[Offence]:
        for each in delivered(server):
            if each.exchange.method == LISTEN:
                agreed = member(each.params, "notifications", dict) or {}
                kinds = [kind for kind in FILTERS.values() if agreed.get(kind) or FILTERS.get(str(each.method)) == kind]
                asked = member(each.exchange.params, "notifications", dict) or {}
                yield from ((f"{each.method} came with {kind}", each) for kind in kinds if not asked.get(kind))

    expect_none(offences(), expected="only what the filter names")
