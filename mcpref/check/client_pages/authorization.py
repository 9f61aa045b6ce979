"""basic/authorization: how a client presents its token. The login itself is not judged."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..outcomes import Offence, expect_none, some
from ..rules import BREAKS, HTTP, MUST, SECURITY, SSE, client_check
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange

SECTION = "basic/authorization#token-requirements"


def _has_token(request: RecordedExchange) -> bool:
    return "Authorization" in request.request_headers


@client_check("client.token-in-url", MUST, SECURITY, since="2025-03-26", over=HTTP + SSE, spec=SECTION)
def keeps_the_token_out_of_the_url(conversation: Conversation) -> None:
    """No request has an `access_token` in the query of its URL.

    Fix: Send the token as `Authorization: Bearer ...`. URLs end up in logs, so also have this one revoked.
    """
    requests = [each for each in conversation.exchanges() if each.url]
    wrong = [each for each in requests if re.search(r"[?&]access_token=", each.url)]
    if not wrong:
        some(filter(_has_token, requests), "the client sent no token")
    expect_none(((f"the URL of a {each.http_method} has one", each) for each in wrong), expected="no token in a URL")


@client_check("client.token-every-time", MUST, BREAKS, since="2025-03-26", over=HTTP + SSE, spec=SECTION)
def sends_the_token_every_time(conversation: Conversation) -> None:
    """Once its token has been accepted, a client is not refused for leaving it out. It may drop a token that has
    expired, if it then logs in and sends the request again.

    Fix: Send `Authorization` with every HTTP request: also with notifications, the GET and the DELETE.
    """
    conversation.needs_one_client()
    conversation.needs_all_traffic()
    requests = [each for each in conversation.exchanges() if each.request_headers]
    accepted = some(
        (each for each in requests if _has_token(each) and 200 <= each.status < 300), "no token was accepted"
    )
    last_with_token = {(each.http_method, each.method): each.record for each in requests if _has_token(each)}

    def offences() -> Iterator[Offence]:
        for each in requests:
            if _has_token(each) or each.status != 401 or each.record < accepted[0].reply_record:
                continue
            was_sent_again = last_with_token.get((each.http_method, each.method), -1) > each.record
            # Otherwise the recording may have stopped during a login.
            went_on = accepted[-1].record > each.record or each.http_method == "DELETE"
            if went_on and not was_sent_again:
                yield f"{each.method or each.http_method} has none, and got HTTP 401", each

    expect_none(offences(), expected="an Authorization header")
