"""basic: the JSON-RPC messages of a client."""

from __future__ import annotations

from collections.abc import Iterator

from ..outcomes import Offence, expect_none, some
from ..rules import BREAKS, LEGACY, MUST, client_check
from ..traffic.conversation import Conversation
from ..values import brief


@client_check("client.request-ids", MUST, BREAKS, until=LEGACY, spec="basic#requests")
def never_reuses_an_id(conversation: Conversation) -> None:
    """No two requests in a session have the same id.

    Fix: Take the ids of your requests from a counter.
    """
    conversation.needs_one_client()

    def offences() -> Iterator[Offence]:
        used = set()
        for each in some(conversation.sent_requests, "the client made no request"):
            if repr(each.id) in used:
                yield f"{each.method} has the id {brief(each.id)} again", each
            if each.status < 300:  # A request that HTTP refused, as for a login, may be sent again as it is.
                used.add(repr(each.id))

    expect_none(offences(), expected="a new id")
