"""What a server asked of a client, and what the client answered, in either era.

- Before 2026-07-28 a question is a request of the server's, and its answer is a response.
- Since then, questions come in a result of the type `input_required`. The client sends its request again, as a retry,
  with the answers and the result's `requestState`.
- Nothing on the wire links a retry to that result. So a retry has as its `origins` the results that it could follow,
  and it is at fault only if it is wrong for all of them.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ...wire.jsonrpc import Message, member
from ..traffic.conversation import Conversation
from ..traffic.model import RecordedExchange
from ..values import dig
from .common import responses

_ORIGINS_KEPT = 8  # Of identical requests that got the same state. More would only make the time quadratic.


class Answer(NamedTuple):
    method: str  # That of the question.
    params: Message  # Those of the question.
    result: Message | None
    error: Message | None
    exchange: RecordedExchange  # The one in which the client sent it.


class Retry(NamedTuple):
    exchange: RecordedExchange
    origins: list[RecordedExchange]  # The same request, where its result had the state that the retry has.
    same_request: RecordedExchange | None  # The latest one that needed input, whatever state it got.
    same_state: RecordedExchange | None  # The latest request that got this state, whatever it was for.


def questions_in(origin: RecordedExchange) -> Message:
    return member(origin.result, "inputRequests", dict) or {}


def retries(conversation: Conversation) -> list[Retry]:
    """Every request that has `inputResponses` or a `requestState`."""
    carriers = [each for each in conversation.sent_requests if _is_a_retry(each)]
    if not carriers:
        return []
    origins: dict[tuple[str, str], deque[RecordedExchange]] = {}
    by_request: dict[str, RecordedExchange] = {}
    by_state: dict[str, RecordedExchange] = {}
    asking = [each for each in conversation.sent_requests if each.result is not None and each.complete is None]
    waiting = deque(sorted(asking, key=lambda each: each.reply_record))
    found = []
    for each in carriers:
        while waiting and waiting[0].reply_record < each.record:
            origin = waiting.popleft()
            request, state = _request_key(origin), repr(dig(origin.result, "requestState"))
            origins.setdefault((request, state), deque(maxlen=_ORIGINS_KEPT)).append(origin)
            by_request[request] = by_state[state] = origin
        request, state = _request_key(each), repr(each.params.get("requestState"))
        same_state = None if each.params.get("requestState") is None else by_state.get(state)
        found.append(Retry(each, list(origins.get((request, state), ())), by_request.get(request), same_state))
    return found


def answers(conversation: Conversation, *methods: str) -> list[Answer]:
    """Every answer whose question was recorded, or those to questions with one of these methods."""
    every = _input_responses(conversation) if conversation.modern else _responses(conversation)
    return [each for each in every if not methods or each.method in methods]


def _responses(conversation: Conversation) -> Iterator[Answer]:
    if conversation.connection.is_shared:
        return  # The server may have asked two clients under one id.
    for each in responses(conversation):
        if each.answers is not None and each.answers.method:
            result, error = member(each.sent, "result", dict), member(each.sent, "error", dict)
            yield Answer(each.answers.method, each.answers.params, result, error, each)


def _input_responses(conversation: Conversation) -> Iterator[Answer]:
    for retry in conversation.once(retries):
        for key, result in (member(retry.exchange.params, "inputResponses", dict) or {}).items():
            asked = [questions_in(origin).get(key) for origin in retry.origins]
            is_certain = asked and all(question == asked[0] for question in asked)
            if is_certain and isinstance(result, dict) and (method := member(asked[0], "method", str)):
                yield Answer(method, member(asked[0], "params", dict) or {}, result, None, retry.exchange)


def _is_a_retry(request: RecordedExchange) -> bool:
    if "inputResponses" in request.params:
        return not request.method.startswith("tasks/")  # The tasks extension has input of its own.
    return request.params.get("requestState") is not None


def _request_key(request: RecordedExchange) -> str:
    """What a retry has in common with the original request."""
    params = request.params
    return json.dumps(
        [request.method, params.get("name"), params.get("uri"), params.get("arguments") or {}], sort_keys=True
    )
