"""schema: the shape of a client's requests and notifications."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .. import shape_matching
from ..client_shapes import CLIENT_MESSAGES, CLIENT_METHODS
from ..outcomes import expect_none, skip
from ..rules import ADVICE, BREAKS, MUST, client_check
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from .meta import REQUIRED

# `client.meta-required` reports these.
_LACKS_META = re.compile(rf"message\.params(\._meta(\.({'|'.join(REQUIRED)}))?)? is missing")

EXAMPLES = {
    "initialize": '{"protocolVersion": "...", "capabilities": {}, "clientInfo": {"name": "...", "version": "..."}}',
    "tools/call": '{"name": "...", "arguments": {"city": "Paris"}}',
    "resources/read": '{"uri": "..."}',
    "prompts/get": '{"name": "...", "arguments": {"count": "3"}}',
}


def _departures(conversation: Conversation, *, spelling: bool) -> Iterator[tuple[str, RecordedExchange]]:
    """The problems of the messages that the revision defines. `client.envelope` reports params that are no object."""
    matchers = {
        method: shape_matching.matcher(shape, conversation.revision, spelling=spelling)
        for method in CLIENT_METHODS
        if conversation.exchanges(method)
        and (shape := shape_matching.find(CLIENT_MESSAGES, method, conversation.revision))
    }
    if not matchers:
        skip("the client sent no request or notification that the revision defines")
    for each in conversation.sent:
        if each.method in matchers and (each.params or isinstance(each.sent.get("params", {}), dict)):
            for text in matchers[each.method](each.sent):
                yield f"message{text}", each


@client_check("client.params", MUST, BREAKS, spec="basic#schema")
def params_have_their_shapes(conversation: Conversation) -> None:
    """Every request and notification that the revision defines has the params that its schema gives it.

    Fix: Give each member that is named here the spelling and the type that the schema has. Leave an optional member
    out, and do not send null for it.
    """
    offences = [
        (f"{each.method}: {text}", each)
        for text, each in _departures(conversation, spelling=False)
        if not (conversation.modern and each.id is not None and _LACKS_META.match(text))
    ]
    method = offences[0][1].method if offences else ""
    fix = f"Spell and nest the params of `{method}` as in `{EXAMPLES[method]}`." if method in EXAMPLES else ""
    expect_none(offences, expected=f"the shapes of {conversation.revision}", fix=fix)


@client_check("client.spelling", ADVICE, BREAKS, spec="basic#schema")
def spells_members_in_camel_case(conversation: Conversation) -> None:
    """No optional member of the params is sent under another spelling, such as `progress_token` for `progressToken`.

    Fix: Rename the member to its camelCase name. Servers ignore any other.
    """
    misspelt = _departures(conversation, spelling=True)
    expect_none(((f"{each.method}: {text}", each) for text, each in misspelt), expected="the schema's own names")
