"""schema: the shape of a client's requests and notifications."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...wire.jsonrpc import METHOD_NOT_FOUND
from .. import shape_matching
from ..client_shapes import CLIENT_MESSAGES, CLIENT_METHODS
from ..outcomes import Offence, expect_none, skip, some
from ..rules import ADVICE, BREAKS, MUST, client_check
from ..shapes import SERVER_MESSAGES
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import brief
from .meta import REQUIRED

# `client.meta-required` reports these.
_LACKS_META = re.compile(rf"message\.params(\._meta(\.({'|'.join(REQUIRED)}))?)? is missing")

_MEANT_AS_ARGUMENTS = ("args", "argument", "parameters", "params", "input")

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
    """No optional member of the params is sent under another spelling, such as `progress_token` for `progressToken`,
    or `args` for `arguments`.

    Fix: Rename the member as the schema has it, in camelCase. Servers ignore any other name.
    """
    misspelt = list(_departures(conversation, spelling=True))
    for call in conversation.exchanges("tools/call", "prompts/get"):
        if "arguments" not in call.params:
            names = (name for name in _MEANT_AS_ARGUMENTS if name in call.params)
            misspelt += [(f'"{name}" stands in the place of params.arguments', call) for name in names]
    expect_none(((f"{each.method}: {text}", each) for text, each in misspelt), expected="the schema's own names")


def _words(method: str) -> frozenset[str]:
    """What `tools/list`, `tool.list` and `listTools` have in common."""
    words = {word.lower().removesuffix("s") for word in re.findall("[A-Z]?[a-z]+", method)}
    return frozenset(words - {"notification"})


@client_check("client.method-names", ADVICE, BREAKS, spec="basic#schema")
def names_methods_as_the_schema_does(conversation: Conversation) -> None:
    """No method is a misspelling of one in the schema, such as `list_tools`, or one that only servers send. A method
    that this server has is left alone.

    Fix: Copy the method's name from the specification, as in `tools/list` and `tools/call`.
    """
    named = some((each for each in conversation.sent if each.method), "the client sent no method")
    meant = {_words(method): method for method in CLIENT_METHODS}
    of_servers = {key.split()[0] for key in SERVER_MESSAGES}

    def offences() -> Iterator[Offence]:
        for each in named:
            # `client.initialized` reports the notification of the handshake.
            if each.method in CLIENT_METHODS or (each.id is None and "initialize" in each.method):
                continue
            if each.method in of_servers and each.result is None:
                yield f"it sent {each.method}, which only a server sends", each
            elif each.code == METHOD_NOT_FOUND and (right := meant.get(_words(each.method))):
                yield f"it sent {brief(each.method)} for {right}", each

    expect_none(offences(), expected="the schema's own names")
