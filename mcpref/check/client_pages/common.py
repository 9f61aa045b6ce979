"""What several checks of a client need to know about a conversation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...wire import jsonrpc
from ..outcomes import some
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange

# The seconds after which a client has surely seen a message. Until then, what it sends may have crossed that one.
TIME_TO_NOTICE = 2.0


def requests(conversation: Conversation) -> list[RecordedExchange]:
    """The client's requests. A notification that wrongly has an id is not one."""
    found = (each for each in conversation.sent_requests if not each.method.startswith("notifications/"))
    return some(found, "the client made no request")


def responses(conversation: Conversation) -> list[RecordedExchange]:
    """What the client sent in answer to the server's own requests."""
    unnamed = (each for each in conversation.exchanges("") if isinstance(each.sent, dict))
    return [each for each in unnamed if "method" not in each.sent and each.sent.keys() & {"result", "error"}]


def handshake(conversation: Conversation) -> RecordedExchange:
    """The `initialize` that worked."""
    worked = (each for each in conversation.exchanges("initialize") if each.result is not None)
    return some(worked, "no initialize that worked was recorded")[0]


def was_not_delivered(exchange: RecordedExchange) -> bool:
    """Whether HTTP refused or lost a message, as for a login or a redirect. It may then be sent again as it is."""
    return exchange.status >= 300 or (exchange.end is not None and not exchange.status)


def was_waiting(request: RecordedExchange, record: int) -> bool:
    """Whether the client was certainly still waiting for the response to a request at this record."""
    if request.is_cancelled or was_not_delivered(request):
        return False
    # Requests that shared an id are given no `reply`, but each still has the response that came in its turn.
    response = next((each for each in request.received if jsonrpc.is_response(each.message)), None)
    return request.end is None if response is None else response.record > record


def clashes(every: list[RecordedExchange], value_of: Callable[[RecordedExchange], Any]) -> Iterator[RecordedExchange]:
    """The requests that have the same id or token as one that is still waiting."""
    latest: dict[str, RecordedExchange] = {}
    for each in every:
        key = repr(value_of(each))
        if key in latest and was_waiting(latest[key], each.record):
            yield each
        latest[key] = each
