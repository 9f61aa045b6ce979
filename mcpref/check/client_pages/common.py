"""What several checks of a client need to know about a conversation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from ...wire import jsonrpc
from ...wire.jsonrpc import Message
from ..exchange import NOT_JSON_RPC
from ..outcomes import skip, some
from ..results import items
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange

SESSION = "Mcp-Session-Id"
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


def needs_all_that_the_server_said(conversation: Conversation) -> None:
    """Skip a check that looks for what a message refers to, if that may be missing or in bytes that were not read."""
    conversation.needs_all_traffic()
    if any(flaw == NOT_JSON_RPC for each in conversation.exchanges() for flaw, _ in each.flaws):
        skip("the client may have made out a message in what the server garbled")


def was_not_delivered(exchange: RecordedExchange) -> bool:
    """Whether HTTP refused or lost a message, as for a login or a redirect. It may then be sent again as it is."""
    return exchange.status >= 300 or (exchange.end is not None and not exchange.status)


def clashes(
    conversation: Conversation, every: list[RecordedExchange], value_of: Callable[[RecordedExchange], Any]
) -> Iterator[RecordedExchange]:
    """The requests that have the same id or token as one that was certainly still waiting for its response."""
    cancelled_at = {each.cancels: each.record for each in reversed(conversation.exchanges("notifications/cancelled"))}

    def was_waiting(earlier: RecordedExchange, later: RecordedExchange) -> bool:
        # Requests that shared an id are given no `reply`, but each still has the response that came in its turn.
        response = next((each for each in earlier.received if jsonrpc.is_response(each.message)), None)
        if was_not_delivered(earlier) or (response and response.record < later.record):
            return False
        given_up_at = min(cancelled_at.get(earlier, math.inf), earlier.end.record if earlier.end else math.inf)
        if not later.http_method:
            return given_up_at > later.record
        # Over HTTP, a cancellation or a hang-up may be seen after a request that the client made later.
        return given_up_at == math.inf or 0 <= later.reply_record < given_up_at

    latest: dict[str, RecordedExchange] = {}
    for each in every:
        key = repr(value_of(each))
        if key in latest and was_waiting(latest[key], each):
            yield each
        latest[key] = each


def calls_of_listed_tools(conversation: Conversation) -> list[tuple[RecordedExchange, Message]]:
    """Each call of a tool that had been listed by then, with its definition. One that changed is left out."""
    first: dict[str, tuple[Message, int]] = {}
    changed = set()
    for page in conversation.exchanges("tools/list"):
        for tool, _ in items([page]):
            if first.setdefault(tool["name"], (tool, page.reply_record))[0] != tool:
                changed.add(tool["name"])
    found = []
    for call in conversation.exchanges("tools/call"):
        name = call.params.get("name")
        if isinstance(name, str) and name in first and name not in changed and first[name][1] < call.record:
            found.append((call, first[name][0]))
    return found


def http_requests(conversation: Conversation) -> list[RecordedExchange]:
    """The HTTP requests that are MCP's. A browser or a health check may call at the same address."""

    def is_mcp(each: RecordedExchange) -> bool:
        if not each.request_headers:
            return False  # It was never sent, or the recording does not have its headers.
        if SESSION in each.request_headers or "MCP-Protocol-Version" in each.request_headers:
            return True
        # A 404 or a 405 says that this is no MCP endpoint, as when an HTTP+SSE session is over.
        return each.http_method == "POST" and isinstance(each.sent, dict) and each.status not in (404, 405)

    return some(filter(is_mcp, conversation.exchanges()), "no HTTP request was recorded")


def in_the_session(conversation: Conversation) -> list[RecordedExchange]:
    """The HTTP requests that the client made once it had read the result of `initialize`, and until any other one."""
    opening = handshake(conversation)
    found: list[RecordedExchange] = []
    for each in conversation.once(http_requests):
        # The answer to what the server asked during the handshake may be overtaken by any later POST.
        if (each.answers or each).record < opening.reply_record:
            continue
        if each.method == "initialize":
            break
        if found or each.method != "ping":  # A ping may have been on its way when the result came.
            found.append(each)
    # A client that does not have the server's version ends the session at once, and has no version to name.
    some((each for each in found if each.http_method == "POST"), "the client did not go on after initialize")
    return found
