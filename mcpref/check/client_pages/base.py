"""basic: the JSON-RPC messages of a client."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ...wire.jsonrpc import METHOD_NOT_FOUND
from .. import shape_matching, shapes
from ..client_shapes import CLIENT_METHODS
from ..exchange import NOT_JSON_RPC, NOT_UTF_8
from ..outcomes import Offence, expect_none, skip, some
from ..pages.base import REVISION_WITH_BATCHES
from ..rules import BREAKS, IMPLIED, LEGACY, MODERN, MUST, client_check
from ..shape_matching import is_a
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import brief, dig
from .common import SESSION, clashes, needs_all_that_the_server_said, requests, responses, was_not_delivered

# Ids have checks of their own.
_ENVELOPES = {
    "method": {"jsonrpc": "2.0", "method": str, "params?": dict},
    "result": {"jsonrpc": "2.0", "result": dict},
    "error": {"jsonrpc": "2.0", "error": shapes.ERROR},
}


def _payloads(conversation: Conversation) -> list[RecordedExchange]:
    return some((each for each in conversation.exchanges() if each.sent is not None), "the client sent nothing")


def _messages(conversation: Conversation) -> list[RecordedExchange]:
    return conversation.sent or skip("the client sent no message")


@client_check("client.json", MUST, BREAKS, spec="basic/transports")
def sends_only_json(conversation: Conversation) -> None:
    """Each line on the server's stdin, and the body of each POST, is one JSON object.

    Fix: Write each message with a JSON library, without indentation and without NaN. Over stdio, end it with one
    newline and write nothing else, not even a `Content-Length` header.
    """

    def offences() -> Iterator[Offence]:
        for each in _payloads(conversation):
            if not isinstance(each.sent, dict) and each.sent_flaw != NOT_UTF_8:
                yield f"it sent {brief(each.sent)}", each
            elif each.sent_flaw == NOT_JSON_RPC:
                yield f"{each.method or 'a response'} came in text that is not one JSON value", each

    expect_none(offences(), expected="one JSON object")


@client_check("client.utf-8", IMPLIED, BREAKS, then={"2025-03-26": MUST}, spec="basic/transports")
def speaks_utf_8(conversation: Conversation) -> None:
    """Messages are encoded in UTF-8.

    Fix: Encode what you send as UTF-8 whatever the system's locale is, or escape all that is not ASCII.
    """
    wrong = [each for each in _payloads(conversation) if each.sent_flaw == NOT_UTF_8]
    expect_none(((f"{each.method or 'a message'} is not", each) for each in wrong), expected="UTF-8")


@client_check("client.envelope", MUST, BREAKS, spec="basic#messages")
def speaks_json_rpc(conversation: Conversation) -> None:
    """Every message is a JSON-RPC 2.0 request, notification, result or error, and only one of these. `params` and a
    `result` are objects, and an error has an integer code and a message.

    Fix: Put `"jsonrpc": "2.0"` in every message. Leave out `params` if there are none, and do not send null for them.
    """

    def offences() -> Iterator[Offence]:
        for each in _messages(conversation):
            if each.method and each.is_well_formed and "result" not in each.sent and "error" not in each.sent:
                continue
            kinds = [kind for kind in _ENVELOPES if kind in each.sent]
            if len(kinds) != 1:
                yield f"a message has {' and '.join(kinds) or 'no method, result or error'}", each
                continue
            for text in shape_matching.problems(each.sent, _ENVELOPES[kinds[0]], conversation.revision, "message"):
                yield f"{each.method or 'a message'}: {text}", each

    expect_none(offences(), expected="JSON-RPC 2.0")


@client_check("client.id-form", MUST, BREAKS, spec="basic#messages")
def gives_ids_to_requests_only(conversation: Conversation) -> None:
    """A request has an id that is a string or an integer, and never null. A notification has no id.

    Fix: Give each request an `id` from a counter. Leave `id` out of every message whose method starts with
    `notifications/`, and wait for no response to it.
    """

    def offences() -> Iterator[Offence]:
        for each in some((each for each in conversation.sent if each.method), "the client sent no method"):
            if each.method.startswith("notifications/"):
                if "id" in each.sent:
                    yield f"{each.method} has the id {brief(each.id)}", each
            elif "id" not in each.sent:
                if each.method in CLIENT_METHODS:  # An extension's method may be a notification.
                    yield f"{each.method} has no id", each
            elif not isinstance(each.id, str) and not is_a(each.id, int):
                yield f"{each.method} has the id {brief(each.id)}", each

    expect_none(offences(), expected="a string or an integer in a request, and no id in a notification")


@client_check("client.request-ids", MUST, BREAKS, until=LEGACY, spec="basic#requests")
def never_reuses_an_id(conversation: Conversation) -> None:
    """No two requests in a session have the same id.

    Fix: Take the ids of your requests from a counter.
    """
    conversation.needs_one_client()

    def offences() -> Iterator[Offence]:
        used: set[str] = set()
        for each in conversation.once(requests):
            if each.method == "initialize":
                used.clear()  # It begins another session.
            elif conversation.connection.session_id and each.http_method and SESSION not in each.request_headers:
                continue  # It is in no session, and may be another client's. `client.session-id` reports it.
            if repr(each.id) in used:
                yield f"{each.method} has the id {brief(each.id)} again", each
            if not was_not_delivered(each):
                used.add(repr(each.id))

    expect_none(offences(), expected="a new id")


@client_check("client.pending-ids", MUST, BREAKS, since=MODERN, spec="basic#requests")
def keeps_pending_ids_apart(conversation: Conversation) -> None:
    """No request has the id of one that is still waiting for its response.

    Fix: Take the ids of your requests from a counter.
    """
    conversation.needs_one_client()
    conversation.needs_all_traffic()
    again = clashes(conversation, conversation.once(requests), lambda each: each.id)
    expect_none(
        ((f"{each.method} has the id {brief(each.id)} of a request that is waiting", each) for each in again),
        expected="a free id",
    )


@client_check("client.batches", IMPLIED, BREAKS, then={REVISION_WITH_BATCHES: MUST}, spec="basic#messages")
def sends_no_batch(conversation: Conversation) -> None:
    """Messages are not sent in an array. Only 2025-03-26 allows that, and not for `initialize`.

    Fix: Send each message by itself. You need not wait for one response before you send the next request.
    """
    may_batch = conversation.revision == REVISION_WITH_BATCHES or not conversation.knows_revision
    wrong = [
        each for each in _messages(conversation) if each.in_batch and (each.method == "initialize" or not may_batch)
    ]
    expect_none(((f"{each.method or 'a response'} is in a batch", each) for each in wrong), expected="a single message")


@client_check("client.responses", MUST, BREAKS, spec="basic#responses")
def responds_only_to_requests(conversation: Conversation) -> None:
    """Each response answers a request of the server's that has not been answered, and has its id. In 2026-07-28 a
    server makes no requests, so a client sends no responses.

    Fix: Respond once to each message that has a `method` and an `id`, and copy the `id` as it is. Send nothing for a
    notification. Put the answers to `inputRequests` into the `inputResponses` of a new request.
    """
    needs_all_that_the_server_said(conversation)
    if conversation.is_only_a_probe:
        skip("the server is of the other era")
    if not conversation.modern:
        conversation.needs_one_client()
    sent = responses(conversation)
    if not sent and not (conversation.modern and conversation.sent):
        skip("the client sent no response")
    asked = Counter(
        repr(each.message["id"]) for each in conversation.received() if each.method and "id" in each.message
    )

    def offences() -> Iterator[Offence]:
        for each in sent:
            named = each.sent.get("id")
            if asked[repr(named)] > 0:
                asked[repr(named)] -= not was_not_delivered(each)
            elif repr(named) in asked:
                yield f"the request {brief(named)} was answered twice", each
            elif named is not None:
                yield f"a response has the id {brief(named)}, which no request had", each
            elif dig(each.sent, "error", "code") in (None, METHOD_NOT_FOUND):
                # Any other error may be about a message that could not be read, and then has no id to give.
                yield "a response has no id", each

    expect_none(offences(), expected="one response to each request, with its id")
