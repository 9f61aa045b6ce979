"""basic/patterns/mrtr: sending a request again with the input that its result asked for."""

from __future__ import annotations

from collections.abc import Iterator
from os.path import commonprefix

from ...wire.jsonrpc import member
from ..outcomes import Offence, expect_none, some
from ..rules import BREAKS, MODERN, MUST, client_check
from ..traffic.conversation import Conversation
from ..values import brief, dig
from .common import needs_all_that_the_server_said
from .questions import Retry, questions_in, retries

SECTION = "basic/patterns/mrtr#client-requirements-basic-workflow"
MAY_NEED_INPUT = ("tools/call", "prompts/get", "resources/read")
NO_RETRY = "the client sent no request again with input"


def _linked(conversation: Conversation) -> list[Retry]:
    return some((each for each in conversation.once(retries) if each.origins), NO_RETRY)


@client_check("client.retry-id", MUST, BREAKS, since=MODERN, spec=SECTION)
def retries_under_a_new_id(conversation: Conversation) -> None:
    """A request that is sent again with input has another id than the one whose result asked for it.

    Fix: Give the retry a new id from your counter. It is a request of its own.
    """
    same = [each for each, origins, _, _ in _linked(conversation) if all(one.id == each.id for one in origins)]
    expect_none(((f"{each.subject} has the id {brief(each.id)} again", each) for each in same), expected="a new id")


@client_check("client.request-state", MUST, BREAKS, since=MODERN, spec=SECTION)
def echoes_the_state(conversation: Conversation) -> None:
    """A retry has exactly the `requestState` of the result that asked for input, and none if that had none.

    Fix: Copy `requestState` from the latest result into the params of the retry, without reading or changing it.
    """
    needs_all_that_the_server_said(conversation)

    def offences() -> Iterator[Offence]:
        for each, origins, asked, same_state in some(
            (one for one in conversation.once(retries) if one.same_request), NO_RETRY
        ):
            if origins or same_state or asked is None:
                continue  # `client.retry-scope` reports a state that belongs to another request.
            given, echoed = dig(asked.result, "requestState"), each.params.get("requestState")
            if echoed is None:
                yield f"{each.subject} was sent again without it", each
            elif given is None:
                yield f"{each.subject} has the state {brief(echoed)}, though its result had none", each
            elif not conversation.is_masked([given, echoed]):
                same = len(commonprefix([str(given), str(echoed)]))  # A state is too long to compare by eye.
                yield f"{each.subject} has a state that differs from character {same + 1} on", each

    expect_none(offences(), expected="the requestState of the result")


@client_check("client.retry-scope", MUST, BREAKS, since=MODERN, spec=SECTION)
def retries_the_same_request(conversation: Conversation) -> None:
    """`requestState` and `inputResponses` are sent only with the request whose result asked for input.

    Fix: Keep them with the one call that they belong to, and repeat its method, name and arguments unchanged.
    """
    needs_all_that_the_server_said(conversation)

    def offences() -> Iterator[Offence]:
        for each, origins, _, owner in some(conversation.once(retries), NO_RETRY):
            if origins:
                continue
            if each.method not in MAY_NEED_INPUT:
                yield f"{each.method} has them, though it cannot need input", each
            elif owner and not conversation.is_masked([each.params, owner.params]):
                other = owner.subject if owner.subject != each.subject else "a request with other arguments"
                yield f"{each.subject} has the state of {other}", each

    expect_none(offences(), expected="the original request")


@client_check("client.input-responses", MUST, BREAKS, since=MODERN, spec=SECTION)
def answers_every_question(conversation: Conversation) -> None:
    """A retry has an answer to each of the result's `inputRequests`, under the same key.

    Fix: For each key of `inputRequests`, put the result of that request under the same key in the `inputResponses` of
    your params. If you cannot answer one, do not retry.
    """

    def offences() -> Iterator[Offence]:
        for each, origins, _, _ in _linked(conversation):
            given = member(each.params, "inputResponses", dict)
            if given is None and each.params.get("inputResponses") is not None:
                continue  # `client.params` reports its type.
            unanswered = [sorted(questions_in(origin).keys() - (given or {}).keys()) for origin in origins]
            if all(unanswered):
                yield f"{each.subject} was sent again with no answer to {brief(unanswered[-1][0])}", each

    expect_none(offences(), expected="an answer under each key")
