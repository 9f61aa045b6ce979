"""basic/patterns/subscriptions."""

from __future__ import annotations

from collections.abc import Iterator

from ...wire.jsonrpc import member
from ...wire.revisions import SUBSCRIPTION_ID
from ..probe import Probe
from ..rules import MODERN, MUST, WATCH, check, expect, expect_none, skip, some
from ..turn import Heard, Turn, brief, dig

LISTEN, PAGE = "subscriptions/listen", "basic/patterns/subscriptions"
ACKNOWLEDGED, UPDATED = "notifications/subscriptions/acknowledged", "notifications/resources/updated"
FILTERS = {f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "prompts", "resources")}
FILTERS[UPDATED] = "resourceSubscriptions"


def delivered(server: Probe) -> list[Heard]:
    return some(server.heard(ACKNOWLEDGED, *FILTERS), "nothing came on a subscription")


@check("subscriptions.acknowledged", MUST, since=MODERN, spec=f"{PAGE}#acknowledgment")
def acknowledges_first(server: Probe) -> None:
    """The first message of a subscription is its acknowledgment."""
    turn = server.tour.listen()
    assert turn
    offers = [server.declares(kind, "listChanged") for kind in ("tools", "prompts", "resources")]
    if turn.error and not any(offers) and not server.declares("resources", "subscribe"):
        skip("the server declares nothing to subscribe to")
    first = turn.heard[0].method if turn.heard else None
    expect(first == ACKNOWLEDGED, expected=ACKNOWLEDGED, actual=turn, saying=f"first came {brief(first)}" * bool(first))


@check("subscriptions.id", MUST, since=MODERN, spec=f"{PAGE}#receiving-notifications", phase=WATCH)
def tags_notifications(server: Probe) -> None:
    """Each notification of a subscription carries, in `_meta`, the id of its `subscriptions/listen` request."""
    expect_none(
        (
            (f"{each.method} has the subscriptionId {brief(tag)}", each.turn)
            for each in delivered(server)
            for tag in [dig(each.params, "_meta", SUBSCRIPTION_ID)]
            if each.turn.method != LISTEN or tag != each.turn.id
        ),
        expected="the id of a subscriptions/listen request",
    )


@check("subscriptions.filter", MUST, since=MODERN, spec=f"{PAGE}#opening-a-stream", phase=WATCH)
def sends_only_what_was_asked_for(server: Probe) -> None:
    """A subscription neither acknowledges nor delivers a kind of notification that the client did not ask for."""

    def offences() -> Iterator[tuple[str, Turn]]:
        for each in delivered(server):
            if each.turn.method == LISTEN:
                agreed = member(each.params, "notifications", dict) or {}
                kinds = [kind for kind in FILTERS.values() if agreed.get(kind) or FILTERS.get(str(each.method)) == kind]
                asked = each.turn.params["notifications"]
                yield from ((f"{each.method} came with {kind}", each.turn) for kind in kinds if kind not in asked)

    expect_none(offences(), expected="only what the filter names")
