"""Capabilities against their use: those of the server, which a client relies on, and the client's own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, member
from ...wire.revisions import CLIENT_CAPABILITIES
from ..outcomes import Offence, expect_none, some
from ..raw_client import CAPABILITY_FOR
from ..rules import BREAKS, IMPLIED, LEGACY, MINOR, MUST, SHOULD, client_check
from ..traffic.conversation import Conversation
from ..values import brief, dig
from .common import handshake
from .questions import Answer, answers

OPERATION = "basic/lifecycle#operation"
ROOTS_CHANGED = "notifications/roots/list_changed"

# The capability that a server needs for each method, and the first revision to have that capability.
NEEDED = {
    **dict.fromkeys(("tools/list", "tools/call"), ("tools", "")),
    **dict.fromkeys(("prompts/list", "prompts/get"), ("prompts", "")),
    **dict.fromkeys(("resources/list", "resources/templates/list", "resources/read"), ("resources", "")),
    **dict.fromkeys(("resources/subscribe", "resources/unsubscribe"), ("resources.subscribe", "")),
    "logging/setLevel": ("logging", ""),
    "completion/complete": ("completions", "2025-03-26"),
    "tasks/list": ("tasks.list", LEGACY),
    "tasks/cancel": ("tasks.cancel", LEGACY),
}


def _declared_with(answer: Answer, conversation: Conversation) -> Any:
    """The capability for this kind of question, as the client declared it; None if it did not."""
    if conversation.modern:
        return dig(answer.exchange.meta, CLIENT_CAPABILITIES, CAPABILITY_FOR[answer.method])
    return dig(handshake(conversation).params, "capabilities", CAPABILITY_FOR[answer.method])


def _has_the_mode(answer: Answer, conversation: Conversation) -> bool:
    """An `elicitation` capability that names no mode stands for forms."""
    declared = _declared_with(answer, conversation)
    modes = [mode for mode in ("form", "url") if member(declared, mode, dict) is not None] or ["form"]
    return answer.params.get("mode", "form") in modes


@client_check("client.server-capabilities", SHOULD, MINOR, then={"2025-06-18": MUST}, until=LEGACY, spec=OPERATION)
def asks_only_for_what_is_declared(conversation: Conversation) -> None:
    """The client uses tools, prompts, resources, subscriptions, logging and completion only if the server declared
    them.

    Fix: Look in the `capabilities` of the result of `initialize` first, and treat what is not there as empty.
    """
    opening = handshake(conversation)
    conversation.needs_one_client()
    used = [
        name for name, (_, since) in NEEDED.items() if conversation.exchanges(name) and since <= conversation.revision
    ]
    some(used, "the client used nothing that needs a capability")
    undeclared = [name for name in used if not conversation.declares(*NEEDED[name][0].split("."))]
    wrong = [each for name in undeclared for each in conversation.exchanges(name) if each.record > opening.reply_record]
    expect_none(
        ((f"it sent {each.method}, which needs {NEEDED[each.method][0]}", each) for each in wrong),
        expected="only what the server declared",
    )


@client_check("client.own-capabilities", MUST, BREAKS, spec="client/roots#capabilities")
def declares_what_it_does(conversation: Conversation) -> None:
    """A client that gives roots, samples a model or fills in a form has declared that capability. One that tells of
    changed roots has declared `roots.listChanged`.

    Fix: Add `roots`, `sampling` or `elicitation` to your capabilities. A correct server asks only for what is there.
    """
    results = [each for each in answers(conversation, *CAPABILITY_FOR) if each.result is not None]
    served = [each for each in results if dig(each.result, "action") in (None, "accept")]  # Anyone may decline.
    notices = [] if conversation.modern else conversation.exchanges(ROOTS_CHANGED)
    some([*served, *notices], "the client did nothing that needs a capability")

    def offences() -> Iterator[Offence]:
        for each in served:
            says_nothing = conversation.modern and CLIENT_CAPABILITIES not in each.exchange.meta
            if _declared_with(each, conversation) is None and not says_nothing:
                yield f"it served {each.method} without {CAPABILITY_FOR[each.method]}", each.exchange
        if notices and not dig(handshake(conversation).params, "capabilities", "roots", "listChanged"):
            conversation.needs_one_client()
            yield from ((f"it sent {ROOTS_CHANGED} without roots.listChanged", each) for each in notices)

    expect_none(offences(), expected="a capability for each feature")


@client_check("client.serves-declared", IMPLIED, BREAKS, until=LEGACY, spec="basic/lifecycle#capability-negotiation")
def does_what_it_declares(conversation: Conversation) -> None:
    """A client that declares roots, sampling or elicitation does not say that it has no such method.

    Fix: Handle the request, or take its capability out of `initialize`.
    """
    declared = [
        each for each in answers(conversation, *CAPABILITY_FOR) if _declared_with(each, conversation) is not None
    ]
    some(declared, "the server asked for nothing that the client declared")
    wrong = [each for each in declared if dig(each.error, "code") == METHOD_NOT_FOUND and "task" not in each.params]
    expect_none(((f"{each.method} got error -32601", each.exchange) for each in wrong), expected="that it is served")


@client_check("client.no-roots", SHOULD, MINOR, until=LEGACY, spec="client/roots#error-handling")
def refuses_roots_with_the_usual_code(conversation: Conversation) -> None:
    """A client without roots refuses `roots/list` with error -32601.

    Fix: Use the code -32601 for a method that you do not have.
    """
    refusals = (each for each in answers(conversation, "roots/list") if each.error is not None)
    unasked = (each for each in refusals if _declared_with(each, conversation) is None)
    codes = [(dig(each.error, "code"), each) for each in some(unasked, "no undeclared roots/list was refused")]
    wrong = [(f"error {brief(code)}", each.exchange) for code, each in codes if code != METHOD_NOT_FOUND]
    expect_none(wrong, expected="error -32601")


@client_check(
    "client.elicitation-mode", MUST, MINOR, since=LEGACY, until=LEGACY, spec="client/elicitation#error-handling"
)
def refuses_an_undeclared_mode(conversation: Conversation) -> None:
    """An elicitation in a mode that the client has not declared gets error -32602.

    Fix: Compare `mode`, which is `form` if it is missing, with your `elicitation` capability before you ask the user.
    """
    asked = (
        each for each in answers(conversation, "elicitation/create") if _declared_with(each, conversation) is not None
    )
    foreign = some(
        (each for each in asked if not _has_the_mode(each, conversation)), "no undeclared mode was asked for"
    )

    def offences() -> Iterator[Offence]:
        for each in foreign:
            if dig(each.error, "code") != INVALID_PARAMS:
                got = "a result" if each.error is None else f"error {brief(each.error.get('code'))}"
                yield f"the mode {brief(each.params.get('mode', 'form'))} got {got}", each.exchange

    expect_none(offences(), expected="error -32602")
