"""Cancellation, progress and pagination: the ids, tokens and cursors with which a client refers to earlier messages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ...wire.jsonrpc import member
from ..outcomes import Offence, expect_none, skip, some
from ..results import LISTS
from ..rules import BREAKS, LEGACY, MINOR, MUST, client_check
from ..shape_matching import is_a
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import brief, dig
from .common import TIME_TO_NOTICE, clashes, needs_all_that_the_server_said, was_not_delivered

CANCELLATION = "basic/utilities/cancellation#behavior-requirements"
PROGRESS = "basic/utilities/progress"


def cancellations(conversation: Conversation) -> list[RecordedExchange]:
    conversation.needs_one_client()
    naming = (each for each in conversation.exchanges("notifications/cancelled") if "requestId" in each.params)
    return some(naming, "the client sent no cancellation")


@client_check("client.cancellation", MUST, MINOR, spec=CANCELLATION)
def cancels_only_what_is_running(conversation: Conversation) -> None:
    """A cancellation names a request that the client made, by its exact id, and that had not been answered for two
    seconds or more.

    Fix: Copy the request's `id` into `requestId` without changing its type. Forget a request once it has its response.
    """
    conversation.needs_all_traffic()

    def verdicts() -> Iterator[tuple[str, RecordedExchange]]:
        for each in cancellations(conversation):
            named, request = each.params["requestId"], each.cancels
            if request is None:
                if not each.http_method:  # A POST may overtake the one that it cancels, which may then never be sent.
                    yield f"it cancelled {brief(named)}, which no request had", each
            elif request.id != named:
                yield f"it cancelled {brief(named)}, where the id was {brief(request.id)}", each
            elif request.reply is not None and not request.started_a_task:
                is_late = each.started > request.started + request.seconds + TIME_TO_NOTICE
                yield f"it cancelled {request.subject} long after its response" if is_late else "", each
            else:
                yield "", each

    judged = some(verdicts(), "the request that was cancelled is not in the recording")
    expect_none(((text, each) for text, each in judged if text), expected="the id of a request in progress")


@client_check("client.cancel-initialize", MUST, MINOR, until=LEGACY, spec=CANCELLATION)
def never_cancels_initialize(conversation: Conversation) -> None:
    """`initialize` is never cancelled.

    Fix: If `initialize` takes too long, close the connection.
    """
    wrong = [each for each in cancellations(conversation) if each.cancels and each.cancels.method == "initialize"]
    expect_none((("it cancelled initialize", each) for each in wrong), expected="no cancellation")


@client_check("client.progress-tokens", MUST, MINOR, spec=f"{PROGRESS}#progress-flow")
def keeps_progress_tokens_apart(conversation: Conversation) -> None:
    """No request has the `progressToken` of one that is still waiting for its response.

    Fix: Use the request's id as its token.
    """
    conversation.needs_one_client()
    conversation.needs_all_traffic()
    asking = some(
        (each for each in conversation.sent_requests if "progressToken" in each.meta), "no progress was asked for"
    )
    again = clashes(conversation, asking, lambda each: each.meta["progressToken"])
    expect_none(
        ((f"{each.subject} has the token {brief(each.meta['progressToken'])} too", each) for each in again),
        expected="a token of its own",
    )


@client_check("client.progress", MUST, MINOR, until=LEGACY, spec=PROGRESS)
def reports_progress_as_asked(conversation: Conversation) -> None:
    """A client reports progress only under a token that a request of the server's gave, and with increasing values.

    Fix: Copy `progressToken` from the `_meta` of the server's request, and report nothing if it has none. To get
    progress from the server, put a token in the `_meta` of your own request.
    """
    conversation.needs_one_client()
    needs_all_that_the_server_said(conversation)
    reports = (each for each in conversation.exchanges("notifications/progress") if "progressToken" in each.params)
    sent = some(reports, "the client reported no progress")
    given = Counter(repr(dig(each.params, "_meta", "progressToken")) for each in conversation.received() if each.method)

    def offences() -> Iterator[Offence]:
        latest: dict[str, RecordedExchange] = {}
        for each in sent:
            token, value = repr(each.params["progressToken"]), each.params.get("progress")
            if token not in given:
                yield f"it used the token {brief(each.params['progressToken'])}, which the server did not give", each
            elif is_a(value, float) and not was_not_delivered(each):
                # Only over stdio is the order of two reports certain. A token that is given again starts over.
                before = latest.get(token) if not each.http_method and given[token] == 1 else None
                if before and value <= before.params["progress"]:
                    yield f"it went from {before.params['progress']} to {value}", each
                latest[token] = each

    expect_none(offences(), expected="the server's token, and a greater value")


@client_check("client.cursors", MUST, BREAKS, spec="server/utilities/pagination#implementation-guidelines")
def passes_cursors_back_unchanged(conversation: Conversation) -> None:
    """A `cursor` is a `nextCursor` that the server gave for the same list. Before 2026-07-28, it gave it in the same
    session.

    Fix: Leave `cursor` out for the first page, and then copy each `nextCursor` as it is. Never make one up.
    """
    needs_all_that_the_server_said(conversation)
    if not conversation.modern:
        conversation.needs_one_client()

    def verdicts() -> Iterator[tuple[bool, RecordedExchange]]:
        for method in (*LISTS, "tasks/list"):
            pages = conversation.exchanges(method)
            if any(page.is_ambiguous for page in pages):
                skip("a page cannot be matched with its request")
            given = {member(page.result, "nextCursor", str) for page in pages} - {None}
            # A modern client may have kept the first pages from before the recording.
            began = min(
                (page.reply_record for page in pages if page.result and "cursor" not in page.params), default=None
            )
            for page in pages:
                is_known = not conversation.modern or (began is not None and began < page.record)
                if isinstance(cursor := page.params.get("cursor"), str) and is_known:
                    yield cursor in given, page

    judged = some(verdicts(), "the client sent no cursor")
    expect_none(
        (
            (f"{page.method} has the cursor {brief(page.params['cursor'])}", page)
            for is_right, page in judged
            if not is_right
        ),
        expected="a nextCursor of the server's",
    )
