"""Elicitation, sampling, roots and ping: what a client answers when it is asked."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache

from ...errors import NoVerdict, SchemaError
from ...wire.jsonrpc import member
from ...wire.schema import Schema
from .. import shape_matching
from ..client_shapes import ANSWERS
from ..exchange import Received
from ..outcomes import Offence, expect_none, skip, some
from ..raw_client import CAPABILITY_FOR
from ..rules import BREAKS, LEGACY, MINOR, MUST, SHOULD, client_check
from ..traffic.conversation import Conversation
from ..traffic.model import id_key
from ..values import brief, dig, objects
from .common import TIME_TO_NOTICE, responses
from .questions import Answer, answers

_SECONDS_FOR_A_FORM = 1.0  # A form is flat, so only a schema that is no form can take longer.


def _shape_problems(answer: Answer, revision: str) -> list[str]:
    shape = shape_matching.find(ANSWERS, answer.method, revision) or dict
    return shape_matching.problems(answer.result, shape, revision, "result")


def _well_formed(conversation: Conversation, method: str) -> list[Answer]:
    """The results for questions of one kind, but for those that `client.results` reports."""
    given = (each for each in answers(conversation, method) if each.result is not None)
    return some(
        (each for each in given if not _shape_problems(each, conversation.revision)), f"no {method} got a result"
    )


@client_check("client.answers", MUST, BREAKS, until=LEGACY, spec="basic#messages")
def answers_what_needs_no_person(conversation: Conversation) -> None:
    """A ping gets a response, and so does a request that the client has not declared a capability for. It is taken to
    have none if the client was still there two seconds later.

    Fix: While you wait for a response, also read the server's requests, which have a `method` and an `id`. Answer
    `ping` with `{}`, and a method that you do not have with error -32601.
    """
    conversation.needs_all_traffic()
    conversation.needs_one_client()
    sent, declared = responses(conversation), conversation.connection.client_capabilities
    if any(each.answers is None for each in sent):
        skip("a response of the client's cannot be matched with a request")

    def is_due(each: Received) -> bool:
        may_wait = CAPABILITY_FOR.get(str(each.method)) in declared or str(each.method).startswith("tasks/")
        return bool(each.method) and each.message.get("id") is not None and not may_wait

    settled = {id_key(each.sent.get("id")) for each in sent}
    settled.update(id_key(each.params.get("requestId")) for each in conversation.received("notifications/cancelled"))
    due = [each for each in conversation.received() if is_due(each)]
    left = conversation.connection.ends.get("client")
    last_seen = max(left.time if left else 0, *(each.started for each in conversation.sent), 0)
    open_ones = [each for each in due if id_key(each.message["id"]) not in settled]
    ignored = [each for each in open_ones if each.time + TIME_TO_NOTICE < last_seen]
    expect_none(((f"{brief(each.method)} got none", each) for each in ignored), expected="a response")
    if len(open_ones) == len(due):
        skip("the server made no such request, or the recording ends too soon after it")


@client_check("client.ping", MUST, MINOR, until=LEGACY, spec="basic/utilities/ping#behavior-requirements")
def answers_a_ping(conversation: Conversation) -> None:
    """The response to the server's `ping` is an empty result.

    Fix: Answer `ping` with `"result": {}`. It needs no capability, and a server may hang up on a client that fails it.
    """

    def offences() -> Iterator[Offence]:
        for each in some(answers(conversation, "ping"), "the client answered no ping"):
            if each.error is not None:
                yield f"error {brief(each.error.get('code'))}", each.exchange
            elif each.result is not None and each.result.keys() - {"_meta"}:
                yield f"the result {brief(each.result)}", each.exchange

    expect_none(offences(), expected="an empty result")


@client_check("client.results", MUST, BREAKS, spec="basic#schema")
def results_have_their_shapes(conversation: Conversation) -> None:
    """Every answer to elicitation, sampling or roots has the shape that the revision's schema gives it.

    Fix: Answer elicitation as in `{"action": "accept", "content": {...}}`, roots as in `{"roots": [{"uri":
    "file:///..."}]}`, and sampling as in `{"role": "assistant", "model": "...", "content": {"type": "text", "text":
    "..."}}`.
    """
    given = (each for each in answers(conversation, *CAPABILITY_FOR) if each.result is not None)
    expect_none(
        (
            (f"{each.method}: {text}", each.exchange)
            for each in some(given, "the client gave no result for a question")
            for text in _shape_problems(each, conversation.revision)
        ),
        expected=f"the shapes of {conversation.revision}",
    )


@client_check(
    "client.form-content", SHOULD, BREAKS, since="2025-06-18", spec="client/elicitation#security-considerations"
)
def fills_in_the_form(conversation: Conversation) -> None:
    """The `content` of an accepted form fits its `requestedSchema`.

    Fix: Validate what the user entered before you send it: every required field, each with its type. If the user gives
    nothing, answer with the action `decline` or `cancel`.
    """
    schema_from = lru_cache(maxsize=None)(lambda text: Schema(json.loads(text)))

    def verdicts() -> Iterator[tuple[str | None, Answer]]:
        for each in _well_formed(conversation, "elicitation/create"):
            form, content = member(each.params, "requestedSchema", dict), dig(each.result, "content") or {}
            if form is None or dig(each.result, "action") != "accept" or conversation.is_masked([form, content]):
                continue
            try:
                yield schema_from(json.dumps(form)).problem(content, _SECONDS_FOR_A_FORM), each
            except NoVerdict:
                return  # Every later form could take as long.
            except SchemaError:
                continue

    judged = some(verdicts(), "the client accepted no form that can be judged")
    expect_none(((text, each.exchange) for text, each in judged if text), expected="content that fits the form")


@client_check("client.root-uris", MUST, BREAKS, spec="client/roots#root")
def names_roots_by_uri(conversation: Conversation) -> None:
    """The `uri` of each root starts with `file://`.

    Fix: Turn the path into a URI, as Python's `Path(folder).resolve().as_uri()` does.
    """
    roots = (
        (root["uri"], each)
        for each in _well_formed(conversation, "roots/list")
        for root in objects(each.result, "roots")
    )
    wrong = [
        (uri, each) for uri, each in some(roots, "the client has no roots") if not uri.lower().startswith("file://")
    ]
    expect_none(((f"a root is {brief(uri)}", each.exchange) for uri, each in wrong), expected="a file:// URI")


@client_check("client.tool-choice", MUST, BREAKS, since=LEGACY, spec="client/sampling#tool-choice-modes")
def obeys_the_tool_choice(conversation: Conversation) -> None:
    """A sampled message uses no tool if `toolChoice` is `none`, and does not end its turn without one if that is
    `required`.

    Fix: Pass `tools` and `toolChoice` on to the model, or leave `tools` out of your `sampling` capability.
    """
    sampled = _well_formed(conversation, "sampling/createMessage")
    bound = (each for each in sampled if dig(each.params, "toolChoice", "mode") in ("none", "required"))

    def offences() -> Iterator[Offence]:
        for each in some(bound, "the server did not limit the choice of tools"):
            blocks = objects(each.result, "content") or [dig(each.result, "content")]
            uses_a_tool = any(dig(block, "type") == "tool_use" for block in blocks)
            mode, was_cut_short = (
                each.params["toolChoice"]["mode"],
                dig(each.result, "stopReason") not in (None, "endTurn"),
            )
            if mode == "none" and uses_a_tool:
                yield 'the model used a tool under "none"', each.exchange
            elif mode == "required" and not uses_a_tool and not was_cut_short:
                yield 'the model used no tool under "required"', each.exchange

    expect_none(offences(), expected="what toolChoice says")
