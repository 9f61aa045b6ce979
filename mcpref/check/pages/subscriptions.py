"""basic/patterns/subscriptions."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire.jsonrpc import member
from ...wire.revisions import SUBSCRIPTION_ID
from ..exchange import Exchange, Received
from ..outcomes import expect, expect_none, skip, some
from ..rules import MODERN, MUST, PASSIVE, check
from ..server_under_test import ServerUnderTest
from ..values import brief, dig

LISTEN, PAGE = "subscriptions/listen", "basic/patterns/subscriptions"
ACKNOWLEDGED, UPDATED = "notifications/subscriptions/acknowledged", "notifications/resources/updated"
FILTERS = {f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "prompts", "resources")}
FILTERS[UPDATED] = "resourceSubscriptions"


def delivered(server: ServerUnderTest) -> list[Received]:
    return some(server.received(ACKNOWLEDGED, *FILTERS), "nothing came on a subscription")


@check("subscriptions.acknowledged", MUST, since=MODERN, spec=f"{PAGE}#acknowledgment")
def acknowledges_first(server: ServerUnderTest) -> None:
    """The first message of a subscription is its acknowledgment."""
    exchange = server.sample.listen()
    assert exchange
    offers = [server.declares(kind, "listChanged") for kind in ("tools", "prompts", "resources")]
    if exchange.error and not any(offers) and not server.declares("resources", "subscribe"):
        skip("the server declares nothing to subscribe to")
    first = exchange.received[0].method if exchange.received else None
    expect(
        first == ACKNOWLEDGED,
        expected=ACKNOWLEDGED,
        actual=exchange,
        saying=f"first came {brief(first)}" if first else "",
    )


@check("subscriptions.id", MUST, since=MODERN, spec=f"{PAGE}#receiving-notifications", phase=PASSIVE)
def tags_notifications(server: ServerUnderTest) -> None:
    """Each notification of a subscription carries, in `_meta`, the id of its `subscriptions/listen` request."""
    expect_none(
        (
            (f"{each.method} has the subscriptionId {brief(tag)}", each.exchange)
            for each in delivered(server)
            for tag in [dig(each.params, "_meta", SUBSCRIPTION_ID)]
            if each.exchange.method != LISTEN or tag != each.exchange.id
        ),
        expected="the id of a subscriptions/listen request",
    )


@check("subscriptions.filter", MUST, since=MODERN, spec=f"{PAGE}#opening-a-stream", phase=PASSIVE)
def sends_only_what_was_asked_for(server: ServerUnderTest) -> None:
    """A subscription neither acknowledges nor delivers a kind of notification that the client did not ask for."""

    def offences() -> Iterator[tuple[str, Exchange]]:
        for each in delivered(server):
            if each.exchange.method == LISTEN:
                agreed = member(each.params, "notifications", dict) or {}
                kinds = [kind for kind in FILTERS.values() if agreed.get(kind) or FILTERS.get(str(each.method)) == kind]
                asked = each.exchange.params["notifications"]
                yield from ((f"{each.method} came with {kind}", each.exchange) for kind in kinds if kind not in asked)

    expect_none(offences(), expected="only what the filter names")
